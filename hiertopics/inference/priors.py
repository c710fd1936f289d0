"""Learning a Dirichlet prior from counts."""

from collections.abc import Callable
from typing import Any

import numpy as np

from hiertopics.inference.dirichlet import ObservedRows, Prior, Rows
from hiertopics.runtime import fused, namespace, select_branch

#: Learned entries stay in this range. With one row, or equal rows, the optimum is at infinity.
SMALLEST, LARGEST = 1e-6, 1e6
_LONGEST_JUMP = 3.0  # in logs
_MOST_ROUNDS = 200
_LOOSE = 10  # a prior that sums to less holds nothing in place


@fused()
def compute_evidence(rows: Rows, is_learned: np.ndarray) -> tuple[Prior, float]:
    """The prior of `rows`, improved if `is_learned`, and the counts' log evidence under it."""
    evidence = rows.log_evidence(rows.prior)
    return select_branch(
        is_learned,
        lambda: improve_prior(rows, rows.prior, evidence),
        lambda: (rows.prior, evidence),
    )


def improve_prior(rows: Rows | ObservedRows, prior: Prior, evidence: float) -> tuple[Prior, float]:
    """A prior with at least the given prior's log evidence, and its own.

    Minka's fixed point crawls when the prior is large, so two steps are extrapolated as in
    Varadhan and Roland (2008). On fractional counts even a plain step can lose evidence.
    """
    xp = namespace(prior)

    def step(logs: np.ndarray) -> np.ndarray:
        return xp.log(xp.clip(rows.minka(_bounded(logs)), SMALLEST, LARGEST))

    def propose(logs: np.ndarray, reject: Callable[[], tuple[Prior, float]]) -> tuple[Prior, float]:
        proposal = _bounded(logs)
        proposed = rows.log_evidence(proposal)
        return select_branch(proposed >= evidence, lambda: (proposal, proposed), reject)

    start = xp.log(prior)
    once = step(start)
    twice = step(once)
    # Entries that have all but vanished move furthest in logs, and matter least.
    slope, bend, weight = once - start, twice - 2 * once + start, xp.sqrt(prior)
    stride = xp.maximum(_norm(slope * weight) / xp.maximum(_norm(bend * weight), 1e-12), 1.0)
    jump = start + 2 * stride * slope + stride**2 * bend - twice
    is_allowed = rows.multiples.any(axis=0) if isinstance(rows, Rows) else True  # not padding
    median = xp.nanmedian(xp.where(is_allowed, xp.abs(jump), np.nan))
    jump *= _LONGEST_JUMP / xp.maximum(median, _LONGEST_JUMP)
    return propose(step(twice + jump), lambda: propose(twice, lambda: (prior, evidence)))


def pool_prior(rows: Rows) -> Prior:
    """The prior that makes all rows one. Minka's steps only crawl towards it."""
    totals = np.asarray(rows.counts).sum(axis=(0, 1), dtype=np.float64)
    return np.maximum(LARGEST * totals / max(totals.sum(), SMALLEST), SMALLEST)


def loosened(rows: Rows) -> Prior:
    """The rows' prior, but no firmer than a tenth of their counts, so that they can still move."""
    firmest = max(float(np.sum(rows.counts)) / 10, _LOOSE)
    return np.maximum(rows.prior * min(firmest / rows.prior.sum(), 1), SMALLEST)


def best_prior(rows: ObservedRows, prior: Prior) -> tuple[Prior, float]:
    """Improve a prior until its evidence stops rising."""
    evidence = rows.log_evidence(prior)
    for _ in range(_MOST_ROUNDS):
        before = evidence
        prior, evidence = improve_prior(rows, prior, evidence)
        if evidence - before < 1e-4:
            break
    return prior, evidence


def _bounded(logs: np.ndarray) -> Prior:
    xp = namespace(logs)
    return xp.exp(xp.clip(logs, np.log(SMALLEST), np.log(LARGEST)))


def _norm(vector: np.ndarray) -> Any:
    return (vector**2).sum() ** 0.5
