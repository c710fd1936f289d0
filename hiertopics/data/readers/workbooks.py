"""Excel and OpenDocument files. Ids are read as text, as from a CSV file."""

import io
import re
import warnings
import zipfile
import zlib
from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float, Shaped
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum
lazy from openpyxl import load_workbook

from hiertopics.data.readers.content import check_size
from hiertopics.data.readers.headers import ROWS_SEARCHED, Rows, data_rows, find_header, with_names
from hiertopics.data.table.columns import symbol_of
from hiertopics.data.table.controls import Controls
from hiertopics.data.table.spelling import folded
from hiertopics.errors import InputError

Grid = Shaped[np.ndarray, "rows columns"]
_ODS_SHEET, _ODS_MERGE = re.compile(rb"<table:table[ >]"), re.compile(rb'rows-spanned="(?!1")')
#: Signs of what calamine does not report: hidden rows, failed formulas and padding with zeros.
_UNREPORTED = re.compile(
    rb"""<row [^>]*hidden="[1t]|t="e"|formatCode="00+"|(</f>|<f [^>]*/>)(<v ?/>|<v></v>)?</c>"""
)


class _Sheet(NamedTuple):
    cells: Grid
    #: The rows and the column of each tall merged cell. None if it has some, but where is unknown.
    merges: list[tuple[slice, int]] | None
    is_visible: bool
    hidden_rows: tuple[int, ...] = ()

    def unmerged(self, grid: Grid) -> Grid:
        """Its cells or their texts, from the top, with each merged value in all of its rows."""
        grid = grid.copy()
        for rows, column in self.merges or ():
            grid[rows, column] = grid[rows, column][:1]
        return grid

    def head(self) -> Rows:
        return self.unmerged(_texts(self.cells[:ROWS_SEARCHED])).tolist()


def read_workbook(
    content: bytes, controls: Controls, chosen: str | None
) -> tuple[pd.DataFrame, list[str]]:
    """The sheet and the header are those that show most of the columns that `controls` name."""
    try:
        sheets = _sheets(content)
    except (
        CalamineError,
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        NotImplementedError,
        UnicodeError,
    ) as error:
        raise InputError(f"it is cut off, damaged or not a spreadsheet: {error}") from error
    found = {
        name: find_header(sheet.head(), controls.named_columns)
        for name, sheet in sheets.items()
        if sheet.cells.size and (sheet.is_visible or chosen)
    }
    if not found:
        raise InputError("it is empty")
    most = max(score[0] for score, _ in found.values())
    names = [n for n, (score, _) in found.items() if (n == chosen if chosen else score[0] == most)]
    if len(names) != 1:
        raise InputError(f"choose a sheet with sheet= or --sheet; there are {', '.join(found)}")
    frame, notes = _under_header(sheets[names[0]], found[names[0]][1], controls)
    return frame, [f"Read the sheet {names[0]} of {len(sheets)}."] * (len(sheets) > 1) + notes


def _sheets(content: bytes) -> dict[str, _Sheet]:
    opendocument, has_unreported = None, False
    if content.startswith(b"PK"):
        bundle = zipfile.ZipFile(io.BytesIO(content))
        check_size(sum(part.file_size for part in bundle.infolist()))
        if "content.xml" in bundle.namelist():
            opendocument = iter(_ODS_SHEET.split(bundle.read("content.xml"))[1:])
        parts = (
            name for name in bundle.namelist() if re.match(r"xl/(styles|worksheets/).*xml$", name)
        )
        has_unreported = any(_UNREPORTED.search(bundle.read(name)) for name in parts)
    book, sheets = CalamineWorkbook.from_filelike(io.BytesIO(content)), {}
    for about in book.sheets_metadata:
        if about.typ != SheetTypeEnum.WorkSheet:
            continue
        sheet = book.get_sheet_by_name(about.name, load_merged_cells=not opendocument)
        cells = np.array(sheet.to_python(skip_empty_area=False), object, ndmin=2)
        is_visible = about.visible == SheetVisibleEnum.Visible
        if opendocument:  # calamine does not tell which of its cells are merged
            has_merges = _ODS_MERGE.search(next(opendocument, b""))
            sheets[about.name] = _Sheet(cells, None if has_merges else [], is_visible)
        else:
            merges = [
                (slice(top, bottom + 1), left)
                for (top, left), (bottom, _) in sheet.merged_cell_ranges
                if top < min(bottom, len(cells)) and left < cells.shape[1]
            ]
            sheets[about.name] = _Sheet(cells, merges, is_visible)
    return _add_unreported(content, sheets) if has_unreported else sheets


