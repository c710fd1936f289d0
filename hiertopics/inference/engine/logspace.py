"""The scan over siblings for any block, in float64 logs: the DP as docs/inference.md derives it.

Sums, best assignments and samples differ only in how the scan reduces and what it does at a node.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Bool, Float, Int

from hiertopics.inference.engine.layer import Counts, Layer, LogEvidence, LogTables, PerOwner
from hiertopics.inference.engine.scatter import scatter_add
from hiertopics.inference.engine.tiles import Cost, LanePlan, Tile, Tiles
from hiertopics.padding import pad_small_array, pad_small_size, trimmed
from hiertopics.runtime import AnyArray, kernel, sum_over_parts, to_device

Scores = Float[Array, "tables lanes carries states"]
_NANOSECONDS_PER_CELL = 10


class LogWeights(NamedTuple):
    tables: LogTables
    evidence: LogEvidence
    predictive: LogTables  # normalised tables, from which the nodes that are not live are drawn

    def padded(self, dtype: type | None = np.float64) -> "LogWeights":
        return LogWeights(*(pad_small_array(logs, dtype) for logs in self))


class _Rules(NamedTuple):
    next_carry: Int[AnyArray, "carries states"]
    row: Int[AnyArray, " carries"]
    evidence_row: Int[Array, " nodes"]
    live: Bool[Array, " nodes"]


class LogSolver:
    """O(carries x K) per node and table. It scans `nodes`, which by default are the live ones."""

    def __init__(
        self, layer: Layer, nodes: Bool[np.ndarray, " nodes"] | None = None, best: bool = False
    ) -> None:
        self._layer, self._best = layer, best
        wiring = layer.wiring
        self._rules = to_device(
            _Rules(
                wiring.next_carry,
                wiring.row,
                pad_small_array(layer.index),
                pad_small_array(layer.live),
            )
        )
        cells = wiring.next_carry.size
        outputs = int(np.prod(layer.table_shape)) + layer.evidence_rows * wiring.states
        outputs += 0 if nodes is None else len(layer)  # an answer for each node
        cost = Cost(_NANOSECONDS_PER_CELL * cells, cells, 2 * len(wiring.row), 2 * outputs)
        self._lanes = LanePlan(layer, layer.live if nodes is None else nodes, cost, np.float64)

    def prepare(
        self, log_tables: LogTables, log_evidence: LogEvidence
    ) -> tuple[LogWeights, np.float64]:
        return LogWeights(log_tables, log_evidence, log_tables), np.float64(0)

    def up(self, weights: LogWeights) -> PerOwner:
        weights = weights._replace(evidence=pad_small_array(weights.evidence, np.float64))
        return self._lanes.messages(partial(_messages, self._rules, weights, best=self._best))

    def down(self, weights: LogWeights, owner_marginals: PerOwner | None) -> Counts:
        found = sum_over_parts(
            partial(_counts, self._rules, weights.padded()), self._lanes.down(owner_marginals)
        )
        return found._replace(
            tables=trimmed(found.tables, len(weights.tables)),
            evidence=trimmed(found.evidence, len(weights.evidence)),
        )

    def sum_by_group(
        self, weights: LogWeights, groups: Int[np.ndarray, " nodes"], group_count: int
    ) -> Float[Array, " groups"]:
        """The log normaliser of a top layer, split among `groups` that hold whole chains."""
        run = partial(_sum_by_group, self._rules, weights, groups=groups, group_count=group_count)
        return sum_over_parts(run, self._lanes.down(None))

    def joints(
        self,
        weights: LogWeights,
        owner_marginals: np.ndarray | None,
        nodes: Int[np.ndarray, " chosen"],
        elder: Int[np.ndarray, " carries"],
    ) -> Float[Array, "chosen parent_states states+1 states"]:
        """q(parent, elder sibling, state) of distinct nodes, given each carry's elder state."""
        slot = np.full(len(self._layer), len(nodes), np.int32)
        slot[nodes] = np.arange(len(nodes))
        states = self._layer.wiring.states
        each = self._layer.parent_states or 1, states + 1, states
        shape = pad_small_size(len(nodes), math.prod(each)), *each
        run = partial(
            _joints,
            self._rules,
            weights.padded(),
            slot=pad_small_array(slot),
            elder=elder,
            shape=shape,
        )
        return trimmed(sum_over_parts(run, self._lanes.down(owner_marginals)), len(nodes))

    def choose(
        self,
        weights: LogWeights,
        owner_states: Int[AnyArray, " owners"] | None,
        key: Array | None = None,
    ) -> Int[Array, " nodes"]:
        """The best state of each node, or with a key a random one."""
        if isinstance(owner_states, np.ndarray):
            parts = self._lanes.under(owner_states)
        elif owner_states is None:
            parts = self._lanes.down(None)
        else:  # traced, so packed on the device
            parts = self._lanes.down(owner_states[:, None] == np.arange(len(weights.tables)))
        # The noise has the tables' type, and must be the same whether or not they are traced.
        padded = weights.padded(np.float64 if key is None else None)
        run = partial(_choices, self._rules, padded, key=key)
        return trimmed(sum_over_parts(run, parts), len(self._layer))


