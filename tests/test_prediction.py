"""`transform` and `score` on new data."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import hiertopics as ht
from hiertopics.inference.engine.stack import Stack

LEVELS = ["doc", "sentence", "word"]
INDEPENDENT = [
    "N-dep, P-det, P-det",
    "I-det, P-det, P-dep",
    "I-det, I-det, S-dep",
    "I-det, B-dep, P-dep",
    "N-dep, I-det, B-dep",
]


def planted(vector, docs, states=3):
    sample = ht.Model(vector, states, alpha=0.3).sample([docs, 3, 8], 30, levels=LEVELS)
    return sample.corpus.to_nested()


def corpus_of(docs):
    return ht.Corpus.from_nested(docs, LEVELS)


@pytest.mark.parametrize("vector", INDEPENDENT)
def test_a_document_gets_the_same_answer_alone_and_in_a_batch(vector):
    docs = planted(vector, 50)
    fit = ht.Model(vector, 3).fit(corpus_of(docs[:44]), warm_up=10, iterations=10)
    alone, batch = fit.transform(corpus_of(docs[:1])), fit.transform(corpus_of(docs[5::-1]))
    assert_allclose(alone.marginals("word"), batch.marginals("word")[-24:], atol=1e-4)
    assert_allclose(alone.proportions("doc")[0], batch.proportions("doc")[-1], atol=1e-4)
    assert alone.decode("word").tolist() == batch.decode("word")[-24:].tolist()
    assert alone.joint_marginals("word", [0, 1]).sum() == pytest.approx(2)


@pytest.mark.parametrize("vector", ["I-det, P-det, P-dep", "I-det, B-dep, P-dep"])
def test_a_few_documents_of_new_sizes_compile_nothing(vector, compiled):
    docs = planted(vector, 50)
    fit = ht.Model(vector, 3).fit(corpus_of(docs[:44]), warm_up=10, iterations=10)
    fit.transform(corpus_of(docs[:1])).proportions("doc")
    compiled.clear()
    for new in (docs[1:3], [docs[3][:2]], [[docs[4][0][:5]]]):
        assert fit.transform(corpus_of(new)).proportions("doc").shape == (len(new), 3)
    assert not compiled


def test_many_tiny_documents_take_no_more_passes_than_a_fit(monkeypatch):
    docs = np.random.default_rng(0).integers(30, size=(100_000, 2)).tolist()
    fit = ht.Model("I-det, P-dep", 3).fit(ht.Corpus.from_nested(docs[:100]), starts=1)
    passes, attempt = [], Stack.attempt
    monkeypatch.setattr(Stack, "attempt", lambda *a, **k: passes.append(1) or attempt(*a, **k))
    assert fit.transform(ht.Corpus.from_nested(docs)).proportions(0).shape == (100_000, 3)
    assert 0 < len(passes) <= fit.iterations


def test_transform_of_the_training_data_repeats_the_fit():
    corpus = corpus_of(planted("I-det, S-dep, P-det", 40))
    fit = ht.Model("I-det, S-dep, P-det", 3).fit(corpus)
    assert_allclose(fit.transform(corpus).marginals("word"), fit.marginals("word"), atol=1e-6)


@pytest.mark.parametrize("vector", INDEPENDENT[:4])
def test_unknown_symbols_are_counted(vector):
    docs = planted(vector, 44)
    fit = ht.Model(vector, 3).fit(corpus_of(docs), warm_up=2, iterations=2)
    some, only = corpus_of([[["new", docs[0][0][0], None]], []]), corpus_of([[["new", "newer"]]])
    assert fit.transform(some).unknown == {"word": 1}
    assert fit.transform(only).unknown == {"word": 2}
    assert_allclose(fit.transform(only).marginals("word").sum(axis=1), 1)
    assert_allclose(fit.transform(some).proportions("doc").sum(axis=1), 1)
    with pytest.warns(UserWarning, match="1 symbols"):
        assert fit.score(some) < 0
    with pytest.raises(ht.InputError, match="knows none"):
        fit.score(only)


def test_the_score_of_a_mixture_has_a_closed_form():
    train = ht.Corpus.from_nested([list("aaab"), list("bbbc"), list("aaaa"), list("cbcb")])
    fit = ht.Model("N-dep, P-det", 2, alpha=1, beta=1).fit(train)
    weights, of_a = fit.tables["level1"][0], fit.emissions["level2"][:, 0]
    expected = np.log(weights @ of_a**3 / (weights @ of_a**2))
    assert fit.score(ht.Corpus.from_nested([list("aaa")])) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(("vector", "chance"), [("I-det, P-det", 3 / 5), ("P-det, P-det", 4 / 8)])
def test_the_score_of_identities_has_a_closed_form(vector, chance):
    fit = ht.Model(vector, beta=1).fit(ht.Corpus.from_nested([list("aab"), list("ca")]))
    assert fit.score(ht.Corpus.from_nested([list("aaa")])) == pytest.approx(np.log(chance))


def test_a_uniform_model_has_the_vocabulary_as_its_perplexity():
    corpus = corpus_of(planted(INDEPENDENT[1], 44))
    fit = ht.Model(INDEPENDENT[1], 3, beta=1e8).fit(corpus, warm_up=1, iterations=1)
    new = corpus_of([doc[::-1] for doc in corpus.to_nested()])
    assert np.exp(-fit.score(new)) == pytest.approx(len(corpus.vocabulary()), rel=1e-4)


def test_repeating_the_held_out_documents_keeps_the_score():
    docs = planted(INDEPENDENT[1], 44)
    fit = ht.Model(INDEPENDENT[1], 3).fit(corpus_of(docs[1:]))
    ten = np.mean([fit.score(corpus_of(docs[:10]), 0.5, seed) for seed in range(20)])
    assert fit.score(corpus_of(docs[:10] * 100), 0.5) == pytest.approx(ten, abs=0.05)


def test_the_score_peaks_near_the_planted_number_of_topics():
    docs = ht.Model("I-det, P-dep", 5, alpha=0.2).sample([300, 40], 200).corpus.to_nested()
    train = ht.Corpus.from_nested(docs[:150])
    known = set(train.vocabulary())
    new = ht.Corpus.from_nested([[word for word in doc if word in known] for doc in docs[150:]])
    scores = {
        topics: ht.Model("I-det, P-dep", topics, alpha=0.2, beta=0.1).fit(train).score(new)
        for topics in (2, 3, 5, 7, 20)
    }
    assert max(scores, key=scores.get) in (5, 7)


def test_bad_input_names_its_cause():
    corpus = ht.Corpus.from_nested([list("aab")])
    fit = ht.Model("I-det, P-det").fit(corpus)
    with pytest.raises(ht.InputError, match="3 levels"):
        fit.transform(corpus_of([[["a"]]]))
    for hide in (0, 1.5):
        with pytest.raises(ht.InputError, match="hide"):
            fit.score(corpus, hide=hide)
