"""The rows of a model, as batch after batch moves them."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from hiertopics.batches.cutting import Batch, Batches
from hiertopics.batches.head import Head
from hiertopics.blocks.builtin import N_DEP
from hiertopics.data.archive import Archive
from hiertopics.inference.dirichlet import Rows
from hiertopics.inference.engine.layer import Role
from hiertopics.inference.plan import Plan
from hiertopics.inference.priors import improve_prior
from hiertopics.inference.storage import pack_state, unpack_state
from hiertopics.inference.variational import Key, State, list_entropy_terms
from hiertopics.runtime import fetch_scalars

_TOP = Key("table", 0)
#: Iterations on a batch's local rows, with posterior means and then true, when blank and later.
_FIRST, _LATER = (1, 9), (0, 5)
_MOMENTUM = 0.8
Counts = dict[Key, np.ndarray]


class Learner:
    def __init__(
        self,
        plan: Plan,
        rows: Mapping[Key, Rows],
        base: Mapping[Key, Any],
        learn: frozenset[Key],
    ) -> None:
        self.plan, self._base, self.learn = plan, base, learn
        self._local = [key for key in rows if plan.is_local(key)]
        blank = {key: np.zeros(plan.table_shape(key.level), np.float32) for key in self._local}
        self.rows = {
            key: own._replace(counts=blank.get(key, own.counts)) for key, own in rows.items()
        }
        self._head = Head(plan) if 0 in plan.wirings and plan.wirings[0].has_carry else None
        self._shared = [
            key for key in rows if key not in blank and not (self._head and key == _TOP)
        ]

    @property
    def last_passes(self) -> int:
        return 1 + bool(self._head)

    @property
    def base_size(self) -> float:
        return float(sum(np.square(counts).sum() for counts in self._base.values()))

    def learn_from(self, batch: Batch, rate: float, is_blank: bool, priors: bool) -> None:
        counts, _ = self._visit(batch, *(_FIRST if is_blank else _LATER), of_means=True)
        self._move_towards(batch, counts, rate)
        if priors:
            self._improve_priors(counts)

    def pack(self, done: int) -> Archive:
        header, arrays = pack_state(State(self.rows, {}, 0))
        head = (
            {"evidence": self._head.evidence, "context": self._head.contexts} if self._head else {}
        )
        return Archive(header | {"done": done}, arrays | head)

    def restore(self, archive: Archive) -> int:
        """Gives the number of batches that were done."""
        self.rows = dict(unpack_state(archive).rows)
        if self._head:
            self._head.evidence, self._head.contexts = (
                archive.arrays[n] for n in ("evidence", "context")
            )
        return archive.header["done"]

    def _move_towards(self, batch: Batch, counts: Counts, rate: float) -> None:
        for key in self._shared if batch.share else ():
            target = self._base.get(key, 0) + counts.get(key, 0) / batch.share
            self._set(key, (1 - rate) * self.rows[key].counts + rate * target)

    def _improve_priors(self, counts: Counts) -> None:
        for key in self.learn & counts.keys():
            own = self.rows[key]
            seen = own._replace(counts=counts[key]) if key in self._local else own
            prior, _ = improve_prior(seen, own.prior, seen.log_evidence(own.prior))
            self.rows[key] = own._replace(prior=prior)

    def full_pass(self, batches: Batches, rng: np.random.Generator, on_batch: Callable) -> float:
        """Every count from one q(z), under the shared rows as they stand. Gives its entropy."""
        totals = {
            key: np.zeros(self.rows[key].counts.shape) + self._base.get(key, 0)
            for key in self._shared
        }
        entropy = 0.0
        if self._head:
            for batch in batches.epoch(rng):
                self._visit(batch, 0, 1, of_means=False)
                on_batch()
            entropy = self.solve_head()
        for batch in batches.epoch(rng):
            counts, own = self._visit(batch, *_LATER, of_means=False)
            totals, entropy = (
                {key: sums + counts.get(key, 0) for key, sums in totals.items()},
                entropy + own,
            )
            on_batch()
        for key, sums in totals.items():
            self._set(key, sums)
        return entropy

    def solve_head(self) -> float:
        if self._head is None:
            return 0.0
        counts, entropy = self._head.solve(self.rows[_TOP], of_means=False)
        self._set(_TOP, counts + self._base.get(_TOP, 0))
        return entropy

    def _set(self, key: Key, counts: Any) -> None:
        self.rows[key] = self.rows[key]._replace(counts=np.asarray(counts, np.float32))

    def _visit(self, batch: Batch, warm: int, true: int, of_means: bool) -> tuple[Counts, float]:
        """Fit the batch's local rows and keep them. Gives its counts, and its q(z)'s entropy."""
        whole, head = self.plan, self._head
        blocks = (N_DEP, *whole.blocks[1:]) if head else whole.blocks
        plan = Plan(batch.corpus, blocks, whole.states, observed={0} if head else ())
        logs: dict[Role, dict[int, Any]] = {"table": {}, "emission": {}}
        for key in self._shared:
            logs[key.role][key.level] = self.rows[key].log_weights(of_means)
        given = {0: head.context(batch.rows[0], len(batch.corpus))} if head else {}
        logs["table"] |= {0: np.zeros(plan.table_shape(0), np.float32)} if head else {}
        owners = {key: batch.rows[whole.owner_levels[key.level]] for key in self._local}
        local = {key: np.zeros(plan.table_shape(key.level), np.float32) for key in self._local}
        for key, rows in owners.items():
            local[key][: len(rows)] = self.rows[key].counts[rows]

        now = before = {key: self.rows[key]._replace(counts=own) for key, own in local.items()}
        for done in range(warm + true if local else 1):
            for key, own in now.items():
                momentum = _MOMENTUM * (done > 1)
                logs["table"][key.level] = own.log_weights(done < warm, before[key], momentum)
            found = [stack.expect(logs["table"], logs["emission"], given) for stack in plan.stacks]
            counts = {key: own for each in found for key, own in each.counts.items()}
            now, before = (
                {key: own._replace(counts=counts.get(key, own.counts)) for key, own in now.items()},
                now,
            )

        entropy = float(fetch_scalars([list_entropy_terms(found, logs)])[0].sum())
        for key, rows in owners.items():
            np.asarray(self.rows[key].counts)[rows] = np.asarray(now[key].counts)[: len(rows)]
        if head:
            entropy -= np.sum(np.asarray(found[0].evidence_counts[0]) * given[0])
            head.evidence[batch.rows[0]] = (np.asarray(found[0].evidence[0]) - given[0])[
                : len(batch.rows[0])
            ]
            del counts[_TOP]
        return {key: np.asarray(own) for key, own in counts.items()}, entropy
