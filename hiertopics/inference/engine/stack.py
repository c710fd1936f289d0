"""The pass over levels: up with the evidence, then down with the marginals."""

import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
from jax import Array
from jaxtyping import Float

from hiertopics.devices import tuning
from hiertopics.inference.engine.bags import Pooling
from hiertopics.inference.engine.chain import ChainSolver
from hiertopics.inference.engine.flat import FlatSolver
from hiertopics.inference.engine.layer import Counts, Key, Layer, LogEvidence, LogTables, Solver
from hiertopics.inference.engine.logspace import LogSolver
from hiertopics.inference.engine.pieces import PieceSolver, is_worth_cutting
from hiertopics.padding import zero_padded
from hiertopics.runtime import AnyArray, add, fetch_scalars, formula, namespace

Emissions = Float[AnyArray, "1 states symbols"]
Scalar = Float[Array, ""]

#: From the fastest arithmetic to the widest. None stands for logs.
PRECISIONS = (np.float32, np.float64, None)
IN_LOGS = PRECISIONS.index(None)
#: The most that a solver's floor may add to the log normaliser, in all and for each node.
TOLERANCE, TOLERANCE_PER_NODE = 1e-6, 1e-10
_FIRST_WINDOW = 64
_NONE: Mapping[int, LogEvidence] = frozendict({})


def make_solver(layer: Layer, precision: int, window: int | None = _FIRST_WINDOW) -> Solver:
    """The fastest solver that the layer's declarations allow at `PRECISIONS[precision]`."""
    dtype = PRECISIONS[precision]
    if dtype is not None and not layer.wiring.has_carry:
        return FlatSolver(layer, dtype)
    if dtype is not None and layer.wiring.carry_is_state:
        if window and is_worth_cutting(layer, window):
            return PieceSolver(layer, dtype, window)
        return ChainSolver(layer, dtype)
    return LogSolver(layer)


def _get_least_precision(layer: Layer) -> int:
    """On an accelerator, float64 costs a mixture under a drawn state less than a second program."""
    return int(not (tuning().is_host or layer.wiring.has_carry or layer.parent_states is None))


@formula()
def _narrow_counts(counts: Counts) -> Counts:
    return counts._replace(
        tables=counts.tables.astype(np.float32), evidence=counts.evidence.astype(np.float32)
    )


@dataclass(frozen=True, eq=False)
class Storey:
    """A layer, and the symbols that its states emit."""

    level: int
    layer: Layer
    #: Per level of symbols, the counts beneath each node. None if `layer.index` is the symbol.
    symbols: Mapping[int, scipy.sparse.csr_array | None]
    known: LogEvidence | None = None  # evidence that never changes

    @property
    def tolerance(self) -> float:
        return TOLERANCE + TOLERANCE_PER_NODE * len(self.layer)

    def pad(self, pad_rows: Callable[..., int]) -> Storey:
        """With more owners, rows of evidence and symbols, none of which is used.

        `pad_rows(count, rows_per_item=1)` gives the new number of items.
        """
        layer, wiring = self.layer, self.layer.wiring
        index, rows = layer.index, pad_rows(layer.evidence_rows)
        if any(counts is None for counts in self.symbols.values()):  # the missing symbol stays last
            index = np.where(index == layer.evidence_rows - 1, np.int32(rows - 1), index)
        if layer.parent_states is not None:
            owners = pad_rows(layer.owners)
        else:  # the root's table gets the shape of those under drawn states
            owners = (
                pad_rows(layer.owners, len(wiring.prior)) if layer.owners > 1 else wiring.states
            )
        symbols = {
            level: None
            if counts is None
            else _pad_matrix(counts, rows, pad_rows(counts.shape[1] + 1) - 1)
            for level, counts in self.symbols.items()
        }
        known = None if self.known is None else zero_padded(self.known, rows - len(self.known), 0)
        layer = replace(
            layer, owners=owners, index=index, evidence_rows=rows, min_padded_size=pad_rows(1)
        )
        return Storey(self.level, layer, symbols, known)

    @cached_property
    def _poolings(self) -> dict[int, Pooling]:
        return {
            level: Pooling(
                _pad_matrix(counts, counts.shape[0], counts.shape[1] + 1), self.layer.wiring.states
            )
            for level, counts in self.symbols.items()
            if counts is not None
        }

    def log_evidence(
        self, emissions: Mapping[int, Emissions], others: Sequence[LogEvidence | None]
    ) -> LogEvidence:
        terms = [logs for logs in (*others, self.known) if logs is not None]
        for level in self.symbols:
            logs = _by_symbol(emissions[level])
            if level in self._poolings:
                logs = self._poolings[level].pool(logs)
            terms.append(logs)
        return reduce(add, terms)

    def emission_counts(self, counts: Float[Array, "evidence states"]) -> dict[int, Emissions]:
        return {
            level: _by_state(self._poolings[level].spread(counts) if pooled is not None else counts)
            for level, pooled in self.symbols.items()
        }


def _pad_matrix(counts: scipy.sparse.csr_array, rows: int, columns: int) -> scipy.sparse.csr_array:
    row_starts = np.pad(counts.indptr, (0, rows - counts.shape[0]), mode="edge")
    return scipy.sparse.csr_array((counts.data, counts.indices, row_starts), (rows, columns))


