"""A matrix of counts, or a bag of words, as two levels."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse

from hiertopics.data.level import MAX_NODES, Level, Symbol
from hiertopics.errors import InputError


def levels_of_counts(
    counts: Any, vocabulary: Iterable[Symbol] | None, ids: Iterable[Symbol] | None
) -> tuple[Level, Level]:
    if hasattr(counts, "columns") and hasattr(counts, "index"):  # a DataFrame names both
        vocabulary = counts.columns if vocabulary is None else vocabulary
        ids = counts.index if ids is None else ids
    try:
        numbers: Any = counts if scipy.sparse.issparse(counts) else np.asarray(counts, float)
        matrix = scipy.sparse.csr_array(numbers)
        documents, symbols = matrix.shape
    except (ValueError, TypeError) as error:
        raise InputError(f"counts must be a matrix of documents by symbols: {error}") from error
    repeats = matrix.data.astype(float)
    if len(bad := repeats[~((repeats >= 0) & (repeats == np.floor(repeats)))]):
        raise InputError(f"counts must be whole numbers from 0 up, not weights such as {bad[0]:g}")
    if repeats.sum() > MAX_NODES:
        raise InputError(
            f"the counts add up to {repeats.sum():,.0f}, and the limit is {MAX_NODES:,}"
        )
    if isinstance(vocabulary, Mapping):  # from numbers to symbols, or as scikit-learn has it
        by_number = dict(vocabulary) if 0 in vocabulary else {n: s for s, n in vocabulary.items()}
        vocabulary = [by_number[n] for n in range(len(by_number)) if n in by_number]
    names = _plain(range(symbols) if vocabulary is None else vocabulary, symbols, "vocabulary")
    if len(set(names)) < len(names):
        raise InputError("the vocabulary names some symbol twice")
    rows = np.arange(documents, dtype=np.int32).repeat(np.diff(matrix.indptr))
    parents, codes = (
        x.repeat(repeats.astype(int)).astype(np.int32) for x in (rows, matrix.indices)
    )
    named = None if ids is None else _plain(ids, documents, "ids")
    top = Level.without_symbols(np.zeros(documents, np.int32), named)
    return replace(top, is_ordered=False), Level(parents, codes, names, is_ordered=False)


def counts_of_bags(
    bags: Iterable[Iterable[tuple[int, float]]],
    vocabulary: Mapping[int, Symbol] | Sequence[Symbol] | None,
) -> tuple[scipy.sparse.csr_array, list[Symbol] | None]:
    try:
        names = None if vocabulary is None else [vocabulary[n] for n in range(len(vocabulary))]
        lists = [list(bag) for bag in bags]
        symbols, counts = np.array([pair for bag in lists for pair in bag], float).T
        rows = np.arange(len(lists)).repeat([*map(len, lists)])
        shape = len(lists), int(symbols.max()) + 1 if names is None else len(names)
        return scipy.sparse.csr_array((counts, (rows, symbols.astype(int))), shape), names
    except (ValueError, TypeError, KeyError) as error:
        raise InputError(
            f"each document must list pairs of a number in the vocabulary and a count: {error}"
        ) from error


def _plain(values: Iterable[Any], size: int, what: str) -> tuple[Symbol, ...]:
    plain = tuple(int(v) if isinstance(v, int | np.integer) else str(v) for v in values)
    if len(plain) != size:
        raise InputError(f"{what} has {len(plain):,} entries, but the matrix needs {size:,}")
    return plain
