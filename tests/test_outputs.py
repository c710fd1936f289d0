"""Commands write whole or not at all, and never over what the user made."""

import io
import os
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest

import hiertopics as ht
from hiertopics import cache
from hiertopics.cli import commands, outputs
from hiertopics.cli.main import main
from hiertopics.data.checkpoints import lock_directory

ESCAPE = "\x1b[2J"
TABLE = {
    "c": [f"a{ESCAPE}", "b", "b"],
    "item": ["牛乳", "tea", "tea"],
    "share_of_fund": [1e-8, 0.5, 0.5],
}
FIT = ["fit", "a.csv", "--levels=c,item", "--model=N-dep,P-det", "--states=2", "--quiet"]
JOBS = """states = [2]
seeds = [0, 1]
[[corpus]]
path = "a.csv"
levels = ["c", "item"]
allow = { c = "P-det", item = "P-det" }
"""


@pytest.fixture(autouse=True)
def directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame(TABLE).to_csv("a.csv", index=False)
    (tmp_path / "jobs.toml").write_text(JOBS)
    return tmp_path


@pytest.fixture
def fit():
    fit = ht.Model("N-dep, P-det", 2).fit(ht.read("a.csv", ["c", "item"]))
    fit.save("fit")
    return fit


def test_a_second_run_keeps_edits_and_modes_and_restores_what_is_missing(directory, capsys):
    assert main([*FIT, "--out=out"]) == 0
    out = directory / "out"
    assert pd.read_csv(out / "1-c.csv")["share_of_fund"][0] == 1e-8
    (out / "states.csv").write_text("mine")
    (out / "1-c.csv").chmod(0o600)
    (out / "2-item.csv").unlink()
    assert main([*FIT, "--out=out"]) == 0
    assert (
        out / "states.csv"
    ).read_text() == "mine" and "Kept out/states.csv" in capsys.readouterr().out
    assert (out / "1-c.csv").stat().st_mode & 0o777 == 0o600 and (out / "2-item.csv").exists()
    with pytest.raises(ht.InputError, match="already holds"):
        ht.load(out).save(out / "result.hiertopics")


def test_a_refused_run_leaves_hidden_files(directory):
    (directory / "out/progress").mkdir(parents=True)
    (directory / "out/progress/.notes").write_text("mine")
    assert main([*FIT, "--out=out", "--seed=-1"]) == 2
    assert os.listdir(directory / "out/progress") == [".notes"]  # noqa: PTH208


def test_a_batch_refuses_the_users_table_and_keeps_its_own_up_to_date(directory, monkeypatch):
    (directory / "mine").mkdir()
    (directory / "mine/combined.csv").write_text("mine")
    assert main(["batch", "jobs.toml", "--out=mine"]) == 2
    assert (directory / "mine/combined.csv").read_text() == "mine"
    search = commands._searched

    def interrupt_second(options, corpus):
        if options.seed:
            raise KeyboardInterrupt
        return search(options, corpus)

    with monkeypatch.context() as patch:
        patch.setattr(commands, "_searched", interrupt_second)
        assert main(["batch", "jobs.toml", "--out=out"]) == 130
    assert set(pd.read_csv("out/combined.csv")["seed"]) == {0}
    assert main(["batch", "jobs.toml", "--out=out"]) == 0
    assert set(pd.read_csv("out/combined.csv")["seed"]) == {0, 1}


def test_apply_is_locked_and_writes_all_or_nothing(directory, fit, monkeypatch):
    command, commit, commits = ["apply", "fit", "a.csv", "--out=new"], outputs.commit_draft, []
    with lock_directory(directory / "new"):
        assert main(command) == 2

    def fail_on_third(*draft):
        commits.append(draft)
        if len(commits) == 3:
            raise OSError(28, "No space left on device")
        commit(*draft)

    monkeypatch.setattr(outputs, "commit_draft", fail_on_third)
    assert main(command) == 2 and not [*directory.glob("new/[!.]*")]
    assert main(command) == 0 and len([*directory.glob("new/*.csv")]) == 3


def test_escape_codes_never_reach_a_terminal(fit, capsys):
    assert main(["apply", "fit", "a.csv"]) == 0
    with pytest.raises(ht.InputError) as raised:
        ht.Corpus.from_table({ESCAPE: ["x"]}, ["item"])
    shown = capsys.readouterr().out, str(raised.value), repr(ht.Corpus.from_nested(["x"], [ESCAPE]))
    assert all("\x1b" not in text and "[2J" in text for text in shown)


def test_a_closed_pipe_ends_the_output_and_not_the_fit(directory):
    reading, writing = os.pipe()
    os.close(reading)
    command = [sys.executable, "-m", "hiertopics", *FIT, "--out=out"]
    run = subprocess.run(command, stdout=writing, stderr=subprocess.PIPE, text=True)
    os.close(writing)
    assert (run.returncode, run.stderr) == (0, "") and (directory / "out/report.html").exists()


def test_threads_write_the_same_report(directory, fit):
    paths = [directory / f"{number}.html" for number in range(3)]
    ht.write_report(fit, paths[0])
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(ht.write_report, [fit] * 2, paths[1:]))
    assert len({path.read_bytes() for path in paths}) == 1


def test_a_flipped_bit_in_a_members_name_is_damage(directory, fit):
    fit.corpus.with_states("c", {0: 1}).save("corpus")
    content = bytearray((directory / "corpus").read_bytes())
    content[content.rindex(b"known.npy") + 7] ^= 1
    assert zipfile.is_zipfile(io.BytesIO(content))
    (directory / "corpus").write_bytes(content)
    with pytest.raises(ht.InputError, match="damaged"):
        ht.load("corpus")


def test_far_more_states_than_nodes_are_refused(fit):
    for run in (ht.Model("N-dep, P-det", 10_000).fit, lambda corpus: ht.search(corpus, 10_000)):
        with pytest.raises(ht.InputError, match="limit for a corpus this small is 300"):
            run(fit.corpus)


def test_a_cache_entry_that_was_cut_short_is_removed(directory):
    for name in ("jit_whole-cache", "jit_whole-atime", "jit_cut-cache"):
        (directory / name).write_text("x")
    cache._remove_incomplete_entries(directory)
    assert sorted(path.name for path in directory.glob("jit_*")) == [
        "jit_whole-atime",
        "jit_whole-cache",
    ]


def test_the_report_command_keeps_an_edited_report_and_tracks_its_own(directory, capsys):
    assert main([*FIT, "--out=out"]) == main(["report", "out", "--by=c"]) == 0
    assert main([*FIT, "--out=out"]) == 0 and "was changed" not in capsys.readouterr().out
    report = directory / "out/report.html"
    report.write_bytes(edited := report.read_bytes() + b"<p>Mine</p>")
    assert main(["report", "out"]) == 2 and report.read_bytes() == edited


def test_a_batch_refuses_the_output_directory_of_another_command(fit):
    assert main(["apply", "fit", "a.csv", "--out=new"]) == 0
    assert main(["batch", "jobs.toml", "--out=new"]) == 2


def test_a_printed_table_keeps_the_spaces_and_joiners_of_ids(fit, capsys):
    ids = ["a\u00a0b", "c\u200cd", "e\tf"]
    pd.DataFrame({"c": ids, "item": "tea"}).to_csv("b.csv", index=False)
    assert main(["apply", "fit", "b.csv", "--exact"]) == 0
    assert pd.read_csv(io.StringIO(capsys.readouterr().out))["c"].tolist() == ids
