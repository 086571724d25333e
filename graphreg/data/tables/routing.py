"""Which graph each row belongs to."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphreg.data.tables.binding import find_column, find_columns
from graphreg.data.tables.categories import distinct_cells, value_key
from graphreg.data.tables.ids import IdIndex, exact_ids
from graphreg.data.tables.options import ReadOptions
from graphreg.data.tables.reading import as_table
from graphreg.data.tables.spelling import NameIndex, listed, shown, tidy, unguard
from graphreg.data.tables.table import Table
from graphreg.errors import DataError, did_you_mean, warn
from graphreg.graph import CausalGraph

FEW_USERS, FEW_MATCHES = 20, 0.1  # among more users than the one, a smaller share than the other is hardly chance


@dataclass(frozen=True)
class Routing:
    """The rule that sends a row to a graph.

    Attributes
    ----------
    graphs : tuple of str
        The graphs' names.
    by : str or None
        The column that holds a graph's name or, where there are `users`, a user's id.
    users : mapping of str to str, or None
        Each user's graph, which is empty where it is not known. Ids match exactly.
    default : str or None
        The graph of the rows that get no other.
    """

    graphs: tuple[str, ...]
    by: str | None = None
    users: Mapping[str, str] | None = None
    default: str | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "graphs", tuple(self.graphs))
        if self.default is not None and self._index.find(self.default) < 0:
            raise DataError(
                f"the default graph {shown(self.default)} is not one of the graphs.{self._hint(self.default)}"
            )
        if self.by is None and self.users is not None:
            raise DataError("a users table needs the column that holds each row's user. Name it with --by.")
        if self.by is None and self.default is None and len(self.graphs) != 1:
            raise DataError(
                f"there are {len(self.graphs)} graphs ({listed(self.graphs)}). "
                "Name the column that says which one a row follows, with --by."
            )
        for graph, user in {graph: user for user, graph in (self.users or {}).items()}.items():
            if graph and self._index.find(graph) < 0:
                raise DataError(
                    f"the users table gives user {shown(user)} the graph {shown(graph)}, "
                    f"which is not one of the graphs.{self._hint(graph)}"
                )

    def assign(self, table: Table) -> NDArray[np.int64]:
        """Return each row's index into `graphs`."""
        fallback = -1 if self.default is None else self._index.find(self.default)
        if self.by is None:
            return np.full(len(table), max(fallback, 0), dtype=np.int64)
        column = find_column(table, self.by, "it says which graph a row follows")
        if self.users is None:
            rows, cells = distinct_cells(table.scalars(column))
            values = named = cells.to_pylist()
        else:
            (rows, values), places = user_ids(table, column), self.user_places(table, column)
            places = places[np.unique(rows, return_index=True)[1]]
            named = [self._listed[1][at] for at in places]
            if fallback >= 0:
                self._warn_if_unlisted(table, column, values, int((places >= 0).sum()))
        index_of = {name: self._index.find(name) if name else -1 for name in set(named)}
        assigned = np.array([index_of[name] for name in named], dtype=np.int64)[rows]
        if fallback < 0 and (assigned < 0).any():
            row = int(assigned.argmin())
            raise DataError(f"{table.place(row)}: {self._unrouted(column, values[rows[row]])}")
        return np.where(assigned < 0, fallback, assigned)

    def user_places(self, table: Table, column: str) -> NDArray[np.int64]:
        """Return the place of each row's user among `users`, or -1."""
        return self._listed[0].find(table, column)

    def to_dict(self) -> dict[str, Any]:
        """Describe the rule in plain JSON."""
        users = None if self.users is None else dict(self.users)
        return {"graphs": list(self.graphs), "by": self.by, "users": users, "default": self.default}

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> "Routing":
        """Undo `to_dict`."""
        return cls(tuple(saved["graphs"]), saved["by"], saved["users"], saved["default"])

    @cached_property
    def _index(self) -> NameIndex:
        return NameIndex(self.graphs, value_key)

    @cached_property
    def _listed(self) -> tuple[IdIndex, list[str]]:
        """The users, and their graphs. The last graph, which is empty, is that of any other user."""
        users = self.users or {}
        return IdIndex(list(users), "the users table"), [*users.values(), ""]

    def _warn_if_unlisted(self, table: Table, column: str, ids: list[str], found: int) -> None:
        """Say, once for a source, if hardly any of its users is listed."""
        most = min(len(ids), len(self.users or ()))
        if most >= FEW_USERS and found < FEW_MATCHES * most and column not in table.origin.told:
            table.origin.told.add(column)
            warn(
                "default-graph",
                f"{table.name}: {len(ids) - found:,} of {len(ids):,} users in the column {shown(column)} get the "
                f"default graph, since the users table lacks their ids. Its ids look like "
                f"{shown(next(iter(self.users or ())))}, and these like {shown(ids[0])}. Spell them alike in both.",
                stacklevel=5,
            )

    def _hint(self, name: str) -> str:
        return did_you_mean(name, self.graphs) or f" The graphs are {listed(self.graphs)}."

    def _unrouted(self, column: str, value: str) -> str:
        default = "name a graph for such rows with --default-graph."
        if not value.strip():
            return f"the column {shown(column)} is empty, so the row has no graph. Fill it in, or {default}"
        if self.users is None:
            return (
                f"{shown(value)} in the column {shown(column)} is not the name of a graph.{self._hint(value)} "
                f"If it is a user's id, pass a table of users and graphs with --users; or {default}"
            )
        if value in self.users:
            return f"user {shown(value)} has an empty graph in the users table. Fill it in, or {default}"
        return f"user {shown(value)} has no graph: the users table lacks that id. Add the user, or {default}"


