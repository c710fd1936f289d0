"""Named models, the further blocks, checks of a user's block, and seeded states."""

import ast
import inspect
import itertools
import json

import numpy as np
import pytest

import hiertopics as ht
from hiertopics.blocks.chains import CHAINS
from hiertopics.blocks.protocol import wire
from hiertopics.cli.main import main
from hiertopics.inference.engine.chain import ChainSolver
from hiertopics.inference.engine.stack import make_solver

LEVELS = ["doc", "word"]


def test_plain_models_suit_any_depth():
    levels = ["day", "article", "sentence", "word"]
    assert ht.zoo.lda(levels, 5, "article") == ht.Model("I-det, I-det, P-det, P-dep", 5)
    assert ht.zoo.mixture(3, 5, beta=1) == ht.zoo.dMMM(5, beta=1)
    assert ht.zoo.hmm(3, 5) == ht.zoo.wHMM(5) and ht.zoo.hmm(3, 5, 1) == ht.zoo.NAMED["sHMM"](5)
    assert ht.zoo.hmm(ht.Corpus.from_nested(["a"]), 2).assumptions == ("S-dep",)
    assert len({make(2) for make in ht.zoo.NAMED.values()}) == 12


@pytest.mark.parametrize("block", CHAINS, ids=str)
def test_a_further_block_is_short_and_passes_the_check(block):
    ht.testing.check_block(block, states=[3])
    (definition,) = ast.parse(inspect.getsource(type(block))).body
    assert definition.end_lineno - definition.body[0].end_lineno + 2 <= 25


class Chain(ht.Block):
    name = "mine"

    def next_carry(self, carry, state):
        return state


def remembering(self, carry, state, calls=itertools.count()):  # noqa: B008
    return state if next(calls) % 5 else 0


@pytest.mark.parametrize(
    ("declarations", "cause"),
    [
        ({"prior": lambda self, row, state: np.ones(3)}, r"has the shape \(3,\)"),
        ({"prior": lambda self, row, state: [1.0][row or 0]}, r"prior\(1, 0\) raised IndexError"),
        ({"allows": lambda self, row, state: row != 1}, "row 1 allows no state"),
        ({"allows": lambda self, row, state: None}, "not True or False"),
        ({"allows": lambda self, row, state: state == 0}, "allows state 1"),
        ({"next_carry": lambda self, carry, state: [state]}, "not hashable"),
        ({"next_carry": lambda self, carry, state: (carry or 0) + 1}, "different carries"),
        ({"next_carry": remembering}, "change from call to call"),
        ({"reads_parents": True}, "meant to be reads_parent"),
    ],
)
def test_the_check_explains_a_broken_block(declarations, cause):
    with pytest.raises(ht.InputError, match=f"block mine.*{cause}"):
        ht.testing.check_block(type("Broken", (Chain,), declarations))


def test_a_users_chain_runs_the_built_in_kernel_and_a_second_order_one_is_cubic():
    plan = ht.Model([Chain], 4).plan(ht.Corpus.from_nested(["a", "b"]))
    assert isinstance(make_solver(plan.storeys[0].layer, 0), ChainSolver)
    assert wire(ht.zoo.SecondOrder(), 10).next_carry.size == 10**3 + 10**2 + 10


def test_a_users_block_goes_through_the_commands(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "my_blocks.py").write_text("import hiertopics as ht\n" + inspect.getsource(Chain))
    (tmp_path / "data.json").write_text(json.dumps([["a", "b", "a"], ["b"]]))
    block = ["--block", "my_blocks:Chain"]
    assert main(["fit", "data.json", "--model=I-det,mine", "--states=2", *block, "--out=out"]) == 0
    assert "the rule mine" in (tmp_path / "out/report.html").read_text()
    assert main(["apply", "out", "data.json", *block]) == 0
    assert main(["report", "out"]) == 2
    assert "unknown assumption 'mine'" in capsys.readouterr().err
    with pytest.raises(ht.InputError, match="block mine has other rows"):
        ht.load("out", blocks=[ht.zoo.Sticky(name="mine")])


@pytest.fixture(scope="module")
def sample():
    return ht.Model("N-dep, P-det", 3, alpha=5, beta=0.1).sample([100, 25], 40, 0, LEVELS)


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 0, 1)])
def test_anchors_number_the_states(sample, order, tmp_path):
    emissions = sample.parameters.emissions["word"]
    own = (emissions - emissions.mean(axis=0)).argmax(axis=1).tolist()
    model = ht.Model("N-dep, P-det", 3, anchors={order[k]: [own[k]] for k in (0, 1)})
    model.fit(sample.corpus).save(tmp_path / "fit")
    fit = ht.load(tmp_path / "fit")
    assert fit.model == model
    assert np.array_equal(fit.decode("doc"), np.take(order, sample.states["doc"]))


def test_known_states_stay_and_teach_the_rest(sample):
    truth = (sample.states["doc"] + 1) % 3
    known = {int(np.argmax(truth == state)): state for state in range(3)} | {
        99: (truth[99] + 1) % 3
    }
    fit = ht.Model("N-dep, P-det", 3).fit(sample.corpus.with_states("doc", known))
    assert np.array_equal(fit.decode("doc")[:99], truth[:99])
    assert fit.marginals("doc")[99, known[99]] == pytest.approx(1)


def test_with_every_state_known_the_bound_is_the_joint_probability():
    corpus = ht.Corpus.from_nested(["a", "b", "a"]).with_states(0, {0: 0, 1: 1, 2: 0})
    fit = ht.Model("N-dep", 2, alpha=1, beta=1).fit(corpus)
    states, symbols = 1 / 2 * 1 / 3 * 2 / 4, 1 / 2 * 1 / 2 * 2 / 3
    assert fit.elbo == pytest.approx(np.log(states * symbols), abs=1e-5)


@pytest.mark.parametrize(
    ("model", "known", "cause"),
    [
        (ht.Model("N-dep, P-det", 2, anchors={0: ["z"]}), {}, "anchor 'z'"),
        (ht.Model("N-dep, P-det", 2, anchors={2: ["a"]}), {}, "state 2"),
        (ht.Model("N-dep, P-det", 2), {0: 2}, "block N-dep the states are 0 to 1"),
        (ht.Model("N-dep, P-det", 2), {0: 0, 1: 1}, "different ones"),
        (ht.Model("I-det, P-det"), {0: 0}, "no hidden states"),
        (ht.Model("I-det, left-to-right", 2), {0: 1}, "left-to-right"),
    ],
)
def test_impossible_seeds_name_their_cause(model, known, cause):
    with pytest.raises(ht.InputError, match=cause):
        model.fit(ht.Corpus.from_nested([["a", "b"]]).with_states(1, known))


def test_no_amount_of_data_overrules_a_known_state():
    corpus = ht.Corpus.from_texts(["oil " * 30_000, "tea " * 30_000], ["doc", "word"])
    fit = ht.zoo.mixture(2, 2).fit(corpus.with_states("doc", {0: 0, 1: 1}), starts=1)
    assert fit.transform(corpus.with_states("word", {0: 1})).decode("doc").tolist() == [1, 1]
