"""Plots of a search, and of a fit's states."""

import math

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.ticker import FuncFormatter

from hiertopics.errors import InputError, printable, whole_number
from hiertopics.inference.fit import Fit
from hiertopics.inference.variational import Key
from hiertopics.report.figure import ACCENT, FAINT, INK, Plot, canvas, colour, styled
from hiertopics.report.groups import (
    Grouping,
    bin_grouping,
    grouping_named,
    shares_by,
    worth_showing,
)
from hiertopics.report.view import Result, View
from hiertopics.selection.result import SearchResult
from hiertopics.selection.standings import TIE

MOST_STATES = 40
_MOST_GROUPS, _MOST_POINTS, _BIN_COUNT = 30, 300, 60
_ROW = 0.24  # inches


@styled
def ranking(result: SearchResult, rows: int = 12) -> Plot:
    """How far each model trails the highest ELBO. The winner and its ties are coloured."""
    if not isinstance(result, SearchResult):
        raise InputError(f"only a search has a ranking, and this is a {type(result).__name__}")
    shown = [row for row in result.rows if not math.isnan(row.gap)][: whole_number(rows, "rows")]
    plot, axes = canvas(5, _ROW * len(shown) + 0.2)
    colours = [ACCENT if row.note.startswith(("best", "tie")) else FAINT for row in shown]
    axes.scatter([row.gap for row in shown], range(len(shown)), c=colours, zorder=3, clip_on=False)
    axes.axvspan(0, TIE, color=ACCENT, alpha=0.08, lw=0)
    axes.set_xscale("symlog", linthresh=TIE)
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.set(xlim=(0, 2 * max(shown[-1].gap, TIE)), xlabel="nats below the highest ELBO")
    _label_rows(axes, [printable(row.name or row.vector) for row in shown])
    axes.grid(axis="y", color=FAINT, lw=0.4)
    return plot


@styled
def states(result: Result | View) -> Plot:
    """The share of the largest states, each with its top symbols."""
    view = View.of(result)
    shown = view.largest(MOST_STATES)
    plot, axes = canvas(4, _ROW * len(shown) + 0.2)
    axes.barh(range(len(shown)), view.shares[shown], color=[*map(colour, shown)])
    axes.xaxis.set_major_formatter(_format_percent)
    axes.set_xlabel("share of all symbols")
    _label_rows(axes, [view.names[state] for state in shown])
    return plot


