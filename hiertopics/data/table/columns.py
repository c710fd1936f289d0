"""A table as coded columns, so that cleaning and parsing meet each distinct cell once."""

import operator
import re
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Int, Shaped

from hiertopics.data.level import MISSING, Symbol
from hiertopics.data.table.spelling import (
    NEVER_IDS,
    SPREADSHEET_ERRORS,
    find_replacements,
    folded,
    tidy,
)
from hiertopics.data.table.values import AmbiguousError, Cells, as_dates, as_numbers
from hiertopics.errors import InputError

_CODE = re.compile(r"0\d|\+|\d{16}|\d+[eE]\d")  # as a number, it would lose something


@dataclass(frozen=True, eq=False)
class Column:
    name: str
    codes: Int[np.ndarray, " rows"]  # positions in `cells`, or MISSING
    cells: Cells
    #: Whether all cells are digits that read as they are written, so that none needs a closer look.
    is_numbered: bool = False

    @classmethod
    def of(cls, name: str, values: pd.Series) -> "Column":
        """Without the spaces around cells."""
        if isinstance(values.dtype, pd.DatetimeTZDtype):
            values = values.dt.tz_localize(None)
        if values.dtype == object and pd.api.types.infer_dtype(values).startswith(
            ("mixed", "bytes")
        ):
            # As the user sees them: 7 and "7" are one value, and True and 1 are two.
            values = values.map(lambda cell: str(symbol_of(cell)), na_action="ignore")
        if values.dtype == "category":
            codes, distinct = values.cat.codes.to_numpy(), values.cat.categories
            if not np.bincount(codes.astype(np.intp) + 1, minlength=len(distinct) + 1)[1:].all():
                return cls.of(name, values.cat.remove_unused_categories())
        else:
            codes, distinct = pd.factorize(values)
        column = cls(name, codes.astype(np.int32), np.asarray(distinct))
        if _all_match(distinct, r"0|[1-9][0-9]{0,14}"):
            return replace(column, is_numbered=True)
        if column.cells.dtype != object or _all_match(distinct, r"[!-~]([ -~]*[!-~])?"):
            return column
        return column._recoded([tidy(c) or None if type(c) is str else c for c in column.cells])

    def replace_cells(self, replacements: Mapping[Any, str | None]) -> Column:
        cells = (replacements.get(cell, cell) for cell in self.cells)
        return self._recoded(cells) if replacements else self

    def take(self, rows: Int[np.ndarray, " chosen"]) -> "Column":
        """With only the cells that those rows use, in order of first appearance."""
        codes = self.codes.take(rows)
        used = pd.unique(codes)
        used = used[used != MISSING]
        places = np.full(len(self.cells) + 1, MISSING, np.int32)
        places[used] = np.arange(len(used))
        return replace(self, codes=places.take(codes), cells=self.cells[used])

    def as_symbols(self) -> "Column":
        """Strings and integers. A column of integers with gaps often comes as floats."""
        return self._recoded(map(symbol_of, self.cells))

    def as_ids(self) -> "Column":
        return self._recoded(None if s in NEVER_IDS else s for s in map(symbol_of, self.cells))

    def comparable(self, dayfirst: bool | None) -> "Column | None":
        """As numbers or dates, if all its cells are."""
        if self.cells.dtype != object:
            return self
        if self.is_numbered:
            return replace(self, cells=self.cells.astype(np.int64))
        try:
            cells = as_numbers(self.cells)
            cells = as_dates(self.cells, dayfirst) if cells is None else cells
        except AmbiguousError as error:
            cell, remedy = error.args
            raise InputError(
                f"{cell!r} in the column {self.name!r} can be read in two ways; {remedy}"
            ) from None
        return None if cells is None else replace(self, cells=cells)

    def as_carried(self, dayfirst: bool | None) -> "Column":
        """As numbers or dates where that is plain and loses nothing, and otherwise as text."""
        if self.cells.dtype != object:
            return self
        with suppress(InputError):
            typed = self.comparable(dayfirst)
            if typed and (typed.cells.dtype.kind == "M" or not self._has_codes()):
                return typed
        return self.as_symbols()

    def values(self) -> Shaped[np.ndarray, " rows"]:
        """Each row's cell, with NaN, NaT or None where it is missing."""
        if (self.codes != MISSING).all():
            return self.cells.take(self.codes)
        kind = self.cells.dtype.kind
        blank: Any = np.array("NaT", self.cells.dtype) if kind in "Mm" else None
        return np.concatenate([self.cells, [np.nan if kind in "iuf" else blank]])[self.codes]

    def _has_codes(self) -> bool:
        """A last zero, as in 1.10, is only padding where all cells have that many decimals."""
        texts = [] if self.is_numbered else [*map(str, self.cells)]
        decimals = [text.partition(".")[2] for text in texts]
        is_padded = len(set(decimals)) > 1 and len({*map(len, decimals)}) == 1
        has_last_zero = any(digits[1:].endswith("0") for digits in decimals)
        return any(map(_CODE.match, texts)) or (has_last_zero and not is_padded)

    def _recoded(self, cells: Iterable[object]) -> "Column":
        cells = list(cells)
        if self.cells.dtype == object and all(
            map(operator.is_, cells, self.cells.tolist(), strict=True)
        ):
            return self
        codes, distinct = pd.factorize(np.fromiter(cells, object))
        return replace(self, codes=np.append(codes, MISSING).take(self.codes), cells=distinct)


