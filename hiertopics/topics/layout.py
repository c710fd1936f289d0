"""Which levels of a corpus are the documents, and the units that get one topic each."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from jaxtyping import Int

from hiertopics.blocks.builtin import I_DET, P_DEP, P_DET
from hiertopics.data.alignment import NewData, align
from hiertopics.data.corpus import Corpus
from hiertopics.data.level import MISSING
from hiertopics.errors import InputError
from hiertopics.gibbs.units import Units, symbols_beneath
from hiertopics.inference.model import Model


@dataclass(frozen=True, eq=False)
class Layout:
    corpus: Corpus
    document: int
    unit: int

    @classmethod
    def of(cls, corpus: Corpus, document: str | int, unit: str | int) -> "Layout":
        layout, names = cls(corpus, corpus.number(document), corpus.number(unit)), corpus.levels
        if layout.document >= layout.unit:
            raise InputError(
                "documents must lie above the nodes that get a topic, and "
                f"{names[layout.document]!r} is not above {names[layout.unit]!r}"
            )
        if not corpus.vocabulary():
            raise InputError(f"topics are made of leaves, and no {names[-1]} has a symbol")
        if any(level.known is not None for level in corpus.tree):
            raise InputError("the sampler cannot keep states fixed; fit a Model instead")
        return layout

    @cached_property
    def rows(self) -> Int[np.ndarray, " units"]:
        """The nodes that are sampled: those with some symbol at or beneath them."""
        return np.flatnonzero(symbols_beneath(self.corpus, self.unit))

    @cached_property
    def units(self) -> Units:
        return Units.of(self.corpus, self.document, self.unit)

    def as_model(self, topics: int) -> Model:
        """The same model as a vector of blocks."""
        vector = [I_DET if n <= self.document else P_DET for n in range(len(self.corpus.levels))]
        return Model([*vector[: self.unit], P_DEP, *vector[self.unit + 1 :]], topics)


def align_leaves(new: NewData, known: Corpus) -> tuple[Corpus, dict[str, int]]:
    """`align`, without the symbols of inner nodes, which the sampler does not read."""
    new = _leaf_symbols_only(new) if isinstance(new, Corpus) else new
    return align(new, _leaf_symbols_only(known))


def _leaf_symbols_only(corpus: Corpus) -> Corpus:
    inner = (
        replace(level, symbols=np.full_like(level.symbols, MISSING), vocabulary=())
        for level in corpus.tree[:-1]
    )
    return replace(corpus, tree=(*inner, corpus.tree[-1]))
