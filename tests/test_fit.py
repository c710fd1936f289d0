"""Models, samples and fits through the public names."""

import json
import pickle
import zipfile

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import linear_sum_assignment
from trees import LEAVES_ONLY, LEVELS, WITH_GAPS, SecondOrder

import hiertopics as ht

STATES = {"doc": 2, "sentence": 3}


@pytest.fixture(scope="module")
def sample():
    model = ht.Model("N-dep, B-dep, P-det", STATES, alpha=1, beta=0.1)
    return model.sample([150, 8, 12], symbols=40, seed=1, levels=LEVELS)


@pytest.fixture(scope="module")
def fit(sample):
    return ht.Model("N-dep, B-dep, P-det", STATES).fit(sample.corpus)


def test_sampled_states_and_symbols_follow_the_parameters():
    model = ht.Model("N-dep, B-dep, P-det", STATES, alpha=3, beta=1)
    corpus, states, (tables, emissions) = model.sample(
        [4000, 10, 2], {"word": 4, "doc": 3}, 0, LEVELS
    )
    sentences = states["sentence"].reshape(4000, 10)
    elder = np.c_[np.full(4000, 3), sentences[:, :-1]]

    def frequencies(shape, *index):
        counts = np.zeros(shape)
        np.add.at(counts, index, 1)
        return counts / counts.sum(axis=-1, keepdims=True)

    seen = frequencies((2, 4, 3), states["doc"][:, None], elder, sentences)
    assert_allclose(seen, tables["sentence"], atol=0.05)
    assert_allclose(frequencies(2, states["doc"]), tables["doc"][0], atol=0.03)
    for level in ("doc", "word"):
        symbols = corpus.nodes(level)["symbol"].to_numpy(int)
        seen = frequencies(emissions[level].shape, states[level], symbols)
        assert_allclose(seen, emissions[level], atol=0.04)
    assert_array_equal(states["word"], states["sentence"].repeat(2))


def test_symbols_of_an_identity_repeat_as_in_an_urn():
    docs = np.array(ht.Model("I-det, P-det", beta=0.25).sample([20_000, 5], 8).corpus.to_nested())
    assert np.mean(docs[:, 1] == docs[:, 4]) == pytest.approx(1.25 / 3, abs=0.015)


def test_sampling_can_reuse_a_tree_and_survives_tiny_priors():
    shape = ht.Corpus.from_nested(WITH_GAPS, LEVELS)
    model = ht.Model("I-det, P-dep, B-dep", 4, alpha=1e-9, beta=1e-9)
    sample = model.sample(shape, 5)
    assert_array_equal(sample.corpus.tree[2].parents, shape.tree[2].parents)
    assert sample.corpus.to_nested() == model.sample(shape, 5).corpus.to_nested()
    symbols = sample.corpus.tree[2].symbols
    assert_allclose(sample.parameters.emissions["word"][sample.states["word"], symbols], 1)


def test_a_fit_recovers_the_planted_states(sample, fit):
    confusion = np.zeros((3, 3))
    np.add.at(confusion, (fit.decode("sentence"), sample.states["sentence"]), 1)
    found, planted = linear_sum_assignment(-confusion)
    assert confusion[found, planted].sum() > 0.98 * confusion.sum()
    assert_allclose(fit.emissions["word"], sample.parameters.emissions["word"][planted], atol=0.03)


def test_answers_agree_with_each_other(sample, fit):
    sentences = fit.marginals("sentence")
    assert_allclose(fit.marginals("word"), sentences.repeat(12, axis=0))
    assert_allclose(fit.proportions("doc"), sentences.reshape(150, 8, 3).mean(axis=1))
    joint = fit.joint_marginals("sentence", [9, 8])
    assert_allclose(joint.sum(axis=(1, 2)), sentences[[9, 8]], atol=1e-5)
    assert_allclose(joint[0].sum(axis=(0, 2)), [*sentences[8], 0], atol=1e-5)
    assert_allclose(joint[1].sum(axis=(1, 2)), fit.marginals("doc")[1], atol=1e-5)
    inherited = fit.joint_marginals("word", [0, 1])
    assert_allclose(inherited[0, :, 3], np.diag(sentences[0]))
    assert_allclose(np.einsum("kkk->k", inherited[1, :, :3]), sentences[0])
    assert fit.tables["sentence"].shape == (2, 4, 3) and fit.tables["doc"].shape == (1, 2)
    assert fit.top_symbols(4) == np.argsort(-fit.emissions["word"])[:, :4].tolist()
    words = np.reshape(sample.corpus.to_nested(), (150, -1))
    beneath = fit.marginals("doc").T @ [np.bincount(doc, minlength=40) for doc in words]
    assert fit.top_symbols(3, level="doc") == np.argsort(-beneath)[:, :3].tolist()


def test_an_empty_document_gets_the_prior_mean():
    corpus = ht.Corpus.from_nested([["a", "b"], [], ["c"]])
    fit = ht.Model("I-det, P-dep", 2, alpha=[1, 3]).fit(corpus)
    assert_allclose(fit.proportions(0)[1], [0.25, 0.75])


def test_a_model_without_states_lists_symbols_per_identity():
    corpus = ht.Corpus.from_nested([["a", "b", "b"], [], ["c"]], ["doc", "word"])
    fit = ht.Model("I-det, P-det", beta=[0.3, 0.1, 0.2]).fit(corpus)
    assert fit.top_symbols(2) == [["b", "a"], ["a", "c"], ["c", "a"]]
    with pytest.raises(ht.InputError, match="identity of a 'doc' node"):
        fit.marginals("word")


