"""Small ragged trees, and blocks that the package does not know."""

import itertools

import hiertopics as ht

NAMES = ["I-det", "P-det", "N-dep", "P-dep", "S-dep", "B-dep"]
VECTORS = list(itertools.product(NAMES, repeat=3))
LEVELS = ["doc", "sentence", "word"]


def node(symbol, *children):
    return {"symbol": symbol, "children": list(children)}


LEAVES_ONLY = [[["a", "b", "a"], ["c"]], [["b", "c"]]]
#: Inner symbols; missing ones in the middle and at the end of a group; an empty node.
WITH_GAPS = [node("x", node("p", "a", None, "b"), node(None)), node(None, node("q", "b", None))]


def random_tree(rng, depth, most_nodes):
    """A tree with some symbol, in which any level may have symbols, gaps and empty nodes."""
    while True:
        rates = [*rng.choice([0, 0.7], depth - 1), rng.choice([0.6, 1])]
        made = []

        def grow(level, rates=rates, made=made):
            symbol = int(rng.integers(3)) if rng.random() < rates[level] else None
            made.append(symbol)
            if level == depth - 1:
                return symbol
            return node(symbol, *(grow(level + 1) for _ in range(rng.choice([0, 1, 1, 2, 3]))))

        tree = [grow(0) for _ in range(rng.integers(1, 4))]
        if len(made) <= most_nodes and any(symbol is not None for symbol in made):
            corpus = ht.Corpus.from_nested(tree)
            if len(corpus.levels) == depth:
                return corpus


class SecondOrder(ht.Block):
    name = "second-order"

    def next_carry(self, carry, state):
        return (*(carry or ())[-1:], state)


class SecondOrderGivenParent(SecondOrder):
    name = "second-order given parent"
    reads_parent = True


class LeftToRight(ht.Block):
    name = "left-to-right"

    def next_carry(self, carry, state):
        return state

    def allows(self, row, state):
        return state == 0 if row is None else state in (row, row + 1)


OUTSIDE_BLOCKS = [SecondOrder(), SecondOrderGivenParent(), LeftToRight()]
