"""Shares of the states by one of the user's columns."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from hiertopics.data.corpus import Corpus
from hiertopics.data.table.spelling import folded
from hiertopics.errors import InputError
from hiertopics.report.view import View

_MOST_GROUPS = 12
_MOST_COLUMNS = 4
_YEARS = 1000, 2200
_MOST_LEAVES = 10**6


class Grouping(NamedTuple):
    name: str
    level: int
    values: pd.Series  # one per node

    @property
    def is_scale(self) -> bool:
        kind = self.values.dtype.kind
        return kind == "M" or (
            kind in "iuf" and (self.is_time or self.values.nunique() > _MOST_GROUPS)
        )

    @property
    def is_time(self) -> bool:
        kind = self.values.dtype.kind
        return kind == "M" or (kind in "iuf" and bool(self.values.dropna().between(*_YEARS).all()))


def groupings(corpus: Corpus) -> list[Grouping]:
    """Every column, then every level's ids, or else its nodes' places."""
    levels = list(enumerate(zip(corpus.levels, corpus.tree, strict=True)))
    columns = [
        Grouping(name, number, pd.Series(values))
        for number, (_, level) in levels
        for name, values in level.columns.items()
        if name != "row"
    ]
    return columns + [
        Grouping(name, number, pd.Series(level.ids or level.positions).infer_objects())
        for number, (name, level) in levels[:-1]
    ]


def grouping_named(corpus: Corpus, name: str) -> Grouping:
    choices = groupings(corpus)
    for grouping in choices:
        if folded(grouping.name) == folded(name):
            if grouping.values.isna().all():
                raise InputError(f"the column {name!r} is empty")
            return grouping
    raise InputError(
        f"there is no column {name!r}; choose from {', '.join(g.name for g in choices)}"
    )


def chosen_groupings(corpus: Corpus, by: Sequence[str] | str) -> list[Grouping]:
    named = [grouping_named(corpus, name) for name in ([by] if isinstance(by, str) else by)]
    return named or worth_showing(corpus)


def worth_showing(corpus: Corpus) -> list[Grouping]:
    """The first column of times, and those with a few groups that hold most of the nodes."""
    times, groups = [], dict[bytes, Grouping]()
    for grouping in groupings(corpus):
        level, counts = corpus.tree[grouping.level], grouping.values.value_counts()
        is_place = grouping.name in corpus.levels and not level.ids
        if len(counts) < 2 or len(level) > _MOST_LEAVES:
            continue
        if grouping.is_time or (is_place and grouping.level == 0 and level.is_ordered):
            times.append(grouping)
        elif (
            grouping.values.dtype.kind not in "iuf"
            and (len(counts) < len(level) or grouping.level == 0)
            and 2 * counts[:_MOST_GROUPS].sum() > len(level)
        ):
            groups.setdefault(pd.factorize(grouping.values)[0].tobytes(), grouping)  # not twice
    return times[:1] + sorted(groups.values(), key=lambda g: g.values.nunique())[:_MOST_COLUMNS]


def shares_by(view: View, grouping: Grouping) -> pd.DataFrame:
    """Per value, the number of nodes that hold symbols, and their mean shares."""
    used = (view.sizes(grouping.level) > 0) & grouping.values.notna()
    values = grouping.values[used]
    grouped = pd.DataFrame(view.proportions(grouping.level)[used], index=values).groupby(
        level=0, sort=values.dtype.kind in "Miuf"
    )
    table = grouped.mean().rename_axis(grouping.name)
    table.insert(0, "nodes", np.asarray(grouped.size()))
    return table


def bin_grouping(grouping: Grouping, bin_count: int) -> tuple[Grouping, str]:
    """With each value at the start of its bin. Also gives the bins' common width, in words."""
    values = grouping.values.replace([-np.inf, np.inf], np.nan)
    low = values.min()
    width = (values.max() - low) / (bin_count - 1)
    if values.dtype.kind == "M":
        width = width.ceil("D" if width > pd.Timedelta(hours=12) else "s")
    elif (values.dropna() % 1 == 0).all():
        width = math.ceil(width)
    else:
        width = float(f"{width:.2g}")
    binned = grouping._replace(values=low + (values - low) // width * width)
    return binned, str(width).removesuffix(" 00:00:00")
