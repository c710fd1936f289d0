"""A corpus: an ordered tree with named levels."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from jaxtyping import Int

from hiertopics.data.archive import Archive, write_archive
from hiertopics.data.level import MAX_DEPTH, MISSING, Level, Symbol, level_names, level_number
from hiertopics.data.matrix import counts_of_bags, levels_of_counts
from hiertopics.data.nested import flatten, nest
from hiertopics.data.text.cutting import Cutter, split_levels, strings
from hiertopics.data.text.source import Text
from hiertopics.data.text.tokens import Tokenizer
from hiertopics.display import Displayed
from hiertopics.errors import InputError, printable, whole_number

if TYPE_CHECKING:
    import pandas as pd

#: The columns that `Corpus.nodes` makes itself.
NODE_FIELDS = ("id", "parent", "position", "symbol", "row")


@dataclass(frozen=True, eq=False, repr=False)
class Corpus(Displayed):
    """A ragged, ordered tree whose nodes may carry symbols.

    Every result about a level has one row per node of that level, in the input's order.
    """

    levels: tuple[str, ...]  # from the outermost to the leaves
    tree: tuple[Level, ...]
    text: Text | None = None
    #: What was kept and what was dropped in reading, with the reasons.
    notes: tuple[str, ...] = ()
    #: The options with which a table or folder was read, so that new ones are read alike.
    controls: Mapping[str, Any] | None = None

    @classmethod
    def from_nested(cls, data: Sequence[Any], levels: Sequence[str] | None = None) -> Corpus:
        """Take nested lists as they are.

        A node is a list of children, a symbol (str, int, or None for missing), or a dict with
        any of the keys "children", "symbol" and "id". `levels` names every level, leaves too.
        """
        tree = flatten(data)
        if not any(level.vocabulary for level in tree):
            raise InputError("the data has no symbols at all, so there is nothing to model")
        return cls(level_names(levels, len(tree)), tuple(tree))

    @classmethod
    def from_texts(
        cls,
        texts: Iterable[str],
        levels: Sequence[str] = ("doc", "sentence", "word"),
        stop_words: Iterable[str] | None = None,
        min_count: int | None = None,
        tokenizer: str | Tokenizer | None = None,
    ) -> Corpus:
        """Cut each string into lower-case words, and any of paragraphs and sentences.

        Stop words and words seen under `min_count` times get no leaf, but phrases can still use
        them. By default the stop words are those of the text's language, and `min_count` is 1, 2
        or 3 as the corpus grows. `tokenizer` turns a sentence into a list of words.
        """
        (name, *above), units = split_levels(level_names(levels, len(levels)))
        if above:
            raise InputError("strings make one level of documents; for more, see from_table")
        texts = strings(texts, "texts")
        cut = Cutter(stop_words, min_count, tokenizer).cut(texts, units)
        documents = Level.without_symbols(np.zeros(len(texts), np.int32))
        return cls((name, *units), (documents, *cut.tree), cut.text, cut.notes)

    @classmethod
    def from_table(
        cls,
        table: Any,
        levels: Sequence[str] | None = None,
        *,
        metadata: Any = None,
        like: Corpus | None = None,
        **options: Any,
    ) -> Corpus:
        """Group the rows of a pandas, Polars or Arrow table by the columns in `levels`.

        The last level is the column of symbols, unless `text` names a column of text. The other
        options are `order`, `counts`, `labels`, `where`, `symbols`, `dayfirst`, `exact`,
        `ignore_case`, `join_on` and those of `from_texts`. With `like`, they are those that
        made that corpus.
        """
        from hiertopics.data.table import building, columns  # loads pandas
        from hiertopics.data.table import options as keywords
        from hiertopics.data.table.metadata import join_by_columns

        controls, cutter = keywords.controls_and_cutter(levels, options, like)
        join = None
        if metadata is not None:
            facts = columns.Table.of(metadata, keeps_index=False)
            join = partial(join_by_columns, metadata=facts, controls=controls)
        return building.corpus_of(columns.Table.of(table), controls, cutter, join, like)

    @classmethod
    def from_counts(
        cls,
        counts: Any,
        vocabulary: Iterable[Symbol] | None = None,
        ids: Iterable[Symbol] | None = None,
        levels: Sequence[str] = ("doc", "word"),
    ) -> Corpus:
        """Take a sparse or dense matrix of documents by symbols. Neither level has an order."""
        return cls(level_names(levels, 2), levels_of_counts(counts, vocabulary, ids))

    @classmethod
    def from_bow(
        cls,
        bags: Iterable[Iterable[tuple[int, float]]],
        vocabulary: Mapping[int, Symbol] | Sequence[Symbol] | None = None,
        ids: Iterable[Symbol] | None = None,
        levels: Sequence[str] = ("doc", "word"),
    ) -> Corpus:
        """Take gensim's bags of words, with its Dictionary as the `vocabulary`."""
        return cls.from_counts(*counts_of_bags(bags, vocabulary), ids, levels)

    @classmethod
    def from_sizes(cls, sizes: Sequence[Any], levels: Sequence[str] | None = None) -> Corpus:
        """A tree with no symbols, for sampling or for evidence of your own.

        `sizes` is nested lists in which each number is a node with that many leaves.
        """

        def grown(node: Any, depth: int) -> list[Any]:
            if isinstance(node, list | tuple | np.ndarray) and depth < MAX_DEPTH:
                return [grown(child, depth + 1) for child in node]
            return [None] * whole_number(node, "each size", minimum=0)

        tree = flatten(grown(sizes, 1))
        return cls(level_names(levels, len(tree)), tuple(tree))

    def with_states(self, level: str | int, states: Mapping[int, int]) -> Corpus:
        """The corpus with known states for some more rows of a level. A fit keeps them fixed."""
        if not isinstance(states, Mapping):
            raise InputError("states maps rows to their states, as in {0: 1, 7: 0}")
        number, tree = self.number(level), list(self.tree)
        before = tree[number].known
        known = np.full(self.size(number), MISSING if before is None else before, np.int32)
        given = [
            min(whole_number(state, "a state", minimum=0), 1 << 30) for state in states.values()
        ]
        known[self.checked_rows(number, [*states])] = given
        tree[number] = replace(tree[number], known=known if states else before)
        return replace(self, tree=tuple(tree))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the corpus to one file, which `load` maps into memory without reading it in."""
        from hiertopics.data.storage import pack_corpus

        header, arrays = pack_corpus(self)
        write_archive(Path(path), Archive(header | {"kind": "corpus"}, arrays))

    @property
    def has_symbols(self) -> tuple[bool, ...]:
        """Per level, whether any of its nodes has a symbol."""
        return tuple(bool(level.vocabulary) for level in self.tree)

    @property
    def document_level(self) -> int:
        """The level of the texts, or else the outermost."""
        return len(self.levels) - len(self.text.units) - 1 if self.text else 0

    def to_nested(self) -> list[Any]:
        """The same tree, symbols and ids as nested lists."""
        return nest(self.tree)

    def nodes(self, level: str | int) -> pd.DataFrame:
        """One row per node: its id, its parent's row, its place among siblings and its symbol.

        Nodes from a table also have their first row in it, from 0, and its other columns.
        """
        import pandas as pd

        nodes = self.tree[self.number(level)]
        # As objects, so that integers beside None do not turn into floats.
        columns = {
            "id": pd.Series(nodes.ids or [None] * len(nodes), dtype=object),
            "parent": nodes.parents,
            "position": nodes.positions,
            "symbol": pd.Series(nodes.decoded(), dtype=object),
        }
        return pd.DataFrame(columns | dict(nodes.columns)).rename_axis(
            self.levels[self.number(level)]
        )

    def vocabulary(self, level: str | int = -1) -> tuple[str | int, ...]:
        """A level's symbols, in the order of the columns of its emissions."""
        return self.tree[self.number(level)].vocabulary

    def labels(self, level: str | int = -1) -> tuple[Symbol, ...]:
        """What is shown for each of a level's symbols: its label, or else itself."""
        return self.tree[self.number(level)].labels or self.vocabulary(level)

    def number(self, level: str | int) -> int:
        """The position of a level, from 0 for the outermost."""
        return level_number(self.levels, level)

    def ancestors(self, level: int, above: int) -> Int[np.ndarray, " nodes"]:
        """For each node of `level`, the row of its ancestor at `above`, where -1 is the root."""
        rows = np.arange(len(self.tree[level]), dtype=np.int32)
        for depth in range(level, above, -1):
            rows = self.tree[depth].parents[rows]
        return rows

    def size(self, level: int) -> int:
        """The number of nodes of a level, where -1 is the root."""
        return len(self.tree[level]) if level >= 0 else 1

    def checked_rows(self, level: int, nodes: Sequence[int] | np.ndarray) -> Int[np.ndarray, " n"]:
        rows, size = np.asarray(nodes), self.size(level)
        if rows.ndim != 1 or (rows.size and rows.dtype.kind not in "iu"):
            raise InputError(f"nodes must be a list of row numbers, not {nodes!r:.60}")
        if np.any((rows < 0) | (rows >= size)):
            raise InputError(f"nodes must be rows of {self.levels[level]!r}, from 0 to {size - 1}")
        return rows.astype(np.int64)

    def __len__(self) -> int:
        return len(self.tree[0])

    def __repr__(self) -> str:
        parts = (
            f"{len(level):,} {name}"
            + (f" ({len(level.vocabulary):,} symbols)" if level.vocabulary else "")
            for name, level in zip(self.levels, self.tree, strict=True)
        )
        return printable(f"Corpus({' > '.join(parts)})")


def checked_corpus(corpus: object) -> Corpus:
    if not isinstance(corpus, Corpus):
        raise InputError(
            f"expected a Corpus, not {type(corpus).__name__}; "
            "see read, Corpus.from_nested, Corpus.from_table and Corpus.from_texts"
        )
    return corpus
