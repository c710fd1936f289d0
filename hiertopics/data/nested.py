"""Nested lists to flat levels, and back.

A node is a list of children, a symbol, None, or a dict with any of the keys in `NODE_KEYS`.
"""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np
from jaxtyping import Int

from hiertopics.data.level import MAX_DEPTH, MISSING, Level, Symbol
from hiertopics.errors import InputError

NODE_KEYS = frozenset({"children", "symbol", "id"})
_LISTS = (list, tuple, np.ndarray)


class _BadNodeError(Exception):
    """Raised with a row of the level being read and what is wrong there."""


def flatten(data: object) -> list[Level]:
    """Read a tree one level at a time."""
    if not isinstance(data, _LISTS):
        raise InputError(f"the data must be a list of nodes, not {type(data).__name__}")
    levels: list[Level] = []
    families: list[Any] | None = [data]
    while families is not None:
        if len(levels) == MAX_DEPTH:
            raise InputError(f"the data is nested more than {MAX_DEPTH} levels deep")
        sizes = np.fromiter(map(len, families), np.int64, len(families))
        parents = np.repeat(np.arange(len(families), dtype=np.int32), sizes)
        try:
            level, families = _read_level(list(chain.from_iterable(families)), parents)
        except _BadNodeError as bad:
            row, cause = bad.args
            path = _path(row, [*(level.parents for level in levels), parents])
            raise InputError(f"data{path} {cause}") from None
        levels.append(level)
    return levels


def _read_level(
    nodes: list[Any], parents: Int[np.ndarray, " nodes"]
) -> tuple[Level, list[Any] | None]:
    """Return the level and each node's children, or None for children at the leaves."""
    if not any(issubclass(kind, (dict, *_LISTS)) for kind in set(map(type, nodes))):
        return Level(parents, *_encode(nodes)), None

    records = [_as_record(node, row) for row, node in enumerate(nodes)]
    ids = _plain([record.get("id") for record in records], "id")
    level = Level(
        parents,
        *_encode([record.get("symbol") for record in records]),
        ids=tuple(ids) if any(name is not None for name in ids) else None,
    )
    if all(record.get("children") is None for record in records):
        return level, None
    for row, node in enumerate(nodes):
        if node is not None and not isinstance(node, (dict, *_LISTS)):
            raise _BadNodeError(
                row,
                f"is the symbol {node!r:.40}, but other nodes at that depth have children: the "
                'nesting is uneven. Give an inner node a symbol as {"symbol": .., "children": ..}',
            )
    children = (record.get("children") for record in records)
    return level, [() if family is None else family for family in children]


def _as_record(node: Any, row: int) -> dict[str, Any]:
    if not isinstance(node, dict):
        return {"children": node} if isinstance(node, _LISTS) else {"symbol": node}
    if unknown := node.keys() - NODE_KEYS:
        key = min(map(repr, unknown))
        raise _BadNodeError(row, f"has the key {key}; a node has only children, symbol and id")
    if node.get("children") is not None and not isinstance(node["children"], _LISTS):
        raise _BadNodeError(row, f"has children that are not a list: {node['children']!r:.40}")
    return node


def _plain(values: list[Any], what: str) -> list[Symbol | None]:
    """Turn numpy scalars into Python's. Refuse floats and bools, as 1 == 1.0 == True."""
    if set(map(type, values)) <= {str, int, type(None)}:
        return values
    values = [value.item() if isinstance(value, np.generic) else value for value in values]
    for row, value in enumerate(values):
        if isinstance(value, bool) or not isinstance(value, str | int | None):
            raise _BadNodeError(
                row, f"has the {what} {value!r:.40}; use a string, an integer or None (null)"
            )
    return values


def _encode(values: list[Any]) -> tuple[Int[np.ndarray, " nodes"], tuple[Symbol, ...]]:
    symbols = _plain(values, "symbol")
    vocabulary = tuple(symbol for symbol in dict.fromkeys(symbols) if symbol is not None)
    codes = {None: MISSING} | {symbol: code for code, symbol in enumerate(vocabulary)}
    return np.fromiter(map(codes.__getitem__, symbols), np.int32, len(symbols)), vocabulary


def _path(row: int, parents_by_level: Sequence[Int[np.ndarray, " _"]]) -> str:
    """The subscripts that reach a node of the last level, such as [3][0]."""
    path = ""
    for parents in reversed(parents_by_level):
        path = f"[{row - np.searchsorted(parents, parents[row])}]{path}"
        row = parents[row]
    return path


def nest(levels: Sequence[Level]) -> list[Any]:
    """The inverse of `flatten`, with each node in its shortest spelling."""
    families: list[list[Any]] | None = None
    for depth in reversed(range(len(levels))):
        nodes = list(_spell(levels[depth], families))
        parent_count = len(levels[depth - 1]) if depth else 1
        bounds = np.searchsorted(levels[depth].parents, np.arange(parent_count + 1)).tolist()
        families = [nodes[bounds[row] : bounds[row + 1]] for row in range(parent_count)]
    assert families is not None
    return families[0]


def _spell(level: Level, families: list[list[Any]] | None) -> Iterator[Any]:
    for row, symbol in enumerate(level.decoded()):
        name = level.ids[row] if level.ids else None
        children = None if families is None else families[row]
        if name is None and (symbol is None or children is None):
            yield symbol if children is None else children
        else:
            record = {"id": name, "symbol": symbol, "children": children}
            yield {key: value for key, value in record.items() if value is not None}
