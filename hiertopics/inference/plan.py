"""A vector of blocks laid over a corpus: who reads whose state, and who emits what."""

import copy
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import scipy.sparse
from jaxtyping import Bool, Float, Int

from hiertopics.blocks.names import spelled
from hiertopics.blocks.protocol import Block, wire
from hiertopics.blocks.structure import ROOT, state_sources
from hiertopics.data.corpus import Corpus
from hiertopics.data.level import MISSING
from hiertopics.devices import tuning
from hiertopics.errors import InputError
from hiertopics.inference.engine.bags import count_pairs
from hiertopics.inference.engine.layer import Key, Layer
from hiertopics.inference.engine.stack import Stack, Storey
from hiertopics.inference.seeding import Anchors, anchor_multiples, as_evidence, known_states
from hiertopics.padding import pad_row_count

#: Beyond this, a float32 count has no decimals left.
_FLOAT32_COUNTS = 1 << 22
_ALWAYS_ALLOWED_STATES = 300
_SLIGHT_WORK = 5e6
_WORK_PER_NODE = 20
_WORK_IN_LOGS = 8
_WORK_PER_ENTRY = 40  # a digamma, an exponential, and several trips to memory


def symbol_counts(corpus: Corpus, level: int, above: int) -> scipy.sparse.csr_array:
    """How often each symbol of `level` occurs at or beneath each node of `above`."""
    nodes = corpus.tree[level]
    seen = nodes.symbols != MISSING
    shape = corpus.size(above), len(nodes.vocabulary)
    return count_pairs(corpus.ancestors(level, above)[seen], nodes.symbols[seen], shape)


def check_state_count(corpus: Corpus, states: int) -> None:
    if states > (limit := max(_ALWAYS_ALLOWED_STATES, *map(len, corpus.tree))):
        raise InputError(
            f"states is {states:,}, and the limit for a corpus this small is {limit:,}"
        )


