"""CSV and its like. Every cell is read as text, so that ids stay as written."""

import csv
import io
import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice

import numpy as np
import pandas as pd
import pyarrow.csv

from hiertopics.data.readers.content import MAX_BYTES
from hiertopics.data.readers.headers import ROWS_SEARCHED, Rows, data_rows, find_header, with_names
from hiertopics.data.table.controls import Controls
from hiertopics.errors import InputError

_SEPARATORS = ",\t;|"
_NUMBERED_ID, _INCH_MARK = re.compile(r"[\w-]*\d"), re.compile(r'\d"')
_LINES_SEARCHED = 2000
_HEAD = 1 << 20  # bytes in which the header is sought


def read_delimited(content: bytes, controls: Controls) -> tuple[pd.DataFrame, list[str]]:
    """The separator and the header are those that show most of the columns that `controls` name."""
    head = content[:_HEAD].splitlines()
    if len(content) > _HEAD and len(head) == 1:
        raise InputError(f"its first line is longer than {_HEAD >> 20} MiB, the limit for a header")
    named = controls.named_columns
    lines = [line.decode(errors="replace") for line in head[:_LINES_SEARCHED]]
    heads = {separator: _first_rows(lines, separator) for separator in _SEPARATORS}
    headers = {separator: find_header(rows, named) for separator, (rows, _) in heads.items()}
    separator = max(headers, key=lambda separator: headers[separator][0])
    (rows, line_numbers), header = heads[separator], headers[separator][1]
    if not rows:
        raise InputError("it is empty")
    layout = separator, line_numbers[header], len(rows[header])
    is_spaced = f"{separator} " in lines[line_numbers[header] - 1]
    frame = None if is_spaced else _one_row_a_line(content, *layout)
    frame = _row_by_row(content, *layout) if frame is None else frame
    is_data, notes = data_rows(frame, rows[header], header, controls)
    return with_names(frame if is_data.all() else frame[is_data], rows[header]), notes


def _one_row_a_line(
    content: bytes, separator: str, skipped: int, width: int
) -> pd.DataFrame | None:
    """The fast way, for a file in which every line is one whole row."""
    names = [*map(str, range(width))]
    coded = pyarrow.dictionary(pyarrow.int32(), pyarrow.string())
    try:
        table = pyarrow.csv.read_csv(
            pyarrow.BufferReader(content),
            pyarrow.csv.ReadOptions(column_names=names, skip_rows=skipped, block_size=1 << 23),
            pyarrow.csv.ParseOptions(delimiter=separator),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, coded), check_utf8=False),
        )
    except pyarrow.ArrowInvalid:
        return None
    lines = np.count_nonzero(np.frombuffer(content, np.uint8)[:-1] == ord("\n")) + 1
    return table.to_pandas() if skipped + len(table) == lines else None


def _row_by_row(content: bytes, separator: str, skipped: int, width: int) -> pd.DataFrame:
    """Short rows are filled. Long ones are refused, as is a stray quote that swallows rows."""
    lines = io.StringIO(content.decode(), newline=None).readlines()[skipped:]
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    rows = []
    csv.field_size_limit(MAX_BYTES - 1)  # threads share it, so it is never lowered again
    while (line := reader.line_num) < len(lines):
        try:
            row = next(reader)
        except csv.Error as error:
            if reader.line_num > line + 1:
                raise InputError(f"line {skipped + line + 1:,} has a stray quote") from error
            (row,) = csv.reader([lines[line]], delimiter=separator, skipinitialspace=True)
        if _looks_like_rows(lines[line : reader.line_num], separator, width):
            raise InputError(f"line {skipped + line + 1:,} has a stray quote")
        if "".join(row[width:]).strip():
            raise InputError(
                f"line {skipped + line + 1:,} has more cells than the header's {width}; "
                f"a cell that holds {separator!r} needs quotes"
            )
        rows.append(row[:width] + [""] * (width - len(row)))
    return pd.DataFrame(rows, columns=range(width), dtype=object)


def _looks_like_rows(lines: Sequence[str], separator: str, width: int) -> bool:
    """Whether the lines of one quoted cell each have a row's cells, and a sign of being rows.

    Text seldom holds tabs, ends in an inch mark, or starts every line with a numbered id.
    """
    rows = [line.split(separator) for line in lines]
    if min(len(rows), width) < 2 or any(len(row) != width for row in rows):
        return False
    has_ids = all(_NUMBERED_ID.fullmatch(row[0]) for row in rows)
    return separator == "\t" or has_ids or bool(_INCH_MARK.search(lines[-1]))


def _first_rows(lines: Sequence[str], separator: str) -> tuple[Rows, list[int]]:
    """Rows, and the line on which each ends."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows, ends = [], []
    with suppress(csv.Error):  # a very long cell ends the search
        for row in islice(filter(None, reader), ROWS_SEARCHED):
            rows.append(row)
            ends.append(reader.line_num)
    return rows, ends
