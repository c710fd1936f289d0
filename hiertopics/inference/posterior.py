"""Questions about q(z) for given log weights: marginals, joint marginals and the best states."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property

import jax.numpy as jnp
import numpy as np
from jaxtyping import Float, Int

from hiertopics.inference.engine.layer import LogEvidence, LogTables
from hiertopics.inference.engine.logspace import LogSolver, LogWeights
from hiertopics.inference.engine.scaling import take_rows
from hiertopics.inference.engine.stack import Emissions, make_solver
from hiertopics.inference.plan import Plan
from hiertopics.inference.resizing import pad_state
from hiertopics.inference.variational import State
from hiertopics.padding import zero_padded

_PIECE_CELLS = 1 << 23


class Posterior:
    """The exact distribution over states. Every `level` here draws or inherits drawn states.

    Nodes that are not live take no part in it: they are drawn afterwards, from `predictive`.
    """

    def __init__(
        self,
        plan: Plan,
        tables: Mapping[int, LogTables],
        emissions: Mapping[int, Emissions],
        predictive: Mapping[int, LogTables],
    ) -> None:
        self._plan, self._tables = plan, tables
        self._emissions, self._predictive = emissions, predictive
        self._of_owners: dict[int, np.ndarray] = {}

    @classmethod
    def of(cls, plan: Plan, state: State, of_means: bool) -> "Posterior":
        plan, state = plan.padded, pad_state(plan, state)
        means = state.log_weights("table", of_means=True)
        tables = means if of_means else state.log_weights("table", of_means=False)
        return cls(plan, tables, state.log_weights("emission", of_means), predictive=means)

    def marginals(
        self, level: int, nodes: Int[np.ndarray, " chosen"] | None = None
    ) -> Float[np.ndarray, "chosen states"]:
        """Of the given rows, or of all. Memory grows with those asked for."""
        corpus, source = self._plan.corpus, self._plan.sources[level]
        if source == level and nodes is None:
            return self._drawn_marginals(level, np.arange(corpus.size(level)))
        drawn = corpus.ancestors(level, source)[slice(None) if nodes is None else nodes]
        distinct, order = np.unique(drawn, return_inverse=True)
        return self._drawn_marginals(source, distinct)[order]

    def joint_marginals(
        self, level: int, nodes: Int[np.ndarray, " chosen"]
    ) -> Float[np.ndarray, "chosen parent_states states+1 states"]:
        plan = self._plan
        if plan.sources[level] != level:
            return self._inherited_joints(level, nodes)
        joints = self._drawn_joints(level, nodes)
        if (
            level
            and plan.sources[level - 1] in plan.wirings
            and not plan.blocks[level].reads_parent
        ):
            parents = self.marginals(level - 1, plan.corpus.tree[level].parents[nodes])
            return parents[..., None, None] * joints  # an unread parent is independent
        return joints

    def decode(self, level: int) -> Int[np.ndarray, " nodes"]:
        source = self._plan.sources[level]
        if source != level:
            return self.decode(source)[self._plan.corpus.ancestors(level, source)]
        layer = self._plan.storeys[level].layer
        if not len(layer):
            return np.zeros(0, np.int32)
        above = self.decode(self._plan.owner_levels[level]) if layer.parent_states else None
        solver = LogSolver(layer, np.ones(len(layer), bool))
        return np.array(solver.choose(self._weights(level, self._best_evidence), above))

    def pieces(
        self, level: int, nodes: Int[np.ndarray, " rising"]
    ) -> Iterator[tuple[Int[np.ndarray, " some"], Float[np.ndarray, "some states"]]]:
        """The marginals of a drawn level's nodes, a bounded number at a time."""
        layer = self._plan.storeys[level].layer
        wanted = np.zeros(len(layer), bool)
        wanted[nodes] = True
        has_carry = layer.wiring.has_carry
        needed = np.flatnonzero(self._with_siblings(level, nodes)) if has_carry else nodes
        groups = layer.parents[needed] if has_carry else needed
        cuts = np.searchsorted(groups, groups[:: max(_PIECE_CELLS // layer.wiring.states, 1)])
        for rows in np.split(needed, np.unique(cuts))[1:]:
            marginals = self._piece(level, rows)[wanted[rows]]
            # Float32 leaves the sums only near one.
            yield rows[wanted[rows]], marginals / marginals.sum(axis=1, keepdims=True)

    def _piece(self, level: int, rows: Int[np.ndarray, " rising"]) -> np.ndarray:
        layer, copied = self._plan.storeys[level].layer.part(rows)
        weights, above = self._weights(level, self._evidence), self._owner_marginals(level)
        weights = weights._replace(evidence=take_rows(weights.evidence, copied))
        marginals, dead = np.zeros((len(rows), layer.wiring.states)), ~layer.live[: len(rows)]
        stack = next((stack for stack in self._plan.stacks if level in stack.precisions), None)
        if stack and self._tables is self._predictive:  # the fast solver can then draw the dead too
            layer, dead = replace(layer, live=layer.index < len(rows)), np.zeros_like(dead)
        if stack and not dead.all():
            for window in (stack.windows[level], None):
                solver = make_solver(layer, stack.precisions[level], window)
                found = solver.down(solver.prepare(weights.tables, weights.evidence)[0], above)
                if not np.isnan(float(found.inexact)):
                    break
            marginals[:] = np.asarray(found.evidence)[: len(rows)]
        if dead.any():
            groups = layer.parents if layer.wiring.has_carry else layer.index
            found = LogSolver(layer, np.isin(groups, groups[: len(rows)][dead])).down(
                weights, above
            )
            marginals[dead] = np.asarray(found.evidence)[: len(rows)][dead]
        return marginals

    def _drawn_marginals(self, level: int, nodes: Int[np.ndarray, " rising"]) -> np.ndarray:
        marginals = np.empty((len(nodes), self._plan.wirings[level].states))
        for rows, found in self.pieces(level, nodes):
            marginals[np.searchsorted(nodes, rows)] = found
        return marginals

    def _drawn_joints(self, level: int, nodes: Int[np.ndarray, " chosen"]) -> np.ndarray:
        layer = self._plan.storeys[level].layer
        if not len(nodes):
            states = layer.wiring.states
            return np.zeros((0, layer.parent_states or 1, states + 1, states))
        wiring, elder = layer.wiring.remembering_elder()
        distinct, order = np.unique(nodes, return_inverse=True)
        solver = LogSolver(replace(layer, wiring=wiring), self._with_siblings(level, distinct))
        weights = self._weights(level, self._evidence)
        joints = solver.joints(weights, self._owner_marginals(level), distinct, elder)
        return np.asarray(joints)[order]

    def _inherited_joints(self, level: int, nodes: Int[np.ndarray, " chosen"]) -> np.ndarray:
        """Parent, elder sibling and node all have the same state."""
        marginals = self.marginals(level, nodes)
        states = np.arange(marginals.shape[1])
        has_elder = self._plan.corpus.tree[level].positions[nodes, None] > 0
        elder = np.where(has_elder, states, len(states))
        joints = np.zeros((len(nodes), len(states), len(states) + 1, len(states)))
        joints[np.arange(len(nodes))[:, None], states, elder, states] = marginals
        return joints

    @cached_property
    def _evidence(self) -> dict[int, LogEvidence]:
        """Per level, the log probability of all that depends on each node's state from below."""
        evidence: dict[int, LogEvidence] = {}
        for stack in self._plan.stacks:
            evidence |= stack.expect(self._tables, self._emissions).evidence
        return evidence

    @cached_property
    def _best_evidence(self) -> dict[int, LogEvidence]:
        """The same, with the best states below in place of the sum over them."""
        evidence: dict[int, LogEvidence] = {}
        for stack in self._plan.stacks:
            solvers = {storey.level: LogSolver(storey.layer, best=True) for storey in stack.storeys}
            evidence |= stack.upward(self._tables, self._emissions, solvers).evidence
        return evidence

    def _weights(self, level: int, evidence: Mapping[int, LogEvidence]) -> LogWeights:
        layer = self._plan.storeys[level].layer
        if level not in evidence:
            evidence = {level: jnp.zeros((layer.evidence_rows, layer.wiring.states))}
        return LogWeights(self._tables[level], evidence[level], self._predictive[level])

    def _owner_marginals(self, level: int) -> np.ndarray | None:
        owners = self._plan.owner_levels[level]
        if owners in self._plan.wirings and owners not in self._of_owners:
            marginals, layer = self.marginals(owners), self._plan.storeys[level].layer
            if layer.min_padded_size:  # as the downward pass would give them
                marginals = marginals.astype(np.float32)
            self._of_owners[owners] = zero_padded(marginals, layer.owners - len(marginals), 0)
        return self._of_owners.get(owners)

    def _with_siblings(self, level: int, nodes: np.ndarray) -> np.ndarray:
        parents = self._plan.corpus.tree[level].parents
        chosen = np.zeros(self._plan.corpus.size(level - 1), bool)
        chosen[parents[nodes]] = True
        return chosen[parents]
