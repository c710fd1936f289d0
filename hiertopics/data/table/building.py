"""A table as a corpus: one symbol a row, or one text a row."""

import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace
from itertools import product

import numpy as np
import pandas as pd
from jaxtyping import Int

from hiertopics.data.corpus import NODE_FIELDS, Corpus
from hiertopics.data.level import MISSING, Level, level_names, level_number
from hiertopics.data.table.columns import Column, Table, symbol_of
from hiertopics.data.table.controls import Controls
from hiertopics.data.table.filters import filter_rows
from hiertopics.data.table.grouping import Nodes, group
from hiertopics.data.table.metadata import Join
from hiertopics.data.table.rows import rank_rows, read_counts
from hiertopics.data.table.spelling import BLANKS, group_spellings
from hiertopics.data.text.cutting import Cutter, split_levels
from hiertopics.errors import InputError

#: In place of a column, this makes a node of every row.
EACH_ROW = "doc"
#: With this many distinct numbers as symbols, they may be measurements.
_MANY_NUMBERS = 20


def corpus_of(
    table: Table,
    controls: Controls,
    cutter: Cutter,
    join: Callable[[Table], Join] | None = None,
    like: Corpus | None = None,
) -> Corpus:
    """`join` finds the metadata of some rows. The symbols of `like` are never taken for blanks."""
    known = []
    if like is not None:
        columns = [*controls.symbols.values(), *controls.counted_columns[:1]]
        blanks = {s for level in like.tree for s in level.vocabulary if str(s).lower() in BLANKS}
        known = [*product(columns, blanks)]
    row_count, table = len(table), Table(table.frame, controls.exact, known=known)
    inherited = Controls(**like.controls).conditions if like and like.controls else []
    table, notes = filter_rows(table, controls, join, inherited)
    if controls.counts:
        counts = read_counts(table, controls.counts)
        table = table.take(np.flatnonzero(counts))
        if zeros := len(counts) - len(table):
            notes.append(f"Dropped {zeros:,} rows whose {controls.counts} is 0.")
    corpus = _build_corpus(table, controls, cutter)
    return replace(
        corpus, notes=(f"Kept {len(table):,} of {row_count:,} rows.", *notes, *corpus.notes)
    )


def _build_corpus(table: Table, controls: Controls, cutter: Cutter) -> Corpus:
    if cutter.is_for_new_data:
        controls = replace(controls, labels=None)  # the fit has its own
    if controls.text:
        return _of_texts(table, controls, cutter)
    if not controls.levels:
        raise InputError(_how_to_name_levels(table))
    if not cutter.is_for_new_data and cutter != Cutter():
        raise InputError(
            "stop_words, min_count and tokenizer are for text: name its column in text"
        )
    return _of_symbols(table, controls, cutter.is_for_new_data)


def _of_symbols(table: Table, controls: Controls, is_new_data: bool) -> Corpus:
    names, columns = zip(*controls.columns_by_level, strict=True)
    layout = _Layout(_exploded(table, columns[-1]), controls, names, [*columns[:-1], None])
    leaves, notes = layout.read_symbols(columns[-1]), layout.notes
    if not len(leaves.cells):
        raise InputError(f"the column {leaves.name!r} is empty, so there is nothing to model")
    if not (controls.exact or controls.labels or is_new_data):
        notes += _check_numbers(leaves)
    if missing := np.count_nonzero(leaves.codes == MISSING):
        notes.append(f"{missing:,} rows have no {leaves.name}. They stay, as missing symbols.")
    labels = _labels(leaves, layout.column(controls.labels)) if controls.labels else None
    *inner, last = layout.tree(notes)
    last = replace(_with_symbols(last, leaves, layout.levels[-1]), labels=labels)
    return Corpus(layout.names, (*inner, last), notes=tuple(notes), controls=asdict(controls))


def _of_texts(table: Table, controls: Controls, cutter: Cutter) -> Corpus:
    assert controls.text is not None
    columns = dict(controls.columns_by_level or [("doc", EACH_ROW)])
    outer, units = split_levels([*columns])
    sources = [
        None if columns[n] == EACH_ROW and EACH_ROW not in table else columns[n] for n in outer
    ]
    layout = _Layout(table, controls, outer, sources)
    documents = layout.levels[-1].of_row
    order = np.argsort(documents, kind="stable")
    cells = table.frame.iloc[layout.rows[order], table.find_index(controls.text)]
    texts = cells.astype(object).where(cells.notna(), "").tolist()
    if odd := [cell for cell in texts if isinstance(cell, dict | list | tuple | np.ndarray)]:
        raise InputError(f"the column {controls.text!r} must hold text, but it has {odd[0]!r:.60}")
    texts = [str(symbol_of(text)) if isinstance(text, bytes) else str(text) for text in texts]
    cut = cutter.cut(texts, units, documents[order])
    tree = (*layout.tree(layout.notes), *cut.tree)
    names = level_names([*outer, *units], len(tree))
    return Corpus(names, tree, cut.text, (*layout.notes, *cut.notes), asdict(controls))


