"""A suffix array, which does the job of a suffix tree in a few flat arrays."""

import numpy as np
from jaxtyping import Int
from pydivsufsort import divsufsort, kasai

Numbers = Int[np.ndarray, " queries"]


class Suffixes:
    """The sorted suffixes of some words. All that start alike have adjacent *ranks*."""

    def __init__(self, words: Int[np.ndarray, " tokens"]) -> None:
        #: Where the suffix of each rank starts.
        self.starts = divsufsort(words)
        #: How many words each rank shares with the one before. The first and an extra last are 0.
        self.shared = np.concatenate([[0], kasai(words, self.starts)], dtype=self.starts.dtype)

    def ranks_sharing(self, ranks: Numbers, lengths: Numbers) -> tuple[Numbers, Numbers]:
        """The range of ranks whose first `lengths` words are those of `ranks`."""
        last = len(self.starts)
        first = last - _next_below(self.shared[::-1], last - ranks, lengths)
        return first, _next_below(self.shared, ranks + 1, lengths)


def _next_below(values: Int[np.ndarray, " n"], starts: Numbers, limits: Numbers) -> Numbers:
    """The first place from each start whose value is below its limit. The last value is below all.

    What is not found in two looks is sought among the minima of pairs, so this recurses log n deep.
    """
    found = starts + (values[starts] >= limits)
    if len(far := np.flatnonzero(values[found] >= limits)):
        padded = np.append(values, values[-1:]) if len(values) % 2 else values
        limits = limits[far]
        pair = 2 * _next_below(np.minimum(padded[::2], padded[1::2]), starts[far] // 2 + 1, limits)
        found[far] = pair + (values[pair] >= limits)
    return found
