"""Mini-batches, updates, and corpora that are mapped into memory."""

from dataclasses import replace

import numpy as np
import optax
import pytest

import hiertopics as ht
from hiertopics.batches import learner as learning
from hiertopics.batches.cutting import Batches
from hiertopics.inference.chunks import step
from hiertopics.inference.variational import elbo

LEVELS = ["doc", "sentence", "word"]


def planted(vector, docs=120, seed=0):
    rng = np.random.default_rng(seed)
    tree = ht.Corpus.from_sizes(
        [[*rng.integers(0, 12, rng.integers(0, 6))] for _ in range(docs)], LEVELS
    )
    return ht.Model(vector, 3, alpha=0.3, beta=0.1).sample(tree, 30).corpus


@pytest.mark.parametrize("vector", ["I-det, P-det, P-dep", "I-det, I-det, S-dep"])
def test_the_batches_hold_every_subtree_once(vector):
    corpus = planted(vector)
    batches = Batches.of(ht.Model(vector, 3).plan(corpus), 300)
    found = {}
    for batch in batches.epoch(np.random.default_rng(0)):
        trees = batch.corpus.to_nested()
        found |= zip(batch.rows[batches.level], trees[0] if batches.level else trees, strict=False)
    whole = corpus.to_nested()
    assert [found[row] for row in range(len(found))] == (
        [s for doc in whole for s in doc] if batches.level else whole
    )


@pytest.mark.parametrize(
    "vector",
    ["I-det, P-det, P-dep", "N-dep, S-dep, P-det", "S-dep, P-det, P-det", "S-dep, P-dep, P-det"],
)
def test_the_last_pass_is_a_step_on_the_whole_corpus(vector, monkeypatch):
    model, corpus, seen = ht.Model(vector, 3, alpha=0.3, beta=0.1), planted(vector), []
    full_pass = learning.Learner.full_pass

    def remembering(learner, *arguments):
        seen.append(
            {key: own._replace(counts=np.array(own.counts)) for key, own in learner.rows.items()}
        )
        return full_pass(learner, *arguments)

    monkeypatch.setattr(learning.Learner, "full_pass", remembering)
    monkeypatch.setattr(learning, "_LATER", (0, 1))
    fit = model.fit_batches(corpus, batch=400, rate=optax.constant_schedule(0.3))
    whole, bound = elbo(step(model.plan(corpus), replace(fit.state, rows=seen[0]), measure=True))
    assert fit.elbo == pytest.approx(bound, abs=0.02)
    for key, rows in whole.rows.items():
        assert np.allclose(fit.state.rows[key].counts, rows.counts, atol=2e-3, rtol=1e-4)


def test_a_mapped_corpus_comes_close_to_the_full_fit(tmp_path):
    corpus, model = planted("I-det, P-det, P-dep", docs=600), ht.zoo.dLDA(3)
    corpus.save(tmp_path / "corpus")
    mapped = ht.load(tmp_path / "corpus")
    assert (
        isinstance(mapped.tree[2].symbols.base, np.memmap) and mapped.tree[2].symbols.flags.aligned
    )
    assert mapped.to_nested() == corpus.to_nested()
    assert model.fit_batches(mapped, batch=1000, epochs=3).elbo == pytest.approx(
        model.fit(corpus, starts=1).elbo, rel=0.005
    )


def test_an_update_adds_the_new_data_to_the_old():
    docs = planted("N-dep, P-det, P-det", docs=240).to_nested()
    old, new, both = (
        ht.Corpus.from_nested(part, LEVELS) for part in (docs[:200], docs[200:], docs)
    )
    model = ht.zoo.dMMM(3, alpha=0.3, beta=0.1)
    fit = model.fit(old)
    updated = fit.update(new)
    assert len(updated.proportions("doc")) == 40
    assert fit.elbo + updated.elbo == pytest.approx(model.fit(both).elbo, abs=1)


def test_a_bad_rate_is_refused():
    with pytest.raises(ht.InputError, match="from 0 to 1"):
        ht.zoo.dLDA(3).fit_batches(planted("I-det, P-det, P-dep"), batch=400, rate=lambda step: 2)


@pytest.mark.parametrize("seed", range(3))
def test_a_few_known_states_number_the_rest(seed):
    corpus = ht.Corpus.from_nested([[*"abcab"], [*"xyzxy"]] * 200)
    corpus = corpus.with_states(0, {0: 1}).with_states(0, {1: 0})
    assert (
        ht.zoo.mixture(2, 2).fit_batches(corpus, seed, batch=100).decode(0).tolist() == [1, 0] * 200
    )


def test_an_update_remembers_what_the_root_emitted():
    def docs(symbol):
        return ht.Corpus.from_nested([{"symbol": own, "children": ["w"]} for own in symbol])

    fit = ht.Model("P-det, N-dep", 1, alpha=1, beta=1).fit(docs("xxxy"))
    assert fit.update(docs("x")).elbo == pytest.approx(np.log(4 / 6), abs=1e-5)
