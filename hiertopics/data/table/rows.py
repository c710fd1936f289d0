"""How often each row of a table counts, and where it stands in an order."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
from jaxtyping import Int

from hiertopics.data.level import MAX_NODES, MISSING
from hiertopics.data.table.columns import Column, Table
from hiertopics.data.table.values import THOUSANDS
from hiertopics.errors import InputError

_TIME = re.compile(r"\d\d?:\d\d(:\d\d(\.\d+)?)?")


def as_comparable(column: Column, dayfirst: bool | None) -> Column:
    if typed := column.comparable(dayfirst):
        return typed
    cells = pd.Series(column.cells, dtype=object).astype(str)
    unlike = cells[~cells.str.contains(r"\d")], cells[pd.to_numeric(cells, errors="coerce").isna()]
    odd = pd.concat([*unlike, cells]).iloc[0]
    raise InputError(
        f"the column {column.name!r} must hold all numbers or all dates, but it has {odd!r:.40}"
    )


def rank_rows(table: Table, name: str, dayfirst: bool | None) -> Int[np.ndarray, " rows"]:
    """By the order of the column's own type, or else by its numbers or dates."""
    values = table.frame.iloc[:, table.find_index(name)]
    if (
        isinstance(values.dtype, pd.DatetimeTZDtype | pd.PeriodDtype)
        or getattr(values.dtype, "ordered", False)
        or pd.api.types.infer_dtype(values) == "time"
    ):
        ranks = pd.factorize(values, sort=True)[0]
    else:
        column = table[name]
        if all(_TIME.fullmatch(str(cell)) for cell in column.cells):
            column = replace(column, cells=np.array([*map(_count_seconds, column.cells)]))
        column = as_comparable(column, dayfirst)
        ranks = np.append(np.unique(column.cells, return_inverse=True)[1], MISSING)[column.codes]
    if len(gaps := np.unique(table.sources[ranks == MISSING])):
        raise InputError(
            f"{name!r} gives an order, but is empty in data row {gaps[0] + 1:,} and {len(gaps):,} "
            f'in all. To leave them out, add where= or --where "{name} !="'
        )
    return ranks


def _count_seconds(time: str) -> float:
    return sum(float(part) * 60 ** (2 - index) for index, part in enumerate(time.split(":")))


def read_counts(table: Table, name: str) -> Int[np.ndarray, " rows"]:
    column = table[name]
    for cell in column.cells:
        if isinstance(cell, str) and THOUSANDS.fullmatch(cell) and cell.endswith(".000"):
            raise InputError(
                f"the count {cell!r} in {column.name!r} can be read in two ways, as {cell[:-4]} or "
                f"{cell.replace('.', '')}; write counts without a point"
            )
    counts = as_comparable(column, None).values().astype(float)
    is_bad = ~((counts >= 0) & (counts == np.floor(counts)))
    if is_bad.any():
        first = int(is_bad.argmax())
        cell = "nothing" if column.codes[first] == MISSING else column.cells[column.codes[first]]
        raise InputError(
            f"counts must be whole numbers from 0 up, but {column.name!r} has {cell} in data row "
            f"{table.sources[first] + 1:,}, and {is_bad.sum():,} such rows in all. "
            f'To keep only positive ones, add where= or --where "{column.name} > 0"'
        )
    if not 0 < counts.sum() <= MAX_NODES:
        raise InputError(
            f"the counts add up to {counts.sum():,.0f}, so there are no rows to model or too many: "
            f"the limit is {MAX_NODES:,}"
        )
    return counts.astype(np.int64)
