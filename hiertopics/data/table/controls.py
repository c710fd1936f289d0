"""What the user says about a table's columns."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from hiertopics.errors import InputError

#: The column of text in the table that stands for files or lines.
FILE_TEXT = "text of the file"
_CONDITION = re.compile(r"\s*(.+?)\s*(==|!=|<=|>=|=|<|>)\s*(.*?)\s*", re.DOTALL)
_JOINED = re.compile(r"[=<>].*(\s(and|or)\s|[&|]).*[=<>]", re.IGNORECASE)


class Condition(NamedTuple):
    column: str
    comparison: str
    value: str


def list_conditions(where: str | Sequence[str] | None) -> list[str]:
    if isinstance(where, str) or not isinstance(where, Iterable):
        return [] if where is None else [where]
    return [*where]


@dataclass(frozen=True)
class Controls:
    """The options of `Corpus.from_table`. A corpus keeps them, to read new tables alike."""

    #: Each is a column, or "name=column".
    levels: Sequence[str] = ()
    text: str | None = None
    #: Per level, the column that puts its siblings in order, or True for the order of the rows.
    order: Mapping[str, str | bool] = field(default_factory=dict)
    counts: str | None = None
    labels: str | None = None
    where: str | Sequence[str] = ()
    #: Per inner level, the column of its own symbols.
    symbols: Mapping[str, str] = field(default_factory=dict)
    dayfirst: bool | None = None
    #: Take every cell as it is spelled.
    exact: bool = False
    #: Symbols and filters take cells that differ only in letter case or spacing as one.
    ignore_case: bool = False
    #: The columns by which metadata is joined.
    join_on: Sequence[str] = ()
    #: What to do with a file's rows that look like totals, and with a sheet's hidden rows.
    totals: Literal["keep", "skip"] | None = None
    hidden_rows: Literal["keep", "skip"] | None = None

    def __post_init__(self) -> None:
        for name, names in (("levels", self.levels), ("join_on", self.join_on)):
            if isinstance(names, str) or not all(isinstance(item, str) for item in names):
                raise InputError(
                    f"{name} must be a list of names, such as ['doc', 'word'], not {names!r}"
                )
        for name in ("totals", "hidden_rows"):
            if getattr(self, name) not in (None, "keep", "skip"):
                raise InputError(f'{name} is "keep" or "skip", not {getattr(self, name)!r:.40}')
        for name, example in (("order", '{"invoice": "date"}'), ("symbols", '{"doc": "author"}')):
            if not isinstance(getattr(self, name), Mapping):
                raise InputError(f"{name} maps levels to columns, as in {example}")
        columns = [(name, getattr(self, name)) for name in ("text", "counts", "labels")]
        columns += [(f"symbols[{key!r}]", column or False) for key, column in self.symbols.items()]
        for name, column in columns:
            if not isinstance(column, str | None):
                raise InputError(f"{name} is the name of one column, not {column!r:.40}")
        if self.text and (self.counts or self.labels):
            raise InputError(
                "counts and labels are for one symbol a row, so they do not go with text"
            )

    @property
    def columns_by_level(self) -> list[tuple[str, str]]:
        pairs = (level.partition("=") for level in self.levels)
        return [(name.strip(), (column or name).strip()) for name, _, column in pairs]

    @property
    def conditions(self) -> list[Condition]:
        conditions = []
        for text in filter(None, list_conditions(self.where)):
            if _JOINED.search(str(text)):
                raise InputError(f"give each comparison of {text!r} as a where of its own")
            if not (isinstance(text, str) and (found := _CONDITION.fullmatch(text))):
                raise InputError(
                    f'where takes comparisons such as "Quantity > 0", not {text!r:.60}'
                )
            conditions.append(Condition(found[1].strip("`\"'"), found[2], found[3].strip("\"'")))
        return conditions

    @property
    def counted_columns(self) -> list[str]:
        """Those that decide how many leaves there are."""
        leaves = [self.text] if self.text else [column for _, column in self.columns_by_level[-1:]]
        return [*leaves, self.counts] if self.counts else leaves

    @property
    def spelled_columns(self) -> list[str]:
        """Those whose cells are names or words, even if they look like numbers."""
        levels = (column for _, column in self.columns_by_level)
        spelled = (self.text, self.labels, *self.symbols.values(), *levels)
        return [name for name in spelled if isinstance(name, str)]

    @property
    def named_columns(self) -> list[str]:
        others = (name for name in (self.counts, *self.order.values()) if isinstance(name, str))
        return [*self.spelled_columns, *others]
