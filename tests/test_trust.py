"""Good optima, the search's controls, and how it reports doubt."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import xlogy

import hiertopics as ht
from hiertopics.blocks.builtin import BUILTIN, parse_vector
from hiertopics.blocks.meaning import in_plain_words
from hiertopics.blocks.names import spelled
from hiertopics.blocks.structure import Structures
from hiertopics.inference import starts
from hiertopics.inference.prediction import HeldOut
from hiertopics.inference.schedule import Schedule, warm_up
from hiertopics.selection import effort, race
from hiertopics.selection.attempt import attempt

LEVELS = ["doc", "word"]


def planted(vector, states=3):
    return ht.Model(vector, states, alpha=0.3, beta=0.1).sample([100, 25], 40, 0, LEVELS)


def search(corpus, **settings):
    return ht.search(corpus, **{"states": 3, "progress": False} | settings)


@pytest.fixture(scope="module")
def chain():
    return planted("I-det, S-dep").corpus


@pytest.fixture(scope="module")
def result(chain):
    return search(chain)


def test_a_move_frees_a_fit_that_holds_one_state_twice():
    sample = planted("I-det, P-dep")
    plan = ht.Model("I-det, P-dep", 3).plan(sample.corpus)
    source, (a, b, c) = starts.Starts(plan, {}, 0), 800 * sample.parameters.emissions["word"]
    stuck = source.like({1: np.array([a / 2, a / 2, b + c])})
    moved = source.moved(stuck, attempt=0)
    assert starts.emissions_of(moved)[1].sum(axis=0) == pytest.approx(a + b + c, rel=1e-4)
    freed, still = (warm_up(plan, start, Schedule()) for start in (moved, stuck))
    assert freed.elbo > still.elbo + 100


def test_the_sampler_seeds_a_fit(monkeypatch):
    corpus, model = planted("I-det, P-dep").corpus, ht.Model("I-det, P-dep", 3)
    monkeypatch.setattr(starts, "_WORTH_SAMPLING", 0)
    seeded = model.fit(corpus, starts=1)
    assert seeded.elbo == pytest.approx(model.fit(corpus).elbo, abs=5)
    padded = ht.Corpus.from_nested([[], *corpus.to_nested(), [None]], LEVELS)
    assert model.fit(padded, starts=1).elbo == pytest.approx(seeded.elbo, abs=1)


def test_finalists_get_a_spread_and_a_held_out_score(result):
    table = result.table
    assert table["spread"][:3].ge(0).all()
    assert table["held_out"][:3].notna().all()
    best = result.best
    expected = HeldOut.of(best.corpus, {}, 0.1, 0).score(best.model, best.state, best.corpus)
    assert table["held_out"][0] == pytest.approx(expected, abs=0.05)


def test_dear_finalists_are_reheated_to_the_optimum_of_a_whole_fit(chain, monkeypatch):
    monkeypatch.setattr(effort, "SCREENING", 1)
    monkeypatch.setattr(effort, "FINAL", 2)
    found = search(chain, allowed={"doc": "I-det", "word": "P-det, S-dep"})
    screened = found.trials[found.trials["vector"] == "I-det, S-dep"]["elbo"].iloc[0]
    whole = ht.Model("I-det, S-dep", 3).fit(chain).elbo
    assert screened < found.best.elbo == pytest.approx(whole, abs=5)


def test_a_simpler_model_that_trails_for_lack_of_effort_still_wins(monkeypatch):
    def unlucky(setting, entry, *arguments):
        fit, seconds = attempt(setting, entry, *arguments)
        is_behind = spelled(entry.vector) == "N-dep, P-det" and not entry.heat
        return replace(fit, elbo=fit.elbo - 50 * is_behind), seconds

    monkeypatch.setattr(race, "attempt", unlucky)
    allowed = {"doc": "N-dep, S-dep", "word": "P-det"}
    found = search(planted("N-dep, P-det").corpus, allowed=allowed, beam=1)
    assert found.best.model.assumptions == ("N-dep", "P-det")


def test_a_mixtures_weights_cost_it_nothing_and_can_still_be_updated():
    corpus = planted("N-dep, P-det").corpus
    best = search(corpus, allowed={"doc": "N-dep", "word": "P-det"}).best
    weights = best.state.rows["table", 0]
    sizes = weights.counts[0, 0].astype(float)
    most_likely = xlogy(sizes, sizes / sizes.sum()).sum()
    assert weights.log_evidence(weights.prior) == pytest.approx(most_likely, abs=0.1)

    state = sizes.argmax()
    docs = corpus.to_nested()
    alike = [docs[row] for row in np.flatnonzero(best.decode("doc") == state)]
    updated = best.update(ht.Corpus.from_nested(10 * alike, LEVELS))
    assert updated.tables["doc"].ravel()[state] == pytest.approx(
        11 * sizes[state] / (100 + 10 * sizes[state]), abs=0.02
    )


def test_worth_is_the_lead_over_the_best_alternative(result):
    elbos, word = result.table.set_index("vector")["elbo"], result.worth.loc["word"]
    rivals = elbos[["I-det, I-det", "I-det, P-det", "I-det, N-dep", "I-det, P-dep", "I-det, B-dep"]]
    assert word["alternative"] == rivals.idxmax()
    assert word["nats_per_symbol"] == pytest.approx((result.best.elbo - rivals.max()) / 2500)
    assert np.isnan(result.worth.loc["doc", "nats_per_symbol"])
    assert "Order matters" in result.finding


def test_every_structure_has_its_own_plain_words():
    models = Structures(BUILTIN, [False, False, True]).all()
    levels, sizes = ["customer", "basket", "item"], [2, 2, 2]
    said = {tuple(in_plain_words(v, levels, [False, False, True], sizes)) for v in models}
    assert len(said) == len(models) == 40


def test_shuffled_siblings_leave_no_chain(chain):
    rng = np.random.default_rng(0)
    shuffled = [rng.permutation(doc).tolist() for doc in chain.to_nested()]
    best = search(ht.Corpus.from_nested(shuffled, LEVELS)).best
    assert best.model.assumptions[1] not in ("S-dep", "B-dep")


def test_independent_symbols_have_no_structure():
    corpus = ht.Model("P-det, P-det", beta=1).sample([100, 25], 40).corpus
    table = search(corpus).table.set_index("vector")
    assert table.loc["P-det, P-det", "gap"] <= 5


def test_an_exhaustive_search_tries_every_model(chain, result):
    whole = search(chain, exhaustive=True)
    assert set(whole.table["vector"]) == set(map(spelled, Structures(BUILTIN, [False, True]).all()))
    assert whole.best.model == result.best.model


def test_allowed_narrows_a_level(chain):
    table = search(chain, allowed={"word": "P-det, P-dep"}).table
    assert {parse_vector(vector)[1].name for vector in table["vector"]} <= {
        "P-det",
        "P-dep",
        "N-dep",
    }
    assert search(chain, allowed={"doc": ["I-det"], "word": ["P-dep"]}).table["name"].tolist() == [
        "doc LDA"
    ]


def test_a_spent_budget_still_gives_a_result_that_says_so(chain):
    hurried = search(chain, seconds=1e-9)
    assert len(hurried.table) == 1
    assert "time budget ran out" in hurried.finding


def test_the_search_chooses_states_per_level():
    allowed = {"doc": "N-dep", "word": "B-dep"}
    model = ht.Model("N-dep, B-dep", {"doc": 2, "word": 4}, alpha=0.3, beta=0.1)
    corpus = model.sample([100, 25], 40, 0, LEVELS).corpus
    assert (
        search(corpus, states=None, max_states=6, allowed=allowed).best.model.states == model.states
    )


def test_reaching_the_cap_is_reported(chain):
    assert "largest that the search may choose" in search(chain, states=None, max_states=2).finding


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"allowed": {"page": "P-det"}}, "no level 'page'"),
        ({"allowed": {"word": "Q-dep"}}, "unknown assumption"),
        ({"allowed": {"word": []}}, "some of"),
        ({"seconds": 0}, "seconds"),
    ],
)
def test_bad_settings_name_their_cause(chain, settings, cause):
    with pytest.raises(ht.InputError, match=cause):
        search(chain, **settings)
