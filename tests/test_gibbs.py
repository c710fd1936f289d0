"""The sampler, against the enumerated posterior."""

import itertools

import jax.numpy as jnp
import numpy as np
import pytest
from scipy.special import gammaln, softmax

import hiertopics as ht
from hiertopics.cli.main import main
from hiertopics.devices import Tuning, on_device, tuned
from hiertopics.gibbs import kernel, partition, start
from hiertopics.gibbs.chain import Chain
from hiertopics.gibbs.units import Units

ALPHA, BETA = np.array([0.3, 0.9]), 0.4
TITLES = [["a", "a", "b", "c"], ["a", "a", "b"], ["c", "b"]]


def log_joint(units, assigned, alpha, beta, words):
    """`units` are pairs of a document and a list of words."""
    by_document, by_topic = np.zeros((1 + units[-1][0], len(alpha))), np.zeros((len(alpha), words))
    for (document, own), topic in zip(units, assigned, strict=True):
        by_document[document, topic] += 1
        np.add.at(by_topic[topic], own, 1)

    def evidence(counts, prior):
        totals = gammaln(prior.sum()) - gammaln(prior.sum() + counts.sum(axis=1))
        return (gammaln(counts + prior) - gammaln(prior)).sum() + totals.sum()

    return evidence(by_document, alpha) + evidence(by_topic, np.full(words, beta))


def units_of(corpus):
    code = corpus.vocabulary().index
    return [
        (document, [code(word) for word in (unit if isinstance(unit, list) else [unit])])
        for document, units in enumerate(corpus.to_nested())
        for unit in units
    ]


@pytest.mark.parametrize("form", ["words", "phrases as symbols", "one topic per phrase"])
def test_one_lane_samples_the_exact_posterior(form):
    corpus = ht.Corpus.from_nested(TITLES if form != "words" else [TITLES[0], TITLES[2]])
    model = ht.GibbsLDA(2, ALPHA, BETA)
    if form != "words":
        as_symbols = form == "phrases as symbols"
        model = ht.PhraseLDA(2, ALPHA, BETA, rule=ht.BranchingRule(), as_symbols=as_symbols)
    fit = model.fit(corpus, sweeps=20_000, burn_in=10, lanes=1)
    units, words = units_of(fit.corpus), len(fit.corpus.vocabulary())
    assert max(len(own) for _, own in units) == (3 if form == "one topic per phrase" else 1)

    assignments = np.array(list(itertools.product(range(2), repeat=len(units))))
    joints = np.array([log_joint(units, z, ALPHA, BETA, words) for z in assignments])
    numbers = fit.run.samples @ 2 ** np.arange(len(units))[::-1]
    found = np.bincount(numbers, minlength=len(assignments)) / len(numbers)
    assert np.abs(found - softmax(joints)).sum() / 2 < 0.025
    assert fit.log_joint == pytest.approx(joints[numbers[-1]])
    assert fit.marginals(1)[:, 1] == pytest.approx(softmax(joints) @ assignments, abs=0.02)


@pytest.mark.parametrize("topics", [3, 70])
def test_a_lone_phrase_follows_its_prior(topics):
    alpha = np.random.default_rng(0).gamma(1, size=topics) + 0.01
    corpus = ht.Corpus.from_nested([[list("abcab" * 40)]])
    fit = ht.GibbsLDA(topics, alpha, 0.001, unit=1).fit(corpus, sweeps=20_000, burn_in=0)
    assert fit.marginals(1)[0] == pytest.approx(alpha / alpha.sum(), abs=0.012)


@pytest.fixture(scope="module")
def planted():
    model = ht.Model("I-det, P-dep", 5, alpha=0.1, beta=0.02)
    return model.sample([400, 50], 300, levels=["doc", "word"])


@pytest.fixture(scope="module")
def fit(planted):
    return ht.GibbsLDA(5).fit(planted.corpus, sweeps=200, chains=2)


def test_many_lanes_match_one(planted):
    model = ht.GibbsLDA(5, 0.1, 0.02)
    one, many = (model.fit(planted.corpus, 100, chains=2, lanes=lanes) for lanes in (1, None))
    assert np.mean(many.trace[-5:]) == pytest.approx(np.mean(one.trace[-5:]), abs=0.01 * 20_000)


def test_planted_topics_and_priors_are_found(planted, fit):
    truth, found = planted.states["word"], fit.marginals("word").argmax(axis=1)
    assert sum(np.bincount(truth[found == topic]).max() for topic in range(5)) > 0.9 * len(truth)
    assert fit.alpha == pytest.approx(0.1, rel=0.3)
    assert len(set(fit.alpha)) == 5
    assert 0.02 < fit.beta < 0.1  # above the planted, as unseen words are not in the vocabulary
    assert fit.agreement > 0.9
    assert len(fit.trace) == 20


