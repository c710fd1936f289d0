"""A corpus as a header and arrays. docs/files.md describes the format."""

from typing import Any

import numpy as np

from hiertopics.data.archive import Archive
from hiertopics.data.corpus import Corpus
from hiertopics.data.level import MISSING, Level, level_names
from hiertopics.data.text.source import Text
from hiertopics.data.text.tokens import Tokenizer, Tokens, number


def pack_corpus(corpus: Corpus) -> Archive:
    levels = {f"corpus/{n}": _pack_level(level) for n, level in enumerate(corpus.tree)}
    header: dict[str, Any] = {
        "levels": [
            {"name": name, **part.header}
            for name, part in zip(corpus.levels, levels.values(), strict=True)
        ],
        "notes": corpus.notes,
        "controls": corpus.controls,
    }
    arrays = {name: x for folder, part in levels.items() for name, x in part.under(folder).items()}
    if corpus.text is not None:
        text = _pack_text(corpus.text)
        header["text"], arrays = text.header, arrays | text.under("text")
    return Archive(header, arrays)


def unpack_corpus(archive: Archive, tokenizer: Tokenizer | None) -> Corpus:
    header = archive.header
    tree = (
        _unpack_level(archive.part(own, f"corpus/{n}")) for n, own in enumerate(header["levels"])
    )
    text = (
        _unpack_text(archive.part(header["text"], "text"), tokenizer) if "text" in header else None
    )
    names = tuple(level["name"] for level in header["levels"])
    corpus = Corpus(
        level_names(names, len(names)),
        tuple(tree),
        text,
        tuple(header["notes"]),
        header["controls"],
    )
    for depth, level in enumerate(corpus.tree):
        check_places(level.parents, 0, corpus.size(depth - 1), len(level))
        check_places(level.symbols, MISSING, len(level.vocabulary), len(level))
        if len(level.ids or level) != len(level) or len(corpus.labels(depth)) != len(
            level.vocabulary
        ):
            raise ValueError("ids or labels of the wrong length")
    return corpus


def check_places(places: np.ndarray, lowest: int, end: int, length: int) -> None:
    """The kernels trust their indices, so those from a file must be in bounds."""
    is_plain = places.dtype.kind in "iu" and places.shape[-1:] == (length,)
    if not is_plain or (places.size and not lowest <= places.min() <= places.max() < end):
        raise ValueError("an index out of bounds")


def _pack_level(level: Level) -> Archive:
    arrays, columns = {"parents": level.parents, "symbols": level.symbols}, []
    for place, (name, values) in enumerate(level.columns.items()):
        arrays[f"columns/{place}"], cells = (
            number(values) if values.dtype == object else (values, None)
        )
        columns.append({"name": name, "cells": cells})
    arrays |= {} if level.known is None else {"known": level.known}
    header = {"vocabulary": level.vocabulary, "ids": level.ids, "labels": level.labels}
    return Archive(header | {"ordered": level.is_ordered, "columns": columns}, arrays)


def _unpack_level(archive: Archive) -> Level:
    header, arrays = archive
    columns = {}
    for place, column in enumerate(header["columns"]):
        values, cells = arrays[f"columns/{place}"], column["cells"]
        columns[column["name"]] = values if cells is None else np.array(cells, object)[values]
    ids, labels = (header[key] and tuple(header[key]) for key in ("ids", "labels"))
    vocabulary = tuple(header["vocabulary"])
    return Level(
        arrays["parents"],
        arrays["symbols"],
        vocabulary,
        ids,
        labels,
        columns,
        header["ordered"],
        arrays.get("known"),
    )


def _pack_text(text: Text) -> Archive:
    codes, spaced, spellings, forms = text.tokens
    header = {
        "spellings": spellings,
        "forms": forms,
        "stop_words": sorted(text.stop_words),
        "units": text.units,
        "tokenizer": "own" if callable(text.tokenizer) else text.tokenizer,
    }
    arrays = {"tokens": codes, "spaced": spaced, "starts": text.starts, "leaves": text.leaves}
    return Archive(header, arrays)


def _unpack_text(archive: Archive, tokenizer: Tokenizer | None) -> Text:
    header, arrays = archive
    spellings, forms = tuple(header["spellings"]), tuple(header["forms"])
    check_places(arrays["tokens"], 0, min(len(spellings), len(forms)), len(arrays["spaced"]))
    return Text(
        Tokens(arrays["tokens"], arrays["spaced"], spellings, forms),
        arrays["starts"],
        arrays["leaves"],
        frozenset(header["stop_words"]),
        tuple(header["units"]),
        tokenizer if tokenizer and header["tokenizer"] == "own" else header["tokenizer"],
    )
