"""The default rule: words that hold together, and stand free of what surrounds them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int
from scipy.special import xlogy

from hiertopics.data.corpus import Corpus
from hiertopics.data.level import Symbol
from hiertopics.data.text.stop_words import CONNECTORS, ENGLISH, LISTS, list_languages
from hiertopics.errors import whole_number
from hiertopics.phrases.stream import BREAK, Found, Stream

#: A phrase has at least this many different neighbours on each side. Every break counts as new.
_CONTEXTS = 3
#: If one word is beside it this often, it is a fragment of something longer.
_FRAGMENT = 0.7
#: The least normalised pointwise mutual information (Bouma, 2009) across any cut of a phrase.
_COHESION = 0.4
_NO_CONNECTORS = ENGLISH - CONNECTORS
Counts = Int[np.ndarray, " grams"]


class _Kind(IntEnum):
    """Only content words end a phrase, and only connectors join them unless there is a hyphen."""

    CONTENT, CONNECTOR, STOP, NUMBER = range(4)


class _Grams(NamedTuple):
    """Every occurrence of the frequent sequences of one length."""

    length: int
    starts: Int[np.ndarray, " occurrences"]
    ids: Int[np.ndarray, " occurrences"]
    #: Per shorter or equal length, the count of the sequence at each token, if it is frequent.
    counts: dict[int, Int[np.ndarray, " tokens"]]


@dataclass(frozen=True)
class CollocationRule:
    """Phrases of up to `longest` words. docs/phrases.md gives the tests that they pass.

    Repeated sentences count once. The score is the NPMI at the weakest cut, times the log count.
    """

    longest: int = 6

    def __post_init__(self) -> None:
        object.__setattr__(self, "longest", whole_number(self.longest, "longest", minimum=2))

    def stream(self, corpus: Corpus) -> Stream:
        return Stream.of_text(corpus)

    def find(self, stream: Stream) -> Found:
        words = np.where(_is_repeat(stream), BREAK, stream.words)
        stop_words = stream.stop_words
        # Of a list in another European language, any word may be a connector.
        others = (LISTS[name] for name in list_languages(stop_words) if name != "en")
        barred = _NO_CONNECTORS.difference(*others)
        kinds = np.array(
            [*(_kind(word, stop_words, barred) for word in stream.vocabulary), _Kind.STOP]
        )
        own, tied = kinds[words], stream.hyphenated
        may_open = (own == _Kind.CONTENT) & ~tied
        may_close = (own == _Kind.CONTENT) & ~np.roll(tied, -1)
        outsiders = np.cumsum((own >= _Kind.STOP) & ~tied)
        # As a neighbour, one number is like another: "pct coupon" is the tail of "7 pct coupon".
        neighbours = np.where(own == _Kind.NUMBER, np.argmax(kinds == _Kind.NUMBER), words)
        binds = (kinds == _Kind.CONTENT) | (kinds == _Kind.NUMBER)
        total = int(np.count_nonzero(words != BREAK))

        parts = []
        for grams in _frequent_grams(words, self.longest):
            first, last = grams.starts, grams.starts + grams.length - 1
            whole = may_open[first] & may_close[last] & (outsiders[first] == outsiders[last])
            parts.append(_tested(grams, whole, neighbours, binds, total))
        return Found.joined(parts)


def _kind(word: Symbol, stop_words: frozenset[str], barred: frozenset[str]) -> _Kind:
    if not isinstance(word, str):
        return _Kind.CONTENT
    if word.lower() in stop_words:
        is_barred = word.lower() in barred or (word >= "\u3000" and word != "の")
        return _Kind.STOP if is_barred else _Kind.CONNECTOR
    return _Kind.CONTENT if word.strip("0123456789.,") else _Kind.NUMBER


def _is_repeat(stream: Stream) -> Bool[np.ndarray, " tokens"]:
    """Whether each token lies in a sentence whose words were seen before, by a 64-bit hash."""
    bounds = np.concatenate([[0], stream.starts[1:]]).astype(int)
    sizes = np.diff(bounds, append=len(stream.words))
    positions = np.arange(len(stream.words)) - np.repeat(bounds, sizes)
    hashes = pd.util.hash_array((positions << 32) + stream.words) * (stream.words != BREAK)
    return np.repeat(pd.Index(np.add.reduceat(hashes, bounds)).duplicated(), sizes)


def _frequent_grams(words: Int[np.ndarray, " tokens"], longest: int) -> Iterator[_Grams]:
    """A sequence can be frequent only if it is so without its first word, and without its last."""
    frequency = np.bincount(words + 1).astype(np.int32)
    frequency[0] = 0
    counts = {1: frequency[words + 1]}
    starts = np.flatnonzero(counts[1] >= _CONTEXTS)
    ids = words[starts].astype(np.int64)
    for length in range(2, longest + 1):
        possible = counts[length - 1][starts + 1] >= _CONTEXTS
        starts = starts[possible]
        ids = pd.factorize(ids[possible] * len(frequency) + words[starts + length - 1])[0]
        count = np.bincount(ids)[ids]
        frequent = count >= _CONTEXTS
        starts, ids = starts[frequent], ids[frequent]
        counts[length] = np.zeros(len(words), np.int32)
        counts[length][starts] = count[frequent]
        yield _Grams(length, starts, ids, counts)


def _tested(
    grams: _Grams,
    whole: Bool[np.ndarray, " occurrences"],
    words: Int[np.ndarray, " tokens"],
    binds: Bool[np.ndarray, " words+1"],
    total: int,
) -> Found:
    """The sequences that pass, judged by their `whole` occurrences."""
    length, counts, starts = grams.length, grams.counts, grams.starts[whole]
    ids, distinct = pd.factorize(grams.ids[whole])
    example = np.empty(len(distinct), np.int64)
    example[ids] = starts
    count = np.bincount(ids, minlength=len(distinct))

    cuts = [(counts[n][example], counts[length - n][example + n]) for n in range(1, length)]
    surprise, cohesion = _weakest_cut(count, cuts, total)
    # Chance alone gives G above 2 log N less than once in N tries.
    passed = (surprise > 2 * np.log(max(total, 1))) & (cohesion >= _COHESION)
    starts, ids = starts[passed[ids]], ids[passed[ids]]
    for neighbours in (words[starts - 1], words[starts + length]):
        variety, commonest = _neighbourhood(ids, neighbours, binds, len(count))
        passed &= (variety >= _CONTEXTS) & (commonest < _FRAGMENT * count)
    return Found(example, np.full(len(count), length), count, cohesion * np.log(count)).take(passed)


def _weakest_cut(
    together: Counts, cuts: Sequence[tuple[Counts, Counts]], total: int
) -> tuple[Float[np.ndarray, " grams"], Float[np.ndarray, " grams"]]:
    """The least G (Dunning, 1993) and the least NPMI between the two sides of a cut."""
    left, right = np.moveaxis(np.array(cuts, float), 1, 0)
    neither = np.maximum(total - left - right + together, 0)
    cells = (together, left - together, right - together, neither, total)
    margins = (left, right, total - left, total - right)
    g = 2 * (sum(xlogy(n, n) for n in cells) - sum(xlogy(n, n) for n in margins))
    npmi = np.log(together * total / (left * right)) / np.log(total / together)
    return np.min(g, axis=0), npmi.min(axis=0)


def _neighbourhood(
    ids: Int[np.ndarray, " occurrences"],
    neighbours: Int[np.ndarray, " occurrences"],
    binds: Bool[np.ndarray, " words+1"],
    grams: int,
) -> tuple[Counts, Counts]:
    """How many different neighbours there are (Feng et al., 2004), and the top one's count."""
    pairs, repeats = np.unique(ids * len(binds) + neighbours % len(binds), return_counts=True)
    gram, word = np.divmod(pairs, len(binds))
    variety = np.bincount(gram, np.where(word == len(binds) - 1, repeats, 1), grams)
    commonest = np.zeros(grams, np.int64)
    np.maximum.at(commonest, gram, repeats * binds[word])
    return variety, commonest
