"""Learned phrases, and a corpus cut into them."""

import os
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Int

from hiertopics.data.archive import Archive, write_archive
from hiertopics.data.corpus import Corpus, checked_corpus
from hiertopics.data.level import MISSING, Level, Symbol, codes_in, level_names
from hiertopics.data.text.source import rows_of
from hiertopics.errors import InputError
from hiertopics.phrases.branching import BranchingRule
from hiertopics.phrases.collocation import CollocationRule
from hiertopics.phrases.matching import NO_PHRASE, greedy_starts, longest_matches
from hiertopics.phrases.stream import Found

Rule = BranchingRule | CollocationRule
_RULES = {rule.__name__: rule for rule in (BranchingRule, CollocationRule)}


class Segments(NamedTuple):
    """A corpus's leaves in groups: each a phrase, or one leaf alone."""

    level: Level  # with the groups' names as symbols
    of_leaf: Int[np.ndarray, " leaves"]
    #: The number of words in each symbol of `level`.
    lengths: Int[np.ndarray, " symbols"]
    #: If the corpus was cut from text, where each group starts and ends among its tokens.
    spans: Int[np.ndarray, "groups 2"]

    def applied(self, corpus: Corpus, name: str | None) -> Corpus:
        """With the groups as its leaves, or as a level of that name above them."""
        if name is None:
            return Corpus(corpus.levels, (*corpus.tree[:-1], self.level), notes=corpus.notes)
        words = corpus.tree[-1]
        names = [*corpus.levels[:-1], name, corpus.levels[-1]]
        tree = (
            *corpus.tree[:-1],
            Level.without_symbols(self.level.parents),
            replace(words, parents=self.of_leaf),
        )
        return Corpus(level_names(names, len(tree)), tree, notes=corpus.notes)


@dataclass(frozen=True, eq=False, repr=False)
class Phrases:
    """Phrases of two or more words, from the highest score down. Every word is a phrase too."""

    rule: Rule
    vocabulary: tuple[Symbol, ...]
    #: The words of all phrases. They overlap here as they did in the corpus, or else the suffixes
    #: of one long repeat would take quadratic room.
    words: Int[np.ndarray, " tokens"]
    found: Found

    @classmethod
    def learn(cls, corpus: Corpus, rule: Rule | None = None) -> Phrases:
        """Find the phrases among a corpus's leaves, by default with `CollocationRule()`."""
        rule = checked_rule(rule)
        if not checked_corpus(corpus).vocabulary():
            raise InputError(f"phrases are made of leaves, and no {corpus.levels[-1]} has a symbol")
        stream = rule.stream(corpus)
        found = rule.find(stream)
        found = found.take(np.lexsort((found.starts, -found.counts, -found.scores)))
        size = len(stream.words)
        opened, closed = (np.bincount(x, minlength=size) for x in _bounds(found))
        used = np.cumsum(opened - closed) > 0
        words, distinct = pd.factorize(stream.words[used])
        vocabulary = tuple(stream.vocabulary[word] for word in distinct)
        found = found._replace(starts=(np.cumsum(used) - 1)[found.starts])
        return cls(rule, vocabulary, words.astype(np.int32), found)

    @property
    def table(self) -> pd.DataFrame:
        """Each phrase with its number of words, its count and its score under the rule."""
        _, lengths, counts, scores = self.found
        names = pd.Series(self._names(np.arange(len(self))), dtype=object)
        return pd.DataFrame({"phrase": names, "words": lengths, "count": counts, "score": scores})

    def segment(self, corpus: Corpus, level: str | None = None) -> Corpus:
        """Take the longest phrase at each position, from left to right.

        The phrases become the leaves. If `level` gives it a name, they become a new level above
        the words instead.
        """
        return self.segments(checked_corpus(corpus)).applied(corpus, level)

    def segments(self, corpus: Corpus) -> Segments:
        stream, leaves = self.rule.stream(corpus), corpus.tree[-1]
        words = codes_in(self.vocabulary, stream.vocabulary)[stream.words]
        matches = longest_matches(words, self.words, self.found)
        lengths = np.concatenate([self.found.lengths, [1]])
        starts = greedy_starts(lengths[matches])

        # Words and phrases get one numbering, with the phrases last.
        singles, dropped = len(leaves.vocabulary), MISSING - 1
        codes = np.full(len(words), dropped)
        codes[stream.leaves] = leaves.symbols
        codes = np.where(matches == NO_PHRASE, codes, singles + matches)[starts]
        starts, codes = starts[codes != dropped], codes[codes != dropped]
        symbols = np.full(len(codes), MISSING, np.int32)
        symbols[codes != MISSING], used = pd.factorize(codes[codes != MISSING])

        phrase = np.where(used >= singles, used - singles, NO_PHRASE)
        names = iter(self._names(phrase[phrase != NO_PHRASE]))
        known = frozenset(map(str, self.vocabulary))
        vocabulary = tuple(
            _alone(leaves.vocabulary[code], known) if code < singles else next(names)
            for code in used.tolist()
        )
        level = Level(rows_of(stream.starts, starts), symbols, vocabulary)
        last = starts + lengths[matches[starts]] - 1
        spans = np.stack([stream.places[starts], stream.places[last] + 1], axis=1)
        return Segments(level, rows_of(starts, stream.leaves), lengths[phrase], spans)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the phrases to one file, which `load` opens."""
        write_archive(Path(path), self.pack())

    def pack(self) -> Archive:
        header = {"kind": "phrase list", "rule": pack_rule(self.rule), "words": self.vocabulary}
        return Archive(header, {"words": self.words, **self.found._asdict()})

    @classmethod
    def unpack(cls, archive: Archive) -> Phrases:
        header, arrays = archive
        found = Found(*(arrays[field] for field in Found._fields))
        return cls(unpack_rule(header["rule"]), tuple(header["words"]), arrays["words"], found)

    def __len__(self) -> int:
        return len(self.found.starts)

    def __repr__(self) -> str:
        return f"Phrases({len(self):,} of two or more words, by {self.rule})"

    def _names(self, rows: Int[np.ndarray, " chosen"]) -> list[str]:
        """Words joined by one space. A word is quoted only if two phrases could else read alike."""
        numbers = {str(word) for word in self.vocabulary if isinstance(word, int)}
        shown = [
            repr(word)
            if isinstance(word, int) or " " in word or word[:1] in "'\"" or word in numbers
            else word
            for word in self.vocabulary
        ]
        words = np.array(shown, object)[self.words].tolist()
        starts, ends = (x.tolist() for x in _bounds(self.found.take(rows)))
        return [" ".join(words[start:end]) for start, end in zip(starts, ends, strict=True)]


def checked_rule(rule: object) -> Rule:
    if rule is not None and not isinstance(rule, Rule):
        raise InputError(f"rule must be a CollocationRule or a BranchingRule, not {rule!r:.40}")
    return rule or CollocationRule()


def pack_rule(rule: Rule) -> list:
    return [type(rule).__name__, asdict(rule)]


def unpack_rule(packed: list) -> Rule:
    return _RULES[packed[0]](**packed[1])


def _bounds(found: Found) -> tuple[Int[np.ndarray, " phrases"], Int[np.ndarray, " phrases"]]:
    return found.starts, found.starts + found.lengths


def _alone(word: Symbol, words_in_phrases: frozenset[str]) -> Symbol:
    """A single symbol, quoted if it could be taken for a phrase."""
    looks_joined = isinstance(word, str) and " " in word
    return repr(word) if looks_joined and words_in_phrases >= {*str(word).split(" ")} else word
