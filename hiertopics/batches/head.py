"""A chain at the outermost level, which ties all the batches together.

It keeps what each of its nodes' subtrees last said, and solves the whole chain on that. A batch
then gets, per node, what the rest of the chain says. With fresh subtrees, this is exact.
"""

import numpy as np
from jaxtyping import Float, Int
from scipy.special import entr, log_softmax

from hiertopics.data.corpus import Corpus
from hiertopics.data.level import Level
from hiertopics.inference.dirichlet import Rows, cross_entropy
from hiertopics.inference.plan import Plan

_LEAST = 1e-200


class Head:
    def __init__(self, plan: Plan) -> None:
        nodes = Level.without_symbols(np.asarray(plan.corpus.tree[0].parents))
        alone = Corpus(plan.corpus.levels[:1], (nodes,))
        (self._stack,) = Plan(alone, plan.blocks[:1], plan.states[:1], 1, observed={0}).stacks
        self.evidence = np.zeros((len(nodes), plan.states[0]))
        self.contexts = np.zeros_like(self.evidence)

    def context(
        self, rows: Int[np.ndarray, " nodes"], padded: int
    ) -> Float[np.ndarray, "padded states"]:
        context = np.full((padded, self.evidence.shape[1]), np.log(_LEAST))
        context[: len(rows)], context[len(rows) :, 0] = self.contexts[rows], 0
        return context

    def solve(self, table: Rows, of_means: bool) -> tuple[np.ndarray, float]:
        """The table's counts, and the chain's entropy less that of its nodes taken apart."""
        # A floor keeps every marginal positive, so that the evidence can be divided out again.
        evidence = np.maximum(log_softmax(self.evidence, axis=1), np.log(_LEAST) / 2)
        logs = table.log_weights(of_means)
        found = self._stack.expect({0: logs}, {}, {0: evidence})
        counts, marginals = np.asarray(found.tables[0]), np.asarray(found.evidence_counts[0])
        self.contexts = np.log(np.maximum(marginals, _LEAST)) - evidence
        entropy = (
            found.log_normaliser + float(cross_entropy(counts, logs)) - np.sum(marginals * evidence)
        )
        return counts.astype(np.float32), entropy - entr(marginals).sum()
