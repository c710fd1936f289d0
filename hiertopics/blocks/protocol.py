"""A block declares how a level's states depend on each other. It computes nothing."""

import zlib
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from numbers import Real
from typing import Any, Literal

import numpy as np
from jaxtyping import Float, Int

from hiertopics.errors import InputError

MAX_CARRIES, MAX_MOVES = 100_000, 1_100_000


class Block:
    """One assumption about a level. The defaults draw every node from one shared row.

    Siblings are drawn from the eldest on, and each hands a *carry* to the next. The carry picks
    the Dirichlet row that a state is drawn from. Carries and rows are any hashable values, and
    the eldest sibling's carry is None.
    """

    name: str
    #: The state that a node has and its children see: drawn, its parent's, or its own identity.
    state: Literal["drawn", "parent", "identity"] = "drawn"
    #: Whether every parent state has its own set of rows.
    reads_parent: bool = False

    def next_carry(self, carry: Any, state: int) -> Hashable:
        """What a node hands to its next sibling, given what it was handed and its state."""
        return None

    def row(self, carry: Any) -> Hashable:
        """The row that a node with this carry draws from. Carries may share one."""
        return carry

    def allows(self, row: Any, state: int) -> bool:
        """Whether the row can give this state."""
        return True

    def prior(self, row: Any, state: int) -> float:
        """The row's Dirichlet prior for this state, as a multiple of the level's alpha."""
        return 1.0

    @property
    def is_chain(self) -> bool:
        """Whether the order of siblings matters to it."""
        return self.state == "drawn" and type(self).next_carry is not Block.next_carry

    def __eq__(self, other: object) -> bool:
        return type(self) is type(other) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash(self.name)

    def __repr__(self) -> str:
        return self.name


@dataclass(frozen=True, eq=False)
class Wiring:
    """A block's declarations for a number of states, as arrays.

    Carries and rows are numbered in order if the carries are integers, and otherwise as they are
    first reached. The eldest sibling's come last.
    """

    next_carry: Int[np.ndarray, "carries states"]
    row: Int[np.ndarray, " carries"]
    prior: Float[np.ndarray, "rows states"]  # multiples of alpha; 0 where a state is not allowed
    row_labels: tuple[Hashable, ...]  # as the block gave them

    @property
    def states(self) -> int:
        return self.prior.shape[1]

    @property
    def has_carry(self) -> bool:
        return len(self.row) > 1

    @property
    def digest(self) -> int:
        """Saved files keep it, to tell whether a block has changed."""
        arrays = self.next_carry.astype("<i4"), self.row.astype("<i4"), self.prior.astype("<f4")
        return zlib.crc32(b"".join(array.tobytes() for array in arrays))

    @cached_property
    def carry_is_state(self) -> bool:
        """Whether this is a first-order chain with a row per state and a start row."""
        return np.array_equal(self.row, np.arange(self.states + 1)) and bool(
            np.all((self.next_carry == np.arange(self.states)) | (self.prior == 0))
        )

    def remembering_elder(self) -> tuple["Wiring", Int[np.ndarray, " carries"]]:
        """The same chain with the elder sibling's state in its carry, and that state per carry.

        The eldest sibling's elder is numbered `states`.
        """
        start = len(self.row) - 1, self.states
        pairs, next_pair = _explore(
            start, self.states, lambda pair, state: (self.next_carry[pair[0], state], state)
        )
        carry, elder = np.array(pairs).T
        return Wiring(next_pair, self.row[carry], self.prior, self.row_labels), elder


@lru_cache(256)
def wire(block: Block, states: int) -> Wiring:
    """Follow a block's declarations from the eldest sibling to every carry they can reach."""

    def ask(method: str, *arguments: Any) -> Any:
        try:
            answer = getattr(block, method)(*arguments)
        except Exception as error:
            raise InputError(f"{method}({repr([*arguments])[1:-1]}) raised {error!r}") from error
        if method == "allows" and not isinstance(answer, bool | np.bool_):
            raise InputError(f"allows{arguments} gave {answer!r}, and not True or False")
        if method != "prior" and not _is_hashable(answer):
            raise InputError(f"{method} gave {answer!r}, which is not hashable; use tuples")
        return answer

    def advance(carry: Hashable, state: int) -> Hashable:
        return ask("next_carry", carry, state) if ask("allows", ask("row", carry), state) else None

    def prior(row: Hashable, state: int) -> float:
        if not ask("allows", row, state):
            return 0.0
        if np.ndim(weight := ask("prior", row, state)) or not (
            isinstance(weight, Real) and 0 < float(weight) < np.inf
        ):
            found = f"has the shape {np.shape(weight)}" if np.ndim(weight) else f"is {weight!r}"
            raise InputError(
                f"the prior of row {row!r} for state {state} {found}; give one number above 0"
            )
        return float(weight)

    try:
        carries, next_carry = _explore(None, states, advance)
        if all(isinstance(carry, int) for carry in carries[:-1]):
            carries, next_carry = _explore(None, states, advance, sorted(carries[:-1]))
        start_row = block.row(None)
        rows = [*dict.fromkeys(row for row in map(block.row, carries) if row != start_row)]
        numbers = {row: number for number, row in enumerate([*rows, start_row])}
        priors = np.array([[prior(row, state) for state in range(states)] for row in numbers])
        for row, number in numbers.items():
            if not priors[number].any():
                raise InputError(f"row {row!r} allows no state")
    except InputError as error:
        raise InputError(f"block {block.name} with {states} states: {error}") from error.__cause__
    row_numbers = np.array([numbers[block.row(carry)] for carry in carries], np.int32)
    return Wiring(next_carry, row_numbers, priors.astype(np.float64), tuple(numbers))


def identity(block: Block) -> str:
    """Changes if the block's declarations do."""
    try:
        return f"{block.name} {wire(block, 3).digest}"
    except InputError:
        return block.name


def _is_hashable(value: object) -> bool:
    return (
        all(map(_is_hashable, value)) if isinstance(value, tuple) else isinstance(value, Hashable)
    )


def _explore(
    start: Hashable, states: int, advance: Callable[[Any, int], Hashable], known: Sequence[Any] = ()
) -> tuple[list[Any], Int[np.ndarray, "carries states"]]:
    """Every carry that `advance` reaches, with `start` last, and the moves between them."""
    carries, moves = [start, *known], []
    numbers = {carry: number for number, carry in enumerate(carries, start=-1)}
    for carry in carries:  # grows as new carries turn up
        for state in range(states):
            if (reached := advance(carry, state)) not in numbers:
                numbers[reached] = len(carries) - 1
                carries.append(reached)
            moves.append(numbers[reached])
        if len(carries) > MAX_CARRIES or len(carries) * states > MAX_MOVES:
            raise InputError(
                f"it has {len(carries):,} different carries or more. The limits are "
                f"{MAX_CARRIES:,} carries, and {MAX_MOVES:,} for carries x states"
            )
    table = np.array(moves, np.int32).reshape(len(carries), states) % len(carries)
    return [*carries[1:], start], np.roll(table, -1, axis=0)
