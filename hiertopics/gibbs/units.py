"""What the sampler sees of a corpus, and the counts that topics give."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Int

from hiertopics.data.corpus import Corpus
from hiertopics.data.level import MISSING


class Tally(NamedTuple):
    documents: Int[np.ndarray, "documents topics"]  # of units
    words: Int[np.ndarray, "words topics"]


@dataclass(frozen=True, eq=False)
class Units:
    """Runs of words that get one topic each: single words, or phrases."""

    documents: Int[np.ndarray, " units"]
    sizes: Int[np.ndarray, " units"]
    words: Int[np.ndarray, " tokens"]
    document_count: int
    word_count: int

    @classmethod
    def of(cls, corpus: Corpus, document: int, unit: int) -> "Units":
        """The nodes of the level `unit` that have some symbol at or beneath them."""
        words, sizes = corpus.tree[-1].symbols, symbols_beneath(corpus, unit)
        documents = corpus.ancestors(unit, document)[sizes > 0]
        counts = corpus.size(document), len(corpus.vocabulary())
        return cls(documents, sizes[sizes > 0], words[words != MISSING], *counts)

    @cached_property
    def starts(self) -> Int[np.ndarray, " units"]:
        return np.cumsum(self.sizes) - self.sizes

    def renumbered(
        self,
        documents: Int[np.ndarray, " documents"],
        words: Int[np.ndarray, " words"],
        *counts: int,
    ) -> "Units":
        return Units(
            documents.astype(np.int32)[self.documents],
            self.sizes,
            words.astype(np.int32)[self.words],
            *counts,
        )

    def of_documents(self, chosen: Bool[np.ndarray, " documents"]) -> "Units":
        kept = chosen[self.documents]
        documents, words = (
            (np.cumsum(chosen) - 1)[self.documents[kept]],
            self.words[kept.repeat(self.sizes)],
        )
        return Units(documents, self.sizes[kept], words, int(chosen.sum()), self.word_count)

    def of_words(
        self, assigned: Int[np.ndarray, "*samples units"]
    ) -> Int[np.ndarray, "*samples tokens"]:
        """Each word's topic, which is its unit's."""
        return (
            assigned if len(self.words) == len(self.sizes) else assigned.repeat(self.sizes, axis=-1)
        )

    def tally(
        self, assigned: Int[np.ndarray, "*samples units"], topics: int, dtype: type = np.int64
    ) -> Tally:
        """The counts of one assignment, or their sum over several."""
        return Tally(
            by_topic(self.documents, assigned, (self.document_count, topics), dtype),
            by_topic(self.words, self.of_words(assigned), (self.word_count, topics), dtype),
        )


def symbols_beneath(corpus: Corpus, level: int) -> Int[np.ndarray, " nodes"]:
    owners = corpus.ancestors(len(corpus.levels) - 1, level)
    return np.bincount(owners[corpus.tree[-1].symbols != MISSING], minlength=corpus.size(level))


def by_topic(
    rows: Int[np.ndarray, " n"],
    assigned: Int[np.ndarray, "*samples n"],
    shape: tuple[int, int],
    dtype: type = np.int64,
) -> Int[np.ndarray, "rows topics"]:
    """How often each row meets each topic."""
    counts: np.ndarray = np.zeros(shape[0] * shape[1], dtype)
    offsets = rows.astype(np.int64) * shape[1]
    for sample in np.atleast_2d(assigned):
        np.add.at(counts, offsets + sample, dtype(1))
    return counts.reshape(shape)
