"""scikit-learn and pyLDAvis."""

import os
import shutil
from importlib.resources import files

import numpy as np
import pandas as pd
import pyLDAvis
import pytest
from playwright.sync_api import sync_playwright
from sklearn.utils.estimator_checks import parametrize_with_checks

import hiertopics as ht


@parametrize_with_checks([ht.TopicTransformer(2, "N-dep, P-det")])
def test_the_transformer_passes_an_estimator_check(estimator, check):
    check(estimator)


def test_the_transformer_follows_column_names_and_its_states():
    counts = pd.DataFrame([[9, 0.4], [0, 9]] * 5, columns=["oil", "tea"])
    for model in (ht.Model("N-dep, P-det", 2), ht.GibbsLDA(2)):
        transformer = ht.TopicTransformer(3, model).fit(counts)
        assert transformer.transform(counts).shape == (10, 3) and transformer.n_features_in_ == 2
    with pytest.raises(ValueError, match="feature names"):
        transformer.transform(counts[["tea", "oil"]])


def test_the_transformer_tells_matrices_from_documents():
    transformer, texts = ht.TopicTransformer(2, "N-dep, P-det, P-det"), ["oil gas", "tea"]
    assert transformer.fit_transform(iter(texts)).shape == (2, 2)
    with pytest.raises(ht.InputError, match="matrix of 3 columns"):
        transformer.transform(np.ones((1, 3)))
    with pytest.raises(ht.InputError, match="not one dict"):
        transformer.transform({"oil": "tea"})
    transformer = ht.TopicTransformer(2, "N-dep, P-det")
    assert transformer.fit([(1.0, 2), (3, 4)]).n_features_in_ == 2
    assert transformer.fit([["a", "b"], ["c"]]).transform([["a", "b"]]).shape == (1, 2)


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not on PATH")
def test_selecting_a_topic_of_pyldavis_highlights_that_topic(tmp_path):
    rng = np.random.default_rng(0)
    documents = [[f"{name}{word}" for word in rng.integers(5, size=20)] for name in "aabbbc" * 9]
    fit = ht.Model("N-dep, P-det", 3).fit(ht.Corpus.from_nested(documents))
    prepared, scripts, errors = (
        pyLDAvis.prepare(**ht.to_pyldavis(fit), n_jobs=1),
        files("pyLDAvis") / "js",
        [],
    )
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), chromium_sandbox=os.geteuid() != 0
        )
        page = browser.new_page()
        page.on("pageerror", errors.append)
        (tmp_path / "view.html").write_text('<div id="view"></div>')
        page.goto((tmp_path / "view.html").as_uri())
        for name in ("d3.v5.min.js", "ldavis.v3.0.0.js"):
            page.add_script_tag(content=(scripts / name).read_text())
        page.evaluate("data => { new LDAvis('#view', JSON.parse(data)) }", prepared.to_json())
        for state, (top,) in enumerate(fit.top_symbols(1)):
            page.click("#view-topic-up")
            highlighted = page.evaluate(
                "[...document.querySelectorAll('circle.dot')]"
                ".filter(dot => dot.style.fill == 'rgb(214, 39, 40)').map(dot => dot.id)"
            )
            assert highlighted == [f"view-topic{state + 1}"]
            terms = page.locator("text.terms").evaluate_all(
                "terms => terms.map(t => [+t.getAttribute('y'), t.textContent])"
            )
            assert min(terms)[1][0] == top[0]
    assert not errors
