"""From a command's options to its corpus, and to the user's own code."""

import pkgutil
import re
import sys
from argparse import Namespace
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

from hiertopics.blocks.builtin import GivenBlock
from hiertopics.data.corpus import Corpus
from hiertopics.data.readers.content import text_of
from hiertopics.data.readers.files import read
from hiertopics.data.text.stop_words import LISTS
from hiertopics.errors import InputError

_PASSED_ON = (
    "levels text counts labels where dayfirst exact ignore_case join_on totals hidden_rows "
    "metadata encoding sheet min_count"
)
#: In a file of stop words, as in those of Snowball.
_COMMENT = re.compile(r"(?<!\S)#.*|\|.*")


def corpus_from(options: Namespace, like: Corpus | None = None) -> Corpus:
    given = {name: getattr(options, name, None) for name in _PASSED_ON.split()}
    given |= {
        name: getattr(options, name) and dict(getattr(options, name))
        for name in ("order", "symbols")
    }
    if like is None:
        given |= {
            "stop_words": _stop_words(options.stop_words),
            "tokenizer": tokenizer_from(options),
        }
    return read(options.paths, like=like, **{name: x for name, x in given.items() if x is not None})


def tokenizer_from(options: Namespace) -> Any:
    return imported(options.tokenizer) if ":" in (options.tokenizer or "") else options.tokenizer


def blocks_from(options: Namespace) -> list[GivenBlock]:
    return [imported(name) if ":" in name else name for name in getattr(options, "block", [])]


def cluster_from(options: Namespace) -> AbstractContextManager:
    if not options.scheduler:
        return nullcontext()
    try:
        from distributed import Client

        return Client(options.scheduler, set_as_default=False)
    except ImportError as error:
        raise InputError('--scheduler needs: pip install "hiertopics[dask]"') from error
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {options.scheduler}: {error}") from error


def imported(name: str) -> Any:
    """`module:name`, where the module is installed or in the current folder."""
    if "" not in sys.path:
        sys.path.append("")
    try:
        return pkgutil.resolve_name(name)
    except Exception as error:  # whatever the module raises
        raise InputError(
            f"cannot import {name}, which should read module:name: {error!r}"
        ) from error


def _stop_words(choice: str | None) -> Any:
    if choice is None or choice in LISTS or choice == "none":
        return choice and LISTS.get(choice, ())
    try:
        return _COMMENT.sub("", text_of(Path(choice), None)).replace(",", " ").split()
    except InputError as error:
        raise InputError(
            f"--stop-words takes none, a file or one of {', '.join(LISTS)}. {choice}: {error}"
        ) from None
