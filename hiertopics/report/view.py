"""Any fit, in the few terms that plots, pages and tables need."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from jaxtyping import Bool, Float, Int

from hiertopics.blocks.builtin import catalogue
from hiertopics.blocks.meaning import in_plain_words
from hiertopics.blocks.structure import Structures
from hiertopics.data.corpus import Corpus
from hiertopics.data.level import MISSING
from hiertopics.errors import InputError, printable
from hiertopics.inference.answers import Prediction
from hiertopics.inference.fit import Fit
from hiertopics.inference.model import Model
from hiertopics.inference.plan import Plan
from hiertopics.inference.variational import Key
from hiertopics.selection.result import SearchResult
from hiertopics.selection.standings import TIE
from hiertopics.topics.fit import TopicFit
from hiertopics.topics.phrase_fit import PhraseFit

Result = Fit | TopicFit | SearchResult
_TOP = 15
_LONGEST_NAME = 48


@dataclass(frozen=True, eq=False)
class View:
    """Its states are those of the deepest drawn level, numbered as in the fit."""

    fit: Fit | TopicFit
    #: New data under that fit, to be shown in place of its own.
    new: Prediction | None = None

    @classmethod
    def of(cls, result: "Result | View") -> "View":
        if isinstance(result, View):
            return result
        if not isinstance(result, Result):
            raise InputError(f"expected a fit or a search result, not {type(result).__name__}")
        return cls(result.best_drawn if isinstance(result, SearchResult) else result)

    @property
    def answers(self) -> Fit | TopicFit | Prediction:
        return self.new or self.fit

    @property
    def corpus(self) -> Corpus:
        """The data as the user gave it, if the phrases only group its words."""
        if self.new:
            return self.new.source or self.new.corpus
        if isinstance(self.fit, PhraseFit) and self.fit.has_phrase_level:
            return self.fit.source
        return self.fit.corpus

    @property
    def model(self) -> Model:
        return self.fit.as_model if isinstance(self.fit, TopicFit) else self.fit.model

    @cached_property
    def plan(self) -> Plan:
        return self.model.plan(self.fit.corpus)

    @cached_property
    def finding(self) -> str:
        corpus, blocks = self.fit.corpus, self.model.blocks
        vector = Structures(catalogue(blocks), corpus.has_symbols).reduce(blocks)
        drawn = [level for level, block in enumerate(vector) if block.state == "drawn"]
        sizes = [self.plan.wirings[level].states for level in drawn]
        sentences = in_plain_words(vector, corpus.levels, corpus.has_symbols, sizes, False)
        sentences[0] = f"The model assumes this. {sentences[0]}"
        if drawn and not self.is_used.all():
            sentences.append(f"{self.is_used.sum()} of {len(self.is_used)} states are used.")
        if drawn and isinstance(self.fit, Fit) and not (self.plan.known or self._is_updated):
            baseline = Model(["P-det"] * len(blocks), beta=self.model.beta)
            gain = self.fit.elbo - baseline.fit(corpus).elbo
            sentences.append(
                f"Its ELBO is {abs(gain):,.0f} nats {'above' if gain > 0 else 'below'} that of one "
                f"state{'' if gain > TIE else ', so the data does not support the assumption'}."
            )
        return " ".join(sentences)

    def proportions(
        self, level: int, nodes: Int[np.ndarray, " chosen"] | None = None
    ) -> Float[np.ndarray, "chosen states"]:
        return self.answers.proportions(self.corpus.levels[level], nodes)

    def sizes(self, level: int) -> Int[np.ndarray, " nodes"]:
        """The number of symbols at or beneath each node."""
        corpus, total = self.corpus, np.zeros(self.corpus.size(level), int)
        for below in range(level, len(corpus.levels)):
            seen = corpus.tree[below].symbols != MISSING
            total += np.bincount(corpus.ancestors(below, level)[seen], minlength=len(total))
        return total

    @cached_property
    def shares(self) -> Float[np.ndarray, " states"]:
        """Each state's share of all symbols."""
        if isinstance(self.answers, TopicFit):
            return self.answers.shares
        sizes = self.sizes(0)
        return sizes @ self.proportions(0) / max(sizes.sum(), 1)

    @cached_property
    def is_used(self) -> Bool[np.ndarray, " states"]:
        """Whether each state holds half a symbol or more of what the fit has learned from."""
        if self._is_updated and self.plan.sources[-1] == self.plan.deepest:
            return self._leaf_counts >= 0.5
        view = View(self.fit) if self.new else self
        return view.shares * view.sizes(0).sum() >= 0.5

    @cached_property
    def _leaf_counts(self) -> Float[np.ndarray, " rows"]:
        """The number of symbols that each row of the leaves' emissions has learned from."""
        key = Key("emission", len(self.fit.corpus.levels) - 1)
        if isinstance(self.fit, TopicFit) or key not in self.fit.state.rows:
            return np.zeros(0)
        return np.asarray(self.fit.state.rows[key].counts[0]).sum(axis=1)

    @property
    def _is_updated(self) -> bool:
        """Then its corpus is only the last data, and its ELBO is conditional on the earlier."""
        symbol_count = np.count_nonzero(self.fit.corpus.tree[-1].symbols != MISSING)
        return bool(self._leaf_counts.sum() > 1.001 * symbol_count)

    @cached_property
    def top(self) -> list[list[str]]:
        fit = self.fit
        level = {} if isinstance(fit, TopicFit) else {"level": self.plan.deepest}
        listed = zip(fit.top_symbols(_TOP, **level), self.is_used, strict=True)
        return [[*map(str, symbols)] if is_used else [] for symbols, is_used in listed]

    @cached_property
    def phrases(self) -> list[list[str]]:
        return self.fit.top_phrases(8) if isinstance(self.fit, PhraseFit) else [[]] * len(self.top)

    @cached_property
    def names(self) -> list[str]:
        """Short labels for axes."""
        names = (printable(f"{n}: {', '.join(top[:4])}") for n, top in enumerate(self.top))
        return [n if len(n) <= _LONGEST_NAME else n[: _LONGEST_NAME - 1] + "…" for n in names]

    def fitting_in(self, letters: int) -> int:
        """About how many symbols make that many letters. Products' names are longer than words."""
        lengths = [len(symbol) + 2 for symbols in self.top for symbol in symbols]
        return max(round(letters * len(lengths) / max(sum(lengths), 1)), 5)

    def largest(self, count: int) -> Int[np.ndarray, " count"]:
        return np.argsort(-self.shares, kind="stable")[: min(count, self.is_used.sum())]
