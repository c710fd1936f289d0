"""The fast solver for first-order chains: forward-backward as matrix products.

The last of the padded states does two jobs. Its row is the start row, so each step's product also
yields a normaliser. Its column is an end state that padding is drawn from with probability one,
so lanes of unequal length need no masks.
"""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float, Int

from hiertopics.devices import tuning
from hiertopics.inference.engine.layer import Counts, Layer, LogEvidence, LogTables, PerOwner
from hiertopics.inference.engine.scaling import Sums, Weights, floor, scale, summed, unscale
from hiertopics.inference.engine.scatter import gather, scatter_add, sum_type
from hiertopics.inference.engine.tiles import Cost, LanePlan, Tile, Tiles
from hiertopics.padding import pad_small_array, padded_width
from hiertopics.runtime import einsum, formula, fused, kernel, namespace, to_device


class ChainSolver:
    """O(K^2) per node and table."""

    def __init__(self, layer: Layer, dtype: type) -> None:
        self._layer, self._dtype = layer, dtype
        self._width = width = padded_width(layer.wiring.states + 1, 4)
        self._index = to_device(layer.padded_index)
        uses = np.bincount(layer.index[layer.live], minlength=layer.evidence_rows)
        self._uses = to_device(uses.astype(np.float64))
        longest = np.bincount(layer.parents).max(initial=0)
        self._sum_type = sum_type(max(uses.max(initial=0), longest), dtype)
        outputs = (layer.table_shape[0] * width + layer.evidence_rows) * width
        cost = Cost(3 * width + width**2 / 10, cells=width, stored=2 * width, outputs=outputs)
        self._lanes = LanePlan(layer, layer.live, cost, dtype)

    def prepare(self, log_tables: LogTables, log_evidence: LogEvidence) -> tuple[Weights, Array]:
        return _scale(log_tables, log_evidence, self._uses, self._width, self._dtype)

    def up(self, weights: Weights) -> PerOwner:
        weights = weights._replace(evidence=pad_small_array(weights.evidence))
        return self._lanes.messages(partial(_messages, weights, self._index))

    def down(self, weights: Weights, owner_marginals: PerOwner | None) -> Counts:
        parts, states = self._lanes.down(owner_marginals), self._layer.wiring.states
        return _count(weights, parts, self._index, self._sum_type, states)


@fused("sum_type", "states")
def _count(
    weights: Weights, parts: list[Tiles], index: Array, sum_type: type, states: int
) -> Counts:
    sums = summed(partial(_sums, index=index, sum_type=sum_type), weights, parts)
    return _counts(sums, weights.tables, states)


class _Block(NamedTuple):
    """What the backward sweep knows at consecutive nodes, up to a common factor at each."""

    row: Int[Array, "*blocks steps tables lanes"]  # of the evidence
    ahead: Float[Array, "*blocks steps tables width lanes"]  # p(evidence from here on | this state)
    reach: Float[Array, "*blocks steps tables width lanes"]  # the same, given the elder's state


@formula("width", "dtype")
def _scale(
    log_tables: LogTables, log_evidence: LogEvidence, uses: Array, width: int, dtype: type
) -> tuple[Weights, Array]:
    xp = namespace(log_tables)
    (rows, evidence), log_factor = scale(log_tables, log_evidence, uses, width, dtype)
    unused = xp.full((len(rows), width - rows.shape[1], width), floor(rows), dtype)
    tables = xp.concatenate([rows[:, :-1], unused, rows[:, -1:]], axis=1)
    is_end = xp.arange(width) == width - 1
    evidence = xp.concatenate([evidence[:-1], is_end[None].astype(dtype)])
    return Weights(xp.where(is_end, 1, tables), evidence), log_factor


@formula("states")
def _counts(sums: Sums, tables: Float[Array, "tables width width"], states: int) -> Counts:
    def rows(square: Array) -> Array:
        return namespace(square).concatenate([square[:, :states], square[:, -1:]], axis=1)

    return unscale(sums._replace(tables=rows(sums.tables)), rows(tables), states)


