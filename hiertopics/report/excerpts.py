"""Stretches of the data, with the likeliest state of each symbol."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Int

from hiertopics.data.corpus import Corpus
from hiertopics.data.level import MISSING
from hiertopics.data.text.tokens import ENDS
from hiertopics.report.view import View

#: A node counts as if it had this many more symbols of other states, so that no short one wins.
_DOUBT = 8
_LETTERS = 200
_CANDIDATES = 4  # per passage shown, as some will be copies


class Piece(NamedTuple):
    text: str
    state: int | None  # None for what the model did not see


class Passage(NamedTuple):
    source: str
    pieces: list[Piece]
    is_cut: bool


def typical(view: View, states: Sequence[int], count: int = 2) -> list[list[Passage]]:
    """Per state, the parents of leaves that have most of it."""
    level = len(view.corpus.levels) - 2
    if level < 0:
        return [[] for _ in states]
    sizes, mixes = view.sizes(level), view.proportions(level)
    most = min(count * _CANDIDATES, len(sizes))
    chosen = []
    for state in states:
        score = mixes[:, state] * sizes / (sizes + _DOUBT)
        best = np.argpartition(-score, most - 1)[:most]
        chosen.append(best[np.lexsort((best, -score[best]))])
    found = passages_of(view, level, np.concatenate(chosen), view.fitting_in(_LETTERS))
    distinct = (
        {
            "".join(piece.text for piece in p.pieces): p
            for p in found[first : first + most]
            if p.pieces
        }
        for first in range(0, len(found), most)
    )
    return [[*own.values()][:count] for own in distinct]


def passages_of(
    view: View, level: int, nodes: Int[np.ndarray, " chosen"], symbols: int
) -> list[Passage]:
    """Up to the first `symbols` leaves of each node."""
    corpus, last = view.corpus, len(view.corpus.levels) - 1
    firsts, ends = np.searchsorted(corpus.ancestors(last, level), [nodes, nodes + 1])
    leaves = [
        np.arange(first, min(end, first + symbols)) for first, end in zip(firsts, ends, strict=True)
    ]
    states = view.proportions(last, np.concatenate(leaves)).argmax(axis=1)
    by_node = np.split(states, np.cumsum([len(own) for own in leaves])[:-1])
    spans = text_spans(corpus, level)[nodes] if corpus.text else [None] * len(nodes)
    return [
        Passage(_source(corpus, level, node), _pieces(corpus, own, its, span, is_cut), is_cut)
        for node, own, its, span, is_cut in zip(
            nodes, leaves, by_node, spans, ends - firsts > symbols, strict=True
        )
    ]


def text_spans(corpus: Corpus, level: int) -> Int[np.ndarray, "nodes 2"]:
    """The tokens of each node above the leaves, with any quote, bracket or bullet that opens it."""
    assert corpus.text is not None
    tokens, owners = corpus.text.tokens, corpus.ancestors(len(corpus.levels) - 2, level)
    starts = corpus.text.starts
    opens = np.array([spelling in "\"'([\u201c\u2018「『\uff08" for spelling in tokens.spellings])
    starts = starts - (opens[tokens.codes[starts - 1]] & ~tokens.spaced[starts])
    is_end = corpus.text.tokens.find(*ENDS)
    barriers = np.flatnonzero(is_end | (corpus.text.words[0] != MISSING))
    previous = barriers[np.searchsorted(barriers, starts) - 1]  # the last token is an end
    starts = np.where(is_end[previous], (previous + 1) % len(is_end), starts)
    bounds = np.concatenate([starts, [len(tokens.codes)]])
    bounds = bounds[np.searchsorted(owners, np.arange(corpus.size(level) + 1))]
    return np.column_stack([bounds[:-1], bounds[1:]])


def _pieces(
    corpus: Corpus, leaves: np.ndarray, states: np.ndarray, span: np.ndarray | None, is_cut: bool
) -> list[Piece]:
    symbols = corpus.tree[-1].symbols[leaves]
    known = [None if s == MISSING else int(state) for s, state in zip(symbols, states, strict=True)]
    if corpus.text is None or span is None:
        labels = ["?" if symbol == MISSING else f" {corpus.labels()[symbol]}" for symbol in symbols]
        return [*map(Piece, labels, known, strict=False)]
    places = corpus.text.leaves[leaves].tolist()
    start, end = span[0], places[-1] + 1 if is_cut else span[1]
    by_place = dict(zip(places, known, strict=True))
    written = corpus.text.as_written(start, min(end, start + 10 * len(leaves)))
    return [Piece(text, by_place.get(place)) for place, text in enumerate(written, start) if text]


def _source(corpus: Corpus, level: int, node: int) -> str:
    names = []
    for number in range(level, -1, -1):
        own = corpus.tree[number]
        place = node - np.searchsorted(own.parents, own.parents[node])
        given = own.ids[node] if own.ids else place
        names.append(f"{corpus.levels[number]} {'without id' if given is None else given}")
        node = own.parents[node]
    return ", ".join(reversed(names))
