"""Cells that people type in several ways, or write for nothing."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Sequence

#: What programs write for nothing. Among names and words, these may be meant as they are.
BLANKS = frozenset({"na", "nan", "none", "null", "n/a", "#n/a", "<na>", "\\n", "nat", "-", "?"})
NEVER_IDS = frozenset({"NULL", "NaN", "N/A", "n/a", "#N/A", "<NA>", "\\N"})
SPREADSHEET_ERRORS = ("#REF!", "#VALUE!", "#DIV/0!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!")
_NARROW = {0xFF10 + digit: str(digit) for digit in range(10)}
_DIGIT = re.compile(r"\d")
_ZERO_DECIMALS = re.compile(r"^(-?\d+)\.0+$")


def tidy(cell: str) -> str:
    return cell.strip() if cell.isascii() else unicodedata.normalize("NFC", cell).strip()


def folded(name: str) -> str:
    return "_".join(unicodedata.normalize("NFKC", name).casefold().split())


def format_key(cell: object) -> str:
    """A cell as text, in which 17850.0 is 17850: a column of integers with gaps is saved so."""
    return _ZERO_DECIMALS.sub(r"\1", str(cell))


def group_spellings(cells: Sequence[object]) -> list[list[str]]:
    """The groups of two or more `cells` that differ only in letter case or spacing."""
    groups = defaultdict(list)
    for cell in cells:
        if isinstance(cell, str):
            groups[folded(cell)].append(cell)
    return [group for group in groups.values() if len(group) > 1]


def find_replacements(cells: Sequence[object], known: Collection[str]) -> dict[str, str | None]:
    """Among numbers, dates and codes, "NA" is nothing, unless `known` has it in lower case.

    A code in full-width digits is the same number as its twin in the usual ones.
    """
    texts = [cell for cell in cells if isinstance(cell, str)]
    is_coded = all(
        text[:1].isdecimal() or _DIGIT.search(text) or text.lower() in BLANKS for text in texts
    )
    tokens = BLANKS.difference(known) if is_coded else ()
    blanks = {text: None for text in texts if text.lower() in tokens}
    narrowed = {text: text.translate(_NARROW) for text in texts if not text.isascii()}
    present = set(texts if narrowed else ())
    return blanks | {
        text: twin for text, twin in narrowed.items() if twin != text and twin in present
    }
