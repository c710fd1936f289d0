"""A corpus as one row of words, with a break wherever no phrase may cross."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from hiertopics.data.corpus import Corpus
from hiertopics.data.level import MISSING, Symbol
from hiertopics.data.text.stop_words import ENGLISH
from hiertopics.data.text.tokens import is_hyphenated

BREAK = MISSING


class Stream(NamedTuple):
    """The last token is always a break."""

    words: Int[np.ndarray, " tokens"]  # positions in the vocabulary, or BREAK
    vocabulary: tuple[Symbol, ...]
    starts: Int[np.ndarray, " parents"]  # the first token of each parent of leaves
    leaves: Int[np.ndarray, " leaves"]  # the token of each leaf
    hyphenated: Bool[np.ndarray, " tokens"]  # to the token before
    places: Int[np.ndarray, " tokens"]  # among the tokens of the text, if there is one
    stop_words: frozenset[str] = ENGLISH

    @classmethod
    def of_leaves(cls, corpus: Corpus) -> "Stream":
        level, parents = corpus.tree[-1], np.arange(corpus.size(len(corpus.levels) - 2))
        leaves = np.arange(len(level)) + level.parents
        words = np.full(len(level) + len(parents), BREAK, np.int32)
        words[leaves] = level.symbols
        starts = np.searchsorted(level.parents, parents) + parents
        places = np.zeros(len(words), np.int64)
        places[leaves] = corpus.text.leaves if corpus.text else 0
        return cls(words, level.vocabulary, starts, leaves, np.zeros(len(words), bool), places)

    @classmethod
    def of_text(cls, corpus: Corpus) -> "Stream":
        """With the punctuation and the dropped words, if the corpus was cut from text."""
        if (text := corpus.text) is None:
            return cls.of_leaves(corpus)
        words, vocabulary = text.words
        words = words.copy()
        words[text.leaves[corpus.tree[-1].symbols == MISSING]] = BREAK
        hyphenated = np.array([*map(is_hyphenated, text.tokens.spellings)])[text.tokens.codes]
        places = np.arange(len(words))
        return cls(words, vocabulary, text.starts, text.leaves, hyphenated, places, text.stop_words)


class Found(NamedTuple):
    """Phrases of two or more words, each as one place where it occurs."""

    starts: Int[np.ndarray, " phrases"]
    lengths: Int[np.ndarray, " phrases"]
    counts: Int[np.ndarray, " phrases"]
    scores: Float[np.ndarray, " phrases"]

    @classmethod
    def joined(cls, parts: "list[Found]") -> "Found":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, rows: np.ndarray) -> "Found":
        return Found(*(field[rows] for field in self))
