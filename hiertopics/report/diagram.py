"""A model as a picture: three siblings per level, and what each one's state depends on."""

from collections.abc import Sequence

from matplotlib.axes import Axes

from hiertopics.blocks.protocol import Block
from hiertopics.errors import printable
from hiertopics.inference.model import Model
from hiertopics.report.figure import ACCENT, FAINT, INK, Plot, canvas, styled
from hiertopics.report.view import Result, View
from hiertopics.selection.result import SearchResult

Point = tuple[float, float]
_SIBLINGS = (0, 1, 2)
_MARKS = {"drawn": ("o", ACCENT), "identity": ("s", INK), "parent": ("o", FAINT)}


@styled
def structure(result: Result | Model) -> Plot:
    """The dependencies of a model, a fit, or a search's winner."""
    if isinstance(result, Model):
        blocks = result.blocks
        levels = [f"level {number}" for number in range(1, len(blocks) + 1)]
        return _drawn(blocks, levels, {}, [False] * (len(blocks) - 1) + [True])
    view = View.of(result.best if isinstance(result, SearchResult) else result)
    states = {level: wiring.states for level, wiring in view.plan.wirings.items()}
    return _drawn(view.model.blocks, view.fit.corpus.levels, states, view.fit.corpus.has_symbols)


def _drawn(
    blocks: Sequence[Block], levels: Sequence[str], states: dict[int, int], emits: Sequence[bool]
) -> Plot:
    plot, axes = canvas(6.4, 0.8 * len(blocks) + 0.4)
    for level, (name, block) in enumerate(zip(levels, blocks, strict=True)):
        marker, colour = _MARKS[block.state]
        axes.plot(_SIBLINGS, [level] * 3, marker, ms=17, mew=2, mfc="white", mec=colour)
        for place in _SIBLINGS:
            if level:
                is_read = block.reads_parent or block.state == "parent"
                _link(axes, (1, level - 1), (place, level), colour if is_read else None)
            if place and block.is_chain:
                _link(axes, (place - 1, level), (place, level), ACCENT)
            if emits[level]:
                axes.plot([place, place + 0.25], [level, level + 0.45], color=INK, lw=1, zorder=0)
                axes.plot(place + 0.25, level + 0.45, "o", ms=8, color=INK)
        axes.text(-0.45, level, printable(name), ha="right", va="center", weight="bold", size=11)
        caption = printable(block.name) + (f", {states[level]} states" if level in states else "")
        axes.text(2.6, level, f"{caption}\n{_meaning(block)}", va="center", color=INK)
    axes.set(xlim=(-1.4, 5.4), ylim=(len(blocks) - 0.3, -0.4))
    axes.set_axis_off()
    return plot


def _link(axes: Axes, start: Point, end: Point, colour: str | None) -> None:
    """Without a colour, it only shows who contains whom."""
    style = (
        {"arrowstyle": "-|>", "color": colour}
        if colour
        else {"arrowstyle": "-", "color": FAINT, "ls": ":"}
    )
    axes.annotate("", end, start, arrowprops={"shrinkA": 11, "shrinkB": 11, **style})


def _meaning(block: Block) -> str:
    if block.state != "drawn":
        return "each is its own" if block.state == "identity" else "has its parent's state"
    given = ["its parent"] * block.reads_parent + ["what came before"] * block.is_chain
    return f"drawn given {' and '.join(given)}" if given else "drawn freely"
