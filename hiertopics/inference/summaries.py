"""What people read first: each node's mix of states, and each state's top symbols."""

from dataclasses import dataclass
from functools import cached_property
from numbers import Real

import numpy as np
import scipy.sparse
from jaxtyping import Float, Int

from hiertopics.data.corpus import Corpus
from hiertopics.data.level import Symbol
from hiertopics.errors import InputError
from hiertopics.inference.engine.bags import count_pairs
from hiertopics.inference.plan import Plan, symbol_counts
from hiertopics.inference.posterior import Posterior
from hiertopics.inference.variational import Key, State
from hiertopics.runtime import AnyArray

_RELEVANCE = 0.6


@dataclass(frozen=True)
class Summaries:
    plan: Plan
    state: State
    posterior: Posterior

    def proportions(
        self, level: int, nodes: Int[np.ndarray, " chosen"] | None
    ) -> Float[np.ndarray, "chosen states"]:
        """The mean marginal of the live nodes beneath each node, at the deepest live level."""
        corpus, deepest = self.plan.corpus, self.plan.deepest
        chosen = slice(None) if nodes is None else nodes
        if level >= deepest:
            return self.posterior.marginals(deepest, corpus.ancestors(level, deepest)[chosen])
        totals = sum_by(corpus.ancestors(deepest - 1, level), self._totals, corpus.size(level))
        if len(empty := np.flatnonzero(~totals.any(axis=1))):
            totals[empty] = self._first_descendant(level, empty, deepest)
        return (totals / totals.sum(axis=1, keepdims=True))[chosen]

    @cached_property
    def _totals(self) -> Float[np.ndarray, "parents states"]:
        """The expected states among the children of each parent of the deepest drawn nodes."""
        deepest = self.plan.deepest
        layer = self.plan.storeys[deepest].layer
        totals = np.zeros((self.plan.corpus.size(deepest - 1), layer.wiring.states))
        for rows, marginals in self.posterior.pieces(deepest, np.flatnonzero(layer.live)):
            first, last = layer.parents[rows[[0, -1]]]
            totals[first : last + 1] += sum_by(
                layer.parents[rows] - first, marginals, last + 1 - first
            )
        return totals

    def top_symbols(
        self, count: int, level: int | None, relevance: float | None
    ) -> list[list[Symbol]]:
        corpus, sources = self.plan.corpus, self.plan.sources
        deepest = max(self.plan.emitted + self.plan.emitted_by_identities)
        level = deepest if level is None else level
        if level > deepest:
            raise InputError(f"there are no symbols at or beneath {corpus.levels[level]!r}")
        emitted, source = level if corpus.vocabulary(level) else deepest, sources[level]

        if source not in self.plan.wirings:
            # An identity's own row is its prior plus its counts. Otherwise there are only counts.
            counts = symbol_counts(corpus, emitted, source)
            own = source == sources[emitted]
            prior = self.state.identity_priors[emitted] if own else np.zeros(counts.shape[1])
            ranked = _rank_sparse(counts, prior, count)
        elif source == sources[emitted]:
            rows = self.state.rows[Key("emission", emitted)]
            ranked = _rank(by_relevance(rows.means()[0], rows.counts[0], corpus, relevance), count)
        else:
            expected = symbol_counts(corpus, emitted, source).T @ self.posterior.marginals(source)
            ranked = _rank(by_relevance(expected.T, expected.T, corpus, relevance), count)
        vocabulary = corpus.labels(emitted)
        return [[vocabulary[symbol] for symbol in row] for row in ranked]

    def _first_descendant(
        self, level: int, nodes: Int[np.ndarray, " chosen"], drawn: int
    ) -> Float[np.ndarray, "#chosen states"]:
        """The predicted state of the first node that each of `nodes` would have at `drawn`."""
        corpus = self.plan.corpus
        if drawn <= level:
            return self.posterior.marginals(drawn, corpus.ancestors(level, drawn)[nodes])
        rows, owners = self.state.rows[Key("table", drawn)], self.plan.owner_levels[drawn]
        start_rows = rows._replace(counts=rows.counts[:, -1:], multiples=rows.multiples[-1:])
        if owners in self.plan.wirings:
            return self._first_descendant(level, nodes, owners) @ start_rows.means()[:, 0]
        if owners <= level:
            return start_rows.means()[corpus.ancestors(level, owners)[nodes], 0]
        return rows.prior * start_rows.multiples  # the owner itself would be new


def sum_by(
    groups: Int[np.ndarray, " rows"], values: Float[np.ndarray, "rows columns"], count: int
) -> Float[np.ndarray, "count columns"]:
    return count_pairs(groups, np.arange(len(groups)), (count, len(groups))) @ values


def by_relevance(
    weights: Float[np.ndarray, "states symbols"],
    counts: Float[AnyArray, "states symbols"],
    corpus: Corpus,
    relevance: float | None,
) -> Float[np.ndarray, "states symbols"]:
    """Scores that rank as Sievert and Shirley (2014) do: by probability at 1, and by lift at 0."""
    if relevance is None:
        relevance = _RELEVANCE if corpus.text or corpus.controls else 1
    if not isinstance(relevance, Real) or not 0 <= relevance <= 1:
        raise InputError(f"relevance must lie between 0 and 1, not {relevance!r}")
    return weights / np.maximum(np.sum(np.asarray(counts), axis=0), 1) ** (1 - relevance)


def _rank(scores: Float[np.ndarray, "states symbols"], count: int) -> list[np.ndarray]:
    ranked = np.argsort(-scores, axis=1, kind="stable")[:, :count]
    return [row[own[row] > 0] for row, own in zip(ranked, scores, strict=True)]


def _rank_sparse(
    counts: scipy.sparse.csr_array, prior: Float[np.ndarray, " symbols"], count: int
) -> list[np.ndarray]:
    """The top of each row of counts + prior, which lies among its own symbols and the prior's."""
    common = _rank(prior[None], count)[0]
    rows = np.arange(counts.shape[0])
    candidates = counts + count_pairs(
        rows.repeat(len(common)), np.tile(common, len(rows)), counts.shape
    )
    row, symbol = rows.repeat(np.diff(candidates.indptr)), candidates.indices
    score = candidates.data - np.isin(symbol, common) + prior[symbol]
    ranked = symbol[np.lexsort((symbol, -score, row))]
    return [own[:count] for own in np.split(ranked, candidates.indptr[1:-1])]
