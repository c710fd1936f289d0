"""Named models, and further blocks.

The twelve named ones are for documents of sentences of words, from Table 2 of Ishihata and Iwata
(2014). Each takes the `states`, and any other setting of `Model`.
"""

from collections.abc import Sequence
from typing import Any

from hiertopics.blocks.chains import Durations, LeftToRight, SecondOrder, Sticky
from hiertopics.data.corpus import Corpus
from hiertopics.data.level import level_names, level_number
from hiertopics.errors import InputError
from hiertopics.inference.model import Model, States

__all__ = ["NAMED", "Durations", "LeftToRight", "SecondOrder", "Sticky", "hmm", "lda", "mixture"]
Levels = Corpus | Sequence[str] | int


def mixture(levels: Levels, states: States, level: str | int = 0, **settings: Any) -> Model:
    """Each node of `level` draws a state, which emits all beneath it (Nigam et al., 2000)."""
    return Model(_vector(levels, level, "N-dep"), states, **settings)


def lda(levels: Levels, states: States, level: str | int = 0, **settings: Any) -> Model:
    """Each node of `level` has a mix, from which each leaf draws a state (Blei et al., 2003)."""
    vector = _vector(levels, level, "I-det")
    if vector[-1] == "I-det":
        raise InputError("in LDA, the level that has a mix must lie above the leaves")
    return Model([*vector[:-1], "P-dep"], states, **settings)


def hmm(levels: Levels, states: States, level: str | int = -1, **settings: Any) -> Model:
    """The siblings of `level` are a Markov chain of states, which emit (Rabiner, 1989)."""
    return Model(_vector(levels, level, "S-dep"), states, **settings)


def _vector(levels: Levels, level: str | int, block: str) -> list[str]:
    """`levels` is a corpus, its levels' names or their number."""
    given = level_names(None, levels) if isinstance(levels, int) else levels
    names = given.levels if isinstance(given, Corpus) else given
    above = level_number(names, level)
    return [*["I-det"] * above, block, *["P-det"] * (len(names) - above - 1)]


def dMMM(states: States, **settings: Any) -> Model:
    """Each document draws a state, which emits all its words."""
    return Model("N-dep, P-det, P-det", states, **settings)


def sMMM(states: States, **settings: Any) -> Model:
    """Each sentence draws a state, which emits all its words."""
    return Model("I-det, N-dep, P-det", states, **settings)


def dLDA(states: States, **settings: Any) -> Model:
    """Each document has a mix of states, from which each word draws one."""
    return Model("I-det, P-det, P-dep", states, **settings)


def sLDA(states: States, **settings: Any) -> Model:
    """Each sentence has a mix of states, from which each word draws one."""
    return Model("I-det, I-det, P-dep", states, **settings)


def dHMM(states: States, **settings: Any) -> Model:
    """Each document draws a state given the last one's, which emits all its words."""
    return Model("S-dep, P-det, P-det", states, **settings)


def sHMM(states: States, **settings: Any) -> Model:
    """Each sentence draws a state given the last one's, which emits all its words."""
    return Model("I-det, S-dep, P-det", states, **settings)


def wHMM(states: States, **settings: Any) -> Model:
    """Each word draws a state given that of the word before it."""
    return Model("I-det, I-det, S-dep", states, **settings)


def dHMM_wMMM(states: States, **settings: Any) -> Model:
    """Documents are a chain. Each word draws a state from the mix of its document's."""
    return Model("S-dep, P-det, P-dep", states, **settings)


def sHMM_wMMM(states: States, **settings: Any) -> Model:
    """Sentences are a chain. Each word draws a state from the mix of its sentence's."""
    return Model("I-det, S-dep, P-dep", states, **settings)


def dLDA_sHMM(states: States, **settings: Any) -> Model:
    """Sentences are a chain, with transitions that each document has for itself."""
    return Model("I-det, B-dep, P-det", states, **settings)


def dLDA_wHMM(states: States, **settings: Any) -> Model:
    """Words are a chain, with transitions that each document has for itself."""
    return Model("I-det, P-det, B-dep", states, **settings)


def dLDA_sHMM_wMMM(states: States, **settings: Any) -> Model:
    """As dLDA_sHMM, but each word draws a state from the mix of its sentence's."""
    return Model("I-det, B-dep, P-dep", states, **settings)


#: The twelve, under their names in the paper.
NAMED = {
    make.__name__.replace("_", " + "): make
    for make in (
        *(dMMM, sMMM, dLDA, sLDA, dHMM, sHMM, wHMM),
        *(dHMM_wMMM, sHMM_wMMM, dLDA_sHMM, dLDA_wHMM, dLDA_sHMM_wMMM),
    )
}
