"""Which models, explored with the fewest states, are given more."""

import itertools
from collections.abc import Hashable, Sequence

from hiertopics.blocks.structure import Vector
from hiertopics.selection import effort
from hiertopics.selection.race import Race
from hiertopics.selection.standings import TIE, Trial

#: A family is within reach if it trails by less than this share of the leader's gain.
_REACH = 0.2
#: A dear model waits if it costs more than this many times as much as the cheapest.
_COST_RATIO = 8
#: How many models start at random with each number of states. The best of them seeds the others.
_PIONEERS = 2


def promote(race: Race, states: Sequence[int]) -> None:
    if not race.standings.ranked(states[0]):
        return
    for fewer, more in itertools.pairwise(states):
        if not race.standings.ranked(fewer):
            break
        vectors = _without_the_dearest(race, _promising(race, fewer, more), more)
        if race.standings.leader(more) is None:
            race.screen(vectors[:_PIONEERS], more)
        race.screen(vectors, more)
    _promote_leaders(race, states)


def _promote_leaders(race: Race, states: Sequence[int]) -> None:
    """Leaders that waited skip to the number that suits the others, and go on while they gain."""
    standings = race.standings
    leaders = _family_heads(race, standings.ranked(states[0])[: standings.beam])
    vectors = [trial.vector for trial in leaders]
    suits_others = max(states, key=standings.top)
    for more in states[max(states.index(suits_others), 1) :]:
        # Where the others did worse than these with fewer states, they are no start to take.
        race.screen(vectors, more, anew=standings.top(more) < standings.top(states[0]) - TIE)
        vectors = [vector for vector in vectors if standings.best_states(vector) == more]


def _promising(race: Race, fewer: int, more: int) -> list[Vector]:
    """Any model that costs next to nothing, and the best of each family within reach."""
    ranked, one_state = race.standings.ranked(fewer), race.standings.trials[0]
    lowest = ranked[0].elbo - _REACH * max(ranked[0].elbo - one_state.elbo, 0)
    heads = [trial for trial in _family_heads(race, ranked) if trial.elbo >= lowest]
    return [t.vector for t in ranked if t in heads or race.plan(t.vector, more).is_slight]


def _without_the_dearest(race: Race, vectors: Sequence[Vector], states: int) -> list[Vector]:
    plans = {vector: race.plan(vector, states) for vector in vectors}
    limit = _COST_RATIO * min(plan.work for plan in plans.values())
    return [v for v, plan in plans.items() if plan.work <= limit or not effort.is_dear(plan)]


def family(race: Race, trial: Trial) -> Hashable:
    """Models that draw their deepest states alike gain alike from more, so one speaks for all."""
    plan = race.plan(trial.vector, trial.sizes[-1])
    deepest = max(plan.wirings)
    return deepest, trial.vector[deepest], plan.owner_levels[deepest] in plan.wirings


def _family_heads(race: Race, ranked: Sequence[Trial]) -> list[Trial]:
    heads: dict[Hashable, Trial] = {}
    for trial in ranked:
        heads.setdefault(family(race, trial), trial)
    return list(heads.values())
