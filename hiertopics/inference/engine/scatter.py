"""Gathers, and scatter-adds whose result does not depend on the order of execution.

A CPU adds colliding updates one after another. A GPU's threads race, and floating-point addition
is not associative, so there the updates are summed as integers.
"""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Bool, Float, Int

from hiertopics.devices import tuning
from hiertopics.runtime import AnyArray

#: Up to this many additions to one float32 count, it drifts by under a thousandth.
_FLOAT32_TERMS = 1 << 17
_IN_BOUNDS: dict[str, Any] = {"mode": "promise_in_bounds", "wrap_negative_indices": False}
_DROPPING: dict[str, Any] = {"mode": "drop", "wrap_negative_indices": False}


def sum_type(most_terms: int | np.integer, dtype: type) -> type:
    """The type in which to accumulate `most_terms` numbers of `dtype`."""
    return np.float64 if most_terms > _FLOAT32_TERMS * tuning().unrolled_steps else dtype


def gather(values: AnyArray, rows: Array) -> Array:
    return jnp.asarray(values).at[rows].get(**_IN_BOUNDS)


def scatter_add(
    totals: Float[Array, "rows *cells"],
    rows: Int[AnyArray, "*updates"],
    values: Float[Array, "*updates_and_cells"],
    is_used: Bool[Array, "*updates"] | bool = True,
) -> Float[Array, "rows *cells"]:
    """`totals.at[rows].add(values)`, for `rows` in bounds.

    Updates where `is_used` is false are padding, which may be skipped to avoid contention.
    """
    if tuning().is_host:
        return totals.at[rows].add(values.astype(totals.dtype), **_IN_BOUNDS)
    rows = jnp.where(is_used, rows, len(totals)).ravel()
    values = values.reshape(len(rows), *totals.shape[1:])
    if len(totals) <= len(rows):
        return totals + _sum_segments(values, rows, len(totals), totals.dtype)
    # Each row is summed at the index of its first update, so the cost follows the updates.
    updates = jnp.arange(len(rows), dtype=jnp.int32)
    first = jnp.full(len(totals), len(rows), jnp.int32).at[rows].min(updates, **_DROPPING)
    segments = first.at[rows].get(mode="fill", fill_value=len(rows))
    sums = _sum_segments(values, segments, len(rows), totals.dtype)
    targets = jnp.where(segments == updates, rows, len(totals) + updates)
    return totals.at[targets].add(sums, unique_indices=True, **_DROPPING)


def _sum_segments(
    values: Float[Array, "updates *cells"],
    segments: Int[Array, " updates"],
    segment_count: int,
    dtype: np.dtype,
) -> Float[Array, "segments *cells"]:
    """In 64-bit fixed point, scaled per cell by its largest term. Out-of-bounds segments drop."""
    shape, bit_type = (segment_count, *values.shape[1:]), np.dtype(f"int{8 * values.itemsize}")

    def to_bits(magnitudes: Array) -> Array:
        """Non-negative floats have the order of their bits."""
        return jax.lax.bitcast_convert_type(magnitudes, bit_type)

    peaks = to_bits(jnp.full(shape, jnp.finfo(values.dtype).tiny, values.dtype))
    peaks = peaks.at[segments].max(to_bits(jnp.abs(values)), **_DROPPING)
    peaks = jax.lax.bitcast_convert_type(peaks, values.dtype)
    unit = 2.0 ** (62 - math.ceil(math.log2(len(values) + 1)))
    terms = (values / peaks.at[segments].get(mode="clip") * unit).astype(jnp.int64)
    sums = jnp.zeros(shape, jnp.int64).at[segments].add(terms, **_DROPPING)
    return sums.astype(dtype) / unit * peaks.astype(dtype)
