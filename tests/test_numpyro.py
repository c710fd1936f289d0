"""Models as NumPyro programs, against enumeration and closed forms."""

import pickle

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import optax
import pytest
from enumeration import Enumeration, dirichlet_multinomial
from numpyro.handlers import substitute, trace
from numpyro.infer import MCMC, NUTS, SVI, Predictive, Trace_ELBO
from numpyro.infer.autoguide import AutoDelta
from trees import LEAVES_ONLY, LEVELS, WITH_GAPS

import hiertopics as ht
from hiertopics.bayes.tree import Tree
from hiertopics.blocks.builtin import BUILTIN
from hiertopics.blocks.names import spelled
from hiertopics.blocks.structure import Structures

QUICK_TO_COMPILE = {"xla_backend_optimization_level": 0}
KEY = jax.random.key(0)
MODELS = [(spelled(v), LEAVES_ONLY) for v in Structures(BUILTIN, [False, False, True]).all()]


def log_likelihood(program, draw, *arguments):
    return trace(substitute(program, draw)).get_trace(*arguments)["data"]["fn"].log_factor


@pytest.mark.parametrize(
    ("vector", "data"),
    [*MODELS, ("S-dep, B-dep, P-dep", WITH_GAPS), ("I-det, P-dep, I-det", WITH_GAPS)],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_density_and_its_gradient_match_enumeration(vector, data):
    corpus, model = ht.Corpus.from_nested(data, LEVELS), ht.Model(vector, 2)
    plan, rng = model.plan(corpus), np.random.default_rng(0)
    tables = {n: rng.dirichlet([1, 1], plan.table_shape(n)[:2]) for n in plan.wirings}
    emissions = {n: rng.dirichlet(np.ones(len(corpus.vocabulary(n))), (1, 2)) for n in plan.emitted}
    exact = Enumeration(corpus, model.assumptions, [2, 2, 2])
    logs = jax.tree.map(np.log, (tables, emissions, tables))
    exact.weigh(*logs)
    expected = exact.log_normaliser
    for level in plan.emitted_by_identities:
        nodes, source = corpus.tree[level], plan.sources[level]
        counts = np.zeros((corpus.size(source), len(nodes.vocabulary) + 1))
        np.add.at(counts, (corpus.ancestors(level, source), nodes.symbols), 1)
        expected += dirichlet_multinomial(counts[:, :-1], np.ones(len(nodes.vocabulary)))

    program = ht.NumPyroModel(model, corpus)
    shown = ht.inference.fit.as_shown
    draw = {f"{LEVELS[n]}_table": jnp.array(shown(own, plan, n)) for n, own in tables.items()}
    draw |= {f"{LEVELS[n]}_emission": jnp.array(own[0]) for n, own in emissions.items()}
    both = jax.value_and_grad(lambda d: log_likelihood(program, d))
    value, gradient = jax.jit(both, compiler_options=QUICK_TO_COMPILE)(draw)
    assert value == pytest.approx(expected, abs=1e-4)
    for role, counts in (("table", exact.table_counts), ("emission", exact.emission_counts)):
        for level, own in counts.items():
            found = (gradient[name := f"{LEVELS[level]}_{role}"] * draw[name]).reshape(own.shape)
            # Nodes that are not live add to the gradient only along the simplex's normal.
            extra = (found - own) / draw[name].reshape(own.shape)
            assert np.ptp(extra, axis=-1) == pytest.approx(0, abs=1e-3)
            assert data is WITH_GAPS or np.allclose(found, own, atol=1e-4)


def test_weights_too_small_for_the_fast_path_stay_exact():
    program = ht.NumPyroModel(ht.Model("S-dep", 2), ht.Corpus.from_nested(["a", "b"]))
    draw = {
        "level1_table": jnp.array([[1, 1e-25], [0.5, 0.5], [1, 1e-35]]),
        "level1_emission": jnp.eye(2),
    }
    assert log_likelihood(program, draw) == pytest.approx(np.log(1e-25), abs=1e-3)


def test_nuts_finds_a_closed_form_posterior_and_arviz_reads_it():
    import arviz

    corpus = ht.Corpus.from_nested([["a"] * 6 + ["b"] * 2, ["b"]], ["doc", "word"])
    program = ht.NumPyroModel(
        ht.Model("I-det, N-dep", 2), corpus, priors={"word_emission": lambda: jnp.eye(2)}
    )
    mcmc = MCMC(NUTS(program), num_warmup=200, num_samples=1500, progress_bar=False)
    mcmc.run(KEY)
    assert arviz.from_numpyro(mcmc).posterior["word_table"].mean(["chain", "draw"])[
        0, 0
    ] == pytest.approx(7 / 11, abs=0.02)


def test_predictive_draws_states_and_symbols_on_a_ragged_tree():
    corpus = ht.Corpus.from_nested([["a", "b", "a"], [], ["b"]], ["doc", "word"])
    program = ht.NumPyroModel(ht.Model("N-dep, left-to-right", 2), corpus)
    draws = jax.device_get(Predictive(program, num_samples=2000)(KEY, generate=True))
    states, tables = draws["word_state"], draws["word_table"]
    assert not states[:, [0, 3]].any() and (states[:, 2] >= states[:, 1]).all()
    assert states[:, 1].mean() == pytest.approx(tables[:, 0, 1].mean(), abs=0.03)
    chances = draws["word_emission"][np.arange(2000), states[:, 1], 1]
    assert np.mean((draws["word_symbol"][:, 1] - chances) * (chances - 0.5)) == pytest.approx(
        0, abs=0.02
    )


def test_svi_with_gaussian_evidence_matches_hmmlearn():
    from hmmlearn.hmm import GaussianHMM

    peer, lengths = GaussianHMM(2, init_params="", params="stm", n_iter=200, tol=1e-6), [150, 30, 1]
    peer.startprob_, peer.transmat_ = np.array([0.5, 0.5]), np.array([[0.9, 0.1], [0.2, 0.8]])
    peer.means_, peer.covars_ = np.array([[-1.0], [2.0]]), np.ones((2, 1))
    frames, _ = peer.sample(sum(lengths), random_state=0)

    def gaussian():
        means = numpyro.sample("means", dist.Normal(jnp.array([-1.0, 1.0]), 100).to_event())
        return dist.Normal(means).log_prob(frames)

    tree = ht.Corpus.from_sizes(lengths, ["recording", "frame"])
    program = ht.NumPyroModel(ht.zoo.hmm(tree, 2), tree, evidence={"frame": gaussian})
    guide = AutoDelta(program, init_loc_fn=numpyro.infer.init_to_mean)
    fitted = SVI(program, guide, optax.adam(0.05), Trace_ELBO()).run(KEY, 500, progress_bar=False)
    draw = guide.median(fitted.params)
    peer.fit(frames, lengths)
    assert draw["means"] == pytest.approx(peer.means_[:, 0], abs=0.02)
    assert program.marginals("frame", draw) == pytest.approx(
        peer.predict_proba(frames, lengths), abs=0.03
    )


def test_a_variational_fit_initialises_it():
    corpus = ht.Corpus.from_nested([["a", "b", "b"], ["a"]], ["doc", "word"])
    fit = ht.Model("I-det, left-to-right", 3).fit(corpus, warm_up=0, iterations=1)
    program = ht.NumPyroModel(fit.model, corpus)
    start = trace(substitute(program, substitute_fn=program.init_from(fit))).get_trace()
    assert start["word_table"]["value"] == pytest.approx(fit.tables["word"], abs=1e-4)
    assert start["word_emission"]["value"] == pytest.approx(fit.emissions["word"], abs=1e-4)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"priors": {"word_table": dist.Dirichlet(jnp.ones(3))}}, r"block S-dep.*shape \(3, 2\)"),
        ({"priors": {"doc_table": dist.Dirichlet(jnp.ones(2))}}, "no site 'doc_table'"),
        ({"evidence": {"word": lambda: jnp.ones((2, 3))}}, r"block S-dep.*shape \(3, 2\)"),
        ({"evidence": {"doc": lambda: 0}}, "no hidden states"),
    ],
)
def test_wrong_shapes_name_the_block(options, cause):
    corpus = ht.Corpus.from_nested([["a", "b", "a"]], ["doc", "word"])
    with pytest.raises(ht.InputError, match=cause):
        numpyro.handlers.seed(ht.NumPyroModel(ht.zoo.hmm(2, 2), corpus, **options), 0)()


