"""Groups of users who share one model, since their data graphs are equivalent.

Markov equivalence would be too coarse, and so would sharing an objective: by proposition 2 of Feder et al., a
believer and a skeptic can have the same distribution and the same penalty, and still need a model each.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from graphreg import notebook
from graphreg.errors import DataError, GraphregError, counted, did_you_mean
from graphreg.graph import CausalGraph, Role, clean_name
from graphreg.objective.completions import derive
from graphreg.objective.integration import data_graph
from graphreg.objective.objective import Objective


class _Shape:
    """A data graph, less the names of its latents. A node's *colour* is all else that is known of it."""

    def __init__(self, declared: CausalGraph) -> None:
        self.graph = graph = data_graph(declared)
        dag = graph.dag
        self.colours: dict[str, Hashable] = {
            node.name: (node.name, node.role, frozenset(node.patterns), node.atomic, node.probability, node.drifts)
            for node in graph.nodes
            if node.role is not Role.LATENT
        }
        named = frozenset(self.colours)
        for name in dag.parents.keys() - named:
            atomic = name in graph and graph.node(name).atomic
            self.colours[name] = atomic, named.intersection(dag.parents[name]), named.intersection(dag.children[name])
        edges = Counter((self.colours[a], self.colours[b]) for a, b in dag.edges)
        self.signature = frozenset(Counter(self.colours.values()).items()), frozenset(edges.items())

    def __hash__(self) -> int:
        return hash(self.signature)

    def __eq__(self, other: object) -> bool:
        """Test for isomorphism. Under one signature, only look-alike latents with edges among latents leave doubt."""
        if not isinstance(other, _Shape) or self.signature != other.signature:
            return False
        tangled = any(self.graph.role(a) is self.graph.role(b) is Role.LATENT for a, b in self.graph.dag.edges)
        if not tangled or len(set(self.colours.values())) == len(self.colours):
            return True
        import networkx as nx  # rarely needed, and it would double the start-up time of `graphreg partition`

        both = [nx.DiGraph(each.graph.dag.children) for each in (self, other)]
        for converted, each in zip(both, (self, other), strict=True):
            nx.set_node_attributes(converted, each.colours, "colour")
        return bool(nx.vf2pp_is_isomorphic(*both, node_label="colour"))


def representatives(graphs: Iterable[CausalGraph]) -> dict[CausalGraph, CausalGraph]:
    """Map each graph to the first one that is equivalent to it."""
    firsts: dict[_Shape, CausalGraph] = {}
    return {
        graph: graph if graph.unsure else firsts.setdefault(_Shape(graph), graph) for graph in dict.fromkeys(graphs)
    }


def objective_key(objective: Objective) -> Hashable:
    """Return a value that is equal where two graphs ask for the same training on the same columns."""
    weighing = (name for cut in objective.cuts for name in (cut.node, *cut.blanket))
    used = sorted({*objective.inputs, *objective.context, *objective.environments, *weighing, objective.label})
    columns = tuple(frozenset(objective.graph.node(name).patterns) for name in used)
    constraints = tuple(  # an environment node counts by its columns, whatever its name
        (each.features, each.given, each.label, used.index(each.environment)) for each in objective.constraints
    )
    return (
        objective.status,
        objective.keep,
        objective.penalize,
        constraints,
        columns,
        objective.exposure,
        objective.drifts,
        objective.cuts,
    )


GROUPINGS: dict[str, Callable[[Objective], Hashable]] = {
    "graph": lambda objective: objective.graph,
    "objective": objective_key,
    "class": lambda objective: objective.user_class,
    "pooled": lambda objective: None,
}


@dataclass(frozen=True)
class Partition:
    """Users who share one model.

    Attributes
    ----------
    name : str
        The name of its first graph; under a coarser grouping, the class or ``pooled``.
    members : tuple of str
        The users, or the names of the graphs where no users were listed.
    graphs : tuple of str
        The names of the graphs that it holds.
    objectives : tuple of Objective
        The objective of each of `graphs`.
    """

    name: str
    members: tuple[str, ...] = field(repr=False)
    graphs: tuple[str, ...]
    objectives: tuple[Objective, ...] = field(repr=False)

    @property
    def objective(self) -> Objective | None:
        """The objective that all members share. Only the groupings ``class`` and ``pooled`` can leave none."""
        return self.objectives[0] if len(self.distinct_objectives) == 1 else None

    @property
    def distinct_objectives(self) -> tuple[Objective, ...]:
        """One objective for each different training that the members ask for."""
        distinct: dict[Hashable, Objective] = {}
        for objective in self.objectives:
            distinct.setdefault(objective_key(objective), objective)
        return tuple(distinct.values())

    def to_dict(self) -> dict[str, Any]:
        """Return the partition as plain JSON values. `objectives` is there only where members' objectives differ."""
        told = [objective.to_dict() for objective in self.distinct_objectives]
        objectives = {"objective": told[0]} if len(told) == 1 else {"objective": None, "objectives": told}
        return {"name": self.name, "members": list(self.members), "graphs": list(self.graphs), **objectives}

    def __str__(self) -> str:
        count = len(self.members)
        listed = ", ".join(map(str, self.members[:8])) + (f" and {count - 8:,} more" if count > 8 else "")
        explained = "\n".join(objective.explain() for objective in self.distinct_objectives).replace("\n", "\n  ")
        return f"Partition {self.name}, {counted(count, 'member')}: {listed}\n  {explained}"

    def _repr_html_(self) -> str | None:
        return notebook.markup([self])