@formula()
def _by_symbol(log_emissions: Emissions) -> Float[Array, "symbols+1 states"]:
    """The extra row is the missing symbol, which says nothing."""
    logs = zero_padded(log_emissions[0].T, 1, 0)
    if tuning().is_host:
        return logs
    # Padding symbols say nothing either. Pooled evidence is float64, so levels share programs.
    is_padding = (logs == -np.inf).all(axis=1, keepdims=True)
    return namespace(logs).where(is_padding, 0, logs).astype(np.float64)


@formula()
def _by_state(counts: Float[Array, "symbols+1 states"]) -> Emissions:
    return counts[:-1].T[None]


@formula()
def _likely(
    marginals: Float[Array, "owners states"], prune_threshold: Scalar
) -> Float[Array, "owners states"]:
    return marginals * (marginals >= prune_threshold * marginals.max(axis=1, keepdims=True))


class Upward(NamedTuple):
    """What the upward pass leaves for the downward one, by level."""

    log_factors: list[Scalar]
    evidence: dict[int, LogEvidence]
    weights: dict[int, Any]


class Expectations(NamedTuple):
    log_terms: list[Scalar]  # their sum is the log normaliser
    tables: dict[int, Float[Array, "tables rows states"]]
    emissions: dict[int, Emissions]
    evidence: dict[int, LogEvidence]
    evidence_counts: dict[int, Float[Array, "evidence states"]]
    inexact: dict[int, Scalar]

    @property
    def counts(self) -> dict[Key, Any]:
        tables = {Key("table", level): own for level, own in self.tables.items()}
        return tables | {Key("emission", level): own for level, own in self.emissions.items()}

    @property
    def log_normaliser(self) -> float:
        return float(fetch_scalars([self.log_terms])[0].sum())


class Stack:
    """Drawn levels from the top down, each reading the states of the one above.

    A model's stacks are independent of each other. Each layer starts with fast arithmetic and
    keeps it until it proves too narrow.
    """

    def __init__(self, storeys: Sequence[Storey], precision: int = 0) -> None:
        self.storeys, self._lock = tuple(storeys), threading.Lock()
        self.precisions = {s.level: max(precision, _get_least_precision(s.layer)) for s in storeys}
        #: Wider solvers are for range, so an accelerator's other programs need not follow them.
        self._narrows_counts = not (precision or tuning().is_host)
        self.windows = dict.fromkeys(self.precisions, _FIRST_WINDOW)

    @cached_property
    def _solvers(self) -> dict[int, Solver]:
        return {s.level: make_solver(s.layer, self.precisions[s.level]) for s in self.storeys}

    def upward(
        self,
        tables: Mapping[int, LogTables],
        emissions: Mapping[int, Emissions],
        solvers: Mapping[int, Solver],
        given: Mapping[int, LogEvidence] = _NONE,
    ) -> Upward:
        factors, evidence, weights, message = [], {}, {}, None
        for storey in reversed(self.storeys):
            level, solver = storey.level, solvers[storey.level]
            evidence[level] = storey.log_evidence(emissions, [message, given.get(level)])
            weights[level], log_factor = solver.prepare(tables[level], evidence[level])
            factors.append(log_factor)
            if storey is not self.storeys[0]:
                message = solver.up(weights[level])
        return Upward(factors, evidence, weights)

    def expect(
        self,
        tables: Mapping[int, LogTables],
        emissions: Mapping[int, Emissions],
        given: Mapping[int, LogEvidence] = _NONE,
    ) -> Expectations:
        """The log normaliser of q(z), and the expected counts of every table and emission."""
        with self._lock:  # as solvers may be replaced on the way
            while self.widen((found := self.attempt(tables, emissions, given)).inexact):
                pass
        return found

    def attempt(
        self,
        tables: Mapping[int, LogTables],
        emissions: Mapping[int, Emissions],
        given: Mapping[int, LogEvidence] = _NONE,
        prune_threshold: Any = None,
    ) -> Expectations:
        """Both passes, as a pure function of arrays. `given` is further evidence, per node.

        With `prune_threshold` the counts are rough: a chain skips owner states that are less than
        that many times as probable as the likeliest.
        """
        upward = self.upward(tables, emissions, self._solvers, given)
        counts, marginals = {}, None
        emitted: dict[int, Emissions] = {}
        for storey in self.storeys:
            level = storey.level
            if (
                prune_threshold is not None
                and marginals is not None
                and storey.layer.wiring.has_carry
            ):
                marginals = _likely(marginals, prune_threshold)
            counts[level] = self._solvers[level].down(upward.weights.pop(level), marginals)
            if self._narrows_counts and self.precisions[level]:
                counts[level] = _narrow_counts(counts[level])
            marginals = counts[level].evidence
            emitted |= storey.emission_counts(marginals)
        return Expectations(
            [*upward.log_factors, counts[self.storeys[0].level].log_normaliser],
            {level: found.tables for level, found in counts.items()},
            emitted,
            upward.evidence,
            {level: counts[level].evidence for level in given if level in counts},
            {level: found.inexact for level, found in counts.items()},
        )

    def widen(self, inexact: Mapping[int, Any]) -> bool:
        """Give wider arithmetic or windows to the highest layer that proved inexact, if any did."""
        for storey in self.storeys:
            level = storey.level
            is_widest = isinstance(self._solvers[level], LogSolver)
            if not (is_widest or float(inexact[level]) <= storey.tolerance):
                if isinstance(self._solvers[level], PieceSolver) and np.isnan(inexact[level]):
                    self.windows[level] *= 8
                else:
                    self.precisions[level] += 1
                self._solvers[level] = make_solver(
                    storey.layer, self.precisions[level], self.windows[level]
                )
                return True
        return False
