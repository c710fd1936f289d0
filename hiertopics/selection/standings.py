"""The scores of a search so far. It keeps only the fits that may still be needed."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from hiertopics.blocks.builtin import BUILTIN
from hiertopics.blocks.structure import Vector
from hiertopics.inference.fit import Fit

#: Nested models come within a few nats of each other once their priors are learned.
TIE = 5.0


class Trial(NamedTuple):
    """One fit of one model."""

    vector: Vector
    sizes: tuple[int, ...]  # the number of states of each drawn level
    elbo: float
    iterations: int
    seconds: float
    parameters: int
    converged: bool
    heat: int  # which of a finalist's starts this is, or 0

    @property
    def states(self) -> int | None:
        """Those of the deepest drawn level."""
        return self.sizes[-1] if self.sizes else None


class Standings:
    def __init__(self, beam: int) -> None:
        self.trials: list[Trial] = []
        self.beam = beam
        self._fits: dict[Trial, Fit] = {}

    def enter(self, trial: Trial, fit: Fit) -> None:
        self.trials.append(trial)
        self._fits[trial] = fit
        leaders = (self.ranked(states)[0] for states in {t.states for t in self.trials})
        needed = {*leaders, *_tied(self.trials), *_tied(self._drawn())}
        needed.update(_tied(self.unordered()), *self._finalists_ties())
        self._fits = {kept: fit for kept, fit in self._fits.items() if kept in needed}

    def leaders(self) -> list[Trial]:
        """The beam."""
        return _best_per_model(self.trials)[: self.beam]

    def finalists(self) -> list[Trial]:
        """The best models with drawn states, each with the fewest states that tie with its best."""
        at_top = _tied(self._drawn())
        return [
            min(own, key=lambda t: (t not in at_top, t.parameters, -t.elbo))
            for own in self._finalists_ties()
        ]

    def fit_of(self, trial: Trial) -> Fit:
        """The fit of a finalist or a winner."""
        return self._fits[trial]

    def winner(self) -> tuple[Trial, Fit]:
        return self._simplest(self.trials)

    def near_the_top(self, nats: float) -> list[Trial]:
        """Each such model's best fit, from the top down."""
        ranked = _best_per_model(self.trials)
        return [trial for trial in ranked if trial.elbo >= ranked[0].elbo - nats]

    def drawn_winner(self) -> Fit | None:
        if not self._drawn():
            return None
        trial, fit = self.winner()
        return fit if trial.sizes else self._simplest(self._drawn())[1]

    def unordered(self) -> list[Trial]:
        """The fits that draw states, but in no chain."""
        return [trial for trial in self._drawn() if not any(b.is_chain for b in trial.vector)]

    def unordered_winner(self) -> tuple[Trial, Fit] | None:
        return self._simplest(self.unordered()) if self.unordered() else None

    def leader(self, states: int | None) -> Fit | None:
        ranked = self.ranked(states)
        return self._fits[ranked[0]] if ranked else None

    def best_states(self, vector: Vector) -> int | None:
        return next(t.states for t in _best_per_model(self.trials) if t.vector == vector)

    def top(self, states: int) -> float:
        return max((trial.elbo for trial in self.ranked(states)), default=-math.inf)

    def bar(self, states: int | None) -> float:
        """What a model must score with this many states to join the beam."""
        ranked = self.ranked(states)
        return ranked[self.beam - 1].elbo - TIE if len(ranked) >= self.beam else -math.inf

    def ranked(self, states: int | None) -> list[Trial]:
        return _best_per_model(trial for trial in self.trials if trial.states == states)

    def _finalists_ties(self) -> list[list[Trial]]:
        best = _best_per_model(self._drawn())[: self.beam]
        return [_tied([t for t in self._fits if t.vector == own.vector]) for own in best]

    def _drawn(self) -> list[Trial]:
        return [trial for trial in self.trials if trial.states is not None]

    def _simplest(self, trials: list[Trial]) -> tuple[Trial, Fit]:
        trial = min(
            _tied(trials), key=lambda t: (t.parameters, not set(t.vector) <= set(BUILTIN), -t.elbo)
        )
        return trial, self._fits[trial]


def _best_per_model(trials: Iterable[Trial]) -> list[Trial]:
    best: dict[Vector, Trial] = {}
    for trial in sorted(trials, key=lambda trial: -trial.elbo):
        best.setdefault(trial.vector, trial)
    return list(best.values())


def _tied(trials: list[Trial]) -> list[Trial]:
    top = max((trial.elbo for trial in trials), default=0.0)
    return [trial for trial in trials if trial.elbo >= top - TIE]
