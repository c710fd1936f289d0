"""Checks for a block of your own."""

import copy
import difflib
import itertools
from collections.abc import Hashable, Iterator, Sequence

import numpy as np
from jaxtyping import Float, Int
from scipy.stats import chi2

from hiertopics.blocks.builtin import catalogue, parse_vector
from hiertopics.blocks.protocol import Block, Wiring, wire
from hiertopics.data.corpus import Corpus
from hiertopics.errors import InputError
from hiertopics.inference.model import Model
from hiertopics.inference.posterior import Posterior

__all__ = ["check_block"]
_DECLARATIONS = ("next_carry", "row", "allows", "prior", "reads_parent", "state")
_SIBLINGS, _PARENT_STATES, _DRAWS = 5, 2, 4000


def check_block(block: Block | type[Block], states: Sequence[int] = (2, 3)) -> None:
    """Raise an `InputError` that says what is wrong with the block, if anything is.

    Its declarations are followed through every assignment of five siblings. The engine's
    normaliser, marginals, best assignment and samples must agree with that enumeration.
    """
    catalogue([block])
    (block,) = parse_vector([block])
    for problem in _problems(block, states):
        raise InputError(f"block {block.name}: {problem}")


def _problems(block: Block, states: Sequence[int]) -> Iterator[str]:
    for name in set(dir(block)) - set(dir(Block)) - {"name"}:
        for meant in difflib.get_close_matches(name, _DECLARATIONS, 1, cutoff=0.85):
            yield f"nothing reads {name}. Is it meant to be {meant}?"
    if block.state != "drawn" or not isinstance(block.reads_parent, bool):
        yield 'a block of your own has the state "drawn", and reads_parent is True or False'
    before = copy.deepcopy(vars(block))
    for count in states:
        wiring = wire(block, count)
        sequences = np.array([*itertools.product(range(count), repeat=_SIBLINGS)])
        rows = np.array([_rows_along(block, wiring, sequence) for sequence in sequences])
        if repr(vars(block)) != repr(before) or not np.array_equal(rows, _wired(wiring, sequences)):
            yield "its answers change from call to call. All that it remembers must be in the carry"
        if len(never := np.flatnonzero(~wiring.prior.any(axis=0))):
            yield f"with {count} states, no row that can be reached allows state {never[0]}"
        yield from _against_enumeration(block, wiring, sequences, rows)
        yield from _against_samples(block, wiring, sequences, rows)


def _rows_along(block: Block, wiring: Wiring, sequence: Int[np.ndarray, " siblings"]) -> list[int]:
    """The row that each sibling draws from, by the block itself. -1 from a forbidden state on."""
    carry: Hashable = None
    rows = []
    for state in sequence.tolist():
        row = block.row(carry)
        if row not in wiring.row_labels or not block.allows(row, state):
            break
        rows.append(wiring.row_labels.index(row))
        carry = block.next_carry(carry, state)
    return rows + [-1] * (len(sequence) - len(rows))


def _wired(wiring: Wiring, sequences: Int[np.ndarray, "n siblings"]) -> np.ndarray:
    """The same, by the arrays that the engine runs on."""
    carry, is_allowed, rows = np.full(len(sequences), -1), np.ones(len(sequences), bool), []
    for states in sequences.T:
        is_allowed = is_allowed & (wiring.prior[wiring.row[carry], states] > 0)
        rows.append(np.where(is_allowed, wiring.row[carry], -1))
        carry = wiring.next_carry[carry, states]
    return np.transpose(rows)


def _chances(
    tables: Float[np.ndarray, "tables rows states"], sequences: np.ndarray, rows: np.ndarray
) -> Float[np.ndarray, "tables sequences"]:
    return np.where(rows >= 0, tables[:, rows, sequences], 0).prod(axis=-1)


def _against_enumeration(
    block: Block, wiring: Wiring, sequences: np.ndarray, rows: np.ndarray
) -> Iterator[str]:
    rng, states = np.random.default_rng(0), wiring.states
    corpus = Corpus.from_nested([[*range(_SIBLINGS)]], ["parent", "sibling"])
    plan = Model(["N-dep", block], {"parent": _PARENT_STATES, "sibling": states}).plan(corpus)
    tables = (0.1 + rng.random(plan.table_shape(1))) * (wiring.prior > 0)
    emissions = rng.random((1, states, _SIBLINGS))
    weights = _chances(tables, sequences, rows) * emissions[0, sequences, range(_SIBLINGS)].prod(
        axis=1
    )
    if not weights.any():
        yield f"with {states} states, it allows no sequence of {_SIBLINGS} siblings"
    with np.errstate(divide="ignore"):
        logs = {0: np.zeros(plan.table_shape(0), np.float32), 1: np.log(tables, dtype=np.float32)}
    log_emissions = {1: np.log(emissions, dtype=np.float32)}
    posterior, chances = Posterior(plan, logs, log_emissions, logs), weights.sum(axis=0)
    marginals = np.array([np.bincount(own, chances, states) for own in sequences.T]) / chances.sum()
    for what, found, expected in [
        (
            "normaliser",
            plan.stacks[0].expect(logs, log_emissions).log_normaliser,
            np.log(chances.sum()),
        ),
        ("marginals", posterior.marginals(1), marginals),
        ("best assignment", posterior.decode(1), sequences[weights.max(axis=0).argmax()]),
    ]:
        if not np.allclose(np.asarray(found), expected, atol=1e-4):
            yield f"with {states} states, the {what} is {found}, but by enumeration {expected}"


def _against_samples(
    block: Block, wiring: Wiring, sequences: np.ndarray, rows: np.ndarray
) -> Iterator[str]:
    sample = Model(["P-det", block], wiring.states, alpha=5).sample([_DRAWS, _SIBLINGS], 2)
    tables = sample.parameters.tables["level2"].reshape(1, *wiring.prior.shape)
    expected = _DRAWS * _chances(tables, sequences, rows)[0]
    drawn = sample.states["level2"].reshape(_DRAWS, _SIBLINGS)
    seen = np.bincount(
        np.ravel_multi_index(drawn.T, [wiring.states] * _SIBLINGS), minlength=len(expected)
    )
    distance = np.sum((seen - expected) ** 2 / np.maximum(expected, 5))
    if seen[expected == 0].any() or chi2.sf(distance, len(expected)) < 1e-6:
        yield f"with {wiring.states} states, samples do not follow the enumerated probabilities"
