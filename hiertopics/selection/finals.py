"""The leaders' longer runs: equal starts for each, and their numbers of states level by level."""

from collections.abc import Generator
from contextlib import suppress

from hiertopics.blocks.structure import Vector
from hiertopics.inference.fit import Fit
from hiertopics.selection import effort
from hiertopics.selection.attempt import Entry
from hiertopics.selection.race import Race
from hiertopics.selection.standings import TIE, Standings, Trial

#: A finalist's starts: its own fit, fresh ones, and a rival's emissions.
_OWN, _FRESH, _RIVALS = 1, 2, 3
#: The finals can add this many nats by polishing alone.
_POLISH = 100


def run_finals(race: Race) -> None:
    """Each new finalist tries to better its own fit, and then starts from its best rival's."""
    standings = race.standings
    done = {(trial.vector, trial.sizes, trial.heat) for trial in standings.trials}
    finalists = [
        Entry(t.vector, t.sizes, standings.fit_of(t), heat=_OWN) for t in standings.finalists()
    ]
    new = [entry for entry in finalists if (entry.vector, entry.states, _OWN) not in done]
    if any(effort.is_dear(race.plan_of(entry)) for entry in finalists):
        race.fit([entry._replace(reheat=True) for entry in new])
    else:
        race.fit([*new, *(entry._replace(donor=None, heat=_FRESH) for entry in new)])
    left = [entry for entry in new if (entry.vector, entry.states, _RIVALS) not in done]
    race.fit([_from_a_rival(standings, entry.vector, entry.states) for entry in left])


def challenge(race: Race) -> None:
    """Close, simpler models get a finalist's effort, as the winner may lead by that alone."""
    standings = race.standings
    done = {(trial.vector, trial.sizes) for trial in standings.trials if trial.heat}
    winner, entries = standings.winner()[0], []
    fewest = winner.parameters
    for trial in standings.near_the_top(_POLISH):
        sizes = _no_more_than(trial.sizes, winner.sizes)
        entry = _from_a_rival(standings, trial.vector, sizes)
        if (parameters := race.plan_of(entry).free_parameters) < fewest:
            fewest = parameters
            entries += [entry] if sizes and (trial.vector, sizes) not in done else []
    race.fit(entries[: standings.beam])


def _no_more_than(sizes: tuple[int, ...], limits: tuple[int, ...]) -> tuple[int, ...]:
    """Two models may draw at different levels, so only their deepest are matched."""
    if not (sizes and limits):
        return sizes
    return *(min(size, max(limits)) for size in sizes[:-1]), min(sizes[-1], limits[-1])


def _from_a_rival(standings: Standings, vector: Vector, states: tuple[int, ...]) -> Entry:
    rivals = (standings.fit_of(t) for t in standings.finalists() if t.vector != vector)
    return Entry(vector, states, next(rivals, None), heat=_RIVALS)


def revisit(race: Race) -> None:
    """Run the cheap models again from the leader's emissions, unless the leader is dear."""
    standings = race.standings
    leader = standings.drawn_winner()
    if leader is None or effort.is_dear(leader.model.plan(leader.corpus)):
        return
    states = standings.finalists()[0].sizes[-1]
    finished = {trial.vector for trial in standings.trials if trial.heat}
    vectors = dict.fromkeys(
        t.vector for t in standings.trials if t.sizes and t.vector not in finished
    )
    entries = [Entry.of(vector, states, leader) for vector in vectors]
    race.fit(
        [entry for entry in entries if race.is_new(entry) and effort.is_cheap(race.plan_of(entry))]
    )


Walk = Generator[Entry, tuple[Trial, Fit] | None, tuple[Trial, Fit]]


def choose_states(race: Race, most: int) -> None:
    """The finalists take their steps side by side."""
    walks = [
        _walks(race, own, race.standings.fit_of(own), most) for own in race.standings.finalists()
    ]
    found: dict[Walk, tuple[Trial, Fit] | None] = dict.fromkeys(walks)
    while found:
        steps = {}
        for walk, last in found.items():
            with suppress(StopIteration):
                steps[walk] = walk.send(last)
        fitted = {entry.vector: (trial, fit) for entry, trial, fit in race.round([*steps.values()])}
        found = {walk: fitted.get(entry.vector) for walk, entry in steps.items()}


def _walks(race: Race, trial: Trial, fit: Fit, most: int) -> Walk:
    """From the leaves up, a finalist's levels lose states, or else gain some, while that pays."""
    for level in reversed(range(len(trial.sizes))):
        before = trial
        trial, fit = yield from _walk(race, trial, fit, level, -1, most)
        if trial is before:
            trial, fit = yield from _walk(race, trial, fit, level, +1, most)
    return trial, fit


def _walk(race: Race, trial: Trial, fit: Fit, level: int, way: int, most: int) -> Walk:
    best, parts = trial.elbo, 4
    while True:
        sizes = list(trial.sizes)
        sizes[level] = min(sizes[level] + way * max(sizes[level] // parts, 1), most)
        if sizes[level] in (1, trial.sizes[level]):
            return trial, fit
        other = yield Entry(trial.vector, tuple(sizes), fit)
        if other is None or other[0].elbo < best + way * TIE:  # a tie goes to the fewer states
            return trial, fit
        (trial, fit), best = other, max(best, other[0].elbo)
        parts = 2 if effort.is_dear(race.plan_of(Entry(trial.vector, trial.sizes))) else parts
