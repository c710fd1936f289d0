"""The container of saved results: a zip of one JSON header and plain arrays."""

import json
import math
import os
import shutil
import struct
import uuid
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tokenize import TokenError
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from hiertopics.errors import InputError

FORMAT = "hiertopics"
VERSION = 1
#: The file in a results folder.
RESULT_FILE = "result.hiertopics"
_DRAFT = ".saving-"
_HEADER = "header.json"
_LARGEST_HEADER = 1 << 31
_LOCAL_HEADER, _ZIP64_FIELD, _PADDING_FIELD = 30, 20, 0xD935
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    KeyError,
    ValueError,
    RuntimeError,
    SyntaxError,
    TokenError,
)


class Archive(NamedTuple):
    header: dict[str, Any]
    arrays: dict[str, np.ndarray]

    def under(self, folder: str) -> dict[str, np.ndarray]:
        """The arrays, named to lie within another archive."""
        return {f"{folder}/{name}": array for name, array in self.arrays.items()}

    def part(self, header: dict[str, Any], folder: str) -> "Archive":
        """The inverse of `under`."""
        within = (name for name in self.arrays if name.startswith(f"{folder}/"))
        return Archive(header, {name[len(folder) + 1 :]: self.arrays[name] for name in within})


def new_result_file(folder: Path) -> Path:
    """Where a folder's result goes, provided that it has none yet."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file; results need a folder")
    if (folder / RESULT_FILE).exists():
        raise InputError(f"{folder} already holds other results; choose a new folder")
    return folder / RESULT_FILE


def write_archive(path: Path, archive: Archive) -> None:
    """It may replace only an archive of the same kind."""
    header = {"format": FORMAT, "version": VERSION, **archive.header}
    if path.name == RESULT_FILE:
        new_result_file(path.parent)
    if os.path.exists(path) and path.stat().st_size and _kind(path) != header["kind"]:  # noqa: PTH110
        raise InputError(f"{path} exists and is not a saved {header['kind']}; choose another")
    with replacing(path) as file, zipfile.ZipFile(file, "w") as bundle:
        bundle.writestr(_HEADER, json.dumps(header))
        for name, array in archive.arrays.items():
            with bundle.open(_aligned(f"{name}.npy", file.tell()), "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def _aligned(name: str, offset: int) -> zipfile.ZipInfo:
    """A member whose data starts on a multiple of 64 bytes, as NumPy needs to map it."""
    member = zipfile.ZipInfo(name)
    padding = -(offset + _LOCAL_HEADER + len(name) + _ZIP64_FIELD + 4) % 64
    member.extra = struct.pack("<HH", _PADDING_FIELD, padding) + bytes(padding)
    return member


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that appears at `path` whole or not at all."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with writing_draft(path) as (file, draft):
            yield file
            commit_draft(file, draft, path)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error


@contextmanager
def writing_draft(path: Path) -> Iterator[tuple[BinaryIO, Path]]:
    """A hidden file beside `path`, with the mode of any file there. It is deleted on exit."""
    draft = path.with_name(_DRAFT + uuid.uuid4().hex)
    try:
        with draft.open("xb") as file:
            with suppress(FileNotFoundError):
                shutil.copymode(path, draft)
            yield file, draft
    finally:
        draft.unlink(missing_ok=True)


def commit_draft(file: BinaryIO, draft: Path, path: Path) -> None:
    file.flush()
    os.fsync(file.fileno())
    file.close()
    draft.replace(path)


def remove_drafts(folder: Path) -> None:
    """What a killed process left half written. The caller must hold the folder's lock."""
    for draft in folder.glob(_DRAFT + "*"):
        (shutil.rmtree if draft.is_dir() else os.remove)(draft)


def read_archive(path: Path) -> Archive:
    """Read an archive without running anything from it."""
    try:
        with zipfile.ZipFile(path) as bundle:
            header = _read_header(bundle)
            arrays = {
                name.removesuffix(".npy"): _array(
                    bundle, name, path, header.get("kind") == "corpus"
                )
                for name in bundle.namelist()
                if name != _HEADER
            }
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except _DAMAGE as error:
        raise InputError(f"{path} is cut off, damaged or not saved by hiertopics") from error
    if header["version"] > VERSION:
        raise InputError(
            f"{path} has format version {header['version']}, and this release reads up to "
            f"{VERSION}; upgrade hiertopics"
        )
    return Archive(header, arrays)


def _array(bundle: zipfile.ZipFile, name: str, path: Path, is_mapped: bool) -> np.ndarray:
    about = bundle.getinfo(name)
    with bundle.open(name) as member:
        np.lib.format.read_magic(member)
        shape, is_fortran, dtype = np.lib.format.read_array_header_1_0(member)
        start = member.tell()
        size = start + math.prod(shape) * dtype.itemsize
        if (
            (is_mapped and about.compress_type)
            or size != about.file_size
            or size > 1000 * path.stat().st_size
            or dtype.hasobject
        ):
            raise ValueError("not a plain array of the stated size")
        if not (is_mapped and size > start):
            member.seek(0)
            return np.load(member, allow_pickle=False)
        while member.read(1 << 20):  # for the checksum
            pass
    lengths = np.fromfile(path, "<u2", 2, offset=about.header_offset + _LOCAL_HEADER - 4)
    start += about.header_offset + _LOCAL_HEADER + int(lengths.sum())
    return np.asarray(np.memmap(path, dtype, "r", start, shape, "F" if is_fortran else "C"))


def _read_header(bundle: zipfile.ZipFile) -> dict[str, Any]:
    if bundle.getinfo(_HEADER).file_size > _LARGEST_HEADER:
        raise ValueError("too large a header")
    header = json.loads(bundle.read(_HEADER))
    if (
        not isinstance(header, dict)
        or header.get("format") != FORMAT
        or type(header["version"]) is not int
    ):
        raise ValueError("another program's header")
    return header


def _kind(path: Path) -> str | None:
    try:
        with zipfile.ZipFile(path) as bundle:
            return _read_header(bundle)["kind"]
    except (OSError, *_DAMAGE):
        return None
