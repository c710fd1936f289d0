"""Results as tables under the user's own ids."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Float
lazy from scipy.spatial.distance import pdist, squareform

from hiertopics.errors import InputError
from hiertopics.inference.answers import Prediction
from hiertopics.inference.plan import Plan
from hiertopics.report.excerpts import text_spans
from hiertopics.report.groups import Grouping, shares_by
from hiertopics.report.view import Result, View
from hiertopics.selection.result import SearchResult
from hiertopics.topics.fit import TopicFit

#: Levels with more shares than this are left to `to_frame`. The outermost is always written.
MOST_CELLS = 3_000_000
_DECIMALS = 6
_FORMULA = re.compile(r"\s*[-+=@]|[\t\r]")
_NUMBER = re.compile(r"-[\d.]+")


def to_frame(result: Result | Prediction, level: str | int = 0) -> pd.DataFrame:
    """A row per node: its ids, its other columns, its decoded state and its shares."""
    answers = result if isinstance(result, Prediction) else View.of(result).fit
    corpus = (
        (result.source or result.corpus)
        if isinstance(result, Prediction)
        else View.of(result).corpus
    )
    number, name = corpus.number(level), corpus.levels[corpus.number(level)]
    parts: list[tuple[str, Any]] = []
    for above, nodes in enumerate(corpus.tree[: number + 1]):
        ids = np.array(nodes.ids, object) if nodes.ids else nodes.positions
        label = corpus.levels[above] + " position" * (not nodes.ids)
        parts.append((label, ids[corpus.ancestors(number, above)]))
    nodes = corpus.tree[number]
    if nodes.vocabulary:
        parts.append((f"{name} symbol" if nodes.ids else name, np.array(nodes.decoded(), object)))
    if nodes.labels:
        parts.append(("label", np.array([*nodes.labels, None], object)[nodes.symbols]))
    parts += nodes.columns.items()
    if corpus.text and name in corpus.text.units[:-1]:
        written = (corpus.text.as_written(*span) for span in text_spans(corpus, number))
        parts.append(("text", np.array(["".join(tokens).strip() for tokens in written], object)))
    made, shares = len(parts), answers.proportions(name)
    plan: Plan = (
        answers.model.plan(answers.corpus)
        if isinstance(answers, Prediction)
        else View.of(answers).plan
    )
    if plan.sources[answers.corpus.number(name)] in plan.wirings:
        parts.append(
            (
                "state",
                answers.marginals(name).argmax(axis=1)
                if isinstance(answers, TopicFit)
                else answers.decode(name),
            )
        )
    parts += [(f"share {state}", own) for state, own in enumerate(shares.T)]
    own = {label for label, _ in parts[made:]}
    parts[:made] = [(f"{label} column" if label in own else label, x) for label, x in parts[:made]]
    columns = [pd.Series(values, name=label, dtype=values.dtype) for label, values in parts]
    return pd.concat(columns, axis=1)


def to_pyldavis(result: Result, level: str | int = 0) -> dict[str, Any]:
    """The arguments of `pyLDAvis.prepare`, in the fit's order. Its page counts topics from 1."""
    view = View.of(result)
    corpus = view.fit.corpus
    if corpus.levels[-1] not in view.fit.emissions:
        raise InputError(
            f"under {view.model}, no drawn states emit the {corpus.levels[-1]} symbols"
        )
    number, frequencies = view.corpus.number(level), corpus.tree[-1].frequencies
    emissions = view.fit.emissions[corpus.levels[-1]][:, frequencies > 0].astype(float)
    return {
        "topic_term_dists": emissions / emissions.sum(axis=1, keepdims=True),
        "doc_topic_dists": view.proportions(number),
        "doc_lengths": view.sizes(number),
        "vocab": np.array([*map(str, corpus.labels())])[frequencies > 0].tolist(),
        "term_frequency": frequencies[frequencies > 0],
        "sort_topics": False,
        "mds": _embed_topics,
    }


def _embed_topics(emissions: Float[np.ndarray, "states symbols"]) -> Float[np.ndarray, "states 2"]:
    """Classical scaling of Jensen-Shannon divergences. pyLDAvis's own gives complex numbers."""
    squares = squareform(pdist(np.asarray(emissions), "jensenshannon")) ** 4
    centring = np.eye(len(squares)) - 1 / len(squares)
    values, vectors = np.linalg.eigh(-centring @ np.nan_to_num(squares) @ centring / 2)
    return np.pad(vectors * np.sqrt(values.clip(0)), ((0, 0), (1, 0)))[:, :-3:-1]


def tables(
    result: Result | View, groupings: Sequence[Grouping] = ()
) -> Iterator[tuple[str, pd.DataFrame]]:
    """What `--out` holds, by file name."""
    view = View.of(result)
    if isinstance(result, SearchResult):
        yield "ranking.csv", result.table
    if not view.plan.wirings:
        return
    top = [", ".join(symbols) for symbols in view.top]
    yield (
        "states.csv",
        pd.DataFrame(
            {"state": range(len(top)), "share": view.shares.round(_DECIMALS), "top symbols": top}
        ),
    )
    corpus = view.corpus
    for number, name in enumerate(corpus.levels):
        is_words = corpus.text is not None and number == len(corpus.levels) - 1
        if number == 0 or (corpus.size(number) * len(top) <= MOST_CELLS and not is_words):
            yield f"{number + 1}-{_slug(name)}.csv", round_shares(to_frame(view.answers, name))
    for number, grouping in enumerate(groupings, start=1):
        table = (
            shares_by(view, grouping)
            .round(_DECIMALS)
            .rename(columns=lambda c: c if c == "nodes" else f"share {c}")
        )
        taken = [_slug(other.name).lower() for other in groupings[: number - 1]]
        suffix = f"-{number}" * (_slug(grouping.name).lower() in taken)
        yield f"by-{_slug(grouping.name)}{suffix}.csv", table.reset_index(allow_duplicates=True)


def round_shares(frame: pd.DataFrame) -> pd.DataFrame:
    """A table from `to_frame`, whose shares of states are the columns from "share 0" on."""
    first = list(frame.columns).index("share 0")
    return pd.concat([frame.iloc[:, :first], frame.iloc[:, first:].round(_DECIMALS)], axis=1)


def as_csv(table: pd.DataFrame) -> str:
    """An apostrophe goes before any text that a spreadsheet would run as a formula."""
    columns = []
    for label, cells in table.items():
        if cells.dtype.kind == "O":
            cells = pd.Series([*map(_inert, cells)], dtype=object)
        columns.append(cells.rename(_inert(label)))
    return pd.concat(columns, axis=1).to_csv(index=False, lineterminator="\r\n")


def _inert(cell: Any) -> Any:
    is_formula = isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell)
    return f"'{cell}" if is_formula else cell


def _slug(name: str) -> str:
    return re.sub(r"\W+", "-", name).strip("-")[:60]
