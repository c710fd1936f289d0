"""What a fit will need, before it asks for it."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import jax

from hiertopics.blocks.names import spelled
from hiertopics.devices import Tuning, check_room, current_device, memory_of, name_of, tuned, tuning
from hiertopics.errors import OutOfMemoryError
from hiertopics.inference.plan import Plan

#: Bytes for an entry of a table, a node's state, a lane under a parent state, and a node.
_PER_ENTRY, _PER_STATE, _PER_LANE, _PER_NODE = 28, 32, 16, 60


def bytes_needed(plan: Plan) -> int:
    corpus, total = plan.corpus, 0
    for level, wiring in plan.wirings.items():
        tables = plan.table_shape(level)[0]
        total += _PER_ENTRY * math.prod(plan.table_shape(level)) + _PER_NODE * corpus.size(level)
        if level < len(corpus.levels) - 1 or level in plan.known:
            total += _PER_STATE * corpus.size(level) * wiring.states
        if wiring.has_carry and plan.owner_levels[level] in plan.wirings:
            total += _PER_LANE * corpus.size(level - 1) * tables
    for level in plan.emitted:
        total += 2 * _PER_ENTRY * len(corpus.vocabulary(level)) * plan.states[plan.sources[level]]
    return total


@contextmanager
def room_for(plan: Plan) -> Iterator[None]:
    """Refuse a fit that cannot fit. On an accelerator, tiles shrink to the room that is left."""
    needed, device, sizes = bytes_needed(plan), current_device(), tuning()
    advice = "use fewer states, or fit_batches"
    description = f"{spelled(plan.blocks)} with {max(plan.states)} states"
    check_room(needed, description, advice, device)
    if device.platform != "cpu":
        sizes = Tuning.for_accelerator(memory_of(device) - needed)
    try:
        with tuned(sizes):
            yield
    except (MemoryError, jax.errors.JaxRuntimeError) as error:
        text = str(error).lower()
        if not (
            isinstance(error, MemoryError)
            or "resource_exhausted" in text
            or "out of memory" in text
        ):
            raise
        raise OutOfMemoryError(
            f"{description} ran out of memory on {name_of(device)}: it needs at least "
            f"{needed / 1e9:,.1f} GB free, of {memory_of(device) / 1e9:,.1f} GB in all; {advice}"
        ) from None
