"""The rule of Suzuki et al. (2010), exactly, for phrases of any length."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Int

from hiertopics.data.corpus import Corpus
from hiertopics.errors import InputError, positive_number, whole_number
from hiertopics.phrases.stream import BREAK, Found, Stream
from hiertopics.phrases.suffixes import Suffixes


@dataclass(frozen=True)
class BranchingRule:
    """s is a phrase when f(s) > delta, and f(s x) < gamma f(s) for every word x.

    f counts all occurrences among the leaves, overlapping ones too. The score is
    1 - max f(s x) / f(s).
    """

    delta: int = 1
    gamma: float = 0.9

    def __post_init__(self) -> None:
        object.__setattr__(self, "delta", whole_number(self.delta, "delta", minimum=0))
        object.__setattr__(self, "gamma", positive_number(self.gamma, "gamma"))
        if self.gamma > 1:
            raise InputError(f"gamma must be at most 1, not {self.gamma}")

    def stream(self, corpus: Corpus) -> Stream:
        return Stream.of_leaves(corpus)

    def find(self, stream: Stream) -> Found:
        """As gamma is at most 1, a phrase is a node of the suffix tree: a fork or a leaf."""
        words = stream.words
        suffixes = Suffixes(words)
        room = _words_until_break(words)[suffixes.starts]
        np.minimum(suffixes.shared[:-1], room, out=suffixes.shared[:-1])
        parts = [self._forks(suffixes, room)]
        if self.delta == 0:
            parts.append(_seen_once(suffixes, room))
        return Found.joined(parts)

    def _forks(self, suffixes: Suffixes, room: Int[np.ndarray, " ranks"]) -> Found:
        shared = suffixes.shared
        # A fork of depth d lies wherever two neighbours share just d words.
        places = np.flatnonzero((shared[1:] >= 2) & (shared[1:] != shared[:-1])) + 1
        first, end = suffixes.ranks_sharing(places, shared[places])
        _, one, fork_of = np.unique(
            first * len(shared) + end, return_index=True, return_inverse=True
        )
        first, end, depth = first[one], end[one], shared[places[one]]
        count = end - first

        # Breaks sort first, so if any occurrence is followed by a word, the last one is.
        most_followed = (room[end - 1] > depth).astype(count.dtype)
        parent_place = np.where(shared[first] >= shared[end], first, end)
        child = np.flatnonzero(shared[parent_place] >= 2)
        parent = fork_of[np.searchsorted(places, parent_place[child], side="right") - 1]
        np.maximum.at(most_followed, parent, count[child])

        share = most_followed / count
        forks = Found(suffixes.starts[first], depth, count, 1 - share)
        return forks.take((count > self.delta) & (share < self.gamma))


def _seen_once(suffixes: Suffixes, room: Int[np.ndarray, " ranks"]) -> Found:
    """A sequence that occurs once is a phrase only if no word follows it."""
    shared: np.ndarray = np.maximum(suffixes.shared[:-1], suffixes.shared[1:])
    alone = (room > shared) & (room > 1)
    ones = np.ones(np.count_nonzero(alone), int)
    return Found(suffixes.starts[alone], room[alone], ones, ones.astype(float))


def _words_until_break(words: Int[np.ndarray, " tokens"]) -> Int[np.ndarray, " tokens"]:
    breaks = np.flatnonzero(words == BREAK)
    return (np.repeat(breaks, np.diff(breaks, prepend=-1)) - np.arange(len(words))).astype(np.int32)
