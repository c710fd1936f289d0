"""Declarations, and which vectors are the same model."""

import itertools

import numpy as np
import pytest
from trees import LeftToRight, SecondOrder

import hiertopics as ht
from hiertopics.blocks.builtin import BUILTIN, parse_vector
from hiertopics.blocks.names import common_name, spelled
from hiertopics.blocks.protocol import wire
from hiertopics.blocks.structure import Structures
from hiertopics.inference.engine.chain import ChainSolver
from hiertopics.inference.engine.stack import make_solver

THREE_LEVELS = Structures(BUILTIN, [False, False, True])


@pytest.mark.parametrize(("depth", "models"), [(1, 4), (2, 13), (3, 40), (4, 121)])
def test_number_of_distinct_models(depth, models):
    assert len(Structures(BUILTIN, [False] * (depth - 1) + [True]).all()) == models


def test_inner_symbols_make_more_models_distinct():
    structures = Structures(BUILTIN, [True, False, True])
    first, second = (parse_vector([top, "I-det", "S-dep"]) for top in ("N-dep", "S-dep"))
    assert THREE_LEVELS.reduce(first) == THREE_LEVELS.reduce(second)
    assert structures.reduce(first) != structures.reduce(second)


def test_neighbours_are_the_models_one_change_from_any_spelling():
    expected = {model: set() for model in THREE_LEVELS.all()}
    for vector in itertools.product(BUILTIN, repeat=3):
        for level, block in itertools.product(range(3), BUILTIN):
            changed = (*vector[:level], block, *vector[level + 1 :])
            expected[THREE_LEVELS.reduce(vector)].add(THREE_LEVELS.reduce(changed))
    for model, near in expected.items():
        assert set(THREE_LEVELS.neighbours(model)) == near - {model}


@pytest.mark.parametrize(
    ("vector", "name"),
    [
        ("N-dep, P-det, P-det", "doc mixture"),
        ("I-det, N-dep, P-det", "sentence mixture"),
        ("I-det, P-det, P-dep", "doc LDA"),
        ("I-det, I-det, P-dep", "sentence LDA"),
        ("S-dep, P-det, P-det", "doc HMM"),
        ("I-det, S-dep, P-det", "sentence HMM"),
        ("I-det, I-det, S-dep", "word HMM"),
        ("S-dep, P-det, P-dep", "doc HMM + word mixture"),
        ("I-det, S-dep, P-dep", "sentence HMM + word mixture"),
        ("I-det, B-dep, P-det", "doc LDA + sentence HMM"),
        ("I-det, P-det, B-dep", "doc LDA + word HMM"),
        ("I-det, B-dep, P-dep", "doc LDA + sentence HMM + word mixture"),
        ("I-det, P-det, P-det", "doc Dirichlet-multinomial"),
        ("P-det, P-det, P-det", "one state"),
    ],
)
def test_the_papers_models_keep_their_spelling_and_name(vector, name):
    reduced = THREE_LEVELS.reduce(parse_vector(vector))
    assert spelled(reduced) == vector
    assert common_name(reduced, ["doc", "sentence", "word"], [False, False, True]) == name


def test_a_second_order_chain_has_a_row_per_pair():
    wiring = wire(SecondOrder(), 4)
    assert wiring.next_carry.shape == (1 + 4 + 16, 4)
    assert wiring.row_labels[wiring.next_carry[wiring.row_labels.index((2, 3)), 1]] == (3, 1)


class RightToLeft(LeftToRight):
    def allows(self, row, state):
        return state == 3 if row is None else state in (row, row - 1)


@pytest.mark.parametrize("block", [LeftToRight, RightToLeft])
def test_the_fast_path_follows_declarations(block):
    plan = ht.Model([block], 4).plan(ht.Corpus.from_nested(["a", "b"]))
    assert isinstance(make_solver(plan.storeys[0].layer, precision=0), ChainSolver)


def test_rows_can_be_shared_and_weighted():
    class Sticky(ht.Block):
        name = "sticky"

        def next_carry(self, carry, state):
            return state

        def row(self, carry):
            return None if carry is None else carry // 2

        def prior(self, row, state):
            return 5 if row == state // 2 else 1

    wiring = wire(Sticky(), 4)
    assert wiring.row.tolist() == [0, 0, 1, 1, 2]
    assert np.array_equal(wiring.prior, [[5, 5, 1, 1], [1, 1, 5, 5], [1, 1, 1, 1]])


@pytest.mark.parametrize(
    ("method", "behaviour", "cause"),
    [
        ("allows", lambda self, row, state: False, "allows no state"),
        ("prior", lambda self, row, state: -1, "prior of row"),
        ("next_carry", lambda self, carry, state: (carry or 0) + 1, "different carries"),
    ],
)
def test_a_broken_block_is_named(method, behaviour, cause):
    block = type("Broken", (ht.Block,), {"name": "broken", method: behaviour})
    with pytest.raises(ht.InputError, match=f"block broken.*{cause}"):
        ht.Model([block], 2).fit(ht.Corpus.from_nested(["a"]))