def test_a_key_draws_the_same_states_with_and_without_jit():
    tree = Tree(ht.Model("I-det, S-dep", 3).plan(ht.Corpus.from_sizes([40, 25], ["doc", "word"])))
    tables = {1: jnp.log(jnp.full((1, 4, 3), 1 / 3, jnp.float32))}
    assert (tree.draw(tables, KEY)[1] == jax.jit(tree.draw)(tables, KEY)[1]).all()


def test_a_model_survives_pickling_and_refuses_a_batch_of_draws():
    corpus = ht.Corpus.from_nested([[*"aab"], [*"bb"]])
    program = ht.NumPyroModel(ht.Model("N-dep, P-det", 2), corpus)
    draws = numpyro.infer.Predictive(program, num_samples=3)(jax.random.key(0))
    draw = {name: values[0] for name, values in draws.items()}
    copy = pickle.loads(pickle.dumps(program))
    assert np.array_equal(copy.marginals(0, draw), program.marginals(0, draw))
    with pytest.raises(ht.InputError, match="one draw at a time"):
        program.marginals(0, draws)


def test_the_log_likelihood_of_each_document_has_a_closed_form():
    documents = [{"symbol": "x", "children": [*"aab"]}, {"symbol": "y", "children": [*"bb"]}, []]
    program = ht.NumPyroModel(ht.Model("I-det, S-dep", 2), ht.Corpus.from_nested(documents))
    draws = Predictive(program, num_samples=3, return_sites=["level2_table", "level2_emission"])(
        jax.random.key(0)
    )
    actual = program.compute_log_likelihood(draws)
    for terms, table, emission in zip(
        actual, draws["level2_table"], draws["level2_emission"], strict=True
    ):
        a, b, step = emission[:, 0], emission[:, 1], table[:2]
        words = (table[2] * a @ step * a) @ step @ b, (table[2] * b) @ step @ b
        assert terms == pytest.approx(np.log([words[0] / 2, words[1] / 2, 1]), abs=1e-4)
    with pytest.raises(ht.InputError, match="not independent"):
        ht.NumPyroModel(ht.Model("S-dep, P-det", 2), program.corpus).compute_log_likelihood(draws)


def test_the_log_likelihoods_under_a_drawn_parent_sum_to_the_density():
    program = ht.NumPyroModel(ht.Model("N-dep, B-dep, P-dep", 2), ht.Corpus.from_nested(WITH_GAPS))
    draws = Predictive(program, num_samples=2)(jax.random.key(0))
    del draws["data"]
    expected = np.asarray(numpyro.infer.log_likelihood(program, draws)["data"])
    assert program.compute_log_likelihood(draws).sum(axis=1) == pytest.approx(expected, abs=1e-4)
