"""From strings to levels: which tokeniser cuts them, and which words become leaves."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import regex
from jaxtyping import Bool, Int

from hiertopics.data.level import MISSING, Level
from hiertopics.data.text.japanese import tokenize_japanese
from hiertopics.data.text.sentences import TERMINAL
from hiertopics.data.text.source import Text, rows_of
from hiertopics.data.text.stop_words import LISTS
from hiertopics.data.text.stopping import detect_languages, find_stop_tokens
from hiertopics.data.text.tokens import (
    END_OF_PARAGRAPH,
    ENDS,
    Tokenizer,
    Tokens,
    has_joined_elisions,
    tokenize,
    tokenize_with,
    word_of,
)
from hiertopics.errors import InputError, whole_number

NO_WORD_LEFT = "of the texts have no word left"
UNITS = ("paragraph", "sentence", "word")
#: A small corpus cannot spare its rare words. The default `min_count` rises by one at each size.
_SIZES_FOR_MIN_COUNT = (20_000, 200_000)
_UNSPACED = regex.compile(
    r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\u30fc]{3}"
)
_KANA = regex.compile(r"[\p{Hiragana}\p{Katakana}]")
#: The share of the letters, or of the texts, that may be in clauses without spaces.
_MOST_UNSPACED = 0.1
_LONGEST_WORD = 7


class Cut(NamedTuple):
    tree: tuple[Level, ...]  # the levels beneath the documents
    text: Text
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Cutter:
    """The options for text. docs/data.md gives their defaults."""

    stop_words: Iterable[str] | None = None
    min_count: int | None = None
    tokenizer: str | Tokenizer | None = None
    #: New data may have no words at all, and which of them count is for the fit to say.
    is_for_new_data: bool = False
    #: What new data takes from the fit's text.
    splits_elisions: bool = True
    default_language: str | None = None

    @classmethod
    def like(cls, text: Text) -> "Cutter":
        splits_elisions = not has_joined_elisions(text.tokens)
        return cls((), 1, text.tokenizer, True, splits_elisions, text.main_language)

    def cut(
        self, texts: Iterable[str], units: Sequence[str], owners: np.ndarray | None = None
    ) -> Cut:
        """Adjacent texts with the same one of `owners` make one document."""
        tokens, tokenizer, functions = self._tokens(strings(texts, "texts"), "paragraph" in units)
        documents = np.append(0, np.cumsum(tokens.count_per_text()))[:-1]
        if owners is not None:
            documents = documents[np.diff(owners, prepend=-1) > 0]
        whole = Text(
            tokens,
            documents,
            documents[:0],
            frozenset(),
            tuple(units),
            tokenizer,
            self.default_language,
        )
        codes, words = whole.words
        stop_words, is_leaf, kept, notes = self._choose_leaves(whole, functions)

        tree, starts = [], documents
        for unit in units[:-1]:
            above, starts = starts, _starts(whole, unit)
            tree.append(Level.without_symbols(rows_of(above, starts)))
        leaves = np.flatnonzero(is_leaf)
        symbols = (np.cumsum(kept, dtype=np.int32) - 1)[codes[leaves]]
        vocabulary = tuple(word for word, keep in zip(words, kept, strict=True) if keep)
        tree.append(Level(rows_of(starts, leaves), symbols, vocabulary))
        if empty := np.count_nonzero(
            np.diff(np.searchsorted(leaves, documents), append=len(leaves)) == 0
        ):
            notes.append(f"{empty:,} {NO_WORD_LEFT}. They keep their rows.")
        text = replace(whole, starts=starts, leaves=leaves, stop_words=stop_words)
        return Cut(tuple(tree), text, tuple(notes))

    def _tokens(
        self, texts: list[str], by_paragraph: bool
    ) -> tuple[Tokens, str | Tokenizer, frozenset[str] | None]:
        """Also gives the tokeniser that was used, and the function words if it knows them."""
        if callable(self.tokenizer):
            return tokenize_with(self.tokenizer, texts, by_paragraph), self.tokenizer, None
        if self.tokenizer == "own":
            raise InputError("this was fitted with your own tokenizer: give it to load(tokenizer=)")
        if self.tokenizer not in (None, "spaces", "ja"):
            raise InputError(f'tokenizer is "spaces", "ja" or a function, not {self.tokenizer!r}')
        if self.tokenizer != "ja":
            tokens = tokenize(texts, by_paragraph, self.splits_elisions)
            if self.tokenizer == "spaces" or not _is_japanese(tokens):
                return tokens, "spaces", None
        tokens, functions = tokenize_japanese(texts)
        return tokens, "ja", functions

    def _choose_leaves(
        self, text: Text, functions: frozenset[str] | None
    ) -> tuple[frozenset[str], Bool[np.ndarray, " tokens"], Bool[np.ndarray, " words"], list[str]]:
        """The stop words, the tokens that become leaves, the words among them, and notes."""
        (codes, words), languages = text.words, None
        if self.stop_words is not None:
            given = strings(self.stop_words, "stop_words")
            stop_words, source = frozenset(word_of(word) or word for word in given), "your list"
        elif functions is not None:
            stop_words, source = functions, "Japanese parts of speech"
        else:
            found, _ = detect_languages(text.tokens, codes, words, [*LISTS])
            used, languages = np.unique(found, return_inverse=True)
            names = [[*LISTS][index] for index in used]
            stop_words = frozenset().union(*(LISTS[name] for name in names))
            source = f"the list for {' or '.join(map(repr, names))}"
        is_stop = find_stop_tokens(text.tokens, codes, words, stop_words, languages)
        by_kind = np.bincount(2 * (codes + 1) + is_stop, minlength=2 * len(words) + 2)
        (counts, stop_counts), least = by_kind[2:].reshape(-1, 2).T, self.min_count
        if least is None:
            least = 1 + int(np.searchsorted(_SIZES_FOR_MIN_COUNT, counts.sum()))
        is_kept = counts >= whole_number(least, "min_count")
        if not is_kept.any() and not self.is_for_new_data:
            left = f"none is seen {least} times" if counts.any() else "only stop words"
            raise InputError(f"the texts have no words to model{f': {left}' if words else ''}")

        def describe(dropped: np.ndarray, reason: str, remedy: str) -> str:
            count = np.count_nonzero(dropped)
            commonest = np.argsort(-dropped, kind="stable")[: min(count, 5)]
            return (
                f"Dropped {dropped.sum():,} of {by_kind[2:].sum():,} words {reason} "
                f"({count:,} different, such as {', '.join(words[n] for n in commonest)}). "
                f"To keep them: {remedy}."
            )

        causes = [
            (stop_counts, f"as stop words, by {source}", "stop_words=() or --stop-words none"),
            (counts * ~is_kept, f"as seen under {least} times", "min_count=1 or --min-count 1"),
        ]
        notes = [describe(*cause) for cause in causes if cause[0].any()]
        return stop_words, np.append(is_kept, False)[codes] & ~is_stop, is_kept, notes


def split_levels(levels: Sequence[str]) -> tuple[list[str], tuple[str, ...]]:
    """The levels down to the documents, and those cut from their text: by default, sentences."""
    outer = [level for level in levels if level not in UNITS]
    units = tuple(unit for unit in UNITS if unit in levels) or UNITS[1:]
    if not outer or units[-1] != "word" or list(levels) not in (outer, [*outer, *units]):
        raise InputError(
            "the levels of text are the documents, then any of paragraph and sentence, then word, "
            f"as in doc,sentence,word; not {','.join(levels)}"
        )
    return outer, units


def strings(values: Iterable[str], what: str) -> list[str]:
    if (
        isinstance(values, str | bytes | Mapping)
        or hasattr(values, "columns")
        or not isinstance(values, Iterable)
    ):
        raise InputError(f"{what} must be a list of strings, not one {type(values).__name__}")
    values = list(values)
    for row, value in enumerate(values):
        if not isinstance(value, str):
            raise InputError(f"{what}[{row}] is {value!r:.40}, not a string")
    return values


def _is_japanese(tokens: Tokens) -> bool:
    """Other scripts without spaces are refused, as each of their "words" would be a clause."""
    runs = [n for n, s in enumerate(tokens.spellings) if not s.isascii() and _UNSPACED.search(s)]
    if not runs:
        return False
    letters = np.fromiter(map(len, tokens.spellings), int)[tokens.codes]
    is_word = np.array([form is not None for form in tokens.forms])[tokens.codes]
    is_parted = is_word & np.roll(is_word, 1) & tokens.spaced  # from the word before
    is_alone = ~(is_parted | np.roll(is_parted, -1))
    is_clause = np.isin(tokens.codes, runs) & (is_alone | (letters > _LONGEST_WORD))
    starts = np.cumsum(sizes := tokens.count_per_text()) - sizes
    in_clauses, in_words = (
        np.add.reduceat(letters * mask, starts) for mask in (is_clause, is_word)
    )
    if max(in_clauses.sum() / in_words.sum(), np.mean(2 * in_clauses > in_words)) <= _MOST_UNSPACED:
        return False
    if 2 * sum(bool(_KANA.search(tokens.spellings[n])) for n in runs) < len(runs):
        raise InputError(
            f"the text has no spaces between words, as in {tokens.spellings[runs[0]]!r:.40}; "
            'give a tokeniser for its language with tokenizer= or --tokenizer, or else "spaces"'
        )
    return True


def _starts(text: Text, unit: str) -> Int[np.ndarray, " units"]:
    """The first word of each paragraph or sentence."""
    tokens, words = text.tokens, np.flatnonzero(text.words[0] != MISSING)
    terminals = (s for s in tokens.spellings if len(s) == 1 and TERMINAL.match(s))
    ends = tokens.find(*([END_OF_PARAGRAPH] if unit == "paragraph" else [*ENDS, *terminals]))
    following = np.searchsorted(words, np.append(0, np.flatnonzero(ends)))
    return words[following[(np.diff(following, prepend=-1) > 0) & (following < len(words))]]
