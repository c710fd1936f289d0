"""Fitting candidates, a round at a time.

Every decision counts work, never time, and reads only the rounds before it. So workers and
interruptions change nothing, unless a time budget runs out.
"""

import hashlib
import math
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, as_completed
from dataclasses import replace

from hiertopics.blocks.builtin import BUILTIN, S_DEP
from hiertopics.blocks.names import spelled
from hiertopics.blocks.structure import Vector
from hiertopics.data.archive import Archive
from hiertopics.data.checkpoints import Checkpoints
from hiertopics.errors import InputError, printable
from hiertopics.inference.fit import Fit
from hiertopics.inference.plan import Plan
from hiertopics.inference.storage import pack_fitted, unpack_fitted
from hiertopics.meter import Meter
from hiertopics.selection.attempt import Entry, Setting, attempt, detached
from hiertopics.selection.standings import TIE, Standings, Trial
from hiertopics.selection.workers import Submit

#: A fit and the seconds that it took, or why it failed.
Outcome = tuple[Fit, float] | str


class OutOfTimeError(Exception):
    """The time budget is spent. The standings hold all that was finished."""


class Race:
    """Fits candidates in rounds, and enters them in the standings."""

    def __init__(
        self,
        setting: Setting,
        standings: Standings,
        submit: Submit,
        kept: Checkpoints | None,
        meter: Meter,
    ) -> None:
        self.setting, self.standings, self.submit = setting, standings, submit
        self._kept, self._meter = kept, meter
        self._best_donors: dict[tuple[Vector, tuple[int, ...]], float] = {}
        self.failures: dict[tuple[Vector, tuple[int, ...]], str] = {}
        self.rounds: list[int] = []  # the number of fits in each
        self.devices: list[str] = []  # of each fit

    def screen(self, vectors: Sequence[Vector], states: int, anew: bool = False) -> None:
        """Try the models not yet tried with `states`, all from one leader, so that they compare.

        With no such leader, or `anew`, they find their own emissions, or grow a smaller fit's.
        """
        tried = {t.vector for t in self.standings.trials if t.states in (states, None)}
        leader = None if anew else self.standings.leader(states)
        donor = leader or self.standings.drawn_winner()
        self.fit([Entry.of(v, states, donor, leader is None) for v in vectors if v not in tried])

    def is_new(self, entry: Entry) -> bool:
        """Whether its donor is clearly better than any that the model has started from."""
        tried = self._best_donors.get((entry.vector, entry.states), -math.inf)
        return entry.donor is not None and entry.donor.elbo > tried + TIE

    def plan(self, vector: Vector, states: int) -> Plan:
        return self.plan_of(Entry.of(vector, states))

    def plan_of(self, entry: Entry) -> Plan:
        """For its cost. A broken block counts as a plain chain here, and fails in its fit."""
        try:
            return entry.model(self.setting.corpus).plan(self.setting.corpus)
        except InputError:
            vector = tuple(block if block in BUILTIN else S_DEP for block in entry.vector)
            return (
                entry._replace(vector=vector).model(self.setting.corpus).plan(self.setting.corpus)
            )

    def fit(self, entries: Sequence[Entry]) -> None:
        for _ in self.round(entries):
            pass

    def round(self, entries: Sequence[Entry]) -> Iterator[tuple[Entry, Trial, Fit]]:
        """The dearest start first, and the cheap fill the gaps. Those that fail are left out."""
        entries = [entry for entry in entries if (entry.vector, entry.states) not in self.failures]
        if entries and self.standings.trials and time.time() > self.setting.deadline:
            raise OutOfTimeError
        entries.sort(key=lambda entry: -self.plan_of(entry).work)
        self._best_donors |= {
            (e.vector, e.states): e.donor.elbo for e in entries if e.donor and self.is_new(e)
        }
        self._meter.expect(len(entries))
        self.rounds += [0] * bool(entries)
        for entry, outcome in zip(entries, self._outcomes(entries), strict=True):
            if isinstance(outcome, str):
                self.failures[entry.vector, entry.states] = outcome
            elif outcome:
                fit, seconds = replace(outcome[0], corpus=self.setting.corpus), outcome[1]
                effort = fit.iterations, seconds, self.plan_of(entry).free_parameters
                trial = Trial(
                    entry.vector, entry.states, fit.elbo, *effort, fit.converged, entry.heat
                )
                self.standings.enter(trial, fit)
                self.rounds[-1] += 1
                self.devices.append(fit.device)
                yield entry, trial, fit

    def _outcomes(self, entries: Sequence[Entry]) -> Iterator[Outcome | None]:
        """In order. Each fit is kept as soon as it ends, even while an earlier one runs."""
        bars = [self._bar(entry) for entry in entries]
        names = [*map(_name, entries, bars, strict=True)]
        ready: dict[int, Outcome | None] = {}
        running: dict[Future, int] = {}
        for number, (entry, bar) in enumerate(zip(entries, bars, strict=True)):
            if saved := self._kept and self._kept.get(names[number]):
                fit = unpack_fitted(saved, entry.model(self.setting.corpus), self.setting.corpus)
                ready[number] = fit, saved.header["seconds"]
                self._meter.advance(news=_news(entry, "was already fitted"))
            else:
                sent = entry._replace(donor=entry.donor and detached(entry.donor))
                running[self.submit(attempt, sent, bar, bool(self.standings.trials))] = number
        ended = as_completed([*running])
        for number in range(len(entries)):
            while number not in ready:
                future = next(ended)
                own = running.pop(future)
                ready[own] = self._ended(entries[own], names[own], future)
            yield ready.pop(number)

    def _ended(self, entry: Entry, name: str, future: Future) -> Outcome | None:
        """None if time ran out before it began."""
        if future.cancelled() or isinstance(error := future.exception(), OSError):
            raise InputError("the workers can no longer be reached")
        if error is not None:
            cause = str(error) if isinstance(error, InputError) else repr(error)
            self._meter.advance(news=_news(entry, f"failed: {cause}"))
            return cause
        if (outcome := future.result()) is not None:
            fit, seconds = outcome
            if self._kept:
                header, arrays = pack_fitted(fit)
                self._kept.put(name, Archive(header | {"seconds": seconds}, arrays))
            self._meter.advance(
                news=_news(entry, f"has {fit.elbo:,.1f} after {seconds:.1f} s on {fit.device}")
            )
        return outcome

    def _bar(self, entry: Entry) -> float:
        """A finalist is never given up as hopeless."""
        return (
            self.standings.bar(entry.states[-1]) if entry.states and not entry.heat else -math.inf
        )


def _name(entry: Entry, bar: float) -> str:
    """From all that the fit depends on, besides the corpus and the seed."""
    donor = entry.donor and (entry.donor.model, entry.donor.elbo)
    return hashlib.sha256(repr((entry._replace(donor=None), donor, bar)).encode()).hexdigest()[:24]


def _news(entry: Entry, what: str) -> str:
    states = " with K=" + "/".join(map(str, entry.states)) if entry.states else ""
    return printable(f"{spelled(entry.vector)}{states} {what}")
