"""The questions about nodes that a fit answers, for its own corpus or for new data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
from jaxtyping import Float, Int

from hiertopics.data.corpus import Corpus
from hiertopics.devices import check_room, on_fit_device
from hiertopics.display import Displayed
from hiertopics.errors import InputError
from hiertopics.inference.model import Model
from hiertopics.inference.plan import Plan
from hiertopics.inference.posterior import Posterior
from hiertopics.inference.summaries import Summaries
from hiertopics.inference.variational import State

type Nodes = Sequence[int] | np.ndarray | None


def asked_rows(
    corpus: Corpus, level: int, nodes: Nodes, each: int
) -> Int[np.ndarray, " chosen"] | None:
    """The rows, provided that an answer of `each` numbers for each of them fits, with one copy."""
    rows = None if nodes is None else corpus.checked_rows(level, nodes)
    count = corpus.size(level) if rows is None else len(rows)
    check_room(
        16 * count * each,
        f"an answer of {count:,} x {each:,} numbers",
        "ask for some rows with nodes=",
    )
    return rows


@dataclass(frozen=True, eq=False, repr=False)
class Answers(Displayed):
    """Results have a row per node of `corpus`, in the input's order.

    A `level` is a name or a position. A P-det level answers with the states that it inherits.
    """

    model: Model
    corpus: Corpus
    state: State

    @on_fit_device
    def marginals(self, level: str | int, nodes: Nodes = None) -> Float[np.ndarray, "nodes states"]:
        """q(state) of every node, or of those in the given rows."""
        number = self._plan.with_states(level)
        return self._posterior.marginals(
            number, asked_rows(self.corpus, number, nodes, self._states(number))
        )

    @on_fit_device
    def joint_marginals(
        self, level: str | int, nodes: Sequence[int] | np.ndarray
    ) -> Float[np.ndarray, "nodes parent_states states+1 states"]:
        """q(parent's state, elder sibling's state, state) of the nodes in the given rows.

        The last place on the elder axis means that there is no elder sibling. The parent axis has
        length one where the parent's state is an identity or the root's.
        """
        number = self._plan.with_states(level)
        if nodes is None:
            raise InputError("nodes must be a list of row numbers")
        above = self._states(number - 1) if number else 1
        rows = asked_rows(
            self.corpus, number, nodes, above * (self._states(number) + 1) * self._states(number)
        )
        assert rows is not None
        return self._posterior.joint_marginals(number, rows)

    @on_fit_device
    def decode(self, level: str | int) -> Int[np.ndarray, " nodes"]:
        """This level's part of the best joint assignment of all states."""
        return self._posterior.decode(self._plan.with_states(level))

    @on_fit_device
    def proportions(
        self, level: str | int, nodes: Nodes = None
    ) -> Float[np.ndarray, "nodes states"]:
        """The mix of the deepest drawn states beneath each node, or each in the given rows."""
        if not self._plan.wirings:
            raise InputError(f"{self.model} draws no states, so it has no proportions")
        number = self.corpus.number(level)
        return self._summaries.proportions(
            number, asked_rows(self.corpus, number, nodes, self._states(self._plan.deepest))
        )

    def __getstate__(self) -> dict[str, Any]:
        """Pickle without the cached answers."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def _states(self, level: int) -> int:
        source = self._plan.sources[level]
        return self._plan.states[source] if source in self._plan.wirings else 1

    @cached_property
    def _plan(self) -> Plan:
        return self.model.plan(self.corpus)

    @cached_property
    def _posterior(self) -> Posterior:
        return Posterior.of(self._plan, self.state, of_means=False)

    @cached_property
    def _summaries(self) -> Summaries:
        return Summaries(self._plan, self.state, self._posterior)


@dataclass(frozen=True, eq=False, repr=False)
class Prediction(Answers):
    """The states of new data. Only the rows that its own nodes own were fitted to it."""

    #: Per level that has any, the number of symbols that the fit never saw. They count as missing.
    unknown: Mapping[str, int]
    device: str
    of_means: bool = False
    #: The data before its words were grouped into phrases.
    source: Corpus | None = None

    def __repr__(self) -> str:
        return f"Prediction({self.corpus}, unknown={dict(self.unknown)})"

    @cached_property
    def _posterior(self) -> Posterior:
        return Posterior.of(self._plan, self.state, self.of_means)
