"""Joining a table of facts about the nodes."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Int, Shaped

from hiertopics.data.level import MISSING
from hiertopics.data.table.columns import Column, Table
from hiertopics.data.table.controls import Controls
from hiertopics.data.table.spelling import format_key
from hiertopics.errors import InputError

Keys = Shaped[np.ndarray, "rows columns"]


class Join(NamedTuple):
    key_name: str
    keys: Keys  # of the data's rows
    found: Int[np.ndarray, " rows"]  # each one's row of `facts`, or MISSING
    facts: pd.DataFrame  # the columns that the data lacks

    @classmethod
    def match(
        cls, table: Table, keys: Keys, metadata: Table, their_keys: Keys, key_name: str
    ) -> Join:
        is_usable = (their_keys != "").all(axis=1) & ~metadata.frame.astype(str).duplicated()
        index = pd.MultiIndex.from_arrays(list(their_keys[is_usable].T))
        if index.has_duplicates:
            twice = ", ".join(map(str, index[index.duplicated()][0]))
            raise InputError(f"the metadata has different rows for the {key_name} {twice}")
        found = index.get_indexer(pd.MultiIndex.from_arrays(list(keys.T)))
        new = [index for index, name in enumerate(metadata.names) if name not in table]
        facts = metadata.frame.iloc[np.flatnonzero(is_usable), new].reset_index(drop=True)
        return cls(key_name, keys, found, facts)

    def take(self, rows: Int[np.ndarray, " chosen"]) -> Join:
        return self._replace(keys=self.keys[rows], found=self.found[rows])

    def get_columns(self) -> pd.DataFrame:
        if (self.found == MISSING).all():
            example = ", ".join(self.keys[0])
            raise InputError(
                f"no {self.key_name} of the metadata matches the data's, such as {example!r}"
            )
        return self.facts.reindex(self.found).reset_index(drop=True)

    def describe(self) -> str:
        unused = len(self.facts) - len(np.unique(self.found[self.found != MISSING]))
        return (
            f"Joined the metadata by {self.key_name}: {np.sum(self.found == MISSING):,} of the "
            f"data's rows have none, and {unused:,} of its own are not used."
        )


def join_by_columns(table: Table, metadata: Table, controls: Controls) -> Join:
    """By `join_on`, or else by all shared columns. It is an error if the ids alone match more."""

    def match(names: list[str]) -> Join:
        ours, theirs = (
            np.column_stack([format_keys(t[n]) for n in names]) for t in (table, metadata)
        )
        return Join.match(table, ours, metadata, theirs, " and ".join(names))

    shared = [*controls.join_on] or [name for name in metadata.names if name in table]
    if not shared:
        raise InputError(
            f"the metadata has none of the columns {', '.join(table.names)} to be joined by; "
            f"its columns are {', '.join(metadata.names)}"
        )
    join = match(shared)
    levels = {
        table.find_index(column) for _, column in controls.columns_by_level if column in table
    }
    ids = [name for name in shared if table.find_index(name) in levels]
    ids = (
        ids
        or [
            name
            for name in shared
            if not metadata.frame.iloc[:, metadata.find_index(name)].duplicated().any()
        ][:1]
    )
    if controls.join_on or len(ids) in (0, len(shared)):
        return join
    try:
        lost = (match(ids).found != MISSING) & (join.found == MISSING)
    except InputError:  # the ids alone identify no row
        return join
    if lost.any():
        raise InputError(
            f"the metadata cannot be decided for data row {table.sources[lost.argmax()] + 1:,}: it "
            f"matches by {' and '.join(ids)}, but not by {join.key_name}. Name the columns to join "
            f"by, as in join_on={ids} or --join-on {','.join(ids)}"
        )
    return join


def format_keys(column: Column) -> Shaped[np.ndarray, " rows"]:
    """Ids as text. Missing ones are empty."""
    ids = column.as_ids()
    return np.array([*map(format_key, ids.cells), ""], object)[ids.codes]