def _add_unreported(content: bytes, sheets: dict[str, _Sheet]) -> dict[str, _Sheet]:
    """By openpyxl, which is slower. A formula with no saved result counts as failed."""
    with warnings.catch_warnings(action="ignore"):  # of features that it would not write back
        formulas, results = (
            load_workbook(io.BytesIO(content), data_only=flag) for flag in (False, True)
        )
    completed = {}
    for name, sheet in sheets.items():
        shape = results[name].max_row, results[name].max_column
        cells = np.pad(
            sheet.cells,
            [(0, max(n, 0)) for n in np.subtract(shape, sheet.cells.shape)],
            constant_values="",
        )
        for row in results[name].iter_rows():
            for cell in row:
                index = cell.row - 1, cell.column - 1
                if cell.data_type == "e":
                    cells[index] = cell.value
                elif (
                    cell.value is None
                    and cell.data_type == "n"
                    and formulas[name][cell.coordinate].data_type == "f"
                ):
                    cells[index] = "#VALUE!"
                elif type(cell.value) is int and re.fullmatch("00+", cell.number_format):
                    cells[index] = str(cell.value).zfill(len(cell.number_format))
        rows = results[name].row_dimensions.items()
        hidden = tuple(number - 1 for number, row in rows if row.hidden and number <= len(cells))
        completed[name] = (
            sheet._replace(cells=cells, hidden_rows=hidden) if (cells != "").any() else sheet
        )
    return completed


def _under_header(sheet: _Sheet, header: int, controls: Controls) -> tuple[pd.DataFrame, list[str]]:
    if sheet.merges is None:
        raise InputError("it has cells that are merged across rows; save it as .xlsx")
    shown, first = _texts(sheet.cells), header + 1
    cells, texts = sheet.unmerged(sheet.cells), sheet.unmerged(shown)
    names = texts[header].tolist()

    def places(columns: list[str]) -> set[int]:
        return {place for place, name in enumerate(names) if folded(name) in map(folded, columns)}

    named, counted = places(controls.named_columns), places(controls.counted_columns)
    for rows, column in sheet.merges:
        if column in named and shown[rows.start, column] == names[column]:
            shown[rows] = names  # a header of several rows
    is_data = np.zeros(len(cells), bool)
    is_data[first:], notes = data_rows(pd.DataFrame(shown[first:]), names, header, controls)
    if (
        hidden := [row for row in sheet.hidden_rows if is_data[row]]
    ) and controls.hidden_rows != "keep":
        if controls.hidden_rows is None:
            raise InputError(
                f"{len(hidden):,} rows are hidden or filtered out, such as row {hidden[0] + 1:,}; "
                "choose with hidden_rows= or --hidden-rows skip or keep"
            )
        is_data[hidden] = False
        notes.append(f"Skipped {len(hidden):,} hidden rows.")
    for rows, column in sheet.merges:
        if column in counted and shown[rows.start, column] and is_data[rows].sum() > 1:
            raise InputError(
                f"{names[column]!r} is merged across rows {rows.start + 1:,} to {rows.stop:,}, "
                "so it may count once or for each; unmerge those cells"
            )
    frame = pd.DataFrame(texts[is_data])
    for place in set(range(len(names))) - places(controls.spelled_columns):
        # As text, the number 1.234 could be read in two ways.
        if (numbers := _fractions(cells[is_data, place])) is not None:
            frame[place] = numbers
    return with_names(frame, names), notes


def _fractions(cells: Shaped[np.ndarray, " rows"]) -> Float[np.ndarray, " rows"] | None:
    """None unless the filled cells are numbers, and not all whole."""
    is_filled = cells != ""
    if set(map(type, cells[is_filled])) not in ({float}, {float, int}):
        return None
    numbers = np.where(is_filled, cells, np.nan).astype(float)
    return numbers if (numbers[is_filled] % 1).any() else None


def _texts(cells: Grid) -> Grid:
    return np.vectorize(lambda cell: str(symbol_of(cell)), otypes=[object])(cells)
