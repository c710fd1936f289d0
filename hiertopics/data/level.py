"""One level of a tree, as flat arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from jaxtyping import Int, Shaped

from hiertopics.errors import InputError

type Symbol = str | int
MISSING = -1
MAX_DEPTH = 8
_READ_AT_ONCE = 1 << 20
#: The most leaves that counts or a sampler may be asked to make.
MAX_NODES = 10**8


@dataclass(frozen=True, eq=False)
class Level:
    """The nodes of one level in the input's order, so siblings are adjacent."""

    parents: Int[np.ndarray, " nodes"]  # rows of the level above; the root is row 0
    symbols: Int[np.ndarray, " nodes"]  # positions in the vocabulary, or MISSING
    vocabulary: tuple[Symbol, ...] = ()
    ids: tuple[Symbol | None, ...] | None = None
    labels: tuple[str, ...] | None = None  # what to show for each symbol
    #: The user's other columns, and in "row" each node's first row of its table.
    columns: Mapping[str, Shaped[np.ndarray, " nodes"]] = field(default_factory=dict)
    is_ordered: bool = True  # whether the order of siblings means anything
    known: Int[np.ndarray, " nodes"] | None = None  # states that the user fixed, or MISSING

    def __post_init__(self) -> None:
        for array in (self.parents, self.symbols, *self.columns.values()):
            array.setflags(write=False)

    @classmethod
    def without_symbols(
        cls, parents: Int[np.ndarray, " nodes"], ids: tuple[Symbol | None, ...] | None = None
    ) -> "Level":
        return cls(parents, np.full(len(parents), MISSING, np.int32), ids=ids)

    def __len__(self) -> int:
        return len(self.parents)

    @cached_property
    def frequencies(self) -> Int[np.ndarray, " symbols"]:
        """How many nodes have each symbol."""
        counts = np.zeros(len(self.vocabulary) + 1, int)
        for first in range(0, len(self), _READ_AT_ONCE):  # a mapped level may not fit in memory
            counts += np.bincount(
                self.symbols[first : first + _READ_AT_ONCE] + 1, minlength=len(counts)
            )
        return counts[1:]

    @property
    def positions(self) -> Int[np.ndarray, " nodes"]:
        """Each node's place among its siblings, from 0."""
        return np.arange(len(self)) - np.searchsorted(self.parents, self.parents)

    def decoded(self) -> list[Symbol | None]:
        """Each node's symbol as the user gave it."""
        return np.array([*self.vocabulary, None], dtype=object)[self.symbols].tolist()


def codes_in(vocabulary: Sequence[Symbol], symbols: Sequence[Symbol]) -> Int[np.ndarray, " n+1"]:
    """Each symbol's place in `vocabulary`, or MISSING. An extra last entry keeps MISSING so."""
    places = {symbol: place for place, symbol in enumerate(vocabulary)}
    return np.array([*(places.get(symbol, MISSING) for symbol in symbols), MISSING], np.int32)


def level_names(names: Sequence[str] | None, depth: int) -> tuple[str, ...]:
    """Check the user's names for `depth` levels, or make some up."""
    if not 1 <= depth <= MAX_DEPTH:
        raise InputError(f"a corpus has 1 to {MAX_DEPTH} levels, not {depth}")
    if names is None:
        return tuple(f"level{number}" for number in range(1, depth + 1))
    if isinstance(names, str) or not all(isinstance(name, str) and name for name in names):
        raise InputError(f"levels must be a list of names, such as ['doc', 'word'], not {names!r}")
    if len(set(names)) < len(names):
        raise InputError(f"levels must have different names, not {list(names)}")
    if len(names) != depth:
        raise InputError(
            f"levels names {len(names)} levels ({', '.join(names)}), but the data has {depth}; "
            "name each one, from the outermost to the leaves"
        )
    return tuple(names)


def level_number(names: Sequence[str], level: str | int) -> int:
    """Find a level by its name, or by its position as in a list."""
    if isinstance(level, str) and level in names:
        return names.index(level)
    if isinstance(level, int | np.integer) and -len(names) <= level < len(names):
        return int(level) % len(names)
    raise InputError(f"there is no level {level!r}; the levels are {', '.join(names)}")
