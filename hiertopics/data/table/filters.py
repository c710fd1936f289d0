"""The rows that pass the user's filter. It runs before anything else reads the cells."""

import operator
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Bool

from hiertopics.data.level import MISSING
from hiertopics.data.table.columns import Column, Table
from hiertopics.data.table.controls import Condition, Controls
from hiertopics.data.table.metadata import Join
from hiertopics.data.table.rows import as_comparable
from hiertopics.data.table.spelling import NEVER_IDS, folded, format_key, tidy
from hiertopics.errors import InputError

_ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_BOOLEANS = {"true": "1", "false": "0"}
_COMPACT_DATE = re.compile(r"(\d{4})(\d\d)(\d\d)")
_ISO_DATE = re.compile(r"\d{4}(-[\d-]+([T ][\d:.]+)?)?")


def filter_rows(
    table: Table,
    controls: Controls,
    join: Callable[[Table], Join] | None,
    inherited: Sequence[Condition],
) -> tuple[Table, list[str]]:
    """The rows known to pass, with any metadata, and notes that quote no value of the others.

    The value of an `inherited` condition need not occur in `table`.
    """
    notes, unfiltered = [], table
    known = [*table.known, *((name, tidy(value)) for name, _, value in controls.conditions)]

    def find_passing(frame: pd.DataFrame, condition: Condition, source: Table) -> np.ndarray:
        """`frame` has the remaining rows of `table`, and `source` is its column before filters."""
        name, remaining = condition.column, Table(frame, controls.exact, table.sources, known)
        if condition.value and remaining.has_lists(name):
            raise InputError(f"the column {name!r} holds lists; to filter it, give each item a row")
        column = remaining[name]
        blanks = {cell for cell in NEVER_IDS if cell.lower() not in remaining.get_known(name)}
        if not (controls.exact and condition.value):
            column = column.replace_cells(dict.fromkeys(blanks.intersection(column.cells)))
        holds, is_plausible = _evaluate(column, condition, controls)
        if not (is_plausible or condition in inherited):
            cells = Column.of(name, source.frame.iloc[:, source.find_index(name)]).cells
            if _normalize(tidy(condition.value)) not in map(_normalize, cells):
                raise InputError(
                    f"no row has the {column.name} {condition.value!r}; it has "
                    f"{_list_examples(column.cells)}. A filter takes one value, so give a filter "
                    "for each. If none is expected: exact=True or --exact"
                )
        empty = np.count_nonzero(~holds & (column.codes == MISSING))
        cause = f", {empty:,} of them as it is empty." if empty and condition.value else "."
        notes.append(f"Dropped {np.sum(~holds):,} rows by the filter on {column.name}{cause}")
        if not holds.any():
            advice = ' The fit\'s filter applies too; --where "" turns it off.' * bool(inherited)
            raise InputError(f"there are no rows to model. {' '.join(notes)}{advice}")
        return np.flatnonzero(holds)

    if not len(table):
        raise InputError("there are no rows to model")
    later = [c for c in controls.conditions if join and c.column not in table]
    for condition in controls.conditions:
        if condition not in later:
            table = table.take(find_passing(table.frame, condition, unfiltered))
    if join is None:
        return table, notes
    matches = join(table)
    for condition in later:
        if condition.comparison == "!=" and condition.value and MISSING in matches.found:
            row = int(np.argmax(matches.found == MISSING))
            raise InputError(
                f"the filter on {condition.column!r} cannot be decided for data row "
                f"{table.sources[row] + 1:,}, as the metadata has no {matches.key_name} "
                f"{', '.join(matches.keys[row])!r}. Correct the metadata, or leave such rows out "
                f'by first giving where= or --where "{condition.column} !="'
            )
        rows = find_passing(matches.get_columns(), condition, Table(matches.facts))
        table, matches = table.take(rows), matches.take(rows)
    joined = pd.concat([table.frame.reset_index(drop=True), matches.get_columns()], axis=1)
    return table.with_frame(joined), [*notes, matches.describe()]


