"""Drawing data from a model."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Float, Int

from hiertopics.data.corpus import Corpus
from hiertopics.data.level import MAX_NODES, Level, level_names
from hiertopics.devices import check_room
from hiertopics.errors import InputError, whole_number
from hiertopics.inference.dirichlet import Prior
from hiertopics.inference.engine.logspace import draw_states
from hiertopics.inference.fit import as_shown
from hiertopics.inference.memory import bytes_needed
from hiertopics.inference.model import Model
from hiertopics.inference.variational import Key

#: For priors that the model leaves to be learned.
DEFAULT_PRIORS = {"table": 0.5, "emission": 0.1}


class Parameters(NamedTuple):
    """Probabilities by level name, shaped as in a fit. Identities' emissions are integrated out."""

    tables: dict[str, np.ndarray]
    emissions: dict[str, np.ndarray]


class Sample(NamedTuple):
    """Data whose symbols are the integers from 0, with the states and parameters behind it."""

    corpus: Corpus
    states: dict[str, Int[np.ndarray, " nodes"]]  # of the levels with drawn or inherited states
    parameters: Parameters


def sample_model(
    model: Model,
    shape: Sequence[int] | Corpus,
    symbols: int | Mapping[str, int],
    seed: int,
    levels: Sequence[str] | None,
) -> Sample:
    rng = np.random.default_rng(whole_number(seed, "seed", minimum=0))
    named = [*model.settings().values(), symbols]
    if (
        levels is None
        and not isinstance(shape, Corpus)
        and any(isinstance(x, Mapping) for x in named)
    ):
        raise InputError("settings are given by level name, so name all the levels with levels=")
    plan = model.plan(_blank_corpus(shape, symbols, levels))
    corpus, given = plan.corpus, model.fixed_priors(plan)

    check_room(2 * bytes_needed(plan), "this sample", "use fewer states or nodes")

    def prior(key: Key, outcomes: int) -> Prior:
        return given.get(key, np.full(outcomes, DEFAULT_PRIORS[key.role]))

    tables = {}
    drawn: dict[int, Int[np.ndarray, " nodes"]] = {}
    for level, wiring in plan.wirings.items():
        alpha = prior(Key("table", level), wiring.states) * wiring.prior
        log_tables = _log_dirichlet(rng, np.broadcast_to(alpha, plan.table_shape(level)))
        above, key = drawn.get(plan.owner_levels[level]), jax.random.key(rng.integers(2**31))
        drawn[level] = np.array(draw_states(plan.storeys[level].layer, log_tables, above, key))
        tables[corpus.levels[level]] = as_shown(np.exp(log_tables), plan, level)

    states, emissions, tree = {}, {}, list(corpus.tree)
    for level, (name, source) in enumerate(zip(corpus.levels, plan.sources, strict=True)):
        emitters = corpus.ancestors(level, source)
        if source in drawn:
            emitters = states[name] = drawn[source][emitters]
        if size := len(corpus.vocabulary(level)):
            beta = prior(Key("emission", level), size)
            if source in drawn:
                rows = np.tile(beta, (plan.wirings[source].states, 1)) * plan.multiples(level)
                emissions[name] = np.exp(_log_dirichlet(rng, rows))
                codes = draw_symbols(rng, emissions[name], emitters)
            else:
                codes = draw_from_urns(rng, beta, emitters)
            tree[level] = replace(tree[level], symbols=codes.astype(np.int32))
    return Sample(Corpus(corpus.levels, tuple(tree)), states, Parameters(tables, emissions))


def _blank_corpus(
    shape: Sequence[int] | Corpus, symbols: int | Mapping[str, int], levels: Sequence[str] | None
) -> Corpus:
    """The tree and its vocabularies, with every symbol still missing."""
    if isinstance(shape, Corpus):
        tree = [(level.parents, level.ids) for level in shape.tree]
        levels = shape.levels if levels is None else levels
    elif np.ndim(shape) == 1:
        children = [whole_number(count, "each entry of shape") for count in shape]
        sizes = np.cumprod(children, dtype=object)
        if len(sizes) and sizes[-1] > MAX_NODES:
            raise InputError(f"shape has {sizes[-1]:,} leaves, and the limit is {MAX_NODES:,}")
        tree = [
            (np.arange(n, dtype=np.int32) // c, None) for n, c in zip(sizes, children, strict=True)
        ]
    else:
        raise InputError(f"shape must list the children per level or be a corpus, not {shape!r}")
    names = level_names(levels, len(tree))
    blank = Corpus(names, tuple(Level.without_symbols(up, ids) for up, ids in tree))
    sizes_by_name = symbols if isinstance(symbols, Mapping) else {names[-1]: symbols}
    if not sizes_by_name:
        raise InputError("symbols must give some level a vocabulary")
    filled = list(blank.tree)
    for name, size in sizes_by_name.items():
        vocabulary = tuple(range(whole_number(size, "symbols")))
        filled[blank.number(name)] = replace(filled[blank.number(name)], vocabulary=vocabulary)
    return Corpus(names, tuple(filled))


def _log_dirichlet(
    rng: np.random.Generator, prior: Float[np.ndarray, "*rows outcomes"]
) -> Float[np.ndarray, "*rows outcomes"]:
    """In logs, as Gamma(a) = Gamma(a + 1) U^(1/a), because a small prior's draws underflow."""
    allowed = prior > 0
    shrink = rng.exponential(size=prior.shape) / np.where(allowed, prior, 1)
    logs = np.where(allowed, np.log(rng.gamma(prior + 1)) - shrink, -np.inf)
    return logs - np.logaddexp.reduce(logs, axis=-1, keepdims=True)


def draw_symbols(
    rng: np.random.Generator,
    emissions: Float[np.ndarray, "states symbols"],
    states: Int[np.ndarray, " nodes"],
) -> Int[np.ndarray, " nodes"]:
    symbols = np.zeros_like(states)
    for state, row in enumerate(emissions):
        nodes = np.flatnonzero(states == state)
        symbols[nodes] = rng.choice(len(row), len(nodes), p=row / row.sum())
    return symbols


def draw_from_urns(
    rng: np.random.Generator, beta: Prior, owners: Int[np.ndarray, " nodes"]
) -> Int[np.ndarray, " nodes"]:
    """Polya's urn: each node draws afresh from beta, or copies an earlier node of its owner."""
    nodes, first = np.arange(len(owners)), np.searchsorted(owners, owners)
    ball = rng.random(len(nodes)) * (nodes - first + beta.sum())
    original = np.where(ball < nodes - first, first + ball.astype(np.int64), nodes)
    while not np.array_equal(original, original[original]):
        original = original[original]
    return rng.choice(len(beta), len(nodes), p=beta / beta.sum())[original]
