"""Reports, tables, notebook displays, and the commands that write them."""

import base64
import os
import re
import shutil
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

import hiertopics as ht
from hiertopics.cli.main import main

SCRIPT, FORMULA = "<script>alert(1)</script>", "=1+1"
NAMES = [SCRIPT, FORMULA, "$x^$", "\x1b[2J", "猫", *(f"item {n}" for n in range(15))]
OPTIONS = ["--levels", f"{SCRIPT}=basket,item", "--order", "item", "--states", "2", "--quiet"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    baskets = ht.Model("I-det, S-dep", 2, alpha=0.2).sample([60, 20], 20, 3).corpus.to_nested()
    rows = [
        {
            "basket": [SCRIPT, FORMULA][n] if n < 2 else f"b{n}",
            "item": NAMES[item],
            "year": 1990 + n,
            "@shop": NAMES[n % 3],
        }
        for n, basket in enumerate(baskets)
        for item in basket
    ]
    pd.DataFrame(rows).to_csv(folder / "baskets.csv", index=False)
    assert (
        main(["search", str(folder / "baskets.csv"), *OPTIONS, "--out", str(folder / "out")]) == 0
    )
    return folder


@pytest.fixture(scope="module")
def result(folder):
    return ht.load(folder / "out")


def test_chains_are_tried_only_where_order_is_declared(result):
    assert result.best.model.assumptions[1] in ("S-dep", "B-dep")
    assert not result.table["vector"].str.match("[SB]-dep").any()
    assert f"No chain was tried for {SCRIPT}" in result.finding
    assert not any(block.is_chain for block in result.best_unordered.model.blocks)


def test_users_text_stays_text_in_pages(folder, result):
    fit = result.best
    shown = [result, fit, fit.corpus, fit.model, fit.transform(fit.corpus)]
    page = (folder / "out/report.html").read_text()
    for html in (page, ht.plot.passages(fit), *(thing._repr_html_() for thing in shown)):
        assert "<script" not in html
    drawings = [base64.b64decode(data) for data in re.findall(r'base64,([^"]*)"', page)]
    texts = [text for svg in drawings for text in ElementTree.fromstring(svg).itertext()]
    assert len(drawings) == 7 and SCRIPT in texts and not any(b"<script" in svg for svg in drawings)


def test_tables_carry_the_users_ids_and_no_formulas(folder, result):
    table = pd.read_csv(folder / "out/1-script-alert-1-script.csv")
    assert table[SCRIPT].tolist()[:3] == [SCRIPT, f"'{FORMULA}", "b2"]
    shares = table[["share 0", "share 1"]]
    assert shares.to_numpy() == pytest.approx(result.best.proportions(0), abs=1e-6)
    by_shop = pd.read_csv(folder / "out/by-shop.csv", index_col="'@shop")
    assert by_shop["share 0"].to_dict() == pytest.approx(
        table.groupby("'@shop")["share 0"].mean().to_dict(), abs=1e-5
    )
    for path in (folder / "out").glob("*.csv"):
        cells = pd.read_csv(path, header=None, dtype=str).stack().dropna()
        assert not cells.str.match("[=+@]").any()


def test_every_output_numbers_the_states_alike(folder, result):
    import pyLDAvis

    fit, states = result.best, pd.read_csv(folder / "out/states.csv")
    assert states["share"].tolist() == pytest.approx(fit.marginals("item").mean(axis=0), abs=1e-5)
    labels = [label.get_text() for label in ht.plot.states(fit).axes[0].get_yticklabels()]
    assert [int(label[0]) for label in labels] == states["share"].argsort()[::-1].tolist()
    circles = pyLDAvis.prepare(**ht.to_pyldavis(fit), n_jobs=1).topic_coordinates
    assert circles["topics"].tolist() == [1, 2]
    assert circles["Freq"].tolist() == pytest.approx(100 * states["share"], abs=0.01)


def test_apply_gives_new_rows_the_shares_of_the_fit(folder, result, tmp_path, capsys):
    table = pd.read_csv(folder / "baskets.csv").iloc[40:100]
    table.assign(item=table["item"].mask(table.index == 99, "novel")).to_parquet(
        tmp_path / "new.parquet"
    )
    assert (
        main(["apply", str(folder / "out"), str(tmp_path / "new.parquet"), f"--out={tmp_path}/new"])
        == 0
    )
    assert "1 item symbols are unknown" in capsys.readouterr().out
    found = pd.read_csv(tmp_path / "new/1-script-alert-1-script.csv")
    assert found[SCRIPT].tolist() == ["b2", "b3", "b4"]
    assert found["share 0"][:2].tolist() == pytest.approx(
        result.best.proportions(0)[2:4, 0], abs=0.01
    )


def test_a_report_replaces_only_a_report(folder, capsys):
    command = ["report", str(folder / "out"), "--by", "YEAR", "--out"]
    assert (
        main([*command, str(folder / "again.html")])
        == main([*command, str(folder / "again.html")])
        == 0
    )
    assert "Shares by year" in (folder / "again.html").read_text()
    assert main([*command, str(folder / "baskets.csv")]) == 2
    assert "is not a report" in capsys.readouterr().err


@pytest.mark.parametrize(
    "vector", ["P-det", "N-dep", "I-det, P-det", "N-dep, P-det", "N-dep, I-det"]
)
def test_every_kind_of_model_has_a_report(tmp_path, vector):
    docs = [["a", "b", None], [], ["b", "c"]] if "," in vector else ["a", None, "b"]
    fit = ht.Model(vector, 2).fit(ht.Corpus.from_nested(docs), warm_up=0, iterations=1)
    ht.write_report(fit, tmp_path / "report.html")
    assert f"ELBO {fit.elbo:,.1f}" in (tmp_path / "report.html").read_text()


def test_phrases_have_a_report_and_apply_to_new_text(tmp_path, capsys):
    themes = ["“Graphical Models”", "Suffix Trees"] * 99
    (tmp_path / "a.txt").write_text(
        "\n".join(f"w{n % 41} {theme} w{n % 40} {n}" for n, theme in enumerate(themes))
    )
    out = f"{tmp_path}/out"
    assert main(["phrases", f"{tmp_path}/a.txt", "--topics=2", "--sweeps=20", f"--out={out}"]) == 0
    assert "Graphical Models</p>" in (tmp_path / "out/report.html").read_text()
    assert pd.read_csv(f"{out}/2-sentence.csv")["text"][0] == "w0 “Graphical Models” w0 0"
    capsys.readouterr()
    assert main(["apply", out, f"{tmp_path}/a.txt"]) == 0
    assert len(capsys.readouterr().out.splitlines()) == 1 + len(themes)


def test_relevance_favours_what_is_rare_elsewhere(result):
    fit = result.best
    emissions, words = fit.emissions["item"], fit.corpus.vocabulary()
    lift = emissions / fit.corpus.tree[-1].frequencies
    for relevance, weight in ((1, 1), (None, 0.6), (0, 0)):
        scores = weight * np.log(emissions) + (1 - weight) * np.log(lift)
        # Scores are compared, as symbols that lie in one state alone can tie in lift.
        places = [[*map(words.index, top)] for top in fit.top_symbols(3, relevance=relevance)]
        found = np.take_along_axis(scores, np.array(places), axis=1)
        assert found == pytest.approx(-np.sort(-scores)[:, :3], abs=1e-5)


def test_the_transformer_works_in_a_pipeline():
    from sklearn.base import clone
    from sklearn.feature_extraction.text import CountVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline

    rng, themes = np.random.default_rng(0), (["oil", "gas", "coal"], ["tea", "rice", "corn"])
    labels = [0, 1] * 30
    texts = [" ".join(rng.choice(themes[label], 8)) for label in labels]
    for before in ([], [CountVectorizer()]):
        pipeline = clone(make_pipeline(*before, ht.TopicTransformer(2), LogisticRegression()))
        assert pipeline.fit(texts, labels).predict(["rice and tea", "coal"]).tolist() == [1, 0]


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not on PATH")
def test_a_browser_shows_the_report_with_no_error_and_no_request(folder):
    address, events = (folder / "out/report.html").as_uri(), []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), chromium_sandbox=os.geteuid() != 0
        )
        page = browser.new_page()
        for kind in ("console", "pageerror", "dialog", "request"):
            page.on(kind, lambda event: events.append(getattr(event, "url", event)))
        page.goto(address)
        assert SCRIPT in page.inner_text("h1") and SCRIPT in page.inner_text(".cards")
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    assert [event for event in events if not str(event).startswith("data:")] == [address]
