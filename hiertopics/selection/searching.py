"""The search as users call it."""

import math
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from hiertopics.blocks.builtin import GivenBlock, catalogue, parse_vector
from hiertopics.blocks.protocol import Block, identity
from hiertopics.blocks.structure import Structures
from hiertopics.data.checkpoints import Where, opened
from hiertopics.data.corpus import Corpus, checked_corpus
from hiertopics.devices import Choice
from hiertopics.errors import InputError, positive_number, whole_number
from hiertopics.inference.model import checked_states
from hiertopics.inference.plan import check_state_count
from hiertopics.meter import Meter
from hiertopics.selection.attempt import Setting
from hiertopics.selection.beam import Beam
from hiertopics.selection.race import OutOfTimeError, Race
from hiertopics.selection.result import SearchResult
from hiertopics.selection.standings import Standings
from hiertopics.selection.summary import summarise
from hiertopics.selection.workers import on_dask, on_threads

Allowed = Mapping[str, str | Sequence[GivenBlock]]


def search(
    corpus: Corpus,
    states: int | Iterable[int] | None = None,
    beam: int = 3,
    seed: int = 0,
    *,
    max_states: int = 32,
    blocks: Iterable[GivenBlock] = (),
    allowed: Allowed | None = None,
    exhaustive: bool = False,
    seconds: float | None = None,
    workers: int | None = None,
    device: Choice = None,
    executor: Any = None,
    checkpoint: Where = None,
    progress: bool = True,
) -> SearchResult:
    """Find the structure and the numbers of states with the highest ELBO.

    From the model with one state, each round scores the neighbours of the best `beam` models,
    until the best score stops rising. `states` lists the numbers to try. Without it the search
    chooses, up to `max_states`. `blocks` join the six built in, and `allowed` narrows the choice at
    the levels it names. After `seconds`, the search ends with what it has. Otherwise the result
    does not depend on `workers`, the number of fits that run at once, nor on an `executor`, a Dask
    client to run them on. `checkpoint` is a folder from which the same call goes on after an
    interruption.
    """
    corpus, candidates = checked_corpus(corpus), None if states is None else _candidates(states)
    if not any(corpus.has_symbols) or any(level.known is not None for level in corpus.tree):
        raise InputError("a search needs symbols and no known states, which not all models have")
    beam, seed = whole_number(beam, "beam"), whole_number(seed, "seed", minimum=0)
    most = max(candidates) if candidates else checked_states(max_states, "max_states")
    check_state_count(corpus, max(candidates or [1]))
    budget = math.inf if seconds is None else positive_number(seconds, "seconds")
    blocks = catalogue(blocks)
    structures = _structures(corpus, blocks, allowed or {})
    settings = {"states": candidates, "max_states": most, "beam": beam, "seed": seed}
    run = {
        "blocks": [*map(identity, blocks)],
        "allowed": allowed,
        "exhaustive": exhaustive,
        "seconds": seconds,
    }
    setting = Setting(corpus, seed, time.time() + budget, {}, [])
    with (
        on_threads(setting, device, workers)
        if executor is None
        else on_dask(setting, device, executor) as submit,
        opened(checkpoint, corpus, settings | run) as kept,
        Meter("Searching", "fits", progress, total=0) as meter,
    ):
        race = Race(setting, Standings(beam), submit, kept, meter)
        with suppress(OutOfTimeError):
            climber = Beam(race, structures, exhaustive)
            if candidates:
                climber.run(candidates)
            else:
                climber.run_choosing_states(most)
        return summarise(race, structures, settings)


def _structures(corpus: Corpus, blocks: Sequence[Block], allowed: Allowed) -> Structures:
    if not isinstance(allowed, Mapping):
        raise InputError('allowed maps levels to assumptions, as in {"word": ["P-det", "P-dep"]}')
    unordered = tuple(block for block in blocks if not block.is_chain)
    choices = [blocks if level.is_ordered else unordered for level in corpus.tree]
    for level, names in allowed.items():
        chosen = parse_vector(names, blocks)
        if not chosen or not set(chosen) <= set(blocks):
            raise InputError(f"allowed must give {level!r} some of the search's own blocks")
        choices[corpus.number(level)] = chosen
    return Structures(blocks, corpus.has_symbols, choices)


def _candidates(states: int | Iterable[int]) -> list[int]:
    if isinstance(states, dict):
        raise InputError("a search takes a list of numbers of states to try, not one per level")
    given = states if isinstance(states, Iterable) and not isinstance(states, str) else [states]
    if not (candidates := sorted({checked_states(count, "states") for count in given})):
        raise InputError("states is empty; give at least one number of states to try")
    # With one state every structure is the model that the search starts from.
    return [count for count in candidates if count > 1] or candidates
