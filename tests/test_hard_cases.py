"""Inputs that break comparable libraries, and agreement with one of them."""

import jax
import numpy as np
import pytest
from hmmlearn.hmm import CategoricalHMM
from numpy.testing import assert_allclose
from scipy.special import digamma, gammaln, log_softmax, logsumexp
from trees import LEVELS

import hiertopics as ht
from hiertopics.data.level import Level
from hiertopics.inference import gamma
from hiertopics.inference.posterior import Posterior


def ragged(rng, lengths, symbols):
    return [rng.integers(symbols, size=length).tolist() for length in lengths]


def peer_hmm(table, emissions):
    peer = CategoricalHMM(len(emissions), n_features=emissions.shape[1])
    peer.startprob_, peer.transmat_, peer.emissionprob_ = table[-1], table[:-1], emissions
    return peer


def random_rows(rng, *shape):
    return log_softmax(2 * rng.normal(size=shape), axis=-1)


@pytest.mark.parametrize("states", [4, 7, 8])
def test_hmm_matches_hmmlearn_with_groups_of_1_2_and_5000(states):
    rng = np.random.default_rng(states)
    lengths = [1, 2, 5000, *rng.integers(1, 40, 700), 300]
    corpus = ht.Corpus.from_nested(ragged(rng, lengths, 12))
    plan = ht.Model("I-det, S-dep", states).plan(corpus)
    tables, emissions = (
        {1: random_rows(rng, 1, states + 1, states)},
        {1: random_rows(rng, 1, states, 12)},
    )
    peer = peer_hmm(np.exp(tables[1][0]), np.exp(emissions[1][0]))
    symbols = corpus.tree[1].symbols[:, None]
    log_normaliser, marginals = peer.score_samples(symbols, lengths)

    posterior = Posterior(plan, tables, emissions, tables)
    found = plan.stacks[0].expect(tables, emissions)
    assert found.log_normaliser == pytest.approx(log_normaliser, rel=1e-7)
    assert_allclose(posterior.marginals(1), marginals, atol=1e-5)
    best, decoded = peer.decode(symbols, lengths)[0], posterior.decode(1)
    elder = np.where(corpus.tree[1].positions > 0, np.roll(decoded, 1), states)
    score = tables[1][0, elder, decoded].sum() + emissions[1][0, decoded, symbols[:, 0]].sum()
    assert score == pytest.approx(best, rel=1e-10)


def test_mixture_of_hmms_matches_hmmlearn_with_groups_of_1_2_and_5000():
    rng = np.random.default_rng(0)
    lengths = [1, 2, 5000, *rng.integers(1, 30, 400)]
    corpus = ht.Corpus.from_nested(ragged(rng, lengths, 12))
    plan = ht.Model("N-dep, B-dep", {"level1": 9, "level2": 4}).plan(corpus)
    tables = {0: random_rows(rng, 1, 1, 9), 1: random_rows(rng, 9, 5, 4)}
    emissions = {1: random_rows(rng, 1, 4, 12)}
    peers = [peer_hmm(np.exp(table), np.exp(emissions[1][0])) for table in tables[1]]
    groups = np.split(corpus.tree[1].symbols[:, None], np.cumsum(lengths)[:-1])
    scored = [[peer.score_samples(group) for peer in peers] for group in groups]
    joint = tables[0][0] + [[score for score, _ in row] for row in scored]
    parents = np.exp(log_softmax(joint, axis=1))
    words = [
        sum(p * q for p, (_, q) in zip(*pair, strict=True))
        for pair in zip(parents, scored, strict=True)
    ]

    posterior = Posterior(plan, tables, emissions, tables)
    found = plan.stacks[0].expect(tables, emissions)
    assert found.log_normaliser == pytest.approx(logsumexp(joint, axis=1).sum(), rel=1e-7)
    assert_allclose(posterior.marginals(0), parents, atol=1e-5)
    assert_allclose(posterior.marginals(1), np.concatenate(words), atol=1e-5)


def test_lda_counts_match_a_loop_over_tokens_with_groups_of_1_2_and_5000():
    rng = np.random.default_rng(0)
    corpus = ht.Corpus.from_nested(ragged(rng, [1, 2, 5000, *rng.integers(0, 90, 3000)], 700))
    tables, emissions = random_rows(rng, len(corpus), 1, 20), random_rows(rng, 1, 20, 700)
    docs, words = corpus.tree[1].parents, corpus.tree[1].symbols
    scores = tables[docs, 0] + emissions[0].T[words]
    by_doc, by_word = np.zeros((len(corpus), 20)), np.zeros((700, 20))
    np.add.at(by_doc, docs, np.exp(log_softmax(scores, axis=1)))
    np.add.at(by_word, words, np.exp(log_softmax(scores, axis=1)))

    found = ht.Model("I-det, P-dep", 20).plan(corpus).stacks[0].expect({1: tables}, {1: emissions})
    assert found.log_normaliser == pytest.approx(logsumexp(scores, axis=1).sum(), rel=1e-7)
    assert_allclose(found.tables[1][:, 0], by_doc, rtol=1e-4, atol=1e-9)
    assert_allclose(found.emissions[1][0], by_word.T, rtol=1e-4, atol=1e-9)


