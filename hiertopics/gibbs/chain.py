"""One Markov chain over the topics of some units."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float, Int

from hiertopics.devices import check_room, current_device, tuning
from hiertopics.errors import InputError
from hiertopics.gibbs.candidates import TopicList
from hiertopics.gibbs.kernel import Priors, grid, sweep
from hiertopics.gibbs.lanes import Lanes, Places, arrange, fill, lane_count
from hiertopics.gibbs.partition import Partition
from hiertopics.gibbs.units import Units
from hiertopics.padding import bucket
from hiertopics.runtime import kernel, over_parts, to_device

Alpha = Float[np.ndarray, " topics"]
#: The warm-up's priors start at these shares of an average count, if that is above their own value.
_FIRST_ALPHA, _FIRST_BETA = 0.1, 0.3
#: It pushes word counts away from their running average, which keeps this much of its past.
_MOMENTUM, _MEMORY = 0.55, 0.6
#: Documents of this length get half the push: little in them holds a word back, so it overshoots.
_SHORT = 5


@dataclass
class _Block:
    """Units from one part of the documents, with their current topics."""

    part: int
    places: Places
    lanes: Lanes
    assigned: Int[Array, "steps lanes"]
    list_indices: tuple[Int[Array, "steps lanes"], ...] = ()


class Chain:
    """Starts from `start`, or at random. With one lane, a sweep is the sequential algorithm."""

    def __init__(
        self,
        units: Units,
        topics: int,
        seed: int | Sequence[int],
        lanes: int | None = None,
        start: Int[np.ndarray, " units"] | None = None,
    ) -> None:
        self._units, self._topics, self._grid = units, topics, grid(topics)
        self._partition = Partition.of(
            units, parts=1 if lanes == 1 or not tuning().is_host else None
        )
        self.rng = np.random.default_rng(seed)
        start = self.rng.integers(topics, size=len(units.sizes)) if start is None else start
        self._documents, self._words = self._tables(start)
        self._totals = to_device(np.concatenate(self._words).sum(axis=0, dtype=np.int32)[None])
        self._singles, self._phrases = self._blocks(start, lanes or lane_count(len(start), topics))
        #: Per part, the lists by document and those by word, once sweeps use candidates.
        self._lists: tuple[list[TopicList], ...] = ()

    def sweep(self, alpha: Alpha, beta: float) -> None:
        """With many topics, single words weigh a few candidates. The warm-up never does."""
        if self._topics >= tuning().many_topics and not self._phrases and not self._lists:
            self._build_lists()
        self._sweep_blocks(alpha, beta)

    def _sweep_blocks(self, alpha: Alpha, beta: float) -> None:
        priors, parts = Priors.of(alpha, beta, self._units.word_count), self._partition.parts
        for shift in range(parts if self._singles else 0):
            self._sweep_singles(priors, shift)
        if self._phrases:  # their words lie in any parts, so they take turns with the whole table
            words = jnp.concatenate(self._words)
            for block in self._phrases:
                words, self._totals = self._sweep_block(block, words, 0, priors, self._seed())
            self._words = jnp.split(words, parts)

    def warm_up(self, alpha: Alpha, beta: float, sweeps: int, heat: float = 1) -> Iterator[int]:
        """Sweeps that head for a good mode fast, and sample from no posterior.

        Priors shrink to their own values, and words go on moving the way they have been. It
        runs as it is iterated, and yields each sweep's number. `heat` scales the first priors.
        """
        units, per_topic = self._units, heat * len(self._units.sizes) / self._topics
        more_alpha = max(_FIRST_ALPHA * per_topic / units.document_count / alpha.mean(), 1)
        length = len(units.sizes) / units.document_count
        pull = length / (length + alpha.sum())  # how much a document says about its own words
        more_beta = max(_FIRST_BETA * pull * per_topic / units.word_count / beta, 1)
        momentum = np.array(_MOMENTUM * length / (length + _SHORT), np.float32)
        averages = to_device([np.array(words, np.float32) for words in self._words])
        pushes = to_device([np.zeros(words.shape, np.int32) for words in self._words])
        for done, left in enumerate(np.linspace(1, 0, sweeps, endpoint=False), start=1):
            parts = list(zip(self._words, pushes, averages, strict=True))
            pushed = over_parts(lambda part: _pushed(*part, momentum), parts)
            self._words, pushes, averages = map(list, zip(*pushed, strict=True))
            self._sweep_blocks(alpha * more_alpha**left, beta * more_beta**left)
            yield done
        self._words = to_device(list(map(np.subtract, self._words, pushes, strict=True)))

    def assignment(self) -> Int[np.ndarray, " units"]:
        topics = np.empty(len(self._units.sizes) + 1, np.min_scalar_type(self._topics))
        for block in self._singles + self._phrases:
            topics[block.places] = block.assigned
        return topics[:-1]

    def _sweep_singles(self, priors: Priors, shift: int) -> None:
        parts = self._partition.parts

        def run(job: tuple[int, np.ndarray]) -> Array:
            part, seed = job
            other = (part + shift) % parts
            block = self._singles[part * parts + other]
            self._words[other], totals = self._sweep_block(
                block, self._words[other], other, priors, seed
            )
            return totals

        totals = list(over_parts(run, [(part, self._seed()) for part in range(parts)]))
        self._totals = _merged(self._totals, totals) if parts > 1 else totals[0]

    def _sweep_block(
        self, block: _Block, words: Array, word_part: int, priors: Priors, seed: np.ndarray
    ) -> tuple[Array, Array]:
        sides = list(zip(self._lists, (block.part, word_part), strict=False))
        (self._documents[block.part], words, totals), lists, block.assigned = sweep(
            (self._documents[block.part], words),
            tuple(by_part[part] for by_part, part in sides),
            self._totals,
            block.assigned,
            block.lanes,
            block.list_indices,
            priors,
            seed,
        )
        for (by_part, part), listed in zip(sides, lists, strict=True):
            by_part[part] = listed
        return words, totals

    def _build_lists(self) -> None:
        (parts, documents, words, _), topics = self._partition, self.assignment()
        for deal, items in ((documents, self._units.documents), (words, self._units.words)):
            members = [np.flatnonzero(deal.part[items] == part) for part in range(parts)]
            shape = deal.rows, bucket(max(map(len, members)) + 1)
            indices, by_part = np.full(len(topics) + 1, shape[1] - 1, np.int32), []
            for units in members:
                listed, indices[units] = TopicList.build(
                    deal.row[items[units]], topics[units], shape
                )
                by_part.append(to_device(listed))
            self._lists += (by_part,)
            for block in self._singles:
                block.list_indices += (to_device(indices[block.places]),)

    def _seed(self) -> np.ndarray:
        return np.array(self.rng.integers(2**64, dtype=np.uint64))

    def _tables(self, start: Int[np.ndarray, " units"]) -> Iterator[list[Array]]:
        """The counts of documents and of words, each in its parts."""
        (parts, documents, words, _), cells = self._partition, math.prod(self._grid)
        if (most := parts * max(documents.rows, words.rows) * cells) >= 2**31:
            raise InputError(f"{self._topics} topics need a table of {most:,} counts, over 2^31")
        needed = 16 * parts * (documents.rows + words.rows) * cells + 40 * len(start)
        check_room(needed, f"{self._topics} topics", "use fewer", current_device())
        stacked = self._units.renumbered(
            documents.stacked, words.stacked, parts * documents.rows, parts * words.rows
        )
        for table in stacked.tally(start, cells, np.int32):
            yield [jnp.array(part) for part in np.split(table, parts)]

    def _blocks(
        self, start: Int[np.ndarray, " units"], lanes: int
    ) -> tuple[list[_Block], list[_Block]]:
        units, (parts, documents, words, singles) = self._units, self._partition

        def laid(groups: list[np.ndarray], seen: Units, lanes: int, width: int) -> list[_Block]:
            return [
                _Block(
                    number * parts // len(groups),
                    at,
                    to_device(fill(at, seen, width)),
                    jnp.array(start[at], jnp.int32),
                )
                for number, at in enumerate(arrange(groups, lanes))
            ]

        in_part = units.renumbered(documents.row, words.row, documents.rows - 1, words.rows - 1)
        in_all = units.renumbered(
            documents.row, words.stacked, documents.rows - 1, parts * words.rows - 1
        )
        phrases, exponents = [], np.frexp(units.sizes - 1)[1]
        for exponent in np.unique(exponents[exponents > 0]):
            members = np.flatnonzero(exponents == exponent)
            part = documents.part[units.documents[members]]
            groups = [members[part == number] for number in range(parts)]
            phrases += laid(groups, in_all, lanes >> exponent, 2**exponent)
        return laid(singles, in_part, lanes // parts, 1) if len(singles[0]) else [], phrases


@kernel()
def _merged(before: Int[Array, "1 grid"], after: list[Int[Array, "1 grid"]]) -> Array:
    return before + sum(totals - before for totals in after)


@kernel(donate=("pushed", "last_push", "average"))
def _pushed(
    pushed: Int[Array, "words grid"],
    last_push: Int[Array, "words grid"],
    average: Float[Array, "words grid"],
    momentum: Float[np.ndarray, ""],
) -> tuple[Array, Array, Array]:
    counts = pushed - last_push
    trend = counts - average
    push = (momentum * trend).astype(jnp.int32)
    return counts + push, push, average + (1 - _MEMORY) * trend
