"""Rows into nodes: who shares a parent, and in what order siblings stand."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Int

from hiertopics.data.level import MISSING

_SAMPLE = 10_000
PerRow = Int[np.ndarray, " rows"]


class Nodes(NamedTuple):
    """One level, with its nodes numbered in their final order."""

    of_row: PerRow
    first_row: Int[np.ndarray, " nodes"]
    parents: Int[np.ndarray, " nodes"]

    def agree_on(self, codes: PerRow) -> bool:
        """Whether all the rows of each node have the same code."""
        own = codes[self.first_row]
        parts = slice(_SAMPLE), slice(None)  # most columns that differ do so early
        return all(np.array_equal(own.take(self.of_row[rows]), codes[rows]) for rows in parts)


def group(ids: Sequence[PerRow | None], ranks: Sequence[PerRow | None], rows: int) -> list[Nodes]:
    """A level for each of `ids`, where None makes a node of every row.

    An id counts within its parent. Siblings stand by their lowest rank, then as they first appear.
    """
    levels, above = [], np.zeros(rows, np.int64)
    for key, rank in zip(_keys(ids, rows), ranks, strict=True):
        node = first_row = np.arange(rows)
        if key is not None:
            node = pd.factorize(above * (key.max() + 1) + key)[0]
            first_row = np.flatnonzero(np.diff(np.maximum.accumulate(node), prepend=-1))
        lowest = np.zeros(len(first_row), np.int64)
        if rank is not None:
            lowest += rows
            np.minimum.at(lowest, node, rank)
        order = np.argsort(above[first_row] * (rows + 1) + lowest, kind="stable")
        place = np.empty_like(order)
        place[order] = np.arange(len(order))
        levels.append(
            Nodes(place[node], first_row[order], above[first_row[order]].astype(np.int32))
        )
        above = levels[-1].of_row
    return levels


def _keys(ids: Sequence[PerRow | None], rows: int) -> list[PerRow | None]:
    """A missing id never merges: it becomes the key of the child, which so gets its own parent."""
    keys: list[PerRow | None] = []
    below = np.arange(rows)
    for codes in reversed(ids):
        if codes is not None:
            below = np.where(codes == MISSING, codes.max() + 1 + below, codes)
        keys.append(None if codes is None else below)
    return keys[::-1]
