"""What a result says of itself is true."""

import numpy as np
import pandas as pd
import pytest

import hiertopics as ht
from hiertopics.report.exports import tables
from hiertopics.report.groups import Grouping, bin_grouping, chosen_groupings
from hiertopics.report.text import describe_corpus, describe_fit
from hiertopics.report.view import View


def sample_clusters(clusters, document_count=20, seed=0):
    rng = np.random.default_rng(seed)
    return [
        [f"{name}{word}" for word in rng.integers(5, size=20)]
        for name in clusters
        for _ in range(document_count)
    ]


def test_a_single_fit_states_an_assumption_and_its_gain():
    corpus = ht.Corpus.from_nested(np.random.default_rng(0).integers(8, size=(50, 30)).tolist())
    html = ht.Model("I-det, S-dep", 3).fit(corpus)._repr_html_()
    assert "Order matters" not in html and "assumes" in html and "does not support" in html


def test_unused_states_show_nothing():
    fit = ht.Model("N-dep, P-det", 6).fit(ht.Corpus.from_nested(sample_clusters("abc")))
    assert "3 of 6 states are used" in fit._repr_html_()
    assert sum(map(bool, View(fit).top)) == len(View(fit).largest(6)) == 3
    assert len(describe_fit(fit, 3).partition("3 of 6 states are used.\n")[2].splitlines()) == 3


def test_the_state_column_is_a_path_that_the_model_allows():
    fit = ht.Model("I-det, left-to-right", 3).fit(ht.Corpus.from_nested([[*"aaaabbbbcccc"]] * 20))
    new = fit.transform(ht.Corpus.from_nested([[*"acacacacac"]]))
    states = ht.to_frame(new, 1)["state"]
    assert states.tolist() == new.decode(1).tolist() and set(np.diff(states)) <= {0, 1}


@pytest.mark.parametrize("seed", range(8))
def test_anchors_do_not_spoil_a_start_and_keep_their_states(seed):
    model = ht.Model("I-det, P-dep", 3, anchors={0: ["a0"], 1: ["b0"]})
    fit = model.fit(ht.Corpus.from_nested(sample_clusters("abc", seed=seed)), seed, starts=1)
    assert fit.proportions(0) == pytest.approx(np.eye(3).repeat(20, axis=0), abs=0.01)


def test_one_unused_state_takes_a_new_cluster():
    old = [*sample_clusters("ab"), [f"c{word}" for word in range(5)] + ["a0"] * 40]
    fit = ht.Model("N-dep, P-det", 5, beta=0.5).fit(ht.Corpus.from_nested(old))
    unused = ~View(fit).is_used
    shares = fit.update(ht.Corpus.from_nested(sample_clusters("c"))).marginals(0).mean(axis=0)
    assert unused.sum() >= 2 and shares[unused].max() > 0.99


def test_a_score_of_the_training_data_is_refused():
    documents = sample_clusters("ab")
    corpus = ht.Corpus.from_nested(documents)
    for fit in (ht.Model("N-dep, P-det", 2).fit(corpus), ht.GibbsLDA(2).fit(corpus, 5)):
        for seen in (corpus, ht.Corpus.from_nested(documents[10:30])):
            with pytest.raises(ht.InputError, match="the fit saw these symbols"):
                fit.score(seen)


def test_a_chart_agrees_with_its_table_and_states_what_it_leaves_out():
    documents = sample_clusters("ab", 200)
    rng = np.random.default_rng(0)
    columns = {"year": 1950 + rng.integers(74, size=400), "serial": 3 * np.arange(400)}
    columns |= {
        name: [f"g{n % count}" for n in range(400)] for name, count in (("few", 13), ("many", 50))
    }
    frame = pd.DataFrame({"c": range(400), "item": documents, **columns})
    fit = ht.Model("N-dep, P-det", 2).fit(ht.Corpus.from_table(frame, ["c", "item"]))
    table = dict(tables(fit, chosen_groupings(fit.corpus, "year")))["by-year.csv"]
    axes = {name: ht.plot.shares(fit, name).axes[0] for name in columns}
    peaks = {f"peak {table[f'share {state}'].max():.1%}" for state in range(2)}
    assert {text.get_text() for text in axes["year"].texts} == peaks
    assert axes["serial"].get_xlabel() == "serial, in equal bins of 21"
    assert len(axes["few"].get_xticklabels()) == 13
    assert axes["many"].get_xlabel() == "the 30 largest of 50 groups"
    assert ht.plot.states(fit).axes[0].xaxis.get_major_formatter()(0.025) == "2.5%"


def test_a_share_of_phrase_topics_has_one_definition():
    fit = ht.PhraseLDA(2).fit(
        ht.Corpus.from_texts([f"solar power w{n % 7}x" for n in range(60)]), 10
    )
    assert dict(tables(fit))["states.csv"]["share"].tolist() == pytest.approx(fit.shares, abs=1e-6)


def test_japanese_is_aligned_by_display_width():
    header, wide, narrow = describe_corpus(
        ht.Corpus.from_nested([["x"]], ["文書", "word"])
    ).splitlines()
    assert wide.replace("文書", "word").index("1") == narrow.index("1") and "nodes" in header


def test_new_texts_with_no_known_word_are_counted():
    fit = ht.Model("I-det, P-det, P-det").fit(ht.Corpus.from_texts(["oil gas"]))
    notes = fit.transform(["oil", "tea", "rice crop", ""]).corpus.notes
    assert [note.split()[0] for note in notes if "no word left" in note] == ["3"]


def test_the_gain_is_over_one_state_with_the_same_prior():
    corpus = ht.Corpus.from_nested(sample_clusters("ab"))
    assert "ELBO is 0 nats" in View(ht.Model("N-dep, P-det", 1, beta=1e-3).fit(corpus)).finding


def test_an_updated_fit_keeps_its_earlier_states_and_claims_no_gain():
    model, corpus = ht.Model("N-dep, P-det", 2), ht.Corpus.from_nested(sample_clusters("ab"))
    assert "above that of one state" in View(model.fit_batches(corpus, batch=30)).finding
    view = View(model.fit(corpus).update(ht.Corpus.from_nested(sample_clusters("a", seed=1))))
    assert all(view.top) and "ELBO" not in view.finding


def test_an_infinite_value_is_in_no_bin():
    binned, width = bin_grouping(Grouping("x", 0, pd.Series([*range(591), np.inf])), 60)
    assert (width, binned.values.nunique(), binned.values.isna().sum()) == ("10", 60, 1)