class _Layout:
    """The chosen rows of a table, grouped into levels by the ids in `columns`."""

    def __init__(
        self, table: Table, controls: Controls, names: Sequence[str], columns: Sequence[str | None]
    ) -> None:
        self._table, self._controls = table, controls
        self.names = level_names(names, len(names))
        self.rows, self.notes = np.arange(len(table)), list[str]()
        if controls.counts:
            self.rows = self.rows.repeat(read_counts(table, controls.counts))
            self.notes.append(
                f"Counted by {controls.counts}, the rows make {len(self.rows):,} leaves."
            )
        self._ids = [None if name is None else self.column(name).as_ids() for name in columns]
        self._order = self._by_number(controls.order)
        ranks = [self._ranks(self._order.get(level)) for level in range(len(names))]
        self.levels = group(
            [ids.codes if ids else None for ids in self._ids], ranks, len(self.rows)
        )

    def column(self, name: str) -> Column:
        return self._table[name].take(self.rows)

    def read_symbols(self, name: str) -> Column:
        """As typed. With `ignore_case`, each symbol takes its commonest spelling."""
        column = self.column(name).as_symbols()
        commonest = np.argsort(-np.bincount(column.codes + 1)[1:], kind="stable")
        groups = [] if self._controls.exact else group_spellings(column.cells[commonest].tolist())
        if groups:
            count, example = (
                f"{len(groups):,} of the values of {name}",
                " and ".join(map(repr, groups[0][:2])),
            )
            if self._controls.ignore_case:
                self.notes.append(f"Merged the spellings of {count}, as in {example}.")
                return column.replace_cells({cell: group[0] for group in groups for cell in group})
            self.notes.append(
                f"{count} have several spellings, as in {example}. To merge them: "
                "ignore_case=True or --ignore-case."
            )
        return column

    def tree(self, notes: list[str]) -> list[Level]:
        """The levels with their ids, inner symbols and other columns. Adds to `notes`."""
        carried, symbols, tree = self._carried(notes), self._by_number(self._controls.symbols), []
        for level, (name, nodes, ids) in enumerate(
            zip(self.names, self.levels, self._ids, strict=True)
        ):
            columns = {"row": self._table.sources[self.rows[nodes.first_row]], **carried[level]}
            given = ids.take(nodes.first_row).values() if ids else columns.pop("id column", None)
            if ids and (nameless := np.count_nonzero(ids.codes == MISSING)):
                notes.append(
                    f"{nameless:,} rows have no {ids.name}. They are not merged, but make "
                    f"{pd.isna(given).sum():,} nodes of their own."
                )
            named = None if given is None else tuple(given.tolist())
            own = Level.without_symbols(nodes.parents, named)
            own = replace(own, columns=columns, is_ordered=bool(self._order.get(level)))
            if level in symbols:
                own = _with_symbols(own, self._one_per_node(symbols[level], name, nodes), nodes)
            tree.append(own)
        for name, changes in self._table.changes.items():
            if changes:
                cell, taken = next(iter(changes.items()))
                notes.append(
                    f"Respelled {len(changes):,} of the values of {name}, as in {cell!r} to "
                    f"{taken or 'nothing'}. To keep them: exact=True or --exact."
                )
        return tree

    def _by_number(self, given: Mapping[str, str | bool]) -> dict:
        aliases = {column: name for name, column in self._controls.columns_by_level}
        return {
            level_number(self.names, key if key in self.names else aliases.get(key, key)): value
            for key, value in given.items()
        }

    def _ranks(self, name: str | bool | None) -> Int[np.ndarray, " rows"] | None:
        if not isinstance(name, str):
            return None
        return rank_rows(self._table, name, self._controls.dayfirst)[self.rows]

    def _one_per_node(self, name: str, level: str, nodes: Nodes) -> Column:
        column = self.read_symbols(name)
        if not nodes.agree_on(column.codes):
            row = int(np.argmax(column.codes[nodes.first_row][nodes.of_row] != column.codes))
            first_row = int(nodes.first_row[int(nodes.of_row[row])])
            rows = self.rows[[first_row, row]]
            first, second = self._table.sources[rows] + 1
            raise InputError(
                f"a {level} has one symbol, but its data rows {first:,} and {second:,} differ in "
                f"{name!r}; give that column to a level further in"
            )
        return column

    def _carried(self, notes: list[str]) -> list[dict[str, np.ndarray]]:
        """Each other column goes to the outermost level whose every node has one value of it."""
        controls, table = self._controls, self._table
        spent = [controls.text, controls.labels, *dict(controls.columns_by_level).values()]
        used = {table.find_index(name) for name in spent if name and name in table}
        carried: list[dict[str, np.ndarray]] = [{} for _ in self.levels]
        for place in sorted(set(range(len(table.names))) - used):
            column = table.column(place)
            codes = column.codes[self.rows]
            level = next((n for n, own in enumerate(self.levels) if own.agree_on(codes)), None)
            if level is None:
                notes.append(f"Dropped the column {column.name}: it varies in a {self.names[-1]}.")
                continue
            name = "id" if column.name.lower() == "id" else column.name
            name = f"{name} column" if name in NODE_FIELDS else name
            while name in carried[level]:
                name += " again"
            column = column.take(self.rows[self.levels[level].first_row])
            is_id = name == "id column"
            carried[level][name] = (
                column.as_ids() if is_id else column.as_carried(controls.dayfirst)
            ).values()
        return carried


