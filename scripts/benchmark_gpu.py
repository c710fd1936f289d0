"""Time a GPU beside its baselines, and print the tables of docs/speed.md.

    python scripts/benchmark_gpu.py DATA/reuters [agreement hmm cubic lda gibbs search exhaustive]

Set HIERTOPICS_DEVICE=cpu to try the script itself without a GPU.
"""

import functools
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import peers
from timing import Table, print_tables, seconds, steady

import hiertopics as ht
from hiertopics.data.level import Level
from hiertopics.devices import current_device, name_of, on_device
from hiertopics.gibbs.chain import Chain
from hiertopics.gibbs.units import Units
from hiertopics.inference.chunks import Iterate, run_chunk
from hiertopics.inference.resizing import pad_state
from hiertopics.inference.variational import State, StepOptions, initial_state

DEVICE = os.environ.get("HIERTOPICS_DEVICE", "gpu")
COPIES = 160 if DEVICE != "cpu" else 1  # of march-2, for 100 million tokens
CHUNK_LENGTH = 5
VECTORS = [
    "I-det, I-det, P-det, P-dep",
    "I-det, I-det, I-det, S-dep",
    "N-dep, P-dep, P-dep, P-det",
    "S-dep, B-dep, B-dep, B-dep",
]
#: Prints the seconds, the programs compiled or loaded, the winner and a hash of the ELBOs, per run.
SEARCH_PROGRAM = """
import os, sys, time, zlib
path, device, cache, run_count, options = sys.argv[1:]
if device == "cpu":
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-2:])
import jax, hiertopics as ht
ht.enable_compilation_cache(cache)
corpus, events = ht.read(path), []
jax.monitoring.register_event_duration_secs_listener(lambda event, _, **__: events.append(event))
for _ in range(int(run_count)):
    start = time.perf_counter()
    result = ht.search(corpus, device=device, progress=False, **eval(options))
    programs = sum(event.endswith("backend_compile_duration") for event in events)
    digest = zlib.crc32(result.table["elbo"].to_numpy().tobytes())
    row = f"{time.perf_counter() - start:.1f}", programs, len(result.attempts), len(result.failures)
    print(*row, f"{result.best.elbo:,.0f}", f"{digest:08x}", flush=True)
    events.clear()
"""
SEARCH_COLUMNS = ["Seconds", "Programs", "Fits", "Failures", "Winner's ELBO", "Hash of all ELBOs"]


@functools.cache
def read_march(directory: Path, number: int) -> ht.Corpus:
    return ht.read(directory / f"march-{number}.json.gz")


@functools.cache
def repeat_articles(directory: Path) -> ht.Corpus:
    march = read_march(directory, 2)
    article_count = march.size(1)
    parents = march.ancestors(3, 1) + article_count * np.arange(COPIES, dtype=np.int32)[:, None]
    words = Level(parents.ravel(), np.tile(march.tree[3].symbols, COPIES), march.vocabulary())
    articles = Level.without_symbols(np.zeros(article_count * COPIES, np.int32))
    return ht.Corpus(("article", "word"), (articles, words))


def make_updater(
    corpus: ht.Corpus, vector: str, states: int, start: State | None = None
) -> Callable[..., float]:
    """A function that runs a chunk of true updates, and gives the bound after it."""
    plan = ht.Model(vector, states).plan(corpus)
    state = pad_state(plan, start or initial_state(plan, {}, 0))

    def update(step_count: int = CHUNK_LENGTH) -> float:
        nonlocal state
        steps = [StepOptions()] * step_count
        (state, _), bound = run_chunk(plan.padded, Iterate(state, state), steps)
        return bound

    return update


def agreement(directory: Path) -> Table:
    """One update from equal parameters. The ELBOs should differ by less than 1e-6."""
    yield ["Model", "Device", "ELBO on the CPU", "Relative difference", "Repeats exactly"]
    corpus = read_march(directory, 2)
    for vector in VECTORS:
        bounds = []
        for device in ("cpu", DEVICE, DEVICE):
            with on_device(device):
                bounds.append(make_updater(corpus, vector, 10)(1))
        difference, is_repeatable = abs(bounds[1] / bounds[0] - 1), bounds[1] == bounds[2]
        name = name_of(current_device())
        yield [vector, name, f"{bounds[0]:,.1f}", f"{difference:.1e}", str(is_repeatable)]


def hmm(directory: Path) -> Table:
    yield ["K", "hiertopics, ms (compile, s)", "dynamax, ms (compile, s)", "Ratio"]
    corpus = read_march(directory, 1)
    for states in (32, 128):
        chunk, compiling = steady(make_updater(corpus, VECTORS[1], states))
        peer, peer_compiling = steady(peers.dynamax_iteration(corpus, states, 1, lanes=1 << 16))
        ours = chunk / CHUNK_LENGTH
        cells = f"{1e3 * ours:.1f} ({compiling:.1f})", f"{1e3 * peer:.1f} ({peer_compiling:.1f})"
        yield [str(states), *cells, f"{peer / ours:.1f}"]