def test_the_same_seed_gives_the_same_fit(sample, fit):
    assert fit.model.fit(sample.corpus, seed=0).trace == fit.trace
    assert fit.model.fit(sample.corpus, seed=2**63).trace != fit.trace


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("I-det, Q-dep, P-dep", 2), "unknown assumption 'Q-dep'"),
        (("I-det, P-dep", 2), "2 assumptions.*3 levels"),
        (("I-det, P-det, P-dep", 0), "states must be a whole number of at least 1"),
        (("I-det, P-det, P-dep", 2.5), "states must be a whole number"),
        (("I-det, P-det, P-dep", [2, 3]), "states must be a whole number"),
        (("I-det, P-det, P-dep", 10**6), "limit"),
        (("I-det, P-det, P-dep",), "say how many"),
        (("N-dep, P-det, P-dep", {"doc": 2}), "no number for the level 'word'"),
        (("N-dep, P-det, P-det", {"doc": 2, "word": 3}), "'word', which draws no states"),
        (("N-dep, P-det, P-det", {"page": 2}), "no level 'page'"),
        (("N-dep, P-det, P-det", 2, 0), "alpha must be a positive"),
        (("N-dep, P-det, P-det", 2, [1, -1]), "each entry of alpha"),
        (("N-dep, P-det, P-det", 2, [1, 1, 1]), "3 entries.*2 states"),
        (("N-dep, P-det, P-det", 2, None, float("nan")), "beta must be a positive"),
    ],
)
def test_a_bad_model_names_its_cause(arguments, cause):
    with pytest.raises(ht.InputError, match=cause):
        ht.Model(*arguments).fit(ht.Corpus.from_nested(LEAVES_ONLY, LEVELS))


@pytest.mark.parametrize("nodes", [[1200], [-1], [0.5], 3])
def test_joint_marginals_refuse_rows_that_do_not_exist(fit, nodes):
    with pytest.raises(ht.InputError, match="nodes must be"):
        fit.joint_marginals("sentence", nodes)


def test_models_are_values():
    model = ht.Model("N-dep, P-dep", {"doc": 3, "word": 4}, alpha=np.ones(3))
    assert pickle.loads(pickle.dumps(model)) == model
    assert model.assumptions == ("N-dep", "P-dep")
    with pytest.raises(AttributeError):
        model.states = 2


def test_a_fit_can_be_pickled_after_use(fit):
    emissions, marginals = fit.emissions["word"], fit.marginals(np.int64(0))
    copy = pickle.loads(pickle.dumps(fit))
    assert_array_equal(copy.emissions["word"], emissions)
    assert_array_equal(copy.marginals("doc"), marginals)


def test_a_saved_fit_comes_back_whole(fit, tmp_path):
    fit.save(tmp_path / "fit")
    fit.save(tmp_path / "fit")
    loaded = ht.load(tmp_path / "fit")
    assert (loaded.model, loaded.elbo, loaded.trace) == (fit.model, fit.elbo, fit.trace)
    assert loaded.corpus.to_nested() == fit.corpus.to_nested()
    assert_array_equal(loaded.marginals("sentence"), fit.marginals("sentence"))
    assert_array_equal(loaded.tables["sentence"], fit.tables["sentence"])
    assert [path.name for path in tmp_path.iterdir()] == ["fit"]


def test_a_saved_fit_needs_its_own_blocks(tmp_path):
    corpus = ht.Corpus.from_nested([{"id": "007", "symbol": 7, "children": ["a", "b", "a"]}])
    mine = type("Mine", (SecondOrder,), {"name": "mine"})
    fit = ht.Model(["I-det", mine], 2).fit(corpus, warm_up=1, iterations=1)
    fit.save(tmp_path / "fit")
    with pytest.raises(ht.InputError, match="unknown assumption 'mine'"):
        ht.load(tmp_path / "fit")
    loaded = ht.load(tmp_path / "fit", blocks=[mine])
    assert_array_equal(loaded.marginals(1), fit.marginals(1))
    assert_array_equal(loaded.beta["level1"], fit.beta["level1"])
    assert loaded.corpus.to_nested() == corpus.to_nested() and loaded.model == fit.model
    assert loaded.row_labels(1)[:3] == ((0,), (1,), (0, 0))
    changed = type("Changed", (ht.Block,), {"name": "mine"})
    with pytest.raises(ht.InputError, match="other rows"):
        ht.load(tmp_path / "fit", blocks=[changed])


def test_saving_replaces_no_other_file(fit, tmp_path):
    (tmp_path / "notes").write_text("mine")
    with pytest.raises(ht.InputError, match="not a saved fit"):
        fit.save(tmp_path / "notes")
    assert (tmp_path / "notes").read_text() == "mine"


def test_damaged_and_newer_files_are_refused(fit, tmp_path):
    fit.save(tmp_path / "fit")
    whole = (tmp_path / "fit").read_bytes()
    flipped = bytearray(whole)
    flipped[len(whole) // 2] ^= 1
    for damaged in (whole[:-100], bytes(flipped), b""):
        (tmp_path / "fit").write_bytes(damaged)
        with pytest.raises(ht.InputError, match="cut off, damaged"):
            ht.load(tmp_path / "fit")
    with zipfile.ZipFile(tmp_path / "fit", "w") as bundle:
        bundle.writestr("header.json", json.dumps({"format": "hiertopics", "version": 99}))
    with pytest.raises(ht.InputError, match="version 99"):
        ht.load(tmp_path / "fit")
