"""Segmentation: the longest phrase at the current position, from left to right."""

import numpy as np
import pandas as pd
import scipy.sparse
from jaxtyping import Int
from scipy.sparse.csgraph import breadth_first_order

from hiertopics.phrases.stream import BREAK, Found
from hiertopics.phrases.suffixes import Suffixes

NO_PHRASE = -1
Words = Int[np.ndarray, " tokens"]


def longest_matches(words: Words, spelled: Words, phrases: Found) -> Int[np.ndarray, " tokens"]:
    """The longest phrase that starts at each token. The phrases' starts point into `spelled`."""
    matches = np.full(len(words), NO_PHRASE)
    if not len(phrases.starts):
        return matches
    # Few neighbours are also neighbours in a phrase, and only those need sorting.
    linked = pd.Index(_pairs(words)).isin(_pairs(spelled))
    places = np.flatnonzero(linked | np.roll(linked, 1))
    is_cut = np.append(np.diff(places) > 1, True)[: len(places)]
    packed = np.arange(len(places)) + np.cumsum(is_cut) - is_cut + len(spelled)
    both = np.full(len(spelled) + len(places) + is_cut.sum(), BREAK, np.int32)
    both[: len(spelled)], both[packed] = spelled, words[places]

    suffixes = Suffixes(both)
    ranks = np.empty(len(both), np.int64)
    ranks[suffixes.starts] = np.arange(len(both))
    first, end = suffixes.ranks_sharing(ranks[phrases.starts], phrases.lengths)
    matches[places] = _innermost(first, end, phrases.lengths, len(both))[ranks[packed]]
    return matches


def greedy_starts(lengths: Int[np.ndarray, " tokens"]) -> Int[np.ndarray, " segments"]:
    """The tokens reached from the first, when each leads to the one `lengths` further on."""
    size = len(lengths)
    edges = np.minimum(np.arange(size + 2, dtype=np.int32), size)
    targets = (np.arange(size) + lengths).astype(np.int32)
    jumps = scipy.sparse.csr_array((np.ones(size), targets, edges), (size + 1, size + 1))
    return breadth_first_order(jumps, 0, return_predecessors=False)[:-1]


def _pairs(words: Words) -> Int[np.ndarray, " tokens"]:
    return (words.astype(np.int64) << 32) + np.roll(words, -1)


def _innermost(
    first: Int[np.ndarray, " ranges"],
    end: Int[np.ndarray, " ranges"],
    lengths: Int[np.ndarray, " ranges"],
    size: int,
) -> Int[np.ndarray, " size"]:
    """The innermost of some nested ranges at each place: the last that opened at that depth."""
    by_opening = np.lexsort((lengths, first))
    opened = first[by_opening]
    opens, closes = (np.bincount(places, minlength=size + 1) for places in (first, end))
    depths = np.arange(1, len(first) + 1) - np.cumsum(closes)[opened]
    keys = depths * (size + 1) + opened
    by_key = np.argsort(keys)

    changes = np.append(0, np.flatnonzero(opens + closes))
    depth = np.cumsum(opens - closes)[changes]
    last = np.searchsorted(keys[by_key], depth * (size + 1) + changes, side="right") - 1
    innermost = np.where(depth > 0, by_opening[by_key[last]], NO_PHRASE)
    return np.repeat(innermost, np.diff(changes, append=size))