def _evaluate(
    column: Column, condition: Condition, controls: Controls
) -> tuple[Bool[np.ndarray, " rows"], bool]:
    """The passing rows, and whether the value is plausible. Only `name =` passes missing cells."""
    value, is_negated, is_plausible = tidy(condition.value), condition.comparison == "!=", True
    if condition.comparison in _ORDERINGS:
        holds = _ORDERINGS[condition.comparison](*_parse_operands(column, value, controls))
    elif not value:
        return (column.codes == MISSING) != is_negated, True
    elif column.cells.dtype.kind in "biufM":
        value = _BOOLEANS.get(value.lower(), value)
        holds = np.equal(*_parse_operands(column, value, controls))
    else:
        holds, is_plausible = _match_text(column, condition, controls)
    return np.append(holds != is_negated, False)[column.codes], is_plausible


def _parse_operands(column: Column, value: str, controls: Controls) -> tuple[np.ndarray, Any]:
    """The cells and `value` as numbers or dates. A number is read in the style of the cells."""
    cells = as_comparable(column, controls.dayfirst).cells
    if cells.dtype.kind == "m":
        raise InputError(f"the column {column.name!r} holds durations; convert them to numbers")
    with suppress(ValueError):
        if cells.dtype.kind != "M":
            if column.cells.dtype == object:
                extended = replace(column, cells=np.append(column.cells, value), is_numbered=False)
                if both := extended.comparable(None):
                    return both.cells[:-1], both.cells[-1]
            # A Python number is compared in the column's own precision.
            return cells, np.asarray(pd.to_numeric(value)).item()
        if _ISO_DATE.fullmatch(text := _COMPACT_DATE.sub(r"\1-\2-\3", value)):
            date = np.datetime64(text)
            return cells.astype(date.dtype), date  # a day or a year holds all its moments
    expected = "a date such as 2011-03-31" if cells.dtype.kind == "M" else "a number"
    raise InputError(f"compare {column.name!r} with {expected}, not {value!r}")


def _match_text(
    column: Column, condition: Condition, controls: Controls
) -> tuple[Bool[np.ndarray, " cells"], bool]:
    """The cells typed as the value is, or else the equivalent ones, and whether it is plausible."""
    value, texts = tidy(condition.value), [*map(format_key, column.cells)]
    is_equal = np.array([text == format_key(value) for text in texts], bool)
    key, keys = _normalize(value), [*map(_normalize, texts)]
    is_similar = np.array([cell_key == key for cell_key in keys], bool)
    is_plausible = {key, *keys} <= {"0", "1"}
    with suppress(InputError):
        cells, operand = _parse_operands(column, value, controls)
        if cells.dtype.kind == "M":
            return cells == operand, True
        if not is_equal.any() or condition.comparison == "!=":  # = 1.10 does not take 1.1
            is_similar |= cells == operand
        is_plausible = "," not in value  # 1,2 may be a list of two values
    if controls.exact:
        return is_equal, True
    if controls.ignore_case or not is_equal.any():
        return is_similar, is_plausible or bool(is_similar.any())
    named = {tidy(other.value) for other in controls.conditions if other[:2] == condition[:2]}
    if others := [
        text for text in np.array(texts)[is_similar & ~is_equal].tolist() if text not in named
    ]:
        raise InputError(
            f"{column.name!r} has {value!r} and also {_list_examples(others)}. To filter them as "
            "one, give ignore_case=True or --ignore-case; to keep them apart, exact=True or --exact"
        )
    return is_equal, True


def _normalize(cell: object) -> str:
    key = folded(format_key(cell)).removesuffix(".")
    return _BOOLEANS.get(key, key)


def _list_examples(cells: Sequence[object] | np.ndarray) -> str:
    texts = [f"{str(cell)!r:.40}" for cell in cells[:6]] or ["no values"]
    return ", ".join(texts[:5]) + ", ..." * (len(texts) > 5)
