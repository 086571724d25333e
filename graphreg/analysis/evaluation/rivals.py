"""The candidate graphs that an evaluation sets beside its own."""

import os
from collections.abc import Iterable, Iterator, Mapping
from itertools import count
from pathlib import Path

from graphreg.errors import GraphregError
from graphreg.graph import CausalGraph
from graphreg.graph.formats import GraphSource, load_graphs

# Keys among an evaluation's figures.
RESERVED = ("graphreg", "plain", "adapted", "difference", "rows", "environments")

Graphs = dict[str, CausalGraph]
Rivals = GraphSource | Mapping[str, GraphSource] | Iterable[GraphSource]


def load_rivals(compare: Rivals, own: Graphs, populations: bool, **roles: str | None) -> dict[str, Graphs]:
    """Return each candidate's graphs, by its name.

    Each graph of a folder is a candidate, unless rows are routed among `populations`: then the folder is one. A file
    of `own` graphs is passed over, since a folder or a shell's pattern may well take it in.
    """
    if isinstance(compare, Mapping):
        if taken := next((name for name in RESERVED if name in compare), None):
            raise GraphregError(f'compare names a graph "{taken}", which the results use already. Choose another name.')
        return {str(name): load_graphs(source, **roles) for name, source in compare.items()}
    sources = [compare] if isinstance(compare, CausalGraph | str | os.PathLike) else list(compare)
    rivals: dict[str, Graphs] = {}
    for source in sources:
        for name, graphs in _candidates(source, load_graphs(source, **roles), populations):
            if None in _files(graphs) or _files(graphs) != _files(own):
                names = (f"{name} {number}" if number > 1 else name for number in count(1))
                rivals[next(each for each in names if each not in (*rivals, *RESERVED))] = graphs
    return rivals


def _candidates(source: GraphSource, graphs: Graphs, populations: bool) -> Iterator[tuple[str, Graphs]]:
    """Name each candidate after its file, since an edited copy of a graph keeps the name that is written inside."""
    if populations and len(graphs) > 1:
        yield Path(source).resolve().name if isinstance(source, str | os.PathLike) else "population", graphs
    else:
        for name, graph in graphs.items():
            yield Path(graph.source).stem if graph.source else name, {name: graph}


def _files(graphs: Graphs) -> set[tuple[Path, CausalGraph] | None]:
    return {(Path(graph.source).resolve(), graph) if graph.source else None for graph in graphs.values()}
