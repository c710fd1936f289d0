"""A chain on its way to a good mode. On a large corpus, the topics first form on a sample."""

from collections.abc import Iterator, Sequence

import numpy as np
from jaxtyping import Int

from hiertopics.gibbs.chain import Alpha, Chain
from hiertopics.gibbs.units import Units

LONGEST_WARM_UP = 150
#: The size of the sample, in all and for each topic. It is worth taking if it is a small share.
_SAMPLE, _SAMPLE_PER_TOPIC, _LARGEST_SHARE = 600_000, 2_000, 0.25


def warming_chain(
    units: Units,
    priors: tuple[Alpha, float],
    sweeps: int,
    seed: Sequence[int],
    lanes: int | None = None,
) -> tuple[Chain, Iterator[int]]:
    """A chain, and its warm-up of that many sweeps, which runs as it is iterated."""
    topics, start = len(priors[0]), None
    share = max(_SAMPLE, _SAMPLE_PER_TOPIC * topics) / len(units.sizes)
    rng = np.random.default_rng([*seed, 1])
    chosen = rng.random(units.document_count) < share
    if sweeps and share <= _LARGEST_SHARE and chosen[units.documents].any():
        sample = units.of_documents(chosen)
        pilot = Chain(sample, topics, [*seed, 2], lanes)
        list(pilot.warm_up(*priors, min(round(sweeps / share / 2), LONGEST_WARM_UP)))
        start = _like(units, sample, sample.of_words(pilot.assignment()), rng)
    chain = Chain(units, topics, seed, lanes, start)
    return chain, chain.warm_up(*priors, sweeps, heat=1 if start is None else share / 2)


def _like(
    units: Units,
    sample: Units,
    topics: Int[np.ndarray, " sampled_tokens"],
    rng: np.random.Generator,
) -> Int[np.ndarray, " units"]:
    """For each unit, the topic that its first word has at a random place in the sample."""
    counts, words = np.bincount(sample.words, minlength=units.word_count), units.words[units.starts]
    places = (np.cumsum(counts) - counts)[words] + (rng.random(len(words)) * counts[words])
    return topics[np.argsort(sample.words, kind="stable")].take(places.astype(int), mode="clip")