class Partitions(tuple[Partition, ...]):
    """The partitions of a population, as a tuple that prints."""

    def to_dict(self) -> dict[str, Any]:
        """Return every partition as plain JSON values."""
        return {"partitions": [part.to_dict() for part in self]}

    def __str__(self) -> str:
        return "\n\n".join(map(str, self))

    def _repr_html_(self) -> str | None:
        return notebook.markup(self)


def partition_graphs(
    graphs: Mapping[str, CausalGraph],
    *,
    users: Mapping[str, str] | None = None,
    default_graph: str | None = None,
    grouping: str = "graph",
) -> Partitions:
    """Group named graphs, and the users who hold them. Each distinct data graph is derived once."""
    if grouping not in GROUPINGS:
        raise GraphregError(f'There is no grouping "{grouping}". Choose from {", ".join(GROUPINGS)}.')
    # Many users may hold one graph object, and hashing a graph costs as much as reading it.
    distinct = {id(graph): graph for graph in graphs.values()}
    # An order in time is a fact of the table and parts no users, so a graph that states it stands for the others.
    first = representatives(sorted(distinct.values(), key=lambda graph: not any(node.ordered for node in graph.nodes)))
    derived = {graph: derive(graph) for graph in dict.fromkeys(first.values())}
    numbers: dict[Hashable, int] = {}
    group = {graph: numbers.setdefault(GROUPINGS[grouping](derived[graph]), len(numbers)) for graph in derived}
    if grouping == "graph":
        group |= _joined_where_doubts_are_idle(derived, group)
    placed = {key: (group[first[graph]], derived[first[graph]]) for key, graph in distinct.items()}

    names, members = defaultdict(list), defaultdict(list)
    for name, graph in graphs.items():
        names[placed[id(graph)][0]].append(name)
    held = {name: name for name in graphs} if users is None else _held_graphs(users, graphs, default_graph)
    for user, name in held.items():
        members[placed[id(graphs[name])][0]].append(user)

    def build(number: int) -> Partition:
        objectives = tuple(placed[id(graphs[name])][1] for name in names[number])
        coarse = {"class": objectives[0].user_class or "unclassed", "pooled": "pooled"}
        return Partition(
            coarse.get(grouping, names[number][0]), tuple(members[number]), tuple(names[number]), objectives
        )

    return Partitions(map(build, names))


def _joined_where_doubts_are_idle(
    derived: Mapping[CausalGraph, Objective], group: Mapping[CausalGraph, int]
) -> dict[CausalGraph, int]:
    """Put each unsure graph with the first that differs from it only in edges whose doubts change nothing."""

    def idle(graph: CausalGraph) -> set[frozenset[str]]:
        asked = {question.edge for question in derived[graph].questions}
        return {frozenset((each.a, each.b)) for each in graph.unsure if str(each) not in asked}

    def alike(one: CausalGraph, other: CausalGraph) -> bool:
        if one.nodes != other.nodes or objective_key(derived[one]) != objective_key(derived[other]):
            return False
        differing = {frozenset((a, b)) for a, _, b, _ in set(one.all_edges) ^ set(other.all_edges)}
        return differing <= idle(one) | idle(other) and all(_ties(one, ab) & _ties(other, ab) for ab in differing)

    firsts, joined = [graph for graph in derived if not graph.unsure], {}
    for graph in (graph for graph in derived if graph.unsure):
        if (first := next((other for other in firsts if alike(graph, other)), None)) is None:
            firsts.append(graph)
        else:
            joined[graph] = group[first]
    return joined


def _ties(graph: CausalGraph, pair: frozenset[str]) -> set[CausalGraph]:
    """Return each way in which a graph allows two nodes to be joined."""
    alone = graph.without({node.name for node in graph.nodes} - pair)
    return set(alone.replace(equivalence_class=False, kinds={}, worldview=None).completions())


def _held_graphs(users: Mapping[str, str], graphs: Mapping[str, CausalGraph], default: str | None) -> dict[str, str]:
    folded = defaultdict(list)
    for name in graphs:
        folded[clean_name(name).casefold()].append(name)
    held = {}
    for user, written in users.items():
        name = written or default or ""
        if not name:
            raise DataError(f'User "{user}" has no graph. Name one in the users table, or pass --default-graph NAME.')
        matches = [name] if name in graphs else folded[clean_name(name).casefold()]
        if len(matches) != 1:
            hint = did_you_mean(name, graphs) or f" The graphs are {', '.join(list(graphs)[:20])}."
            raise DataError(f'User "{user}" holds the graph "{name}", and no graph has that name.{hint}')
        held[user] = matches[0]
    return held
