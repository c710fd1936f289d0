"""Opening whatever was saved."""

import os
from collections.abc import Iterable
from pathlib import Path

from hiertopics.blocks.builtin import GivenBlock, catalogue
from hiertopics.blocks.protocol import Block
from hiertopics.data.archive import RESULT_FILE, Archive, read_archive
from hiertopics.data.corpus import Corpus
from hiertopics.data.storage import unpack_corpus
from hiertopics.data.text.tokens import Tokenizer
from hiertopics.errors import InputError
from hiertopics.inference.fit import Fit
from hiertopics.inference.storage import unpack_fit
from hiertopics.phrases.lexicon import Phrases
from hiertopics.selection.result import SearchResult
from hiertopics.topics.fit import TopicFit
from hiertopics.topics.storage import unpack_topics

type Saved = Corpus | Fit | SearchResult | TopicFit | Phrases


def load(
    path: str | os.PathLike[str],
    blocks: Iterable[GivenBlock] = (),
    tokenizer: Tokenizer | None = None,
) -> Saved:
    """Open a saved file, or a folder of results. Supply any `blocks` or `tokenizer` of your own."""
    path, blocks = Path(path), catalogue(blocks)
    if path.is_dir() and not (path / RESULT_FILE).exists():
        raise InputError(f"{path} holds no saved results: it has no {RESULT_FILE}")
    archive = read_archive(path / RESULT_FILE if path.is_dir() else path)
    try:
        return _unpacked(archive, blocks, tokenizer)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"{path} is damaged: its parts do not fit together ({error!r})") from error


def _unpacked(archive: Archive, blocks: Iterable[Block], tokenizer: Tokenizer | None) -> Saved:
    match archive.header["kind"]:
        case "corpus":
            return unpack_corpus(archive, tokenizer)
        case "fit":
            return unpack_fit(archive, blocks, tokenizer)
        case "search":
            return SearchResult.unpack(archive, blocks, tokenizer)
        case "topic fit":
            return unpack_topics(archive, tokenizer)
        case "phrase list":
            return Phrases.unpack(archive)
    raise InputError(f"it holds a {archive.header['kind']!r}, which this release cannot open")
