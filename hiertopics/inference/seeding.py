"""What the user knows of the states: symbols that anchor them, and the states of some nodes."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from jaxtyping import Float, Int

from hiertopics.data.corpus import Corpus
from hiertopics.data.level import MISSING, Symbol
from hiertopics.errors import InputError

if TYPE_CHECKING:
    from hiertopics.inference.plan import Plan

Anchors = Mapping[int, Sequence[Symbol]]
#: An anchor's prior in its own state, as a multiple of its prior in the others.
_ANCHOR_WEIGHT = 1000.0
#: The log evidence against any other state of a node whose state is known. It is finite, so that
#: no sum is empty.
_EXCLUDED = -1e20


def checked_anchors(anchors: object) -> dict[int, tuple[Symbol, ...]]:
    pairs: Any = anchors.items() if isinstance(anchors, Mapping) else [(None, None)]
    if not all(
        isinstance(s, int | np.integer) and isinstance(own, list | tuple) for s, own in pairs
    ):
        raise InputError('anchors maps states to lists of symbols, as in {0: ["oil", "gas"]}')
    return {int(state): tuple(symbols) for state, symbols in pairs}


def anchor_multiples(
    anchors: Anchors, corpus: Corpus, level: int, states: int
) -> Float[np.ndarray, "states symbols"]:
    places = {
        symbol: place
        for names in (corpus.labels(level), corpus.vocabulary(level))
        for place, symbol in enumerate(names)
    }
    multiples = np.ones((states, len(corpus.vocabulary(level))))
    for state, symbols in anchors.items():
        if not 0 <= state < states:
            raise InputError(f"anchors names state {state}, but the states are 0 to {states - 1}")
        if absent := [symbol for symbol in symbols if symbol not in places]:
            raise InputError(
                f"the anchor {absent[0]!r} is no {corpus.levels[level]} of the vocabulary"
            )
        multiples[state, [places[symbol] for symbol in symbols]] = _ANCHOR_WEIGHT
    return multiples


def known_states(plan: "Plan") -> dict[int, Int[np.ndarray, " nodes"]]:
    """Per drawn level that has any, each node's known state or MISSING."""
    corpus, known = plan.corpus, dict[int, np.ndarray]()
    for level, nodes in enumerate(corpus.tree):
        if nodes.known is not None:
            source, rows = (
                plan.sources[plan.with_states(level)],
                np.flatnonzero(nodes.known != MISSING),
            )
            if (states := nodes.known[rows]).max(initial=0) >= plan.states[source]:
                raise InputError(
                    f"a {corpus.levels[level]} is given state {states.max()}, but under the block "
                    f"{plan.blocks[source].name} the states are 0 to {plan.states[source] - 1}"
                )
            own = known.setdefault(source, np.full(corpus.size(source), MISSING, np.int32))
            drawn = corpus.ancestors(level, source)[rows]
            own[drawn] = np.where(own[drawn] == MISSING, states, own[drawn])
            if (own[drawn] != states).any():
                raise InputError(
                    f"nodes that share one {corpus.levels[source]}'s state are given different ones"
                )
    for level, own in known.items():
        _check_possible(plan, level, own)
    return known


def _check_possible(plan: "Plan", level: int, known: Int[np.ndarray, " nodes"]) -> None:
    """Follow the carries that each group with a known state can reach."""
    wiring, parents = plan.wirings[level], plan.corpus.tree[level].parents
    if wiring.prior.all():
        return
    allowed, carries = wiring.prior[wiring.row] > 0, np.zeros(0, int)
    for node in np.flatnonzero(np.isin(parents, parents[known != MISSING])):
        if node == 0 or parents[node] != parents[node - 1]:
            carries = np.array([len(allowed) - 1])
        states = slice(None) if known[node] == MISSING else [known[node]]
        carries = np.unique(wiring.next_carry[carries][:, states][allowed[carries][:, states]])
        if not len(carries):
            raise InputError(
                f"the block {plan.blocks[level].name} allows no way to state {known[node]} "
                f"at row {node} of {plan.corpus.levels[level]}"
            )


def as_evidence(known: Int[np.ndarray, " nodes"], states: int) -> Float[np.ndarray, "nodes states"]:
    is_excluded = (known[:, None] != np.arange(states)) & (known[:, None] != MISSING)
    return is_excluded * np.float32(_EXCLUDED)
