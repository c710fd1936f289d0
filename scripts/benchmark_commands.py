"""From a folder of text to printed topics, each in a new process with nothing compiled.

    python scripts/benchmark_commands.py DATA [pipelines rankings]

DATA holds reuters/reuters21578.tar.gz. Coherence is the NPMI of each topic's ten printed words.
"""

import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import gensim_peer
import numpy as np
from benchmark_reading import reuters_bodies
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, CountVectorizer
from timing import Table, print_tables

import hiertopics as ht
from hiertopics.topics.quality import npmi_coherence

TOPICS = 20
OURS = [sys.executable, "-m", "hiertopics"]
PEER = [sys.executable, str(Path(__file__).resolve().with_name("peer_pipelines.py"))]
LDA = f"fit stories --levels doc,word --model I-det,P-dep --states {TOPICS}"
COMMANDS = {
    "`hiertopics fit`": [*OURS, *LDA.split()],
    "`hiertopics fit --warm-up 10 --iterations 5`": [
        *OURS,
        *LDA.split(),
        "--warm-up=10",
        "--iterations=5",
    ],
    "scikit-learn, 10 passes": [*PEER, "sklearn", "stories", TOPICS, 10],
    "gensim, 1 pass": [gensim_peer.PYTHON, PEER[1], "gensim", "stories", TOPICS, 1],
    "gensim, 10 passes": [gensim_peer.PYTHON, PEER[1], "gensim", "stories", TOPICS, 10],
    "tomotopy, 200 sweeps": [*PEER, "tomotopy", "stories", TOPICS, 200],
    "tomotopy, 1,000 sweeps": [*PEER, "tomotopy", "stories", TOPICS, 1000],
}


@contextmanager
def stories(folder: Path) -> Iterator[tuple[Path, Callable[[Iterable[list[str]]], str]]]:
    """A scratch folder with a file per story, and a function that scores topics on them."""
    texts, vectorizer = reuters_bodies(folder), CountVectorizer(token_pattern=r"[a-z]+")
    counts = vectorizer.fit_transform(texts)

    def coherence(topics: Iterable[list[str]]) -> str:
        numbers = vectorizer.vocabulary_
        known = (np.array([[numbers[word] for word in top if word in numbers]]) for top in topics)
        return f"{np.mean([npmi_coherence(top, counts) for top in known]):.3f}"

    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "stop-words").write_text(" ".join(ENGLISH_STOP_WORDS))
        Path(scratch, "stories").mkdir()
        for number, text in enumerate(texts):
            Path(scratch, "stories", f"{number}.txt").write_text(text)
        yield Path(scratch), coherence


def pipelines(folder: Path) -> Table:
    yield ["Pipeline", "Seconds", "Coherence"]
    with stories(folder) as (scratch, coherence):
        for number, (name, command) in enumerate(COMMANDS.items()):
            cold = os.environ | {"XDG_CACHE_HOME": f"{scratch}/cache-{number}"}
            start = time.perf_counter()
            printed = subprocess.check_output(
                [*map(str, command)], cwd=scratch, env=cold, text=True
            )
            took = time.perf_counter() - start
            lists = re.findall(r"^ *\d+  (.*)", printed, re.MULTILINE)[-TOPICS:]
            yield [name, f"{took:.1f}", coherence(map(str.split, lists))]


def rankings(folder: Path) -> Table:
    """We print words by relevance, and the peers by probability."""
    yield ["Fit", "Coherence by relevance", "By probability"]
    with stories(folder) as (scratch, coherence):
        corpus = ht.read(scratch / "stories", ["doc", "word"])
        for name, effort in {"default": {}, "short": {"warm_up": 10, "iterations": 5}}.items():
            fit = ht.zoo.lda(corpus, TOPICS).fit(corpus, **effort)
            yield [name, *(coherence(fit.top_symbols(relevance=weight)) for weight in (None, 1))]


if __name__ == "__main__":
    print_tables(__doc__, [pipelines, rankings], ["scikit-learn", "tomotopy"])
