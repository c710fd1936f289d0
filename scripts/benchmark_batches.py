"""Mini-batch LDA beside the full fit, gensim and scikit-learn, and its memory.

    python scripts/benchmark_batches.py DATA [bound peers memory]

Documents of 200 words are drawn from 50 topics fitted to all of Reuters, with alpha = 0.1.
They are kept in the temporary folder.
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import scipy.sparse
from benchmark_reading import reuters_bodies
from gensim_peer import fit_online_lda, run_remotely
from timing import CORES, Table, print_tables

import hiertopics as ht
from hiertopics.data.level import Level
from hiertopics.inference.plan import symbol_counts
from hiertopics.inference.variational import Key

TOPICS, LENGTH, DOCUMENTS = 50, 200, 100_000
MODEL = ht.Model("I-det, P-dep", TOPICS)
MEMORY = """
import sys, threading, time, hiertopics as ht
from pathlib import Path
peak = 0
def watch():
    global peak
    while True:
        peak = max(peak, int(Path("/proc/self/status").read_text().split("RssAnon:")[1].split()[0]))
        time.sleep(0.02)
threading.Thread(target=watch, daemon=True).start()
ht.Model("I-det, P-dep", 50).fit_batches(ht.load(sys.argv[1]), batch=500_000)
print(peak)
"""


@cache
def news_topics(folder: Path) -> np.ndarray:
    fit = ht.GibbsLDA(TOPICS).fit(ht.Corpus.from_texts(reuters_bodies(folder)), sweeps=200)
    return np.cumsum(fit.emissions["word"], axis=1)


def saved(folder: Path, documents: int) -> Path:
    if not (path := Path(tempfile.gettempdir(), f"hiertopics-lda-{documents}")).exists():
        topics = news_topics(folder)
        rng = np.random.default_rng(documents)
        counts = rng.multinomial(LENGTH, rng.dirichlet(np.full(TOPICS, 0.1), documents))
        states = np.tile(np.arange(TOPICS, dtype=np.int8), documents).repeat(counts.ravel())
        words = np.zeros(len(states), np.int32)
        for topic, shares in enumerate(topics):
            words[states == topic] = shares[:-1].searchsorted(rng.random(counts[:, topic].sum()))
        parents = np.arange(documents, dtype=np.int32).repeat(LENGTH)
        tree = (
            Level.without_symbols(np.zeros(documents, np.int32)),
            Level(parents, words, (*range(topics.shape[1]),)),
        )
        ht.Corpus(("doc", "word"), tree).save(path)
    return path


def timed(fit: Callable[[], ht.Fit]) -> tuple[ht.Fit, float]:
    start = time.perf_counter()
    return fit(), time.perf_counter() - start


def bound(folder: Path) -> Table:
    corpus, new = ht.load(saved(folder, DOCUMENTS)), ht.load(saved(folder, 1000))
    yield ["Fit", "Seconds, with compiling", "ELBO", "Held-out score"]
    for method in (MODEL.fit_batches, MODEL.fit):
        fit, took = timed(lambda: method(corpus, 100))  # noqa: B023
        yield [method.__name__, f"{took:.0f}", f"{fit.elbo / 1e6:.3f}M", f"{fit.score(new):.3f}"]


def by_gensim(counts: scipy.sparse.csr_array) -> Iterator[tuple[float, np.ndarray, np.ndarray]]:
    yield from run_remotely(fit_online_lda, counts, TOPICS, 5)


def by_scikit_learn(
    counts: scipy.sparse.csr_array,
) -> Iterator[tuple[float, np.ndarray, np.ndarray]]:
    from sklearn.decomposition import LatentDirichletAllocation

    settings = {"batch_size": 2000, "total_samples": DOCUMENTS, "n_jobs": CORES, "random_state": 0}
    peer, took = LatentDirichletAllocation(TOPICS, **settings), 0.0
    for first in range(0, DOCUMENTS, DOCUMENTS // 5):
        start = time.perf_counter()
        peer.partial_fit(counts[first : first + DOCUMENTS // 5])
        yield (
            (took := took + time.perf_counter() - start),
            peer.components_,
            np.full(TOPICS, peer.doc_topic_prior_),
        )


def peers(folder: Path) -> Table:
    """All topics are scored by the same code, on the same hidden words of new documents."""
    corpus, new = ht.load(saved(folder, DOCUMENTS)), ht.load(saved(folder, 1000))
    yield ["Library", "Seconds", "Held-out score"]
    first = replace(
        corpus,
        tree=(
            Level.without_symbols(corpus.tree[0].parents[:5000]),
            Level(
                *(x[: 5000 * LENGTH] for x in (corpus.tree[1].parents, corpus.tree[1].symbols)),
                corpus.vocabulary(),
            ),
        ),
    )
    for run in ("with compiling", "warm"):
        fit, took = timed(lambda: MODEL.fit_batches(first, 100, batch=500_000))
        yield [f"hiertopics, 1/20 of a pass, {run}", f"{took:.1f}", f"{fit.score(new):.3f}"]
    rows, (table, emission) = dict(fit.state.rows), (Key("table", 1), Key("emission", 1))
    for peer in (by_gensim, by_scikit_learn):
        for fifth, (took, topics, alpha) in enumerate(peer(symbol_counts(corpus, 1, 0)), start=1):
            rows[table] = rows[table]._replace(prior=alpha.astype(float))
            rows[emission] = rows[emission]._replace(
                counts=topics[None].astype(np.float32), prior=np.full(topics.shape[1], 1e-9)
            )
            score = replace(fit, state=replace(fit.state, rows=rows)).score(new)
            yield [f"{peer.__name__[3:]}, {fifth}/5 of a pass", f"{took:.0f}", f"{score:.3f}"]


def memory(folder: Path) -> Table:
    yield ["Tokens", "Peak MB, without the mapped file", "Of which per-document results"]
    for documents in (DOCUMENTS // 10, DOCUMENTS):
        peak = int(
            subprocess.check_output([sys.executable, "-c", MEMORY, saved(folder, documents)])
        )
        yield [
            f"{documents * LENGTH:,}",
            f"{peak / 1e3:.0f}",
            f"{documents * TOPICS * 4 / 1e6:.0f}",
        ]


if __name__ == "__main__":
    print_tables(__doc__, [bound, peers, memory], ["scikit-learn"])
