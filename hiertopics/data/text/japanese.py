"""Japanese words by SudachiPy, and their function words by part of speech."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np

from hiertopics.data.text.sentences import split_sentences
from hiertopics.data.text.stop_words import ENGLISH, JAPANESE
from hiertopics.data.text.tokens import (
    END_OF_PARAGRAPH,
    END_OF_SENTENCE,
    END_OF_TEXT,
    Tokens,
    number,
    remove_markup,
    word_of,
)
from hiertopics.errors import InputError

#: Particles, auxiliaries, pronouns, determiners, conjunctions, interjections, affixes and adverbs.
#: Then their subclasses: verbs that can be auxiliaries, numerals, and the stems of auxiliaries.
_FUNCTIONS = frozenset(
    {"助詞", "助動詞", "代名詞", "連体詞", "接続詞", "感動詞", "接頭辞", "接尾辞", "副詞", "記号"}
    | {"非自立可能", "数詞", "助動詞語幹"}
)
_KANA = re.compile("[\u3040-\u30ff]")  # alone, it is a scrap of a word that the dictionary lacks
#: Sudachi takes at most 65,535 bytes a call after normalising, when one letter can take 33.
_PIECE = re.compile(r".{1,1900}(?:。|$)|.{1,1900}")
#: No space need follow a link, so it ends at the first character that is not ASCII.
_LINK = re.compile(r"(?:(?i:https?|ftp)://|www\.)[!-~]*[0-9A-Za-z/=]")
#: Aozora Bunko's title and legend, its colophon, its ruby marks and its editors' notes.
_AOZORA = re.compile(
    r"\A(?:.*\n){1,12}?-{20,}\s*【テキスト中に現れる記号について】[\s\S]*?-{20,}"
    r"|^底本\uff1a[\s\S]*"
    r"|《[\u3040-\u30ff\uff0f\uff3c\u2033 \u3000]+》|\uff5c(?=[^《\n]*《)"
    r"|\u3014[^\u3015\n]*(?:不明|空白|原稿)[^\u3015\n]*\u3015"
    r"|※?\uff3b\uff03[^\uff3d\n]*\uff3d",
    re.MULTILINE,
)


def tokenize_japanese(texts: Iterable[str]) -> tuple[Tokens, frozenset[str]]:
    """The tokens, and the words that are function words in most of their uses."""
    codes, kinds = number(_morphemes(texts))
    spellings, forms, are_functions, spaced = zip(*kinds, strict=True)
    votes, counts = Counter[str](), np.bincount(codes).tolist()
    for form, is_function, uses in zip(forms, are_functions, counts, strict=True):
        votes[form] += uses if is_function else -uses
    functions = {
        form for form, lead in votes.items() if form and (lead >= 0 or _KANA.fullmatch(form))
    }
    return Tokens(codes, np.array(spaced)[codes], spellings, forms), JAPANESE | ENGLISH | functions


def _morphemes(texts: Iterable[str]) -> Iterator[tuple[str, str | None, bool, bool]]:
    """Each one's spelling and dictionary form, whether it is a function word, and if spaced."""
    try:
        from sudachipy import Dictionary

        sudachi = Dictionary(dict="small").tokenizer()
    except ImportError as error:
        raise InputError(
            'the text is Japanese, which needs a tokeniser: pip install "hiertopics[ja]"'
        ) from error
    for text in texts:
        text = _AOZORA.sub("", unicodedata.normalize("NFC", text))
        for line in _LINK.sub(" ", remove_markup(text)).splitlines():
            is_spaced, line = False, line.encode(errors="replace").decode()
            for index, sentence in enumerate(split_sentences(line) if "." in line else [line]):
                if index:
                    yield END_OF_SENTENCE, None, False, False
                for morpheme in chain.from_iterable(
                    map(sudachi.tokenize, _PIECE.findall(sentence))
                ):
                    if spelling := morpheme.surface().strip():
                        is_function = not _FUNCTIONS.isdisjoint(morpheme.part_of_speech()[:2])
                        yield spelling, word_of(morpheme.dictionary_form()), is_function, is_spaced
                    is_spaced = not spelling
            yield END_OF_PARAGRAPH, None, False, False
        yield END_OF_TEXT, None, False, False
