"""A TOML file of corpora, numbers of states and seeds, as a list of search commands."""

import re
import tomllib
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NoReturn

from hiertopics.cli.arguments import parser
from hiertopics.cli.outputs import COMBINED
from hiertopics.data.readers.content import text_of
from hiertopics.errors import InputError

_NAME = re.compile(r"\w[\w .-]*")
_REPEATED = ("where", "block")
_FILES = ("metadata", "stop-words")
_INHERITED = ("device", "scheduler", "workers", "quiet")


def searches(options: Namespace) -> list[tuple[str, Namespace]]:
    """Each corpus's name, with the options of one search."""
    try:
        shared = tomllib.loads(text_of(options.jobs, None))
        corpora = shared.pop("corpus", None)
        if (
            not corpora
            or not isinstance(corpora, list)
            or not all(isinstance(c, dict) for c in corpora)
        ):
            raise InputError("it needs a [[corpus]] table with a path for each corpus")
        found = [job for own in corpora for job in _jobs(shared | own, options)]
    except (InputError, tomllib.TOMLDecodeError) as error:
        raise InputError(f"{options.jobs}: {error}") from None
    if len({str(own.out).lower() for _, own in found}) < len(found):
        raise InputError(f"{options.jobs}: give each corpus its own name, and each seed once")
    return found


def _jobs(settings: dict[str, Any], options: Namespace) -> Iterator[tuple[str, Namespace]]:
    if not isinstance(path := settings.pop("path", None), str):
        raise InputError("every [[corpus]] needs a path")
    name, seeds = settings.pop("name", Path(path).name.split(".")[0]), settings.pop("seeds", [0])
    if not (isinstance(name, str) and _NAME.fullmatch(name)) or name.lower() == COMBINED:
        raise InputError(f"{name!r} cannot name a folder; give the corpus a plain name")
    if not (isinstance(seeds, list) and seeds) or settings.keys() & {
        "seed",
        "out",
        "help",
        *_INHERITED,
    }:
        raise InputError(
            f"give seeds as a list, and out, {', '.join(_INHERITED)} on the command line"
        )
    words = [
        word for key, value in settings.items() for word in _words(key, value, options.jobs.parent)
    ]
    for seed in seeds:
        own = [f"--seed={seed}", f"--out={options.out / name / f'seed-{seed}'}"]
        parsed = parser(_Strict).parse_args(
            ["search", *words, *own, "--", str(options.jobs.parent / path)]
        )
        vars(parsed).update({key: getattr(options, key) for key in _INHERITED})
        yield name, parsed


def _words(key: str, value: Any, folder: Path) -> list[str]:
    key = key.replace("_", "-")
    if isinstance(value, Mapping):
        return [
            f"--{key}={name}" + ("" if own is True else f"={_joined(own)}")
            for name, own in value.items()
        ]
    if isinstance(value, bool):
        return (
            [f"--dayfirst={'yes' if value else 'no'}"]
            if key == "dayfirst"
            else [f"--{key}"] * value
        )
    if key in _REPEATED and isinstance(value, list):
        return [f"--{key}={own}" for own in value]
    is_file = key in _FILES and (folder / str(value)).is_file()
    return [f"--{key}={folder / value if is_file else _joined(value)}"]


def _joined(value: Any) -> str:
    return ",".join(map(str, value)) if isinstance(value, list) else str(value)


class _Strict(ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        super().__init__(allow_abbrev=False, **settings)

    def error(self, message: str) -> NoReturn:
        raise InputError(message)
