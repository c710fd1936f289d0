"""A corpus in mini-batches of subtrees. Only the nodes of one batch are ever read."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from jaxtyping import Int

from hiertopics.data.corpus import Corpus
from hiertopics.data.level import MISSING, Level
from hiertopics.inference.plan import Plan
from hiertopics.padding import bucket

#: A batch is this many runs of adjacent subtrees, so that a sorted corpus does not bias it.
_RUNS = 32


class Batch(NamedTuple):
    """Empty nodes pad every level to a round size, so that batches share compiled code."""

    corpus: Corpus
    rows: dict[int, Int[np.ndarray, " nodes"]]  # per level, the nodes' rows in the whole corpus
    share: float  # of all leaves


def independent_level(plan: Plan) -> int:
    """The deepest level whose subtrees share nothing but global rows, or else the outermost."""

    def highest_tie(level: int) -> int:
        if plan.has_local_rows(level):
            return plan.owner_levels[level]
        return level - plan.wirings[level].has_carry

    return max(min(map(highest_tie, plan.wirings)), 0)


@dataclass(frozen=True, eq=False)
class Batches:
    corpus: Corpus
    level: int
    count: int

    @classmethod
    def of(cls, plan: Plan, leaves: int) -> "Batches":
        """Of about that many leaves each."""
        level, corpus = independent_level(plan), plan.corpus
        return cls(
            corpus, level, min(max(round(len(corpus.tree[-1]) / leaves), 1), corpus.size(level))
        )

    def epoch(self, rng: np.random.Generator) -> Iterator[Batch]:
        runs = rng.permutation(len(self._bounds[self.level]) - 1)
        return (self._batch(np.sort(own)) for own in np.array_split(runs, self.count) if len(own))

    def sample(self, rng: np.random.Generator, batches: int) -> Batch:
        """That many batches as one, with some nodes of every known state, to number the states."""
        starts = self._bounds[self.level]
        runs = [rng.permutation(len(starts) - 1)[: batches * _RUNS]]
        for level, nodes in enumerate(self.corpus.tree):
            for state in [] if nodes.known is None else np.unique(nodes.known[nodes.known >= 0]):
                rows = np.flatnonzero(nodes.known == state)[:_RUNS]
                runs.append(np.searchsorted(self._bounds[level], rows, side="right") - 1)
        return self._batch(np.unique(np.concatenate(runs)))

    @cached_property
    def _bounds(self) -> dict[int, Int[np.ndarray, " runs+1"]]:
        """Per level, the rows at which the runs start. Runs have about equally many leaves."""
        tree = self.corpus.tree
        starts = np.linspace(0, len(tree[-1]), self.count * _RUNS, endpoint=False).astype(np.int32)
        for below in tree[: self.level : -1]:
            starts = below.parents[starts]
        bounds = {self.level: np.unique([0, *starts, len(tree[self.level])])}
        for level in range(self.level + 1, len(tree)):
            bounds[level] = np.searchsorted(tree[level].parents, bounds[level - 1].astype(np.int32))
        return bounds

    def _batch(self, runs: Int[np.ndarray, " runs"]) -> Batch:
        tree = [Level.without_symbols(np.zeros(1, np.int32))] * self.level
        rows: dict[int, np.ndarray] = {}
        for number, bounds in self._bounds.items():
            whole, sizes = self.corpus.tree[number], np.diff(bounds)[runs]
            rows[number] = own = np.concatenate([np.arange(*bounds[run : run + 2]) for run in runs])
            # The same size for most batches, and always a last node to hold the padding below.
            padding = (
                0,
                max(bucket(len(whole) // self.count * 9 // 8), bucket(len(own) + 1)) - len(own),
            )
            parents = np.zeros(len(own) + padding[1], np.int32)
            if number > self.level:
                above = self._bounds[number - 1]
                firsts = np.cumsum(np.diff(above)[runs]) - np.diff(above)[runs]
                parents += len(tree[-1]) - 1
                parents[: len(own)] = whole.parents[own] + np.repeat(firsts - above[runs], sizes)
            symbols = np.pad(whole.symbols[own], padding, constant_values=MISSING)
            known = (
                None
                if whole.known is None
                else np.pad(whole.known[own], padding, constant_values=MISSING)
            )
            tree.append(Level(parents, symbols, whole.vocabulary, labels=whole.labels, known=known))
        share = len(rows[len(tree) - 1]) / len(self.corpus.tree[-1])
        return Batch(Corpus(self.corpus.levels, tuple(tree)), rows, share)
