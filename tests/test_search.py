"""The search and the command line."""

import gc
import json
import subprocess
import sys

import jax
import pytest
from trees import LeftToRight

import hiertopics as ht
from hiertopics.cli.main import main
from hiertopics.selection import effort

LEVELS = ["doc", "word"]


def planted(vector, seed=0):
    return ht.Model(vector, 3, alpha=0.3, beta=0.1).sample([100, 25], 40, seed, LEVELS).corpus


def search(corpus, **settings):
    return ht.search(corpus, **{"states": [2, 3], "progress": False} | settings)


def without_times(result):
    return [row._replace(seconds=0) for row in result.attempts]


@pytest.fixture(scope="module")
def result():
    return search(planted("I-det, S-dep"))


@pytest.mark.parametrize("vector", ["N-dep, P-det", "I-det, P-dep", "I-det, S-dep"])
def test_the_planted_structure_wins(vector):
    assert search(planted(vector)).best.model == ht.Model(vector, 3)


def test_the_table_has_one_ranked_row_per_model(result):
    table = result.table
    assert table["vector"].is_unique and table["elbo"].is_monotonic_decreasing
    assert (table["gap"] == table["elbo"].max() - table["elbo"]).all()
    (best,) = table[table["note"] == "best"].itertuples()
    assert (best.name, best.states, best.elbo) == ("word HMM", 3, result.best.elbo)
    assert table["iterations"].sum() == result.trials["iterations"].sum()


def test_workers_change_nothing_and_a_second_search_compiles_nothing(result, compiled):
    for workers in (1, 3):
        compiled.clear()
        again = search(result.best.corpus, workers=workers)
        assert without_times(again) == without_times(result)
    assert not compiled


def test_hopeless_candidates_are_cut_short_and_say_so(result, monkeypatch):
    monkeypatch.setattr(effort, "SCREENING", 1e5)
    hurried = search(result.best.corpus)
    assert hurried.best.model == result.best.model
    assert hurried.table["note"].str.contains("cut short").any()
    assert hurried.table["note"].str.contains("dropped after K=2").any()
    assert hurried.table["iterations"].sum() < result.table["iterations"].sum()


def test_a_block_from_outside_can_win():
    corpus = ht.Model(["I-det", LeftToRight], 3, alpha=5).sample([100, 25], 40, 0, LEVELS).corpus
    table = search(corpus, states=3, blocks=[LeftToRight]).table
    assert table["vector"][0] == "I-det, left-to-right"


def test_many_candidates_compile_nothing_more_and_keep_no_arrays(result, monkeypatch, compiled):
    monkeypatch.setattr(effort, "SCREENING", 1e5)  # short fits, to save time
    search(result.best.corpus)
    compiled.clear()
    gc.collect()
    arrays, fits = len(jax.live_arrays()), 0
    while fits < 200:
        fits += len(search(result.best.corpus).attempts)
    gc.collect()
    assert not compiled and len(jax.live_arrays()) <= arrays


@pytest.mark.parametrize(
    ("settings", "cause"),
    [({"states": []}, "empty"), ({"states": [0, 2]}, "at least 1"), ({"beam": 0}, "beam")],
)
def test_bad_settings_name_their_cause(settings, cause):
    with pytest.raises(ht.InputError, match=cause):
        search(ht.Corpus.from_nested(["a"]), **settings)


@pytest.fixture
def data(tmp_path, result):
    (tmp_path / "data.json").write_text(json.dumps(result.best.corpus.to_nested()))
    return str(tmp_path / "data.json")


def test_the_search_command_prints_and_saves(data, tmp_path, capsys):
    out = tmp_path / "out"
    command = ["search", data, "--states", "2,3", "--levels", "doc,word", "--out", str(out)]
    assert main(command) == 0
    printed, loaded = capsys.readouterr().out, ht.load(out)
    assert "Best: I-det, S-dep (word HMM), K = 3" in printed
    assert " ".join(map(str, loaded.best.top_symbols(10)[2])) in printed
    assert f"{loaded.table['elbo'][1]:,.1f}" in printed

    saved = {path: path.read_bytes() for path in out.glob("*.*")}
    assert main(command) == 0 and main([*command, "--seed=1"]) == 2
    assert "holds work with seed = 0, not 1" in capsys.readouterr().err
    assert {path: path.read_bytes() for path in out.glob("*.*")} == saved


def test_a_stateless_winner_is_shown_beside_the_best_drawn_model(tmp_path, capsys):
    corpus = ht.Model("I-det, P-det", beta=0.05).sample([100, 25], 40).corpus
    (tmp_path / "data.json").write_text(json.dumps(corpus.to_nested()))
    assert main(["search", str(tmp_path / "data.json"), "--states=2", f"--out={tmp_path}/out"]) == 0
    assert "Best with drawn states" in capsys.readouterr().out
    loaded = ht.load(tmp_path / "out")
    assert loaded.best.model.assumptions == ("I-det", "P-det") and loaded.best_drawn.emissions


def test_the_fit_command_equals_the_library(data, tmp_path):
    settings = ["--model", "N-dep,P-dep", "--states", "level1=2,level2=3", "--beta", "0.5"]
    settings += ["--warm-up=20", "--iterations=7"]
    assert main(["fit", data, *settings, "--out", str(tmp_path / "out")]) == 0
    model = ht.Model("N-dep, P-dep", {"level1": 2, "level2": 3}, beta=0.5)
    assert ht.load(tmp_path / "out").elbo == model.fit(ht.read(data), warm_up=20, iterations=7).elbo


def test_symbols_cannot_steer_the_terminal(tmp_path, capsys):
    (tmp_path / "data.json").write_text(json.dumps(["\x1b[2J", "two words", "\ud800"]))
    assert main(["fit", str(tmp_path / "data.json"), "--model", "P-det"]) == 0
    assert r"'\x1b[2J' 'two words' '\ud800'" in capsys.readouterr().out


def test_bad_input_leaves_no_folder(data, tmp_path, capsys):
    assert main(["fit", data, "--model=S-dep", "--states=2", f"--out={tmp_path}/out"]) == 2
    assert "1 assumptions" in capsys.readouterr().err and not (tmp_path / "out").exists()


def test_help_does_not_load_jax_and_fitting_changes_no_setting():
    program = """
import contextlib, sys
from hiertopics.cli.main import main
with contextlib.suppress(SystemExit):
    main(["--help"])
assert "jax" not in sys.modules
import jax, hiertopics as ht
before = dict(jax.config.values)
ht.Model("N-dep", 2).fit(ht.Corpus.from_nested(["a", "b"]), warm_up=0, iterations=1)
assert before == jax.config.values
"""
    subprocess.run([sys.executable, "-c", program], check=True, capture_output=True)


def test_one_state_among_the_candidates_changes_nothing(result):
    assert without_times(search(result.best.corpus, states=[1, 2, 3])) == without_times(result)


def test_a_block_that_needs_several_states_can_join(result):
    class NoRepeat(LeftToRight):
        name = "no-repeat"

        def allows(self, row, state):
            return state != row

    assert "I-det, no-repeat" in set(search(result.best.corpus, blocks=[NoRepeat]).table["vector"])


def test_a_result_is_saved_beside_other_files_but_never_over_a_result(result, tmp_path):
    (tmp_path / "notes.txt").write_text("written while the search ran")
    result.save(tmp_path)
    assert ht.load(tmp_path).rows == result.rows
    with pytest.raises(ht.InputError, match="already holds"):
        result.save(tmp_path)
