"""How much work a candidate gets, and how a dear one starts. Work is as `Plan.work` counts it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hiertopics.inference.dirichlet import Rows
from hiertopics.inference.fit import Fit
from hiertopics.inference.plan import Plan
from hiertopics.inference.priors import loosened
from hiertopics.inference.schedule import Schedule
from hiertopics.inference.variational import State

#: Allowances of work. The first is about a second of one core.
SCREENING, FINAL = 1e9, 5e9
#: A fit stops once an allowance of work would raise its bound by less than this share.
_WORTHWHILE = 2e-4
#: However dear a fit is, it goes on while one iteration raises its bound by this share.
_ALWAYS_WORTHWHILE = 1.5e-4
#: A fit is hopeless if it would trail even after keeping its pace for this many times as long.
_OPTIMISM = 2
_LEAST_REHEATING = 20


def is_cheap(plan: Plan) -> bool:
    """Whether a seeded fit is within the allowance."""
    return plan.work * 40 < SCREENING


def is_dear(plan: Plan) -> bool:
    """Whether even a short warm-up is beyond the allowance."""
    return plan.work * 4 > SCREENING


def near(plan: Plan, start: State, donor: Fit) -> State:
    """A dear fit cannot afford to find tables and priors again, so it takes the donor's too."""
    rows = dict(start.rows)
    for key, own in rows.items():
        theirs = donor.state.rows.get(key)
        if key.role == "table":
            rows[key] = _table_like(plan, key.level, own, theirs)
        elif theirs is not None:
            rows[key] = own._replace(prior=theirs.prior)
    return replace(start, rows=rows)


def schedule(plan: Plan, allowance: float, bar: float, seeded: bool) -> Schedule:
    """End a fit when it cannot reach `bar`, or when its gains are no longer worth their work."""
    full, affordable = Schedule(), allowance / max(plan.work, 1)
    length = 2 if is_dear(plan) else full.chunk_length
    warm_up = full.warm_up
    if seeded:
        warm_up = 0 if is_dear(plan) else min(int(affordable), warm_up)

    def give_up(trace: Sequence[float]) -> bool:
        if len(trace) < 2 or len(trace) * length < min(affordable / 10, 40):
            return False
        gain = trace[-1] - trace[-2]
        slow = gain / length < min(_WORTHWHILE / affordable, _ALWAYS_WORTHWHILE) * abs(trace[-1])
        return slow or trace[-1] + _OPTIMISM * len(trace) * gain < bar

    # Ties are a few nats wide, so a finalist that can afford it converges further.
    tolerance = full.tolerance / 10 if allowance == FINAL and is_cheap(plan) else full.tolerance
    return Schedule(warm_up, chunk_length=length, tolerance=tolerance, give_up=give_up)


def reheating(plan: Plan) -> int:
    """The warm-up of a finalist that cannot afford a fresh start."""
    return int(np.clip(10 * FINAL / plan.work, _LEAST_REHEATING, Schedule().warm_up))


def _table_like(plan: Plan, level: int, own: Rows, theirs: Rows | None) -> Rows:
    """A level's tables as near to the donor's, `theirs`, as their shapes allow."""
    tables, rows, states = own.counts.shape
    if theirs is not None and theirs.counts.shape == own.counts.shape:
        return own._replace(counts=theirs.counts * (own.multiples > 0), prior=loosened(theirs))
    if plan.owner_levels[level] not in plan.wirings:
        return own
    noise = own.counts
    if theirs is not None and theirs.counts.shape[1:] == (rows, states):
        # Share the donor's counts out among the parent states, at random.
        return own._replace(counts=theirs.counts.sum(axis=0) / tables * noise)
    if theirs is None and level == max(plan.wirings) and tables == states:
        # The donor's nodes here have their parents' states. So, mostly, will these.
        inherited = np.eye(states, dtype=np.float32)[:, None] * (own.multiples > 0)
        per_row = plan.corpus.size(level) / (tables * rows)
        return own._replace(counts=per_row * (0.8 * inherited + 0.2 * noise / states))
    return own
