"""A fit as a header and arrays. docs/files.md describes the format."""

from collections.abc import Iterable

import numpy as np

from hiertopics.blocks.builtin import parse_vector
from hiertopics.blocks.protocol import Block
from hiertopics.data.archive import Archive
from hiertopics.data.corpus import Corpus
from hiertopics.data.storage import pack_corpus, unpack_corpus
from hiertopics.data.text.tokens import Tokenizer
from hiertopics.errors import InputError
from hiertopics.inference.dirichlet import Rows
from hiertopics.inference.fit import Fit
from hiertopics.inference.model import Model
from hiertopics.inference.variational import Key, State

_SCORES = "elbo", "trace", "iterations", "converged", "device"


def pack_fit(fit: Fit) -> Archive:
    corpus, fitted = pack_corpus(fit.corpus), pack_fitted(fit)
    header = {
        "kind": "fit",
        "assumptions": fit.model.assumptions,
        "settings": fit.model.settings(),
        "wirings": [wiring.digest for wiring in fit.model.plan(fit.corpus).wirings.values()],
    }
    return Archive(header | corpus.header | fitted.header, corpus.arrays | fitted.arrays)


def unpack_fit(archive: Archive, blocks: Iterable[Block], tokenizer: Tokenizer | None) -> Fit:
    header = archive.header
    anchors = {int(state): own for state, own in header["settings"].get("anchors", {}).items()}
    settings = header["settings"] | {"anchors": anchors or None}
    model = Model(parse_vector(header["assumptions"], blocks), **settings)
    corpus = unpack_corpus(archive, tokenizer)
    plan = model.plan(corpus)
    for (level, wiring), digest in zip(plan.wirings.items(), header["wirings"], strict=True):
        if wiring.digest != digest:
            raise InputError(
                f"the block {model.blocks[level]} has other rows than when it was saved"
            )
    fit = unpack_fitted(archive, model, corpus)
    found = {key: (*own.counts.shape[:-1], *own.prior.shape) for key, own in fit.state.rows.items()}
    if (
        not plan.row_shapes
        == found
        == {key: own.counts.shape for key, own in fit.state.rows.items()}
    ):
        raise ValueError("rows of the wrong shape")
    return fit


def pack_fitted(fit: Fit) -> Archive:
    """All but the model and the corpus."""
    header, arrays = pack_state(fit.state)
    return Archive(header | {name: getattr(fit, name) for name in _SCORES}, arrays)


def unpack_fitted(archive: Archive, model: Model, corpus: Corpus) -> Fit:
    scores = {name: archive.header[name] for name in _SCORES}
    scores["trace"] = tuple(scores["trace"])
    return Fit(model, corpus, unpack_state(archive), **scores)


def pack_state(state: State) -> Archive:
    arrays = {f"identity/{level}/prior": prior for level, prior in state.identity_priors.items()}
    for (role, level), rows in state.rows.items():
        arrays |= {f"{role}/{level}/{field}": np.asarray(x) for field, x in rows._asdict().items()}
    header = {
        "rows": list(state.rows),
        "identities": list(state.identity_priors),
        "identity_evidence": state.identity_evidence,
        "entropy": state.entropy,
    }
    return Archive(header, arrays)


def unpack_state(archive: Archive) -> State:
    header, arrays = archive
    rows = {
        Key(role, level): Rows(*(arrays[f"{role}/{level}/{field}"] for field in Rows._fields))
        for role, level in header["rows"]
    }
    identities = {level: arrays[f"identity/{level}/prior"] for level in header["identities"]}
    return State(rows, identities, header["identity_evidence"], header["entropy"])
