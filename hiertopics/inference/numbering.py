"""Which of a start's emissions goes to which state, where the states are not interchangeable."""

import itertools

import numpy as np
from jaxtyping import Float, Int

from hiertopics.data.level import MISSING
from hiertopics.inference.engine.bags import count_pairs
from hiertopics.inference.plan import Plan, symbol_counts
from hiertopics.inference.polish import Counts

_MOST_REORDERED = 40


def numbered(counts: Counts, plan: Plan, level: int) -> Counts:
    """In the order that anchors and known states suggest, or else that the block's zeros allow."""
    wiring = plan.wirings[plan.sources[level]]
    if (hints := _hints(plan, level, len(counts))).any():
        from scipy.optimize import linear_sum_assignment

        match = np.sqrt(hints) @ np.sqrt(counts / (counts.sum(axis=1, keepdims=True) + 1e-9)).T
        return counts[linear_sum_assignment(match, maximize=True)[1]] + hints
    if wiring.prior.all() or not wiring.carry_is_state or len(counts) > _MOST_REORDERED:
        return counts
    return counts[_best_order(_transitions(counts, plan, level), wiring.prior > 0)]


def _hints(plan: Plan, level: int, states: int) -> Counts:
    source, nodes = plan.sources[level], plan.corpus.tree[level]
    hints = np.zeros((states, 1)) + (plan.multiples(level) > 1) * nodes.frequencies
    if source in plan.known:
        known = plan.known[source][plan.corpus.ancestors(level, source)]
        is_hint = (known != MISSING) & (nodes.symbols != MISSING)
        hints += count_pairs(known[is_hint], nodes.symbols[is_hint], hints.shape).toarray()
    return hints


def _transitions(counts: Counts, plan: Plan, level: int) -> Float[np.ndarray, "states+1 states"]:
    """Between the states that the emissions alone make likeliest. The last row is the start."""
    source, smoothed = plan.sources[level], counts + 0.01
    scores = np.log(smoothed / (1 if source == level else smoothed.sum(axis=1, keepdims=True)))
    states = (symbol_counts(plan.corpus, level, source) @ scores.T).argmax(axis=1)
    elders = np.where(plan.corpus.tree[source].positions > 0, np.roll(states, 1), len(counts))
    return count_pairs(elders, states, (len(counts) + 1, len(counts))).toarray()


def _best_order(transitions: np.ndarray, allowed: np.ndarray) -> Int[np.ndarray, " states"]:
    """Follow the commonest transitions from the start. Then move states while more are allowed."""

    def score(order: list[int]) -> float:
        return float(np.sum(transitions[np.ix_([*order, -1], order)] * allowed))

    order, left = [-1], list(range(transitions.shape[1]))
    while left:
        order.append(left.pop(int(transitions[order[-1], left].argmax())))
    order = order[1:]
    while True:
        moved = []
        for old, new in itertools.permutations(range(len(order)), 2):
            moved.append(rest := order.copy())
            rest.insert(new, rest.pop(old))
        if score(best := max([order, *moved], key=score)) <= score(order):
            return np.array(order)
        order = best
