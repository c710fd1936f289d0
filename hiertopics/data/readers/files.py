"""Reading a corpus from a file or a folder."""

import json
import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from hiertopics.data.corpus import Corpus
from hiertopics.data.level import MAX_DEPTH
from hiertopics.data.nested import NODE_KEYS
from hiertopics.data.readers import folders
from hiertopics.data.readers.content import bytes_of, check_size, kind_of, text_of, utf8_of
from hiertopics.data.readers.delimited import read_delimited
from hiertopics.data.readers.workbooks import read_workbook
from hiertopics.data.table.building import EACH_ROW, corpus_of
from hiertopics.data.table.columns import Table
from hiertopics.data.table.controls import Controls
from hiertopics.data.table.metadata import join_by_columns
from hiertopics.data.table.options import controls_and_cutter
from hiertopics.data.text.cutting import UNITS, Cutter, split_levels
from hiertopics.errors import InputError

type Place = str | os.PathLike[str]
_DELIMITED = (".csv", ".tsv", ".tab", ".psv")
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods")
_PARQUET = (".parquet", ".pq")
_JSON = (".json", ".jsonl", ".ndjson")


def read(
    path: Place | Sequence[Place],
    levels: Sequence[str] | None = None,
    *,
    metadata: Any = None,
    encoding: str | None = None,
    sheet: str | None = None,
    like: Corpus | None = None,
    **options: Any,
) -> Corpus:
    """Read a folder or list of text files, a document a line, a table, or nested lists in JSON.

    `options` are those of `Corpus.from_table`, and `metadata` is a table or its file. With `like`,
    the options are those that made that corpus.
    """
    paths = [Path(path)] if isinstance(path, str | os.PathLike) else [*map(Path, path)]
    controls, cutter = controls_and_cutter(levels, options, like)
    is_workbook = any(kind_of(path) in _WORKBOOKS for path in paths)
    facts = (
        None if metadata is None else _metadata(metadata, encoding, None if is_workbook else sheet)
    )
    read_texts = partial(_of_texts, facts=facts, controls=controls, cutter=cutter, like=like)
    if len(paths) != 1 or (_came_from_files(like) and _is_text_file(paths[0])):
        if not paths or not all(map(_is_text_file, paths)):
            raise InputError("give one folder, one table, or several .txt files")
        return read_texts(folders.read_files(paths, encoding), [])
    (path,), kind = paths, kind_of(paths[0])
    try:
        if path.is_dir() and not _is_parquet_dataset(path):
            return read_texts(*folders.read_folder(path, encoding, bool(controls.conditions)))
        if kind in (".txt", ".text") and not _names_columns(controls, like):
            lines = text_of(path, encoding).rstrip().split("\n")
            return read_texts(pd.DataFrame({folders.TEXT: lines}, dtype=object), [])
        data, notes = _parsed(path, controls, encoding, sheet)
        if isinstance(data, Table):
            if controls.text == folders.TEXT:
                raise InputError(
                    f"name its column of text with --text; it has {', '.join(data.names)}"
                )
            join = (
                None
                if facts is None
                else partial(join_by_columns, metadata=facts, controls=controls)
            )
            corpus = corpus_of(data, controls, cutter, join, like)
            return replace(corpus, notes=(*notes, *corpus.notes))
        if not isinstance(data, list):
            raise InputError("JSON must be a list of records or of nodes")
        if unused := [*options, *["metadata"] * (facts is not None)]:
            raise InputError(f"nested lists are taken as they are, so {unused[0]} does not apply")
        return Corpus.from_nested(data, like.levels if like else levels)
    except InputError as error:
        raise InputError(f"{path}: {error}".replace(" search FILE ", f" search {path} ")) from None


def _parsed(
    path: Path, controls: Controls, encoding: str | None, sheet: str | None
) -> tuple[Any, list[str]]:
    """A table or nested lists, and notes on what was skipped."""
    kind = kind_of(path)
    if kind in _JSON:
        data = _json(text_of(path, encoding), by_line=kind != ".json")
        if (
            isinstance(data, dict)
            and len(lists := [v for v in data.values() if isinstance(v, list) and _is_table(v)])
            == 1
        ):
            data = lists[0]  # records in an envelope
        return Table.of(data) if _is_table(data) else data, []
    if kind in _PARQUET or path.is_dir():
        import pyarrow.dataset

        try:
            parquet = pyarrow.dataset.ParquetFileFormat()
            if path.is_dir():
                source = pyarrow.dataset.dataset(path, format=parquet, partitioning="hive")
                check_size(4 * source.count_rows() * len(source.schema))
            else:
                source = parquet.make_fragment(pyarrow.py_buffer(bytes_of(path)))
                check_size(4 * source.metadata.num_rows * source.metadata.num_columns)
            return Table.of(source.to_table()), []
        except (pyarrow.ArrowException, OSError, UnicodeError) as error:
            raise InputError(f"it is cut off, damaged or not Parquet: {error}") from error
    if kind in _WORKBOOKS:
        frame, notes = read_workbook(bytes_of(path), controls, sheet)
    elif kind in (*_DELIMITED, ".txt", ".text"):
        frame, notes = read_delimited(utf8_of(path, encoding), controls)
    else:
        bytes_of(path)  # a missing file is the likelier mistake
        raise InputError(
            "name it .txt, .csv, .tsv, .xlsx, .parquet, .json or .jsonl, with .gz if gzipped"
        )
    return Table(frame), notes


