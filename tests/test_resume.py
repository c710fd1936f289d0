"""Interrupted work, failed candidates, Dask, and batch files."""

import errno
import itertools
import json
import math
import os
import signal
import subprocess
import sys
import time
from threading import Event

import numpy as np
import pandas as pd
import pytest

import hiertopics as ht
from hiertopics.cli.main import main
from hiertopics.data import checkpoints
from hiertopics.selection import race
from hiertopics.selection.attempt import Setting
from hiertopics.selection.workers import on_dask

CORPUS = ht.zoo.lda(2, 3, alpha=0.3).sample([100, 25], 40, levels=["doc", "word"]).corpus
SETTINGS = {"states": 3, "allowed": {"word": "P-det, P-dep"}, "progress": False}
OPTIONS = ["--levels=doc,word", "--states=3", "--allow=word=P-det,P-dep"]


def untimed(result):
    return [row._replace(seconds=0) for row in (*result.rows, *result.attempts)]


@pytest.fixture(scope="module")
def undisturbed():
    return ht.search(CORPUS, **SETTINGS)


@pytest.fixture
def data(tmp_path):
    (tmp_path / "data.json").write_text(json.dumps(CORPUS.to_nested()))
    return str(tmp_path / "data.json")


def failing_after(monkeypatch, writes, error):
    calls, sync = itertools.count(), os.fsync

    def fail(descriptor):
        if next(calls) >= writes:
            raise error
        sync(descriptor)

    monkeypatch.setattr(os, "fsync", fail)


def test_a_full_disk_and_a_damaged_checkpoint_cost_only_their_own_fits(
    undisturbed, tmp_path, monkeypatch
):
    with monkeypatch.context() as patch:
        failing_after(patch, 9, OSError(errno.ENOSPC, "No space left on device"))
        with pytest.raises(ht.InputError, match="No space left"):
            ht.search(CORPUS, checkpoint=tmp_path, **SETTINGS)
    kept = sorted(tmp_path.glob("*.checkpoint"))
    kept[0].write_bytes(kept[0].read_bytes()[:-100])
    attempts, attempt = [], race.attempt
    monkeypatch.setattr(race, "attempt", lambda *job: attempts.append(job) or attempt(*job))
    with pytest.warns(UserWarning, match="done again"):
        assert untimed(ht.search(CORPUS, checkpoint=tmp_path, **SETTINGS)) == untimed(undisturbed)
    assert len(kept) == 8 and len(attempts) == len(undisturbed.attempts) - 7


def test_a_killed_command_goes_on_and_a_second_one_is_refused(data, tmp_path, capsys):
    command = ["search", data, *OPTIONS, f"--out={tmp_path}/out"]
    with subprocess.Popen(
        [sys.executable, "-m", "hiertopics", *command], stderr=subprocess.PIPE, text=True
    ) as first:
        assert any("5 fits" in line for line in first.stderr)
        first.send_signal(signal.SIGSTOP)
        assert main(command) == 2
        first.kill()
    assert "another process" in capsys.readouterr().err
    assert main([*command, "--states=2"]) == 2 and main(command) == 0
    printed = capsys.readouterr()
    assert "states = [3], not [2]" in printed.err and printed.err.count("already fitted") >= 5
    assert "Fitted on cpu:0" in printed.out and not [*tmp_path.glob("out/progress/*.checkpoint")]
    assert untimed(ht.load(tmp_path / "out")) == untimed(
        ht.search(ht.read(data, CORPUS.levels), **SETTINGS)
    )


@pytest.mark.parametrize(
    "fit",
    [
        lambda **more: ht.zoo.lda(2, 3).fit(CORPUS, starts=1, warm_up=40, **more),
        lambda **more: ht.zoo.hmm(2, 3, 0).fit_batches(CORPUS, batch=300, epochs=2, **more),
        lambda **more: ht.GibbsLDA(3).fit(CORPUS, 12, burn_in=6, warm_up=3, chains=2, **more),
    ],
    ids=["variational", "batches", "gibbs"],
)
def test_a_single_fit_goes_on_from_its_checkpoints(fit, tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoints, "INTERVAL", 0)
    interruptions = 0
    while True:  # each try gets only so far, so this ends only if tries add up
        with monkeypatch.context() as patch:
            failing_after(patch, 3, KeyboardInterrupt())
            try:
                found = fit(checkpoint=tmp_path)
                break
            except KeyboardInterrupt:
                interruptions += 1
        assert interruptions < 40
    assert interruptions > 1 and found.trace == fit().trace
    assert np.array_equal(found.proportions(0), fit().proportions(0))
    with pytest.raises(ht.InputError, match="seed = 0, not 1"):
        fit(checkpoint=tmp_path, seed=1)