class Table:
    """Columns are found by name, whatever its letter case and the spaces around it."""

    def __init__(
        self,
        frame: pd.DataFrame,
        is_exact: bool = False,
        sources: Int[np.ndarray, " rows"] | None = None,
        known: Collection[tuple[str, object]] = (),
    ) -> None:
        """`sources` are the rows' indices in the user's table.

        `known` pairs column names with values that are neither blanks nor errors in that column.
        """
        self.frame, self._is_exact, self.known = frame, is_exact, known
        self.sources = np.arange(len(frame)) if sources is None else sources
        #: Per column that was read, the cells that were taken for others or for nothing.
        self.changes: dict[str, dict[str, str | None]] = {}
        self.names = [tidy(str(name)) for name in frame.columns]
        self._columns: dict[int, Column] = {}

    def with_frame(self, frame: pd.DataFrame, rows: np.ndarray | slice = np.s_[:]) -> Table:
        """Another table that is read alike, whose rows come from these `rows`."""
        return Table(frame.reset_index(drop=True), self._is_exact, self.sources[rows], self.known)

    def take(self, rows: Int[np.ndarray, " chosen"]) -> Table:
        return self if len(rows) == len(self) else self.with_frame(self.frame.iloc[rows], rows)

    @classmethod
    def of(cls, table: Any, keeps_index: bool = True) -> "Table":
        """From pandas, Polars, Arrow, a mapping of columns or a list of records."""
        if isinstance(table, pd.Series):  # as groupby gives it
            table = table.to_frame()
        elif hasattr(table, "__arrow_c_stream__") and not isinstance(table, pd.DataFrame):
            import pyarrow

            try:
                arrow = table.to_arrow() if hasattr(table, "to_arrow") else table
                table = pyarrow.table(arrow).to_pandas(integer_object_nulls=True)
            except (pyarrow.ArrowException, TypeError, ValueError, LookupError) as error:
                raise InputError(f"this is not a table: {error}") from error
        elif isinstance(table, Mapping | list):
            try:
                table = pd.DataFrame(table, dtype=object).reset_index(drop=True)
            except (ValueError, TypeError) as error:
                raise InputError(f"this is not a table: {error}") from error
        if not isinstance(table, pd.DataFrame):
            raise InputError(
                f"expected a pandas, Polars or Arrow table, not {type(table).__name__}"
            )
        if any(table.index.names) or (
            keeps_index and not table.index.equals(pd.RangeIndex(len(table)))
        ):
            is_id = table.index.names == [None] and "id" not in table.columns
            table = table.reset_index(names="id" if is_id else None, allow_duplicates=True)
        for index, dtype in enumerate(table.dtypes):
            if isinstance(dtype, pd.ArrowDtype) and dtype.kind in "OSV":  # lists, records and bytes
                table = table.copy(deep=False)
                table.isetitem(
                    index, pd.Series(table.iloc[:, index].tolist(), table.index, object).array
                )
        return cls(table)

    def __len__(self) -> int:
        return len(self.frame)

    def __contains__(self, name: str) -> bool:
        return folded(name) in map(folded, self.names)

    def __getitem__(self, name: str) -> Column:
        """A column that the user named, which must hold no error of a spreadsheet."""
        column = self.column(self.find_index(name))
        if column.cells.dtype == object and not column.is_numbered and not self._is_exact:
            known = self.get_known(name)
            errors = [error for error in SPREADSHEET_ERRORS if error.lower() not in known]
            for code in np.flatnonzero(pd.Index(column.cells).isin(errors)):
                raise InputError(
                    f"{column.name!r} has {column.cells[code]}, a formula with no valid result, in "
                    f"data row {self.sources[np.argmax(column.codes == code)] + 1:,}; correct it, "
                    "or recalculate and save the workbook"
                )
        return column

    def column(self, place: int) -> Column:
        if place not in self._columns:
            column = Column.of(self.names[place], self.frame.iloc[:, place])
            if not self._is_exact and column.cells.dtype == object and not column.is_numbered:
                known = self.get_known(column.name)
                self.changes[column.name] = find_replacements(column.cells.tolist(), known)
                column = column.replace_cells(self.changes[column.name])
            self._columns[place] = column
        return self._columns[place]

    def has_lists(self, name: str) -> bool:
        cells = self.frame.iloc[:, self.find_index(name)]
        return cells.dtype == object and not {list, tuple, np.ndarray}.isdisjoint(map(type, cells))

    def get_known(self, name: str) -> set[str]:
        return {
            str(value).lower() for column, value in self.known if folded(column) == folded(name)
        }

    def find_index(self, name: str) -> int:
        places = [n for n, own in enumerate(self.names) if own == name]
        places = places or [n for n, own in enumerate(self.names) if folded(own) == folded(name)]
        if len(places) != 1:
            problem = "more than one column is" if places else "no column is"
            raise InputError(f"{problem} named {name!r}; {self.describe_columns()}")
        return places[0]

    def describe_columns(self) -> str:
        head = self.frame.head(1000)
        is_data = any(
            name.replace(".", "", 1).isdecimal() or (head.iloc[:, index].astype(str) == name).any()
            for index, name in enumerate(self.names[:100])
        )
        doubt = "These look like data, so the header is missing" if is_data else "If those are data"
        return f"the columns are {', '.join(self.names)}. {doubt}: add a first row of names"


def _all_match(cells: pd.Index, pattern: str) -> bool:
    """Most columns are plain, and Arrow sees that without a loop in Python."""
    is_text = isinstance(cells.dtype, pd.StringDtype)
    return is_text and bool(cells.str.fullmatch(f"(?:{pattern})").all())


def symbol_of(cell: object) -> Symbol:
    if type(cell) is str:
        return cell
    if isinstance(cell, float | np.floating) and float(cell).is_integer():
        return int(cell)
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace")
    if isinstance(cell, np.timedelta64):
        return str(pd.Timedelta(cell))
    if isinstance(cell, np.datetime64):
        return str(pd.Timestamp(cell)).removesuffix(" 00:00:00")
    return int(cell) if isinstance(cell, int | np.integer) and type(cell) is not bool else str(cell)
