"""Finding the header of a sheet of text cells, and the rows of data under it."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd
from jaxtyping import Bool

from hiertopics.data.table.controls import Controls
from hiertopics.data.table.spelling import folded
from hiertopics.errors import InputError

ROWS_SEARCHED = 100
_RULE = re.compile(r"\s*([-=_*`]{3,}\s*)?")  # nothing, or a line drawn across
_TOTAL = "(?:all|(.* |sub-?)?totals?|sum|summe|gesamt|zwischensumme|合計|小計):?"
Rows = Sequence[Sequence[str]]


def find_header(rows: Rows, named: Sequence[str]) -> tuple[tuple[int, int], int]:
    """How well the likeliest header fits, and its row. A title has fewer cells than the rows."""
    wanted = set(map(folded, named))
    matches = [len(wanted.intersection(map(folded, row))) for row in rows]
    widths = [sum(bool(cell.strip()) for cell in row) for row in rows]
    usual = max(Counter(filter(None, widths)).most_common(1), default=(0, 0))[0]
    # A header may leave its first cell empty, above the numbers of the rows.
    widths = [w + (w > 0 and not row[0].strip()) for w, row in zip(widths, rows, strict=True)]
    header = max(
        range(len(rows)), key=lambda row: (matches[row], min(widths[row], usual)), default=0
    )
    return ((matches[header], min(widths[header], usual)) if rows else (0, 0)), header


def data_rows(
    frame: pd.DataFrame, names: Sequence[str], above: int, controls: Controls
) -> tuple[Bool[np.ndarray, " rows"], list[str]]:
    """Which rows under the header are data, and notes on the others and on those `above` it."""
    columns = [frame.iloc[:, place] for place in range(len(names))]
    is_empty, is_header = np.ones((2, len(frame)), bool)
    # From the right, as a first column of row numbers has the most distinct cells to look at.
    for name, cells in zip(names[::-1], columns[::-1], strict=True):
        rows = np.flatnonzero(is_empty)
        codes, distinct = pd.factorize(cells.iloc[rows])
        is_blank = np.array([bool(_RULE.fullmatch(cell)) for cell in distinct.tolist()], bool)
        is_empty[rows] = is_blank[codes]
        is_header &= (cells == name).to_numpy() if is_header.any() else False
    is_header &= ~is_empty & (len(names) > 1)
    is_total = _find_totals(frame, names, ~(is_empty | is_header), controls)
    skipped = {
        "rows above the header": above,
        "empty rows": is_empty.sum(),
        "repeats of the header": is_header.sum(),
        "rows of totals": is_total.sum(),
    }
    notes = [f"Skipped {count:,} {what}." for what, count in skipped.items() if count]
    return ~(is_empty | is_header | is_total), notes


def _find_totals(
    frame: pd.DataFrame,
    names: Sequence[str],
    is_data: Bool[np.ndarray, " rows"],
    controls: Controls,
) -> Bool[np.ndarray, " rows"]:
    """Total and All are also brands, so only a row that lacks a needed cell is surely no data."""
    is_labelled = np.zeros(len(frame), bool)
    for _, cells in frame.items() if controls.totals != "keep" else ():
        distinct = pd.Series(
            cells.cat.categories if cells.dtype == "category" else cells.unique(), dtype="str"
        )
        if len(labels := distinct[distinct.str.strip().str.lower().str.fullmatch(_TOTAL)]):
            is_labelled |= cells.isin(labels).to_numpy() & is_data
    if controls.totals == "skip" or not is_labelled.any():
        return is_labelled
    is_gap = np.char.strip(frame[is_labelled].to_numpy(str), " -") == ""
    needed = [folded(name) in map(folded, controls.named_columns) for name in names]
    is_incomplete, is_sum = np.zeros((2, len(frame)), bool)
    is_incomplete[is_labelled] = is_gap[:, needed].any(axis=1)
    min_terms = np.where(is_incomplete[is_labelled], 1, 2)
    for name, (_, cells) in zip(names, frame.items(), strict=True):
        is_count = controls.counts is not None and folded(name) == folded(controls.counts)
        is_sum[is_labelled] |= _are_sums(
            cells[is_data], is_labelled[is_data], min_terms if is_count else None
        )
    is_last = np.arange(len(frame)) == np.flatnonzero(is_data)[-1]
    is_total = is_incomplete & (is_sum | is_last)
    if len(unclear := np.flatnonzero(is_sum & ~is_total)):
        raise InputError(
            f"row {unclear[0] + 1:,} under the header may be a row of totals, as it adds up those "
            f"above it: {', '.join(map(str, frame.iloc[unclear[0]])):.100}. Say what to do with "
            f"the {is_labelled.sum():,} rows so labelled, with totals= or --totals skip or keep"
        )
    return is_total


def _are_sums(
    cells: pd.Series, is_labelled: Bool[np.ndarray, " rows"], min_terms: np.ndarray | None
) -> Bool[np.ndarray, " labelled"]:
    """Whether each labelled cell adds up those since the last, or all.

    `min_terms` is given for the column of counts. In others, the ids 1, 2, 3 add up by chance.
    """
    codes, distinct = pd.factorize(cells)
    numbers = pd.to_numeric(np.asarray(distinct, object), errors="coerce").astype(float)[codes]
    is_term, ends = ~is_labelled & np.isfinite(numbers), np.flatnonzero(is_labelled)
    sums, counts = np.cumsum(np.where(is_term, numbers, 0))[ends], np.cumsum(is_term)[ends]
    if min_terms is None:
        min_terms = np.where(np.abs(numbers[ends] - numbers[ends - 1]) == 1, np.inf, 2)
    is_subtotal = np.isclose(np.diff(sums, prepend=0), numbers[ends])
    is_subtotal &= np.diff(counts, prepend=0) >= min_terms
    is_total = np.isclose(sums, numbers[ends]) & (counts >= min_terms)
    return (is_subtotal | is_total) & (numbers[ends] != 0)


def with_names(frame: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    """Without the columns that have neither name nor cells."""
    kept = [n for n, name in enumerate(names) if name.strip() or (frame.iloc[:, n] != "").any()]
    frame = frame.iloc[:, kept].reset_index(drop=True)
    frame.columns = pd.Index([names[place].strip() or f"column {place + 1}" for place in kept])
    return frame
