"""Topics fitted to a corpus that was cut into phrases."""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from jaxtyping import Bool, Int

from hiertopics.data.alignment import NewData
from hiertopics.data.corpus import Corpus
from hiertopics.data.level import Symbol
from hiertopics.errors import whole_number
from hiertopics.gibbs.units import by_topic
from hiertopics.inference.answers import Prediction
from hiertopics.inference.prediction import HeldOut
from hiertopics.phrases.lexicon import Phrases, Segments
from hiertopics.topics.fit import TopicFit
from hiertopics.topics.layout import align_leaves
from hiertopics.topics.quality import most_typical

PHRASE_LEVEL = "phrase"
_SPELLINGS_COMPARED = 50


@dataclass(frozen=True, eq=False, repr=False)
class PhraseFit(TopicFit):
    """`corpus` is `source` with a level of phrases above its words, or with phrases as leaves."""

    source: Corpus
    phrases: Phrases
    #: Those of `source`, if they are at hand. A saved fit finds them again.
    _cut: Segments | None = None

    def top_symbols(self, count: int = 10, relevance: float | None = None) -> list[list[Symbol]]:
        """The phrases and words most typical of each topic, or with `relevance` its leaves."""
        if relevance is not None:
            return super().top_symbols(count, relevance)
        return self._named(self._most_typical(self._segments.lengths > 0, count))

    def top_words(self, count: int = 10) -> list[list[Symbol]]:
        """The words most typical of each topic where they stand alone."""
        return self._named(self._most_typical(self._segments.lengths == 1, count))

    def top_phrases(self, count: int = 10) -> list[list[str]]:
        """The phrases of two or more words most typical of each topic, as most often written."""
        ranked = self._most_typical(self._segments.lengths > 1, count)
        written = self._as_written(np.concatenate(ranked))
        return [[written[symbol] for symbol in symbols] for symbols in ranked]

    def transform(self, new: NewData) -> Prediction:
        """The topics of new documents, cut into the same phrases."""
        words, unknown = align_leaves(new, self.source)
        found = self._predicted(*self._in_phrases(words, unknown))
        return replace(found, source=words if self.has_phrase_level else None)

    def score(self, new: NewData, hide: float = 0.1, seed: int = 0) -> float:
        """As for words. They are hidden before phrases are sought, as a phrase gives them away."""
        if not self.has_phrase_level:
            return super().score(new, hide, seed)
        held_out = HeldOut.of(*align_leaves(new, self.source), hide, seed)
        return self._score(held_out.regrouped(self._segmented))

    @property
    def has_phrase_level(self) -> bool:
        return len(self.corpus.levels) > len(self.source.levels)

    def _segmented(self, corpus: Corpus) -> Corpus:
        return self.phrases.segment(corpus, PHRASE_LEVEL if self.has_phrase_level else None)

    def _aligned(self, new: NewData) -> tuple[Corpus, dict[str, int]]:
        return self._in_phrases(*align_leaves(new, self.source))

    def _in_phrases(
        self, words: Corpus, unknown_words: dict[str, int]
    ) -> tuple[Corpus, dict[str, int]]:
        corpus, unknown_phrases = super()._aligned(self._segmented(words))
        return corpus, dict(Counter(unknown_words) + Counter(unknown_phrases))

    @cached_property
    def _segments(self) -> Segments:
        return self._cut or self.phrases.segments(self.source)

    @cached_property
    def _segment_counts(self) -> Int[np.ndarray, "symbols topics"]:
        level = self._segments.level
        shape = len(level.vocabulary), self.model.topics
        return by_topic(level.symbols[self._layout.rows], self.run.samples, shape)

    def _most_typical(
        self, eligible: Bool[np.ndarray, " symbols"], count: int
    ) -> list[Int[np.ndarray, " _"]]:
        counts = self._segment_counts
        shares, chosen = counts.sum(axis=0) / counts.sum(), np.flatnonzero(eligible)
        ranked = most_typical(counts[chosen], shares, whole_number(count, "count"))
        return [chosen[rows] for rows in ranked]

    def _named(self, ranked: list[Int[np.ndarray, " _"]]) -> list[list[Symbol]]:
        names = dict(enumerate(self._segments.level.vocabulary))
        if (text := self.source.text) and text.tokenizer == "ja":
            names = {symbol: str(name).replace(" ", "") for symbol, name in names.items()}
        labels = dict(zip(self.source.vocabulary(), self.source.labels(), strict=True))
        return [[labels.get(names[symbol], names[symbol]) for symbol in row] for row in ranked]

    def _as_written(self, symbols: Int[np.ndarray, " chosen"]) -> dict[int, str]:
        segments, text = self._segments, self.source.text
        if text is None:
            return {symbol: str(segments.level.vocabulary[symbol]) for symbol in symbols}
        seen: defaultdict[int, list[str]] = defaultdict(list)
        for row in np.flatnonzero(np.isin(segments.level.symbols, symbols)):
            if len(spellings := seen[segments.level.symbols[row]]) < _SPELLINGS_COMPARED:
                spellings.append(text.words_as_written(*segments.spans[row]))
        return {symbol: Counter(found).most_common(1)[0][0] for symbol, found in seen.items()}
