"""The phases of a fit: a warm-up, cooling, then true updates until the bound levels off."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from hiertopics.devices import current_device, name_of
from hiertopics.inference.chunks import Iterate, run_chunk
from hiertopics.inference.fit import Fit
from hiertopics.inference.model import Model
from hiertopics.inference.phases import Phase, Phases
from hiertopics.inference.plan import Plan
from hiertopics.inference.resizing import trim_state
from hiertopics.inference.variational import Key, State, StepOptions

_MOMENTUM = 0.85
#: This halves the cost of a chain under a drawn parent.
PRUNE_THRESHOLD = 1e-3
_COOLING_SHARE = 0.3


@dataclass(frozen=True)
class Schedule:
    warm_up: int = 80
    #: A random start may warm up for this many times as long.
    random_share: float = 1
    iterations: int = 300
    #: True updates between measurements of the bound, each of which also improves the priors.
    chunk_length: int = 5
    #: A phase ends when an iteration moves the bound by less than this share of it.
    tolerance: float = 2e-6
    #: Sees the trace after every chunk of true updates, and may end the fit.
    give_up: Callable[[Sequence[float]], bool] = lambda trace: False
    deadline: float = math.inf  # on the clock of time.time, which machines share
    on_steps: Callable[[int], object] = lambda steps: None
    phases: Phases = field(default_factory=Phases)

    @property
    def is_overdue(self) -> bool:
        return time.time() > self.deadline

    def levelled_off(self, trace: Sequence[float], step_count: int) -> bool:
        allowed = self.tolerance * step_count * abs(trace[-1])
        return len(trace) > 1 and abs(trace[-1] - trace[-2]) <= allowed


@dataclass(frozen=True)
class Warmed:
    state: State  # it may be padded
    elbo: float
    iterations: int


def warm_up(plan: Plan, start: State, schedule: Schedule) -> Warmed:
    """Priors are not learned yet: an early beta soaks up what the states should explain."""

    def advance(phase: Phase) -> Phase:
        count = min(2 * schedule.chunk_length, schedule.warm_up - phase.done)
        steps = _list_accelerated_steps(phase.done, count, of_means=True)
        iterate, bound = _run_chunk(plan, phase, steps, frozenset(), schedule)
        trace, done = (*phase.trace, bound), phase.done + count
        is_over = done == schedule.warm_up or schedule.levelled_off(trace, count)
        return Phase(iterate, trace, done, done, is_over or schedule.is_overdue)

    if not schedule.warm_up or schedule.is_overdue:
        return Warmed(start, -math.inf, 0)
    ended = schedule.phases.run(plan, start, advance)
    return Warmed(ended.iterate.state, ended.trace[-1], ended.spent)


def cool(plan: Plan, warmed: Warmed, learn: frozenset[Key], schedule: Schedule) -> Warmed:
    """Go from posterior means to the true updates by degrees.

    The true updates starve a small count for good. As digamma(x + 1/2) is close to log x, a prior
    offset that shrinks from 1/2 lets the counts with least support go first.
    """
    offsets = np.linspace(0.5, 0, round(_COOLING_SHARE * schedule.warm_up))

    def advance(phase: Phase) -> Phase:
        steps = [
            StepOptions(False, _MOMENTUM, offset, PRUNE_THRESHOLD)
            for offset in offsets[phase.done : phase.done + schedule.chunk_length]
        ]
        alphas = of_tables(learn) if len(steps) == schedule.chunk_length else frozenset()
        iterate, done = _run_chunk(plan, phase, steps, alphas, schedule)[0], phase.done + len(steps)
        return Phase(iterate, (), done, done, done == len(offsets) or schedule.is_overdue)

    if len(offsets) < schedule.chunk_length:
        return warmed
    ended = schedule.phases.run(plan, warmed.state, advance)
    return Warmed(ended.iterate.state, math.nan, warmed.iterations + ended.spent)


def learned_priors(model: Model, plan: Plan) -> frozenset[Key]:
    live = [Key("table", storey.level) for stack in plan.stacks for storey in stack.storeys]
    used = {*live, *(Key("emission", level) for level in plan.emitted)}
    return frozenset(used - model.fixed_priors(plan).keys())


def of_tables(keys: frozenset[Key]) -> frozenset[Key]:
    return frozenset(key for key in keys if key.role == "table")


def converge(model: Model, plan: Plan, warmed: Warmed, schedule: Schedule) -> Fit:
    """A chunk whose momentum or pruning lowered the bound is run again without them."""
    learn, length = learned_priors(model, plan), schedule.chunk_length

    def advance(phase: Phase) -> Phase:
        _, trace, done, spent, _ = phase
        count = min(length, schedule.iterations - done)
        for steps in (
            _list_accelerated_steps(done, count, of_means=False),
            [StepOptions()] * count,
        ):
            (iterate, bound), spent = _run_chunk(plan, phase, steps, learn, schedule), spent + count
            if not trace or bound >= trace[-1]:
                break
        trace, done = (*trace, bound), done + count
        is_over = (
            schedule.levelled_off(trace, count) or schedule.give_up(trace) or schedule.is_overdue
        )
        return Phase(iterate, trace, done, spent, is_over or done == schedule.iterations)

    (state, _), trace, done, spent, _ = schedule.phases.run(plan, warmed.state, advance)
    converged = schedule.levelled_off(trace, done % length or length)
    state, spent, device = trim_state(plan, state), warmed.iterations + spent, current_device()
    return Fit(model, plan.corpus, state, trace[-1], trace, spent, converged, name_of(device))


def _list_accelerated_steps(done: int, count: int, of_means: bool) -> list[StepOptions]:
    """A phase's first step is large, so it gives the second no momentum."""
    momenta = (_MOMENTUM * (index > 1) for index in range(done, done + count))
    return [StepOptions(of_means, momentum, 0, PRUNE_THRESHOLD) for momentum in momenta]


def _run_chunk(
    plan: Plan,
    phase: Phase,
    steps: Sequence[StepOptions],
    learn: frozenset[Key],
    schedule: Schedule,
) -> tuple[Iterate, float]:
    result = run_chunk(plan.padded, phase.iterate, steps, learn)
    schedule.on_steps(len(steps))
    return result
