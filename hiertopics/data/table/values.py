"""Numbers and dates, as people write them in cells. Where two readings differ, neither is taken."""

import re
import warnings
from contextlib import suppress

import numpy as np
import pandas as pd
from jaxtyping import Float, Shaped

Cells = Shaped[np.ndarray, " distinct"]
#: Each is a way to write all the numbers of a column, with its thousands and decimal marks.
_NUMBER_STYLES = [
    (re.compile(r"[-+]?(\d{1,3}(,\d{3})+|\d+)(\.\d+)?"), ",", "."),
    (re.compile(r"[-+]?(\d{1,3}(\.\d{3})+|\d+)(,\d+)?"), ".", ","),
    (re.compile(r"[-+]?(\d{1,3}( \d{3})+|\d+)([.,]\d+)?"), " ", ","),
]
_NUMBER = re.compile(r"[-+]?[\d.,\s]+")
#: A date with a two-digit year that lies further ahead may well be a century earlier.
_FORESIGHT = np.timedelta64(10 * 365, "D")
THOUSANDS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")
_ZONE = re.compile(r"(?<=:\d\d)(?:\.\d+)? ?(?:Z|[-+]\d\d:?\d\d)$")
_MONTH_AND_YEAR = re.compile(r"[A-Za-z]{3}-\d\d")
#: A version, or a date whose year may stand at either end.
_UNCLEAR = re.compile(r"\d\d?\.\d\d?\.\d$|\d\.\d\.\d\d$|\d\d-\d\d-\d\d(?!\d)")
_SHORT_DATE = re.compile(r"(\d{1,2})([-/.])(\d{1,2})\2\d\d")
_DATE = re.compile(
    r"\d{1,4}[-/.]\d{1,2}[-/.]\d|\d{4}[-/]\d\d?$|^\W*(\w+\W+){0,2}[A-Za-z]{3,9}\W+(\w+\W+)?\d\d"
)


class AmbiguousError(Exception):
    """Raised with a cell that can be read in two ways, and what to do about it."""


def as_numbers(cells: Cells) -> Float[np.ndarray, " distinct"] | None:
    """None if some cell is no number."""
    with suppress(ValueError, TypeError):
        numbers = np.asarray(pd.to_numeric(cells))
        pointed = [cell for cell in cells if isinstance(cell, str) and "." in cell]
        if 0 < len(pointed) < len(cells) and all(map(THOUSANDS.fullmatch, pointed)):
            raise AmbiguousError(pointed[0], "write numbers without separators of thousands")
        if version := _find_version(pointed):
            raise AmbiguousError(
                version, "as a version or as a fraction; number them without a point"
            )
        return numbers
    if not _NUMBER.fullmatch(str(cells[0])):
        return None
    texts = [" ".join(str(cell).split()) for cell in cells]
    readings = {
        tuple(float(text.replace(group, "").replace(point, ".")) for text in texts)
        for style, group, point in _NUMBER_STYLES
        if all(map(style.fullmatch, texts))
    }
    if len(readings) > 1:
        example = next(text for text in texts if "," in text)
        raise AmbiguousError(example, "write numbers without separators of thousands")
    return np.array(readings.pop()) if readings else None


def _find_version(texts: list[str]) -> str | None:
    """1.10 beside 1.9 is after it as a version, and before it as a number."""
    short = {text[:-2] for text in texts if text[-2:-1] == "." and text[-1] not in "01"}
    return next((text for text in texts if text.endswith(".10") and text[:-3] in short), None)


def as_dates(cells: Cells, dayfirst: bool | None) -> Shaped[np.ndarray, " distinct"] | None:
    """In local time, or in UTC if their zones differ. None if some cell is no date."""
    texts = [str(cell) for cell in cells]
    if not texts or not all(
        map(_DATE.search, texts[:100])
    ):  # the parser also takes "May" and "1st"
        return None
    if _ZONE.search(texts[0]) and len({text[-5:] for text in texts}) == 1:
        texts = [_ZONE.sub("", text) for text in texts]
    if all(map(_MONTH_AND_YEAR.fullmatch, texts)):
        by_year = pd.to_datetime(texts, format="%b-%y", errors="coerce")
        by_day = pd.to_datetime(
            [f"2000-{text}" for text in texts], format="%Y-%b-%d", errors="coerce"
        )
        if by_day.notna().all() and not np.array_equal(by_year.argsort(), by_day.argsort()):
            raise AmbiguousError(
                texts[0], "as a month's day or its year; write years of four digits"
            )
    for style in ("ISO8601", *["%b-%y"] * bool(_MONTH_AND_YEAR.fullmatch(texts[0]))):
        with suppress(ValueError):
            return pd.to_datetime(texts, format=style, utc=True).tz_localize(None).to_numpy()
    if dayfirst is None and (unclear := next(filter(_UNCLEAR.match, texts), None)):
        raise AmbiguousError(unclear, "write dates with years of four digits")
    short = [_SHORT_DATE.match(text) for text in texts]
    dayfirst = _is_day_first([found for found in short if found], dayfirst)
    is_short, dates = np.array([*map(bool, short)]), np.empty(len(texts), "datetime64[us]")
    try:
        with warnings.catch_warnings(action="ignore"):
            for rows, day_leads in ((is_short, dayfirst), (~is_short, False)):
                written = np.array(texts, object)[rows]
                parsed = pd.to_datetime(written, format="mixed", dayfirst=day_leads, utc=True)
                dates[rows] = parsed.tz_localize(None)
    except ValueError, OverflowError:
        return None
    for index in np.flatnonzero(dates > np.datetime64("today") + _FORESIGHT):
        if not re.search(r"\d{4}", texts[index]):
            raise AmbiguousError(
                texts[index], "its two-digit year fits two centuries; write four digits"
            )
    return dates


def _is_day_first(dates: list[re.Match[str]], said: bool | None) -> bool:
    days_lead = [date.string for date in dates if int(date[1]) > 12]
    months_lead = [date.string for date in dates if int(date[3]) > 12]
    if days_lead and months_lead:
        raise AmbiguousError(days_lead[0], f"it is not written like {months_lead[0]!r}")
    if against := months_lead if said else days_lead if said is False else []:
        raise AmbiguousError(against[0], "it goes against dayfirst")
    if said is not None or days_lead or months_lead:
        return bool(said or days_lead)
    for date in dates:
        if int(date[1]) != int(date[3]) and date[2] != ".":  # no country writes month.day.year
            raise AmbiguousError(date.string, "say which with dayfirst= or --dayfirst yes or no")
    return True
