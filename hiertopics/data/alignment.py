"""New data in the terms of the corpus that a model was fitted to."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from hiertopics.data.corpus import Corpus, checked_corpus
from hiertopics.data.level import MISSING, Level, codes_in
from hiertopics.data.table.spelling import folded, format_key
from hiertopics.data.text.cutting import NO_WORD_LEFT, Cutter, strings
from hiertopics.errors import InputError

#: A corpus, strings for a fit to text, or a table for a fit to a table.
type NewData = Corpus | Iterable[Any]


def align(new: NewData, known: Corpus) -> tuple[Corpus, dict[str, int]]:
    """`new` with the level names and vocabularies of `known`, and its unknown symbols per level.

    Unknown symbols become missing. Text is cut again as `known` was, so no word is lost for being
    rare in the new text.
    """
    new = _as_corpus(new, known)
    if len(new.levels) != len(known.levels):
        raise InputError(
            f"the new data has {len(new.levels)} levels ({', '.join(new.levels)}), but the fit has "
            f"{len(known.levels)} ({', '.join(known.levels)})"
        )
    controls = known.controls or {"exact": True}
    tree = [
        _recoded(level, theirs, controls)
        for level, theirs in zip(new.tree, known.tree, strict=True)
    ]
    unknown = [_missing(after) - _missing(own) for after, own in zip(tree, new.tree, strict=True)]
    text = new.text
    if text and known.text:
        text, tree[-1] = text.with_leaves(known.text.stop_words, known.vocabulary())
        unknown[-1] = _missing(tree[-1])
        if new.text and (states := new.tree[-1].known) is not None:
            by_token = np.full(len(text.tokens.codes), MISSING, np.int32)
            by_token[new.text.leaves] = states
            tree[-1] = replace(tree[-1], known=by_token[text.leaves])
    notes = new.notes
    if text and known.text:
        notes = (
            *(note for note in notes if NO_WORD_LEFT not in note),
            *_describe_empty_texts(tree, known),
        )
    counts = {name: count for name, count in zip(known.levels, unknown, strict=True) if count}
    return replace(new, levels=known.levels, tree=tuple(tree), text=text, notes=notes), counts


def _describe_empty_texts(tree: list[Level], known: Corpus) -> list[str]:
    corpus, level = Corpus(known.levels, tuple(tree)), known.document_level
    filled = corpus.ancestors(len(tree) - 1, level)[tree[-1].symbols != MISSING]
    empty = corpus.size(level) - len(np.unique(filled))
    return [f"{empty:,} {NO_WORD_LEFT} that the fit knows. They keep their rows."] if empty else []


def _as_corpus(new: NewData, known: Corpus) -> Corpus:
    if known.controls and (hasattr(new, "columns") or isinstance(new, Mapping)):
        return Corpus.from_table(new, like=known, where="")  # the user chose these rows
    if isinstance(new, Corpus) or known.text is None:
        return checked_corpus(new)
    texts = strings(new, "texts")
    cut, rows = Cutter.like(known.text).cut(texts, known.text.units), np.arange(len(texts))
    # Strings have no ids, so each gets ancestors of its own.
    depth = len(known.levels) - len(cut.tree)
    outer = (Level.without_symbols((rows * (level > 0)).astype(np.int32)) for level in range(depth))
    return Corpus(known.levels, (*outer, *cut.tree), cut.text)


def _recoded(level: Level, known: Level, controls: Mapping[str, Any]) -> Level:
    codes = codes_in(known.vocabulary, level.vocabulary)
    if not controls["exact"]:  # one file has the code "10", another 10
        keys = [[*map(format_key, nodes.vocabulary)] for nodes in (known, level)]
        if controls.get("ignore_case", True):  # a fit saved without that option merged spellings
            keys = [[*map(folded, vocabulary)] for vocabulary in keys]
        codes = np.where(codes == MISSING, codes_in(*keys), codes)
    symbols = codes[level.symbols]
    return replace(level, symbols=symbols, vocabulary=known.vocabulary, labels=known.labels)


def _missing(level: Level) -> int:
    return int(np.count_nonzero(level.symbols == MISSING))
