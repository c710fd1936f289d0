"""A sampled fit as a header and arrays. docs/files.md describes the format."""

from dataclasses import asdict

from hiertopics.data.archive import Archive
from hiertopics.data.storage import check_places, pack_corpus, unpack_corpus
from hiertopics.data.text.tokens import Tokenizer
from hiertopics.phrases.lexicon import Phrases
from hiertopics.topics.fit import TopicFit
from hiertopics.topics.layout import Layout
from hiertopics.topics.models import GibbsLDA
from hiertopics.topics.phrase_fit import PhraseFit
from hiertopics.topics.run import Run


def pack_topics(fit: TopicFit) -> Archive:
    header, arrays = pack_corpus(fit.corpus)
    header |= {
        "kind": "topic fit",
        "settings": asdict(fit.model),
        "beta": fit.beta,
        "trace": fit.trace,
        "device": fit.device,
        "agreement": fit.agreement,
    }
    arrays |= {"samples": fit.run.samples, "alpha": fit.alpha}
    if isinstance(fit, PhraseFit):
        for name, part in {
            "source": pack_corpus(fit.source),
            "phrases": fit.phrases.pack(),
        }.items():
            header[name] = part.header
            arrays |= part.under(name)
    return Archive(header, arrays)


def unpack_topics(archive: Archive, tokenizer: Tokenizer | None) -> TopicFit:
    header, arrays = archive
    run = Run(
        arrays["samples"], arrays["alpha"], header["beta"], tuple(header["trace"]), header["device"]
    )
    shared = (
        GibbsLDA(**header["settings"]),
        unpack_corpus(archive, tokenizer),
        run,
        header["agreement"],
    )
    units = Layout.of(shared[1], shared[0].document, shared[0].unit).rows
    check_places(run.samples, 0, min(shared[0].topics, len(run.alpha)), len(units))
    if "phrases" not in header:
        return TopicFit(*shared)
    source, phrases = (archive.part(header[name], name) for name in ("source", "phrases"))
    return PhraseFit(*shared, unpack_corpus(source, tokenizer), Phrases.unpack(phrases))
