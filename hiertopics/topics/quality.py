"""How good topics are: coherence, agreement between chains, and what is typical of each."""

import itertools
from collections.abc import Sequence

import numpy as np
import scipy.sparse
from jaxtyping import Float, Int
from scipy.special import rel_entr


def npmi_coherence(
    top: Int[np.ndarray, "topics count"], counts: scipy.sparse.csr_array
) -> Float[np.ndarray, " topics"]:
    """Per topic, the mean NPMI (Bouma, 2009) of its top words' pairs, by shared documents.

    A pair that never meets scores -1, even if a word is absent. One in every document scores 1.
    """
    present = (counts > 0).astype(np.float64).tocsc()
    first, second = np.triu_indices(top.shape[1], 1)
    coherence = []
    for words in top:
        together = (present[:, words].T @ present[:, words]).toarray() / counts.shape[0]
        alone, both = together.diagonal(), together[first, second]
        with np.errstate(divide="ignore", invalid="ignore"):
            npmi = np.log(alone[first] * alone[second]) / np.log(both) - 1
        coherence.append(np.select([both == 0, both == 1], [-1, 1], npmi).mean())
    return np.array(coherence)


def agreement(chains: Sequence[Int[np.ndarray, "words topics"]]) -> float:
    """The share of word counts that two chains put in matching topics, averaged over pairs."""
    from scipy.optimize import linear_sum_assignment  # slow to import, and seldom needed

    shares = []
    for one, other in itertools.combinations((counts / counts.sum() for counts in chains), 2):
        _, partner = linear_sum_assignment(np.sqrt(one).T @ np.sqrt(other), maximize=True)
        shares.append(np.minimum(one, other[:, partner]).sum())
    return float(np.mean(shares))


def most_typical(
    counts: Int[np.ndarray, "items topics"], shares: Float[np.ndarray, " topics"], count: int
) -> list[Int[np.ndarray, " _"]]:
    """Per topic, the items that are both frequent in it and rare elsewhere.

    They are ranked by n log(n / expected), where the topic would get its share of every item.
    """
    scores = rel_entr(counts, counts.sum(axis=1, keepdims=True) * shares)
    ranked = np.lexsort((-counts, -scores, counts == 0), axis=0)[:count]
    return [items[counts[items, topic] > 0] for topic, items in enumerate(ranked.T)]
