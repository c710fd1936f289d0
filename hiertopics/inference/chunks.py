"""Several iterations in a row, after which the host reads the device once."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hiertopics.inference.plan import Plan
from hiertopics.inference.variational import Key, State, StepOptions, improve_priors, update_state
from hiertopics.runtime import fetch_scalars


class Iterate(NamedTuple):
    state: State
    previous: State  # for the momentum


def run_chunk(
    plan: Plan,
    start: Iterate,
    steps: Sequence[StepOptions],
    learn: frozenset[Key] | None = frozenset(),
    updated_keys: Collection[Key] | None = None,
) -> tuple[Iterate, float]:
    """Run `steps`, improve the priors of `learn`, and give the bound, or NaN if `learn` is None.

    Only the rows of `updated_keys` change, by default all. If the arithmetic of any step proves
    too narrow, the chunk runs again in wider arithmetic.
    """
    if learn is not None:
        steps = [*steps[:-1], steps[-1]._replace(prune_threshold=0)]
    fixed = (
        {}
        if updated_keys is None
        else {key: rows for key, rows in start.state.rows.items() if key not in updated_keys}
    )
    while True:
        (state, previous), errors = start, []
        with np.errstate(all="ignore"):  # the steps after a failed one are discarded
            for done, options in enumerate(steps, start=1):
                measure = learn is not None and done == len(steps)
                updated, info = update_state(plan, state, previous, options, measure)
                state, previous = replace(updated, rows={**updated.rows, **fixed}), state.light()
                errors.append(info.inexact)
            state, evidence_terms = (state, []) if learn is None else improve_priors(state, learn)
        entropies, evidences, *fetched = fetch_scalars(
            [info.entropy_terms, evidence_terms, *(list(step.values()) for step in errors)]
        )
        by_level = (dict(zip(info.inexact, step, strict=True)) for step in fetched)
        if not any(stack.widen(step) for step in by_level for stack in plan.stacks):
            entropy = np.nan if learn is None else float(entropies.sum())
            bound = entropy + state.identity_evidence + float(evidences.sum())
            return Iterate(replace(state, entropy=entropy), previous), bound


def step(plan: Plan, state: State, warm: bool = False, measure: bool = False) -> State:
    """One update, with posterior means if `warm`. `measure` makes the result ready for `elbo`."""
    learn = frozenset[Key]() if measure else None
    return run_chunk(plan, Iterate(state, state), [StepOptions(warm)], learn)[0].state
