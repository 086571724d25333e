"""The causal graph that a user declares."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from graphreg import notebook
from graphreg.errors import GraphFileError, GraphregError, did_you_mean, place
from graphreg.graph.dag import Dag, Edge
from graphreg.graph.nodes import ROLE_KEYS, Node, Role, checked_kinds, clean_name, default_role, is_number
from graphreg.graph.paths import CONFOUNDED, GraphPath, Separation

# Nodes that graphreg adds start with a space, which no user's name does; it also sorts them first.
_CONFOUNDER = " confounder "

Names = str | Iterable[str]


class CycleError(GraphFileError):
    """Edges form a directed cycle; `edges` lists them."""

    def __init__(self, cycle: list[str], source: str | None) -> None:
        told = " -> ".join([*cycle, cycle[0]])
        super().__init__(
            f"the edges form a cycle: {told}. Remove or reverse one of them; a hidden common cause is written a <-> b.",
            source,
        )
        self.edges = list(zip(cycle, [*cycle[1:], cycle[0]], strict=True))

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

    def __init__(
        self,
        edges: Iterable[Edge] = (),
        *,
        confounded: Iterable[Edge] = (),
        nodes: Iterable[Node | str] = (),
        name: str = "graph",
        source: str | None = None,
        kinds: Mapping[str, str] | None = None,
    ) -> None:
        directed = set(map(_pair, edges))
        mutual = {tuple(sorted(_pair(pair))) for pair in confounded}
        listed = list(nodes)
        known = {node.name: node for node in listed if isinstance(node, Node)}
        declared = {node.role for node in known.values()}
        named = {clean_name(node) for node in listed if isinstance(node, str)}.union(*directed, *mutual)
        known |= {other: Node(other, default_role(other, declared)) for other in named - known.keys()}
        object.__setattr__(self, "edges", tuple(sorted(directed)))
        object.__setattr__(self, "confounded", tuple(sorted(mutual)))
        object.__setattr__(self, "nodes", tuple(known[key] for key in sorted(known)))
        object.__setattr__(self, "name", clean_name(name))
        object.__setattr__(self, "source", source)
        object.__setattr__(self, "kinds", checked_kinds(kinds or {}, lambda cause: GraphFileError(cause, source)))
        self._validate()

    def _validate(self) -> None:
        def refuse(node: str, cause: str) -> GraphFileError:
            return GraphFileError(cause, self.source, self.node(node).line)

        if "" in self._by_name:
            raise refuse("", "a node has an empty name. Give it one.")
        for a, b in self.confounded:
            if a == b:
                raise refuse(a, f"{a} <-> {b} joins a node to itself. Remove that edge.")
        if cycle := self.dag.cycle():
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
            if children := self.dag.children[name]:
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

    @cached_property
    def dag(self) -> Dag:
        """The graph with each ``a <-> b`` replaced by a latent parent of both."""
        hidden = {_CONFOUNDER + "\n".join(pair): pair for pair in self.confounded}
        return Dag([*self._by_name, *hidden], [*self.edges, *((c, end) for c, pair in hidden.items() for end in pair)])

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
    ) -> "CausalGraph":
        """Return a copy in which `nodes` replace their namesakes, with other edges or another name if given."""
        return CausalGraph(
            self.edges if edges is None else edges,
            confounded=self.confounded if confounded is None else confounded,
            nodes=[*self.nodes, *nodes],
            name=self.name if name is None else name,
            source=self.source,
            kinds=self.kinds,
        )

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
            True if they are d-separated. Otherwise false, with an open path in ``.path``.
        """
        left, right, known = (
            {self.node(name).name for name in ([side] if isinstance(side, str) else side)} for side in (a, b, given)
        )
        if twice := (left & right) | (left & known) | (right & known):
            raise GraphregError(f"{', '.join(sorted(twice))} stands in two places of one d-separation query. Keep one.")
        path = self.dag.open_path(left, right, known)
        return Separation(None if path is None else self.as_declared(path))

    def as_declared(self, path: GraphPath) -> GraphPath:
        """Retell a path of `dag`, with ``a ↔ b`` where it passes an added confounder."""
        nodes, arrows = [path.nodes[0]], []
        for start, arrow, end in path.steps:
            if not end.startswith(_CONFOUNDER):
                nodes.append(end)
                arrows.append(CONFOUNDED if start.startswith(_CONFOUNDER) else arrow)
        return GraphPath(tuple(nodes), tuple(arrows))


def as_graph(subject: object) -> CausalGraph:
    """Return a graph, or that of an SCM or an objective."""
    if not isinstance(graph := getattr(subject, "graph", subject), CausalGraph):
        raise TypeError(f"a CausalGraph is needed, not {type(subject).__name__}. Get one from load_graph(path).")
    return graph
