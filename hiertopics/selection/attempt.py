"""One fit of one candidate."""

import time
from collections.abc import Hashable, Iterator
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from hiertopics.blocks.structure import Vector
from hiertopics.data.corpus import Corpus
from hiertopics.inference.fit import Fit
from hiertopics.inference.fitting import affordable, best_fit, with_emissions_of, with_pooled_tables
from hiertopics.inference.memory import room_for
from hiertopics.inference.merging import shrunk
from hiertopics.inference.model import Model
from hiertopics.inference.plan import Plan
from hiertopics.inference.polish import Counts
from hiertopics.inference.schedule import Schedule
from hiertopics.inference.starts import Starts, emissions_of
from hiertopics.inference.variational import State
from hiertopics.selection import effort


class Entry(NamedTuple):
    vector: Vector
    states: tuple[int, ...]  # per drawn level
    #: The fit whose emissions it starts from. With none, or with `fresh`, it finds its own too.
    donor: Fit | None = None
    fresh: bool = False
    #: Which of a finalist's starts this is, from 1. Finalists get more work.
    heat: int = 0
    #: Whether it forgets its donor's learned priors, which hold the donor's optimum in place.
    reheat: bool = False

    @classmethod
    def of(
        cls, vector: Vector, states: int, donor: Fit | None = None, fresh: bool = False
    ) -> "Entry":
        """With the same number of states at every drawn level."""
        drawn = sum(block.state == "drawn" for block in vector)
        return cls(vector, (states,) * drawn, donor if drawn else None, fresh)

    def model(self, corpus: Corpus) -> Model:
        if len(set(self.states)) <= 1:
            return Model(self.vector, max(self.states, default=None))
        blocks = zip(corpus.levels, self.vector, strict=True)
        drawn = [name for name, block in blocks if block.state == "drawn"]
        return Model(self.vector, dict(zip(drawn, self.states, strict=True)))


class Setting(NamedTuple):
    """What all attempts of a search share."""

    corpus: Corpus
    seed: int
    deadline: float
    sampled: dict[Hashable, Counts]
    stopped: list[bool]  # once it has an item, fits in this process end at their next chunk


def attempt(setting: Setting, entry: Entry, bar: float, may_skip: bool) -> tuple[Fit, float] | None:
    """The fit and the seconds that it took, or None if the time budget was already spent."""

    def go_on(steps: int) -> None:
        if setting.stopped:
            raise KeyboardInterrupt

    began, model = time.perf_counter(), entry.model(setting.corpus)
    plan, allowance = model.plan(setting.corpus), effort.FINAL if entry.heat else effort.SCREENING
    if may_skip and time.time() > setting.deadline:
        return None
    source = Starts(plan, {}, setting.seed + (entry.heat << 32), setting.sampled)
    is_fresh = entry.fresh or entry.donor is None
    schedule = effort.schedule(plan, allowance, bar, seeded=not is_fresh)
    if entry.reheat:
        schedule = replace(schedule, warm_up=effort.reheating(plan))
    schedule = replace(schedule, deadline=setting.deadline, on_steps=go_on)
    fresh, moves = affordable(plan, allowance)
    rivals = _rivals(model, plan, source, entry, min(fresh, 2) * is_fresh)
    moves *= bool(entry.heat)
    with room_for(plan):
        fit = best_fit(model, plan, source, rivals, moves * is_fresh, schedule, polish=moves > 0)
        if entry.donor is not None and effort.is_cheap(plan):
            fit = with_emissions_of(entry.donor, fit, plan, schedule)
        fit = with_pooled_tables(fit, plan)
    return detached(fit), time.perf_counter() - began


def detached(fit: Fit) -> Fit:
    """Without its corpus, which every worker already has."""
    return replace(fit, corpus=Corpus((), ()))


def _rivals(
    model: Model, plan: Plan, source: Starts, entry: Entry, fresh: int
) -> Iterator[tuple[State, bool]]:
    if (donor := entry.donor) and entry.reheat:
        first = source.like({}).rows
        yield donor.state.with_priors({key: rows.prior for key, rows in first.items()}), True
        return
    is_resized = donor and donor.model.blocks == plan.blocks and donor.model != model and not fresh
    if merged := donor and is_resized and shrunk(donor.state, plan):
        yield merged, True
    if donor is not None and (not merged or effort.is_cheap(plan)):
        start = source.like(emissions_of(donor.state))
        is_near = not fresh and (effort.is_dear(plan) or donor.model.blocks == plan.blocks)
        if not is_near and plan.mixing_level is not None and plan.is_slight:
            yield effort.near(plan, start, donor), True
        yield effort.near(plan, start, donor) if is_near else start, True
    yield from islice(source.fresh(sweeps=Schedule().warm_up), fresh)
