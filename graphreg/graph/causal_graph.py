"""The causal graph that a user declares."""

from collections.abc import Iterable, Iterator, Mapping, Set
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Any

from graphreg import notebook
from graphreg.errors import GraphFileError, GraphregError, did_you_mean, place
from graphreg.graph.dag import Dag, Edge
from graphreg.graph.nodes import ROLE_KEYS, Node, Role, checked_kinds, clean_name, default_role, is_number
from graphreg.graph.paths import CONFOUNDED, GraphPath, Link, Separation
from graphreg.graph.unsure import Answers, Completer, Unsure, edges_of

# Nodes that graphreg adds start with a space, which no user's name does; it also sorts them first.
_CONFOUNDER = " confounder "

Names = str | Iterable[str]


class CycleError(GraphFileError):
    """Edges form a directed cycle; `edges` lists them, and `told` is ``a -> b -> a``."""

    def __init__(self, cycle: list[str], source: str | None) -> None:
        self.edges, self.told = list(pairwise([*cycle, cycle[0]])), " -> ".join([*cycle, cycle[0]])
        mend = "Remove or reverse one of them; a hidden common cause is written a <-> b."
        super().__init__(f"the edges form a cycle: {self.told}. {mend}", source)

    def __reduce__(self) -> tuple[type, tuple[list[str], str | None]]:
        return CycleError, ([tail for tail, _ in self.edges], self.source)


def _pair(edge: Edge) -> Edge:
    ends = [] if isinstance(edge, str) else [clean_name(end) if isinstance(end, str) else None for end in edge]
    match ends:
        case [str(a), str(b)]:
            return a, b
    raise GraphFileError(f'{edge!r} is not a pair of names, such as ("e", "x"). For "e -> x", use parse_graph.')


