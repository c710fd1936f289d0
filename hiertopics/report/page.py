"""The report, and the parts of it that a notebook shows."""

import base64
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from markupsafe import Markup

from hiertopics.data.archive import replacing
from hiertopics.data.corpus import Corpus
from hiertopics.errors import InputError, whole_number
from hiertopics.inference.answers import Prediction
from hiertopics.inference.fit import Fit
from hiertopics.inference.model import Model
from hiertopics.report import diagram, excerpts, plots
from hiertopics.report.figure import Plot, colour
from hiertopics.report.groups import chosen_groupings
from hiertopics.report.text import title
from hiertopics.report.view import Result, View
from hiertopics.selection.result import SearchResult

_SIGNATURE = b'<meta name="generator" content="hiertopics">'
_MOST_CARDS = 100
_DOCUMENTS, _SYMBOLS = 3, 150


def write_report(
    result: Result, path: str | os.PathLike[str], by: Sequence[str] | str = ()
) -> None:
    """Write one HTML file that works offline. Only an earlier report is ever replaced.

    `by` names the columns to plot shares by. By default a few are chosen.
    """
    path = Path(path)
    if path.exists() and not (path.is_file() and _is_report(path)):
        raise InputError(f"{path} exists and is not a report; choose another")
    page = render_report(result, by)
    with replacing(path) as file:
        file.write(page)


def render_report(result: Result, by: Sequence[str] | str) -> bytes:
    view = View.of(result)
    page = _TEMPLATES.get_template("report.html").render(
        search=result if isinstance(result, SearchResult) else None,
        result=result,
        view=view,
        groupings=chosen_groupings(view.corpus, by),
    )
    return page.encode(errors="backslashreplace")


def passages(result: Result | View, count: int = _DOCUMENTS, symbols: int = _SYMBOLS) -> Markup:
    """The start of `count` documents, spread evenly, with each symbol coloured by its state."""
    view = View.of(result)
    corpus = view.corpus
    level = max(len(corpus.levels) - 1 - (len(corpus.text.units) if corpus.text else 1), 0)
    filled = np.flatnonzero(view.sizes(level))
    places = np.linspace(0, len(filled) - 1, whole_number(count, "count")).astype(int)
    found = excerpts.passages_of(
        view, level, filled[np.unique(places)], whole_number(symbols, "symbols")
    )
    return _part("coloured", found, view)


def as_html(shown: object) -> str:
    for kind, part in (
        (Corpus, "corpus"),
        (Model, "model"),
        (Prediction, "prediction"),
        (SearchResult, "search"),
    ):
        if isinstance(shown, kind):
            return _part(part, shown)
    assert isinstance(shown, Result)
    return _part("fit", View.of(shown))


def _part(macro: str, *arguments: Any) -> Markup:
    parts: Any = _TEMPLATES.get_template("parts.html").module
    html = parts.framed(getattr(parts, macro)(*arguments))
    return Markup(html.encode(errors="backslashreplace").decode())


def _is_report(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(300)
    return not start or _SIGNATURE in start


def _image(plot: Plot, description: str) -> Markup:
    """As an image, a drawing can neither run anything nor restyle the page."""
    drawing = base64.b64encode(plot._repr_svg_().encode()).decode()
    return Markup('<img alt="{}" src="data:image/svg+xml;base64,{}">').format(description, drawing)


def _cards(view: View) -> list[tuple[int, list[excerpts.Passage]]]:
    states = view.largest(_MOST_CARDS).tolist()
    return list(zip(states, excerpts.typical(view, states), strict=True))


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("hiertopics.report"),
    autoescape=True,
    trim_blocks=True,
    lstrip_blocks=True,
    undefined=jinja2.StrictUndefined,
)
_TEMPLATES.filters |= {
    "image": _image,
    "as": lambda x, style: "" if x is None else format(x, style),
}
_TEMPLATES.tests["variational"] = lambda fit: isinstance(fit, Fit)
_TEMPLATES.globals |= {"plots": plots, "structure": diagram.structure, "passages": passages}
_TEMPLATES.globals |= {"colour": colour, "cards": _cards, "title": title, "View": View}
