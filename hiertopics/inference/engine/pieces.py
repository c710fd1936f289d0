"""Very long chains, cut into pieces that run side by side.

A chain forgets, so a short window on either side of a cut finds the messages that cross it. These
go into the pieces as evidence. If each piece then agrees with them, the result is exact. If not,
`Counts.inexact` is NaN, and the caller takes longer windows or none.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Int

from hiertopics.devices import tuning
from hiertopics.inference.engine.chain import ChainSolver
from hiertopics.inference.engine.layer import Counts, Layer, LogEvidence, LogTables, PerOwner
from hiertopics.inference.engine.scatter import scatter_add
from hiertopics.runtime import AnyArray, kernel, to_device

_WINDOWS_PER_PIECE = 12
_AGREEMENT, _NEGLIGIBLE = 3e-5, 1e-30


class _Ends(NamedTuple):
    first: Int[AnyArray, " chains"]  # the row of evidence of each chain's first node
    owner: Int[AnyArray, " chains"]
    last: Int[AnyArray, " cuts"]  # that of the node before each cut


def is_worth_cutting(layer: Layer, window: int) -> bool:
    """Whether the longest chain leaves most lanes idle. Under drawn owners, states fill them."""
    longest = np.bincount(layer.parents[layer.live]).max(initial=0)
    least = max(4 * _WINDOWS_PER_PIECE * window, 4 * len(layer) / tuning().most_lanes)
    return layer.parent_states is None and bool(longest > least)


class PieceSolver:
    def __init__(self, layer: Layer, dtype: type, window: int) -> None:
        live = np.flatnonzero(layer.live)
        index, owner = layer.index[live], layer.owner[live]
        firsts = np.flatnonzero(np.diff(layer.parents[live], prepend=-1))
        lengths = np.diff(firsts, append=len(live))
        counts = np.maximum(lengths // (_WINDOWS_PER_PIECE * window), 1)
        chain = np.arange(len(firsts)).repeat(counts - 1)
        part = np.arange(len(chain)) - np.searchsorted(chain, chain) + 1
        cuts = firsts[chain] + lengths[chain] * part // counts[chain]  # where a piece starts
        self._ends = _Ends(*to_device((index[firsts], owner[firsts], index[cuts - 1])))

        def laid(
            index: np.ndarray, owner: np.ndarray, opens: np.ndarray, own_rows: int
        ) -> ChainSolver:
            groups, rows = np.cumsum(opens, dtype=np.int32), layer.evidence_rows + own_rows
            nodes = replace(layer, parents=groups, owner=owner, live=np.ones(len(owner), bool))
            return ChainSolver(
                replace(nodes, index=index.astype(np.int32), evidence_rows=rows), dtype
            )

        # The node before a cut ends one piece, and a copy of it opens the next. Both have own rows.
        before, copy = layer.evidence_rows + np.arange(2 * len(cuts)).reshape(2, -1)
        around = index[cuts[:, None] + np.arange(-window, window)]
        around = np.column_stack([around[:, : window - 1], before, copy, around[:, window:]])
        is_window_start = np.tile(np.arange(2 * window + 1) % window == 0, (len(cuts), 1))
        is_window_start[:, -1] = False
        self._windows = laid(
            around.ravel(),
            owner[cuts].repeat(2 * window + 1),
            is_window_start.ravel(),
            2 * len(cuts),
        )

        index, opens = index.copy(), np.zeros(len(live), bool)
        index[cuts - 1], opens[firsts] = before, True
        index[firsts] = layer.evidence_rows + 2 * len(cuts) + np.arange(len(firsts))
        nodes = (
            np.insert(index, cuts, copy),
            np.insert(owner, cuts, owner[cuts]),
            np.insert(opens, cuts, True),
        )
        self._pieces = laid(*nodes, 2 * len(cuts) + len(firsts))

    def prepare(self, log_tables: LogTables, log_evidence: LogEvidence) -> tuple[Any, Array]:
        tables, evidence = _for_windows(log_tables, log_evidence, self._ends)
        messages = self._windows.down(self._windows.prepare(tables, evidence)[0], None).evidence
        evidence, at_cuts = _for_pieces(log_tables, log_evidence, self._ends, messages)
        weights, log_factor = self._pieces.prepare(tables, evidence)
        return (weights, at_cuts), log_factor

    def up(self, weights: Any) -> PerOwner:
        raise NotImplementedError("only the top layer of a stack is cut")

    def down(self, weights: Any, owner_marginals: PerOwner | None) -> Counts:
        return _joined(self._pieces.down(weights[0], None), weights[1], self._ends)


@kernel()
def _for_windows(tables: LogTables, evidence: LogEvidence, ends: _Ends) -> tuple[Array, Array]:
    """Every piece starts from a row of ones."""
    last = evidence[ends.last]
    return jnp.asarray(tables).at[:, -1].set(0), jnp.concatenate(
        [evidence, last, 0 * jnp.isfinite(last)]
    )


@kernel()
def _for_pieces(
    tables: LogTables, evidence: LogEvidence, ends: _Ends, found: Array
) -> tuple[Array, Array]:
    """Also gives each cut's marginal, times a factor that both of its pieces hold."""
    from_left, from_right = jnp.split(jnp.log(found[len(evidence) :].astype(jnp.float64)), 2)
    own = evidence[ends.last] + from_right, from_left, evidence[ends.first] + tables[ends.owner, -1]
    return jnp.concatenate([evidence, *own]).astype(evidence.dtype), jnp.exp(from_left + from_right)


@kernel()
def _joined(found: Counts, at_cuts: Array, ends: _Ends) -> Counts:
    rows = len(found.evidence) - 2 * len(ends.last) - len(ends.first)
    shared, lasts, copies, firsts = jnp.split(found.evidence, rows + len(ends.last) * np.arange(3))
    factors = at_cuts.sum(axis=1, keepdims=True)
    gaps = jnp.abs(jnp.stack([lasts, copies]) - at_cuts / factors)
    agree = jnp.all(gaps <= _AGREEMENT * at_cuts / factors + _NEGLIGIBLE)
    starts = scatter_add(jnp.zeros_like(found.tables[:, -1]), ends.owner, firsts)
    return Counts(
        found.log_normaliser - jnp.log(factors).sum(),
        found.tables.at[:, -1].set(starts),
        scatter_add(scatter_add(shared, ends.last, lasts), ends.first, firsts),
        jnp.where(agree, found.inexact, jnp.nan),
    )
