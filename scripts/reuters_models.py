"""Table 4 of Ishihata and Iwata (2014), and what the search finds above it.

    python scripts/reuters_models.py FOLDER [targets table stability prediction]

FOLDER holds march-1.json.gz and march-2.json.gz.
"""

import warnings
from pathlib import Path

import numpy as np
from timing import CORES, Table, print_tables

import hiertopics as ht
from hiertopics.data.alignment import align
from hiertopics.inference.prediction import HeldOut

LEVELS, SEEDS = ("day", "article", "sentence", "word"), range(100, 105)
MODELS = {
    "day LDA": "I-det, P-det, P-det, P-dep",
    "article LDA": "I-det, I-det, P-det, P-dep",
    "sentence LDA": "I-det, I-det, I-det, P-dep",
    "word HMM": "I-det, I-det, I-det, S-dep",
    "N-dep, P-dep, P-dep, P-det": "N-dep, P-dep, P-dep, P-det",
}


def read(folder: Path, name: str) -> ht.Corpus:
    return ht.read(folder / f"{name}.json.gz", LEVELS)


def targets(folder: Path) -> Table:
    yield ["Model at K = 30", "Data", "Worst seed", "Best seed"]
    for name, data in (
        ("article LDA", "march-2"),
        ("N-dep, P-dep, P-dep, P-det", "march-2"),
        ("word HMM", "march-1"),
    ):
        corpus = read(folder, data)
        elbos = [ht.Model(MODELS[name], 30).fit(corpus, seed).elbo / 1e6 for seed in SEEDS]
        yield [name, data, f"{min(elbos):.4f}M", f"{max(elbos):.4f}M"]


def table(folder: Path) -> Table:
    yield ["Data", "Model", "K = 10", "K = 30", "K = 100"]
    for data in ("march-1", "march-2"):
        corpus = read(folder, data)
        stateless = ht.Model("I-det, I-det, P-det, P-det").fit(corpus).elbo
        yield [data, "article Dirichlet-multinomial", *[f"{stateless / 1e6:.3f}M"] * 3]
        for name, vector in MODELS.items():
            fits = (ht.Model(vector, states).fit(corpus, SEEDS[0]) for states in (10, 30, 100))
            yield [data, name, *(f"{fit.elbo / 1e6:.3f}M" for fit in fits)]


def stability(folder: Path) -> Table:
    yield ["Data", "Seed", "Winner", "ELBO", "Reported as tied"]
    for data in ("march-2", "march-1"):
        for seed in SEEDS:
            result = ht.search(read(folder, data), [10, 20, 30], seed=seed, progress=False)
            tied = "; ".join(row.vector for row in result.rows if row.note.startswith("tie"))
            yield [data, str(seed), str(result.best.model), f"{result.best.elbo / 1e6:.4f}M", tied]


def prediction(folder: Path) -> Table:
    """Every tenth article is held out, and all models predict the same tenth of its words."""
    yield ["Data", "Model", "Nats per hidden word"]
    for data in ("march-2", "march-1"):
        days = read(folder, data).to_nested()
        kept = [[article for n, article in enumerate(day) if n % 10] for day in days]
        train = ht.Corpus.from_nested(kept, LEVELS)
        test, _ = align(ht.Corpus.from_nested([day[::10] for day in days], LEVELS), train)
        held_out = HeldOut.of(test, {}, hide=0.1, seed=0)
        best = ht.search(train, [10, 20, 30], seed=SEEDS[0], progress=False).best
        yield [data, str(best.model), f"{best.score(test):.3f}"]
        for name, peer in (("tomotopy LDA", by_tomotopy), ("hmmlearn HMM", by_hmmlearn)):
            score, states = max((peer(train, held_out, k), k) for k in (10, 20, 30))
            yield [data, f"{name}, K = {states}", f"{score:.3f}"]


def groups(corpus: ht.Corpus, level: int) -> list[np.ndarray]:
    ends = np.cumsum(np.bincount(corpus.ancestors(3, level), minlength=corpus.size(level)))
    return np.split(corpus.tree[-1].symbols, ends[:-1])


def by_tomotopy(train: ht.Corpus, held_out: HeldOut, states: int) -> float:
    import tomotopy

    peer = tomotopy.LDAModel(k=states, seed=0)
    for words in filter(len, groups(train, 1)):
        peer.add_doc(list(map(str, words)))
    articles = [[str(word) for word in words if word >= 0] for words in groups(held_out.visible, 1)]
    with warnings.catch_warnings(action="ignore"):
        peer.train(1000, workers=CORES)
        mixes = np.array(
            [
                peer.infer(peer.make_doc(a))[0] if a else peer.alpha / peer.alpha.sum()
                for a in articles
            ]
        )
    topics = np.array([peer.get_topic_word_dist(k) for k in range(states)])
    by_word, rows = topics.T[np.argsort(list(map(int, peer.used_vocabs)))], held_out.hidden[3]
    mixes, words = mixes[held_out.whole.ancestors(3, 1)[rows]], held_out.whole.tree[3].symbols[rows]
    return np.log(np.vecdot(mixes, by_word[words])).mean()


def by_hmmlearn(train: ht.Corpus, held_out: HeldOut, states: int) -> float:
    from hmmlearn.hmm import CategoricalHMM

    def packed(corpus: ht.Corpus) -> tuple[np.ndarray, list[int]]:
        words = corpus.tree[-1].symbols % (len(train.vocabulary()) + 1)
        return words[:, None], [len(sentence) for sentence in groups(corpus, 2) if len(sentence)]

    settings = {"emissionprob_prior": 1.1, "implementation": "scaling", "random_state": 0}
    peer = CategoricalHMM(states, n_iter=100, **settings).fit(*packed(train))
    emissions, rows = peer.emissionprob_, held_out.hidden[3]
    # A hidden word becomes an extra symbol that every state emits alike.
    peer.emissionprob_ = np.hstack([emissions, np.ones((states, 1))]) / 2
    peer.n_features += 1
    marginals = peer.predict_proba(*packed(held_out.visible))[rows]
    return np.log(np.vecdot(marginals, emissions.T[held_out.whole.tree[3].symbols[rows]])).mean()


if __name__ == "__main__":
    print_tables(__doc__, [targets, table, stability, prediction], ["tomotopy", "hmmlearn"])
