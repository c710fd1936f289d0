"""Topics fitted by sampling, and the questions they answer."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from jaxtyping import Float, Int

from hiertopics.data.alignment import NewData
from hiertopics.data.archive import write_archive
from hiertopics.data.corpus import Corpus
from hiertopics.data.level import Symbol
from hiertopics.devices import current_device, name_of, on_fit_device
from hiertopics.display import Displayed
from hiertopics.errors import InputError, whole_number
from hiertopics.gibbs.units import Tally, by_topic
from hiertopics.inference.answers import Nodes, Prediction, asked_rows
from hiertopics.inference.dirichlet import Rows
from hiertopics.inference.model import Model
from hiertopics.inference.plan import symbol_counts
from hiertopics.inference.prediction import HeldOut, check_unseen, refit_local_rows
from hiertopics.inference.summaries import by_relevance
from hiertopics.inference.variational import Key, State
from hiertopics.topics.layout import Layout, align_leaves
from hiertopics.topics.quality import npmi_coherence

if TYPE_CHECKING:
    from hiertopics.topics.models import GibbsLDA
    from hiertopics.topics.run import Run


@dataclass(frozen=True, eq=False, repr=False)
class TopicFit(Displayed):
    """Averages over the samples kept after burn-in. Results have a row per node of `corpus`."""

    model: GibbsLDA
    corpus: Corpus
    run: Run
    #: From 0 to 1, how alike the topics of several chains are. None for one chain.
    agreement: float | None

    @property
    def log_joint(self) -> float:
        """log p(symbols, topics) after the last sweep, in nats, with parameters integrated out."""
        return self.run.trace[-1]

    @property
    def trace(self) -> tuple[float, ...]:
        """The log joint after every tenth sweep, and after the last."""
        return self.run.trace

    @property
    def device(self) -> str:
        return self.run.device

    @property
    def alpha(self) -> Float[np.ndarray, " topics"]:
        return self.run.alpha.copy()

    @property
    def beta(self) -> float:
        return self.run.beta

    @property
    def shares(self) -> Float[np.ndarray, " topics"]:
        """Each topic's share of all leaves."""
        return self._tally.words.sum(axis=0) / self._tally.words.sum()

    @property
    def emissions(self) -> Mapping[str, Float[np.ndarray, "topics symbols"]]:
        """Each topic's posterior mean, under the name of the leaves' level."""
        key = Key("emission", len(self.corpus.levels) - 1)
        return {self.corpus.levels[-1]: self._state.rows[key].means()[0]}

    def marginals(self, level: str | int, nodes: Nodes = None) -> Float[np.ndarray, "nodes topics"]:
        """The share of samples in which each node had each topic."""
        if self.corpus.number(level) < self._layout.unit:
            raise InputError(
                f"topics are drawn at the level {self.corpus.levels[self._layout.unit]!r}, so the "
                "nodes above it have a mix of them. See proportions()"
            )
        return self.proportions(level, nodes)

    def proportions(
        self, level: str | int, nodes: Nodes = None
    ) -> Float[np.ndarray, "nodes topics"]:
        """The mix of topics beneath each node. A node with no symbols gets their prediction."""
        corpus, layout = self.corpus, self._layout
        number = corpus.number(level)
        rows = asked_rows(corpus, number, nodes, self.model.topics)
        if number > layout.unit:
            units = corpus.ancestors(number, layout.unit)
            return self.proportions(layout.unit, units if rows is None else units[rows])
        distinct, order = np.unique(
            np.arange(corpus.size(number)) if rows is None else rows, return_inverse=True
        )
        owners = corpus.ancestors(layout.unit, number)[layout.rows]
        asked = np.isin(owners, distinct)
        shape = len(distinct), self.model.topics
        mix = by_topic(
            np.searchsorted(distinct, owners[asked]), self.run.samples[:, asked], shape
        ).astype(float)
        empty = np.flatnonzero(~mix.any(axis=1))
        mix[empty] = self.run.alpha
        if number > layout.document:
            documents = corpus.ancestors(number, layout.document)[distinct[empty]]
            mix[empty] += self._tally.documents[documents] / len(self.run.samples)
        return (mix / mix.sum(axis=1, keepdims=True))[order]

    def top_symbols(self, count: int = 10, relevance: float | None = None) -> list[list[Symbol]]:
        """The top symbols or labels of each topic. `relevance` is as in `Fit.top_symbols`."""
        labels = self.corpus.labels()
        return [[labels[word] for word in words] for words in self._top(count, relevance)]

    def coherence(
        self, reference: NewData | None = None, count: int = 10
    ) -> Float[np.ndarray, " topics"]:
        """Each topic's NPMI, from -1 to 1, in the documents of `reference` or of its own corpus."""
        corpus = self.corpus if reference is None else self._aligned(reference)[0]
        counts = symbol_counts(corpus, len(corpus.levels) - 1, self._layout.document)
        if len(corpus.vocabulary()) < 2:
            raise InputError("coherence needs at least two different symbols")
        return npmi_coherence(self._top(whole_number(count, "count", minimum=2), 1), counts)

    def transform(self, new: NewData) -> Prediction:
        """The topics of new documents, by EM with the topics held at their posterior means."""
        return self._predicted(*self._aligned(new))

    def score(self, new: NewData, hide: float = 0.1, seed: int = 0) -> float:
        """Hide a share of the new symbols, and give their mean log probability given the rest."""
        held_out = HeldOut.of(*self._aligned(new), hide, seed)
        check_unseen(held_out.whole, getattr(self, "source", self.corpus))
        return self._score(held_out)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fit and its corpus to one file, which `load` opens."""
        from hiertopics.topics.storage import pack_topics

        write_archive(Path(path), pack_topics(self))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.model}, log_joint={self.log_joint:,.1f})"

    def _aligned(self, new: NewData) -> tuple[Corpus, dict[str, int]]:
        return align_leaves(new, self.corpus)

    @on_fit_device
    def _predicted(self, corpus: Corpus, unknown: Mapping[str, int]) -> Prediction:
        state = refit_local_rows(self.as_model.plan(corpus), self._state, of_means=True)
        return Prediction(
            self.as_model, corpus, state, unknown, name_of(current_device()), of_means=True
        )

    @on_fit_device
    def _score(self, held_out: HeldOut) -> float:
        return held_out.score(self.as_model, self._state, self.corpus)

    def _top(self, count: int, relevance: float | None) -> Int[np.ndarray, "topics count"]:
        scores = by_relevance(self._tally.words.T, self._tally.words.T, self.corpus, relevance)
        ranked = np.argsort(-scores, axis=1, kind="stable")
        return ranked[:, : whole_number(count, "count")]

    @cached_property
    def _layout(self) -> Layout:
        return Layout.of(self.corpus, self.model.document, self.model.unit)

    @property
    def as_model(self) -> Model:
        """The same model as a vector of blocks."""
        return self._layout.as_model(self.model.topics)

    @cached_property
    def _tally(self) -> Tally:
        """Summed over the samples."""
        return self._layout.units.tally(self.run.samples, self.model.topics)

    @cached_property
    def _state(self) -> State:
        """The mean counts as Dirichlet rows, on which the tree DP can run."""
        documents, words = (
            counts.astype(np.float32) / len(self.run.samples) for counts in self._tally
        )
        alpha, beta = self.run.alpha, np.full(len(words), self.run.beta)
        rows = {
            Key("table", self._layout.unit): Rows(documents[:, None], alpha, np.ones((1, 1))),
            Key("emission", len(self.corpus.levels) - 1): Rows(
                words.T[None], beta, np.ones((1, 1))
            ),
        }
        return State(rows, {}, 0.0)
