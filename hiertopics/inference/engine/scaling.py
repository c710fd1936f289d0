"""Plain probabilities in place of logs, with a proof that nothing was lost.

Tables are raised to a floor, so that no sum can underflow. The floor adds mass only to
assignments that use a raised entry, so their expected number bounds the error. It is reported as
`Counts.inexact`, and the caller moves to wider arithmetic when it is more than rounding.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float, Int

from hiertopics.inference.engine.layer import Counts, LogEvidence, LogTables
from hiertopics.padding import pad_small_array, trimmed, zero_padded
from hiertopics.runtime import formula, namespace, sum_over_blocks, sum_over_parts

#: A chain's sums stay above the floor squared, which leaves room for every digit.
FLOORS = {np.float32: 1e-15, np.float64: 1e-140}


class Weights(NamedTuple):
    """Probabilities, padded to one width. The extra last row of evidence belongs to no node."""

    tables: Float[Array, "tables rows width"]
    evidence: Float[Array, "evidence+1 width"]


class Sums(NamedTuple):
    """Counts as kernels gather them: padded, and those of tables not yet times their weights."""

    log_normaliser: Float[Array, ""]
    tables: Float[Array, "tables rows width"]
    evidence: Float[Array, "evidence+1 width"]

    @classmethod
    def zeros(cls, weights: Weights, sum_type: type) -> "Sums":
        evidence = jnp.zeros_like(weights.evidence, sum_type)
        return cls(jnp.zeros((), jnp.float64), jnp.zeros_like(weights.tables), evidence)


def summed[Part](
    run: Callable[[Weights, Part], Sums], weights: Weights, parts: Sequence[Part]
) -> Sums:
    """What a kernel gathers from all parts of a layer."""
    padded = Weights(*map(pad_small_array, weights))
    log_normaliser, *sums = sum_over_parts(lambda part: run(padded, part), parts)
    return Sums(log_normaliser, *map(trimmed, sums, map(len, weights), strict=True))


def floor(tables: Array) -> float:
    return FLOORS[tables.dtype.type]


def scale(
    log_tables: LogTables,
    log_evidence: LogEvidence,
    uses: Float[Array, " evidence"],
    width: int,
    dtype: type,
) -> tuple[Weights, Float[Array, ""]]:
    """Exponentiate, after taking each row's peak out of the evidence once per node that uses it."""
    xp = namespace(log_tables)
    spare = width - log_tables.shape[-1]
    tables = zero_padded(xp.exp(log_tables.astype(dtype)), 0, 0, spare)
    peak = log_evidence.max(axis=1, keepdims=True)
    evidence = zero_padded(xp.exp((log_evidence - peak).astype(dtype)), 1, spare)
    return Weights(xp.maximum(tables, floor(tables)), evidence), xp.sum(uses * peak[:, 0])


def unscale(sums: Sums, tables: Float[Array, "tables rows width"], states: int) -> Counts:
    def counts(sums: Array, tables: Array, are_raised: bool) -> Array:
        sums, tables = sums[..., :states], tables[..., :states]
        is_chosen = (tables <= floor(tables)) == are_raised
        return namespace(tables).where(is_chosen, sums * tables, 0)

    raised_count = sum_over_blocks(
        lambda s, t: counts(s, t, are_raised=True).sum(), sums.tables, tables
    )
    return Counts(
        sums.log_normaliser,
        counts(sums.tables, tables, are_raised=False),
        sums.evidence[:-1, :states].astype(tables.dtype),
        raised_count.astype(np.float64),
    )


@formula()
def take_rows(values: LogEvidence, index: Int[np.ndarray, " nodes"]) -> LogEvidence:
    return values[index]