def draw_states(
    layer: Layer, log_tables: LogTables, owner_states: AnyArray | None, key: Array
) -> Int[AnyArray, " nodes"]:
    """With nothing observed no node is live, so the scan draws from the tables alone."""
    if not len(layer):
        return np.zeros(0, np.int32)
    nothing = np.zeros(len(layer), bool)
    layer = replace(layer, live=nothing, index=np.zeros_like(layer.index), evidence_rows=1)
    weights = LogWeights(log_tables, np.zeros((1, layer.wiring.states)), log_tables)
    return LogSolver(layer, ~nothing).choose(weights, owner_states, key)


class _Scan:
    """One tile's siblings under the given tables."""

    def __init__(self, rules: _Rules, weights: LogWeights, tile: Tile, table: Array) -> None:
        self._rules, self._evidence, self._tile = rules, weights.evidence, tile
        self._tables, self._predictive = (
            tables[table][:, None, rules.row].astype(jnp.float64)
            for tables in (weights.tables, weights.predictive)
        )
        self.shape = len(table), tile.length.shape[1], len(rules.row)

    def node(self, t: Array) -> Int[Array, "_ lanes"]:
        """The node at step `t`. Past a lane's end it is out of bounds, so writes are dropped."""
        return jnp.where(t < self._tile.length, self._tile.first + t, len(self._rules.live))

    def scores(self, t: Array, rest: Float[Array, "tables lanes carries"]) -> tuple[Scores, Array]:
        """log p(state, evidence from here on | carry), and whether the node is live."""
        live = self._rules.live.at[self.node(t)].get(mode="fill", fill_value=False)[..., None]
        evidence = self._evidence[self._rules.evidence_row[self.node(t)]][..., None, :]
        drawn = jnp.where(live[..., None], self._tables + evidence, self._predictive)
        return drawn + rest[..., self._rules.next_carry], live

    def back(self, best: bool, rests: Array | None) -> tuple[Array, Array | None]:
        """Each lane's log total. `rests` keeps what the younger siblings add, for each step."""
        last = self._tile.length.max() - 1

        def step(done: Array, state: tuple[Array, Array | None]) -> tuple[Array, Array | None]:
            rest, rests = state
            scores, live = self.scores(last - done, rest)
            total = scores.max(axis=-1) if best else jax.nn.logsumexp(scores, axis=-1)
            rests = None if rests is None else rests.at[last - done].set(rest)
            return jnp.where(live, total, rest), rests

        start = jnp.zeros(self.shape, jnp.float64), rests
        rest, rests = jax.lax.fori_loop(0, last + 1, step, start)
        return rest[..., -1], rests


def _walk[Output](
    rules: _Rules,
    weights: LogWeights,
    tiles: Tiles,
    draw: Callable[[Array, Scores], Scores],
    record: Callable[[Output, Tile, Array, Scores], Output],
    output: Output,
    best: bool = False,
) -> tuple[Float[Array, ""], Output]:
    """Sweep back, then walk from the eldest sibling on, recording q(carry, state) at each node.

    `draw` turns a node's scores into the distribution of its state given each carry.
    """

    def visit(tile: Tile, state: tuple[Array, Output, Array]) -> tuple[Array, Output, Array]:
        scan = _Scan(rules, weights, tile, tile.table)
        totals, rests = scan.back(best, state[2])
        assert rests is not None

        def step(t: Array, state: tuple[Array, Output]) -> tuple[Array, Output]:
            carry, output = state
            node = scan.node(t)
            joint = carry[..., None] * draw(node, scan.scores(t, rests[t])[0])
            joint = jnp.where((t < tile.length)[..., None, None], joint, 0)
            carry = jnp.zeros(np.roll(scan.shape, 1), joint.dtype)
            carry = scatter_add(carry, rules.next_carry, joint.transpose(2, 3, 0, 1))
            carry = carry.transpose(1, 2, 0)
            return carry, record(output, tile, node, joint)

        eldest = jnp.zeros(scan.shape, jnp.float64).at[..., -1].set(tile.weight)
        _, output = jax.lax.fori_loop(0, tile.length.max(), step, (eldest, state[1]))
        return state[0] + totals.sum(), output, rests

    rests = jnp.zeros((tiles.max_length, *tiles.shape, len(rules.row)), jnp.float64)
    return tiles.fold(visit, (jnp.zeros((), jnp.float64), output, rests))[:2]