@dataclass(frozen=True, init=False)
class CausalGraph:
    """A directed acyclic graph whose nodes have roles. Graphs are equal whatever their names and order.

    Parameters
    ----------
    edges : iterable of pairs of names
        ``(a, b)`` says that a causes b.
    confounded : iterable of pairs of names
        ``(a, b)`` says that a and b have a hidden common cause.
    nodes : iterable of Node or str
        A node that is only named, here or in an edge, takes the default role for its name.
    name : str
    source : str, optional
        The file that error messages should name.
    kinds : mapping, optional
        How to read some feature columns, by name or pattern: "number", "category", "id", "time", "tags" or "text".
    unsure : iterable of Unsure
        Edges that are each one of several.
    equivalence_class : bool
        Whether the graph is the output of PC or FCI, whose completions all imply the same independences.
    positions : mapping, optional
        Where to draw some nodes, as (x, y) in points, with y downwards. They mean nothing else.
    worldview : pair of CausalGraph, optional
        For the graph of an SCM whose user `believes` another: theirs, and the true one. Only pictures use it.

    Examples
    --------
    >>> graph = CausalGraph([("e", "x"), ("x", "y")], confounded=[("e", "y")])
    >>> print(graph.d_separated("e", "y", given="x"))
    connected: e ↔ y is open
    """

    edges: tuple[Edge, ...]
    confounded: tuple[Edge, ...]
    nodes: tuple[Node, ...]
    name: str = field(compare=False)
    source: str | None = field(compare=False, repr=False)
    kinds: Mapping[str, str] = field(hash=False, repr=False)
    unsure: tuple[Unsure, ...] = ()
    equivalence_class: bool = field(default=False, repr=False)
    positions: Mapping[str, tuple[float, float]] | None = field(default=None, compare=False, repr=False)
    worldview: "tuple[CausalGraph, CausalGraph] | None" = field(default=None, compare=False, repr=False)

    def __init__(
        self,
        edges: Iterable[Edge] = (),
        *,
        confounded: Iterable[Edge] = (),
        nodes: Iterable[Node | str] = (),
        name: str = "graph",
        source: str | None = None,
        kinds: Mapping[str, str] | None = None,
        unsure: Iterable[Unsure] = (),
        equivalence_class: bool = False,
        positions: Mapping[str, tuple[float, float]] | None = None,
        worldview: "tuple[CausalGraph, CausalGraph] | None" = None,
    ) -> None:
        doubts = tuple(
            sorted({Unsure(clean_name(each.a), each.arrow, clean_name(each.b), each.maybe) for each in unsure})
        )
        directed = set(map(_pair, edges))
        mutual = {tuple(sorted(_pair(pair))) for pair in confounded}
        listed = list(nodes)
        known = {node.name: node for node in listed if isinstance(node, Node)}
        declared = {node.role for node in known.values()}
        named = {clean_name(node) for node in listed if isinstance(node, str)}.union(*directed, *mutual)
        named.update(end for each in doubts for end in (each.a, each.b))
        known |= {other: Node(other, default_role(other, declared)) for other in named - known.keys()}
        object.__setattr__(self, "edges", tuple(sorted(directed)))
        object.__setattr__(self, "confounded", tuple(sorted(mutual)))
        object.__setattr__(self, "nodes", tuple(known[key] for key in sorted(known)))
        object.__setattr__(self, "name", clean_name(name))
        object.__setattr__(self, "source", source)
        object.__setattr__(self, "kinds", checked_kinds(kinds or {}, lambda cause: GraphFileError(cause, source)))
        object.__setattr__(self, "unsure", doubts)
        object.__setattr__(self, "equivalence_class", equivalence_class and bool(doubts))
        object.__setattr__(
            self, "positions", {key: at for key, at in (positions or {}).items() if key in known} or None
        )
        object.__setattr__(self, "worldview", worldview)
        self._validate()

    def _validate(self) -> None:
        def refuse(node: str, cause: str) -> GraphFileError:
            return GraphFileError(cause, self.source, self.node(node).line)

        if "" in self._by_name:
            raise refuse("", "a node has an empty name. Give it one.")
        for a, b in self.confounded:
            if a == b:
                raise refuse(a, f"{a} <-> {b} joins a node to itself. Remove that edge.")
        if cycle := self._sure.cycle():
            raise CycleError(cycle, self.source)
        if len(labels := self.with_role(Role.LABEL)) > 1:
            raise refuse(
                max(labels, key=lambda holder: self.node(holder).line or 0),
                f"{' and '.join(labels)} have the role label, which only one node may have. Keep one.",
            )
        for node in self.nodes:
            for key, (role, has, only) in ROLE_KEYS.items():
                if getattr(node, key) and node.role is not role:
                    raise refuse(
                        node.name,
                        f"{node.name} {has} and has the role {node.role}, but {only}. "
                        f"Remove `{key}`, or give this node the role {role}.",
                    )
        weighed: dict[str, str] = {}
        for name in self.with_role(Role.SELECTION):
            possible = edges_of((each, option) for each in self.unsure for option in each.options)[0]
            if children := self._sure.children[name] + [head for tail, head in possible if tail == name]:
                raise refuse(
                    name,
                    f"the selection node {name} has the child {children[0]}. Being logged causes nothing: "
                    f"remove or reverse {name} -> {children[0]}.",
                )
            if (column := self.node(name).probability) is None:
                continue
            if not column or is_number(column):
                cause = f'the probability of {name} is "{column}". Name the column that holds the chance of each row.'
                raise refuse(name, cause)
            if (first := weighed.setdefault(column, name)) != name:
                raise refuse(
                    name,
                    f'{first} and {name} both have the probability "{column}", so it would count twice. '
                    "Give each a column of its own, or merge them into one selection.",
                )

    def __getstate__(self) -> dict[str, object]:
        """Leave out what is cached, so that using a graph does not change its pickle."""
        cached = {name for name, member in vars(CausalGraph).items() if isinstance(member, cached_property)}
        return {name: value for name, value in vars(self).items() if name not in cached}

    @cached_property
    def _by_name(self) -> dict[str, Node]:
        return {node.name: node for node in self.nodes}

    @property
    def all_edges(self) -> list[Link]:
        """Every edge as its first node, its arrow, its second node, and whether it may be absent."""
        sure = [Link(a, "->", b) for a, b in self.edges] + [Link(a, "<->", b) for a, b in self.confounded]
        return sure + [Link(each.a, each.arrow, each.b, each.maybe) for each in self.unsure]

    @property
    def dag(self) -> Dag:
        """The graph with each ``a <-> b`` replaced by a latent parent of both. It must have no unsure edge."""
        self.require_sure("this")
        return self._sure

    @cached_property
    def _sure(self) -> Dag:
        hidden = {_CONFOUNDER + "\n".join(pair): pair for pair in self.confounded}
        return Dag([*self._by_name, *hidden], [*self.edges, *((c, end) for c, pair in hidden.items() for end in pair)])

    def require_sure(self, user: str) -> None:
        """Refuse a graph with unsure edges, for a `user` that cannot hold them."""
        if self.unsure:
            raise GraphFileError(
                f"{user} needs a graph without unsure edges, such as {self.unsure[0]}. Settle them, or in "
                "Python take each of graph.completions().",
                self.source or self.name,
            )

    def completions(self) -> Iterator["CausalGraph"]:
        """Yield each acyclic graph without unsure edges that this one could be.

        >>> [each.edges for each in CausalGraph(unsure=[Unsure("x", "--", "y")]).completions()]
        [(('x', 'y'),), (('y', 'x'),)]
        """
        seen = set()
        for graph in map(self.settled, self._completer.answers(self.unsure)):
            if graph not in seen:
                seen.add(graph)
                yield graph

    @cached_property
    def _completer(self) -> Completer:
        """A finite sample can give a pattern that no graph fits. Then any acyclic one will do."""
        strict = Completer(self.edges, self.confounded, self.unsure, self.equivalence_class)
        fits = not self.equivalence_class or next(strict.answers(self.unsure), None) is not None
        return strict if fits else Completer(self.edges, self.confounded, self.unsure, False)

    def settled(self, answers: Answers) -> "CausalGraph":
        """Return the graph in which some unsure edges are each one of their options."""
        edges, confounded = edges_of(answers.items())
        left = [each for each in self.unsure if each not in answers]
        return self.replace(edges=[*self.edges, *edges], confounded=[*self.confounded, *confounded], unsure=left)

    def _cover(self, answers: Answers | None = None) -> "CausalGraph":
        """Return the graph with all options at once, but for some answers. What it separates, each completion does."""
        if not self.unsure:
            return self
        every = [(each, option) for each in self.unsure if each not in (answers or {}) for option in each.options]
        edges, confounded = edges_of([*every, *(answers or {}).items()])
        sure = self.replace(unsure=())._rest()
        return _Cover([*self.edges, *edges], confounded=[*self.confounded, *confounded], **sure)

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and clean_name(name) in self._by_name

    def _repr_svg_(self) -> str | None:
        return notebook.markup(self)

    def node(self, name: str) -> Node:
        """Return the node called `name`."""
        if (node := self._by_name.get(clean_name(name))) is None:
            hint = did_you_mean(name, self._by_name) or f" Its nodes are {', '.join(list(self._by_name)[:20])}."
            raise GraphregError(f'{self.source or self.name}: the graph has no node "{name}".{hint}')
        return node

    def role(self, name: str) -> Role:
        """Return the role of a node of `dag`, whose added confounders are latent."""
        return Role.LATENT if name.startswith(_CONFOUNDER) else self.node(name).role

    def with_role(self, role: Role | str) -> tuple[str, ...]:
        """Return the sorted names of the nodes that have `role`."""
        return tuple(node.name for node in self.nodes if node.role == role)

    @cached_property
    def environments(self) -> tuple[str, ...]:
        """The sorted names of the environment nodes."""
        return self.with_role(Role.ENVIRONMENT)

    @property
    def environment(self) -> str | None:
        """The name of the first environment node, if there is one."""
        return next(iter(self.environments), None)

    @cached_property
    def drifts(self) -> bool:
        """Whether the label is marked as drifting."""
        return any(node.drifts for node in self.nodes)

    @cached_property
    def exposure(self) -> tuple[str, ...]:
        """The sorted columns that selection nodes name as their probability."""
        return tuple(sorted(node.probability for node in self.nodes if node.probability))

    @cached_property
    def label(self) -> str | None:
        """The name of the label node, if there is one."""
        return next(iter(self.with_role(Role.LABEL)), None)

    @cached_property
    def features(self) -> tuple[str, ...]:
        """The sorted names of the feature nodes."""
        return self.with_role(Role.FEATURE)

    @cached_property
    def nuisances(self) -> tuple[str, ...]:
        """The sorted names of the nuisance nodes."""
        return self.with_role(Role.NUISANCE)

    def place(self, name: str) -> str:
        """Say where a node is declared, for a message."""
        return place(self.source or self.name, self.node(name).line)

    def replace(
        self,
        *nodes: Node,
        edges: Iterable[Edge] | None = None,
        confounded: Iterable[Edge] | None = None,
        name: str | None = None,
        **others: Any,
    ) -> "CausalGraph":
        """Return a copy in which `nodes` replace their namesakes, with any other of the class's parameters if given."""
        others = {"nodes": [*self.nodes, *nodes], "name": self.name if name is None else name} | others
        return (_Cover if isinstance(self, _Cover) else CausalGraph)(
            self.edges if edges is None else edges,
            confounded=self.confounded if confounded is None else confounded,
            **self._rest() | others,
        )

    def without(self, names: Set[str]) -> "CausalGraph":
        """Return a copy that lacks some nodes, and their edges."""
        left: dict[str, Any] = {
            "nodes": [node for node in self.nodes if node.name not in names],
            "unsure": [each for each in self.unsure if names.isdisjoint((each.a, each.b))],
        }
        return self.replace(
            edges=filter(names.isdisjoint, self.edges), confounded=filter(names.isdisjoint, self.confounded), **left
        )

    def _rest(self) -> dict[str, Any]:
        keys = "nodes", "name", "source", "kinds", "unsure", "equivalence_class", "positions", "worldview"
        return {key: getattr(self, key) for key in keys}

    def with_roles(self, *, environment: str | None = None, label: str | None = None) -> "CausalGraph":
        """Return a copy with these nodes as environment and label. Those that held the roles become features."""
        chosen = {
            role: self.node(str(name))  # numbered nodes may be named by their numbers
            for role, name in ((Role.ENVIRONMENT, environment), (Role.LABEL, label))
            if name is not None
        }
        if len(set(chosen.values())) < len(chosen):
            raise GraphregError(f"{self.source or self.name}: {label} cannot be both the environment and the label.")
        demoted = [node._recast(Role.FEATURE) for node in self.nodes if node.role in chosen]
        return self.replace(*demoted, *(node._recast(role) for role, node in chosen.items())) if chosen else self

    def d_separated(self, a: Names, b: Names, given: Names = ()) -> Separation:
        """Say whether the graph makes `a` independent of `b` given `given`.

        Parameters
        ----------
        a, b, given : str or iterable of str
            No node may be in two of them. Selection nodes count as given only if listed.

        Returns
        -------
        Separation
            True if they are d-separated, in every completion. Otherwise false, with an open path in ``.path``.
        """
        left, right, known = (
            {self.node(name).name for name in ([side] if isinstance(side, str) else side)} for side in (a, b, given)
        )
        if twice := (left & right) | (left & known) | (right & known):
            raise GraphregError(f"{', '.join(sorted(twice))} stands in two places of one d-separation query. Keep one.")
        paths = (each.dag.open_path(left, right, known) for each in (self.completions() if self.unsure else [self]))
        apart = self.unsure and self._cover().dag.open_path(left, right, known) is None
        path = None if apart else next(filter(None, paths), None)
        return Separation(None if path is None else self.as_declared(path))

    def as_declared(self, path: GraphPath) -> GraphPath:
        """Retell a path of `dag`, with ``a ↔ b`` where it passes an added confounder."""
        nodes, arrows = [path.nodes[0]], []
        for start, arrow, end in path.steps:
            if not end.startswith(_CONFOUNDER):
                nodes.append(end)
                arrows.append(CONFOUNDED if start.startswith(_CONFOUNDER) else arrow)
        return GraphPath(tuple(nodes), tuple(arrows))


class _Cover(CausalGraph):
    """A graph that may have cycles, since it holds both directions of an unsure edge."""

    def _validate(self) -> None:
        """The graph that it covers was valid."""


def as_graph(subject: object) -> CausalGraph:
    """Return a graph, or that of an SCM or an objective."""
    if not isinstance(graph := getattr(subject, "graph", subject), CausalGraph):
        raise TypeError(f"a CausalGraph is needed, not {type(subject).__name__}. Get one from load_graph(path).")
    return graph
