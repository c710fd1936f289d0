"""New data under a fitted model: its local rows, and the held-out score."""

import warnings
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import batched

import numpy as np
from jaxtyping import Float, Int
lazy import pandas as pd

from hiertopics.blocks.structure import ROOT
from hiertopics.data.corpus import Corpus
from hiertopics.data.level import MISSING
from hiertopics.errors import InputError, positive_number, whole_number
from hiertopics.inference.chunks import Iterate, run_chunk
from hiertopics.inference.model import Model
from hiertopics.inference.plan import Plan, symbol_counts
from hiertopics.inference.posterior import Posterior
from hiertopics.inference.resizing import pad_state, trim_state
from hiertopics.inference.variational import Key, State, StepOptions

#: Fixed, as a test of convergence would let a document's answer depend on the rest of its batch.
_WARM_UP, _TRUE_UPDATES = 30, 20
_CHUNK_LENGTH = 10
_LEAST_RECOGNISED = 100  # symbols
Rows = Int[np.ndarray, " hidden"]


def refit_local_rows(plan: Plan, fitted: State, of_means: bool, warm_up: int = _WARM_UP) -> State:
    """Rows under the new identities start blank and are fitted. All others stay as they are."""
    blank = {
        key: rows._replace(counts=np.zeros(plan.table_shape(key.level), np.float32))
        for key, rows in fitted.rows.items()
        if plan.is_local(key)
    }
    state = replace(fitted, rows={**fitted.rows, **blank})
    steps = [StepOptions(of_means=True)] * warm_up + [StepOptions()] * _TRUE_UPDATES * (
        not of_means
    )
    return run_updates(plan, state, steps, blank.keys()) if blank else state


def run_updates(
    plan: Plan, state: State, steps: Sequence[StepOptions], keys: Collection[Key] | None = None
) -> State:
    """Update the rows of `keys`, by default all, and measure no bound."""
    state = pad_state(plan, state)
    for chunk in batched(steps, _CHUNK_LENGTH, strict=False):
        (state, _), _ = run_chunk(plan.padded, Iterate(state, state), chunk, None, keys)
    return trim_state(plan, state)


def check_unseen(new: Corpus, trained_on: Corpus) -> None:
    """A few short documents can recur by chance, so they are let through."""
    hashes, known = _hash_documents(new), _hash_documents(trained_on)
    is_whole = np.array_equal(hashes, known)
    if (is_whole or new.tree[-1].frequencies.sum() >= _LEAST_RECOGNISED) and np.isin(
        hashes, known
    ).all():
        raise InputError(
            "the fit saw these symbols, so hiding them gives no honest score; score other data"
        )


def _hash_documents(corpus: Corpus) -> np.ndarray:
    level, symbols = corpus.document_level, corpus.tree[-1].symbols
    owners = (
        corpus.ancestors(len(corpus.levels) - 1, level) if len(corpus.levels) > 1 else 0 * symbols
    )
    starts = np.flatnonzero(np.diff(owners, prepend=-1))
    positions = np.arange(len(symbols)) - starts.repeat(np.diff(starts, append=len(symbols)))
    return np.add.reduceat(pd.util.hash_array((positions << 32) + symbols), starts)


@dataclass(frozen=True)
class HeldOut:
    """A corpus with some symbols hidden. Which ones depends on no model."""

    whole: Corpus
    visible: Corpus
    hidden: Mapping[int, Rows]  # by level

    @classmethod
    def of(cls, corpus: Corpus, unknown: Mapping[str, int], hide: float, seed: int) -> "HeldOut":
        if positive_number(hide, "hide") > 1:
            raise InputError(f"hide is the share of symbols to hide, at most 1, not {hide}")
        rng = np.random.default_rng(whole_number(seed, "seed", minimum=0))
        tree, hidden = list(corpus.tree), {}
        for number, level in enumerate(corpus.tree):
            if len(known := np.flatnonzero(level.symbols != MISSING)):
                rows = rng.permutation(known)[: max(round(hide * len(known)), 1)]
                symbols = level.symbols.copy()
                symbols[rows] = MISSING
                tree[number], hidden[number] = replace(level, symbols=symbols), np.sort(rows)
        if not hidden:
            raise InputError("the fit knows none of the new data's symbols, so there is no score")
        if unknown:
            message = f"{sum(unknown.values()):,} symbols that the fit never saw are not scored"
            warnings.warn(message, stacklevel=3)
        return cls(corpus, replace(corpus, tree=tuple(tree)), hidden)

    def regrouped(self, regroup: Callable[[Corpus], Corpus]) -> "HeldOut":
        """With a level put in above the leaves, by what is visible alone."""
        visible = regroup(self.visible)
        leaves = replace(visible.tree[-1], symbols=self.whole.tree[-1].symbols)
        whole = replace(visible, tree=(*visible.tree[:-1], leaves))
        return HeldOut(whole, visible, {len(visible.tree) - 1: self.hidden[max(self.hidden)]})

    def score(self, model: Model, fitted: State, trained_on: Corpus) -> float:
        """The mean log probability of the hidden symbols, each given all that are visible."""
        plan = model.plan(self.visible)
        return self.score_as_is(plan, refit_local_rows(plan, fitted, of_means=True), trained_on)

    def score_as_is(self, plan: Plan, state: State, trained_on: Corpus) -> float:
        posterior, chances = Posterior.of(plan, state, of_means=True), []
        for level, rows in self.hidden.items():
            symbols, source = self.whole.tree[level].symbols[rows], plan.sources[level]
            if source in plan.wirings:
                emissions = state.rows[Key("emission", level)].means()[0]
                chances.append(np.vecdot(posterior.marginals(level, rows), emissions.T[symbols]))
            else:
                owners = self.visible.ancestors(level, source)[rows]
                seen = trained_on if source == ROOT else self.visible
                prior = state.identity_priors[level]
                chances.append(_by_identity(seen, level, source, prior, owners, symbols))
        return float(np.log(np.concatenate(chances)).mean())


def _by_identity(
    seen: Corpus,
    level: int,
    source: int,
    prior: Float[np.ndarray, " symbols"],
    owners: Rows,
    symbols: Rows,
) -> Float[np.ndarray, " hidden"]:
    counts = symbol_counts(seen, level, source)
    return (counts[owners, symbols] + prior[symbols]) / (counts.sum(axis=1)[owners] + prior.sum())
