"""The beam search of Ishihata and Iwata (2014), over distinct models and numbers of states."""

from collections.abc import Callable, Sequence

from hiertopics.blocks.structure import Structures
from hiertopics.errors import InputError
from hiertopics.selection.finals import challenge, choose_states, revisit, run_finals
from hiertopics.selection.promotion import promote
from hiertopics.selection.race import Race
from hiertopics.selection.standings import TIE

#: Where no numbers of states are given, the search starts with this one and doubles it.
_FIRST_STATES = 8


class Beam:
    """Structures are explored with the fewest states, where they cost least, then promoted."""

    def __init__(self, race: Race, structures: Structures, exhaustive: bool) -> None:
        self._race, self._structures, self._exhaustive = race, structures, exhaustive

    def run(self, states: Sequence[int]) -> None:
        self._climb(states)
        self._finish(states[0])

    def run_choosing_states(self, most: int) -> None:
        states, standings = [min(_FIRST_STATES, most)], self._race.standings
        self._climb(states)
        while states[-1] < most:
            states.append(min(2 * states[-1], most))
            promote(self._race, states)
            if standings.top(states[-1]) <= standings.top(states[-2]) + TIE:
                break
        choose_states(self._race, most)
        self._finish(states[0])

    def _climb(self, states: Sequence[int]) -> None:
        def explore_then_promote() -> None:
            # Models that trail one without states may pass it with more, so their own rise counts.
            among = states[0] if len(states) > 1 else None
            self._while_rising(lambda: self._explore(states[0]), among)
            promote(self._race, states)

        self._race.screen([self._structures.start], states[0])
        if not self._race.standings.trials:
            raise InputError(f"the first model failed: {', '.join(self._race.failures.values())}")
        self._while_rising(explore_then_promote)
        for count in states if self._exhaustive else ():
            self._race.screen(self._structures.all(), count)

    def _finish(self, states: int) -> None:
        """A late leader has better emissions than the early candidates had, so they run again."""

        def look_again() -> None:
            revisit(self._race)
            self._while_rising(lambda: self._explore(states))

        self._while_rising(look_again)
        while self._rises(lambda: run_finals(self._race)) and self._rises(look_again):
            pass
        run_finals(self._race)
        challenge(self._race)
        run_finals(self._race)
        standings = self._race.standings
        if unordered := standings.unordered_winner():  # to be shown beside a chain that wins
            self._race.screen([unordered[0].vector], standings.finalists()[0].sizes[-1])

    def _explore(self, states: int) -> None:
        standings = self._race.standings
        tried = {trial.vector for trial in standings.trials}
        near = (
            v for leader in standings.leaders() for v in self._structures.neighbours(leader.vector)
        )
        self._race.screen([vector for vector in dict.fromkeys(near) if vector not in tried], states)

    def _while_rising(self, act: Callable[[], None], states: int | None = None) -> None:
        while self._rises(act, states):
            pass

    def _rises(self, act: Callable[[], None], states: int | None = None) -> bool:
        """Whether it raises the best score of all, or the best with that many states."""
        standings = self._race.standings

        def best() -> float:
            return standings.leaders()[0].elbo if states is None else standings.top(states)

        before = best()
        act()
        return best() > before + TIE
