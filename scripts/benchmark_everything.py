"""Every public function, cold and warm, at three sizes, and iterations on awkward shapes.

    python scripts/benchmark_everything.py DATA/reuters [functions shapes first_fit tiny_documents]

Each size of `functions` runs in a process of its own. Peaks of memory are read from Linux's /proc.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from timing import Table, print_tables, seconds, steady

import hiertopics as ht
from hiertopics.data.level import Level
from hiertopics.inference.chunks import step
from hiertopics.inference.variational import initial_state

SIZES, MILLION = (10**3, 10**6, 10**7), 10**6
STATUS = "/proc/self/status"


def zipf(count: int, symbols: int) -> np.ndarray:
    return (symbols ** np.random.default_rng(0).random(count)).astype(np.int32) - 1


def jobs(size: int, folder: Path) -> Iterator[tuple[str, Callable[[], object]]]:
    words = np.array([f"w{n}" for n in range(5000)], object)[zipf(size, 5000)]
    lines = [". ".join(map(" ".join, doc)) for doc in words.reshape(-1, 10, 10).tolist()]
    (folder / "lines.txt").write_text("\n".join(lines))
    pd.DataFrame({"basket": np.arange(size) // 10, "item": words}).to_csv(
        folder / "table.csv", index=False
    )
    yield "read text", lambda: ht.read(folder / "lines.txt")
    yield "read a table", lambda: ht.read(folder / "table.csv", ["basket", "item"])
    corpus, model = ht.Corpus.from_texts(lines), ht.Model("I-det, S-dep, P-dep", 10)
    yield "learn phrases, segment", lambda: ht.Phrases.learn(corpus).segment(corpus)
    yield "Gibbs, 20 sweeps", lambda: ht.GibbsLDA(10).fit(corpus, 20)
    yield "fit, 5 iterations", lambda: model.fit(corpus, warm_up=0, iterations=5)
    model.fit(corpus, warm_up=0, iterations=5).save(folder / "fit")
    fit = ht.load(folder / "fit")
    yield "save", lambda: fit.save(folder / "fit")
    yield "load", lambda: ht.load(folder / "fit")
    yield "transform", lambda: fit.transform(corpus).proportions("doc")
    leaves = replace(corpus.tree[-1], symbols=corpus.tree[-1].symbols[::-1].copy())
    unseen = replace(corpus, tree=(*corpus.tree[:-1], leaves), text=None)
    yield "score", lambda: fit.score(unseen)
    yield "marginals", lambda: ht.load(folder / "fit").marginals("word")
    yield "decode", lambda: ht.load(folder / "fit").decode("word")
    yield "sample", lambda: model.sample(corpus)
    yield "report", lambda: ht.write_report(ht.load(folder / "fit"), folder / "report.html")
    yield "fit in batches", lambda: ht.zoo.lda(corpus, 10).fit_batches(corpus)
    mixtures = {"doc": "I-det", "sentence": "P-det, N-dep", "word": "P-det"}
    yield "search of 2 models", lambda: ht.search(corpus, 4, allowed=mixtures, progress=False)
    quick = "--model I-det,S-dep,P-dep --states 10 --warm-up 0 --iterations 5"
    for name, arguments in {
        "fit": f"fit lines.txt {quick}",
        "phrases": "phrases lines.txt --sweeps 20",
        "apply": "apply fit lines.txt",
    }.items():
        yield f"`hiertopics {name}`", partial(command, arguments, folder)


def command(arguments: str, folder: Path) -> str:
    """Gives what it printed, and then its process's status. Each has its own cache of kernels."""
    program = (
        f"from hiertopics.cli.main import run; assert not run(); print(open({STATUS!r}).read())"
    )
    return subprocess.check_output(
        [sys.executable, "-c", program, *arguments.split(), "--quiet"],
        cwd=folder,
        env=os.environ | {"XDG_CACHE_HOME": f"{folder}/cache-of-{arguments.split()[0]}"},
        stderr=subprocess.DEVNULL,
        text=True,
    )


def cold_warm_and_peak(job: Callable[[], object]) -> tuple[float, float, int]:
    Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
    cold, results = seconds(job), []
    warm = seconds(lambda: results.append(job()))
    status = results[0] if isinstance(job, partial) else Path(STATUS).read_text()
    return cold, warm, int(re.findall(r"VmHWM:\s*(\d+)", status)[0])


