"""What a vector of blocks is commonly called."""

from collections.abc import Sequence

from hiertopics.blocks.builtin import BUILTIN
from hiertopics.blocks.protocol import Block
from hiertopics.blocks.structure import ROOT, state_sources


def spelled(vector: Sequence[Block]) -> str:
    return ", ".join(block.name for block in vector)


def common_name(vector: Sequence[Block], levels: Sequence[str], has_symbols: Sequence[bool]) -> str:
    """A name for a reduced vector, such as "article LDA + word HMM", or "" where it has none.

    As in Ishihata and Iwata (2014), LDA is named for the level that owns the proportions, and
    mixtures and chains for the level that is drawn.
    """
    if not set(vector) <= set(BUILTIN):
        return ""
    sources, parts = state_sources(vector), []
    for level, block in enumerate(vector):
        source, above = sources[level], sources[level - 1] if level else ROOT
        if block.state == "drawn":
            owned = block.reads_parent and above != ROOT and vector[above].state == "identity"
            if owned:
                parts.append(f"{levels[above]} LDA")
            if block.is_chain and block.reads_parent and not owned:
                return ""
            if block.is_chain:
                parts.append(f"{levels[level]} HMM")
            elif not owned or level < len(vector) - 1:
                parts.append(f"{levels[level]} mixture")
        elif has_symbols[level] and source == ROOT:
            parts.append("one state")
        elif has_symbols[level] and vector[source].state == "identity":
            parts.append(f"{levels[source]} Dirichlet-multinomial")
    return " + ".join(dict.fromkeys(parts))