def cubic(directory: Path) -> Table:
    """The share is 6NK^3 flops per iteration, over the rate of a large float32 product."""
    yield [
        "Drawn parent",
        "Product, TFLOPS",
        "Iteration 2, ms",
        "Share",
        "Iterations 11-25, ms",
        "Share",
    ]
    corpus, states, side = read_march(directory, 1), 32, 8192 if DEVICE != "cpu" else 2048
    matrix = jax.random.normal(jax.random.key(0), (side, side))
    multiply = jax.jit(functools.partial(jnp.matmul, precision="highest"))
    rate = 2 * side**3 / steady(lambda: multiply(matrix, matrix).block_until_ready())[0]
    vectors = {"article": "I-det, N-dep, P-det, B-dep", "sentence": "I-det, I-det, N-dep, B-dep"}
    for parent, vector in vectors.items():
        update = make_updater(corpus, vector, states)
        update(1)
        early = seconds(functools.partial(update, 1))
        update(8)
        row, late = (
            [parent, f"{rate / 1e12:.1f}"],
            statistics.median(seconds(update) for _ in range(3)),
        )
        for duration in (early, late / CHUNK_LENGTH):
            row += [
                f"{1e3 * duration:.1f}",
                f"{6 * corpus.size(3) * states**3 / duration / rate:.2f}",
            ]
        yield row


def lda(directory: Path) -> Table:
    """Compulsory bytes: each pair of article and word once, and each table read and written.

    Gathered bytes add, for each pair, a row of K weights read and a row of K counts written.
    """
    yield [
        "Tokens",
        "Iteration, ms",
        "Copy, GB/s",
        "Compulsory GB",
        "Share",
        "Gathered GB",
        "Share",
    ]
    corpus, states = repeat_articles(directory), 128
    array, copy = jnp.ones(COPIES << 21, np.float32), jax.jit(lambda array: array + 1)
    rate = 2 * array.nbytes / steady(lambda: copy(array).block_until_ready())[0]
    duration = steady(make_updater(corpus, "I-det, P-dep", states), 3)[0] / CHUNK_LENGTH
    pair_count = COPIES * peers.word_counts(read_march(directory, 2), 1).nnz
    compulsory = 8 * (pair_count + states * (corpus.size(0) + len(corpus.vocabulary())))
    row = [f"{corpus.size(1):,}", f"{1e3 * duration:.1f}", f"{rate / 1e9:,.0f}"]
    for size in (compulsory, compulsory + 8 * states * pair_count):
        row += [f"{size / 1e9:.1f}", f"{size / duration / rate:.3f}"]
    yield row


def gibbs(directory: Path) -> Table:
    yield ["Tokens", "K", "Million tokens a second"]
    units = Units.of(repeat_articles(directory), 0, 1)
    for topics in (100, 1024):
        chain = Chain(units, topics, seed=0)

        def sweep(chain: Chain = chain, topics: int = topics) -> None:
            chain.sweep(np.full(topics, 0.1), 0.01)
            jax.block_until_ready(chain._totals)

        yield [
            f"{len(units.words):,}",
            str(topics),
            f"{len(units.words) / steady(sweep)[0] / 1e6:,.0f}",
        ]


def time_searches(path: Path, device: str, run_count: int, options: str) -> list[list[str]]:
    """In a new process, with nothing compiled before its first run."""
    with tempfile.TemporaryDirectory() as cache:
        command = [
            sys.executable,
            "-c",
            SEARCH_PROGRAM,
            path,
            device,
            cache,
            str(run_count),
            options,
        ]
        output = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    return [line.split() for line in output.splitlines()]


def search(directory: Path) -> Table:
    yield ["march-2, K = 10, 20 and 30", *SEARCH_COLUMNS]
    rows = time_searches(directory / "march-2.json.gz", DEVICE, 2, "{'states': [10, 20, 30]}")
    yield from ([name, *row] for name, row in zip(("cold", "warm"), rows, strict=True))


def search_on_cpu(directory: Path) -> Table:
    yield ["march-2, K = 10, 20 and 30", *SEARCH_COLUMNS]
    (row,) = time_searches(directory / "march-2.json.gz", "cpu", 1, "{'states': [10, 20, 30]}")
    yield ["two CPU cores, cold", *row]


def exhaustive(directory: Path) -> Table:
    yield ["All 121 models of march-1, K = 30", *SEARCH_COLUMNS]
    options = "{'states': 30, 'exhaustive': True}"
    rows = time_searches(directory / "march-1.json.gz", DEVICE, 2, options)
    yield from ([name, *row] for name, row in zip(("cold", "warm"), rows, strict=True))


if __name__ == "__main__":
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # the searches' processes share the card
    with on_device(DEVICE):
        print_tables(
            __doc__, [search, exhaustive, agreement, hmm, cubic, lda, gibbs, search_on_cpu]
        )
