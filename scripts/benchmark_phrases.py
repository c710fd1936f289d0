"""Time the sampler and phrase mining beside their peers, and print tables of docs/speed.md.

    python scripts/benchmark_phrases.py FOLDER [gibbs gibbs_tenfold lanes mining repeats]

FOLDER holds reuters/march-1.json.gz, reuters/march-2.json.gz and titles/dblp_5k.txt.
"""

import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from gensim_peer import mine_phrases, run_remotely
from timing import CORES, Table, print_tables, seconds, steady

import hiertopics as ht
from hiertopics.gibbs.chain import Chain
from hiertopics.topics.layout import Layout
from hiertopics.topics.run import observed_rows

ALPHA, BETA, PEER_SWEEPS = 0.1, 0.01, 200
Documents = list[list[str]]


def articles(folder: Path) -> Documents:
    days = ht.read(folder / "reuters/march-2.json.gz").to_nested()
    return [[word for sentence in article for word in sentence] for day in days for article in day]


def titles(folder: Path) -> Documents:
    return ht.read(folder / "titles/dblp_5k.txt", ["doc", "word"]).to_nested()


def shuffled_copies(documents: Documents, tokens: int) -> Documents:
    """Each copy renames the words among themselves."""
    rng, words = np.random.default_rng(0), sorted({word for doc in documents for word in doc})
    copies = []
    for _ in range(round(tokens / sum(map(len, documents)))):
        renamed = dict(zip(words, rng.permutation(words).tolist(), strict=True))
        copies += [[renamed[word] for word in doc] for doc in documents if doc]
    return copies


def tomotopy_run(documents: Documents, topics: int) -> tuple[float, float]:
    """Seconds and the log joint per token, with whichever worker count is faster."""
    import tomotopy

    def run(workers: int, sweeps: int) -> tuple[float, float]:
        peer = tomotopy.LDAModel(k=topics, alpha=ALPHA, eta=BETA, seed=0)
        peer.optim_interval = 0
        for document in documents:
            peer.add_doc(document)
        return seconds(lambda: peer.train(sweeps, workers=workers)), peer.ll_per_word

    return run(min({1, CORES}, key=lambda workers: run(workers, 6)[0]), PEER_SWEEPS)


def race(corpora: dict[str, Documents], ladder: Sequence[int]) -> Table:
    """Our time is that of the shortest whole `fit`, of several lengths, that passes the peer."""
    header = "Data, K, Its log joint, Its s, Its M tokens/s, Our sweeps, Our s (compile)"
    yield [*header.split(", "), "Our M tokens/s", "Ratio"]
    for name, documents in corpora.items():
        corpus, tokens = ht.Corpus.from_nested(documents), sum(map(len, documents))
        for topics in (20, 100, 500):
            theirs, goal = tomotopy_run(documents, topics)
            model = ht.GibbsLDA(topics, ALPHA, BETA)
            compiling = steady(lambda: model.fit(corpus, 3), repeats=1)[1]  # noqa: B023
            for sweeps in ladder:
                start = time.perf_counter()
                reached = model.fit(corpus, sweeps).log_joint / tokens >= goal
                ours = time.perf_counter() - start
                if reached:
                    break
            yield [
                *(name, str(topics), f"{goal:.3f}", f"{theirs:.1f}"),
                *(f"{PEER_SWEEPS * tokens / theirs / 1e6:.1f}", str(sweeps)),
                *(f"{ours:.1f} ({compiling:.1f})", f"{sweeps * tokens / ours / 1e6:.1f}"),
                f"{theirs / ours:.1f}" if reached else "not reached",
            ]


def gibbs(folder: Path) -> Table:
    million = shuffled_copies(titles(folder), 1_000_000)
    return race(
        {"march-2": articles(folder), "titles, 1M tokens": million}, (50, 70, 90, 110, 140, 180)
    )


def gibbs_tenfold(folder: Path) -> Table:
    return race({"march-2, ten times": articles(folder) * 10}, (30, 45, 70, 100))


def lanes(folder: Path) -> Table:
    """A converged chain goes on with one lane and with the default, so both are in one mode."""
    yield ["Data", "Sweeps", "One lane", "Default lanes", "Difference"]
    for name, documents, sweeps in (
        ("march-2", articles(folder), 40),
        ("titles", titles(folder), 1000),
    ):
        corpus, alpha = ht.Corpus.from_nested(documents), np.full(20, ALPHA)
        start = ht.GibbsLDA(20, ALPHA, BETA).fit(corpus, 600).run.samples[-1]
        units, means = Layout.of(corpus, 0, 1).units, []
        for count in (1, None):
            chain, trace = Chain(units, 20, 0, count, start), []
            for _ in range(sweeps):
                chain.sweep(alpha, BETA)
                mixes, topics = observed_rows(units, chain.assignment(), 20)
                beta = np.full(units.word_count, BETA)
                trace.append(mixes.log_evidence(alpha) + topics.log_evidence(beta))
            means.append(np.mean(trace[sweeps // 2 :]) / corpus.size(1))
        yield [name, str(sweeps), *(f"{x:.4f}" for x in means), f"{means[1] - means[0]:+.4f}"]


def mining(folder: Path) -> Table:
    days = ht.read(folder / "reuters/march-1.json.gz").to_nested()
    sentences = [sentence for day in days for article in day for sentence in article]
    theirs = min(run_remotely(mine_phrases, sentences)[0] for _ in range(2))
    corpus = ht.Corpus.from_nested(sentences)
    yield ["Rule", "Ours, s", "gensim, s", "Ratio"]
    for rule in (ht.CollocationRule(), ht.BranchingRule()):
        ours = steady(lambda: ht.Phrases.learn(corpus, rule).segment(corpus), 3)[0]  # noqa: B023
        yield [type(rule).__name__, f"{ours:.2f}", f"{theirs:.2f}", f"{theirs / ours:.1f}"]


def repeats(folder: Path) -> Table:
    """Mining a million words, as a multiple of the time for ordinary text."""
    words = ht.read(folder / "reuters/march-1.json.gz").tree[-1].decoded()[:1_000_000]
    ordinary = [words[start : start + 10] for start in range(0, len(words), 10)]
    shapes = [ordinary, [ordinary[0]] * 100_000], [[words], [["word"] * len(words)]]
    yield ["Rule", "One sentence 100,000 times", "One word a million times"]
    for rule in (ht.CollocationRule(), ht.BranchingRule()):
        row = [type(rule).__name__]
        for pair in shapes:
            corpora = map(ht.Corpus.from_nested, pair)
            usual, odd = (steady(lambda: ht.Phrases.learn(c, rule), 3)[0] for c in corpora)  # noqa: B023
            row.append(f"{odd / usual:.1f}")
        yield row


if __name__ == "__main__":
    print_tables(__doc__, [gibbs, gibbs_tenfold, lanes, mining, repeats], ["tomotopy"])
