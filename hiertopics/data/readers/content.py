"""What a file holds, as bytes or as text."""

import io
from codecs import BOM_UTF8
from pathlib import Path
from stat import S_ISREG
from typing import Any

import chardet
import numpy as np
from isal import igzip, isal_zlib

from hiertopics.errors import InputError

MAX_BYTES, _BLOCK = 1 << 31, 1 << 27
_DAMAGE: tuple[Any, ...] = isal_zlib.error, igzip.BadGzipFile
_SAMPLE = 1 << 16
#: Those that systems save in today. With rare look-alikes among them, short files are misread.
_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1255", "cp1256", "koi8-r"),
    *("cp932", "euc-jp", "iso2022-jp", "gb18030", "big5", "cp949"),
)


def kind_of(path: Path) -> str:
    suffix = path.suffix.lower()
    return path.with_suffix("").suffix.lower() if suffix == ".gz" else suffix


def check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"it holds more than {MAX_BYTES >> 30} GiB, which is the limit")


def bytes_of(path: Path) -> bytes:
    try:
        check_size((status := path.stat()).st_size)
        if not (is_packed := path.suffix.lower() == ".gz") and S_ISREG(status.st_mode):
            return path.read_bytes()
        with igzip.open(path) if is_packed else path.open("rb") as file:
            content = file.read(_BLOCK)
            size = len(content)
            while block := file.read(_BLOCK):  # measured before it is held
                check_size(size := size + len(block))
            if size > len(content):
                file.seek(0)
                return file.read()
            return content
    except (EOFError, *_DAMAGE) as error:
        raise InputError(f"it is cut off, damaged or not gzip: {error}") from error
    except OSError as error:
        raise InputError(f"cannot read it: {error.strerror or error}") from error


def text_of(path: Path, encoding: str | None) -> str:
    """With every line end as a line feed."""
    return io.TextIOWrapper(io.BytesIO(utf8_of(path, encoding)), "utf-8").read()


def _detect_encoding(content: bytes) -> str:
    """ASCII says nothing of the encoding, so the sample starts near the first other byte."""
    first = int((np.frombuffer(content, np.int8) <= 0).argmax())
    start = max(content.rfind(b"\n", 0, first) + 1, first - _SAMPLE // 2)
    sample = content[start : start + 2 * _SAMPLE] if first else content
    return (
        chardet.detect(sample, max_bytes=_SAMPLE, include_encodings=_ENCODINGS)["encoding"]
        or "utf-8"
    )


def utf8_of(path: Path, encoding: str | None) -> bytes:
    content = bytes_of(path)
    if not encoding and content.isascii() and b"\0" not in content and b"\x1b" not in content:
        return content  # nothing to decode
    used = encoding or _detect_encoding(content)
    advice = "name its encoding, such as cp1252, with --encoding or encoding="
    try:
        text = content.decode(used)
    except LookupError as error:
        raise InputError(f"there is no text encoding {encoding!r}") from error
    except UnicodeError as error:
        raise InputError(f"it is not {used} text; {advice}") from error
    if "\0" in text:
        raise InputError(f"it holds NUL characters, so it is not {used} text; {advice}")
    return (content if used in ("ascii", "utf-8") else text.encode()).removeprefix(BOM_UTF8)
