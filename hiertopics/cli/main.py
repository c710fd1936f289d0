"""The command's entry point."""

import gc
import io
import sys
from collections.abc import Sequence

from hiertopics.cli.arguments import parser
from hiertopics.errors import InputError


def run() -> int:
    """`main` as a process of its own. Searching JAX's objects for garbage would cost a second."""
    gc.set_threshold(50_000)
    try:
        return main()
    finally:
        gc.freeze()


def main(arguments: Sequence[str] | None = None) -> int:
    options = parser().parse_args(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A terminal that lacks a script must not lose a result.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        from hiertopics.cache import enable_compilation_cache
        from hiertopics.cli import commands

        enable_compilation_cache()
        return getattr(commands, options.command)(options) or 0
    except InputError as error:
        print(f"hiertopics: error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        can_go_on = options.command in ("search", "fit", "phrases", "batch") and bool(options.out)
        print(
            "hiertopics: interrupted" + "; the same command goes on from there" * can_go_on,
            file=sys.stderr,
        )
        return 130
