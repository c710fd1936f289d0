"""The course of sampling: a warm-up, the rest of the burn-in, then the samples that are kept."""

import itertools
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from jaxtyping import Float, Int

from hiertopics.data.archive import Archive
from hiertopics.data.checkpoints import Checkpoints
from hiertopics.devices import current_device, name_of
from hiertopics.errors import InputError, whole_number
from hiertopics.gibbs.chain import Chain
from hiertopics.gibbs.start import LONGEST_WARM_UP, warming_chain
from hiertopics.gibbs.units import Units
from hiertopics.inference.dirichlet import ObservedRows, Prior
from hiertopics.inference.engine.bags import count_pairs
from hiertopics.inference.priors import LARGEST, SMALLEST
from hiertopics.meter import Meter
from hiertopics.runtime import over_parts
from hiertopics.topics.quality import agreement

if TYPE_CHECKING:
    from hiertopics.topics.models import GibbsLDA

_FIRST_PRIOR = 0.1  # of those that are learned, until the warm-up ends
_MOST_STARTS, _UNITS_FOR_STARTS = 5, 30_000
_LEG = 10  # sweeps between measurements, each of which also improves the priors
_MINKA_STEPS = 10
#: Samples are thinned to this many, or to as many as hold this many topics if that is more.
_SAMPLES, _SAMPLED_TOPICS = 20, 1 << 22


