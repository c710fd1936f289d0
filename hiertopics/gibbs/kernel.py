"""One sweep of collapsed Gibbs sampling (Griffiths and Steyvers, 2004), a step of lanes at a time.

Topics lie in a grid of rows and columns. A draw picks a column and then a row, so it sums all the
weights with vector additions, and searches only two short lists.
"""

import math
from collections.abc import Callable
from functools import reduce
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float, Int, UInt64

from hiertopics.devices import tuning
from hiertopics.gibbs.candidates import CANDIDATE_COUNT, TopicList, scale_bits, to_uniform
from hiertopics.gibbs.lanes import Lanes
from hiertopics.padding import padded_width
from hiertopics.runtime import AnyArray, einsum, kernel

#: Reads some topics of a table: for each lane, from the given one of its rows.
Take = Callable[[AnyArray, AnyArray | int], Float[Array, "#lanes some"]]
_IN_BOUNDS: dict[str, Any] = {"mode": "promise_in_bounds", "wrap_negative_indices": False}
_GOLDEN, _MIXING = 0x9E3779B97F4A7C15, ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1))
_ONE_ROW = 40  # up to this many topics, a second pick costs more than it saves
#: On an accelerator, lanes add to this many copies of the totals, or they would all contend.
_SHARD_COUNT = 256
#: The shares of the candidates that follow the document's counts and the word's.
_SHARES = 0.6, 0.4


class Counts(NamedTuple):
    """Integers, as float32 stops counting at 2^24. The last document and word are padding."""

    documents: Int[Array, "documents+1 grid"]  # of units
    words: Int[Array, "words+1 grid"]
    totals: Int[Array, "shards grid"]  # of words, once the shards are summed


class Priors(NamedTuple):
    alpha: Float[AnyArray, "rows columns"]  # 0 in the grid's spare cells
    beta: Float[AnyArray, ""]
    total_beta: Float[AnyArray, ""]

    @classmethod
    def of(cls, alpha: Float[np.ndarray, " topics"], beta: float, words: int) -> "Priors":
        in_grid = np.zeros(grid(len(alpha)), np.float32)
        in_grid.flat[: len(alpha)] = alpha
        return cls(in_grid, np.array(beta, np.float32), np.array(beta * words, np.float32))


