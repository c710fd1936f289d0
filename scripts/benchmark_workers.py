"""Workers, the compilation cache, and kills at random moments.

python scripts/benchmark_workers.py DATA/reuters [workers cache kills]
"""

import heapq
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from itertools import islice
from pathlib import Path

from timing import Table, print_tables

import hiertopics as ht

TIMED = """
import sys, jax
from hiertopics.cli.main import main
spent = {}
def count(event, seconds, **details):
    spent[event] = spent.get(event, 0) + seconds
jax.monitoring.register_event_duration_secs_listener(count)
main(sys.argv[1:])
kinds = "backend_compile", "retrieval", "jaxpr"
print(*(sum(s for event, s in spent.items() if kind in event) for kind in kinds))
"""


def makespan(result: ht.SearchResult, workers: int) -> float:
    """Each round's fits go, in their order, to the first worker that is free."""
    fits, total = iter(result.attempts), 0.0
    for size in result.settings["rounds"]:
        ends = [0.0] * workers
        for fit in islice(fits, size):
            heapq.heapreplace(ends, ends[0] + fit.seconds)
        total += max(ends)
    return total


def workers(folder: Path) -> Table:
    """The first week of march-2 at K = 10, on workers that have already compiled it."""
    from distributed import Client, LocalCluster

    corpus = ht.Corpus.from_nested(ht.read(folder / "march-2.json.gz").to_nested()[:7])
    cores = sorted(os.sched_getaffinity(0))
    yield ["One-core workers", "Seconds", "Speed-up"]

    def pin(core: int) -> None:
        for thread in Path("/proc/self/task").iterdir():
            os.sched_setaffinity(int(thread.name), {core})

    times = {}
    with tempfile.TemporaryDirectory() as kernels:
        cache = {
            "JAX_COMPILATION_CACHE_DIR": kernels,
            "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
        }
        with (
            LocalCluster(
                n_workers=2, threads_per_worker=1, env=cache, dashboard_address=None
            ) as cluster,
            Client(cluster) as client,
        ):
            for address, core in zip(names := [*client.nthreads()], cores, strict=False):
                client.run(pin, core, workers=[address])
            for count in (2, 2, 1):
                client.retire_workers(names[count:]) if count == 1 else None
                start = time.perf_counter()
                result = ht.search(corpus, 10, executor=client, progress=False)
                times[count] = time.perf_counter() - start
    for count in (1, 2):
        yield [str(count), f"{times[count]:.1f}", f"{times[1] / times[count]:.2f}"]
    for count in (2, 8, 64):
        yield [f"{count}, estimated", "", f"{makespan(result, 1) / makespan(result, count):.1f}"]


def small_search(scratch: str) -> list[str]:
    corpus = ht.zoo.sHMM(4).sample([40, 12, 8], 200).corpus
    Path(scratch, "data.json").write_text(json.dumps(corpus.to_nested()))
    return ["search", f"{scratch}/data.json", "--states=3,4"]


def cache(_: Path) -> Table:
    yield ["Run", "Seconds", "Compiling or loading", "Of which loading", "Tracing and lowering"]
    with tempfile.TemporaryDirectory() as scratch:
        command = [sys.executable, "-c", TIMED, *small_search(scratch), "--quiet", "--workers=1"]
        for run in ("first", "second"):
            start = time.perf_counter()
            output = subprocess.check_output(command, env=os.environ | {"XDG_CACHE_HOME": scratch})
            parts = map(float, output.splitlines()[-1].split())
            yield [run, *(f"{part:.1f}" for part in (time.perf_counter() - start, *parts))]


def kills(_: Path) -> Table:
    """Each run is killed up to a second after it reports a fit that no earlier run had."""
    rng, reported, killed = random.Random(0), 0, 0
    with tempfile.TemporaryDirectory() as scratch:
        command = [sys.executable, "-m", "hiertopics", *small_search(scratch)]
        subprocess.run([*command, f"--out={scratch}/calm"], capture_output=True, check=True)
        status = None
        while status != 0:
            pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
            with subprocess.Popen([*command, f"--out={scratch}/killed"], **pipes) as run:
                fits = (line for line in run.stderr if " has " in line)
                if killed < 20 and next(fits, None):
                    time.sleep(rng.random() ** 2)
                    run.kill()
                    reported, killed = reported + 1, killed + 1
                reported += sum(1 for _ in fits)
            status = run.returncode
        calm, resumed = (
            ht.load(f"{scratch}/{name}").trials.drop(columns="seconds")
            for name in ("calm", "killed")
        )
    yield ["Kills", "Fits in the search", "Fits finished, over all runs", "Same result"]
    yield [str(killed), str(len(calm)), str(reported), str(calm.equals(resumed))]


if __name__ == "__main__":
    print_tables(__doc__, [workers, cache, kills], ["distributed"])