class Course(NamedTuple):
    sweeps: int
    seed: int
    burn_in: int
    warm_up: int
    chains: int
    lanes: int | None

    @classmethod
    def of(
        cls,
        sweeps: int,
        seed: int,
        burn_in: int | None,
        warm_up: int | None,
        chains: int,
        lanes: int | None,
    ) -> Course:
        sweeps = whole_number(sweeps, "sweeps")
        burn_in = whole_number(sweeps * 9 // 10 if burn_in is None else burn_in, "burn_in", 0)
        if burn_in >= sweeps:
            raise InputError(f"burn_in is {burn_in}, which leaves none of the {sweeps} sweeps")
        usual = min(burn_in * 9 // 10, LONGEST_WARM_UP)
        if (warm_up := whole_number(usual if warm_up is None else warm_up, "warm_up", 0)) > burn_in:
            raise InputError(f"warm_up is part of the burn-in, so it is at most {burn_in}")
        lanes = None if lanes is None else whole_number(lanes, "lanes")
        seed, chains = whole_number(seed, "seed", 0), whole_number(chains, "chains")
        return cls(sweeps, seed, burn_in, warm_up, chains, lanes)


class Run(NamedTuple):
    """What is left of one chain."""

    samples: Int[np.ndarray, "samples units"]
    alpha: Float[np.ndarray, " topics"]
    beta: float
    trace: tuple[float, ...]
    device: str


def run_chains(
    model: GibbsLDA, units: Units, course: Course, kept: Checkpoints | None, progress: bool
) -> tuple[Run, float | None]:
    """The chain that ends highest, and how well all of them agree."""
    # A small corpus has modes far apart, and can afford to try several starts.
    trial = (course.warm_up + course.burn_in) // 2
    affordable = min(_UNITS_FOR_STARTS // len(units.sizes), _MOST_STARTS)
    starts = max(affordable, 1) if course.warm_up >= _LEG else 1
    total = (course.sweeps + (starts - 1) * trial) * course.chains

    def run(number: int) -> Run:
        saved = kept.get(f"chain-{number}") if kept else None
        streams = [[number, start] for start in range(1 if saved else starts)]
        rivals = [_Sampler(model, units, course, own, meter.advance, saved) for own in streams]
        chosen = max(rivals, key=lambda rival: rival.advance(trial)) if rivals[1:] else rivals[0]
        while chosen.done < course.sweeps:
            chosen.advance(max(chosen.done + 1, course.warm_up + 1))
            if kept and (kept.is_due or (chosen.done == course.sweeps and course.chains > 1)):
                kept.put(f"chain-{number}", chosen.pack())
        return chosen.result()

    with Meter("Sampling", "sweeps", progress, total) as meter:
        runs = [run(number) for number in range(course.chains)]
    best = max(runs, key=lambda run: run.trace[-1])
    if len(runs) == 1:
        return best, None
    return best, agreement([units.tally(run.samples, model.topics).words for run in runs])


class _Sampler:
    """A chain, its priors, and what has been kept of it so far."""

    def __init__(
        self,
        model: GibbsLDA,
        units: Units,
        course: Course,
        stream: list[int],
        on_sweep: Callable[[], object],
        saved: Archive | None,
    ) -> None:
        self._model, self._units, self._course, self._on_sweep = model, units, course, on_sweep
        self._alpha = np.full(model.topics, model.alpha or _FIRST_PRIOR, float)
        self._beta = np.full(units.word_count, model.beta or _FIRST_PRIOR, float)
        self._samples: list[np.ndarray] = []
        self._trace: list[float] = []
        self.done, seed, warming = 0, [course.seed, *stream], iter(range(0))
        if saved is None:
            priors = self._alpha, self._beta[0]
            self._chain, warming = warming_chain(units, priors, course.warm_up, seed, course.lanes)
        else:
            header, arrays = saved
            self._chain = Chain(units, model.topics, seed, course.lanes, arrays["assigned"])
            self._chain.rng.bit_generator.state = header["rng"]
            self._alpha, self._beta, self._samples = (
                arrays["alpha"],
                arrays["beta"],
                [*arrays["samples"]],
            )
            self.done, self._trace = header["done"], header["trace"]
        self._sweeps = itertools.chain(warming, self._plain_sweeps())

    def pack(self) -> Archive:
        """After the warm-up, this is all that the chain's future depends on."""
        header = {
            "done": self.done,
            "trace": self._trace,
            "rng": self._chain.rng.bit_generator.state,
        }
        arrays = {"assigned": self._chain.assignment(), "samples": np.array(self._samples)}
        return Archive(header, arrays | {"alpha": self._alpha, "beta": self._beta})

    def advance(self, until: int) -> float:
        """Sweep on until that many are done, and give the sum of the last three log joints."""
        sweeps, most = self._course.sweeps, max(_SAMPLES, _SAMPLED_TOPICS // len(self._units.sizes))
        kept = range(sweeps, self._course.burn_in, (self._course.burn_in - sweeps) // most)
        for done in self._sweeps:
            self.done = done
            self._on_sweep()
            if done in kept:
                self._samples.append(self._chain.assignment())
            if done % _LEG == 0 or done == sweeps:
                self._measure(learn=done > self._course.warm_up)
            if done >= until:
                break
        return sum(self._trace[-3:])

    def result(self) -> Run:
        return Run(
            np.stack(self._samples),
            self._alpha,
            float(self._beta[0]),
            tuple(self._trace),
            name_of(current_device()),
        )

    def _plain_sweeps(self) -> Iterator[int]:
        for done in range(max(self._course.warm_up, self.done) + 1, self._course.sweeps + 1):
            self._chain.sweep(self._alpha, self._beta[0])
            yield done

    def _measure(self, learn: bool) -> None:
        mixes, topics = observed_rows(self._units, self._chain.assignment(), self._model.topics)
        if learn and self._model.alpha is None:
            self._alpha = _learned(mixes, self._alpha, symmetric=False)
        if learn and self._model.beta is None:
            self._beta = _learned(topics, self._beta, symmetric=True)
        self._trace.append(mixes.log_evidence(self._alpha) + topics.log_evidence(self._beta))


def observed_rows(
    units: Units, assigned: Int[np.ndarray, " units"], topics: int
) -> tuple[ObservedRows, ObservedRows]:
    """The topics of each document, and the words of each topic."""
    mixes = units.documents, assigned, (units.document_count, topics)
    words = units.of_words(assigned), units.words, (topics, units.word_count)
    first, second = over_parts(lambda pairs: ObservedRows(count_pairs(*pairs)), [mixes, words])
    return first, second


def _learned(rows: ObservedRows, prior: Prior, symmetric: bool) -> Prior:
    for _ in range(_MINKA_STEPS):
        prior = np.clip(rows.minka(prior), SMALLEST, LARGEST)
        prior = np.full(len(prior), prior.mean()) if symmetric else prior
    return prior