def test_topics_formed_on_a_sample_carry_over(planted, monkeypatch):
    cold = ht.GibbsLDA(5, 0.1, 0.02).fit(planted.corpus, 5)
    monkeypatch.setattr(start, "_SAMPLE", 2000)
    monkeypatch.setattr(start, "_SAMPLE_PER_TOPIC", 0)
    assert ht.GibbsLDA(5, 0.1, 0.02).fit(planted.corpus, 5).log_joint > cold.log_joint + 5000


def test_the_same_seed_gives_the_same_result(planted):
    first, again, other = (ht.GibbsLDA(5).fit(planted.corpus, 20, seed) for seed in (0, 0, 1))
    assert np.array_equal(first.run.samples, again.run.samples)
    assert first.trace == again.trace != other.trace


def test_new_documents(planted, fit):
    docs = planted.corpus.to_nested()
    batch = fit.transform(ht.Corpus.from_nested([*docs[:9], ["unheard of"]]))
    assert batch.unknown == {"word": 1}
    assert batch.proportions("doc")[:9] == pytest.approx(fit.proportions("doc")[:9], abs=0.08)
    assert batch.proportions("doc")[9] == pytest.approx(fit.alpha / fit.alpha.sum())
    alone = fit.transform(ht.Corpus.from_nested(docs[:1]))
    assert alone.proportions("doc")[0] == pytest.approx(batch.proportions("doc")[0], abs=1e-5)
    new = ht.Corpus.from_nested([words[::-1] for words in planted.corpus.to_nested()])
    assert fit.score(new) > ht.GibbsLDA(1).fit(planted.corpus, 1).score(new)


def test_coherence_is_npmi_and_stays_finite():
    fit = ht.GibbsLDA(1).fit(ht.Corpus.from_nested([list("aab"), list("ab"), ["a"], ["c"]]), 1)
    npmi = np.log(0.5 / (0.75 * 0.5)) / -np.log(0.5)
    assert fit.coherence(count=2) == pytest.approx([npmi])
    assert fit.coherence(ht.Corpus.from_nested([["a"], ["z"]]), count=2) == pytest.approx([-1])


def test_empty_nodes_keep_their_rows():
    docs = [[["a", None, "b"], []], [], [{"symbol": "inner", "children": ["b", "c"]}]]
    corpus = ht.Corpus.from_nested(docs, ["doc", "sentence", "word"])
    fit = ht.GibbsLDA(2, [1, 3], 0.1).fit(corpus, sweeps=20)
    assert fit.proportions("doc")[1] == pytest.approx([0.25, 0.75])
    for level, rows in (("doc", 3), ("sentence", 3), ("word", 5)):
        assert fit.proportions(level).sum(axis=1) == pytest.approx(np.ones(rows))
        assert fit.transform(corpus).proportions(level).shape == (rows, 2)
    with pytest.raises(ht.InputError, match="proportions"):
        fit.marginals("doc")


@pytest.mark.parametrize("uniform", [0, np.nextafter(np.float32(1), 0)])
@pytest.mark.parametrize("topics", [8, 24, 112])
def test_extreme_uniforms_give_a_possible_topic(uniform, topics):
    rng = np.random.default_rng(0)
    weights = np.float32(rng.gamma(0.3, size=(500, topics)) * (rng.random((500, topics)) < 0.3))
    weights[:, 2] += 1e-6
    uniforms, table = np.full((2, 500), uniform, np.float32), jnp.asarray(weights)
    chosen = kernel.choose(lambda take: take(table, jnp.arange(500)), kernel.grid(topics), uniforms)
    assert np.all(weights[np.arange(500), np.asarray(chosen)] > 0)


def test_draws_among_candidates_sample_the_exact_posterior():
    corpus, alpha = ht.Corpus.from_nested([[*"aab"], [*"b"]]), np.array([0.2, 1.5, 0.6])
    with tuned(Tuning(many_topics=1)):
        fit = ht.GibbsLDA(3, alpha, 0.3).fit(corpus, sweeps=20_000, burn_in=10, lanes=1)
    assignments = np.array(list(itertools.product(range(3), repeat=4)))
    exact = softmax([log_joint(units_of(corpus), z, alpha, 0.3, 2) for z in assignments])
    found = np.bincount(fit.run.samples @ 3 ** np.arange(4)[::-1], minlength=len(exact))
    assert np.abs(found / found.sum() - exact).sum() / 2 < 0.03


