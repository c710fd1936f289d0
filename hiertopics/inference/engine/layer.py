"""One drawn level as the engine sees it, and what a solver of it must offer."""

from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np
from jax import Array
from jaxtyping import Bool, Float, Int

from hiertopics.blocks.protocol import Wiring
from hiertopics.padding import bucket, pad_small_array, zero_padded
from hiertopics.runtime import AnyArray, power_of_two

#: One table per parent state, or per owner where the owner's state is known.
LogTables = Float[AnyArray, "tables rows states"]
LogEvidence = Float[AnyArray, "evidence states"]
#: Per owner, a number for each state that it may have.
PerOwner = Float[AnyArray, "owners parent_states"]


Role = Literal["table", "emission"]


class Key(NamedTuple):
    """Names a level's tables or its emissions."""

    role: Role
    level: int


@dataclass(frozen=True, eq=False)
class Layer:
    """The nodes of a drawn level. A node's *owner* is the ancestor whose state it reads.

    A node is *live* when an observed symbol depends on it. The others are integrated out.
    """

    wiring: Wiring
    parents: Int[np.ndarray, " nodes"]
    owner: Int[np.ndarray, " nodes"]
    owners: int
    #: The owners' number of states, or None if each is an identity with a table of its own.
    parent_states: int | None
    live: Bool[np.ndarray, " nodes"]
    #: Each node's row of the evidence. Leaves with the same symbol share one.
    index: Int[np.ndarray, " nodes"]
    evidence_rows: int
    #: If positive, arrays over nodes are padded to a power of two that is at least this.
    min_padded_size: int = 0

    def __len__(self) -> int:
        return len(self.parents)

    @property
    def table_shape(self) -> tuple[int, int, int]:
        rows, states = self.wiring.prior.shape
        return self.parent_states or self.owners, rows, states

    def pad_size(self, size: int) -> int:
        """`size`, rounded up so that similar layers share compiled code."""
        return (
            max(power_of_two(size), self.min_padded_size) if self.min_padded_size else bucket(size)
        )

    @property
    def padded_index(self) -> Int[np.ndarray, " padded_nodes"]:
        if not self.min_padded_size:
            return pad_small_array(self.index)
        return zero_padded(self.index, self.pad_size(len(self)) - len(self))

    def part(self, nodes: Int[np.ndarray, " rising"]) -> tuple["Layer", Int[np.ndarray, " rows"]]:
        """Whole groups of siblings, each node with a row of evidence whose counts are its marginal.

        Dead nodes pad it to a round size. Also gives the present row that each new one copies.
        """
        index = np.arange(self.pad_size(len(nodes)), dtype=np.int32)
        rows = nodes[np.minimum(index, len(nodes) - 1)]
        live = self.live[rows] & (index < len(nodes))
        own = replace(self, parents=self.parents[rows], owner=self.owner[rows], live=live)
        return replace(own, index=index, evidence_rows=len(index)), self.index[rows]


class Counts(NamedTuple):
    """What the downward pass finds in one layer."""

    log_normaliser: Float[Array, ""]  # of use only in the top layer
    tables: Float[Array, "tables rows states"]
    evidence: Float[Array, "evidence states"]
    #: The expected number of draws from weights too small for the solver's arithmetic.
    inexact: Float[Array, ""]


class Solver(Protocol):
    """The two passes over one layer. Solvers differ in speed and range, not in their answers."""

    def prepare(self, log_tables: LogTables, log_evidence: LogEvidence) -> tuple[Any, Any]:
        """The weights in the solver's own form, and the log of the factor taken out of them."""

    def up(self, weights: Any) -> PerOwner:
        """The log probability of everything beneath each owner, given its state."""

    def down(self, weights: Any, owner_marginals: PerOwner | None) -> Counts:
        """Expected counts. The top layer of a stack has no marginals above it."""
