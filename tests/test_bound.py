"""The ELBO against the enumerated evidence, and what must leave it unchanged."""

import numpy as np
import pytest
from enumeration import Enumeration, dirichlet_multinomial
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import digamma, gammaln, xlogy
from trees import LEAVES_ONLY, LEVELS, OUTSIDE_BLOCKS, VECTORS, WITH_GAPS

import hiertopics as ht
from hiertopics.blocks.builtin import BUILTIN, parse_vector
from hiertopics.blocks.structure import Structures
from hiertopics.inference import variational
from hiertopics.inference.chunks import step
from hiertopics.inference.dirichlet import Rows, cross_entropy

QUICK = {"warm_up": 2, "iterations": 5}


def distinct(corpus):
    return Structures(BUILTIN, corpus.has_symbols).all()


def by_number(corpus, by_name):
    return {corpus.number(name): value for name, value in by_name.items()}


@pytest.mark.parametrize("data", [LEAVES_ONLY, WITH_GAPS], ids=["leaves only", "with gaps"])
def test_elbo_is_below_the_evidence_and_equals_it_when_nothing_is_drawn(data):
    corpus = ht.Corpus.from_nested(data, LEVELS)
    for vector in distinct(corpus):
        fit = ht.Model(vector, 2).fit(corpus, warm_up=2, iterations=10)
        truth = Enumeration(corpus, fit.model.assumptions, [2] * 3)
        evidence = truth.log_evidence(by_number(corpus, fit.alpha), by_number(corpus, fit.beta))
        assert fit.elbo <= evidence + 1e-5, vector
        if not truth.drawn:
            assert fit.elbo == pytest.approx(evidence, abs=1e-7)


def test_elbo_equals_the_evidence_with_one_state():
    corpus = ht.Corpus.from_nested(LEAVES_ONLY)
    fit = ht.Model("S-dep, P-dep, B-dep", 1, beta=0.3).fit(corpus, **QUICK)
    assert fit.elbo == pytest.approx(dirichlet_multinomial([2, 2, 2], np.full(3, 0.3)), abs=1e-5)


@pytest.mark.parametrize("vector", ["S-dep, B-dep, P-dep", "I-det, P-dep, B-dep"])
@pytest.mark.parametrize("warm", [False, True])
def test_elbo_is_the_textbook_sum_of_expectations(vector, warm):
    """E[log p(x, z | theta)] + H[q(z)] - KL(q(theta) || p(theta)), term by term."""
    corpus = ht.Corpus.from_nested(WITH_GAPS)
    model = ht.Model(vector, 2)
    plan = model.plan(corpus)
    before = step(plan, variational.initial_state(plan, {}, 1))
    after, bound = variational.elbo(step(plan, before, warm, measure=True))

    def logs(role, of_means):
        return {d: np.asarray(x, float) for d, x in before.log_weights(role, of_means).items()}

    truth = Enumeration(corpus, model.assumptions, [2] * 3)
    truth.weigh(logs("table", warm), logs("emission", warm), logs("table", True))
    live = np.array([truth.z[node] for node in sorted(truth.live)])
    q = np.bincount(np.unique(live, axis=1, return_inverse=True)[1].ravel(), truth.q)
    expected = after.identity_evidence - xlogy(q, q).sum()
    for (role, d), rows in after.rows.items():
        counts = (truth.table_counts if role == "table" else truth.emission_counts)[d]
        prior, posterior = np.broadcast_to(rows.prior, counts.shape), rows.prior + counts
        log_theta = digamma(posterior) - digamma(posterior.sum(-1, keepdims=True))
        divergence = np.sum((posterior - prior) * log_theta)
        for concentration, sign in ((posterior, 1), (prior, -1)):
            divergence += sign * (
                gammaln(concentration.sum(-1)).sum() - gammaln(concentration).sum()
            )
        expected += np.sum(counts * log_theta) - divergence
    assert bound == pytest.approx(expected, abs=1e-4)


@pytest.fixture(scope="module")
def thirty_documents():
    model = ht.Model("I-det, B-dep, P-dep", 3, alpha=0.5, beta=0.2)
    return model.sample([30, 4, 6], symbols=25, seed=5, levels=LEVELS).corpus


@pytest.mark.parametrize(
    "vector", ["I-det, P-det, P-dep", "I-det, I-det, S-dep", "S-dep, B-dep, B-dep"]
)
def test_no_true_update_lowers_the_elbo(thirty_documents, vector):
    plan = ht.Model(vector, 3).plan(thirty_documents)
    for seed in range(20):
        state, trace = variational.initial_state(plan, {}, seed), []
        for _ in range(15):
            state = step(plan, state, measure=True)
            state, bound = variational.elbo(state, learn=frozenset(state.rows))
            trace.append(bound)
        assert np.diff(trace).min() > -1e-6 * abs(trace[-1])
        assert trace[-1] > trace[0] + 1


def test_trace_rises_to_the_elbo(thirty_documents):
    fit = ht.Model("I-det, P-det, P-dep", 3).fit(thirty_documents)
    assert fit.converged and fit.trace[-1] == fit.elbo and len(fit.trace) > 1
    assert np.diff(fit.trace).min() > -1e-6 * abs(fit.elbo)


