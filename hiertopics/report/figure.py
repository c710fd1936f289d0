"""Matplotlib figures that need no pyplot, show users' text as it is, and display as SVG."""

import functools
import io
import threading
import warnings
from collections.abc import Callable
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

INK, FAINT, ACCENT = "#22303c", "#b4bec7", "#1f6fb2"
_STYLE: Any = {
    "text.parse_math": False,  # or a word between dollar signs would be taken for a formula
    "text.usetex": False,
    "svg.fonttype": "none",  # the browser has fonts for every script
    "svg.hashsalt": "hiertopics",
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": FAINT,
}
_STYLE_LOCK = threading.RLock()  # Matplotlib's settings belong to the whole process
_PALETTE = [
    to_hex(matplotlib.colormaps[name](shade))
    for name, shades in (("tab20", [*range(0, 20, 2), *range(1, 20, 2)]), ("tab20b", range(20)))
    for shade in shades
]


class Plot(Figure):
    def _repr_svg_(self) -> str:
        drawing = io.StringIO()
        with _STYLE_LOCK, matplotlib.rc_context(_STYLE), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")
            self.savefig(drawing, format="svg", bbox_inches="tight", metadata={"Date": None})
        return drawing.getvalue()


def styled[**Arguments](draw: Callable[Arguments, Plot]) -> Callable[Arguments, Plot]:
    @functools.wraps(draw)
    def in_style(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Plot:
        with _STYLE_LOCK, matplotlib.rc_context(_STYLE):
            return draw(*args, **kwargs)

    return in_style


def canvas(width: float, height: float) -> tuple[Plot, Axes]:
    """The size is that of the axes, in inches. Labels add to it."""
    plot = Plot((width, height))
    return plot, plot.add_axes((0, 0, 1, 1))


def colour(state: int) -> str:
    return _PALETTE[state % len(_PALETTE)]