class Plan:
    """Any vector, as typed. Levels are numbered from 0, and `states` is read at the drawn ones."""

    def __init__(
        self,
        corpus: Corpus,
        blocks: Sequence[Block],
        states: Sequence[int],
        precision: int = 0,
        *,
        observed: Collection[int] = (),
        anchors: Anchors | None = None,
    ) -> None:
        """The drawn levels in `observed` will be given evidence for each of their nodes."""
        self.corpus, self.blocks, self.states = corpus, tuple(blocks), tuple(states)
        self._precision, self._observed, self._anchors = precision, observed, anchors
        #: Per level, the level at which its state was drawn or its identity taken.
        self.sources = state_sources(blocks)
        drawn = [level for level, block in enumerate(blocks) if block.state == "drawn"]
        self.wirings = {level: wire(blocks[level], states[level]) for level in drawn}
        #: Per drawn level, the level whose state it reads.
        self.owner_levels = {
            level: self.sources[level - 1] if level and blocks[level].reads_parent else ROOT
            for level in drawn
        }
        with_symbols = [level for level, nodes in enumerate(corpus.tree) if nodes.vocabulary]
        self.emitted = [level for level in with_symbols if self.sources[level] in drawn]
        self.emitted_by_identities = [level for level in with_symbols if level not in self.emitted]

    def with_states(self, level: str | int) -> int:
        """The number of a level that draws states or inherits them."""
        number, names = self.corpus.number(level), self.corpus.levels
        if (source := self.sources[number]) not in self.wirings:
            state = (
                "the root's one state"
                if source == ROOT
                else f"the identity of a {names[source]!r} node"
            )
            raise InputError(
                f"the level {names[number]!r} has no hidden states: under {spelled(self.blocks)}, "
                f"each node's state is {state}. See proportions()"
            )
        return number

    def check_suits_corpus(self) -> None:
        """Refuse to learn a chain where no order was declared, or far more states than nodes."""
        for level, block in enumerate(self.blocks):
            name = self.corpus.levels[level]
            if block.is_chain and not self.corpus.tree[level].is_ordered:
                raise InputError(
                    f"{block.name} is a chain, but {name!r} has no declared order. When reading, "
                    f"give order={{{name!r}: COLUMN}} or --order {name}=COLUMN. For the order of "
                    f"the rows, give order={{{name!r}: True}} or --order {name}"
                )
        check_state_count(self.corpus, max(self.states))

    def multiples(self, level: int) -> Float[np.ndarray, "#states #symbols"]:
        """The prior of a level's emissions, as multiples of beta. Anchors are the deepest's."""
        if not self._anchors or level != max(self.emitted):
            return np.ones((1, 1))
        return anchor_multiples(self._anchors, self.corpus, level, self.states[self.sources[level]])

    @cached_property
    def known(self) -> dict[int, Int[np.ndarray, " nodes"]]:
        return known_states(self)

    def table_shape(self, level: int) -> tuple[int, int, int]:
        rows, states = self.wirings[level].prior.shape
        return self._state_count(self.owner_levels[level]), rows, states

    def has_local_rows(self, level: int) -> bool:
        """Whether each identity above a drawn level has a table of its own."""
        return self.owner_levels[level] not in (ROOT, *self.wirings)

    def is_local(self, key: Key) -> bool:
        return key.role == "table" and self.has_local_rows(key.level)

    @property
    def mixing_level(self) -> int | None:
        """The level that emits the deepest symbols, if it only mixes states for a drawn parent."""
        level = self.sources[max(self.emitted)] if self.emitted else None
        if level is None or self.owner_levels[level] not in self.wirings:
            return None
        tables, _, states = self.table_shape(level)
        return level if tables == states and not self.wirings[level].has_carry else None

    @property
    def work(self) -> int:
        """The cost of an iteration in multiplications. Unlike a time, it is reproducible."""
        total, read = 0, {self.sources[level] for level in self.emitted}
        for level, wiring in reversed(self.wirings.items()):
            if level not in read:
                continue
            read.add(self.owner_levels[level])
            tables, rows, states = self.table_shape(level)
            passes = (
                2 * tables if wiring.has_carry and self.owner_levels[level] in self.wirings else 1
            )
            if wiring.has_carry and not wiring.carry_is_state:
                passes *= _WORK_IN_LOGS
            total += self.corpus.size(level) * (wiring.next_carry.size + _WORK_PER_NODE) * passes
            total += _WORK_PER_ENTRY * tables * rows * states
        for level in self.emitted:
            total += self.corpus.size(level) * self.wirings[self.sources[level]].states
        return total

    @property
    def is_slight(self) -> bool:
        """Whether a whole fit takes about a second at most."""
        return self.work < _SLIGHT_WORK

    @property
    def free_parameters(self) -> int:
        """In all rows together, those that are integrated out in closed form too."""
        total = sum(
            self.table_shape(level)[0] * (int(np.count_nonzero(wiring.prior)) - len(wiring.prior))
            for level, wiring in self.wirings.items()
        )
        for level in self.emitted + self.emitted_by_identities:
            total += self._state_count(self.sources[level]) * (
                len(self.corpus.vocabulary(level)) - 1
            )
        return total

    @cached_property
    def storeys(self) -> dict[int, Storey]:
        """Every drawn level, from the top down."""
        storeys: dict[int, Storey] = {}
        for level in reversed(self.wirings):
            below = [s.layer for s in storeys.values() if self.owner_levels[s.level] == level]
            storeys[level] = self._storey(level, [layer for layer in below if layer.live.any()])
        return dict(reversed(storeys.items()))

    @property
    def deepest(self) -> int:
        """The deepest drawn level on which a symbol depends, or failing that the deepest."""
        return max(self.storeys, key=lambda level: (self.storeys[level].layer.live.any(), level))

    @cached_property
    def stacks(self) -> list[Stack]:
        """The drawn levels on which some observed symbol depends."""
        stacks: list[list[Storey]] = []
        for storey in self.storeys.values():
            if storey.layer.live.any():
                if storey.layer.parent_states is None:
                    stacks.append([])
                stacks[-1].append(storey)
        return [Stack(storeys, max(self._precision, self._is_huge(storeys))) for storeys in stacks]

    @cached_property
    def row_shapes(self) -> dict[Key, tuple[int, int, int]]:
        """The shape of the counts of every table and emission."""
        shapes = {Key("table", level): self.table_shape(level) for level in self.wirings}
        for level in self.emitted:
            symbol_count = len(self.corpus.vocabulary(level))
            shapes[Key("emission", level)] = 1, self.states[self.sources[level]], symbol_count
        return shapes

    @property
    def padded(self) -> Plan:
        """On an accelerator, a copy whose `storeys` and `row_shapes` have sizes that many share."""
        return self if tuning().is_host or not self.wirings else self._padded

    @cached_property
    def _padded(self) -> Plan:
        leaf_count, most_states = len(self.corpus.tree[-1]), max(self.states)

        def pad_rows(count: int, rows_per_item: int = 1) -> int:
            return pad_row_count(count, rows_per_item * most_states, leaf_count)

        padded = copy.copy(self)
        vars(padded).pop("stacks", None)
        padded.storeys = {level: storey.pad(pad_rows) for level, storey in self.storeys.items()}
        padded.row_shapes = {
            key: padded.storeys[key.level].layer.table_shape
            if key.role == "table"
            else (1, states, pad_rows(outcomes + 1) - 1)
            for key, (_, states, outcomes) in self.row_shapes.items()
        }
        return padded

    def _state_count(self, source: int) -> int:
        return self.wirings[source].states if source in self.wirings else self.corpus.size(source)

    def _storey(self, level: int, below: Sequence[Layer]) -> Storey:
        nodes, owners = self.corpus.tree[level], self.owner_levels[level]
        emits = [emitted for emitted in self.emitted if self.sources[emitted] == level]
        layer = Layer(
            self.wirings[level],
            nodes.parents,
            owner=self.corpus.ancestors(level, owners),
            owners=self.corpus.size(owners),
            parent_states=self.wirings[owners].states if owners in self.wirings else None,
            live=self._live(level, emits, below),
            index=np.arange(len(nodes), dtype=np.int32),
            evidence_rows=len(nodes),
        )
        known = self.known.get(level)
        if emits == [level] and not below and known is None and level not in self._observed:
            rows = len(nodes.vocabulary) + 1
            by_symbol = replace(layer, index=nodes.symbols % rows, evidence_rows=rows)
            return Storey(level, by_symbol, {level: None})
        counts = {emitted: symbol_counts(self.corpus, emitted, level) for emitted in emits}
        fixed = None if known is None else as_evidence(known, layer.wiring.states)
        return Storey(level, layer, counts, fixed)

    def _live(
        self, level: int, emits: Sequence[int], below: Sequence[Layer]
    ) -> Bool[np.ndarray, " nodes"]:
        parents = self.corpus.tree[level].parents
        live = np.full(len(parents), level in self._observed)
        if level in self.known:
            live |= self.known[level] != MISSING
        for emitted in emits:
            seen = self.corpus.tree[emitted].symbols != MISSING
            live[self.corpus.ancestors(emitted, level)[seen]] = True
        for layer in below:
            live[layer.owner[layer.live]] = True
        if not self.wirings[level].has_carry:
            return live
        youngest_live = np.full(self.corpus.size(level - 1), -1)
        np.maximum.at(youngest_live, parents[live], np.flatnonzero(live))
        return np.arange(len(parents)) <= youngest_live[parents]

    def _is_huge(self, storeys: Sequence[Storey]) -> bool:
        emitted = (self.corpus.tree[level] for storey in storeys for level in storey.symbols)
        return any(storey.layer.evidence_rows > _FLOAT32_COUNTS for storey in storeys) or any(
            nodes.frequencies.max() > _FLOAT32_COUNTS for nodes in emitted
        )
