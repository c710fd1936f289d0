"""A state in the shapes of a padded plan, and back. Padding has no counts and no prior mass."""

from dataclasses import replace

import numpy as np

from hiertopics.devices import tuning
from hiertopics.inference.dirichlet import Rows
from hiertopics.inference.plan import Plan
from hiertopics.inference.variational import State
from hiertopics.runtime import AnyArray, to_device


def pad_state(plan: Plan, state: State) -> State:
    """For `plan.padded`, and on its device. `state` may have been padded for any device."""
    state = _resize_state(plan.padded, state)
    return state if tuning().is_host else replace(state, rows=to_device(state.rows))


def trim_state(plan: Plan, state: State) -> State:
    """In the shapes of `plan` itself, as NumPy arrays."""
    rows = _resize_state(plan, state).rows
    return replace(state, rows={key: Rows(*map(np.asarray, rows[key])) for key in rows})


def _resize_state(plan: Plan, state: State) -> State:
    resized = {}
    for key, (counts, prior, multiples) in state.rows.items():
        shape = plan.row_shapes[key]
        if counts.shape[-1] != shape[-1]:
            multiples = np.broadcast_to(multiples, (len(multiples), counts.shape[-1]))
            multiples = _resize_array(multiples, (len(multiples), shape[-1]), fill_value=0)
        prior = _resize_array(prior, shape[-1:], fill_value=1)
        resized[key] = Rows(_resize_array(counts, shape, fill_value=0), prior, multiples)
    return replace(state, rows=resized)


def _resize_array(array: AnyArray, shape: tuple[int, ...], fill_value: float) -> np.ndarray:
    if array.shape == shape:
        return array  # type: ignore[return-value]
    common = tuple(map(slice, np.minimum(array.shape, shape)))
    resized = (
        np.full(shape, fill_value, array.dtype) if fill_value else np.zeros(shape, array.dtype)
    )
    resized[common] = np.asarray(array)[common]
    return resized
