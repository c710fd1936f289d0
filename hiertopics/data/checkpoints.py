"""A folder of unfinished work, which belongs to one run and one process at a time."""

import hashlib
import json
import os
import time
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
lazy from filelock import FileLock, Timeout

from hiertopics.data.archive import Archive, read_archive, remove_drafts, replacing, write_archive
from hiertopics.data.corpus import Corpus
from hiertopics.data.storage import pack_corpus
from hiertopics.errors import InputError

#: Seconds between the checkpoints of one long fit.
INTERVAL = 30.0
_RUN, _LOCK, _SUFFIX = "run.json", "run.lock", ".checkpoint"


class Checkpoints:
    def __init__(self, folder: Path) -> None:
        self._folder, self._last = folder, time.monotonic()

    @property
    def is_due(self) -> bool:
        return time.monotonic() >= self._last + INTERVAL

    def get(self, name: str) -> Archive | None:
        path = self._folder / (name + _SUFFIX)
        try:
            return read_archive(path) if path.exists() else None
        except InputError as error:
            warnings.warn(f"{error}; that part of the work is done again", stacklevel=2)
            path.unlink()
            return None

    def put(self, name: str, archive: Archive) -> None:
        header = archive.header | {"kind": "checkpoint"}
        write_archive(self._folder / (name + _SUFFIX), Archive(header, archive.arrays))
        self._last = time.monotonic()

    def clear(self) -> None:
        for path in self._folder.glob("*" + _SUFFIX):
            path.unlink()


type Where = str | os.PathLike[str] | Checkpoints | None


@contextmanager
def opened(
    where: Where, corpus: Corpus, settings: Mapping[str, Any]
) -> Iterator[Checkpoints | None]:
    """Lock the folder, and check that any work in it was on this corpus with these settings."""
    if where is None or isinstance(where, Checkpoints):
        yield where
        return
    folder = Path(where)
    if any(
        path.name not in (_RUN, _LOCK) and path.suffix != _SUFFIX for path in folder.glob("[!.]*")
    ):
        raise InputError(f"{folder} holds other files; checkpoints need a folder of their own")
    with lock_directory(folder, _LOCK):
        _claim(folder, {"version": version("hiertopics"), "data": _digest(corpus), **settings})
        yield Checkpoints(folder)


@contextmanager
def lock_directory(directory: Path, lock_name: str = ".hiertopics.lock") -> Iterator[None]:
    """Make `directory`, keep other processes out of it, and remove what a killed one left."""
    try:
        directory.mkdir(parents=True, exist_ok=True)
        lock = FileLock(directory / lock_name).acquire(blocking=False)
    except Timeout:
        raise InputError(f"another process is at work in {directory}") from None
    except OSError as error:
        raise InputError(f"cannot write to {directory}: {error.strerror}") from error
    with lock:
        remove_drafts(directory)
        yield


def is_claimed(folder: Path) -> bool:
    return (folder / _RUN).exists()


def release_claim(folder: Path) -> None:
    for name in (_RUN, _LOCK):
        (folder / name).unlink(missing_ok=True)


def holds_work(folder: Path) -> bool:
    return any(folder.glob("*" + _SUFFIX))


def _claim(folder: Path, run: Mapping[str, Any]) -> None:
    text = json.dumps(run, default=repr, indent=1)
    if not is_claimed(folder):
        if holds_work(folder):
            raise InputError(f"{folder} has lost its {_RUN}, so its work is of unknown origin")
        with replacing(folder / _RUN) as file:
            file.write(text.encode())
    try:
        before, now = dict(json.loads((folder / _RUN).read_bytes())), json.loads(text)
    except (ValueError, TypeError) as error:
        raise InputError(
            f"{folder / _RUN} is damaged; restore it or choose a new folder"
        ) from error
    for name in now | before:
        if before.get(name) != now.get(name):
            other = (
                "other data"
                if name == "data"
                else f"{name} = {before.get(name)}, not {now.get(name)}"
            )
            raise InputError(f"{folder} holds work with {other}; choose a new folder")


def _digest(corpus: Corpus) -> str:
    header, arrays = pack_corpus(corpus)
    digest = hashlib.sha256(json.dumps([header["levels"], header.get("text")]).encode())
    for array in arrays.values():
        digest.update(np.ascontiguousarray(array).view(np.uint8).data)
    return digest.hexdigest()
