"""Chains of siblings, packed side by side so that one step of a scan advances many of them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Bool, Float, Int

from hiertopics.devices import tuning
from hiertopics.inference.engine.layer import Layer, PerOwner
from hiertopics.padding import bucket, pad_small_array, pad_small_size, trimmed
from hiertopics.runtime import AnyArray, kernel, part_count, power_of_two, sum_over_parts, to_device

Shape = tuple[int, int]  # tables, and lanes for each

_OWN_TABLE_PENALTY = 4
_STEP_NANOSECONDS = 12_000  # what a step costs a CPU besides its arithmetic
_LENGTH_CLASSES = 256 * 16 ** np.arange(7)
#: So that small layers share compiled code, they have room for this many lanes and slots, and
#: take the first of these shapes that costs them little more than the best.
_LEAST_LANES, _LEAST_SLOTS = 256, 2048
_COMMON_SHAPES, _LITTLE_NANOSECONDS = ((8, 1), (1, 64), (64, 1), (1, 256)), 50_000
#: Up to this many lanes, an accelerator's step is no faster with fewer.
_FEW_LANES = 1024


class Lanes(NamedTuple):
    """Runs of adjacent nodes, the longest first. Empty ones pad them, and the last is such."""

    first: Int[AnyArray, " lanes"]
    length: Int[AnyArray, " lanes"]
    owner: Int[AnyArray, " lanes"]


class Tile(NamedTuple):
    """The lanes in one row share a table."""

    first: Int[Array, "tables lanes"]
    length: Int[Array, "tables lanes"]  # 0 for padding
    owner: Int[Array, "tables lanes"]
    weight: Float[Array, "tables lanes"]  # the probability that this table is the one in use
    table: Int[Array, " tables"]


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Tiles:
    max_length: int = field(metadata={"static": True})
    lanes: Lanes
    lane: Int[Array, "tiles tables lanes"]
    table: Int[Array, "tiles tables"]
    weight: Float[Array, "tiles tables lanes"]

    @property
    def shape(self) -> Shape:
        return self.lane.shape[1], self.lane.shape[2]

    def fold[State](self, visit: Callable[[Tile, State], State], state: State) -> State:
        """Visit the tiles in use. Their number is not compiled in."""

        def visit_number(number: Array, state: State) -> State:
            first, length, owner = (jnp.asarray(x)[self.lane[number]] for x in self.lanes)
            return visit(Tile(first, length, owner, self.weight[number], self.table[number]), state)

        used = jnp.sum(self.lane[:, 0, 0] < len(self.lanes.first) - 1)
        return jax.lax.fori_loop(0, used, visit_number, state)


class Cost(NamedTuple):
    """What one node of one lane costs a kernel."""

    nanoseconds: float
    cells: float
    stored: int
    outputs: int  # the size of the kernel's whole result


@dataclass(frozen=True)
class _Deal:
    """Slots are cut into tiles, which go to the parts in turn so that all get some long ones."""

    shape: Shape
    parts: int
    least_slots: int = _LEAST_SLOTS

    def capacity(self, slots: int) -> int:
        unit = self.parts * self.shape[0] * self.shape[1]
        return power_of_two(max(slots, self.least_slots) / unit) * unit

    def __call__(self, lane: AnyArray, table: AnyArray, weight: AnyArray) -> list[tuple]:
        if min(self.shape) > 1:  # a tile's scan is as long as its longest row, so rows are sorted
            lane, weight = (array.reshape(len(table), -1) for array in (lane, weight))
            order = lane[:, 0].argsort(stable=True)
            lane, table, weight = lane[order], table[order], weight[order]
        lane = lane.reshape(-1, self.parts, *self.shape)
        arrays = lane, table.reshape(lane.shape[:-1]), weight.reshape(lane.shape)
        return [tuple(array[:, part] for array in arrays) for part in range(self.parts)]


class _Layout(NamedTuple):
    deal: _Deal
    max_length: int
    lane_count: int  # with padding


class LanePlan:
    """The tiles in which the chosen nodes of a layer are scanned."""

    def __init__(
        self, layer: Layer, nodes: Bool[np.ndarray, " nodes"], cost: Cost, dtype: type
    ) -> None:
        self._classes = list(_sibling_lanes(layer, nodes))
        self._layer, self._cost, self._dtype = layer, cost, dtype

    def messages(self, run: Callable[[Tiles, int], PerOwner]) -> PerOwner:
        """By a kernel that runs tiles under every parent state at once, for that many owners."""
        owners = self._layer.owners
        rows = pad_small_size(owners, self._layer.table_shape[0])
        return trimmed(sum_over_parts(lambda tiles: run(tiles, rows), self._one_table_high), owners)

    @cached_property
    def _one_table_high(self) -> list[Tiles]:
        states = self._layer.table_shape[0]
        # Going up stores nothing and shares the evidence among tables, so a lane costs less.
        nanoseconds, cells = self._cost.nanoseconds * states / 3, self._cost.cells * states / 5
        cost = Cost(nanoseconds, cells, stored=0, outputs=2 * self._layer.owners * states)
        return [
            part
            for lanes in self._classes
            for part in self._pack(lanes, np.zeros_like(lanes.owner), cost, is_flat=True)
        ]

    def down(self, owner_marginals: PerOwner | None) -> list[Tiles]:
        """Tiles for each lane under each table that it may be using."""
        if owner_marginals is None:
            return self._under_identities
        marginals = pad_small_array(owner_marginals, self._dtype)
        return [
            Tiles(layout.max_length, lanes, *part)
            for lanes, layout in self._under_states
            for part in _pack_likely(lanes, marginals, layout.deal, self._dtype)
        ]

    def under(self, tables: Int[np.ndarray, " owners"]) -> list[Tiles]:
        """Tiles for each lane under the one table that its owner is known to use."""
        packed = (self._pack(lanes, tables[lanes.owner], self._cost) for lanes in self._classes)
        return [part for parts in packed for part in parts]

    @cached_property
    def _under_identities(self) -> list[Tiles]:
        return self.under(np.arange(self._layer.owners, dtype=np.int32))

    @cached_property
    def _under_states(self) -> list[tuple[Lanes, _Layout]]:
        """The layouts suit owners that have settled on a state."""
        states = self._layer.table_shape[0]
        layouts = (
            (lanes, self._choose_layout(lanes, np.asarray(lanes.owner) % states, self._cost))
            for lanes in self._classes
        )
        return [(_padded(lanes, layout.lane_count), layout) for lanes, layout in layouts]

    def _choose_layout(
        self, lanes: Lanes, table: np.ndarray, cost: Cost, is_flat: bool = False
    ) -> _Layout:
        if tuning().is_host:
            return _choose_host_layout(lanes, table, cost, is_flat)
        return _choose_accelerator_layout(self._layer, lanes, table, cost, is_flat)

    def _pack(
        self, lanes: Lanes, table: np.ndarray, cost: Cost, is_flat: bool = False
    ) -> list[Tiles]:
        deal, max_length, lane_count = self._choose_layout(lanes, table, cost, is_flat)
        padded = _padded(lanes, lane_count)
        order, slots = _place(table, deal.shape[1])
        lane = np.full(deal.capacity(slots[-1] + 1), len(padded.first) - 1, np.int32)
        tables = np.zeros_like(lane)
        weight: np.ndarray = np.zeros_like(lane, self._dtype)
        lane[slots], tables[slots], weight[slots] = order, table[order], 1
        parts = deal(lane, tables[:: deal.shape[1]], weight)
        return [Tiles(max_length, padded, *to_device(part)) for part in parts]


def _sibling_lanes(layer: Layer, nodes: Bool[np.ndarray, " nodes"]) -> Iterator[Lanes]:
    """A lane for each sibling group among `nodes`, or for each node if nothing is carried.

    Short and very long ones come apart, so that neither pads the other.
    """
    rows = np.flatnonzero(nodes)
    group = layer.parents[rows] if layer.wiring.has_carry else rows
    starts = np.flatnonzero(np.diff(group, prepend=-1))
    length = np.diff(starts, append=len(rows))
    order = np.argsort(-length, kind="stable")
    first, length = rows[starts[order]], length[order]
    classes = np.searchsorted(_LENGTH_CLASSES, length)
    if not tuning().is_host and len(length) <= _FEW_LANES:
        classes[:] = 0
    for members in (classes == own for own in np.flatnonzero(np.bincount(classes))):
        yield Lanes(first[members], length[members], layer.owner[first[members]])


def _padded(lanes: Lanes, lane_count: int) -> Lanes:
    padding = 0, lane_count - len(lanes.first)
    return Lanes(*to_device([np.pad(column, padding).astype(np.int32) for column in lanes]))


def _count_affordable_lanes(cost: Cost, max_length: int) -> float:
    sizes = tuning()
    stored = max_length * cost.stored + 1
    return max(min(sizes.step_cells / cost.cells, sizes.stored_cells / stored), 1)


def _choose_accelerator_layout(
    layer: Layer, lanes: Lanes, table: np.ndarray, cost: Cost, is_flat: bool
) -> _Layout:
    """One of a few shapes, each wide enough that the steps add up to about the longest lane."""
    lane_count, node_count = len(lanes.first), power_of_two(layer.pad_size(len(layer)))
    few, many = (32, 4 * _FEW_LANES) if is_flat else (_FEW_LANES, tuning().most_lanes)
    size = min(few if lane_count <= few else many, node_count)
    is_narrow = size <= few
    least_length = min(1024 if is_narrow else 256, node_count)
    max_length = max(power_of_two(int(lanes.length[0])), least_length)
    size = min(size, _floor_to_power_of_two(_count_affordable_lanes(cost, max_length)))
    # Each row of a tile holds a copy of its table, so lanes share rows where that saves much.
    table_cells = layer.wiring.next_carry.size
    per_table = lane_count / np.count_nonzero(np.bincount(table))
    is_cheap = size * table_cells <= tuning().step_cells and is_narrow
    width = min(1 if is_cheap or per_table < 4 else 8 if per_table < 64 else 64, size)
    height = min(size // width, _floor_to_power_of_two(tuning().tile_cells / table_cells))
    least_lanes = 4 * few if is_narrow else min(4 * many, 2 * node_count)
    padded_count = max(power_of_two(lane_count + 1), least_lanes)
    deal = _Deal((1, size) if is_flat else (height, width), 1, least_slots=2 * padded_count)
    return _Layout(deal, max_length if cost.stored else 0, padded_count)


def _floor_to_power_of_two(value: float) -> int:
    return 1 << max(int(value).bit_length() - 1, 0)


def _choose_host_layout(lanes: Lanes, table: np.ndarray, cost: Cost, is_flat: bool) -> _Layout:
    """By a rough model of a scan's cost."""
    max_length = bucket(int(lanes.length[0]))
    most_lanes = _count_affordable_lanes(cost, max_length)
    options = {}
    for tables, width in _shapes(tuning().most_lanes, is_flat):
        if (size := tables * width) <= most_lanes:
            order, slots = _place(table, width)
            steps = np.asarray(lanes.length)[order[slots % size == 0]] + 1
            work = size * cost.nanoseconds * (_OWN_TABLE_PENALTY if width == 1 else 1)
            time = steps.sum() * (_STEP_NANOSECONDS + work)
            options[tables, width] = time, len(steps)
    best = min(options, key=lambda shape: (options[shape], shape))
    enough = options[best][0] + _LITTLE_NANOSECONDS
    shape = next((s for s in _COMMON_SHAPES if s in options and options[s][0] <= enough), best)
    (nanoseconds, tiles), stored = options[shape], shape[0] * shape[1] * cost.stored
    parts = min(part_count(nanoseconds, cost.outputs + max_length * stored), power_of_two(tiles))
    # The steps' store never leaves its kernel, so it can have more room than an argument.
    max_length = pad_small_size(max_length, -(-stored // 4)) if stored else 0
    return _Layout(_Deal(shape, parts), max_length, max(bucket(len(lanes.first) + 1), _LEAST_LANES))


def _shapes(most_lanes: int, is_flat: bool) -> Sequence[Shape]:
    widths = [1, 8, *(1 << bits for bits in range(5, most_lanes.bit_length()))]
    heights = [] if is_flat else [8**power for power in range(1, 7) if 8**power < most_lanes]
    return [*((1, width) for width in widths), *((height, 1) for height in heights)]


def _place(table: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray]:
    """An order of the lanes, longest first within a tile, and the slot that each one takes."""
    table = table if width > 1 else np.zeros_like(table)
    sizes = np.bincount(table)
    padding = -sizes % width
    slots = np.arange(len(table)) + np.repeat(np.cumsum(padding) - padding, sizes)
    # NumPy sorts small types by radix.
    return np.argsort(table.astype(np.min_scalar_type(len(sizes))), kind="stable"), slots


@kernel("deal", "dtype")
def _pack_likely(lanes: Lanes, owner_marginals: PerOwner, deal: _Deal, dtype: type) -> list[tuple]:
    """As `LanePlan._pack` does, for each lane under every parent state that it may be using."""
    marginals: AnyArray = owner_marginals[lanes.owner].T.astype(dtype)
    (states, count), width = marginals.shape, deal.shape[1]
    # The parent states left out weigh less, all together, than rounding does.
    is_used = (marginals > jnp.finfo(dtype).eps / (2 * states)) & (lanes.length > 0)
    rank = jnp.cumsum(is_used, axis=1, dtype=jnp.int32)
    rows = -(-rank[:, -1] // width)
    size, ends = deal.capacity(states * (count + width)), jnp.cumsum(rows)
    slots = jnp.where(is_used, (ends - rows)[:, None] * width + rank - 1, size)
    lane = jnp.full(size, count - 1, jnp.int32)
    lane = lane.at[slots].set(jnp.arange(count, dtype=jnp.int32), mode="drop")
    table = jnp.cumsum(jnp.zeros(size // width, jnp.int32).at[ends[:-1]].add(1, mode="drop"))
    weight = jnp.where(lane < count - 1, marginals[table.repeat(width), lane], 0)
    return deal(lane, table.astype(jnp.int32), weight)