def test_other_data_is_refused(tmp_path):
    model = ht.Model("P-det")
    model.fit(ht.Corpus.from_nested(["a", "b", "a"]), checkpoint=tmp_path)
    with pytest.raises(ht.InputError, match="other data"):
        model.fit(ht.Corpus.from_nested(["a", "b", "b"]), checkpoint=tmp_path)


class Broken(ht.Block):
    name = "broken"

    def prior(self, row, state):
        return 1 / (2 - state)


def test_a_failed_candidate_is_a_row_and_a_failure_of_the_command(data, tmp_path):
    options = ["--block=test_resume:Broken", "--allow=word=P-det,P-dep,broken", "--allow=doc=I-det"]
    assert main(["search", data, *OPTIONS, *options, f"--out={tmp_path}/out"]) == 1
    result = ht.load(tmp_path / "out")
    (row,) = result.failures
    assert row.vector == "I-det, broken" and "ZeroDivisionError" in row.note
    assert result.best.model == ht.zoo.lda(2, 3) and "1 of the fits failed" in result.finding


def test_leaving_a_cluster_stops_its_running_fits():
    from distributed import Client, LocalCluster

    started, stopped = Event(), Event()
    wait_until_stopped.events = started, stopped
    options = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "processes": False,
        "protocol": "tcp",
    }
    options["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, **options) as cluster, Client(cluster) as client:
        with on_dask(Setting(CORPUS, 0, math.inf, {}, []), None, client) as submit:
            submit(wait_until_stopped)
            assert started.wait(60)
        assert stopped.wait(60)


def wait_until_stopped(setting):
    started, stopped = wait_until_stopped.events
    started.set()
    while not setting.stopped:
        time.sleep(0.01)
    stopped.set()


def test_dask_gives_the_same_table_though_a_worker_is_killed(undisturbed):
    from concurrent.futures import ThreadPoolExecutor

    from distributed import Client, LocalCluster

    options = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster) as client,
        ThreadPoolExecutor() as pool,
    ):
        processes = client.run(os.getpid)
        search = pool.submit(ht.search, CORPUS, executor=client, **SETTINGS)
        while len(busy := [worker for worker, tasks in client.processing().items() if tasks]) < 2:
            assert not search.done(), search.result()
            time.sleep(0.02)
        os.kill(processes[busy[0]], signal.SIGKILL)
        assert untimed(search.result()) == untimed(undisturbed)


def test_a_batch_file_gives_one_table(data, tmp_path, capsys):
    (tmp_path / "jobs.toml").write_text("""
        states = [3]
        seeds = [0, 1]
        allow = { doc = "I-det", word = ["P-det", "P-dep"] }
        [[corpus]]
        path = "data.json"
        levels = ["doc", "word"]
        [[corpus]]
        path = "absent.json"
        seeds = [5]
    """)
    assert main(["batch", f"{tmp_path}/jobs.toml", f"--out={tmp_path}/out", "--quiet"]) == 1
    table = pd.read_csv(tmp_path / "out/combined.csv")
    assert table[["corpus", "seed"]].to_numpy().tolist() == [
        *[["data", 0]] * 2,
        *[["data", 1]] * 2,
        ["absent", 5],
    ]
    assert table["elbo"][2] == pytest.approx(ht.load(tmp_path / "out/data/seed-1").best.elbo)
    assert "cannot read" in table["note"][4]
    (tmp_path / "jobs.toml").write_text('colour = 1\n[[corpus]]\npath = "data.json"')
    assert main(["batch", f"{tmp_path}/jobs.toml", f"--out={tmp_path}/other"]) == 2
    assert "--colour" in capsys.readouterr().err
