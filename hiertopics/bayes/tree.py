"""The DP as a function that JAX can trace and differentiate, for any evidence."""

from collections.abc import Mapping
from functools import cache
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float, Int

from hiertopics.inference.engine.logspace import LogSolver, draw_states
from hiertopics.inference.engine.stack import IN_LOGS, Stack
from hiertopics.inference.plan import Plan
from hiertopics.runtime import traced

LogTables = Mapping[int, Float[Array, "tables rows states"]]
Evidence = Mapping[int, Float[Array, "nodes states"]]


class Tree:
    """`plan` has no symbols of its own. Its `observed` levels are those that get evidence."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self._stacks = cache(lambda precision: [Stack(s.storeys, precision) for s in plan.stacks])
        summed = jax.custom_jvp(lambda *weights: self.expect(*weights)[0])
        summed.defjvp(self._tangent)
        #: log p(evidence), with every state summed out.
        self.log_normaliser = summed

    def expect(
        self, tables: LogTables, evidence: Evidence
    ) -> tuple[Array, tuple[LogTables, Evidence]]:
        """The log normaliser and its gradient: the tables' counts and the nodes' marginals."""
        dtype = jnp.result_type(float)

        def solve(precision: int) -> tuple[tuple[Array, Any], Array]:
            terms, is_exact = [jnp.zeros((), dtype)], jnp.array(True)
            counts, marginals = jax.tree.map(jnp.zeros_like, (dict(tables), dict(evidence)))
            for stack in self._stacks(precision):
                found = stack.attempt(tables, {}, evidence)
                terms, counts = terms + found.log_terms, counts | found.tables
                marginals |= found.evidence_counts
                for storey in stack.storeys:
                    is_exact &= found.inexact[storey.level] <= storey.tolerance
            return jax.tree.map(
                lambda x: x.astype(dtype), (sum(terms), (counts, marginals))
            ), is_exact

        with traced():
            fast, is_exact = solve(int(dtype == np.float64))
            return jax.lax.cond(is_exact, lambda: fast, lambda: solve(IN_LOGS)[0])

    def split_log_normaliser(self, tables: LogTables, evidence: Evidence) -> Float[Array, " nodes"]:
        """Per outermost node, if no chain links those. It cannot be differentiated."""
        corpus, dtype = self.plan.corpus, jnp.result_type(float)
        terms = jnp.zeros(len(corpus), dtype)
        with traced():
            for stack in self.plan.stacks:
                solvers = {storey.level: LogSolver(storey.layer) for storey in stack.storeys}
                top = stack.storeys[0].level
                weights = stack.upward(tables, {}, solvers, evidence).weights[top]
                sums = solvers[top].sum_by_group(weights, corpus.ancestors(top, 0), len(corpus))
                terms += sums.astype(dtype)
        return terms

    def draw(self, tables: LogTables, key: Array) -> dict[int, Int[Array, " nodes"]]:
        """The states of every drawn level, from the tables alone."""
        drawn: dict[int, Array] = {}
        with traced():
            for level, storey in self.plan.storeys.items():
                above = drawn.get(self.plan.owner_levels[level])
                own = jax.random.fold_in(key, level)
                drawn[level] = jnp.asarray(draw_states(storey.layer, tables[level], above, own))
        return drawn

    def _tangent(self, weights: tuple, changes: tuple) -> tuple[Array, Array]:
        value, gradient = self.expect(*weights)
        products = jax.tree.map(lambda slope, change: jnp.sum(slope * change), gradient, changes)
        return value, sum(jax.tree.leaves(products), jnp.zeros_like(value))
