"""What a reduced vector says about a corpus, in plain words."""

from collections.abc import Sequence

from hiertopics.blocks.builtin import BUILTIN
from hiertopics.blocks.protocol import Block
from hiertopics.blocks.structure import ROOT, state_sources


def in_plain_words(
    vector: Sequence[Block],
    levels: Sequence[str],
    has_symbols: Sequence[bool],
    states: Sequence[int],
    is_tested: bool = True,
) -> list[str]:
    """A sentence for each level that draws states or has symbols. `states` is per drawn level.

    Only a vector that `is_tested` against others says what matters.
    """
    sources, counts, sentences = state_sources(vector), iter(states), []
    for level, (name, block) in enumerate(zip(levels, vector, strict=True)):
        source = sources[level]
        if block.state == "drawn":
            depends = _dependence(vector, levels, level, is_tested)
            sentences.append(f"Each {name} is of one of {next(counts)} kinds{depends}.")
        elif has_symbols[level] and source == ROOT:
            sentences.append(f"Every {name} is drawn alike, wherever it stands.")
        elif has_symbols[level] and vector[source].state == "identity":
            sentences.append(
                f"Each {levels[source]} has a favourite {name} or several, which recur within it, "
                "but these fall into no shared kinds."
            )
        elif has_symbols[level]:
            sentences.append(f"Each {name} depends only on the kind of its {levels[source]}.")
    return sentences


def _dependence(vector: Sequence[Block], levels: Sequence[str], level: int, is_tested: bool) -> str:
    block, name = vector[level], levels[level]
    owner = state_sources(vector)[level - 1] if level and block.reads_parent else ROOT
    is_own = owner != ROOT and vector[owner].state == "identity"
    if block not in BUILTIN:
        return f", drawn by the rule {block.name}"
    if block.is_chain:
        subject = "Order matters: its" if is_tested else "Its"
        order = f". {subject} kind depends on that of the {name} before it"
        if owner == ROOT:
            return order
        return order + (
            f", in a way that each {levels[owner]} has for itself"
            if is_own
            else f", and on the kind of its {levels[owner]}"
        )
    if owner == ROOT:
        return ", whatever its neighbours are"
    if is_own:
        return f", and each {levels[owner]} has its own mix of them"
    return f", and the kind of its {levels[owner]} sets the mix"
