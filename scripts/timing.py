"""What the benchmarks share: a stopwatch, and tables printed as Markdown."""

import argparse
import os
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from importlib.metadata import version
from pathlib import Path

CORES = len(os.sched_getaffinity(0))
Table = Iterator[list[str]]


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def steady(work: Callable[[], object], repeats: int = 7) -> tuple[float, float]:
    """The median time of a call, and what the first call spent beyond that on compiling."""
    first = seconds(work)
    median = statistics.median(seconds(work) for _ in range(repeats))
    return median, max(first - median, 0)


def print_tables(
    about: str | None, makers: Sequence[Callable[[Path], Table]], packages: Sequence[str] = ()
) -> None:
    tables = {maker.__name__: maker for maker in makers}
    parser = argparse.ArgumentParser(description=about)
    parser.add_argument("folder", type=Path)
    parser.add_argument("tables", nargs="*", default=list(tables), help=", ".join(tables))
    options = parser.parse_args()
    print(f"{CORES} cores;", ", ".join(f"{name} {version(name)}" for name in ("jax", *packages)))
    for name in options.tables:
        print(f"\n## {name}\n")
        for number, row in enumerate(tables[name](options.folder)):
            print("|", " | ".join(row), "|", flush=True)
            if number == 0:
                print("|---" * len(row) + "|")
