"""Moves that the updates make too slowly or not at all: sparser emissions, and revived states."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

import numpy as np
from jaxtyping import Float

from hiertopics.inference.plan import Plan
from hiertopics.inference.variational import Key, State

Counts = Float[np.ndarray, "states symbols"]
#: Multiplications that clustering may spend on its restarts.
_CLUSTERING, _ROUNDS = 3e7, 15
_ALPHA, _BETA = 0.5, 0.01
#: It gives None where it does not apply.
Move = Callable[[State], State | None]


def polishing(plan: Plan, learn: frozenset[Key], round_number: int, in_full: bool) -> list[Move]:
    emission, moves = Key("emission", max(plan.emitted)), list[Move]()
    if plan.mixing_level is not None:
        table, doubt = Key("table", plan.mixing_level), (0.5, 4, 0.1)[round_number % 3]
        for factor in (partial(_by_clusters, seed=round_number), partial(_by_anchors, doubt=doubt)):
            moves.append(
                partial(_unmixed, table=table, emission=emission, factor=factor, learn=learn)
            )
    for level, owner in plan.owner_levels.items() if in_full else ():
        if owner in plan.wirings and owner not in (plan.sources[n] for n in plan.emitted):
            moves += [
                partial(
                    _revived, plan=plan, learn=learn, reader=level, rank=rank, seed=round_number
                )
                for rank in range(3)
            ]
    for share, count in ((0.1, 0), (0, 8), (0.04, 0)) if in_full else ():
        moves.append(partial(_pruned, key=emission, share=share, count=count))
    return moves


def _revived(
    state: State, plan: Plan, learn: frozenset[Key], reader: int, rank: int, seed: int
) -> State | None:
    """An unused parent state takes a random part of the one that is `rank`-th in size."""
    own, below = Key("table", plan.owner_levels[reader]), Key("table", reader)
    counts, read = (np.array(state.rows[key].counts) for key in (own, below))
    sizes = counts.sum(axis=(0, 1))
    unused, large = sizes.argmin(), np.argsort(-sizes)[min(rank, len(sizes) - 1)]
    if sizes[unused] > 1 or sizes[large] <= 1:
        return None
    read[unused] = read[large] * np.random.default_rng([seed, rank]).uniform(
        0.25, 0.75, read.shape[1:]
    )
    read[large] -= read[unused]
    counts[..., [unused, large]] = counts[..., [large]] / 2
    if plan.wirings[own.level].carry_is_state:
        counts[:, [unused, large]] = counts[:, [large]] / 2
    alpha = state.rows[own].prior.copy()
    alpha[unused] = alpha[large]
    return _with_counts(state, {own: counts, below: read}).with_priors(
        {own: alpha} if own in learn else {}
    )


def _pruned(state: State, key: Key, share: float, count: float) -> State:
    """Take each symbol away from the states that have little of it."""
    counts = np.asarray(state.rows[key].counts)[0]
    least = np.minimum(count + share * counts.sum(axis=0), counts.max(axis=0))
    return _with_counts(state, {key: np.where(counts < least, 0, counts)[None]})


def _unmixed(
    state: State, table: Key, emission: Key, factor: Callable, learn: frozenset[Key]
) -> State:
    """The same mixture for each parent state, made of sparser parts."""
    mixed = np.asarray(state.rows[table].counts)[:, 0] @ state.rows[emission].means()[0]
    weights, parts = factor(mixed)
    found = {table: (weights * parts.sum(axis=1))[:, None], emission: parts[None]}
    # The priors were learned for mixed states, and would mix them again.
    priors = {
        table: np.full(len(parts), _ALPHA),
        emission: np.minimum(state.rows[emission].prior, _BETA),
    }
    return _with_counts(state, found).with_priors(
        {key: priors[key] for key in learn & priors.keys()}
    )


def _by_anchors(mixed: Counts, doubt: float) -> tuple[Float[np.ndarray, "parents states"], Counts]:
    """As if each of the most extreme symbols lay in one part (Arora et al., 2013)."""
    totals = mixed.sum(axis=0) + 1e-9
    residual, anchors = mixed / (totals + doubt * totals.mean()), []  # rare ones are so by chance
    for _ in mixed:
        anchors.append(np.sum(residual**2, axis=0).argmax())
        way = residual[:, anchors[-1]]
        residual = residual - np.outer(way, way @ residual) / (way @ way + 1e-30)
    weights = mixed[:, anchors] / totals[anchors]
    parts = np.maximum(np.linalg.lstsq(weights, mixed)[0], totals / 1000)
    parts *= totals / parts.sum(axis=0)
    return weights, parts * (parts >= np.minimum(totals / 10, parts.max(axis=0)))


def _by_clusters(mixed: Counts, seed: int) -> tuple[Float[np.ndarray, "parents states"], Counts]:
    """As if every symbol lay in one part: k-means on how it is spread over the parent states."""
    states, totals = len(mixed), mixed.sum(axis=0) + 1e-9
    restarts = int(np.clip(_CLUSTERING / (_ROUNDS * states * mixed.size), 1, 64))
    chances = np.sqrt(totals) / np.sqrt(totals).sum()
    sums = mixed.T[np.random.default_rng(seed).choice(len(totals), (restarts, states), p=chances)]
    for _ in range(_ROUNDS):
        weights = (sums + 0.1) / (sums + 0.1).sum(axis=-1, keepdims=True)
        scores = np.log(weights) @ mixed
        members = scores.argmax(axis=1)[:, None] == np.arange(states)[:, None]
        sums = members @ mixed.T
    best = scores.max(axis=1).sum(axis=1).argmax()
    return weights[best].T, totals * (0.95 * members[best] + 0.05 / states)


def _with_counts(state: State, counts: Mapping[Key, np.ndarray]) -> State:
    rows = dict(state.rows)
    for key, own in counts.items():
        allowed = rows[key].multiples > 0
        rows[key] = rows[key]._replace(counts=(own * allowed).astype(np.float32))
    return replace(state, rows=rows)
