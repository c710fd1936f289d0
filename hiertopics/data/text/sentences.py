"""Where sentences end. Only a full stop is ambiguous, and sentencex decides that."""

import functools
from collections.abc import Iterator

import regex
import sentencex

#: Quotes open in one language and close in another. Markdown's emphasis counts as a quote.
_QUOTES = "\"'*_\u2018\u2019\u201a\u201c\u201d\u201e\u00ab\u00bb"
_OPENERS, _CLOSERS = _QUOTES + "([{", _QUOTES + ")]}"
_TRAILING = rf"(?:\[\d{{1,4}}\]|[{regex.escape(_CLOSERS)}]){{0,32}}"  # closers and citations
_TRAILER = regex.compile(rf"(?r){_TRAILING}$")
_TITLES = ("Dr.", "Mr.", "Mrs.", "Ms.", "Prof.")  # sentencex would split "Dr. Who"
#: Common words that sentencex takes for abbreviations. Those in `_NUMBERED` are so before a number.
_WORDS = ("me.", "may.", "May.", "ill.", "miss.", "arc.")
_NUMBERED = ("no.", "No.", "art.")
_MAX_CONTEXT = 64  # characters of a chunk; sentencex is quadratic in its punctuation
TERMINAL = regex.compile(r"(?!\.)\p{Sentence_Terminal}")
_CANDIDATE = regex.compile(
    rf"(?<!\S)(\S++)(?<=[.!?]{_TRAILING})(?=\s+(\S+))"
    r"|(?!\p{ASCII})\p{Sentence_Terminal}+"
)


def _strip_closers(chunk: str) -> str:
    return _TRAILER.sub("", chunk, count=1) if "[" in chunk else chunk.rstrip(_CLOSERS)


def has_full_stop(chunk: str) -> bool:
    """Whether some text between spaces ends in one, before any quotes, brackets or citations."""
    return chunk.endswith(".") or _strip_closers(chunk).endswith(".")


@functools.lru_cache(1 << 16)
def ends_sentence(chunk: str, following: str = "") -> bool:
    """For a `chunk` with a full stop. With no `following` chunk, whether it always does."""
    chunk = _strip_closers(chunk).lstrip(_OPENERS)
    if chunk[-2:-1].isdigit() or chunk in _WORDS or "://" in chunk:
        return True
    if chunk in _NUMBERED:
        return following.lstrip(_OPENERS)[:2].istitle()
    chunk = chunk[-_MAX_CONTEXT:]
    text = f"a {chunk} {following[:_MAX_CONTEXT] or 'Xyz'} b".encode(errors="replace").decode()
    return chunk not in _TITLES and any(
        s.endswith(f"{chunk} ") for s in sentencex.segment("en", text)
    )


def split_sentences(paragraph: str) -> Iterator[str]:
    start = 0
    for found in _CANDIDATE.finditer(paragraph):
        chunk, following = found.groups("")
        if not has_full_stop(chunk) or ends_sentence(chunk) or ends_sentence(chunk, following):
            yield paragraph[start : found.end()]
            start = found.end()
    yield paragraph[start:]
