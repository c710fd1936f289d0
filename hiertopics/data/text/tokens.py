"""Cutting text into words and punctuation."""

import html
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from html.entities import html5
from itertools import chain, count
from typing import NamedTuple

import numpy as np
import regex
from jaxtyping import Bool, Int

from hiertopics.data.text.sentences import ends_sentence, has_full_stop, split_sentences
from hiertopics.errors import InputError

Tokenizer = Callable[[str], Iterable[str]]

#: Tokens that mark ends. They cannot come from a text, whose only white space is the plain space.
END_OF_TEXT, END_OF_PARAGRAPH, END_OF_SENTENCE = ENDS = "\n", "\u2029", "\u2028"
_MARKS = {"\0": END_OF_TEXT, "\1": END_OF_PARAGRAPH, "\2": END_OF_SENTENCE}
_PART = 4096  # texts
_EMOJI = r"(?=\p{Emoji_Presentation}|\p{Extended_Pictographic}\uFE0F)\X"
_ABBREVIATION = r"(?:\p{L}\.){2,}|\p{Lu}\.|(?i:mrs?|ms|dr|prof|st|jr|inc|corp|co|ltd|vs)\."
_WORD = r"[\p{L}\p{N}]\w*(?:(?:[.'\u2019&]|(?<=\d),(?=\d))\w+)*(?:\+\+|\#(?!\w))?"
_LINK = r"(?:(?i:https?|ftp)://|www\.)\S*[\w/=]"
#: French and Italian.
_ELIDED = "[cdjlmnst]|(?:jus|lors|puis|quel)?qu|(?:a|da|de|ne|que|su)ll|quest|un"
_ELISION = rf"(?i:(?:{_ELIDED})['\u2019](?=[aeiouhy\u00e0-\u00fc\u0153]))"
_TOKEN = (
    # The commonest cases come first, for speed alone.
    r"[\n\x02,.]|[0-9]++(?:[.,][0-9]++)*+(?=[,.]?\x02?\n)|[A-Za-z0-9]++(?=[,;:)]?\n)"
    r"|[A-Za-z]{5,}+(?=\.\x02?\n)"
    rf"|{_LINK}|{_ELISION}|(?:(?<=\w)[-\u2010\u2011])?(?:(?:{_ABBREVIATION})(?!\w)|{_WORD})|{_EMOJI}|."
)
_IS_WORD = regex.compile(rf"(?!{_LINK})[-\u2010\u2011]?([\p{{L}}\p{{N}}].*|{_EMOJI})")
#: The tags and entities that scraped text keeps. Other text in angle brackets is not markup.
_TAG_NAME = (
    "BR|P|[abipu]|blockquote|body|br|center|code|d[dlt]|div|em|font|h[1-6r]|head|html|img|li|[ou]l"
    "|pre|small|span|strong|su[bp]|table|tbody|t[dhr]|thead|title"
)
_TAG = re.compile(rf"</?({_TAG_NAME})(\s+[\w-]+=[^<>]*|\s*)/?>")
#: For a text with a closing tag. Elsewhere <TD> may be a ticker symbol.
_TAG_IN_ANY_CASE = re.compile(_TAG.pattern, re.IGNORECASE)
_ENTITY = re.compile(r"&(?:amp;)*(#?\w{2,8};)")  # also if it was escaped twice
_PLAIN_NUMBER = re.compile(r"[0-9][0-9,.]*[0-9]")
_SUFFIX = re.compile(r"(?:'s|\.)$")
#: Soft hyphens, byte order marks and a terminal's colour codes.
_INVISIBLE = re.compile("[\u00ad\ufeff]|\x1b\\[[0-9;]*m")
_OTHER_SPACE = re.compile(r"[^\S\n]")
_BLANK_LINE = re.compile(r"\n[^\S\n]*\n")
_LINE_AFTER_SENTENCE = re.compile('(?<=[.!?"\u201d])[^\\S\n]*\n')


class Tokens(NamedTuple):
    """Tokens as they were written. A word that is hyphenated to the last starts with the hyphen."""

    codes: Int[np.ndarray, " tokens"]  # positions in `spellings`
    spaced: Bool[np.ndarray, " tokens"]  # whether white space comes before
    spellings: tuple[str, ...]
    forms: tuple[str | None, ...]  # the word that each spelling counts as; None for punctuation

    def find(self, *spellings: str) -> Bool[np.ndarray, " tokens"]:
        chosen = frozenset(spellings)
        return np.array([spelling in chosen for spelling in self.spellings], bool).take(self.codes)

    def count_per_text(self) -> Int[np.ndarray, " texts"]:
        """Each text ends in `END_OF_TEXT`, so the last token is that."""
        return np.diff(np.flatnonzero(self.codes == self.codes[-1:]), prepend=-1)


