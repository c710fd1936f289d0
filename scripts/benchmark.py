"""Time hiertopics beside its peers, and print the tables of docs/speed.md.

    python scripts/benchmark.py FOLDER [command by_hand hmm lda cubic scaling]

FOLDER holds march-1.json.gz and march-2.json.gz. Run nothing else meanwhile.
"""

import functools
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import peers
from timing import CORES, Table, print_tables, seconds, steady

import hiertopics as ht

FILES = ("march-1", "march-2")
LEVELS = ("day", "article", "sentence", "word")
STATES = (10, 30, 100)
LADDER = (10, 16, 22, 30, 45, 80)
WORD_HMM, ARTICLE_LDA = "I-det, I-det, I-det, S-dep", "I-det, I-det, P-det, P-dep"


def corpora(folder: Path) -> Iterator[tuple[str, ht.Corpus]]:
    return ((name, ht.read(folder / f"{name}.json.gz", LEVELS)) for name in FILES)


def our_iteration(corpus: ht.Corpus, vector: str, states: int) -> Callable[[], object]:
    """A whole true update: the weights, the DP and the new counts."""
    import jax

    from hiertopics.inference import chunks, variational

    plan = ht.Model(vector, states).plan(corpus)
    state = variational.initial_state(plan, {}, 0)

    def iterate() -> None:
        nonlocal state
        state = chunks.step(plan, state)
        jax.block_until_ready(state.rows)

    return iterate


def hmm(folder: Path) -> Table:
    yield [
        "Data",
        "K",
        "Ours, s (compile)",
        "dynamax, s (compile)",
        "Ratio",
        "hmmlearn, s",
        "Ratio",
    ]
    for name, corpus in corpora(folder):
        for states in STATES:
            ours, compiling = steady(our_iteration(corpus, WORD_HMM, states), repeats=15)
            dynamax, its_compiling = min(
                steady(peers.dynamax_iteration(corpus, states, CORES, lanes), repeats=3)
                for lanes in (64, 512)
            )
            hmmlearn = peers.hmmlearn_iteration(corpus, states, CORES)
            yield [
                *(name, str(states), f"{ours:.3f} ({compiling:.1f})"),
                *(f"{dynamax:.3f} ({its_compiling:.1f})", f"{dynamax / ours:.1f}"),
                *(f"{hmmlearn:.2f}", f"{hmmlearn / ours:.1f}"),
            ]


def lda(folder: Path) -> Table:
    """Our time is that of the shortest whole `fit`, of several lengths, that passes the peer."""
    yield ["Data", "K", "Peer", "Its bound", "Its s", "Ours to pass it, s (compile)", "Ratio"]
    prior = 0.1
    for name, corpus in corpora(folder):
        for states in STATES:
            model = ht.Model(ARTICLE_LDA, states, alpha=prior, beta=prior)

            @functools.cache
            def timed(warm_up: int, model: ht.Model = model, corpus: ht.Corpus = corpus) -> tuple:
                start = time.perf_counter()
                fit = model.fit(corpus, warm_up=warm_up, iterations=5, starts=1)
                return fit.elbo, time.perf_counter() - start

            compiling = timed.__wrapped__(LADDER[0])[1] - timed(LADDER[0])[1]
            for peer, run in (("scikit-learn", peers.sklearn_lda), ("gensim", peers.gensim_lda)):
                theirs, bound = run(peers.word_counts(corpus, 1), states, prior, CORES)
                ours = next((took for elbo, took in map(timed, LADDER) if elbo >= bound), np.inf)
                yield [
                    *(name, str(states), peer, f"{bound / 1e6:.3f}M", f"{theirs:.1f}"),
                    *(f"{ours:.2f} ({compiling:.1f})", f"{theirs / ours:.1f}"),
                ]


def cubic(folder: Path) -> Table:
    """An iteration gets cheaper as the parents settle on their states, so both ends are timed."""
    import jax

    yield [
        "Data",
        "Drawn parent",
        "Matmul, GFLOPS",
        "Iteration 2, s",
        "Share",
        "Iterations 11-15, s",
        "Share",
    ]
    states, matrix = 30, jax.random.normal(jax.random.key(0), (4096, 4096))
    vectors = {"article": "I-det, N-dep, P-det, B-dep", "sentence": "I-det, I-det, N-dep, B-dep"}
    for name, corpus in corpora(folder):
        for parent, vector in vectors.items():
            rate = 2 * 4096**3 / steady(lambda: (matrix @ matrix).block_until_ready(), 3)[0]
            iterate = our_iteration(corpus, vector, states)
            times = [seconds(iterate) for _ in range(15)]
            row = [name, parent, f"{rate / 1e9:.0f}"]
            for took in (times[1], statistics.median(times[10:])):
                row += [f"{took:.2f}", f"{6 * corpus.size(3) * states**3 / took / rate:.2f}"]
            yield row


def scaling(folder: Path) -> Table:
    yield ["Data", "Model", *(f"K = {states}" for states in STATES)]
    for name, corpus in corpora(folder):
        tenth = ht.Corpus.from_nested([day[::10] for day in corpus.to_nested()])
        for model, vector in (("word HMM", WORD_HMM), ("article LDA", ARTICLE_LDA)):
            row = [f"{name} ({corpus.size(3) / tenth.size(3):.1f} times the words)", model]
            for states in STATES:
                whole, part = (
                    steady(our_iteration(c, vector, states), 15)[0] for c in (corpus, tenth)
                )
                row.append(f"{whole / part:.1f}")
            yield row


def command(folder: Path) -> Table:
    yield ["Run", "Seconds", "Peak memory, GB", "Winner", "ELBO"]
    runs = {"demo": ["demo"]}
    runs |= {
        name: ["search", str(folder / f"{name}.json.gz"), "--states=10,20,30"] for name in FILES
    }
    for name, arguments in runs.items():
        with tempfile.TemporaryDirectory() as out:
            line = [sys.executable, "-m", "hiertopics", *arguments, "--quiet", "--out", out]
            start = time.perf_counter()
            usage = os.wait4(subprocess.Popen(line, stdout=sys.stderr).pid, 0)[2]
            took, best = time.perf_counter() - start, ht.load(out).best
        yield [
            name,
            f"{took:.0f}",
            f"{usage.ru_maxrss * 1024 / 1e9:.2f}",
            f"`{best.model}`",
            f"{best.elbo:,.0f}",
        ]


def by_hand(folder: Path) -> Table:
    yield ["Run", "Seconds"]
    took = peers.search_by_hand(ht.read(folder / "march-2.json.gz"), [10, 20, 30], CORES)
    yield ["scikit-learn and hmmlearn on march-2", f"{took:.0f}"]


if __name__ == "__main__":
    # `command` comes first: a child's peak memory counts that of the process that started it.
    tables = [command, by_hand, hmm, lda, cubic, scaling]
    print_tables(__doc__, tables, ["dynamax", "hmmlearn", "scikit-learn"])
