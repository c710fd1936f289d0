"""Fewer states, by merging those that are most alike."""

from dataclasses import replace

import numpy as np
from jaxtyping import Float

from hiertopics.inference.dirichlet import Rows
from hiertopics.inference.plan import Plan
from hiertopics.inference.variational import Key, State


def merger(
    profiles: Float[np.ndarray, "old outcomes"], states: int
) -> Float[np.ndarray, "new old"]:
    """By Ward's criterion on the Hellinger distance, so an unused state goes first."""
    members = np.eye(len(profiles), dtype=np.float32)
    while len(members) > states:
        counts = members @ profiles
        sizes = counts.sum(axis=1, dtype=float) + 1e-9
        roots = np.sqrt(counts / sizes[:, None])
        costs = (1 - roots @ roots.T) / np.add.outer(1 / sizes, 1 / sizes)
        first, second = np.triu_indices(len(counts), 1)
        pair = costs[first, second].argmin()
        members[first[pair]] += members[second[pair]]
        members = np.delete(members, second[pair], axis=0)
    return members


def shrunk(state: State, plan: Plan) -> State | None:
    """The state of the same blocks with more states, cut down to the plan's. All tables follow.

    None if some level would have to grow, or has rows that are not its states.
    """
    rows = dict(state.rows)
    for level, wiring in plan.wirings.items():
        own = rows[Key("table", level)]
        if (old := own.counts.shape[-1]) == wiring.states:
            continue
        if old < wiring.states or (wiring.has_carry and not wiring.carry_is_state):
            return None
        readers = [Key("emission", n) for n in plan.emitted if plan.sources[n] == level]
        readers += [Key("table", n) for n, owner in plan.owner_levels.items() if owner == level]
        if not readers:
            return None
        profiles = [np.reshape(rows[key].counts, (old, -1)) for key in readers]
        members = merger(np.hstack(profiles), wiring.states)
        for key, profile in zip(readers, profiles, strict=True):
            shape = (1, wiring.states) if key.role == "emission" else (wiring.states, -1)
            counts = (members @ profile).reshape(*shape, rows[key].counts.shape[-1])
            rows[key] = rows[key]._replace(counts=counts)
        counts = np.asarray(own.counts) @ members.T
        if wiring.has_carry:
            counts = np.concatenate([members @ counts[:, :-1], counts[:, -1:]], axis=1)
        rows[Key("table", level)] = Rows(
            counts * (wiring.prior > 0), members @ own.prior, wiring.prior
        )
    return replace(state, rows=rows)
