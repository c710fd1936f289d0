"""Which vectors of blocks are the same model, and which models are neighbours."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from jaxtyping import Bool, Int

from hiertopics.blocks.builtin import B_DEP, I_DET, N_DEP, P_DEP, P_DET, S_DEP
from hiertopics.blocks.protocol import Block

Vector = tuple[Block, ...]
ROOT = -1
_WITHOUT_PARENT = {P_DEP: N_DEP, B_DEP: S_DEP}


def state_sources(vector: Sequence[Block]) -> tuple[int, ...]:
    """Per level, the level at which its state was drawn or its identity taken, or ROOT."""
    sources = [ROOT]
    for level, block in enumerate(vector):
        sources.append(sources[-1] if block.state == "parent" else level)
    return tuple(sources[1:])


class Structures:
    """The distinct models that some blocks make on levels with and without symbols.

    `allowed` lists each level's choice of blocks. A model counts if some spelling of it is allowed.
    """

    def __init__(
        self,
        blocks: Sequence[Block],
        has_symbols: Sequence[bool],
        allowed: Sequence[Sequence[Block]] | None = None,
    ) -> None:
        self._allowed = allowed or [blocks] * len(has_symbols)
        self._blocks, self._has_symbols = tuple(blocks), tuple(has_symbols)
        self._shape = (len(blocks),) * len(has_symbols)

    @property
    def start(self) -> Vector:
        """Where a search begins: every node has the root's one state, as far as allowed."""
        return self.reduce([P_DET if P_DET in own else own[0] for own in self._allowed])

    def reduce(self, vector: Sequence[Block]) -> Vector:
        """The one spelling that stands for all vectors of this model."""
        numbers = np.array([[self._blocks.index(block)] for block in vector])
        return self._vectors(self._reduce(numbers))[0]

    def all(self) -> list[Vector]:
        return self._vectors(np.unique(self._models[self._is_allowed]))

    def neighbours(self, vector: Sequence[Block]) -> list[Vector]:
        """The models that have a spelling one level away from a spelling of this one."""
        own = self._models[tuple(map(self._blocks.index, vector))]
        spellings = (self._models == own) & self._is_allowed
        near = np.zeros_like(spellings)
        for level in range(len(self._shape)):
            near |= spellings.any(axis=level, keepdims=True)
        return self._vectors(np.unique(self._models[near & ~spellings & self._is_allowed]))

    def alternatives(self, vector: Vector, level: int) -> list[Vector]:
        """The other models that one change at `level` makes of this spelling."""
        changed = ((*vector[:level], block, *vector[level + 1 :]) for block in self._allowed[level])
        return [other for other in dict.fromkeys(map(self.reduce, changed)) if other != vector]

    @cached_property
    def _is_allowed(self) -> Bool[np.ndarray, "*blocks"]:
        allowed = np.zeros(self._shape, bool)
        allowed[np.ix_(*([*map(self._blocks.index, own)] for own in self._allowed))] = True
        return allowed

    @cached_property
    def _models(self) -> Int[np.ndarray, "*blocks"]:
        """The model of every vector, with an axis per level."""
        vectors = np.indices(self._shape, np.int8).reshape(len(self._shape), -1)
        return self._reduce(vectors).reshape(self._shape)

    def _reduce(self, vectors: Int[np.ndarray, "levels vectors"]) -> Int[np.ndarray, " vectors"]:
        number = self._blocks.index
        copies = np.array([block.state == "parent" for block in self._blocks])
        reads = copies | [block.reads_parent for block in self._blocks]
        orphaned = np.array([number(_WITHOUT_PARENT.get(block, block)) for block in self._blocks])
        vectors = vectors.copy()

        constant = np.ones(vectors.shape[1], bool)
        for blocks in vectors:  # a constant parent tells a level nothing
            blocks[constant] = orphaned[blocks[constant]]
            constant &= copies[blocks]

        read = np.zeros(vectors.shape[1], bool)
        for blocks, has_symbols in zip(vectors[::-1], self._has_symbols[::-1], strict=True):
            needed = read | has_symbols
            blocks[~needed] = number(I_DET)
            read = needed & reads[blocks]
        return np.ravel_multi_index(tuple(vectors), self._shape)

    def _vectors(self, models: Int[np.ndarray, " models"]) -> list[Vector]:
        numbers = np.transpose(np.unravel_index(models, self._shape))
        return [tuple(self._blocks[number] for number in vector) for vector in numbers]
