"""Sizes rounded up, as every new shape costs a kernel up to a second of compiling."""

import math
from typing import Any

import jax.numpy as jnp
import numpy as np

from hiertopics.devices import tuning
from hiertopics.runtime import FEW_CELLS, AnyArray, power_of_two, suits_numpy

#: An accelerator passes over this many numbers in about the time that it takes to launch a kernel.
_FREE_CELLS = 1 << 21
_LEAST_ROWS, _MOST_DOUBLED_ROWS = 256, 1 << 17


def padded_width(states: int, vector: int = 8) -> int:
    """Rows of whole SIMD vectors are faster than shorter, ragged ones."""
    return -(-states // vector) * vector


def bucket(size: int) -> int:
    """`size`, rounded up by at most a quarter, so that nearby sizes share compiled code."""
    step = max(power_of_two(size) // 8, 1)
    return -(-size // step) * step


def pad_row_count(row_count: int, row_cells: int, leaf_count: int) -> int:
    """For an accelerator: one size for all arrays of a corpus that are too small to fill it."""
    least = power_of_two(min(max(leaf_count, _LEAST_ROWS), _FREE_CELLS / row_cells))
    rounded = power_of_two(row_count) if row_count <= _MOST_DOUBLED_ROWS else bucket(row_count)
    return max(rounded, least)


def zero_padded(array: AnyArray, *more: int) -> Any:
    """With that many zeros after each axis. `numpy.pad` would be a sixth of a small iteration."""
    if not isinstance(array, np.ndarray):
        return jnp.pad(array, [(0, count) for count in more])
    padded = np.zeros(np.add(array.shape, more), array.dtype)
    padded[tuple(map(slice, array.shape))] = array
    return padded


def pad_small_size(rows: int, cells: int) -> int:
    """One number of rows for all small arrays that have this many cells in a row."""
    return max(rows, FEW_CELLS // cells) if tuning().is_host else rows


def pad_small_array(array: AnyArray, dtype: type | None = None) -> Any:
    """For a kernel that only looks rows up: a small array's last row is repeated.

    With `dtype` it is also converted. A large array stays as it is, to spare the copy.
    """
    if not (suits_numpy(array) and array.size):
        return array
    rows = pad_small_size(len(array), math.prod(array.shape[1:]))
    return np.asarray(array, dtype).take(np.arange(rows), axis=0, mode="clip")


def trimmed(array: AnyArray, rows: int) -> Any:
    """A kernel's result, without the rows that were added for it."""
    if len(array) == rows:
        return array
    return (np.asarray(array) if suits_numpy(array) else array)[:rows]
