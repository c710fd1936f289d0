"""Four more chains, written as a user would write them. They join a search when asked for."""

from dataclasses import dataclass

from hiertopics.blocks.protocol import Block


@dataclass(frozen=True, repr=False)
class Sticky(Block):
    """A chain whose prior expects a state to last, as in Fox et al. (2008).

    Staying has `weight` times the prior of moving to another state.
    """

    weight: float = 50.0
    name: str = "sticky"

    def next_carry(self, carry: int | None, state: int) -> int:
        return state

    def prior(self, row: int | None, state: int) -> float:
        return self.weight if state == row else 1.0


@dataclass(frozen=True, repr=False)
class SecondOrder(Block):
    """A node's state is drawn given those of its two elder siblings."""

    name: str = "second-order"

    def next_carry(self, carry: tuple[int, ...] | None, state: int) -> tuple[int, ...]:
        return (*(carry or ())[-1:], state)


@dataclass(frozen=True, repr=False)
class LeftToRight(Sticky):
    """Sections in a fixed order: siblings start in state 0, and stay or go on to the next."""

    weight: float = 8.0
    name: str = "left-to-right"

    def allows(self, row: int | None, state: int) -> bool:
        return state == 0 if row is None else state in (row, row + 1)


@dataclass(frozen=True, repr=False)
class Durations(Block):
    """A semi-Markov chain: what comes next depends on how long the state has run.

    Each state so has its own distribution of durations up to `longest`, and a geometric tail.
    """

    longest: int = 4
    name: str = "durations"

    def next_carry(self, carry: tuple[int, int] | None, state: int) -> tuple[int, int]:
        so_far = carry[1] if carry and carry[0] == state else 0
        return state, min(so_far + 1, self.longest)

    def prior(self, row: tuple[int, int] | None, state: int) -> float:
        return 3.0 if row and row[0] == state else 1.0


CHAINS = Sticky(), SecondOrder(), LeftToRight(), Durations()
