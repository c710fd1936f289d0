"""A fitted model, and the questions it answers."""

import os
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float

from hiertopics.data.alignment import NewData, align
from hiertopics.data.archive import write_archive
from hiertopics.data.level import Symbol
from hiertopics.devices import current_device, name_of, on_fit_device
from hiertopics.errors import InputError, whole_number
from hiertopics.inference.answers import Answers, Prediction
from hiertopics.inference.plan import Plan
from hiertopics.inference.prediction import HeldOut, check_unseen, refit_local_rows
from hiertopics.inference.variational import Role


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Answers):
    """The posterior of a model on a corpus."""

    #: A lower bound on log p(symbols) under the fitted priors, in nats.
    elbo: float
    #: The bound each time it was measured during the true updates. It ends with `elbo`.
    trace: tuple[float, ...]
    iterations: int  # the warm-up's included
    converged: bool
    device: str  # on which it was fitted

    @cached_property
    def tables(self) -> Mapping[str, np.ndarray]:
        """Per drawn level, the posterior mean of its rows. docs/models.md gives the shapes."""
        return self._by_name(
            {
                level: as_shown(means, self._plan, level)
                for level, means in self._means("table").items()
            }
        )

    @cached_property
    def emissions(self) -> Mapping[str, Float[np.ndarray, "states symbols"]]:
        """Per level whose symbols come from drawn states, each state's posterior mean."""
        return self._by_name({level: means[0] for level, means in self._means("emission").items()})

    @cached_property
    def alpha(self) -> Mapping[str, Float[np.ndarray, " states"]]:
        """The prior of each level's tables, as given or learned."""
        rows = self.state.rows
        return self._by_name({key.level: rows[key].prior for key in rows if key.role == "table"})

    @cached_property
    def beta(self) -> Mapping[str, Float[np.ndarray, " symbols"]]:
        """The prior of each level's emissions, as given or learned."""
        rows = self.state.rows
        drawn = {key.level: rows[key].prior for key in rows if key.role == "emission"}
        return self._by_name({**drawn, **self.state.identity_priors})

    def row_labels(self, level: str | int) -> tuple[Any, ...]:
        """What the level's block calls each row of its tables. The start row is last."""
        return self._plan.wirings[self._plan.sources[self._plan.with_states(level)]].row_labels

    @on_fit_device
    def top_symbols(
        self, count: int = 10, level: str | int | None = None, relevance: float | None = None
    ) -> list[list[Symbol]]:
        """The top symbols or labels of each state, or of each identity if nothing is drawn.

        The symbols are those of the deepest level that has any. `level` picks whose states list
        them; if that level has symbols itself, they are the ones listed. A `relevance` of 1 ranks
        by probability, and less favours what is rare elsewhere. For text and tables it is 0.6.
        """
        number = None if level is None else self.corpus.number(level)
        return self._summaries.top_symbols(whole_number(count, "count"), number, relevance)

    @on_fit_device
    def transform(self, new: NewData) -> Prediction:
        """The states of new data, read as the old was, with all shared rows held fixed."""
        corpus, unknown = align(new, self.corpus)
        state = refit_local_rows(self.model.plan(corpus), self.state, of_means=False)
        return Prediction(self.model, corpus, state, unknown, name_of(current_device()))

    @on_fit_device
    def score(self, new: NewData, hide: float = 0.1, seed: int = 0) -> float:
        """Hide a share of the new symbols, and give their mean log probability given the rest."""
        held_out = HeldOut.of(*align(new, self.corpus), hide, seed)
        check_unseen(held_out.whole, self.corpus)
        return held_out.score(self.model, self.state, self.corpus)

    @on_fit_device
    def update(self, new: NewData, **options: Any) -> Fit:
        """Learn from new data too, by `Model.fit_batches` with its `options`.

        The result has the shared rows of both, and the nodes of the new data. Its ELBO bounds the
        log probability of the new data given the old. The vocabulary stays. So do the priors,
        unless a learned one would hold a shared table in place.
        """
        from hiertopics.batches.stochastic import Course, continue_fit

        if odd := options.keys() - {field.name for field in fields(Course)}:
            raise InputError(f"update has no option {min(odd)}; see Model.fit_batches")
        corpus, unknown = align(new, self.corpus)
        if unknown:
            count = sum(unknown.values())
            warnings.warn(
                f"{count:,} symbols that the fit never saw count as missing", stacklevel=2
            )
        return continue_fit(self, corpus, Course(**options))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fit and its corpus to one file. Only an earlier saved fit is ever replaced."""
        from hiertopics.inference.storage import pack_fit

        write_archive(Path(path), pack_fit(self))

    def __repr__(self) -> str:
        return f"Fit({self.model}, elbo={self.elbo:,.1f}, iterations={self.iterations})"

    def _means(self, role: Role) -> dict[int, np.ndarray]:
        return {
            key.level: rows.means() for key, rows in self.state.rows.items() if key.role == role
        }

    def _by_name(self, arrays: Mapping[int, np.ndarray]) -> Mapping[str, np.ndarray]:
        for array in arrays.values():
            array.setflags(write=False)
        return frozendict({self.corpus.levels[n]: arrays[n] for n in sorted(arrays)})


def as_shown(tables: Float[np.ndarray, "tables rows states"], plan: Plan, level: int) -> np.ndarray:
    """A level's tables without the axis that its block does not read."""
    if not plan.blocks[level].reads_parent:
        return tables[0]
    return tables if plan.wirings[level].has_carry else tables[:, 0]
