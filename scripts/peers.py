"""The libraries that the benchmark runs beside hiertopics, each set up to use every core."""

import itertools
import multiprocessing
import runpy
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from importlib.resources import files

import numpy as np
import scipy.sparse
from gensim_peer import fit_lda, run_remotely
from timing import seconds

from hiertopics.data.corpus import Corpus

LDA_PASSES = 10
_BUCKETS = (0, 4, 8, 12, 16, 20, 24, 32, 40, 48, 64, 96, 256)


def _processes(cores: int) -> ProcessPoolExecutor:
    return ProcessPoolExecutor(cores, multiprocessing.get_context("spawn"))


def sentences(corpus: Corpus) -> list[np.ndarray]:
    words = corpus.tree[-1]
    return np.split(words.symbols, np.flatnonzero(np.diff(words.parents)) + 1)


def word_counts(corpus: Corpus, level: int) -> scipy.sparse.csr_matrix:
    words = corpus.tree[-1].symbols
    owners = corpus.ancestors(len(corpus.levels) - 1, level)
    return scipy.sparse.csr_matrix((np.ones(len(words)), (owners, words)))


def dynamax_iteration(corpus: Corpus, states: int, cores: int, lanes: int) -> Callable[[], object]:
    """One EM iteration: the smoother, jitted per length bucket, `lanes` sentences at a time.

    The peer is not charged for keeping padding out of its transition counts.
    """
    import jax
    import jax.numpy as jnp

    # Its package imports TensorFlow Probability, which does not install on Python 3.15.
    module = files("dynamax") / "hidden_markov_model/inference.py"
    hmm_smoother = runpy.run_path(str(module))["hmm_smoother"]
    symbols, by_length = len(corpus.vocabulary()), sentences(corpus)
    batches = []
    for shorter, length in itertools.pairwise(_BUCKETS):
        if members := [words for words in by_length if shorter < len(words) <= length]:
            width = min(lanes, -(-len(members) // cores))
            padded = np.full((-(-len(members) // (width * cores)) * width * cores, length), symbols)
            for row, words in zip(padded, members, strict=False):
                row[: len(words)] = words
            batches += list(jnp.asarray(padded.reshape(cores, -1, width, length)))

    @jax.jit
    def expect(parameters: list, batch: jax.Array) -> tuple:
        start, transitions, emissions = parameters
        logs = jnp.pad(jnp.log(emissions).T, ((0, 1), (0, 0)))

        def add(counts: tuple, words: jax.Array) -> tuple:
            found = jax.vmap(hmm_smoother, (None, None, 0))(start, transitions, logs[words])
            return (
                counts[0] + found.initial_probs.sum(axis=0),
                counts[1] + found.trans_probs.sum(axis=0),
                counts[2].at[words].add(found.smoothed_probs),
            ), None

        return jax.lax.scan(add, tuple(map(jnp.zeros_like, (start, transitions, logs))), batch)[0]

    @jax.jit
    def maximise(found: list) -> list:
        start, transitions, by_symbol = (sum(part) + 0.1 for part in zip(*found, strict=True))
        return [x / x.sum(axis=-1, keepdims=True) for x in (start, transitions, by_symbol[:-1].T)]

    rng, threads = np.random.default_rng(0), ThreadPoolExecutor(cores)
    shapes = (states, ()), (states, states), (symbols, states)
    parameters = [jnp.asarray(rng.dirichlet(np.ones(size), rows)) for size, rows in shapes]

    def iterate() -> None:
        found = threads.map(lambda batch: jax.block_until_ready(expect(parameters, batch)), batches)
        parameters[:] = jax.block_until_ready(maximise(list(found)))

    return iterate


def _hmmlearn_seconds(sequences: list[np.ndarray], states: int, iterations: int) -> float:
    from hmmlearn.hmm import CategoricalHMM
    from threadpoolctl import threadpool_limits

    peer = CategoricalHMM(
        states, n_iter=iterations, tol=-np.inf, implementation="scaling", random_state=0
    )
    words, lengths = np.concatenate(sequences)[:, None], [len(words) for words in sequences]
    with threadpool_limits(1):
        return seconds(lambda: peer.fit(words, lengths))


def hmmlearn_iteration(corpus: Corpus, states: int, cores: int) -> float:
    """hmmlearn has one thread, so each core gets a share of the sentences, merged at no cost."""
    shares = [sentences(corpus)[core::cores] for core in range(cores)]
    iterations = 1 if states > 50 else 3
    with _processes(cores) as pool:
        times = pool.map(_hmmlearn_seconds, shares, [states] * cores, [iterations] * cores)
        return max(times) / iterations


def sklearn_lda(
    counts: scipy.sparse.csr_matrix, states: int, prior: float, cores: int
) -> tuple[float, float]:
    """Seconds and final bound."""
    from sklearn.decomposition import LatentDirichletAllocation

    settings = {"doc_topic_prior": prior, "topic_word_prior": prior, "random_state": 0}
    LatentDirichletAllocation(2, max_iter=1, n_jobs=cores).fit(counts[:20])  # starts its workers
    peer = LatentDirichletAllocation(states, max_iter=LDA_PASSES, n_jobs=cores, **settings)
    return seconds(lambda: peer.fit(counts)), peer.score(counts)


def gensim_lda(
    counts: scipy.sparse.csr_matrix, states: int, prior: float, cores: int
) -> tuple[float, float]:
    """Seconds and final bound."""
    return run_remotely(fit_lda, counts, states, prior, cores, LDA_PASSES)


def _sklearn_seconds(counts: scipy.sparse.csr_matrix, states: int) -> float:
    from sklearn.decomposition import LatentDirichletAllocation
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1):
        return seconds(
            lambda: LatentDirichletAllocation(states, max_iter=50, random_state=0).fit(counts)
        )


def search_by_hand(corpus: Corpus, candidates: list[int], cores: int) -> float:
    """LDA at three levels (50 passes) and a word HMM (100 iterations), one fit per core."""
    start, largest_first = time.perf_counter(), sorted(candidates, reverse=True)
    with _processes(cores) as pool:
        jobs = [pool.submit(_hmmlearn_seconds, sentences(corpus), k, 100) for k in largest_first]
        for level in (2, 1, 0):
            counts = word_counts(corpus, level)
            jobs += [pool.submit(_sklearn_seconds, counts, k) for k in largest_first]
        for job in jobs:
            job.result()
    return time.perf_counter() - start
