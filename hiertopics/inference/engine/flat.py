"""The fast solver for siblings that carry nothing to each other, as in mixtures and LDA."""

from functools import partial

import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float

from hiertopics.inference.engine.bags import Bag, Pooling, count_pairs, make_bags
from hiertopics.inference.engine.layer import Counts, Layer, LogEvidence, LogTables, PerOwner
from hiertopics.inference.engine.scaling import Sums, Weights, scale, summed, unscale
from hiertopics.inference.engine.scatter import gather, scatter_add, sum_type
from hiertopics.padding import padded_width, zero_padded
from hiertopics.runtime import einsum, formula, fused, kernel, namespace, to_device


class FlatSolver:
    """Nodes with the same owner and evidence are solved once: O(K) for each such pair.

    Under a drawn owner, a node's message depends on its evidence alone, so the O(K^2) part is
    one matrix product per row of evidence.
    """

    def __init__(self, layer: Layer, dtype: type) -> None:
        self._dtype, self._states = dtype, layer.wiring.states
        self._width = padded_width(self._states)
        shape = layer.owners, layer.evidence_rows
        counts = count_pairs(layer.owner[layer.live], layer.index[layer.live], shape)
        self._uses = to_device(counts.sum(axis=0).astype(np.float64))
        if layer.parent_states is None:
            self._sum_type = sum_type(np.bincount(counts.indices).max(initial=0), dtype)
            self._bags = make_bags(counts, self._width, sum(shape) * self._width)
        else:
            self._pooling = Pooling(counts, layer.parent_states)

    def prepare(self, log_tables: LogTables, log_evidence: LogEvidence) -> tuple[Weights, Array]:
        return _scale(log_tables, log_evidence, self._uses, self._width, self._dtype)

    def up(self, weights: Weights) -> PerOwner:
        return self._pooling.pool(_messages(weights))

    def down(self, weights: Weights, owner_marginals: PerOwner | None) -> Counts:
        if owner_marginals is None:
            return _count_under_identities(weights, self._bags, self._sum_type, self._states)
        return _count_under_states(weights, self._pooling.spread(owner_marginals), self._states)


@fused("sum_type", "states")
def _count_under_identities(
    weights: Weights, bags: list[Bag], sum_type: type, states: int
) -> Counts:
    run = partial(_sums_under_identities, sum_type=sum_type)
    return _counts(summed(run, weights, bags), weights, states)


@fused("states")
def _count_under_states(
    weights: Weights, seen: Float[Array, "evidence parent_states"], states: int
) -> Counts:
    return _counts(_sums_under_states(weights, seen), weights, states)


_scale = formula("width", "dtype")(scale)


def _likelihoods(weights: Weights) -> Float[Array, "evidence parent_states"]:
    return einsum("uk,pk->up", weights.evidence[:-1], weights.tables[:, 0])


@formula()
def _messages(weights: Weights) -> Float[Array, "evidence parent_states"]:
    return namespace(weights.tables).log(_likelihoods(weights))


@formula()
def _sums_under_states(weights: Weights, seen: Float[Array, "evidence parent_states"]) -> Sums:
    """`seen` is how often each row of evidence is expected under each parent state."""
    share = zero_padded(seen.astype(weights.tables.dtype) / _likelihoods(weights), 1, 0)
    return Sums(
        namespace(seen).zeros((), np.float64),
        einsum("up,uk->pk", share, weights.evidence)[:, None],
        einsum("up,pk->uk", share, weights.tables[:, 0]),
    )


@kernel("sum_type")
def _sums_under_identities(weights: Weights, bag: Bag, sum_type: type) -> Sums:
    def add_tile(sums: Sums, tile: Bag) -> Sums:
        table = gather(weights.tables, tile.row)[:, 0]
        evidence = gather(weights.evidence, tile.column)
        count = tile.repeats.astype(table.dtype)
        likelihood = jnp.where(count > 0, einsum("cek,ck->ce", evidence, table), 1)
        share, is_used = count / likelihood, count > 0
        by_chunk = einsum("ce,cek->ck", share, evidence)[:, None]
        return Sums(
            sums.log_normaliser + jnp.sum(count * jnp.log(likelihood), dtype=jnp.float64),
            scatter_add(sums.tables, tile.row, by_chunk, is_used[:, 0]),
            scatter_add(sums.evidence, tile.column, share[..., None] * table[:, None], is_used),
        )

    return bag.fold(add_tile, Sums.zeros(weights, sum_type))


@formula("states")
def _counts(sums: Sums, weights: Weights, states: int) -> Counts:
    return unscale(sums._replace(evidence=sums.evidence * weights.evidence), weights.tables, states)
