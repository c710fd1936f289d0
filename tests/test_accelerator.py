"""An accelerator's sizes, run on the CPU: equal results, and the countable causes of slowness."""

import math
from dataclasses import replace
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax._src.array import ArrayImpl
from jaxlib.mlir import ir
from numpy.testing import assert_allclose
from test_engine import check
from trees import WITH_GAPS

import hiertopics as ht
from hiertopics import runtime
from hiertopics.data import checkpoints
from hiertopics.devices import Tuning, tuned
from hiertopics.inference import schedule
from hiertopics.inference.chunks import Iterate, run_chunk
from hiertopics.inference.engine.scatter import scatter_add
from hiertopics.inference.resizing import pad_state, trim_state
from hiertopics.inference.schedule import learned_priors
from hiertopics.inference.variational import StepOptions, initial_state
from hiertopics.runtime import kernel
from hiertopics.selection import effort

GPU = Tuning.for_accelerator(60 << 30)
VECTORS = ["I-det, P-det, P-dep", "S-dep, B-dep, P-dep", "I-det, I-det, second-order"]
STEPS = [StepOptions(True), StepOptions(False, 0.5, 0.25, 1e-3), StepOptions(False, 0.5)]


def sample_corpus(vector, shape=(12, 5, 9), seed=0, symbols=20):
    return ht.Model(vector, 3, alpha=0.3, beta=0.1).sample(shape, symbols, seed).corpus


def prepare_chunk(vector, corpus):
    model = ht.Model(vector, 3)
    plan = model.plan(corpus)
    state = pad_state(plan, initial_state(plan, {}, 0))
    learn = learned_priors(model, plan)
    return plan, lambda: run_chunk(plan.padded, Iterate(state, state), STEPS, learn)


@pytest.mark.parametrize("vector", VECTORS[:2])
def test_a_fit_and_its_answers_equal_those_with_the_sizes_of_a_cpu(vector):
    corpus, new = sample_corpus(vector), sample_corpus(vector, (3, 4, 5))

    def fit_and_query():
        fit = ht.Model(vector, 3).fit(corpus, starts=3, warm_up=20, iterations=10)
        answers = fit.marginals(2), fit.decode(2), fit.joint_marginals(2, [3, 9]), fit.score(new)
        return fit.trace, fit.emissions["level3"], fit.beta["level3"], *answers

    expected = fit_and_query()
    with tuned(GPU):
        actual = fit_and_query()
    assert actual[0] == pytest.approx(expected[0], rel=1e-5)
    for actual_array, expected_array in zip(actual[1:], expected[1:], strict=True):
        assert_allclose(actual_array, expected_array, atol=1e-3, rtol=1e-2)