def grid(topics: int) -> tuple[int, int]:
    """Rows and columns. A row is a whole number of SIMD vectors."""
    if topics <= _ONE_ROW:
        return 1, padded_width(topics)
    columns = padded_width(math.isqrt(topics), 16)
    return -(-topics // columns), columns


@kernel(donate=("tables", "lists", "assigned"))
def sweep(
    tables: tuple[Array, Array],
    lists: tuple[TopicList, ...],
    totals: Int[Array, "1 grid"],
    assigned: Int[Array, "steps lanes"],
    lanes: Lanes,
    list_indices: tuple[Int[Array, "steps lanes"], ...],
    priors: Priors,
    seed: UInt64[AnyArray, ""],
) -> tuple[Counts, tuple[TopicList, ...], Int[Array, "steps lanes"]]:
    """Draw every unit's topic anew, given all others. `tables` and `totals` are the `Counts`.

    With `lists` by document and by word, and the units' `list_indices` in them, a draw weighs a
    few candidates. With none, it weighs every topic.
    """

    def step(state: tuple[Counts, tuple], inputs: tuple[Lanes, tuple, Array, Array]) -> tuple:
        (counts, lists), (units, indices, old, number) = state, inputs
        bits = _generate_bits(seed, number, (1 + CANDIDATE_COUNT * bool(lists), len(old)))
        counts = _moved(counts, units, old, -1)
        if lists:
            new = _resample(counts, lists, units, indices, old, priors, bits)
        else:
            uniforms = to_uniform(jnp.stack([bits[0] >> 40, bits[0] >> 8]))
            new = choose(_weigher(counts, units, priors), priors.alpha.shape, uniforms)
        lists = tuple(listed.assign(at, new) for listed, at in zip(lists, indices, strict=True))
        return (_moved(counts, units, new, +1), lists), new

    shards = jnp.pad(totals, ((0, 0 if tuning().is_host else _SHARD_COUNT - 1), (0, 0)))
    inputs = lanes, list_indices, assigned, jnp.arange(len(assigned), dtype=jnp.uint64)
    (counts, lists), assigned = jax.lax.scan(step, (Counts(*tables, shards), lists), inputs)
    return counts._replace(totals=_sum_shards(counts)), lists, assigned


def _sum_shards(counts: Counts) -> Int[Array, "1 grid"]:
    return jnp.sum(counts.totals, axis=0, keepdims=True, dtype=jnp.int32)


def _generate_bits(
    seed: UInt64[AnyArray, ""], step: Array, shape: tuple[int, int]
) -> UInt64[Array, "draws lanes"]:
    """By SplitMix64 (Steele et al., 2014). JAX's own generators cost a quarter of a sweep."""
    size = math.prod(shape)
    bits = seed + (step * size + jnp.arange(size, dtype=jnp.uint64)) * np.uint64(_GOLDEN)
    for shift, multiplier in _MIXING:
        bits = (bits ^ bits >> shift) * np.uint64(multiplier)
    return jnp.reshape(bits, shape)


def _resample(
    counts: Counts,
    lists: tuple[TopicList, ...],
    units: Lanes,
    indices: tuple[Int[Array, " lanes"], ...],
    old: Int[Array, " lanes"],
    priors: Priors,
    bits: UInt64[Array, "1+candidates lanes"],
) -> Int[Array, " lanes"]:
    """A candidate follows the document's counts or the word's, each smoothed by its prior."""
    alpha, rows = priors.alpha.ravel(), (units.documents, units.words[0])
    topic_count = jnp.sum(alpha > 0, dtype=jnp.int32)
    smoothing = alpha.sum() / topic_count, priors.beta
    candidates, source = scale_bits(bits[1:], topic_count), to_uniform(bits[1:])
    masses = []
    for side, listed in enumerate(lists):
        size = listed.count_others(rows[side]).astype(jnp.float32)
        masses.append((size + topic_count * smoothing[side]) / _SHARES[side])
        is_listed = (source >= 0) & (source * masses[side] < size)
        source -= _SHARES[side]
        others = listed.sample_others(rows[side], indices[side], bits[1:], is_listed)
        candidates = jnp.where(is_listed, others, candidates)
    candidates = jnp.concatenate([old[None], candidates])

    def get_counts(table: AnyArray, rows: AnyArray | int) -> Array:
        return jnp.ravel(table).at[rows * len(alpha) + candidates].get(**_IN_BOUNDS)

    in_document, in_word = map(get_counts, counts[:2], rows, strict=True)
    inverse_totals = 1 / (_sum_shards(counts) + priors.total_beta)
    target = (
        (in_document + get_counts(alpha, 0))
        * (in_word + priors.beta)
        * get_counts(inverse_totals, 0)
    )
    proposal = (in_document + smoothing[0]) / masses[0] + (in_word + smoothing[1]) / masses[1]
    picked = _pick((target / proposal).T, to_uniform(bits[0]))
    return jnp.take_along_axis(candidates, picked[None], axis=0, mode="clip")[0]


def _moved(counts: Counts, units: Lanes, topics: Int[Array, " lanes"], by: int) -> Counts:
    def add(table: AnyArray, rows: AnyArray | int, amounts: Array | int) -> Array:
        cells = jnp.ravel(table).at[rows * table.shape[1] + topics]
        return cells.add(amounts, **_IN_BOUNDS).reshape(table.shape)

    sizes = jnp.sum(units.words < len(counts.words) - 1, axis=0, dtype=jnp.int32)
    return Counts(
        add(counts.documents, units.documents, by),
        add(counts.words, units.words, by),
        add(
            counts.totals, jnp.arange(len(topics), dtype=jnp.int32) % len(counts.totals), by * sizes
        ),
    )


def _weigher(counts: Counts, units: Lanes, priors: Priors) -> Callable[[Take], Array]:
    """(n_dk + alpha_k) times, for the j-th word w, (n_wk + beta + repeats) / (n_k + V beta + j)."""
    alpha, totals = priors.alpha.reshape(1, -1), _sum_shards(counts) + priors.total_beta

    def of_word(found: Array) -> Array:
        return jnp.maximum(found, 0) + priors.beta  # momentum can push a count below 0

    if units.repeats is None:
        inverse = 1 / totals
        return lambda take: (
            (take(counts.documents, units.documents) + take(alpha, 0))
            * of_word(take(counts.words, units.words[0]))
            * take(inverse, 0)
        )

    # The product for a long phrase would underflow.
    places = jnp.arange(len(units.words), dtype=jnp.int32)[:, None, None]
    factors = (of_word(counts.words[units.words]) + units.repeats[..., None]) / (totals + places)
    logs = jnp.where(units.words[..., None] < len(counts.words) - 1, jnp.log(factors), 0).sum(
        axis=0
    )
    logs += jnp.log(counts.documents[units.documents] + alpha)
    weights = jnp.exp(logs - logs.max(axis=1, keepdims=True))
    return lambda take: take(weights, jnp.arange(len(weights), dtype=jnp.int32))


def choose(
    weigh: Callable[[Take], Array], shape: tuple[int, ...], uniforms: Float[Array, "2 lanes"]
) -> Int[Array, " lanes"]:
    """A topic for each lane, in proportion to its weight."""
    rows, columns = shape

    def in_row(row: int) -> Take:
        return lambda table, at: (
            jnp.reshape(table, (-1, columns)).at[at * rows + row].get(**_IN_BOUNDS)
        )

    column = _pick(reduce(jnp.add, (weigh(in_row(row)) for row in range(rows))), uniforms[0])
    if rows == 1:
        return column
    cells = column[:, None] + columns * jnp.arange(rows, dtype=jnp.int32)

    def in_column(table: AnyArray, at: AnyArray | int) -> Array:
        return (
            jnp.ravel(table).at[jnp.int32(at * rows * columns)[..., None] + cells].get(**_IN_BOUNDS)
        )

    return column + columns * _pick(weigh(in_column), uniforms[1])


def _pick(weights: Float[Array, "lanes some"], uniforms: Float[Array, " lanes"]) -> Array:
    """A uniform below 1 gives a target below the total, so a weight of 0 is never picked."""
    # A product with a triangle of ones is several times faster than cumsum.
    running = einsum("li,ji->lj", weights, jnp.tri(weights.shape[1], dtype=jnp.float32))
    passed = jnp.sum(running <= uniforms[:, None] * running[:, -1:], axis=1, dtype=jnp.int32)
    return jnp.minimum(passed, weights.shape[1] - 1)  # the weights of padding can be negative
