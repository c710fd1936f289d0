"""LDA by collapsed Gibbs sampling, over words or phrases."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from hiertopics.data.checkpoints import Where, opened
from hiertopics.data.corpus import Corpus, checked_corpus
from hiertopics.devices import Choice, on_device
from hiertopics.errors import InputError
from hiertopics.inference.model import checked_number, checked_prior, checked_states
from hiertopics.phrases.branching import BranchingRule
from hiertopics.phrases.lexicon import Phrases, Rule, checked_rule
from hiertopics.topics.fit import TopicFit
from hiertopics.topics.layout import Layout
from hiertopics.topics.phrase_fit import PHRASE_LEVEL, PhraseFit
from hiertopics.topics.run import Course, run_chains


@dataclass(frozen=True)
class GibbsLDA:
    """Every `document` has a mix of topics, and every `unit` one topic for all its leaves.

    Both are levels: by default the outermost and the leaves. `alpha` is a number or one per topic.
    A given prior stays fixed; an omitted one is learned.
    """

    topics: int
    alpha: float | Sequence[float] | None = None
    beta: float | None = None
    _: KW_ONLY
    document: str | int = 0
    unit: str | int = -1

    def __post_init__(self) -> None:
        object.__setattr__(self, "topics", checked_states(self.topics, "topics"))
        if self.alpha is not None:
            object.__setattr__(self, "alpha", checked_prior(self.alpha, "alpha"))
            if np.shape(self.alpha) not in ((), (self.topics,)):
                raise InputError(
                    f"alpha has {np.size(self.alpha)} entries for {self.topics} topics"
                )
        if self.beta is not None:
            object.__setattr__(self, "beta", checked_number(self.beta, "beta"))

    def fit(
        self,
        corpus: Corpus,
        sweeps: int = 500,
        seed: int = 0,
        *,
        burn_in: int | None = None,
        warm_up: int | None = None,
        chains: int = 1,
        lanes: int | None = None,
        device: Choice = None,
        checkpoint: Where = None,
        progress: bool = False,
    ) -> TopicFit:
        """Sample, and average over the sweeps after `burn_in`, by default the last tenth.

        The first `warm_up` sweeps of the burn-in are accelerated. Of several `chains`, the one with
        the highest log joint is kept. `lanes` units are drawn at once: 1 is the sequential
        algorithm, and the default follows from the corpus. `checkpoint` is as in `Model.fit`.
        """
        course = Course.of(sweeps, seed, burn_in, warm_up, chains, lanes)
        layout = Layout.of(checked_corpus(corpus), self.document, self.unit)
        settings = {"model": repr(self), **course._asdict()}
        with on_device(device), opened(checkpoint, corpus, settings) as kept:
            return TopicFit(self, corpus, *run_chains(self, layout.units, course, kept, progress))


@dataclass(frozen=True)
class PhraseLDA:
    """Learn phrases by `rule`, segment, and give each phrase one topic.

    A phrase's words share their counts with the same words elsewhere. With `as_symbols`, a phrase
    is instead a symbol of its own. The other settings are those of `GibbsLDA`.
    """

    topics: int
    alpha: float | Sequence[float] | None = None
    beta: float | None = None
    _: KW_ONLY
    document: str | int = 0
    rule: Rule | None = None
    as_symbols: bool = False

    def __post_init__(self) -> None:
        checked_rule(self.rule)
        self._sampler(self.document)

    @classmethod
    def paper(cls, topics: int, *, document: str | int = 0) -> PhraseLDA:
        """The rule, priors and symbols of Suzuki et al. (2010)."""
        alpha = 50 / checked_states(topics, "topics")
        return cls(topics, alpha, 0.1, document=document, rule=BranchingRule(), as_symbols=True)

    def fit(self, corpus: Corpus, sweeps: int = 500, seed: int = 0, **options: Any) -> PhraseFit:
        """The arguments are those of `GibbsLDA.fit`."""
        document = Layout.of(checked_corpus(corpus), self.document, -1).document
        phrases = Phrases.learn(corpus, self.rule)
        cut = phrases.segments(corpus)
        segmented = cut.applied(corpus, None if self.as_symbols else PHRASE_LEVEL)
        fit = self._sampler(corpus.levels[document]).fit(segmented, sweeps, seed, **options)
        return PhraseFit(fit.model, segmented, fit.run, fit.agreement, corpus, phrases, cut)

    def _sampler(self, document: str | int) -> GibbsLDA:
        unit = -1 if self.as_symbols else PHRASE_LEVEL
        return GibbsLDA(self.topics, self.alpha, self.beta, document=document, unit=unit)
