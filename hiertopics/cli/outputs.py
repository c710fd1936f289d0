"""What a command leaves in its directory: locked, whole or absent, and never over a user's edit."""

import hashlib
import json
import os
import re
import sys
import tempfile
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, TextIO

import pandas as pd

from hiertopics.data.archive import (
    RESULT_FILE,
    commit_draft,
    new_result_file,
    replacing,
    writing_draft,
)
from hiertopics.data.checkpoints import (
    Checkpoints,
    holds_work,
    is_claimed,
    lock_directory,
    opened,
    release_claim,
)
from hiertopics.data.corpus import Corpus
from hiertopics.errors import InputError, printable
from hiertopics.report.exports import as_csv, tables
from hiertopics.report.groups import chosen_groupings
from hiertopics.report.view import Result, View
from hiertopics.selection.result import SearchResult
lazy from hiertopics.report.page import render_report, write_report  # loads the plotting library

REPORT, PROGRESS, COMBINED = "report.html", "progress", "combined.csv"
#: The SHA-256 of each file as it was written.
_MANIFEST = ".hiertopics-outputs.json"
#: Not tabs, no-break spaces or joiners: standard output may be a table, whose ids must not change.
_CONTROL_CODES = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]+")


def show(*texts: str, file: TextIO | None = None) -> None:
    """Print lines with control codes escaped. A closed pipe ends the output, not the work."""
    file = file or sys.stdout
    lines = (_CONTROL_CODES.sub(lambda codes: printable(codes[0]), text) for text in texts)
    try:
        print(*lines, sep="\n", file=file, flush=True)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), file.fileno())


def check_folder(folder: Path, may_go_on: bool = False, expected: Collection[str] = ()) -> None:
    """Find out before the work, not after it, that the result cannot be saved."""
    try:
        if folder.exists() and not folder.is_dir():
            raise InputError(f"{folder} is a file; results need a folder")
        names = {path.name for path in folder.glob("[!.]*")} - {*expected}
        is_begun = is_claimed(folder / PROGRESS) or names == {PROGRESS}
        if names and not (may_go_on and is_begun):
            raise InputError(f"{folder} already holds other results or files; choose a new folder")
        nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise InputError(f"cannot write to {folder}: {error.strerror}") from error


@contextmanager
def progress_in(
    folder: Path | None, corpus: Corpus, settings: Mapping[str, Any]
) -> Iterator[Checkpoints | None]:
    """Input that is refused before any work is kept leaves the folder free for another try."""
    if folder is None:
        yield None
        return
    with lock_directory(folder):
        is_ours, existed = False, (folder / PROGRESS).exists()
        try:
            with opened(folder / PROGRESS, corpus, settings) as checkpoints:
                is_ours = True
                yield checkpoints
        except InputError:
            if is_ours and not any(folder.glob("[!.]*.*")) and not holds_work(folder / PROGRESS):
                release_claim(folder / PROGRESS)
                if not existed:
                    (folder / PROGRESS).rmdir()
            raise


def save(result: Result, folder: Path) -> None:
    if not (folder / RESULT_FILE).exists():
        result.save(folder if isinstance(result, SearchResult) else new_result_file(folder))


def write_findings(result: Result, folder: Path, by: Sequence[str]) -> str:
    """The report and the tables, and what to tell the user of them."""
    files = encode_tables(tables(result, chosen_groupings(View.of(result).corpus, by)))
    notes = write_files(folder, {REPORT: render_report(result, by), **files})
    python = f"In Python: hiertopics.load({str(folder)!r})"
    return "\n".join([*notes, f"Tables: {', '.join(files)}", python, f"Report: {folder / REPORT}"])


def rewrite_report(result: Result, path: Path, by: Sequence[str]) -> None:
    """A report that a command wrote is replaced only if it is unchanged, and stays tracked."""
    if path.name not in read_manifest(path.parent) or path.suffix != ".html":
        write_report(result, path, by)
        return
    with lock_directory(path.parent):
        if write_files(path.parent, {path.name: render_report(result, by)}):
            raise InputError(f"{path} was changed; delete it, or choose another file with --out")


def encode_tables(named: Iterable[tuple[str, pd.DataFrame]]) -> dict[str, bytes]:
    """Without the byte order mark, Excel misreads UTF-8."""
    return {name: as_csv(table).encode("utf-8-sig", "backslashreplace") for name, table in named}


def read_manifest(directory: Path) -> dict[str, str]:
    with suppress(OSError, ValueError, TypeError):
        return dict(json.loads((directory / _MANIFEST).read_bytes()))
    return {}


def write_files(directory: Path, files: Mapping[str, bytes]) -> list[str]:
    """Write all of `files` or none, under the caller's lock. Gives notes on edited ones."""
    manifest, notes, pending = read_manifest(directory), [], dict[Path, bytes]()
    try:
        for name, content in files.items():
            path, digest = directory / name, hashlib.sha256(content).hexdigest()
            present = hashlib.sha256(path.read_bytes()).hexdigest() if path.exists() else None
            if present not in (None, digest, manifest.get(name)):
                notes.append(f"Kept {path}, which was changed; delete it to get it written again.")
            else:
                manifest[name] = digest
                pending |= {path: content} if present != digest else {}
        with ExitStack() as stack:
            drafts = {path: stack.enter_context(writing_draft(path)) for path in pending}
            for path, (file, _) in drafts.items():
                file.write(pending[path])
                file.flush()
            with replacing(directory / _MANIFEST) as file:
                file.write(json.dumps(manifest, indent=1).encode())
            with ExitStack() as rollback:
                for path, draft in drafts.items():
                    is_new = not path.exists()
                    commit_draft(*draft, path)
                    if is_new:
                        rollback.callback(path.unlink)
                rollback.pop_all()
    except OSError as error:
        raise InputError(f"cannot write to {directory}: {error.strerror}") from error
    return notes
