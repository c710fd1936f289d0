"""Units laid side by side, so that one step of a sweep draws one topic in every lane."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Int

from hiertopics.devices import tuning
from hiertopics.gibbs.units import Units
from hiertopics.padding import bucket
from hiertopics.runtime import AnyArray, power_of_two

#: Units drawn in one step do not see each other, so each step takes at most this share of them.
_LEAST_STEPS = 256
_FEW_LANES = 1 << 13  # too few to fill an accelerator, so padding them is free
#: Which unit lies at each place, or -1 for padding.
Places = Int[np.ndarray, "steps lanes"]


class Lanes(NamedTuple):
    """Units of about one size. Padding belongs to an extra document and an extra word."""

    documents: Int[AnyArray, "steps lanes"]
    words: Int[AnyArray, "steps width lanes"]
    #: How often each word came earlier in its unit. None where all units are single words.
    repeats: Int[AnyArray, "steps width lanes"] | None


def lane_count(units: int, topics: int) -> int:
    """Enough to hide the cost of a step, and few enough that their rows stay in the cache."""
    if not tuning().is_host:
        return max(min(-(-units // _LEAST_STEPS), tuning().tile_cells // topics), 1)
    return max(min(units // _LEAST_STEPS, int(math.sqrt(units) * max(64 / topics, 0.64))), 1)


def arrange(groups: Sequence[Int[np.ndarray, " _"]], lanes: int) -> list[Places]:
    """Cut each group of units into lanes. All get one shape, and so share a compiled kernel."""
    most = max(map(len, groups))
    steps = -(-most // max(lanes, 1))
    padded = (np.pad(g, (0, most + -most % steps - len(g)), constant_values=-1) for g in groups)
    grids = [np.ascontiguousarray(indices.reshape(-1, steps).T) for indices in padded]
    if tuning().is_host or (width := grids[0].shape[1]) > _FEW_LANES:
        return grids
    padding = (0, bucket(steps) - steps), (0, power_of_two(width) - width)
    return [np.pad(indices, padding, constant_values=-1) for indices in grids]


def fill(places: Places, units: Units, width: int) -> Lanes:
    offsets = np.arange(width)[:, None]
    is_word = (places[:, None] >= 0) & (offsets < units.sizes[places][:, None])
    words = units.words.take(units.starts[places][:, None] + offsets, mode="clip")
    words = np.where(is_word, words, units.word_count).astype(np.int32)
    documents = np.where(places >= 0, units.documents[places], units.document_count)
    return Lanes(documents.astype(np.int32), words, _repeats(words) if width > 1 else None)


def _repeats(words: Int[np.ndarray, "steps width lanes"]) -> Int[np.ndarray, "steps width lanes"]:
    order, place = np.argsort(words, axis=1), np.arange(words.shape[1])[:, None]
    is_first = np.diff(np.take_along_axis(words, order, axis=1), axis=1, prepend=-1) > 0
    repeats = np.empty_like(words)
    np.put_along_axis(repeats, order, place - np.maximum.accumulate(place * is_first, 1), axis=1)
    return repeats