@pytest.mark.parametrize("warm_up", [0, 5])
@pytest.mark.parametrize("vector", ["I-det, P-dep", "N-dep, P-det"])
def test_one_rare_word_ten_thousand_times_with_tiny_priors(vector, warm_up):
    docs = [*ragged(np.random.default_rng(0), [30] * 20, 50), ["rare"] * 10_000]
    model = ht.Model(vector, 500, alpha=0.001, beta=0.001)
    fit = model.fit(ht.Corpus.from_nested(docs), warm_up=warm_up, iterations=15)
    assert np.isfinite(fit.elbo) and np.all(np.diff(fit.trace) > -1e-6 * abs(fit.elbo))
    assert_allclose(fit.marginals(-1).sum(axis=1), 1)


@pytest.mark.parametrize("warm_up", [0, 10])
def test_a_long_alternation_with_tiny_priors(warm_up):
    corpus = ht.Corpus.from_nested(["a", "b"] * 50_000)
    model = ht.Model("S-dep", 10, alpha=1e-6, beta=1e-6)
    fit = model.fit(corpus, warm_up=warm_up, iterations=15)
    assert -5000 < fit.elbo < 0  # independent symbols would score -69,315
    assert_allclose(fit.marginals(0).sum(axis=1), 1)
    assert np.isfinite(fit.tables["level1"]).all()


@pytest.mark.parametrize(
    "vector",
    ["I-det, P-det, P-dep", "S-dep, B-dep, B-dep", "N-dep, P-dep, P-det", "I-det, I-det, B-dep"],
)
def test_empty_nodes_keep_their_rows(vector):
    docs = [[["a", "a"], [], ["a", None, "a"]], [], [[]], [["b", "b", "b"], [None]]]
    docs = [{"id": f"doc {row}", "children": doc} for row, doc in enumerate(docs)]
    corpus = ht.Corpus.from_nested(docs, LEVELS)
    fit = ht.Model(vector, 2, alpha=0.5, beta=0.01).fit(corpus)
    assert corpus.nodes("doc")["id"].tolist() == ["doc 0", "doc 1", "doc 2", "doc 3"]
    for level, size in zip(LEVELS, (4, 6, 9), strict=True):
        assert fit.proportions(level).shape == (size, 2)
        assert_allclose(fit.proportions(level).sum(axis=1), 1)
    first, *_, last = fit.proportions("doc")
    assert first.argmax() == fit.emissions["word"][:, 0].argmax() != last.argmax()
    assert len(fit.decode("word")) == len(fit.marginals("word")) == 9


def test_a_count_above_two_to_the_24_is_exact():
    count = 2**24 + 1
    symbols = np.zeros(count + 2, np.int32)
    symbols[:2] = 1
    corpus = ht.Corpus(("word",), (Level(np.zeros_like(symbols), symbols, ("a", "b")),))
    fit = ht.Model("N-dep", 1, beta=1).fit(corpus, warm_up=0, iterations=1)
    assert fit.emissions["word"][0, 0] * (count + 4) - 1 == pytest.approx(count, abs=1e-4)
    assert fit.elbo == pytest.approx(
        np.log(2 / ((count + 1) * (count + 2) * (count + 3.0))), abs=1e-4
    )


@pytest.mark.parametrize("vector", ["P-det, S-dep", "I-det, P-dep", "N-dep, P-det"])
def test_the_counts_of_a_dominant_symbol_do_not_drift(vector):
    rng, groups = np.random.default_rng(0), 500_000
    symbols = (rng.random(2 * groups) < 0.03).astype(np.int32)
    words = Level(np.arange(groups, dtype=np.int32).repeat(2), symbols, ("a", "b"))
    corpus = ht.Corpus(("doc", "word"), (Level.without_symbols(np.zeros(groups, np.int32)), words))
    plan = ht.Model(vector, 2).plan(corpus)
    tables = {n: np.full(plan.table_shape(n), np.log(0.5), np.float32) for n in plan.wirings}
    emissions = {1: np.log(np.float32([[[0.97, 0.03], [0.6, 0.4]]]))}
    found = plan.stacks[0].expect(tables, emissions).emissions[1][0]
    assert_allclose(np.sum(found, axis=0), np.bincount(symbols), rtol=1e-6)


def test_gamma_functions_match_scipy():
    x = np.geomspace(1e-12, 1e12, 500)
    with jax.enable_x64(True):
        assert_allclose(gamma.digamma(jax.numpy.asarray(x)), digamma(x), rtol=1e-12, atol=1e-11)
        assert_allclose(gamma.log_gamma(jax.numpy.asarray(x)), gammaln(x), rtol=1e-13, atol=1e-11)
    assert_allclose(gamma.digamma(jax.numpy.asarray(x)), digamma(x), rtol=1e-6, atol=1e-6)
