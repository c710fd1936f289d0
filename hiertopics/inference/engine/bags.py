"""Exchangeable nodes, counted instead of repeated: sparse matrices cut into equal tiles."""

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import scipy.sparse
from jax import Array
from jaxtyping import Float, Int

from hiertopics.devices import tuning
from hiertopics.inference.engine.scatter import gather, scatter_add, sum_type
from hiertopics.padding import bucket, pad_small_array, pad_small_size, trimmed, zero_padded
from hiertopics.runtime import (
    FEW_CELLS,
    AnyArray,
    kernel,
    part_count,
    power_of_two,
    sum_over_parts,
    to_device,
)

_CHUNK_SIZES = (1, 2, 4, 8, 16)
_ENTRIES_PER_CHUNK_OVERHEAD = 3
_NANOSECONDS_PER_CELL = 2
_LEAST_TILES = 4
_ACCELERATOR_ENTRIES = 8


class Bag(NamedTuple):
    """Entries of a matrix of counts, in chunks that lie in one row. Padding has 0 repeats."""

    row: Int[Array, "*tiles chunks"]
    column: Int[Array, "*tiles chunks entries"]
    repeats: Int[Array, "*tiles chunks entries"]

    def fold[State](self, visit: Callable[[State, "Bag"], State], state: State) -> State:
        """Visit the tiles in use. Their number is not compiled in."""

        def visit_number(number: Array, state: State) -> State:
            return visit(state, Bag(*(column[number] for column in self)))

        return jax.lax.fori_loop(0, jnp.sum(self.repeats[:, 0, 0] > 0), visit_number, state)


def count_pairs(
    rows: Int[np.ndarray, " pairs"], columns: Int[np.ndarray, " pairs"], shape: tuple[int, int]
) -> scipy.sparse.csr_array:
    """How often each (row, column) occurs."""
    return scipy.sparse.csr_array((np.ones(len(rows), np.int32), (rows, columns)), shape=shape)


def make_bags(matrix: scipy.sparse.csr_array, width: int, outputs: int) -> list[Bag]:
    """Cut a matrix into parts of cache-sized tiles, for a kernel that fills `outputs` numbers."""
    lengths = np.diff(matrix.indptr)
    per_tile, entries = _tile_shape(lengths, max(matrix.shape), width)
    chunks_per_row = -(-lengths // entries)
    chunks = int(chunks_per_row.sum())
    parts = part_count(_NANOSECONDS_PER_CELL * chunks * entries * width, outputs)
    tiles = max(-(-chunks // (parts * per_tile)), 1)

    row = np.zeros(parts * tiles * per_tile, np.int32)
    row[:chunks] = np.repeat(np.arange(len(lengths)), chunks_per_row)
    row_start = (np.cumsum(chunks_per_row) - chunks_per_row) * entries
    slots = np.arange(matrix.nnz) + np.repeat(row_start - matrix.indptr[:-1], lengths)
    column, count = np.zeros((2, len(row) * entries), np.int32)
    column[slots], count[slots] = matrix.indices, matrix.data

    shape = (parts, tiles, per_tile)
    arrays = row.reshape(shape), column.reshape(*shape, entries), count.reshape(*shape, entries)
    spare = max(bucket(tiles) if tuning().is_host else power_of_two(tiles), _LEAST_TILES) - tiles
    return [
        Bag(*to_device([zero_padded(x, spare, *[0] * (x.ndim - 1)) for x in part]))
        for part in zip(*arrays, strict=True)
    ]


def _tile_shape(lengths: Int[np.ndarray, " rows"], longer_side: int, width: int) -> tuple[int, int]:
    """Chunks, and entries in each. All small matrices get one shape, and share compiled code."""
    if not tuning().is_host:  # so do all matrices with equal sides
        most_chunks = tuning().tile_cells / (_ACCELERATOR_ENTRIES * width)
        return power_of_two(min(longer_side, most_chunks)), _ACCELERATOR_ENTRIES
    if lengths.sum() * width <= FEW_CELLS:
        return power_of_two(FEW_CELLS / width / _LEAST_TILES), 2
    chunks = {size: np.sum(-(-lengths // size)) for size in _CHUNK_SIZES}
    entries = min(chunks, key=lambda size: chunks[size] * (size + _ENTRIES_PER_CHUNK_OVERHEAD))
    return power_of_two(min(tuning().tile_cells / (entries * width), chunks[entries])), entries


class Pooling:
    """Sums the values of nodes into their owners, and hands the owners' marginals back down."""

    def __init__(self, counts: scipy.sparse.csr_array, width: int) -> None:
        self._owners, self._values = counts.shape
        self._by_owner = make_bags(counts, width, 2 * self._owners * width)
        self._most_owners = int(np.bincount(counts.indices).max(initial=0))
        self._by_value = make_bags(counts.T.tocsr(), width, self._values * width)

    def pool(self, logs: Float[AnyArray, "values states"]) -> Float[Array, "owners states"]:
        # A long subtree's evidence spans thousands of nats, where float32 has few decimals left.
        return _multiply(self._by_owner, logs, self._owners, np.float64)

    def spread(self, marginals: Float[AnyArray, "owners states"]) -> Float[Array, "values states"]:
        dtype = sum_type(self._most_owners, marginals.dtype.type)
        sums = _multiply(self._by_value, marginals, self._values, dtype)
        return sums if sums.dtype == marginals.dtype else sums.astype(marginals.dtype)


def _multiply(bags: Sequence[Bag], dense: AnyArray, rows: int, dtype: type) -> Array:
    dense, room = pad_small_array(dense), pad_small_size(rows, dense.shape[1])
    return trimmed(sum_over_parts(lambda bag: _multiply_part(bag, dense, room, dtype), bags), rows)


@kernel("rows", "dtype")
def _multiply_part(
    bag: Bag, dense: Float[AnyArray, "columns states"], rows: int, dtype: type
) -> Float[Array, "rows states"]:
    def add_tile(total: Array, tile: Bag) -> Array:
        # Written out entry by entry, the gathers and the sum fuse into one loop.
        count = tile.repeats.astype(dense.dtype)
        terms = (
            gather(dense, tile.column[:, j]) * count[:, j, None] for j in range(count.shape[1])
        )
        return scatter_add(total, tile.row, functools.reduce(jnp.add, terms), count[:, 0] > 0)

    return bag.fold(add_tile, jnp.zeros((rows, dense.shape[1]), dtype))