def test_draws_among_candidates_keep_their_lists_on_threads(monkeypatch):
    monkeypatch.setattr(partition, "_DOUBLINGS", (1, 2))
    words = np.random.default_rng(0).integers(99, size=20_000)
    units = Units(np.arange(len(words)) // 50, np.ones_like(words), words, 400, 99)
    with on_device("cpu"):
        chain = Chain(units, topics=2048, seed=0)
        start = chain.assignment()
        chain.sweep(np.full(2048, 0.01), 0.01)
        resumed = Chain(units, topics=2048, seed=0, start=chain.assignment())
        resumed.rng.bit_generator.state = chain.rng.bit_generator.state
        for sampler in (chain, resumed):
            sampler.sweep(np.full(2048, 0.01), 0.01)
    assert len(chain._lists[0]) == 4 and np.mean(chain.assignment() != start) > 0.5
    assert np.array_equal(chain.assignment(), resumed.assignment())


def test_counts_above_two_to_the_24_are_exact():
    size = 2**24 + 3
    zeros = np.zeros(size, np.int32)
    chain = Chain(Units(zeros, zeros + 1, zeros, 1, 1), topics=1, seed=0)
    chain.sweep(np.ones(1), 1.0)
    assert chain._words[0][0, 0] == chain._documents[0][0, 0] == chain._totals[0, 0] == size


def test_threads_and_momentum_lose_no_count(monkeypatch):
    monkeypatch.setattr(partition, "_DOUBLINGS", (1, 2))
    rng = np.random.default_rng(0)
    sizes = rng.choice([1, 1, 1, 2, 3], 20_000)
    units = Units(np.arange(len(sizes)) // 50, sizes, rng.integers(99, size=sizes.sum()), 400, 99)
    with on_device("cpu"):  # a GPU has no parts
        chain = Chain(units, topics=50, seed=0)
        assert list(chain.warm_up(np.full(50, 0.1), 0.01, 5)) == [1, 2, 3, 4, 5]
    (parts, documents, words, _), tally = chain._partition, units.tally(chain.assignment(), 50)
    assert parts == 4
    assert np.array_equal(np.concatenate(chain._documents)[documents.stacked, :50], tally.documents)
    assert np.array_equal(np.concatenate(chain._words)[words.stacked, :50], tally.words)
    assert np.array_equal(chain._totals[0, :50], tally.words.sum(axis=0))


THEMES = [
    ["Graphical Models", "Mixtures of Experts", "inference", "Bayesian", "latent"],
    ["Approximate String Matching", "Suffix Trees", "compressed", "index", "text"],
]


@pytest.fixture(scope="module")
def titles():
    rng = np.random.default_rng(0)
    return [
        " ".join(f"{words} w{rng.integers(200)}x" for words in rng.choice(THEMES[n % 2], 3, False))
        for n in range(300)
    ]


def test_topics_read_as_the_phrases_were_written(titles):
    fit = ht.PhraseLDA(2).fit(ht.Corpus.from_texts(titles), sweeps=100)
    assert sorted(map(sorted, fit.top_phrases(2))) == [THEMES[1][:2], THEMES[0][:2]]
    assert "suffix trees" in itertools.chain(*fit.top_symbols(5))
    new = fit.transform(["Suffix trees of zebras", "Latent graphical models"])
    assert new.unknown == {"word": 1}
    assert (
        new.proportions("doc").argmax(axis=1).tolist()
        == fit.proportions("doc")[[1, 0]].argmax(axis=1).tolist()
    )


@pytest.mark.parametrize("model", [ht.GibbsLDA(2), ht.PhraseLDA(2), ht.PhraseLDA.paper(2)])
def test_a_saved_fit_answers_alike(tmp_path, titles, model):
    fit = model.fit(ht.Corpus.from_texts(titles), sweeps=20)
    fit.save(tmp_path / "fit")
    loaded = ht.load(tmp_path / "fit")
    assert (type(loaded), loaded.model, loaded.trace) == (type(fit), fit.model, fit.trace)
    assert loaded.top_symbols() == fit.top_symbols()
    assert np.array_equal(loaded.marginals("word"), fit.marginals("word"))
    new = [f"text {title}" for title in titles[:50]]
    assert loaded.score(new) == fit.score(new) < 0


def test_the_command(tmp_path, titles, capsys):
    (tmp_path / "titles.txt").write_text("\n".join(titles))
    (tmp_path / "once.txt").write_text("alpha beta\ngamma delta\n")
    common = ["--topics", "2", "--sweeps", "20", "--quiet"]
    assert main(["phrases", str(tmp_path / "titles.txt"), *common, f"--out={tmp_path}/out"]) == 0
    assert "Approximate String Matching" in capsys.readouterr().out
    assert isinstance(ht.load(tmp_path / "out"), ht.PhraseFit)
    assert main(["phrases", str(tmp_path / "once.txt"), *common]) == 0
    assert "single words" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("act", "cause"),
    [
        (lambda corpus: ht.GibbsLDA(0), "topics"),
        (lambda corpus: ht.PhraseLDA(2, alpha=[1, 2, 3]), "3 entries"),
        (lambda corpus: ht.GibbsLDA(2, beta=0), "beta"),
        (lambda corpus: ht.GibbsLDA(2).fit(corpus, sweeps=0), "sweeps"),
        (lambda corpus: ht.GibbsLDA(2).fit(corpus, sweeps=5, burn_in=5), "burn_in"),
        (lambda corpus: ht.GibbsLDA(2, document="page").fit(corpus), "no level 'page'"),
        (lambda corpus: ht.GibbsLDA(2, document=1).fit(corpus), "not above"),
    ],
)
def test_bad_input_names_its_cause(act, cause):
    with pytest.raises(ht.InputError, match=cause):
        act(ht.Corpus.from_nested(TITLES))
