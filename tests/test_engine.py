"""The DP, run on vectors as typed, against enumeration."""

import numpy as np
import pytest
from enumeration import Enumeration
from numpy.testing import assert_allclose
from scipy.special import log_softmax
from trees import LEAVES_ONLY, NAMES, OUTSIDE_BLOCKS, VECTORS, WITH_GAPS, random_tree

import hiertopics as ht
from hiertopics.blocks.builtin import parse_vector
from hiertopics.inference.plan import Plan
from hiertopics.inference.posterior import Posterior

TOLERANCES = [2e-5, 1e-10, 1e-10]  # for float32, float64 and logs


def random_weights(plan, rng, spread):
    """Log weights that sum to less than one, as E[log theta] does, and normalised tables."""

    def draw(shape, allowed=True):
        return log_softmax(np.where(allowed, spread * rng.normal(size=shape), -np.inf), axis=-1)

    shapes = {d: (plan.table_shape(d), wiring.prior > 0) for d, wiring in plan.wirings.items()}
    tables = {d: draw(*shapes[d]) - rng.random(shapes[d][0]) for d in shapes}
    emissions = {
        d: draw((1, plan.wirings[plan.sources[d]].states, len(plan.corpus.vocabulary(d))))
        for d in plan.emitted
    }
    return tables, emissions, {d: draw(*shapes[d]) for d in shapes}


def check(corpus, names, states, precision=0, seed=0, spread=1.0, queries=True):
    plan = Plan(corpus, parse_vector(names, OUTSIDE_BLOCKS), states, precision)
    weights = random_weights(plan, np.random.default_rng(seed), spread)
    labels = {d: wiring.row_labels for d, wiring in plan.wirings.items()}
    truth = Enumeration(corpus, names, states, labels)
    truth.weigh(*weights)
    close = {"atol": TOLERANCES[precision] * spread, "rtol": 0}

    found = [stack.expect(*weights[:2]) for stack in plan.stacks]
    assert_allclose(sum(part.log_normaliser for part in found), truth.log_normaliser, **close)
    tables = {d: counts for part in found for d, counts in part.tables.items()}
    emissions = {d: counts for part in found for d, counts in part.emissions.items()}
    for d, counts in truth.table_counts.items():
        assert_allclose(tables.get(d, 0 * counts), counts, **close)
    for d, counts in truth.emission_counts.items():
        assert_allclose(emissions[d], counts, **close)
    if not queries:
        return plan

    posterior = Posterior(plan, *weights)
    for d in truth.drawn_levels:
        assert_allclose(posterior.marginals(d), truth.marginals(d), **close)
        nodes = np.arange(len(corpus.tree[d]))[::-1]
        if len(nodes):
            expected = truth.joint_marginals(d)[nodes]
            assert_allclose(posterior.joint_marginals(d, nodes), expected, **close)
    best = truth.assignment_number({d: posterior.decode(d) for d in truth.drawn_levels})
    assert_allclose(truth.live_score[best], truth.live_score.max(), **close)
    for node in set(truth.drawn) - truth.live:
        table, row, state = (part[best] for part in truth.entry(node))
        assert state == weights[2][node[0]][table, row].argmax()
    return plan


@pytest.mark.parametrize("data", [LEAVES_ONLY, WITH_GAPS], ids=["leaves only", "with gaps"])
def test_every_three_level_vector_matches_enumeration(data):
    corpus = ht.Corpus.from_nested(data)
    for seed, names in enumerate(VECTORS):
        check(corpus, names, (2, 3, 2), seed=seed)


@pytest.mark.parametrize("precision", [1, 2], ids=["float64", "logs"])
def test_wider_arithmetic_matches_enumeration_to_ten_digits(precision):
    corpus = ht.Corpus.from_nested(WITH_GAPS)
    for seed, names in enumerate(VECTORS):
        check(corpus, names, (2, 3, 2), precision, seed, queries=False)


@pytest.mark.parametrize("seed", range(12))
def test_random_trees_and_vectors_match_enumeration(seed):
    rng = np.random.default_rng(seed)
    depth = 1 + seed % 5
    corpus = random_tree(rng, depth, most_nodes=10)
    states = rng.integers(1, 4, depth).tolist()
    choices = NAMES + [block.name for block in OUTSIDE_BLOCKS]
    for _ in range(2):
        check(corpus, rng.choice(choices, depth).tolist(), states, seed=seed)


@pytest.mark.parametrize("block", OUTSIDE_BLOCKS, ids=repr)
def test_blocks_from_outside_match_enumeration(block):
    corpus = ht.Corpus.from_nested([["a", "b", None, "a", "c"], ["c", "a", None]])
    check(corpus, ["S-dep", block.name], (2, 3))
    check(corpus, [block.name, "P-dep"], (3, 2))


@pytest.mark.parametrize("names", [["S-dep", "B-dep", "B-dep"], ["I-det", "N-dep", "P-dep"]])
def test_marginals_under_normalised_tables_match_enumeration(names):
    corpus, states = ht.Corpus.from_nested(WITH_GAPS), (2, 3, 2)
    plan = Plan(corpus, parse_vector(names), states)
    _, emissions, tables = random_weights(plan, np.random.default_rng(0), 1.0)
    truth = Enumeration(corpus, names, states, {d: w.row_labels for d, w in plan.wirings.items()})
    truth.weigh(tables, emissions, tables)
    posterior = Posterior(plan, tables, emissions, tables)
    for level in truth.drawn_levels:
        assert_allclose(posterior.marginals(level), truth.marginals(level), atol=TOLERANCES[0])


def test_weights_beyond_a_float_move_layers_to_wider_arithmetic():
    corpus, reached = ht.Corpus.from_nested(LEAVES_ONLY), set()
    for seed, spread in enumerate([40, 40, 40, 600, 600, 600]):
        for names in (["S-dep", "B-dep", "P-dep"], ["N-dep", "P-dep", "B-dep"]):
            plan = check(corpus, names, (2, 3, 2), seed=seed, spread=spread, queries=False)
            reached |= set(plan.stacks[0].precisions.values())
    assert reached == {0, 1, 2}
