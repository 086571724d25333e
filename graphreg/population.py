"""Partitioning users, wherever their graphs and their table come from."""

from collections.abc import Mapping
from typing import Any

from graphreg.graph.formats import GraphSource, load_graphs
from graphreg.objective import Partitions, partition_graphs


def partition(
    graphs: GraphSource, *, users: Any = None, default_graph: str | None = None, grouping: str = "graph"
) -> Partitions:
    """Group the users who can share one model.

    Parameters
    ----------
    graphs : mapping, folder, file or list
        Graphs by the name of a user, or of a type of user.
    users : mapping, DataFrame or path, optional
        The graph that each user holds; a table has the columns ``user`` and ``graph``. The members of a partition
        are then users, and otherwise the names of graphs.
    default_graph : str, optional
        The graph of users whose entry is empty.
    grouping : {"graph", "objective", "class", "pooled"}
        By equivalent data graph, which proposition 2 of Feder et al. calls for, or more coarsely.

    Returns
    -------
    Partitions
        A tuple of `Partition`, each with `members` and `objective`.
    """
    if users is not None and not isinstance(users, Mapping):
        from graphreg.data.tables import read_users

        users = read_users(users)
    return partition_graphs(load_graphs(graphs), users=users, default_graph=default_graph, grouping=grouping)
