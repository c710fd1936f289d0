"""What a corpus was cut from: every token, with the stop words, rare words and punctuation."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from jaxtyping import Int, Shaped

from hiertopics.data.level import MISSING, Level, Symbol, codes_in
from hiertopics.data.text.stop_words import list_languages
from hiertopics.data.text.stopping import detect_languages, find_stop_tokens
from hiertopics.data.text.tokens import ENDS, Tokenizer, Tokens, number


@dataclass(frozen=True, eq=False)
class Text:
    tokens: Tokens
    starts: Int[np.ndarray, " parents"]  # the first token of each parent of leaves
    leaves: Int[np.ndarray, " leaves"]  # the token of each leaf
    stop_words: frozenset[str]
    #: The levels that were cut from each text, such as ("sentence", "word").
    units: tuple[str, ...]
    #: "spaces", "ja", the user's function, or "own" if that was not supplied on loading.
    tokenizer: str | Tokenizer
    #: For new data, the fit's `main_language`. Otherwise a text's would depend on its batch.
    default_language: str | None = None

    @cached_property
    def main_language(self) -> str | None:
        """That of most of the corpus, if `stop_words` holds the lists of several."""
        if self.default_language or len(languages := list_languages(self.stop_words)) < 2:
            return self.default_language
        return detect_languages(self.tokens, *self.words, languages)[1]

    @cached_property
    def words(self) -> tuple[Int[np.ndarray, " tokens"], tuple[str, ...]]:
        """Each token's word, or MISSING for punctuation, and the distinct words."""
        codes, distinct = number([None, *self.tokens.forms])
        words = tuple(word for word in distinct if word is not None)
        return (codes[1:] - 1)[self.tokens.codes], words

    def with_leaves(
        self, stop_words: frozenset[str], vocabulary: Sequence[Symbol]
    ) -> tuple["Text", Level]:
        """Every word but the `stop_words` as a leaf, which is missing if not in `vocabulary`."""
        codes, words = self.words
        symbols = codes_in(vocabulary, words)[codes]
        is_stop = find_stop_tokens(
            self.tokens, codes, words, stop_words, None, self.default_language
        )
        is_listed = np.array([*(word.lower() in stop_words for word in words), True])[codes]
        leaves = np.flatnonzero(~is_stop & ~(is_listed & (symbols == MISSING)))
        symbols = symbols[leaves]
        level = Level(rows_of(self.starts, leaves), symbols, tuple(vocabulary))
        return replace(self, leaves=leaves, stop_words=stop_words), level

    def as_written(self, start: int, end: int) -> list[str]:
        """A stretch of tokens, each with the space before it."""
        spaced = self.tokens.spaced[start:end].astype(int)
        return self._written[spaced, self.tokens.codes[start:end]].tolist()

    def words_as_written(self, start: int, end: int) -> str:
        """The same with spaces for the punctuation."""
        pairs = zip(self.as_written(start, end), self.words[0][start:end], strict=True)
        return " ".join("".join(" " if word == MISSING else text for text, word in pairs).split())

    @cached_property
    def _written(self) -> Shaped[np.ndarray, "2 spellings"]:
        shown = ["" if spelling in ENDS else spelling for spelling in self.tokens.spellings]
        return np.array([shown, [text and f" {text}" for text in shown]], object)


def rows_of(
    starts: Int[np.ndarray, " rows"], tokens: Int[np.ndarray, " n"]
) -> Int[np.ndarray, " n"]:
    """The row that each of the rising `tokens` lies in."""
    sizes = np.diff(np.searchsorted(tokens, starts), append=len(tokens))
    return np.repeat(np.arange(len(starts), dtype=np.int32), sizes)