def tokenize(texts: Sequence[str], by_paragraph: bool, splits_elisions: bool = True) -> Tokens:
    """Only the distinct chunks between spaces meet the pattern, and they are few."""
    import pyarrow.compute

    def marked(text: str) -> bytes:
        text = text.replace("\0", " ").replace("\1", " ").replace("\2", " ")
        parts = paragraphs(remove_markup(text), by_paragraph)
        return " \1 ".join([*parts, "\0"]).encode(errors="replace")

    def chunks_of(part: Sequence[str]) -> pyarrow.DictionaryArray:
        whole = pyarrow.array(map(marked, part), pyarrow.large_string())
        return pyarrow.compute.ascii_split_whitespace(whole).flatten().dictionary_encode()

    with ThreadPoolExecutor(2) as pool:  # Arrow works on one part while Python marks the next
        parts = (texts[first : first + _PART] for first in range(0, len(texts) or 1, _PART))
        chunks = pyarrow.chunked_array([*pool.map(chunks_of, parts)]).combine_chunks()
    distinct = chunks.dictionary.to_pylist()
    indices = _mark_sentence_ends(distinct, chunks.indices.to_numpy())
    lines = _normalize_spaces("\n".join([*distinct, ""]))
    pattern = _TOKEN if splits_elisions else _TOKEN.replace(f"|{_ELISION}", "")
    pieces, found = number(["\n", *regex.findall(pattern, lines)])
    bounds = np.flatnonzero(pieces == 0)
    bounds, codes = (bounds - np.arange(len(bounds))).astype(np.int32), pieces[pieces != 0] - 1
    # The lowest bit says whether a piece opens its chunk.
    codes = 2 * codes + np.isin(np.arange(len(codes)), bounds).astype(np.int32)
    tokens = pyarrow.ListArray.from_arrays(bounds, codes).take(indices).flatten().to_numpy()
    spellings = tuple(_MARKS.get(spelling, spelling) for spelling in found[1:])
    return Tokens(tokens >> 1, (tokens & 1).astype(bool), spellings, tuple(map(word_of, spellings)))


def tokenize_with(tokenizer: Tokenizer, texts: Iterable[str], by_paragraph: bool) -> Tokens:
    """The user's tokens, taken as they are. The tokeniser sees one sentence at a time."""

    def tokens_of(sentence: str) -> list[str]:
        found = tokenizer(sentence)
        if isinstance(found, Iterable) and not isinstance(found, str):
            found = list(found)
            if all(isinstance(token, str) for token in found):
                return [token for token in found if token.strip()]
        raise InputError(f"the tokenizer must give a list of strings, not {found!r:.60}")

    def runs() -> Iterator[Sequence[str]]:
        for text in texts:
            for paragraph in paragraphs(text, by_paragraph):
                for sentence in filter(None, map(str.strip, split_sentences(paragraph))):
                    yield [*tokens_of(sentence), END_OF_SENTENCE]
                yield (END_OF_PARAGRAPH,)
            yield (END_OF_TEXT,)

    codes, spellings = number(chain.from_iterable(runs()))
    forms = tuple(None if spelling in ENDS else spelling for spelling in spellings)
    return Tokens(codes, np.ones(len(codes), bool), spellings, forms)


def _mark_sentence_ends(chunks: list[str], indices: Int[np.ndarray, " n"]) -> Int[np.ndarray, " n"]:
    """Mark the `chunks` that end sentences. An abbreviation gets a marked copy where it does."""
    is_abbreviation = np.zeros(len(chunks), bool)
    for code, chunk in enumerate(chunks):
        if "." not in chunk:
            continue
        if not chunk.isprintable():  # it may hold other white space, such as U+00A0
            *sentences, last = split_sentences(_normalize_spaces(chunk).rstrip())
            chunks[code] = "\2".join([*sentences, last])
            chunk = last.rpartition(" ")[2]
        if has_full_stop(chunk):
            if ends_sentence(chunk):
                chunks[code] += "\2"
            else:
                is_abbreviation[code] = True
    found, indices = np.flatnonzero(is_abbreviation[indices]), indices.copy()
    for index, code, following in zip(
        found, indices[found].tolist(), indices[found + 1].tolist(), strict=True
    ):
        if ends_sentence(chunks[code].rpartition(" ")[2], chunks[following].rstrip("\2")):
            indices[index] = len(chunks)
            chunks.append(chunks[code] + "\2")
    return indices


def _normalize_spaces(text: str) -> str:
    return _OTHER_SPACE.sub(" ", _INVISIBLE.sub("", text))


def remove_markup(text: str) -> str:
    if "<" in text:
        text = (_TAG_IN_ANY_CASE if "</" in text else _TAG).sub(" ", text)
    return _ENTITY.sub(_decode_entity, text) if "&" in text else text


def _decode_entity(entity: re.Match[str]) -> str:
    """`html.unescape` alone would also decode a prefix, as in "&notes;"."""
    name = entity[1]
    return html.unescape(f"&{name}") if name[0] == "#" else html5.get(name, f"&{name}")


def has_joined_elisions(tokens: Tokens) -> bool:
    """Whether "l'eau" is one token, as it is in files saved by version 0.1.0.dev0."""
    match = regex.compile(_ELISION).match
    return any(match(s) for s in tokens.spellings if "'" in s or "\u2019" in s)


def paragraphs(text: str, are_kept: bool) -> list[str]:
    """Blank lines part them. In a text with none, so does a line that ends a sentence."""
    parts = _BLANK_LINE.split(text.strip())
    return _LINE_AFTER_SENTENCE.split(text) if are_kept and len(parts) == 1 else parts


def word_of(spelling: str) -> str | None:
    """The word in lower case, without a possessive or a last full stop. None for punctuation."""
    if spelling.isascii() and spelling.isalnum():
        return spelling.lower()
    if _PLAIN_NUMBER.fullmatch(spelling):
        return spelling
    if not (found := _IS_WORD.fullmatch(spelling)):
        return None
    word = unicodedata.normalize("NFKC", found[1]).replace("\u0130", "i").lower()
    return _SUFFIX.sub("", word.replace("\u2019", "'"))


def is_hyphenated(spelling: str) -> bool:
    return len(spelling) > 1 and spelling[0] in "-\u2010\u2011"


def number[Item: Hashable](
    items: Iterable[Item],
) -> tuple[Int[np.ndarray, " items"], tuple[Item, ...]]:
    """Each item's place among the distinct ones, and those in order of first appearance."""
    codes: defaultdict[Item, int] = defaultdict(count().__next__)
    return np.fromiter(map(codes.__getitem__, items), np.int32), tuple(codes)
