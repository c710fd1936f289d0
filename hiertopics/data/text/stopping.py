"""Which tokens are stop words. Each text loses only those of its language."""

from collections import Counter
from collections.abc import Sequence
from itertools import repeat

import numpy as np
from jaxtyping import Bool, Int

from hiertopics.data.text.stop_words import HOMOGRAPHS, LISTS, list_languages
from hiertopics.data.text.tokens import ENDS, Tokens, number, tokenize

Codes = Int[np.ndarray, " tokens"]  # positions in `words`, or MISSING for punctuation
#: In capitals these are names, unless the words beside them are in capitals too.
_ACRONYMS = frozenset(
    template.format(name)
    for name in ("US", "WHO", "IT", "UN", "EU", "AI", "MIT", "LA", "OS")
    for template in ("{}", "-{}", "{}'s", "{}\u2019s")
)


def detect_languages(
    tokens: Tokens,
    codes: Codes,
    words: Sequence[str],
    languages: Sequence[str],
    default_language: str | None = None,
) -> tuple[Int[np.ndarray, " texts"], str]:
    """Each text's index in `languages`, by how many of its words each list covers, and the default.

    The first is English, if that is among them. A text has `default_language`, or else that of most
    of the corpus, unless another list covers a fifth of it, and more words than that one.
    """
    lists = [*(LISTS[name] for name in languages), HOMOGRAPHS]
    masks, mask_of = np.unique(_get_masks(words, lists), return_inverse=True)
    mask_of[-1], sizes = len(masks), tokens.count_per_text()  # punctuation is counted apart
    shape = len(sizes), len(masks) + 1
    cells = np.repeat(np.arange(shape[0]) * shape[1], sizes) + mask_of.take(codes)
    counts = np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)[:, :-1]
    coverage = counts.astype(float) @ (masks[:, None] >> np.arange(len(lists)) & 1)
    covered, homograph_counts, totals = coverage[:, :-1], coverage[:, -1], counts.sum(axis=1)
    overall = covered.sum(axis=0)
    usual = overall.argmax() if overall.max() >= max(1.2 * overall[0], totals.sum() / 20, 2) else 0
    usual = languages.index(default_language) if default_language in languages else usual
    best, most = covered.argmax(axis=1), covered.max(axis=1)
    # One word does not make a headline German, nor do "man", "die" and "war" in an English corpus.
    margin = np.maximum(best > 0, homograph_counts * (languages[usual] == "en"))
    is_clear = (most > covered[:, usual] + margin) & (5 * most >= totals)
    return np.where(is_clear, best, usual), languages[usual]


def find_stop_tokens(
    tokens: Tokens,
    codes: Codes,
    words: Sequence[str],
    stop_words: frozenset[str],
    text_languages: Int[np.ndarray, " texts"] | None = None,
    default_language: str | None = None,
) -> Bool[np.ndarray, " tokens"]:
    """`text_languages` are indices in `list_languages(stop_words)`, if they are known already."""
    is_listed = np.array([*map(stop_words.__contains__, map(str.lower, words)), False])
    is_stop, languages = is_listed.take(codes), list_languages(stop_words)
    if len(languages) > 1:
        if text_languages is None:
            text_languages, _ = detect_languages(tokens, codes, words, languages, default_language)
        masks = _get_masks(words, [LISTS[name] for name in languages])
        masks[is_listed & (masks == 0)] = 255  # the user's additions hold in every language
        bits = (1 << text_languages).astype(np.uint8).repeat(tokens.count_per_text())
        is_stop = (masks.take(codes) & bits).astype(bool)
    if languages:
        is_stop[_find_acronyms(tokens)] = False
    if entries := [
        entry for entry in stop_words.difference(*LISTS.values()) if not entry.isalnum()
    ]:
        is_stop |= _find_sequences(codes, words, entries)
    return is_stop


def _find_sequences(
    codes: Codes, words: Sequence[str], entries: Sequence[str]
) -> Bool[np.ndarray, " tokens"]:
    """The occurrences of `entries` of several tokens, such as "New York", "e-mail" or "and/or"."""
    lowered, distinct = number([*map(str.lower, words), None])
    codes, code_of = lowered.take(codes), {word: code for code, word in enumerate(distinct)}
    is_found, parts = np.zeros(len(codes), bool), tokenize(entries, by_paragraph=False)
    splits = np.split(parts.codes, np.cumsum(parts.count_per_text())[:-1])
    for entry, spellings in zip(entries, splits, strict=True):
        forms = [parts.forms[code] for code in spellings if parts.spellings[code] not in ENDS]
        if any(forms) and forms != [entry] and all(form in code_of for form in forms):
            sequence = [code_of[form] for form in forms]
            indices = np.flatnonzero(codes == sequence[0])[:, None] + np.arange(len(sequence))
            is_found[
                indices[(codes.take(indices, mode="wrap") == sequence).all(axis=1)] % len(codes)
            ] = True
    return is_found & (codes != lowered[-1])


def _get_masks(
    words: Sequence[str], lists: Sequence[frozenset[str]]
) -> Int[np.ndarray, " words+1"]:
    """Bit i says whether `lists[i]` has the word. The last mask is for punctuation."""
    masks = Counter[str]()
    for index, listed in enumerate(lists):
        masks.update(dict.fromkeys(listed, 1 << index))
    return np.array([*map(masks.get, map(str.lower, words), repeat(0)), 0], np.uint8)


def _find_acronyms(tokens: Tokens) -> Int[np.ndarray, " found"]:
    found = np.flatnonzero(tokens.find(*_ACRONYMS))
    neighbours = tokens.codes.take(found[:, None] + [-1, 1], mode="clip")
    spellings = ([tokens.spellings[code] for code in pair] for pair in neighbours.tolist())
    is_shouted = [
        any(s.isupper() and len(s) > 1 and s not in _ACRONYMS for s in pair)
        and not any(map(str.islower, pair))
        for pair in spellings
    ]
    return found[~np.array(is_shouted, bool)]