def _is_parquet_dataset(directory: Path) -> bool:
    """As Spark and Dask write one: parts, beside which only names that start with _ or . lie."""
    files = (file for file in directory.rglob("[!._]*") if file.is_file())
    kinds = (file.suffix in _PARQUET for file in files)
    return next(kinds, False) and all(kinds)


def _metadata(metadata: Any, encoding: str | None, sheet: str | None) -> Table:
    if not isinstance(metadata, str | os.PathLike):
        return Table.of(metadata, keeps_index=False)
    try:
        data, _ = _parsed(
            Path(metadata), Controls(totals="keep", hidden_rows="keep"), encoding, sheet
        )
        return data if isinstance(data, Table) else Table.of(data)
    except InputError as error:
        raise InputError(f"{metadata}: {error}") from None


def _json(text: str, by_line: bool) -> Any:
    documents = [*enumerate(text.split("\n"), start=1)] if by_line else [(0, text)]
    if not text.strip():
        raise InputError("it is empty")
    values = []
    for line, document in documents:
        try:
            values += [json.loads(document)] if document.strip() else []
        except RecursionError:
            raise InputError(f"it is nested too deeply: the limit is {MAX_DEPTH} levels") from None
        except ValueError as error:
            if not line and getattr(error, "msg", "") == "Extra data":
                return _json(text, by_line=True)
            what = f"line {line:,}" if line else "it"
            raise InputError(f"{what} is cut off or is not JSON: {error}") from error
    return values if by_line else values[0]


def _is_table(data: Any) -> bool:
    """Records that are not nodes, or a mapping of columns."""
    if isinstance(data, dict):
        return bool(data) and all(isinstance(column, list | dict) for column in data.values())
    is_records = isinstance(data, list) and all(isinstance(record, dict) for record in data)
    keys = {key for record in data for key in record} if is_records else set()
    return "children" not in keys and not keys <= NODE_KEYS


def _is_text_file(path: Path) -> bool:
    return kind_of(path) in folders.TEXT_KINDS and not path.is_dir()


def _came_from_files(corpus: Corpus | None) -> bool:
    controls = Controls(**corpus.controls) if corpus and corpus.controls else Controls()
    return (
        controls.text == folders.TEXT and folders.FILE in dict(controls.columns_by_level).values()
    )


def _names_columns(controls: Controls, like: Corpus | None) -> bool:
    """Spreadsheets also save their tables as .txt."""
    if like is not None:
        return like.text is None
    return bool(controls.text or (len(controls.levels) > 1 and controls.levels[-1] not in UNITS))


def _of_texts(
    frame: pd.DataFrame,
    notes: list[str],
    facts: Table | None,
    controls: Controls,
    cutter: Cutter,
    like: Corpus | None,
) -> Corpus:
    """Levels that name no column are, from the inside out, the documents and their folders."""
    table, are_files = Table(frame), folders.FILE in frame
    subfolders = [name for name in table.names if name.endswith("folder")]
    if facts is not None and not are_files:
        raise InputError("lines have no ids to join metadata by; put both in one table")
    for condition in controls.conditions:
        if condition.column not in table and facts is None:
            raise InputError(
                f'the filter on {condition.column!r} needs --metadata; --where "" turns it off'
            )
    columns = dict(controls.columns_by_level or [(n, n) for n in [*subfolders, "doc"]])
    outer, units = split_levels([*columns])
    spare = [
        name
        for name in [*subfolders, folders.FILE if are_files else EACH_ROW]
        if name not in columns.values() or name == EACH_ROW
    ]
    # The innermost stays the documents, unless it was given as name=column.
    is_given = {name for name in outer if columns[name] != name} | set(outer[:-1])
    for name in reversed(
        [
            n
            for n in outer
            if (columns[n] not in table and (facts is None or columns[n] not in facts))
            or (n not in is_given and not n.endswith(("folder", "file")))
        ]
    ):
        if not (spare or cutter.is_for_new_data):
            raise InputError(f"the level {name!r} is no folder, and no column of any metadata")
        columns[name] = spare.pop() if spare else EACH_ROW
    order = controls.order if are_files else {outer[-1]: True}
    levels = [*(f"{name}={columns[name]}" for name in outer), *units]
    controls = replace(controls, levels=levels, text=folders.TEXT, order=order)
    join = (
        None
        if facts is None
        else partial(folders.join_by_file, metadata=facts, join_on=controls.join_on)
    )
    corpus = corpus_of(table, controls, cutter, join, like)
    kept, *others = corpus.notes
    kept = kept.replace("rows", "files" if are_files else "lines")
    return replace(corpus, notes=(kept, *notes, *others))
