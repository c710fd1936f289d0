"""Stochastic variational inference (Hoffman et al., 2013), ending in a full pass for the bound."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hiertopics.batches.cutting import Batches
from hiertopics.batches.learner import Learner
from hiertopics.blocks.structure import ROOT
from hiertopics.data.checkpoints import Where, opened
from hiertopics.data.corpus import Corpus
from hiertopics.devices import Choice, current_device, name_of, on_device
from hiertopics.errors import InputError, whole_number
from hiertopics.inference.dirichlet import Rows
from hiertopics.inference.fit import Fit
from hiertopics.inference.memory import room_for
from hiertopics.inference.model import Model
from hiertopics.inference.plan import Plan
from hiertopics.inference.priors import loosened
from hiertopics.inference.resizing import trim_state
from hiertopics.inference.schedule import Schedule, learned_priors, of_tables, warm_up
from hiertopics.inference.starts import Starts
from hiertopics.inference.variational import Key, State, elbo, identity_terms
from hiertopics.meter import Meter

_BATCH_SIZES = 1 << 14, 1 << 19
#: The first sample's size in batches, and its warm-up if the Gibbs sampler seeded it.
_SAMPLED_BATCHES, _SEEDED = 4, 32
#: Priors are learned on this many of the last batches of each epoch.
_LEARNING = 4


@dataclass(frozen=True)
class Course:
    """The options of `Model.fit_batches`."""

    batch: int | None = None
    epochs: int = 1
    rate: Callable[[int], Any] | None = None
    seed: int = 0
    device: Choice = None
    checkpoint: Where = None
    progress: bool = False

    def __post_init__(self) -> None:
        whole_number(self.seed, "seed", minimum=0)
        if not (self.rate is None or callable(self.rate)):
            raise InputError("rate is a function of the step, such as optax.constant_schedule(0.1)")

    def batches(self, plan: Plan) -> Batches:
        if not plan.wirings:
            raise InputError("a model that draws no states needs no batches; use fit")
        leaves = len(plan.corpus.tree[-1])
        if not (leaves and any(level.frequencies.any() for level in plan.corpus.tree)):
            raise InputError("there are no known symbols to learn from")
        size = int(np.clip(leaves // 32, *_BATCH_SIZES)) if self.batch is None else self.batch
        return Batches.of(plan, whole_number(size, "batch"))

    def rate_at(self, step: int) -> float:
        rate = (step + 2) ** -0.5 if self.rate is None else float(self.rate(step))
        if not 0 <= rate <= 1:
            raise InputError(
                f"rate must give a number from 0 to 1, but at step {step} it is {rate}"
            )
        return rate


def fit_in_batches(model: Model, corpus: Corpus, course: Course) -> Fit:
    """The shared rows start from the warm-up of an ordinary fit, on a sample."""
    plan, rng = model.plan(corpus), np.random.default_rng(course.seed)
    plan.check_suits_corpus()
    batches, fixed = course.batches(plan), model.fixed_priors(plan)
    sample = batches.sample(rng, _SAMPLED_BATCHES)
    small, usual = model.plan(sample.corpus), Schedule().warm_up
    with on_device(course.device), room_for(small):
        start, is_seeded = next(Starts(small, fixed, course.seed).fresh(usual))
        warmed = warm_up(small, start, Schedule(_SEEDED if is_seeded else usual))
        rows = trim_state(small, warmed.state).rows
        scale = 1 / max(sample.share, 1e-9)
        rows = {
            key: own._replace(counts=scale * np.asarray(own.counts)) for key, own in rows.items()
        }
        learner = Learner(plan, rows, base={}, learn=frozenset(rows.keys() - fixed))
        return _run(model, learner, batches, course, identity_terms(plan, fixed))


def continue_fit(fit: Fit, corpus: Corpus, course: Course) -> Fit:
    """The fit's shared rows are the prior for the new data (Broderick et al., 2013)."""
    plan = fit.model.plan(corpus)
    tables = of_tables(learned_priors(fit.model, plan))
    shared = {key: loosened(fit.state.rows[key]) for key in tables if not plan.is_local(key)}
    rows = fit.state.with_priors(shared).rows
    base = {key: own.counts for key, own in rows.items() if not plan.is_local(key)}
    priors = {  # the root, unlike other identities, is the same for the old data and the new
        Key("emission", n): own + (plan.sources[n] == ROOT) * fit.corpus.tree[n].frequencies
        for n, own in fit.state.identity_priors.items()
    }
    with on_device(course.device):
        learner, batches = (
            Learner(plan, _rank_unused_states(plan, rows), base, frozenset()),
            course.batches(plan),
        )
        found = _run(fit.model, learner, batches, course, identity_terms(plan, priors))
    bound = found.elbo - sum(rows[key].log_evidence(rows[key].prior) for key in base)
    return replace(found, elbo=float(bound), trace=(float(bound),))


def _rank_unused_states(plan: Plan, rows: Mapping[Key, Rows]) -> dict[Key, Rows]:
    """Equal unused states would share new data for ever, so the first starts nearest to it."""
    ranked = dict(rows)
    for level in plan.emitted:
        key, frequencies = Key("emission", level), plan.corpus.tree[level].frequencies
        counts = np.array(rows[key].counts)
        unused = np.flatnonzero(counts[0].sum(axis=1) < 0.5)
        counts[0, unused] += np.outer(0.1 ** np.arange(len(unused)), frequencies)
        ranked[key] = rows[key]._replace(counts=counts)
    return ranked


def _run(
    model: Model, learner: Learner, batches: Batches, course: Course, identities: tuple
) -> Fit:
    plan, rng = learner.plan, np.random.default_rng([course.seed, 1])
    epochs = whole_number(course.epochs, "epochs")
    steps = epochs * batches.count
    rates = [*map(course.rate_at, range(steps))]
    settings = {
        "seed": course.seed,
        "batches": batches.count,
        "rates": rates,
        "base": learner.base_size,
    }
    with (
        opened(course.checkpoint, plan.corpus, model.identity(plan) | settings) as kept,
        Meter(
            "Fitting", "batches", course.progress, steps + learner.last_passes * batches.count
        ) as meter,
    ):
        done = learner.restore(saved) if kept and (saved := kept.get("batches")) else 0
        for epoch in range(epochs):
            for step, batch in enumerate(batches.epoch(rng), start=epoch * batches.count):
                if step >= done:
                    left = (epoch + 1) * batches.count - step
                    learner.learn_from(
                        batch, rates[step], is_blank=epoch == 0, priors=left <= _LEARNING
                    )
                    if left == 1 or step & (step + 1) == 0:
                        learner.solve_head()
                    if kept and kept.is_due:
                        kept.put("batches", learner.pack(step + 1))
                meter.advance()
        entropy = learner.full_pass(batches, rng, meter.advance)
    state, bound = elbo(replace(State(learner.rows, *identities), entropy=entropy), learner.learn)
    return Fit(model, plan.corpus, state, bound, (bound,), steps, False, name_of(current_device()))