def user_ids(table: Table, column: str) -> tuple[NDArray[np.int64], list[str]]:
    """Return what `exact_ids` does, unless the reader has already taken the ids for numbers."""
    cells = table.scalars(column)
    if cells.untyped and not cells.is_text and table.origin.lines is not None:
        raise DataError(
            f"{table.name}: the column {shown(column)} holds fractions, which were read as numbers. "
            f"If they are users' ids, pass --categorical {shown(column)}."
        )
    return exact_ids(table, column)


def group_codes(table: Table, column: str) -> NDArray[np.int64]:
    """Number a column's values. A row that has none is a group of its own."""
    found, cells = distinct_cells(table.scalars(column))
    blank = np.array([not cell.strip() for cell in cells.to_pylist()], dtype=bool)
    return np.where(blank[found], len(cells) + np.arange(len(table)), found)


def read_users(users: Any, *, options: ReadOptions | None = None) -> dict[str, str]:
    """Read which graph each user holds.

    Parameters
    ----------
    users : path, DataFrame or mapping
        A table with the columns ``user`` and ``graph``, or a mapping from users to the names of their graphs.
    options : ReadOptions, optional

    Returns
    -------
    dict of str to str
        The graph is empty where the table gives none.
    """
    from_file = isinstance(users, str | os.PathLike)
    if hasattr(users, "items") and not hasattr(users, "columns"):
        pairs = list(users.items())
        users = {"user": [user for user, _ in pairs], "graph": [graph for _, graph in pairs]}
    wanted = ("user", "graph")
    table = as_table(users, expected=wanted, options=replace(options or ReadOptions(), categorical=wanted))
    columns = find_columns(table, wanted, "a users table has the columns user and graph")
    ids, graphs = (table.scalars(column).text().fill_null("").to_pylist() for column in columns)
    if from_file and table.origin.lines is not None:
        ids, graphs = list(map(unguard, ids)), list(map(unguard, graphs))
    tidied = {graph: tidy(graph) for graph in set(graphs)}
    found: dict[str, str] = {}
    for row, (user, graph) in enumerate(zip(ids, map(tidied.__getitem__, graphs), strict=True)):
        if not user:
            raise DataError(f"{table.place(row)}: the user's id is missing. Fill it in or remove the row.")
        if found.setdefault(user, graph) != graph and value_key(found[user]) != value_key(graph):
            raise DataError(
                f"{table.place(row)}: user {shown(user)} is listed twice, with the graphs {shown(found[user])} and "
                f"{shown(graph)}. Keep one row."
            )
    return found


def make_routing(
    graphs: Mapping[str, CausalGraph], by: str | None, users: Any, default: str | None, options: ReadOptions | None
) -> Routing:
    """Build the rule that sends a row to its graph. `users` is a path, a table, a mapping or None."""
    return Routing(tuple(graphs), by, None if users is None else read_users(users, options=options), default)
