"""Variational Bayes as a state and a step. docs/inference.md derives the bound."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from hiertopics.inference.dirichlet import ObservedRows, Prior, Rows, Table, cross_entropy
from hiertopics.inference.engine.layer import Key, Role
from hiertopics.inference.engine.stack import Expectations
from hiertopics.inference.plan import Plan, symbol_counts
from hiertopics.inference.priors import best_prior, compute_evidence
from hiertopics.runtime import fetch_scalars

#: Where learned priors stay until the states have taken shape. Beta starts at an eighth of an
#: average count within these limits: more smoothing finds better optima, until it drowns the data.
FIRST_ALPHA, FIRST_BETA = 0.1, (0.1, 0.5)
_MOST_PUSHED = 1 << 23


@dataclass(frozen=True)
class State:
    """q(theta) and q(phi), and what the bound needs to know about the q(z) that gave them."""

    rows: Mapping[Key, Rows]
    #: The fitted prior of each level of symbols that identities emit, and their log evidence.
    identity_priors: Mapping[int, Prior]
    identity_evidence: float
    entropy: float = np.nan  # of q(z), if the last step measured it

    def log_weights(self, role: Role, of_means: bool) -> dict[int, Table]:
        return {
            key.level: rows.log_weights(of_means)
            for key, rows in self.rows.items()
            if key.role == role
        }

    def with_priors(self, priors: Mapping[Key, Prior]) -> "State":
        changed = {key: self.rows[key]._replace(prior=prior) for key, prior in priors.items()}
        return replace(self, rows={**self.rows, **changed})

    def light(self) -> "State":
        """Without the rows that are too large to keep twice, and so get no momentum."""
        rows = {key: own for key, own in self.rows.items() if own.counts.size <= _MOST_PUSHED}
        return replace(self, rows=rows)


class StepOptions(NamedTuple):
    """How one iteration departs from the true update. The bound may fall, but stays valid."""

    #: Whether to use posterior means, which starve no rare state and so find better optima.
    of_means: bool = False
    momentum: float = 0
    prior_offset: float = 0
    #: See `Stack.attempt`. The counts are then approximate, so the bound must not be measured.
    prune_threshold: float = 0


class StepInfo(NamedTuple):
    """Scalars that are still on the device."""

    entropy_terms: list[Any]  # empty unless the step was measured
    inexact: dict[int, Any]  # by level


def initial_state(plan: Plan, given: Mapping[Key, Prior], *seed: int) -> State:
    """Random shared rows and blank local ones.

    Each draw depends on its level alone, and on no number of nodes, so equal models start alike.
    """

    def prior(key: Key, outcomes: int, first: float) -> Prior:
        return given.get(key, np.full(outcomes, first))

    def noise(key: Key, shape: tuple[int, ...]) -> np.ndarray:
        rng = np.random.default_rng([*seed, key.level, key.role == "table"])
        return rng.exponential(size=shape).astype(np.float32)

    rows = {}
    for level, storey in plan.storeys.items():
        key, layer = Key("table", level), storey.layer
        counts = np.zeros(layer.table_shape, np.float32)
        if layer.parent_states and layer.live.any():
            counts += noise(key, counts.shape) * (layer.wiring.prior > 0)
        rows[key] = Rows(counts, prior(key, layer.wiring.states, FIRST_ALPHA), layer.wiring.prior)
    for level in plan.emitted:
        key, states = Key("emission", level), plan.wirings[plan.sources[level]].states
        frequency = plan.corpus.tree[level].frequencies.astype(np.float32)
        counts = frequency / states * noise(key, (1, states, len(frequency)))
        beta = prior(
            key, len(frequency), float(np.clip(frequency.mean() / states / 8, *FIRST_BETA))
        )
        multiples = plan.multiples(level)
        if key not in given:  # an anchor's prior must not outweigh the other symbols of its state
            weights = multiples.max(axis=0)
            beta = np.where(weights > 1, np.minimum(beta, (frequency + 1) / weights), beta)
        rows[key] = Rows(counts, beta, multiples)
    return State(rows, *identity_terms(plan, given))


def identity_terms(plan: Plan, given: Mapping[Key, Prior]) -> tuple[dict[int, Prior], float]:
    """The priors of the symbols that identities emit, and those symbols' log evidence."""
    identity_priors, identity_evidence = {}, 0.0
    for level in plan.emitted_by_identities:
        key, seen = Key("emission", level), symbol_counts(plan.corpus, level, plan.sources[level])
        observed, beta = ObservedRows(seen), given.get(key, np.full(seen.shape[1], FIRST_BETA[0]))
        if key not in given:
            beta, _ = best_prior(observed, beta)
        identity_priors[level] = beta
        identity_evidence += observed.log_evidence(beta)
    return identity_priors, identity_evidence


def update_state(
    plan: Plan, state: State, previous: State | None, options: StepOptions, measure: bool
) -> tuple[State, StepInfo]:
    """Set q(z) by the tree DP, then every row from its expected counts, all on the device."""
    logs: dict[Role, dict[int, Table]] = {"table": {}, "emission": {}}
    for key, rows in state.rows.items():
        logs[key.role][key.level] = rows.log_weights(
            options.of_means,
            previous.rows.get(key) if previous else None,
            options.momentum,
            options.prior_offset,
        )
    threshold = np.array(options.prune_threshold, np.float32) if options.prune_threshold else None
    found = [
        stack.attempt(logs["table"], logs["emission"], prune_threshold=threshold)
        for stack in plan.stacks
    ]
    updated = {
        key: state.rows[key]._replace(counts=counts)
        for part in found
        for key, counts in part.counts.items()
    }
    inexact = {level: error for part in found for level, error in part.inexact.items()}
    info = StepInfo(list_entropy_terms(found, logs) if measure else [], inexact)
    return replace(state, rows={**state.rows, **updated}, entropy=np.nan), info


def list_entropy_terms(
    found: Sequence[Expectations], logs: Mapping[Role, Mapping[int, Table]]
) -> list[Any]:
    """Their sum is H[q(z)]: the log normaliser, less the expected log weights."""
    terms = [term for part in found for term in part.log_terms]
    for part in found:
        terms += [
            cross_entropy(counts, logs[key.role][key.level]) for key, counts in part.counts.items()
        ]
    return terms


def improve_priors(state: State, learn: frozenset[Key]) -> tuple[State, list[Any]]:
    """Improve the priors of `learn`. Also gives the terms of log p(expected counts)."""
    results = {
        key: compute_evidence(rows, np.array(key in learn)) for key, rows in state.rows.items()
    }
    priors = {key: results[key][0] for key in learn & results.keys()}
    return state.with_priors(priors), [evidence for _, evidence in results.values()]


def elbo(state: State, learn: frozenset[Key] = frozenset()) -> tuple[State, float]:
    """Improve the priors of `learn`, and give the bound: H[q(z)] + log p(expected counts)."""
    state, terms = improve_priors(state, learn)
    return state, state.entropy + state.identity_evidence + float(fetch_scalars([terms])[0].sum())
