"""Running a phase chunk by chunk, and taking it up again after an interruption.

A fit is repeatable, so its phases come in the same order every time, and their numbers name them.
"""

import itertools
import time
from collections.abc import Callable
from typing import NamedTuple

from hiertopics.data.archive import Archive
from hiertopics.data.checkpoints import Checkpoints
from hiertopics.inference.chunks import Iterate
from hiertopics.inference.plan import Plan
from hiertopics.inference.resizing import pad_state
from hiertopics.inference.storage import pack_state, unpack_state
from hiertopics.inference.variational import State

#: A phase that took fewer seconds is quicker to repeat than to keep.
_WORTH_KEEPING = 1.0


class Phase(NamedTuple):
    """Where one start has got to."""

    iterate: Iterate
    trace: tuple[float, ...] = ()
    done: int = 0
    spent: int = 0  # iterations, with those that were run again
    is_over: bool = False


class Phases:
    def __init__(self, checkpoints: Checkpoints | None = None) -> None:
        self._checkpoints, self._numbers = checkpoints, itertools.count()

    def run(self, plan: Plan, start: State, advance: Callable[[Phase], Phase]) -> Phase:
        """Advance until the phase is over. Its states have the shapes of `plan.padded`."""
        checkpoints, name = self._checkpoints, f"iterations-{next(self._numbers)}"
        began = time.monotonic()
        if checkpoints and (saved := checkpoints.get(name)):
            phase = _unpack_phase(plan, saved)
        else:
            start = pad_state(plan, start)
            phase = Phase(Iterate(start, start.light()))
        while not phase.is_over:
            phase = advance(phase)
            is_expensive = phase.is_over and time.monotonic() > began + _WORTH_KEEPING
            if checkpoints and (checkpoints.is_due or is_expensive):
                checkpoints.put(name, _pack_phase(phase))
        return phase


def _pack_phase(phase: Phase) -> Archive:
    states = [pack_state(state) for state in phase.iterate]
    header = {"phase": phase[1:], "states": [state.header for state in states]}
    return Archive(header, states[0].under("0") | states[1].under("1"))


def _unpack_phase(plan: Plan, archive: Archive) -> Phase:
    states = (
        pad_state(plan, unpack_state(archive.part(header, str(index))))
        for index, header in enumerate(archive.header["states"])
    )
    trace, *progress = archive.header["phase"]
    return Phase(Iterate(*states), tuple(trace), *progress)