def _count_blocks(tile: Tile) -> Int[Array, ""]:
    return -(-tile.length.max() // tuning().unrolled_steps)


def _sweep_back(
    weights: Weights, tables: Array, index: Array, tile: Tile, blocks: _Block | None
) -> tuple[Float[Array, "tables lanes"], _Block | None]:
    """Each lane's log normaliser. Fills `blocks`, if given, for the forward sweep."""
    last, step_count = _count_blocks(tile) - 1, tuning().unrolled_steps

    def get_rows(block: Array) -> Int[Array, "steps _ lanes"]:
        """Looked up a block early: fused into the next gather, it would repeat for every state."""
        t = block * step_count + jnp.arange(step_count, dtype=jnp.int32)[:, None, None]
        row = index.at[tile.first + t].get(mode="clip", wrap_negative_indices=False)
        return jnp.where(t < tile.length, row, len(weights.evidence) - 1)

    def sweep_block(done: Array, state: tuple[Array, Array, Array, _Block | None]) -> tuple:
        rows, reach, log_normaliser, blocks = state
        evidence = gather(weights.evidence, rows).mT
        aheads, reaches = list[Array](), list[Array]()
        for step in reversed(range(step_count)):
            ahead = evidence[step] * (reach * (1 / reach[:, -1:]))
            reach = einsum("aij,ajl->ail", tables, ahead)
            log_normaliser += jnp.log(reach[:, -1])
            aheads, reaches = [ahead, *aheads], [reach, *reaches]
        if blocks is not None:
            # `.at[done].set` would also read the old values, in case `done` is out of bounds.
            store = partial(jax.lax.dynamic_update_index_in_dim, index=done, axis=0)
            blocks = jax.tree.map(
                store, blocks, _Block(rows, jnp.stack(aheads), jnp.stack(reaches))
            )
        return get_rows(last - done - 1), reach, log_normaliser, blocks

    reach = jnp.ones((*tables.shape[:2], tile.length.shape[1]), tables.dtype)
    start = get_rows(last), reach, jnp.zeros(reach[:, -1].shape, jnp.float64), blocks
    return jax.lax.fori_loop(0, last + 1, sweep_block, start)[2:]


@kernel("owners")
def _messages(weights: Weights, index: Array, tiles: Tiles, owners: int) -> PerOwner:
    def add_tile(tile: Tile, messages: Array) -> Array:
        log_normaliser, _ = _sweep_back(weights, weights.tables, index, tile, None)
        return scatter_add(messages, tile.owner[0], log_normaliser.T, tile.length[0] > 0)

    return tiles.fold(add_tile, jnp.zeros((owners, len(weights.tables)), jnp.float64))


@kernel("sum_type")
def _sums(weights: Weights, tiles: Tiles, index: Array, sum_type: type) -> Sums:
    width, dtype = weights.tables.shape[1], weights.tables.dtype
    step_count, padding_row = tuning().unrolled_steps, len(weights.evidence) - 1

    def add_tile(tile: Tile, state: tuple[Sums, _Block]) -> tuple[Sums, _Block]:
        tables = gather(weights.tables, tile.table)
        log_normaliser, blocks = _sweep_back(weights, tables, index, tile, state[1])
        assert blocks is not None
        last, transposed = _count_blocks(tile) - 1, tables.mT

        def sweep_block(
            done: Array, state: tuple[Array, Array, Array]
        ) -> tuple[Array, Array, Array]:
            marginal, table_sums, evidence_sums = state
            rows, aheads, reaches = (stored[last - done] for stored in blocks)
            shares, marginals = [], []
            for step in range(step_count):
                shares.append(marginal / reaches[step])
                marginal = einsum("aji,ail->ajl", transposed, shares[-1]) * aheads[step]
                marginals.append(marginal)
            share, ahead = (jnp.concatenate(list(steps), axis=-1) for steps in (shares, aheads))
            return (
                marginal,
                table_sums + einsum("ail,ajl->aij", share, ahead),
                scatter_add(evidence_sums, rows, jnp.stack(marginals).mT, rows < padding_row),
            )

        sums = state[0]
        at_start = jnp.zeros((height, width, lanes), dtype).at[:, -1].set(tile.weight)
        _, table_sums, evidence_sums = jax.lax.fori_loop(
            0, last + 1, sweep_block, (at_start, jnp.zeros_like(tables, sum_type), sums.evidence)
        )
        return Sums(
            sums.log_normaliser + log_normaliser.sum(),
            scatter_add(sums.tables, tile.table, table_sums, tile.length[:, 0] > 0),
            evidence_sums,
        ), blocks

    height, lanes = tiles.shape
    shape = -(-tiles.max_length // step_count), step_count, height
    buffers = (jax.lax.empty((*shape, width, lanes), dtype) for _ in range(2))
    blocks = _Block(jax.lax.empty((*shape, lanes), jnp.int32), *buffers)
    return tiles.fold(add_tile, (Sums.zeros(weights, sum_type), blocks))[0]
