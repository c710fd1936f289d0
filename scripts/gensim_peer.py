"""gensim's side of the benchmarks. It has no build for Python 3.15, so it runs in a subprocess.

Set GENSIM_PYTHON to an interpreter that has it.
"""

import os
import pickle
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

PYTHON = os.environ.get("GENSIM_PYTHON", sys.executable)


def run_remotely(function: Callable, *arguments: Any) -> Any:
    """Call one of the functions below under `PYTHON`."""
    command = [PYTHON, __file__, function.__name__]
    run = subprocess.run(command, input=pickle.dumps(arguments), stdout=subprocess.PIPE, check=True)
    return pickle.loads(run.stdout)


def fit_lda(counts: Any, states: int, prior: float, cores: int, passes: int) -> tuple[float, float]:
    """Seconds and final bound."""
    from gensim.matutils import Sparse2Corpus
    from gensim.models import LdaMulticore

    documents = list(Sparse2Corpus(counts, documents_columns=False))
    peer = LdaMulticore(
        id2word={word: str(word) for word in range(counts.shape[1])},
        num_topics=states,
        workers=cores,
        passes=passes,
        alpha=prior,
        eta=prior,
        eval_every=None,
        random_state=0,
    )
    start = time.perf_counter()
    peer.update(documents)
    return time.perf_counter() - start, float(peer.bound(documents))


def fit_online_lda(counts: Any, topics: int, part_count: int) -> list[tuple[float, Any, Any]]:
    """After each part of one pass: the seconds so far, the topics and alpha."""
    from gensim.matutils import Sparse2Corpus
    from gensim.models import LdaModel

    words = dict(enumerate(range(counts.shape[1])))
    peer = LdaModel(num_topics=topics, id2word=words, eval_every=None, random_state=0)
    size, duration, stages = counts.shape[0] // part_count, 0.0, []
    for first in range(0, counts.shape[0], size):
        bags = list(Sparse2Corpus(counts[first : first + size].T))
        start = time.perf_counter()
        peer.update(bags)
        duration += time.perf_counter() - start
        stages.append((duration, peer.state.get_lambda(), peer.alpha))
    return stages


def mine_phrases(sentences: list[list[str]]) -> tuple[float, list[str]]:
    """The seconds for two passes, and the phrases from the best down."""
    from gensim.models.phrases import ENGLISH_CONNECTOR_WORDS, Phrases

    scores, start = dict[str, float](), time.perf_counter()
    for _ in range(2):
        found = Phrases(sentences, delimiter=" ", connector_words=ENGLISH_CONNECTOR_WORDS).freeze()
        sentences, scores = [found[words] for words in sentences], found.phrasegrams | scores
    return time.perf_counter() - start, sorted(scores, key=scores.__getitem__, reverse=True)


if __name__ == "__main__":
    sys.stdout.buffer.write(pickle.dumps(globals()[sys.argv[1]](*pickle.load(sys.stdin.buffer))))
