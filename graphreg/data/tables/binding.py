"""Matching the names in a graph, or in a saved model, to the columns that a table really has."""

from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatchcase

import numpy as np

from graphreg.data.tables.source import Source
from graphreg.data.tables.spelling import NameIndex, listed, matches, natural_order, shown
from graphreg.data.tables.table import Table
from graphreg.errors import DataError, did_you_mean
from graphreg.graph import CausalGraph, Node, Role


def expected_columns(graphs: CausalGraph | Mapping[str, CausalGraph]) -> list[str]:
    """List the column names and patterns that some graphs use."""
    several = graphs.values() if isinstance(graphs, Mapping) else [graphs]
    nodes = (node for graph in several for node in graph.nodes if node.role.logged)
    chances = (column for graph in several for column in graph.exposure)
    return list(dict.fromkeys([*(pattern for node in nodes for pattern in _written(node)), *chances]))


def bind(graph: CausalGraph, table: Table | Source, nodes: Iterable[str]) -> dict[str, tuple[str, ...]]:
    """Find the columns of some nodes.

    A name that is not there as written matches up to case, spaces and Unicode form, if only one column does so.
    A pattern's columns come in natural order, so their order in the table does not matter. An unseen node that was
    not logged gets no columns.

    Raises
    ------
    DataError
        If one of `nodes` lacks a column, or any two nodes of the graph claim the same one.
    """
    logged = [node for node in graph.nodes if node.role.logged]
    index, present = NameIndex(table.columns), set(table.columns)
    exact = {
        (node.name, pattern): [pattern]
        if pattern in present
        else [column for column in table.columns if fnmatchcase(column, pattern)]
        if _is_glob(node, pattern)
        else []
        for node in logged
        for pattern in _written(node)
    }
    taken = {column for columns in exact.values() for column in columns}
    wanted = dict.fromkeys(nodes)
    owners: dict[str, str] = {}
    bound: dict[str, dict[str, None]] = {node.name: {} for node in logged}
    for node in logged:
        subject = f"{graph.place(node.name)}: node {node.name}"
        for pattern in _written(node):
            found = exact[node.name, pattern]
            spelled = [table.columns[candidate] for candidate in index.candidates(pattern)]
            if _is_glob(node, pattern) and not spelled:
                found = found + [column for column in table.columns if column not in taken and matches(column, pattern)]
            elif not found:
                found = [column for column in spelled if column not in taken] or spelled
                if len(found) > 1 and node.name in wanted:
                    raise _ambiguous(subject, pattern, found, table)
            if not found and node.name in wanted and node.role is not Role.UNSEEN:
                kind = "pattern" if _is_glob(node, pattern) else "column"
                lack = f"fits no column of {table.name}" if kind == "pattern" else f"{table.name} does not have"
                hint = _hint(pattern, table)
                if node.role is Role.FEATURE and not node.columns:
                    hint += f" If nobody measured {node.name}, mark it in the graph with `role: latent`."
                raise DataError(f"{subject} names the {kind} {shown(pattern)}, which {lack}.{hint}")
            for column in sorted(found, key=natural_order):
                if (owner := owners.setdefault(column, node.name)) != node.name:
                    raise DataError(
                        f"{subject} claims the column {shown(column)}, and so does node {owner}. "
                        "A column belongs to one node: narrow the pattern, or list the columns by name."
                    )
                bound[node.name][column] = None
    return {name: tuple(bound.get(name, ())) for name in wanted}


def declared_kinds(graphs: Iterable[CausalGraph], source: Source) -> dict[str, str]:
    """Merge some graphs' kinds. Those and the source's own must each name a column that it has."""
    kinds: dict[str, str] = {}
    declared = [(f"{graph.source or graph.name}: kinds", graph.kinds) for graph in graphs]
    for subject, own in declared:
        for pattern, kind in own.items():
            if kinds.setdefault(pattern, kind) != kind:
                raise DataError(
                    f"{subject} has {shown(pattern)} as {kind}, and another graph as {kinds[pattern]}. Make them agree."
                )
    for subject, own in [*declared, ("--kind", source.take(np.arange(0), []).options.kinds)]:
        for pattern in own:
            if not any(matches(column, pattern) for column in source.columns):
                raise DataError(
                    f"{subject} names the column {shown(pattern)}, which {source.name} does not have."
                    f"{_hint(pattern, source)}"
                )
    return kinds


def bind_optional(graph: CausalGraph, table: Table | Source, node: str) -> tuple[str, ...]:
    """Find the columns of a node that the table need not hold; there are none if it does not."""
    try:
        return bind(graph, table, [node])[node]
    except DataError:
        return ()


def find_column(table: Table | Source, name: str, what: str) -> str:
    """Find one column, up to case, spaces and Unicode form. `what` says what it is needed for."""
    return find_columns(table, [name], what)[0]


def find_columns(table: Table | Source, names: Sequence[str], what: str) -> list[str]:
    """Find a different column for each of several names, as `find_column` does for one."""
    index, asked = NameIndex(table.columns), set(names)
    found: dict[str, str] = {}
    for name in names:
        candidates = [table.columns[candidate] for candidate in index.candidates(name)]
        free = [column for column in candidates if column == name or (column not in asked and column not in found)]
        if not free:
            raise DataError(f"{table.name} has no column {shown(name)} ({what}).{_hint(name, table, asked)}")
        if len(free) > 1:
            raise _ambiguous(what, name, free, table)
        found[free[0]] = name
    column_of = {name: column for column, name in found.items()}
    return [column_of[name] for name in names]


def _written(node: Node) -> tuple[str, ...]:
    return node.columns or (node.name,)


def _is_glob(node: Node, pattern: str) -> bool:
    return bool(node.columns) and any(sign in pattern for sign in "*?[")


def _hint(name: str, table: Table | Source, used: Iterable[str] = ()) -> str:
    return did_you_mean(name, sorted(set(table.columns) - set(used))) or f" Its columns are {listed(table.columns)}."


def _ambiguous(subject: str, name: str, columns: Sequence[str], table: Table | Source) -> DataError:
    return DataError(
        f"{subject} names the column {shown(name)}, which in {table.name} could be any of {listed(columns)}. "
        "Spell it exactly, or rename one of them."
    )