@pytest.mark.parametrize("data", [LEAVES_ONLY, WITH_GAPS], ids=["leaves only", "with gaps"])
def test_equal_models_get_equal_elbos(data):
    corpus = ht.Corpus.from_nested(data, LEVELS)
    structures, elbos = Structures(BUILTIN, corpus.has_symbols), {}
    for names in VECTORS:
        elbo = ht.Model(names, 2).fit(corpus, **QUICK).elbo
        assert elbo == elbos.setdefault(structures.reduce(parse_vector(names)), elbo), names


def test_trailing_missing_symbols_and_empty_nodes_change_nothing():
    plain = ht.Corpus.from_nested(LEAVES_ONLY, LEVELS)
    padded = [[["a", "b", "a", None], ["c"], []], [["b", "c", None, None], [None]], [], [[]]]
    padded = ht.Corpus.from_nested(padded, LEVELS)
    for vector in distinct(plain):
        model = ht.Model(vector, 2)
        expected, fit = model.fit(plain, **QUICK), model.fit(padded, **QUICK)
        assert fit.elbo == pytest.approx(expected.elbo, abs=1e-4), vector
        if fit.emissions:
            assert_allclose(fit.emissions["word"], expected.emissions["word"], atol=1e-4)


def test_learned_priors_maximise_the_evidence():
    corpus = ht.Model("I-det, P-det", beta=[0.3, 1.0, 2.0]).sample([300, 12], symbols=3).corpus
    counts = [np.bincount(doc, minlength=3) for doc in corpus.to_nested()]
    best = minimize(lambda logs: -dirichlet_multinomial(counts, np.exp(logs)), np.zeros(3))
    fit = ht.Model("I-det, P-det").fit(corpus)
    assert fit.elbo == pytest.approx(-best.fun, abs=1e-3)
    assert_allclose(fit.beta["level2"], np.exp(best.x), rtol=1e-2)


def test_minkas_steps_on_expected_counts_reach_the_most_evidence():
    counts = np.random.default_rng(0).gamma(0.5, 6, (40, 1, 3)).astype(np.float32)
    rows = Rows(counts, np.ones(3), np.ones((1, 3)))
    for _ in range(300):
        rows = rows._replace(prior=rows.minka(rows.prior))

    def loss(logs):
        prior = np.exp(logs)
        totals = gammaln(prior.sum() + counts.sum(axis=2)) - gammaln(prior.sum())
        return totals.sum() - np.sum(gammaln(prior + counts) - gammaln(prior))

    assert rows.prior == pytest.approx(np.exp(minimize(loss, np.zeros(3)).x), rel=1e-3)


@pytest.mark.parametrize("shape", [(70_001, 1, 31), (1, 35, 60_001)])
def test_large_tables_are_summed_whole(shape):
    counts = np.random.default_rng(0).gamma(0.5, 6, shape).astype(np.float32)
    rows = Rows(counts, np.full(shape[2], 0.3), np.ones((1, 1)))
    entries, prior = counts.astype(float) + 0.3, 0.3 * shape[2]
    totals = entries.sum(axis=2)
    evidence = np.sum(gammaln(entries) - gammaln(0.3)) - np.sum(gammaln(totals) - gammaln(prior))
    assert rows.log_evidence(rows.prior) == pytest.approx(evidence, rel=1e-10)
    gain = np.sum(digamma(entries) - digamma(0.3), axis=(0, 1))
    assert_allclose(rows.minka(rows.prior), 0.3 * gain / np.sum(digamma(totals) - digamma(prior)))
    assert cross_entropy(counts, -counts) == pytest.approx(np.sum((entries - 0.3) ** 2), rel=1e-10)


def test_a_prior_whose_optimum_is_at_infinity_stays_bounded():
    corpus = ht.Corpus.from_nested([["a", "b", "b"] * 20] * 30)
    fit = ht.Model("I-det, P-det").fit(corpus)
    assert 1e3 < fit.beta["level2"].max() <= 1e6 * (1 + 1e-12)
    assert fit.elbo == pytest.approx(600 * np.log(1 / 3) + 1200 * np.log(2 / 3), abs=0.1)


def test_given_priors_stay_fixed(thirty_documents):
    fit = ht.Model("I-det, P-det, P-dep", 3, alpha=[0.5, 1, 2]).fit(thirty_documents, **QUICK)
    assert fit.alpha["word"].tolist() == [0.5, 1, 2]
    assert np.ptp(fit.beta["word"]) > 0


@pytest.mark.parametrize("block", OUTSIDE_BLOCKS, ids=repr)
def test_blocks_from_outside_fit_their_own_data_best(block):
    model = ht.Model(["N-dep", block], {"level1": 2, "level2": 3}, alpha=0.3)
    planted = ht.Model(model.blocks, model.states, alpha=0.3, beta=0.05)
    corpus = planted.sample([80, 20], 30, 3, ["level1", "level2"]).corpus
    fit = model.fit(corpus)
    assert np.diff(fit.trace).min() > -1e-6 * abs(fit.elbo)
    assert fit.elbo > ht.Model("I-det, N-dep", 3).fit(corpus).elbo + 100
    if block.name == "left-to-right":
        states = fit.decode("level2").reshape(80, 20)
        assert not states[:, 0].any() and set(np.diff(states).ravel()) <= {0, 1}
        assert not np.tril(fit.tables["level2"][:3], -1).any()