@pytest.mark.parametrize(
    "vector",
    ["I-det, I-det, S-dep", "I-det, I-det, B-dep", "I-det, P-det, B-dep", "N-dep, P-det, B-dep"],
)
def test_tiles_of_many_lanes_give_the_counts_of_a_cpu(vector):
    rng = np.random.default_rng(0)
    sentences = [rng.integers(30, size=rng.geometric(0.3)).tolist() for _ in range(2000)]
    corpus = ht.Corpus.from_nested([sentences[start::90] for start in range(90)])
    (expected, _), expected_bound = prepare_chunk(vector, corpus)[1]()
    with tuned(GPU):
        plan, run = prepare_chunk(vector, corpus)
        (actual, _), bound = run()
    assert bound == pytest.approx(expected_bound, rel=1e-6)
    for key, rows in trim_state(plan, actual).rows.items():
        assert_allclose(rows.counts, expected.rows[key].counts, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("precision", [1, 2], ids=["float64", "logs"])
def test_repeatable_sums_match_enumeration_to_ten_digits(precision):
    with tuned(GPU):
        corpus = ht.Corpus.from_nested(WITH_GAPS)
        check(corpus, ["S-dep", "B-dep", "P-dep"], (2, 3, 2), precision, queries=False)


@pytest.mark.parametrize("row_count", [7, 5000])
def test_a_scatter_is_accurate_in_each_cell_and_ignores_the_order_of_updates(row_count):
    rng = np.random.default_rng(0)
    rows, is_used = rng.integers(7, size=900, dtype=np.int32), rng.random(900) < 0.9
    values = (rng.random((900, 3)) * [1e-25, 1, -1e20]).astype(np.float32)
    add = kernel()(lambda *updates: scatter_add(jnp.zeros((row_count, 3), np.float32), *updates))
    with tuned(GPU):
        first, second = (
            np.asarray(add(rows[order], values[order], is_used[order]))
            for order in (np.arange(900), rng.permutation(900))
        )
    exact = [
        [math.fsum(column) for column in values[is_used & (rows == row)].T] for row in range(7)
    ]
    assert np.array_equal(first, second) and not first[7:].any()
    assert_allclose(first[:7], exact, rtol=3e-7)


@pytest.mark.parametrize("resumed_sizes", [GPU, Tuning()], ids=["accelerator", "CPU"])
def test_an_interrupted_fit_resumes_on_either_kind_of_device(resumed_sizes, tmp_path, monkeypatch):
    corpus, calls = sample_corpus(VECTORS[0]), []
    fit = partial(ht.Model(VECTORS[0], 3).fit, corpus, starts=1, warm_up=20, iterations=10)

    def interrupt_fourth(*arguments):
        calls.append(arguments)
        if len(calls) == 4:
            raise KeyboardInterrupt
        return run_chunk(*arguments)

    monkeypatch.setattr(checkpoints, "INTERVAL", 0)
    with tuned(GPU):
        expected = fit()
        monkeypatch.setattr(schedule, "run_chunk", interrupt_fourth)
        with pytest.raises(KeyboardInterrupt):
            fit(checkpoint=tmp_path)
    with tuned(resumed_sizes):
        resumed = fit(checkpoint=tmp_path)
    assert resumed.trace == pytest.approx(
        expected.trace, rel=0 if resumed_sizes is GPU else 1e-5, abs=0
    )
    assert resumed.emissions["level3"].shape == expected.emissions["level3"].shape


def test_a_search_of_121_models_compiles_at_most_60_programs_and_a_second_none(
    compiled, monkeypatch
):
    full_schedule = effort.schedule

    def shorten_schedule(*arguments, **options):
        """Further iterations would run the same programs."""
        return replace(full_schedule(*arguments, **options), warm_up=4, iterations=2)

    monkeypatch.setattr(effort, "schedule", shorten_schedule)

    def search(shape, symbols, corpus_seed, seed):
        corpus = sample_corpus("I-det, I-det, N-dep, P-dep", shape, corpus_seed, symbols)
        compiled.clear()
        with tuned(GPU):
            result = ht.search(corpus, 3, seed=seed, exhaustive=True, progress=False)
        assert len(result.table) == 121 and not result.failures
        return list(compiled)

    runtime._program.cache_clear()
    assert 0 < len(search((3, 3, 4, 6), 20, corpus_seed=0, seed=0)) <= 60
    assert search((4, 3, 3, 5), 24, corpus_seed=1, seed=0) == []
    assert search((3, 3, 4, 6), 20, corpus_seed=0, seed=1) == []


@pytest.mark.parametrize("vector", VECTORS)
def test_a_chunk_makes_one_transfer_to_the_host(vector, monkeypatch):
    transfers, get_value = [], ArrayImpl._value.fget

    def record_transfer(array):
        transfers.append(array.shape)
        return get_value(array)

    with tuned(GPU):
        _, run = prepare_chunk(vector, sample_corpus(vector))
        run()
        monkeypatch.setattr(ArrayImpl, "_value", property(record_transfer))
        assert math.isfinite(run()[1])
    assert transfers == [(64,)]


def list_cuda_operations(run, monkeypatch):
    """The operations of every outermost program that `run` calls, lowered for CUDA."""
    operations, modules, get_program = [], {}, runtime._program

    def record_program(*key):
        program = get_program(*key)

        def call(*args, **kwargs):
            if key not in modules and not runtime._is_traced.get():
                lowered = program.trace(*args, **kwargs).lower(lowering_platforms=("cuda",))
                modules[key] = lowered.compiler_ir()
            return program(*args, **kwargs)

        return call

    def record_operation(operation):
        is_unique = "true" in str(dict(operation.attributes).get("unique_indices"))
        types = [str(result.type) for result in operation.results]
        name = str(dict(operation.attributes).get("call_target_name", operation.name))
        operations.append((name, is_unique, types))
        return ir.WalkResult.ADVANCE

    monkeypatch.setattr(runtime, "_program", record_program)
    run()
    for module in modules.values():
        module.operation.walk(record_operation)
    return operations


def list_colliding_scatters(operations):
    return [
        types
        for name, is_unique, types in operations
        if name == "stablehlo.scatter" and not is_unique and types[0].endswith(("f32>", "f64>"))
    ]


@pytest.mark.parametrize("vector", [*VECTORS, "long chain"])
def test_a_chunk_for_cuda_has_no_callback_and_no_colliding_float_scatter(vector, monkeypatch):
    if vector == "long chain":
        vector, corpus = "I-det, S-dep", ht.Corpus.from_nested([[0, 1, 2, 1] * 1000])
    else:
        corpus = sample_corpus(vector)
    with tuned(GPU):
        operations = list_cuda_operations(prepare_chunk(vector, corpus)[1], monkeypatch)
    names = {name for name, _, _ in operations}
    assert {"stablehlo.while", "stablehlo.scatter"} <= names
    assert not names & {f"stablehlo.{name}" for name in ("outfeed", "send", "case", "if")}
    assert not [name for name in names if "callback" in name]
    assert list_colliding_scatters(operations) == []


def test_the_check_finds_the_colliding_scatters_of_a_cpu(monkeypatch):
    _, run = prepare_chunk(VECTORS[0], sample_corpus(VECTORS[0]))
    assert list_colliding_scatters(list_cuda_operations(run, monkeypatch))


def test_the_sampler_lowers_for_cuda_and_recovers_planted_topics(monkeypatch):
    corpus, fits = ht.zoo.dLDA(3).sample([60, 10, 20], 30).corpus, []
    with tuned(GPU), jax.default_device("cpu"):
        run = lambda: fits.append(ht.GibbsLDA(3).fit(corpus, 60))  # noqa: E731
        operations = list_cuda_operations(run, monkeypatch)
    assert list_colliding_scatters(operations) == []
    assert fits[0].log_joint == pytest.approx(ht.GibbsLDA(3).fit(corpus, 60).log_joint, rel=0.02)