def measure(size: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        print(json.dumps({name: cold_warm_and_peak(job) for name, job in jobs(size, Path(folder))}))


def functions(_: Path) -> Table:
    script = [sys.executable, __file__, "--size"]
    runs = [json.loads(subprocess.check_output([*script, str(size)])) for size in SIZES]
    yield ["Seconds warm (cold)", *(f"{n:,}" for n in SIZES), "Growth", "Peak GB", "Growth"]
    for name in runs[0]:
        (_, usual, peak), (_, large, large_peak) = runs[1][name], runs[2][name]
        times = (f"{run[name][1]:.2f} ({run[name][0]:.1f})" for run in runs)
        yield [
            name,
            *times,
            *(f"{x:.1f}" for x in (large / usual, large_peak / 1e6, large_peak / peak)),
        ]


def tree(*sizes: np.ndarray, symbols: int = 5000) -> ht.Corpus:
    """`sizes` gives each level's groups of siblings."""
    parents = [np.arange(len(own), dtype=np.int32).repeat(own) for own in sizes]
    leaves = Level(parents[-1], zipf(len(parents[-1]), symbols), (*range(symbols),))
    levels = (*map(Level.without_symbols, parents[:-1]), leaves)
    return ht.Corpus(tuple(f"level{n}" for n in range(len(levels))), levels)


def with_inner_symbols(corpus: ht.Corpus) -> ht.Corpus:
    inner = (Level(n.parents, zipf(len(n), 50), (*range(50),)) for n in corpus.tree[:-1])
    return ht.Corpus(corpus.levels, (*inner, corpus.tree[-1]))


def shapes(folder: Path) -> Table:
    """The time of an iteration per symbol, as a multiple of that on Reuters."""
    uneven = np.geomspace(1, 100_000, 110).astype(int)
    corpora = {
        "Reuters": ht.read(folder / "march-1.json.gz"),
        "one chain of a million": tree([1], [MILLION]),
        "a million groups of two": tree([MILLION], np.full(MILLION, 2)),
        "groups of 1 to 100,000": tree([len(uneven)], uneven),
        "eight levels": tree(*(np.full(5**n, 5) for n in range(7)), np.full(5**7, 13)),
        "symbols at every level": with_inner_symbols(
            tree([10**4], np.full(10**4, 10), np.full(10**5, 10))
        ),
        "a vocabulary of a million": tree([10**4], np.full(10**4, 100), symbols=MILLION),
    }
    cases = [(make, states) for make in (ht.zoo.hmm, ht.zoo.lda) for states in (2, 7, 33, 300)]
    yield ["Shape", *(f"{make.__name__}, K = {states}" for make, states in cases)]
    usual = []
    for name, corpus in corpora.items():
        times, level = [], min(len(corpus.levels) - 2, 1 if name == "Reuters" else 6)
        for make, states in cases:
            plan = make(corpus, states, level if make is ht.zoo.lda else -1).plan(corpus)
            state = initial_state(plan, {}, 0)
            took, _ = steady(lambda: step(plan, state, measure=True), 1)  # noqa: B023
            times.append(took / len(corpus.tree[-1]))
        usual = usual or times
        ratios = (f"{own / base:.1f}" for own, base in zip(times, usual, strict=True))
        yield [name, *([f"{1e9 * own:.0f} ns" for own in times] if usual is times else ratios)]


def first_fit(_: Path) -> Table:
    programs = {
        "import JAX, compile a scan": (
            "import jax; jax.lax.scan(lambda c, x: (c + x, c), 0.0, jax.numpy.ones(9))"
        ),
        "a first fit of 1,000 symbols": (
            "import hiertopics as ht; "
            "c = ht.Corpus.from_nested([[d * w % 50 for w in range(20)] for d in range(50)]); "
            "ht.Model('I-det, P-dep', 5).fit(c)"
        ),
    }
    yield ["Process", "Seconds"]
    for name, program in programs.items():
        took, _ = steady(lambda: subprocess.run([sys.executable, "-c", program], check=True), 3)  # noqa: B023
        yield [name, f"{took:.2f}"]


def tiny_documents(_: Path) -> Table:
    corpus = tree([10**5], np.full(10**5, 5))
    yield ["100,000 documents of 5 symbols, K = 10", "`fit`, s", "`transform` and `proportions`, s"]
    for make in (ht.zoo.mixture, ht.zoo.lda, ht.zoo.hmm):
        model = make(corpus, 10)
        fit = model.fit(corpus, starts=1)
        fitting = seconds(partial(model.fit, corpus, starts=1))
        applying, _ = steady(lambda: fit.transform(corpus).proportions(0), 1)  # noqa: B023
        yield [make.__name__, f"{fitting:.1f}", f"{applying:.1f}"]


if __name__ == "__main__":
    if sys.argv[1:2] == ["--size"]:
        measure(int(sys.argv[2]))
    else:
        print_tables(__doc__, [functions, shapes, first_fit, tiny_documents])
