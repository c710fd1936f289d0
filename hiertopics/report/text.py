"""Results as plain text, for a terminal."""

import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING

import wcwidth

from hiertopics.blocks.builtin import catalogue
from hiertopics.blocks.names import common_name, spelled
from hiertopics.blocks.structure import Structures
from hiertopics.data.corpus import Corpus
from hiertopics.data.level import Symbol
from hiertopics.errors import printable
from hiertopics.inference.fit import Fit
from hiertopics.inference.variational import Key
from hiertopics.selection.result import FAILED, SearchResult
from hiertopics.selection.standings import TIE

if TYPE_CHECKING:
    from hiertopics.topics.phrase_fit import PhraseFit

_IDENTITIES_SHOWN = 5


def describe_corpus(corpus: Corpus) -> str:
    table = [
        [
            printable(name),
            f"{len(level):,}",
            _number(len(level.vocabulary) or None, ","),
            "yes" if level.is_ordered else "none declared",
        ]
        for name, level in zip(corpus.levels, corpus.tree, strict=True)
    ]
    lines = _aligned([["level", "nodes", "vocabulary", "order"], *table], "<>><")
    notes = (textwrap.fill(printable(note), 100, subsequent_indent="  ") for note in corpus.notes)
    return "\n".join([*lines, *notes])


def describe_search(result: SearchResult, rows: int, symbols: int) -> str:
    header = [
        "#",
        "vector",
        "name",
        "K",
        "ELBO",
        "gap",
        "spread",
        "held out",
        "iterations",
        "seconds",
        "note",
    ]
    table = [
        [
            str(rank),
            row.vector,
            printable(row.name),
            str(row.states or "-"),
            f"{row.elbo:,.1f}",
            f"{row.gap:,.1f}",
            _number(row.spread, ",.1f"),
            _number(row.held_out, ".3f"),
            str(row.iterations),
            f"{row.seconds:.1f}",
            printable(row.note),
        ]
        for rank, row in enumerate(result.rows, start=1)
        if rank <= rows or row.note.startswith(("best", FAILED))
    ]
    lines = [f"{len(result.rows)} models, ranked by ELBO in nats:", ""]
    lines += _aligned([header, *table], "><<>>>>>>><")
    if len(table) < len(result.rows):
        lines.append(f"... and {len(result.rows) - len(table)} more; --rows shows them")
    if sum(row.gap <= TIE for row in result.rows) > 1:
        lines += ["", f"Models within {TIE:g} nats are tied; the best has the fewest parameters."]
    worths = [
        [printable(level), assumption, _number(nats, "+.4f"), other and f"against {other}"]
        for level, assumption, other, nats in result.worths
    ]
    lines += [
        "",
        "What each level's assumption is worth, in nats per symbol:",
        *_aligned(worths, "<<><"),
    ]
    lines += ["", textwrap.fill(printable(result.finding), 100)]
    lines += ["", "Best: " + describe_fit(result.best, symbols)]
    if result.best_drawn is not result.best:
        lines += ["", "The best model draws no states: hidden states explain this data no better."]
        lines += ["Best with drawn states: " + describe_fit(result.best_drawn, symbols)]
    if result.best_unordered not in (None, result.best_drawn):
        assert result.best_unordered is not None
        lines += ["", "Best without a chain: " + describe_fit(result.best_unordered, symbols)]
    return "\n".join(lines)


def describe_fit(fit: Fit, symbols: int) -> str:
    lines = [title(fit), f"ELBO {fit.elbo:,.1f}"]
    if not fit.converged:
        lines[-1] += ", and still rising when the fit was stopped"
    for level in fit.beta:
        top = fit.top_symbols(symbols, level)
        by_state = level in fit.emissions
        shown = top if by_state else top[:_IDENTITIES_SHOWN]
        per = "state" if by_state else f"identity (the first {len(shown)} of {len(top):,})"
        lines += ["", f"Top {printable(level)} symbols per {per}:"]
        table = [[str(number), " ".join(map(_shown, row))] for number, row in enumerate(shown)]
        if by_state:
            rows = fit.state.rows[Key("emission", fit.corpus.number(level))]
            table = [
                row
                for row, counts in zip(table, rows.counts[0], strict=True)
                if counts.sum() >= 0.5
            ]
            if len(table) < len(top):
                lines.append(f"{len(table)} of {len(top)} states are used.")
        lines += _aligned(table, "><")
    return "\n".join(lines)


def describe_phrases(fit: PhraseFit, count: int) -> str:
    lines = [f"{len(fit.phrases):,} phrases of two or more words."]
    if not len(fit.phrases):
        lines = ["No sequence of words repeats enough to be a phrase, so topics show single words."]
    lines.append(f"{fit.model.topics} topics, log joint {fit.log_joint:,.1f}")
    if fit.agreement is not None:
        lines[-1] += f". The chains agree on {fit.agreement:.0%} of the word counts"
    listed = zip(fit.shares, fit.top_phrases(count), fit.top_words(count), strict=True)
    for topic, (share, phrases, words) in enumerate(listed):
        lines += ["", f"Topic {topic} ({share:.1%})"]
        if phrases:
            lines.append("  phrases: " + ", ".join(map(printable, phrases)))
        lines.append("  words:   " + " ".join(map(_shown, words)))
    return "\n".join(lines)


def title(fit: Fit) -> str:
    """The vector as typed, the common name of its model, and the numbers of states."""
    blocks, corpus = fit.model.blocks, fit.corpus
    reduced = Structures(catalogue(blocks), corpus.has_symbols).reduce(blocks)
    name = common_name(reduced, corpus.levels, corpus.has_symbols)
    counts = {level: len(alpha) for level, alpha in fit.alpha.items()}
    if len(set(counts.values())) > 1:
        states = ", ".join(f"{count} for {level}" for level, count in counts.items())
    else:
        states = "".join(map(str, set(counts.values())))
    return printable(spelled(blocks) + (name and f" ({name})") + (states and f", K = {states}"))


def _number(value: float | None, style: str) -> str:
    return "" if value is None else format(value, style)


def _shown(symbol: Symbol) -> str:
    text = str(symbol)
    return text if text.isprintable() and text.split() == [text] else repr(text)


def _aligned(table: Sequence[Sequence[str]], sides: str) -> list[str]:
    """By display width, in which a Japanese letter takes two columns."""
    widths = [max(map(wcwidth.width, column)) for column in zip(*table, strict=True)]
    justify = [wcwidth.ljust if side == "<" else wcwidth.rjust for side in sides]
    return [
        "  ".join(
            pad(cell, width) for pad, cell, width in zip(justify, row, widths, strict=True)
        ).rstrip()
        for row in table
    ]