def _with_symbols(level: Level, column: Column, nodes: Nodes) -> Level:
    symbols = column.codes[nodes.first_row].astype(np.int32)
    return replace(level, symbols=symbols, vocabulary=tuple(column.cells))


def _labels(symbols: Column, labels: Column) -> tuple[str, ...]:
    """Each symbol's commonest label. One that has none, or shares it, shows its code."""
    width, rows = len(labels.cells), (symbols.codes != MISSING) & (labels.codes != MISSING)
    places, pairs = pd.factorize(symbols.codes[rows].astype(np.int64) * width + labels.codes[rows])
    symbol, label = np.divmod(pairs[np.argsort(-np.bincount(places), kind="stable")], max(width, 1))
    symbol, commonest = np.unique(symbol, return_index=True)
    shown = symbols.cells.copy()
    shown[symbol] = labels.cells[label[commonest]]
    is_shared = pd.Index(shown).duplicated(keep=False)
    return tuple(
        f"{label} ({code})" if shared else str(label)
        for label, code, shared in zip(shown, symbols.cells, is_shared, strict=True)
    )


def _check_numbers(leaves: Column) -> list[str]:
    """Measurements are no symbols, but codes look like them."""
    if len(leaves.cells) < _MANY_NUMBERS:
        return []
    try:
        numbers = pd.to_numeric(leaves.cells).astype(float)
    except ValueError:
        return []
    if (numbers % 1).any() and 2 * len(numbers) > len(leaves.codes):
        raise InputError(
            f"the column {leaves.name!r} holds measurements, such as {leaves.cells[0]}, and a "
            "model takes labels; bin them first. If they are codes, give exact=True or --exact"
        )
    return [
        f"The {len(numbers):,} different numbers in {leaves.name} are taken as labels, so near "
        "ones are not alike. If they are counts or measurements, bin them first."
    ]


def _exploded(table: Table, leaves: str) -> Table:
    """A cell that lists several symbols, as JSON and Parquet can, becomes a row for each."""
    if table.has_lists(leaves):
        frame = table.frame.set_axis(range(len(table.names)), axis=1).reset_index(drop=True)
        frame = frame.explode([table.find_index(leaves)]).set_axis(table.frame.columns, axis=1)
        return table.with_frame(frame, frame.index.to_numpy())
    return table


def _how_to_name_levels(table: Table) -> str:
    """With a guess: long cells are text, and otherwise the ids come first."""
    lengths = [
        np.mean([len(str(c)) for c in table.frame.iloc[:200, n]] or [0])
        for n in range(len(table.names))
    ]
    if max(lengths, default=0) > 40 or len(lengths) == 1:
        column = table.names[int(np.argmax(lengths))]
        option, keyword = f"--text {shlex.quote(column)}", f"text={column!r}"
    else:
        option = f"--levels {shlex.quote(','.join(table.names[:2]))}"
        keyword = f"levels={table.names[:2]}"
    return (
        "a table needs levels, its columns from the outermost group to the symbol, or else its "
        f"column of text; {table.describe_columns()}. "
        f"Try {keyword}, or: hiertopics search FILE {option}"
    )