def _place_of_most(values: Float[Array, "*rows states"]) -> Int[Array, "*rows"]:
    """An argmax of float64 cannot be lowered inside a user's float32 program."""
    return jax.lax.argmax(values == values.max(axis=-1, keepdims=True), values.ndim - 1, jnp.int32)


def _add_to_rows(totals: Array, indices: tuple[AnyArray, ...], values: Array) -> Array:
    """`totals.at[indices].add(values)`, with one of `indices` for each axis but the last."""
    rows = jnp.ravel_multi_index(indices, totals.shape[:-1], mode="clip")
    return scatter_add(totals.reshape(-1, totals.shape[-1]), rows, values).reshape(totals.shape)


def _posterior(node: Array, scores: Scores) -> Scores:
    return jax.nn.softmax(scores)


@kernel("owners", "best")
def _messages(
    rules: _Rules, weights: LogWeights, tiles: Tiles, owners: int, best: bool
) -> PerOwner:
    def add_tile(tile: Tile, messages: Array) -> Array:
        totals, _ = _Scan(rules, weights, tile, jnp.arange(len(weights.tables))).back(best, None)
        return scatter_add(messages, tile.owner[0], totals.T)

    return tiles.fold(add_tile, jnp.zeros((owners, len(weights.tables)), jnp.float64))


@kernel("group_count")
def _sum_by_group(
    rules: _Rules, weights: LogWeights, tiles: Tiles, groups: AnyArray, group_count: int
) -> Float[Array, " groups"]:
    def add_tile(tile: Tile, sums: Array) -> Array:
        totals, _ = _Scan(rules, weights, tile, tile.table).back(False, None)
        return scatter_add(sums, groups[tile.first], totals)

    return tiles.fold(add_tile, jnp.zeros(group_count, jnp.float64))


@kernel()
def _counts(rules: _Rules, weights: LogWeights, tiles: Tiles) -> Counts:
    def record(counts: tuple, tile: Tile, node: Array, joint: Scores) -> tuple:
        return (
            _add_to_rows(counts[0], (tile.table[:, None], rules.row), joint.sum(axis=1)),
            scatter_add(counts[1], rules.evidence_row[node], joint.sum(axis=2)),
        )

    zeros = tuple(jnp.zeros(logs.shape, jnp.float64) for logs in weights[:2])
    total, (tables, evidence) = _walk(rules, weights, tiles, _posterior, record, zeros)
    return Counts(total, tables, evidence, jnp.zeros(()))


@kernel("shape", seldom=True)
def _joints(
    rules: _Rules, weights: LogWeights, tiles: Tiles, slot: AnyArray, elder: AnyArray, shape: tuple
) -> Array:
    def record(joints: Array, tile: Tile, node: Array, joint: Scores) -> Array:
        parent = jnp.minimum(tile.table, shape[1] - 1)  # identities all count as one state
        return _add_to_rows(
            joints,
            (slot[node][..., None], parent[:, None, None], elder),
            jnp.where((slot[node] < len(joints))[..., None, None], joint, 0),
        )

    return _walk(rules, weights, tiles, _posterior, record, jnp.zeros(shape, jnp.float64))[1]


@kernel(seldom=True)
def _choices(
    rules: _Rules, weights: LogWeights, tiles: Tiles, key: Array | None
) -> Int[Array, " nodes"]:
    states = weights.tables.shape[-1]

    def noise(node: Array) -> Float[Array, " states"]:
        assert key is not None
        return jax.random.gumbel(jax.random.fold_in(key, node), (states,), weights.tables.dtype)

    def draw(node: Array, scores: Scores) -> Scores:
        if key is not None:  # keyed by node, so that packing changes no draw
            scores += jax.vmap(jax.vmap(noise))(node)[..., None, :]
        return jax.nn.one_hot(_place_of_most(scores), states, dtype=jnp.float64)

    def record(chosen: Array, tile: Tile, node: Array, joint: Scores) -> Array:
        return chosen.at[node].set(_place_of_most(joint.sum(axis=2)))

    nothing = jnp.zeros(len(rules.live), jnp.int32)
    return _walk(rules, weights, tiles, draw, record, nothing, best=key is None)[1]
