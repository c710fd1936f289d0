"""The six assumptions of Ishihata and Iwata (2014)."""

from collections.abc import Hashable, Iterable, Sequence

from hiertopics.blocks.chains import CHAINS
from hiertopics.blocks.protocol import Block
from hiertopics.errors import InputError

#: A block, its class, or the name of one that comes with the library.
type GivenBlock = Block | type[Block] | str


class IDet(Block):
    """A node's state is its own identity."""

    name = "I-det"
    state = "identity"


class PDet(Block):
    """A node has its parent's state."""

    name = "P-det"
    state = "parent"


class NDep(Block):
    """A node's state is drawn, and depends on nothing."""

    name = "N-dep"


class PDep(Block):
    """A node's state is drawn given its parent's."""

    name = "P-dep"
    reads_parent = True


class SDep(Block):
    """A node's state is drawn given its elder sibling's."""

    name = "S-dep"

    def next_carry(self, carry: int | None, state: int) -> int:
        return state


class BDep(SDep):
    """A node's state is drawn given both its parent's and its elder sibling's."""

    name = "B-dep"
    reads_parent = True


BUILTIN = I_DET, P_DET, N_DEP, P_DEP, S_DEP, B_DEP = IDet(), PDet(), NDep(), PDep(), SDep(), BDep()


def catalogue(extra: Iterable[GivenBlock] = ()) -> tuple[Block, ...]:
    """The six blocks and then the user's. Tables and saved files know a block by its name."""
    if isinstance(extra, str) or not isinstance(extra, Iterable):
        raise InputError("blocks must be a list, even of one block")
    blocks: dict[str, Block] = {block.name.lower(): block for block in BUILTIN}
    for block in map(_instance, extra):
        if blocks.setdefault(block.name.lower(), block) != block:
            raise InputError(f"two different blocks are named {block.name}; give each its own name")
    return tuple(blocks.values())


def parse_vector(
    vector: str | Sequence[GivenBlock], extra: Iterable[GivenBlock] = ()
) -> tuple[Block, ...]:
    """Turn "I-det, P-dep", or a list of names and blocks, into blocks."""
    items = vector.split(",") if isinstance(vector, str) else vector
    if not isinstance(items, Sequence):
        raise InputError(f'assumptions are given as in "I-det, P-dep" or as a list, not {vector!r}')
    known = catalogue([*extra, *(item for item in items if not isinstance(item, str))])
    return tuple(_instance(item, known) for item in items)


def _instance(given: GivenBlock, known: Sequence[Block] = BUILTIN) -> Block:
    if isinstance(given, str):
        by_name = {block.name.lower(): block for block in (*BUILTIN, *CHAINS, *known)}
        if given.strip().lower() not in by_name:
            names = ", ".join(block.name for block in by_name.values())
            raise InputError(
                f"unknown assumption {given.strip()!r}; choose from {names}, "
                "or supply your block with blocks= or --block"
            )
        return by_name[given.strip().lower()]
    block = given() if isinstance(given, type) and issubclass(given, Block) else given
    if not isinstance(block, Block) or not isinstance(getattr(block, "name", None), str):
        raise InputError(f"a block must be a Block that has a name, not a {type(block).__name__}")
    if not isinstance(block, Hashable):
        raise InputError(
            f"the block {block.name} must be hashable, as with @dataclass(frozen=True)"
        )
    return block