@styled
def transitions(result: Result | View, level: str | int | None = None) -> Plot:
    """p(state | elder sibling's state) for a chain, or else p(state | parent's state).

    A chain's counts are pooled over its parents. The default level is the deepest with a map.
    """
    view = View.of(result)
    corpus, mapped = view.fit.corpus, mapped_levels(view)
    number = max(mapped, default=None) if level is None else corpus.number(level)
    if number is None or number not in mapped or not isinstance(view.fit, Fit):
        raise InputError("there is no level whose states depend on a sibling's or a parent's")
    rows, name = view.fit.state.rows[Key("table", number)], printable(corpus.levels[number])
    if view.plan.wirings[number].has_carry:
        pooled = rows._replace(counts=np.sum(rows.counts, axis=0, keepdims=True)).means()[0]
        labels = [*map(str, view.fit.row_labels(number)[:-1]), "start"]
        given = f"after a {name} in state"
    else:
        pooled = rows.means()[:, 0]
        labels = [*map(str, range(len(pooled)))]
        given = f"in a {printable(corpus.levels[view.plan.owner_levels[number]])} in state"
    height, width = (min(max(_ROW * 0.8 * size, 1.5), 7) for size in pooled.shape)
    plot, axes = canvas(width, height)
    _heat(plot, axes, pooled, f"probability of the {name}'s state")
    down, across = (slice(None, None, -(-size // MOST_STATES)) for size in pooled.shape)
    axes.set_yticks(range(len(labels))[down], [*map(printable, labels[down])], size=7)
    axes.set_xticks(range(pooled.shape[1])[across])
    axes.tick_params(axis="x", labelsize=7)
    axes.set(xlabel=f"state of a {name}", ylabel=given)
    return plot


@styled
def shares(result: Result | View, by: str | Grouping | None = None) -> Plot:
    """Mean shares of the states over a column of dates or numbers, or by its largest groups."""
    view = View.of(result)
    if not isinstance(by, str | Grouping | None):
        raise InputError(f"by is the name of one column, not {by!r:.40}")
    grouping = grouping_named(view.corpus, by) if isinstance(by, str) else by
    grouping = grouping or next(iter(worth_showing(view.corpus)), None)
    if grouping is None:
        raise InputError("no column suggests itself; name one with by=")
    label, is_binned = printable(grouping.name), grouping.values.nunique() > _MOST_POINTS
    if grouping.is_scale and is_binned:
        grouping, width = bin_grouping(grouping, _BIN_COUNT)
        label += f", in equal bins of {width}"
    table, shown = shares_by(view, grouping), view.largest(MOST_STATES)
    if table.empty:
        raise InputError(f"no node with symbols has a value of {grouping.name!r}")
    if grouping.is_scale:
        return _over_scale(view, table[shown], label, "highest bin" if is_binned else "peak")
    group_count = len(table)
    table = table[table["nodes"].rank(method="first", ascending=False) <= _MOST_GROUPS]
    plot, axes = canvas(min(max(0.5 * len(table), 1.5), 8), _ROW * len(shown) + 0.2)
    _heat(plot, axes, table[shown].to_numpy().T, "mean share")
    labels = [f"{printable(str(group))[:30]} ({size:,})" for group, size in table["nodes"].items()]
    axes.set_xticks(range(len(table)), labels, rotation=35, ha="right", rotation_mode="anchor")
    if len(table) < group_count:
        axes.set_xlabel(f"the {len(table)} largest of {group_count:,} groups")
    _label_rows(axes, [view.names[state] for state in shown])
    return plot


@styled
def convergence(result: Result | View) -> Plot:
    """The bound, or a sampler's log joint, each time it was measured."""
    fit = View.of(result).fit
    plot, axes = canvas(5, 1.8)
    axes.plot(range(1, len(fit.trace) + 1), fit.trace, ".-", color=ACCENT)
    axes.yaxis.set_major_formatter("{x:,.0f}" if np.ptp(fit.trace) > 10 else "{x:,.2f}")
    axes.locator_params(axis="x", integer=True)
    axes.set(xlabel="measurement", ylabel="ELBO" if isinstance(fit, Fit) else "log joint")
    return plot


def mapped_levels(view: View) -> list[int]:
    plan = view.plan
    return [
        level
        for level, wiring in plan.wirings.items()
        if wiring.has_carry or plan.owner_levels[level] in plan.wirings
    ]


def _over_scale(view: View, table: pd.DataFrame, name: str, peak_label: str) -> Plot:
    """A row for each state, from the earliest to the latest, each up to its own peak."""
    centres = np.arange(len(table)) @ table.to_numpy() / np.maximum(table.sum().to_numpy(), 1e-300)
    order = table.columns.to_numpy()[np.argsort(centres, kind="stable")]
    plot, axes = canvas(6, 1.3 * _ROW * len(order) + 0.2)
    for row, state in enumerate(order):
        peak, base = max(table[state].max(), 1e-12), row + 0.45
        axes.fill_between(
            table.index, base, base - 0.9 * table[state] / peak, color=colour(state), lw=0.5
        )
        axes.text(
            1.01,
            row,
            f"{peak_label} {peak:.1%}",
            va="center",
            size=7,
            color=INK,
            transform=axes.get_yaxis_transform(),
        )
    _label_rows(axes, [view.names[state] for state in order])
    axes.margins(x=0)
    axes.grid(axis="x", color=FAINT, lw=0.4)
    axes.set_xlabel(name)
    return plot


def _format_percent(share: float, position: float | None) -> str:
    return f"{100 * share:.6g}%"


def _label_rows(axes: Axes, labels: list[str]) -> None:
    axes.set_yticks(range(len(labels)), labels)
    axes.set_ylim(len(labels) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)


def _heat(plot: Plot, axes: Axes, values: np.ndarray, label: str) -> None:
    image = axes.imshow(
        values, cmap="Blues", norm=PowerNorm(0.6, 0), aspect="auto", interpolation="none"
    )
    bar = axes.inset_axes((1 + 0.15 / plot.get_figwidth(), 0, 0.12 / plot.get_figwidth(), 1))
    plot.colorbar(image, bar, label=label, format=FuncFormatter(_format_percent))
