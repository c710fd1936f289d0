"""Symbols as traced arrays, so that one compiled program serves any data on the same tree."""

from collections.abc import Mapping

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float, Int

from hiertopics.data.level import MISSING
from hiertopics.inference.dirichlet import Prior
from hiertopics.inference.plan import Plan
from hiertopics.inference.sampling import draw_from_urns, draw_symbols

Symbols = Int[Array, " nodes"]


def evidence_of(
    plan: Plan, level: int, symbols: Symbols, log_emissions: Float[Array, "states symbols"]
) -> Float[Array, "drawn states"]:
    """What a level's symbols say of the states that emit them."""
    logs = jnp.pad(log_emissions.T, ((0, 1), (0, 0)))[symbols]  # MISSING is the last row
    return gathered(plan, level, logs)


def gathered(plan: Plan, level: int, logs: Float[Array, "nodes states"]) -> Array:
    """Evidence about a level's nodes, summed into the drawn nodes whose states they have."""
    source = plan.sources[level]
    if source == level:
        return logs
    owners, size = plan.corpus.ancestors(level, source), plan.corpus.size(source)
    return jax.ops.segment_sum(logs, owners, size, indices_are_sorted=True)


def urn_log_probability(
    owners: Int[np.ndarray, " nodes"], symbols: Symbols, beta: Prior
) -> Float[Array, " nodes"]:
    """The Dirichlet-multinomial of each owner's symbols, drawn one by one from Polya's urn.

    It gives a term for each draw. They are grouped as the rising `owners` are.
    """

    def earlier_alike(*keys: Array) -> Array:
        places = jnp.arange(len(owners))
        is_new = jnp.any(jnp.array([key != jnp.roll(key, 1) for key in keys]), axis=0)
        return places - jax.lax.cummax(jnp.where(is_new, places, 0))

    owner, symbol = jax.lax.sort((jnp.asarray(owners), symbols), num_keys=2)
    is_seen = symbol != MISSING
    same = jnp.asarray(beta)[symbol] + earlier_alike(owner, symbol)
    return is_seen * jnp.log(same / (beta.sum() + earlier_alike(owner, is_seen)))


def draw(
    plan: Plan, level: int, states: Mapping[int, Array], weights: Array | Prior, key: Array
) -> Symbols:
    """`weights` are the emissions, or the prior if identities emit."""
    source = plan.sources[level]
    emitters = plan.corpus.ancestors(level, source)
    by_states = source in states

    def on_host(seed: np.ndarray, weights: np.ndarray, emitters: np.ndarray) -> np.ndarray:
        arrays = np.asarray(weights, float), np.asarray(emitters)
        rng = np.random.default_rng(np.asarray(seed))
        return (draw_symbols if by_states else draw_from_urns)(rng, *arrays).astype(np.int32)

    return jax.pure_callback(
        on_host,
        jax.ShapeDtypeStruct(emitters.shape, jnp.int32),
        jax.random.bits(key, (2,), jnp.uint32),
        weights,
        states[source][emitters] if by_states else emitters,
        vmap_method="sequential",
    )
