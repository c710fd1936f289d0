"""Dirichlet rows: their weights for the DP, their part of the bound, and Minka's update."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy.sparse
import scipy.special
from jax import Array
from jaxtyping import Float

from hiertopics.inference.gamma import digamma, log_gamma
from hiertopics.runtime import (
    AnyArray,
    formula,
    fused,
    namespace,
    select_branch,
    sum_over_blocks,
    to_host,
)

Prior = Float[np.ndarray, " outcomes"]
Table = Float[AnyArray, "tables rows outcomes"]


class Rows(NamedTuple):
    """q(theta) of a level's tables or emissions: Dirichlet(prior * multiples + counts) per row."""

    counts: Table
    prior: Prior
    multiples: Float[np.ndarray, "rows #outcomes"]  # 0 where an outcome is not allowed

    def log_weights(
        self,
        of_means: bool,
        previous: Rows | None = None,
        momentum: float = 0,
        prior_offset: float = 0,
    ) -> Table:
        """E[log theta], as the true updates use it, or else log E[theta].

        The counts are first extrapolated from `previous` by `momentum`, and `prior_offset` is
        added to the prior. Any weights give a q(z), and so a bound.
        """
        options = np.array([of_means, momentum if previous else 0, prior_offset], np.float32)
        return _compute_log_weights(self, (previous or self).counts, options)

    def means(self) -> Float[np.ndarray, "tables rows outcomes"]:
        concentration = np.asarray(self.counts) + self.prior * self.multiples
        return concentration / concentration.sum(axis=-1, keepdims=True)

    def log_evidence(self, prior: Prior) -> float:
        """The log probability of the counts, with theta integrated out."""
        before = _before_counts(log_gamma, prior, self.multiples)
        return to_host(_log_evidence(self.counts, before))

    def minka(self, prior: Prior) -> Prior:
        """One step of the fixed point of Minka (2000) towards the prior with most evidence."""
        before = _before_counts(digamma, prior, self.multiples)
        return prior * to_host(_minka(self.counts, self.multiples, before))


@fused()
def _compute_log_weights(rows: Rows, previous: Table, options: Float[np.ndarray, "3"]) -> Table:
    of_means, momentum, prior_offset = options
    counts = select_branch(
        momentum > 0,
        lambda: _extrapolated(rows.counts, previous, momentum[...]),
        lambda: rows.counts,
    )
    rows = rows._replace(counts=counts, prior=rows.prior + prior_offset)
    return select_branch(
        of_means > 0, lambda: _log_weights(rows, True), lambda: _log_weights(rows, False)
    )


@formula("of_means")
def _log_weights(rows: Rows, of_means: bool) -> Table:
    xp = namespace(rows.counts)
    log = xp.log if of_means else digamma
    counts, prior = rows.counts, (rows.prior * rows.multiples).astype(rows.counts.dtype)
    totals = counts.sum(axis=-1, keepdims=True) + prior.sum(axis=-1, keepdims=True)
    logs = log(counts + prior) - log(totals)
    return xp.where(rows.multiples > 0, logs, -xp.inf)


@formula()
def _extrapolated(counts: Table, before: Table, momentum: Float[AnyArray, ""]) -> Table:
    """No count falls below a fifth of itself, so none is lost for good."""
    return namespace(counts).maximum(counts + momentum * (counts - before), counts / 5)


class _Before(NamedTuple):
    """The priors of entries and of rows, and a function's values there."""

    entries: Float[Array, "#rows outcomes"]
    totals: Float[Array, "#rows 1"]
    at_entries: Float[Array, "#rows outcomes"]
    at_totals: Float[Array, "#rows 1"]

    def rises(self, function: Callable, counts: Table) -> tuple[Array, Array]:
        """How much the counts add to the function, over all rows that have the same prior."""

        def of_some(counts: Table) -> tuple[Array, Array]:
            counts = counts.astype(np.float64)  # in float32, the bound is off by whole nats
            totals = counts.sum(axis=-1, keepdims=True)
            return (
                (function(self.entries + counts) - self.at_entries).sum(axis=0),
                (function(self.totals + totals) - self.at_totals).sum(axis=0),
            )

        return sum_over_blocks(of_some, counts.reshape(-1, *self.entries.shape))


@formula("function")
def _before_counts(function: Callable, prior: Prior, multiples: AnyArray) -> _Before:
    """A kernel of its own: as part of its users, it makes them four times slower."""
    xp = namespace(prior)
    entries = xp.asarray(prior * multiples)
    entries, totals = xp.where(entries > 0, entries, 1), entries.sum(axis=-1, keepdims=True)
    return _Before(entries, totals, function(entries), function(totals))


@formula()
def _log_evidence(counts: Table, before: _Before) -> Float[Array, ""]:
    entries, totals = before.rises(log_gamma, counts)
    return entries.sum() - totals.sum()


@formula()
def _minka(counts: Table, multiples: AnyArray, before: _Before) -> Float[Array, " outcomes"]:
    """The factor by which the prior changes."""
    xp = namespace(counts)
    entries, totals = before.rises(digamma, counts)
    gain, loss = (multiples * entries).sum(axis=0), (multiples * totals).sum(axis=0)
    return xp.where(loss > 0, gain / loss, 1)


@formula()
def cross_entropy(counts: Table, log_weights: Table) -> Float[Array, ""]:
    def of_some(counts: AnyArray, logs: AnyArray) -> Array:
        return -namespace(counts).where(counts > 0, counts.astype(np.float64) * logs, 0).sum()

    return sum_over_blocks(of_some, counts.ravel(), log_weights.ravel())


class ObservedRows:
    """The symbols that identities emit. No state is hidden, so their evidence is exact.

    Only the distinct counts matter, so no array is as large as nodes x vocabulary.
    """

    def __init__(self, counts: scipy.sparse.csr_array) -> None:
        pairs = (counts.indices.astype(np.int64) << 32) + counts.data
        pairs, self._pair_repeats = np.unique(pairs, return_counts=True)
        self._symbol, self._count = pairs >> 32, pairs & 0xFFFFFFFF
        totals = counts.sum(axis=1)
        self._total, self._total_repeats = np.unique(totals[totals > 0], return_counts=True)

    def log_evidence(self, prior: Prior) -> float:
        entries = _log_rising(prior[self._symbol], self._count) * self._pair_repeats
        totals = _log_rising(prior.sum(), self._total) * self._total_repeats
        return float(entries.sum() - totals.sum())

    def minka(self, prior: Prior) -> Prior:
        psi, entry, total = scipy.special.digamma, prior[self._symbol], prior.sum()
        gains = (psi(entry + self._count) - psi(entry)) * self._pair_repeats
        loss = np.sum((psi(total + self._total) - psi(total)) * self._total_repeats)
        return prior * np.bincount(self._symbol, gains, len(prior)) / loss


def _log_rising(start: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """log Gamma(start + steps) - log Gamma(start), without cancelling where start is huge."""
    return scipy.special.gammaln(steps) - scipy.special.betaln(start, steps)
