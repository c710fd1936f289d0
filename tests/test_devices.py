"""The choice of device, memory limits, and several devices in one search."""

import os
import subprocess
import sys

import jax
import numpy as np
import pytest

import hiertopics as ht
from hiertopics.devices import Tuning, read_cgroup_limits
from hiertopics.inference import schedule
from hiertopics.inference.engine.pieces import PieceSolver
from hiertopics.inference.engine.stack import IN_LOGS, Stack, make_solver


@pytest.mark.parametrize(("stay", "is_still_cut"), [(1, True), (1e7, False)])
def test_long_chains_in_pieces_match_the_plain_recursion(stay, is_still_cut):
    rng = np.random.default_rng(0)
    corpus = ht.Corpus.from_nested([rng.integers(4, size=n).tolist() for n in (9000, 1, 0, 2500)])
    (stack,) = ht.Model("I-det, B-dep", 3).plan(corpus).stacks
    tables = {1: np.log(rng.random((4, 4, 3)) + stay * np.eye(4, 3), dtype=np.float32)}
    emissions = {1: np.log(0.9 + 0.2 * rng.random((1, 3, 4)), dtype=np.float32)}
    assert isinstance(make_solver(stack.storeys[0].layer, 0), PieceSolver)
    found, exact = (s.expect(tables, emissions) for s in (stack, Stack(stack.storeys, IN_LOGS)))
    assert (stack.windows[1] == 64) == is_still_cut
    assert found.log_normaliser == pytest.approx(exact.log_normaliser, rel=1e-6)
    for key, counts in exact.counts.items():
        assert np.allclose(found.counts[key], counts, rtol=2e-3, atol=1e-4)


def test_an_absent_device_is_an_error():
    corpus = ht.Corpus.from_nested([["a", "b"]])
    for run in (ht.zoo.lda(2, 2).fit, ht.zoo.lda(2, 2).fit_batches, ht.GibbsLDA(2).fit, ht.search):
        for device in ("tpu", "cpu:7", "cpu:-1", ""):
            with pytest.raises(ht.InputError, match=r"no device .* only .*cpu:0"):
                run(corpus, device=device)


def test_a_fit_that_cannot_fit_is_refused_with_its_size():
    corpus = ht.Corpus.from_nested([["a"]] * 100_000)
    with pytest.raises(ht.InputError, match=r"would take about 2,8\d\d.\d GB"):
        ht.Model("I-det, B-dep", 1000).fit(corpus)
    assert (
        Tuning.for_accelerator(1 << 30).stored_cells < Tuning.for_accelerator(5 << 30).stored_cells
    )


def test_running_out_of_memory_is_our_error_and_a_search_retries_alone(monkeypatch):
    corpus, run_chunk, calls = (
        ht.zoo.mixture(2, 2).sample([20, 10], 10).corpus,
        schedule.run_chunk,
        [],
    )
    options = {"workers": 2, "allowed": {"level2": "P-det"}, "progress": False}
    expected = ht.search(corpus, 2, **options)

    def fail_at_first(*arguments):
        calls.append(arguments)
        if len(calls) <= 2:
            raise jax.errors.JaxRuntimeError("RESOURCE_EXHAUSTED: while allocating 4 GB")
        return run_chunk(*arguments)

    monkeypatch.setattr(schedule, "run_chunk", fail_at_first)
    with pytest.raises(ht.InputError, match=r"ran out of memory on cpu:0: it needs at least .* GB"):
        ht.zoo.mixture(2, 2).fit(corpus, device="cpu")
    result = ht.search(corpus, 2, **options)
    assert not result.failures and result.table["elbo"].equals(expected.table["elbo"])


@pytest.mark.parametrize(
    ("line", "directory", "name"),
    [("0::/a/b", "", "memory.max"), ("4:memory:/a/b", "memory", "memory.limit_in_bytes")],
)
def test_the_limit_of_an_outer_control_group_is_seen(tmp_path, line, directory, name):
    group = tmp_path / "sys/fs/cgroup" / directory / "a"
    for path, text in (
        (tmp_path / "proc/self/cgroup", line),
        (group / name, "6000"),
        (group / "b" / name, "max"),
    ):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    assert list(read_cgroup_limits(tmp_path)) == [6000]


def test_an_os_error_in_one_fit_is_a_row_of_the_search(monkeypatch):
    def fail(*arguments):
        raise OSError(5, "Input/output error")

    monkeypatch.setattr(schedule, "run_chunk", fail)
    corpus = ht.zoo.mixture(2, 2).sample([20, 10], 10).corpus
    result = ht.search(corpus, 2, allowed={"level2": "P-det"}, progress=False)
    assert result.failures and all("Input/output error" in row.note for row in result.failures)


def test_two_devices_share_a_search_and_change_nothing():
    program = """
import jax, hiertopics as ht
corpus = ht.zoo.mixture(2, 2).sample([20, 10], 10).corpus
one, two = (
    ht.search(corpus, 2, device=device, allowed={"level2": "P-det"}) for device in ("cpu:1", None)
)
assert (one.device, two.device) == ("cpu:1", "cpu:0, cpu:1")
default = jax.devices("cpu")[0]
assert one.best_drawn.transform(corpus).device == "cpu:1"
assert one.best_drawn.update(corpus).device == "cpu:1"
with jax.default_device(default):
    assert one.best_drawn.transform(corpus).device == "cpu:0"
assert one.table.drop(columns="seconds").equals(two.table.drop(columns="seconds"))
"""
    run = subprocess.run(
        [sys.executable, "-c", program],
        env=os.environ | {"JAX_NUM_CPU_DEVICES": "2"},
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stderr
    assert "fits. N-dep, P-det with K=2 has -" in run.stderr and "\r" not in run.stderr
