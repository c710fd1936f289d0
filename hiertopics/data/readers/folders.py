"""Text files as a table with a row for each."""

import os
import re
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

import numpy as np
import pandas as pd

from hiertopics.data.readers.content import kind_of, text_of
from hiertopics.data.table.columns import Table
from hiertopics.data.table.controls import FILE_TEXT
from hiertopics.data.table.metadata import Join, format_keys
from hiertopics.data.table.spelling import folded, tidy
from hiertopics.errors import InputError

TEXT_KINDS = (".txt", ".text", ".md", "")
FILE, TEXT = "file", FILE_TEXT
_SUFFIXES = re.compile(r"(\.(txt|text|md))?(\.gz)?$", re.IGNORECASE)


def read_folder(
    folder: Path, encoding: str | None, is_filtered: bool
) -> tuple[pd.DataFrame, list[str]]:
    """Files in the order of their names, with a column for each depth of subfolder.

    If `is_filtered`, the note names no skipped file, as it may belong to excluded data.
    """

    def refuse(error: OSError) -> None:
        raise InputError(f"cannot read {error.filename}: {error.strerror}")

    files, skipped = list[Path](), list[Path]()
    for parent, folders, names in os.walk(folder, onerror=refuse):
        here = Path(parent).relative_to(folder)
        closed = [name for name in folders if _is_hidden(name) or Path(parent, name).is_symlink()]
        folders[:] = set(folders) - set(closed)
        skipped += [here / name for name in closed]
        for file in map(here.joinpath, names):
            is_text = kind_of(file) in TEXT_KINDS and (folder / file).is_file()
            (files if is_text and not _is_hidden(file.name) else skipped).append(file)
    examples = ", ".join(map(str, sorted(skipped)[:3]))
    if not files:
        raise InputError("it holds no .txt or .md files" + (examples and f", but has {examples}"))
    files.sort(key=lambda path: [re.sub(r"\d+", lambda n: n[0].zfill(20), p) for p in path.parts])
    frame = read_files(files, encoding, folder)
    for depth in range(max(len(file.parts) for file in files) - 1):
        own = [file.parts[depth] if depth < len(file.parts) - 1 else None for file in files]
        frame.insert(depth, folder_column(depth), pd.Series(own, dtype=object))
    note = f"Skipped {len(skipped):,} that are hidden, linked folders or not text"
    return frame, [f"{note}." if is_filtered else f"{note}: {examples}."] if skipped else []


def read_files(files: Sequence[Path], encoding: str | None, within: Path = Path()) -> pd.DataFrame:
    texts = []
    for file in files:
        try:
            texts.append(text_of(within / file, encoding))
        except InputError as error:
            raise InputError(f"{file}: {error}") from None
    ids = [os.fsencode(file.as_posix()).decode(errors="backslashreplace") for file in files]
    return pd.DataFrame({FILE: ids, TEXT: texts}, dtype=object)


def folder_column(depth: int) -> str:
    return "sub" * depth + "folder"


def join_by_file(table: Table, metadata: Table, join_on: Sequence[str]) -> Join:
    """By the metadata column, among any `join_on`, that names most files, and the most fully."""
    ids = table.frame[FILE].to_numpy()
    keeps_case = len({path.lower() for path in ids}) < len(ids)  # Notes.txt beside notes.txt
    paths = _plain(ids, keeps_case)
    spellings = paths, np.array([PurePosixPath(path).name for path in paths], object)
    options = []
    for index in map(metadata.find_index, join_on) if join_on else range(len(metadata.names)):
        name, names = metadata.names[index], _plain(format_keys(metadata.column(index)), keeps_case)
        for ours in spellings:
            matches = len(set(_bare(ours)) & set(_bare(names))), len(set(ours) & set(names))
            options.append((matches, name, _bare(ours), _bare(names)))
    if not any(matches[0] for matches, *_ in options):
        raise InputError(f"no column of the metadata names a file, such as {paths[0]!r}")
    most, name, ours, theirs = max(options, key=lambda option: option[0])
    for matches, other, _, names in options:
        if matches == most and not np.array_equal(names, theirs):
            raise InputError(
                f"both {name} and {other} of the metadata could name the files; choose "
                "one with join_on= or --join-on"
            )
    shared = [column for column in table.names if column.endswith("folder") and column in metadata]
    shared = [column for column in shared if not join_on or column in map(folded, join_on)]
    ours, theirs = (
        np.column_stack([files, *(format_keys(t[column]) for column in shared)])
        for files, t in ((ours, table), (theirs, metadata))
    )
    keys = pd.DataFrame(ours)
    if twice := keys[0][keys.duplicated() & keys[0].isin(theirs[:, 0])].tolist():
        raise InputError(
            f"several files are named {twice[0]!r}; give their folders in the metadata too"
        )
    return Join.match(table, ours, metadata, theirs, name)


def _plain(names: np.ndarray, keeps_case: bool) -> np.ndarray:
    paths = (tidy(name).replace("\\", "/") for name in names)
    return np.array([path if keeps_case else path.lower() for path in paths], object)


def _bare(names: np.ndarray) -> np.ndarray:
    return np.array([_SUFFIXES.sub("", name) for name in names], object)


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name == "__MACOSX"
