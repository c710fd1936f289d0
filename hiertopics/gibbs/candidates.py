"""A draw whose cost does not grow with the number of topics.

Candidate topics are read from random other units of the same document or the same word. One of
them, or the current topic, is then picked by its importance weight. That leaves the full
conditional invariant: the current topic and the candidates are exchangeable under the pick.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float, Int, UInt64

from hiertopics.runtime import AnyArray

CANDIDATE_COUNT = 15


class TopicList(NamedTuple):
    """The topics of single words, grouped by document or by word. The last entry is padding."""

    topics: Int[AnyArray, " units+1"]
    row_starts: Int[AnyArray, " rows+1"]

    @classmethod
    def build(
        cls,
        rows: Int[np.ndarray, " units"],
        topics: Int[np.ndarray, " units"],
        shape: tuple[int, int],
    ) -> tuple[TopicList, Int[np.ndarray, " units"]]:
        """Also gives each unit's index in it. `shape` is the number of rows and of entries."""
        # NumPy sorts small types by radix.
        order = np.argsort(rows.astype(np.min_scalar_type(shape[0])), kind="stable")
        indices, listed = np.empty(len(rows), np.int32), np.zeros(shape[1], np.int16)
        indices[order], listed[: len(rows)] = np.arange(len(rows)), topics[order]
        row_starts = np.cumsum(np.bincount(rows + 1, minlength=shape[0] + 1), dtype=np.int32)
        return cls(listed, row_starts), indices

    def count_others(self, rows: Int[AnyArray, " lanes"]) -> Int[Array, " lanes"]:
        return jnp.maximum(self.row_starts[rows + 1] - self.row_starts[rows] - 1, 0)

    def sample_others(
        self,
        rows: Int[AnyArray, " lanes"],
        indices: Int[Array, " lanes"],
        bits: UInt64[Array, "candidates lanes"],
        is_needed: Array,
    ) -> Int[Array, "candidates lanes"]:
        """The topics of random units of `rows`, other than those at `indices`."""
        others = self.row_starts[rows] + scale_bits(bits, self.count_others(rows))
        others = jnp.where(is_needed, others + (others >= indices), 0)  # index 0 stays in the cache
        return jnp.asarray(self.topics).at[others].get(mode="clip", wrap_negative_indices=False)

    def assign(self, indices: Int[Array, " lanes"], topics: Int[Array, " lanes"]) -> TopicList:
        listed = jnp.asarray(self.topics).at[indices]
        return self._replace(topics=listed.set(topics.astype(np.int16), mode="promise_in_bounds"))


def scale_bits(bits: UInt64[Array, "*shape"], limit: Array | int) -> Int[Array, "*shape"]:
    """Uniform integers below `limit`, from the upper half of `bits`."""
    return ((bits >> 32) * jnp.uint64(limit) >> 32).astype(jnp.int32)


def to_uniform(bits: UInt64[Array, "*shape"]) -> Float[Array, "*shape"]:
    """Uniform floats below 1, from the lowest 24 of `bits`."""
    return (bits & 0xFFFFFF).astype(jnp.int32).astype(jnp.float32) / 2**24
