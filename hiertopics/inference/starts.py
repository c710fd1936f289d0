"""Where a fit can start. Every start is a guess at the emissions, so it suits any blocks."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import replace
from itertools import count

import numpy as np

from hiertopics.blocks.structure import ROOT
from hiertopics.data.corpus import Corpus
from hiertopics.gibbs.start import warming_chain
from hiertopics.gibbs.units import Units
from hiertopics.inference.dirichlet import Prior
from hiertopics.inference.merging import merger
from hiertopics.inference.numbering import numbered
from hiertopics.inference.plan import Plan
from hiertopics.inference.polish import Counts
from hiertopics.inference.variational import FIRST_ALPHA, FIRST_BETA, Key, State, initial_state

#: With fewer symbols, random starts cost less than compiling the sampler.
_WORTH_SAMPLING = 50_000


def emissions_of(state: State) -> dict[int, Counts]:
    rows = state.rows.items()
    return {key.level: np.asarray(own.counts)[0] for key, own in rows if key.role == "emission"}


class Starts:
    """Starts for one plan. Each is another draw, from `seed` and the draws before it."""

    def __init__(
        self,
        plan: Plan,
        given: Mapping[Key, Prior],
        seed: int,
        sampled: dict[Hashable, Counts] | None = None,
    ) -> None:
        """`sampled` lets the fits of one corpus share what the Gibbs sampler found."""
        self._plan, self._given, self._seed = plan, given, seed
        self._known = {} if sampled is None else sampled
        self._rng, self._draws = np.random.default_rng(seed), count()

    def fresh(self, sweeps: int) -> Iterator[tuple[State, bool]]:
        """Ever more starts that owe nothing to other fits, and whether each is seeded."""
        for document in self._documents() if sweeps else [None]:
            yield self._sampled(document, sweeps), document is not None
        while True:
            yield self.like({}), False

    def like(self, emissions: Mapping[int, Counts]) -> State:
        """These emissions, merged or split to the plan's numbers of states. The rest is random."""
        state = initial_state(self._plan, self._given, self._seed, next(self._draws))
        rows = dict(state.rows)
        for level in self._plan.emitted:
            own = rows[Key("emission", level)]
            counts = self._resized(
                emissions.get(level, np.asarray(own.counts)[0]), own.counts.shape[1]
            )
            counts = numbered(counts, self._plan, level)
            rows[Key("emission", level)] = own._replace(counts=counts[None].astype(np.float32))
        return replace(state, rows=rows)

    def moved(self, state: State, attempt: int) -> State:
        """Merge the two states that are most alike, and split another (Ueda et al., 2000)."""
        emissions = emissions_of(state)
        level = max(emissions)
        if len(emissions[level]) > 1:
            emissions[level] = self._split(
                self._resized(emissions[level], len(emissions[level]) - 1), attempt
            )
        return self.like({level: emissions[level]})

    def _resized(self, counts: Counts, states: int) -> Counts:
        while len(counts) < states:
            counts = self._split(counts, 0)
        return merger(counts, states) @ counts

    def _split(self, counts: Counts, rank: int) -> Counts:
        """Deal the symbols of the state that is `rank`-th in size between it and a new one."""
        state = np.argsort(-counts.sum(axis=1), kind="stable")[rank % len(counts)]
        taken = counts[state] * self._rng.random(counts.shape[1])
        counts = np.vstack([counts, taken])
        counts[state] -= taken
        return counts

    def _documents(self) -> list[int | None]:
        """The levels within which a state's symbols may occur together, likeliest first."""
        plan, leaves = self._plan, len(self._plan.corpus.levels) - 1
        if leaves not in plan.emitted or plan.corpus.tree[-1].frequencies.sum() < _WORTH_SAMPLING:
            return [None]
        drawn = plan.sources[leaves]
        levels: list[int | None] = [
            n for n in (plan.owner_levels[drawn], drawn) if ROOT < n < leaves
        ]
        # A chain of leaves is after their order, which LDA cannot see.
        return [None, *levels] if drawn == leaves and plan.wirings[drawn].has_carry else levels

    def _sampled(self, document: int | None, sweeps: int) -> State:
        if document is None:
            return self.like({})
        plan, leaves = self._plan, len(self._plan.corpus.levels) - 1
        states = plan.wirings[plan.sources[leaves]].states
        if (key := (document, states, sweeps, self._seed)) not in self._known:
            self._known[key] = _topics(plan.corpus, *key)
        return self.like({leaves: self._known[key]})


def _topics(corpus: Corpus, document: int, states: int, sweeps: int, seed: int) -> Counts:
    """The word counts of LDA, by Gibbs sampling."""
    units = Units.of(corpus, document, len(corpus.levels) - 1)
    units = units.of_documents(np.bincount(units.documents) > 0)
    priors = np.full(states, FIRST_ALPHA), FIRST_BETA[0]
    chain, warming = warming_chain(units, priors, sweeps, [seed])
    list(warming)
    return units.tally(chain.assignment(), states).words.T.astype(np.float32)
