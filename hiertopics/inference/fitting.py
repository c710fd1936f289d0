"""Finding a good optimum: several starts, moves from the best of them, then the true updates."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import reduce
from itertools import chain, islice, starmap

import numpy as np

from hiertopics.data.checkpoints import Where, opened
from hiertopics.data.corpus import Corpus
from hiertopics.devices import current_device, name_of
from hiertopics.errors import InputError, whole_number
from hiertopics.inference.dirichlet import Prior
from hiertopics.inference.fit import Fit
from hiertopics.inference.memory import room_for
from hiertopics.inference.model import Model
from hiertopics.inference.phases import Phases
from hiertopics.inference.plan import Plan
from hiertopics.inference.polish import polishing
from hiertopics.inference.priors import compute_evidence, pool_prior
from hiertopics.inference.resizing import pad_state, trim_state
from hiertopics.inference.schedule import (
    Schedule,
    Warmed,
    converge,
    cool,
    learned_priors,
    of_tables,
    warm_up,
)
from hiertopics.inference.starts import Starts, emissions_of
from hiertopics.inference.variational import Key, State, elbo
from hiertopics.meter import Meter
from hiertopics.runtime import fetch_scalars

#: The work, as `Plan.work` counts it, that a fit may spend on starts, and again on moves.
_ALLOWANCE = 1e10
_MOST_STARTS, _MOST_MOVES, _MOST_ROUNDS = 3, 20, 6
#: Moves end after this many in a row have gained less than a nat.
_PATIENCE = 4
#: A seeded start needs this share of the warm-up.
_SEEDED_SHARE = 0.4
_SHARPER = 0.1
#: A rival must win by this many nats, or else rounding would choose between two copies of a mode.
_CLEARLY = 0.1
_CLOSE = 300


def fit_model(
    model: Model,
    corpus: Corpus,
    seed: int,
    warm_up: int | None,
    iterations: int | None,
    starts: int | None,
    checkpoint: Where,
    progress: bool,
) -> Fit:
    schedule, plan = Schedule(random_share=2 if warm_up is None else 1), model.plan(corpus)
    if not any(level.frequencies.any() for level in corpus.tree):
        raise InputError("the corpus has no symbols at all, so there is nothing to fit")
    plan.check_suits_corpus()
    if warm_up is not None:
        schedule = replace(schedule, warm_up=whole_number(warm_up, "warm_up", minimum=0))
    if iterations is not None:
        schedule = replace(schedule, iterations=whole_number(iterations, "iterations"))
    source = Starts(plan, model.fixed_priors(plan), whole_number(seed, "seed", minimum=0))
    count, moves = affordable(plan, _ALLOWANCE)
    if starts is not None or not schedule.warm_up:
        count, moves = whole_number(1 if starts is None else starts, "starts"), 0
    settings = {"seed": seed, "warm_up": warm_up, "iterations": iterations, "starts": starts}
    with (
        room_for(plan),
        opened(checkpoint, corpus, model.identity(plan) | settings) as kept,
        Meter("Fitting", "iterations", progress) as meter,
    ):
        schedule = replace(schedule, on_steps=meter.advance, phases=Phases(kept))
        rivals: Iterable[tuple[State, bool]] = islice(source.fresh(sweeps=schedule.warm_up), count)
        if model.anchors and schedule.warm_up:
            rivals = chain(
                rivals, [(_start_without_anchors(model, plan, source, seed, schedule), True)]
            )
        return best_fit(model, plan, source, rivals, moves, schedule)


def _start_without_anchors(
    model: Model, plan: Plan, source: Starts, seed: int, schedule: Schedule
) -> State:
    """The states that the data shows unaided, numbered by the anchors."""
    unanchored = Plan(plan.corpus, plan.blocks, plan.states)
    start, _ = next(Starts(unanchored, model.fixed_priors(plan), seed).fresh(schedule.warm_up))
    state = trim_state(unanchored, warm_up(unanchored, start, schedule).state)
    return source.like(emissions_of(state))


def affordable(plan: Plan, allowance: float) -> tuple[int, int]:
    """How many starts, and how many moves. Moves mend too little of a large model to pay."""
    warm_ups = int(allowance / (max(plan.work, 1) * Schedule().warm_up))
    moves = min(warm_ups, _MOST_MOVES) if warm_ups >= _PATIENCE else 0
    return max(min(warm_ups, _MOST_STARTS), 1), moves


def best_fit(
    model: Model,
    plan: Plan,
    source: Starts,
    rivals: Iterable[tuple[State, bool]],
    moves: int,
    schedule: Schedule,
    polish: bool = False,
) -> Fit:
    """`rivals` are starts, each with whether it is seeded. A fit with `moves` is polished."""
    polish = polish or moves > 0
    if not (plan.known or plan.stacks):
        state, bound = elbo(replace(source.like({}), entropy=0.0))
        return Fit(model, plan.corpus, state, bound, (bound,), 0, True, name_of(current_device()))
    learn = learned_priors(model, plan)

    def warmed(start: State, is_seeded: bool = True) -> Warmed:
        share = _SEEDED_SHARE if is_seeded else schedule.random_share
        return warm_up(plan, start, replace(schedule, warm_up=round(share * schedule.warm_up)))

    def after_moves(best: Warmed, priors: Mapping[Key, Prior]) -> Warmed:
        failures = 0
        for attempt in range(moves):
            rival = warmed(source.moved(trim_state(plan, best.state), attempt).with_priors(priors))
            failures = 0 if rival.elbo > best.elbo + 1 else failures + 1
            best = _better(best, rival)
            if failures == _PATIENCE:
                break
        return best

    def finished(best: Warmed) -> Fit:
        return converge(model, plan, cool(plan, best, learn, schedule), schedule)

    best = after_moves(reduce(_better, starmap(warmed, rivals)), {})
    fit = finished(best)
    emissions = learn - of_tables(learn)
    betas = {key: np.asarray(best.state.rows[key].prior) * _SHARPER for key in emissions}
    if moves and betas:
        # Smoothing suits text, but merges sparse states. They are sought again under a small beta.
        other = finished(after_moves(warmed(best.state.with_priors(betas)), betas))
        fit = _better(fit, other)
    is_mixing = plan.mixing_level is not None and schedule.warm_up > 0
    if polish and is_mixing:
        # Unmixed states may pay only once the parents' have split again, so they get a run.
        unmixed = polishing(plan, learn, 0, in_full=False)[0](fit.state) or fit.state
        other = _polished(converge(model, plan, Warmed(unmixed, 0, 0), schedule), plan, schedule)
        return _better(fit if other.elbo > fit.elbo else _polished(fit, plan, schedule), other)
    if polish or (is_mixing and plan.is_slight):
        return _polished(fit, plan, schedule, in_full=polish)
    return fit


def _polished(fit: Fit, plan: Plan, schedule: Schedule, in_full: bool = True) -> Fit:
    learn = learned_priors(fit.model, plan)
    for round_number in range(_MOST_ROUNDS if in_full else 1):
        before = fit.elbo
        for move in polishing(plan, learn, round_number, in_full):
            if moved := move(fit.state):
                fit = _better(fit, converge(fit.model, plan, Warmed(moved, 0, 0), schedule))
        if fit.elbo < before + 1 and (round_number or plan.mixing_level is None):
            break
    return fit


def with_emissions_of(donor: Fit, fit: Fit, plan: Plan, schedule: Schedule) -> Fit:
    """A warm-up blurs a donor's polished emissions. In a close race, they are put back."""
    taken = {
        key: rows
        for key, rows in donor.state.rows.items()
        if key.role == "emission" and key in fit.state.rows
        if rows.counts.shape == fit.state.rows[key].counts.shape
    }
    if not taken or abs(donor.elbo - fit.elbo) > _CLOSE:
        return fit
    start = replace(fit.state, rows={**fit.state.rows, **taken})
    return _better(fit, converge(fit.model, plan, Warmed(start, fit.elbo, 0), schedule))


def with_pooled_tables(fit: Fit, plan: Plan) -> Fit:
    """Alike rows gain a few nats, which can decide a tie. This comes last, as they cannot part."""
    priors, bound = {}, fit.elbo
    for key in sorted(of_tables(learned_priors(fit.model, plan))):
        prior = pool_prior(fit.state.rows[key])
        rows = pad_state(plan, replace(fit.state, rows={key: fit.state.rows[key]})).rows[key]
        options = rows, rows._replace(prior=prior)
        evidences = [compute_evidence(option, np.array(False))[1] for option in options]
        learned, pooled = fetch_scalars([evidences])[0].tolist()
        if pooled > learned:
            priors[key], bound = prior, bound + pooled - learned
    state = fit.state.with_priors(priors)
    rival = replace(fit, state=state, elbo=bound, trace=(*fit.trace, bound), iterations=0)
    return _better(fit, rival)


def _better[Scored: (Fit, Warmed)](best: Scored, rival: Scored) -> Scored:
    winner = rival if rival.elbo > best.elbo + _CLEARLY else best
    return replace(winner, iterations=best.iterations + rival.iterations)
