"""Documents and words dealt into parts, so that threads draw topics with no row in common.

In each round, every part of the documents meets another part of the words (Yan et al., 2009).
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Int

from hiertopics.devices import tuning
from hiertopics.gibbs.units import Units
from hiertopics.runtime import power_of_two

#: The sizes of corpus at which the number of parts doubles. The machine has no say.
_DOUBLINGS = (100_000, 3_000_000, 30_000_000)
#: Blocks are padded to one size. There are fewer parts if that would add more than this factor.
_MOST_PADDING = 1.25
#: On an accelerator, tables of fewer rows are padded to a power of two, and so share programs.
_FEW_ROWS = 1 << 16


class Deal(NamedTuple):
    """Where each item's counts lie. Every part ends with a spare row for padding."""

    part: Int[np.ndarray, " items"]
    row: Int[np.ndarray, " items"]
    rows: int  # per part, with the spare

    @classmethod
    def of(cls, sizes: Int[np.ndarray, " items"], parts: int) -> "Deal":
        """From the largest item down, to and fro, so that the parts come out even."""
        row, seat = np.divmod(np.argsort(np.argsort(-sizes, kind="stable")), parts)
        row_count = int(row.max()) + 2
        if not tuning().is_host and row_count < _FEW_ROWS:
            row_count = power_of_two(row_count)
        return cls(np.where(row % 2, parts - 1 - seat, seat), row, row_count)

    @property
    def stacked(self) -> Int[np.ndarray, " items"]:
        """Each item's row when the parts lie one after another."""
        return self.part * self.rows + self.row


class Partition(NamedTuple):
    parts: int
    documents: Deal
    words: Deal
    #: Per block, its single words. Block i * parts + j has documents of part i and words of part j.
    blocks: list[Int[np.ndarray, " _"]]

    @classmethod
    def of(cls, units: Units, parts: int | None = None) -> "Partition":
        singles = np.flatnonzero(units.sizes == 1)
        parts = parts or 2 ** int(np.searchsorted(_DOUBLINGS, len(singles)))
        own = units.documents[singles], units.words[units.starts[singles]]
        documents = Deal.of(np.bincount(own[0], minlength=units.document_count), parts)
        words = Deal.of(np.bincount(own[1], minlength=units.word_count), parts)
        block = (documents.part[own[0]] * parts + words.part[own[1]]).astype(np.uint8)
        sizes = np.bincount(block, minlength=parts**2)
        if sizes.max() > _MOST_PADDING * sizes.mean():
            return cls.of(units, parts // 2)
        blocks = np.split(singles[np.argsort(block, kind="stable")], np.cumsum(sizes)[:-1])
        return cls(parts, documents, words, blocks)
