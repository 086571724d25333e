"""The path behind each part of an objective, told in the names and edges that the user wrote."""

from collections.abc import Callable, Iterator, Set
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby

from graphreg.graph import CausalGraph, GraphPath, Role, Routes
from graphreg.graph.dag import Trail
from graphreg.objective.fixing import Fixing
from graphreg.objective.integration import Integration
from graphreg.objective.parts import Constraint, Reason, Rejection, Status
from graphreg.objective.targets import Targets, sources_of, whole

_OWN_SEARCHES = 50  # refused targets. A search for each finds the shortest path, and costs the size of the graph


@dataclass(frozen=True)
class Witnesses:
    """What a derivation found on its way. Paths are searched only when someone asks for them."""

    integration: Integration
    fixing: Fixing
    targets: Targets
    environments: tuple[str, ...]
    label: str
    status_of: Callable[[CausalGraph], Status]
    _to_environment: dict[tuple[tuple[str, ...], str], tuple[Trail, Routes, Routes]] = field(default_factory=dict)

    def reasons(self) -> Iterator[Reason]:
        """Say why each feature, nuisance and unseen node is treated as it is."""
        graph, targets = self.integration.declared, self.targets
        reopening = {whole(target): target for target in targets.reopening}
        for name in graph.features:
            if name in self.fixing.ties:
                text = "the environment sets it, so rows are weighed to set it at random, and it is kept"
                yield Reason(name, "cut", text, self.told(self.fixing.ties[name]))
            elif self._chosen.get(name) == name:
                yield self._kept(name)
            elif name in self._chosen:
                yield Reason(name, "penalize", f"{self._who_moves(name)} part of it", self._shift(name))
            elif name in targets.shifted and graph.node(name).atomic:
                yield Reason(name, "drop", f"{self._who_moves(name)} it, and it is atomic", self._shift(name))
            elif name in reopening:
                yield self._reopens(reopening[name])
            else:
                yield self._uninformative(name)
        yield from map(self._nuisance, graph.nuisances)
        yield from map(self._unseen, graph.with_role(Role.UNSEEN))

    def movers(self, name: str) -> list[str]:
        """Return the environment nodes that move a node."""
        return [environment for environment, moved in self.targets.moved_by.items() if name in moved]

    def rejection(self, features: tuple[str, ...], given: tuple[str, ...], environment: str) -> Rejection | None:
        """Refute the claim that what is used of `features` is independent of `environment` given `given`."""
        known, start = {*given, *self._selection}, [self._chosen[name] for name in features]
        if (given, environment) not in self._to_environment:
            self._to_environment[given, environment] = self._routes_to(environment, known)
        openers, plain, every = self._to_environment[given, environment]
        path = plain.path(start)
        if path is None or self._walk(path).has_loop:
            path = every.path(start)
        if path is None:
            return None
        indirect = [node for node in path._colliders if node not in known and whole(node) in self.told(path).nodes]
        opened_by = self.told(self.targets.split.path_to(indirect[0], openers).reversed()) if indirect else None
        constraint = Constraint(features, given, self.label, environment, one_of_several=len(self.environments) > 1)
        return Rejection(constraint, self.told(path), opened_by)

    def _routes_to(self, environment: str, known: set[str]) -> tuple[Trail, Routes, Routes]:
        split = self.targets.split
        openers = split.ancestors(known)
        # Arrows also meet where a core joins its own block, which a reader cannot see in their graph.
        plain = Routes(split, [environment], known, openers.keys() - self.targets.shifted.keys() | known)
        return openers, plain, Routes(split, [environment], known)

    @cached_property
    def _to_label(self) -> Routes:
        pruning = self.targets.pruning
        return Routes(pruning, [self.label], {*self.targets.chosen, *self._selection} & pruning.parents.keys())

    @cached_property
    def _to_both(self) -> list[Routes]:
        given = {*self.targets.admitted, *self._selection}
        return [Routes(self.targets.pruning, end, given) for end in (self.environments, [self.label])]

    @cached_property
    def _chosen(self) -> dict[str, str]:
        return {whole(target): target for target in self.targets.chosen}

    @cached_property
    def _selection(self) -> Set[str]:
        return set(self.integration.data.with_role(Role.SELECTION))

    @cached_property
    def _from_label(self) -> Trail:
        return self.integration.declared.dag.adjacent([self.label])

    @cached_property
    def _from_environment(self) -> Trail:
        return self.integration.declared.dag.descendants(self.environments)

    def told(self, path: GraphPath) -> GraphPath:
        """Retell a path among cores and added edges in the user's own names and edges."""
        return self._walk(path).without_loops()

    def _walk(self, path: GraphPath) -> GraphPath:
        merged = [name for name, _ in groupby(map(whole, path.nodes))]
        return self.integration.as_declared(self.integration.data.dag.path(merged))

    @cached_property
    def _sources(self) -> dict[str, Trail]:
        return {name: sources_of(self.fixing.graph, [name]) for name in self.environments}

    def _who_moves(self, name: str) -> str:
        movers = self.movers(name) if len(self.environments) > 1 else ["the environment"]
        return f"{' and '.join(movers)} {'moves' if len(movers) == 1 else 'move'}"

    def _shift(self, name: str) -> GraphPath:
        dag, mover = self.integration.data.dag, self.movers(name)[0]
        downward = dag.path_to(name, self.targets.moved_by[mover])
        return self.told(dag.path_to(downward.nodes[0], self._sources[mover]).then(downward))

    def _kept(self, name: str) -> Reason:
        path = self._to_label.path_apart(name)
        assert path is not None, "pruning keeps only what is connected to the label"
        text = "it bears on the label, and the environment does not move it directly"
        if self.targets.stable:
            text = "its tie to the label is the same in every environment"
            text += ", but for the intercept" if self.integration.data.drifts else ""
        return Reason(name, "keep", text, self.told(path))

    def _reopens(self, target: str) -> Reason:
        path = self._through(target) if len(self.targets.reopening) > _OWN_SEARCHES else None
        if path is None:
            given = {target, *self.targets.admitted[: self.targets.reopening[target]], *self._selection}
            path = self.targets.pruning.open_path(self.environments, {self.label}, given)
        assert path is not None, "a target is refused only if it opens a path"
        return Reason(whole(target), "drop", "using it would tie the label to the environment", self.told(path))

    def _through(self, target: str) -> GraphPath | None:
        """Join a target's paths to the environment and to the label, unless a later admission has closed one."""
        left, right = (routes.path([target]) for routes in self._to_both)
        if left is None or right is None:
            return None
        parting = next(at for at, (a, b) in enumerate(zip(left.nodes, right.nodes, strict=False)) if a != b)
        nodes = left.nodes[: parting - 1 : -1] + right.nodes[parting - 1 :]
        return self.targets.pruning.path(nodes) if len(set(nodes)) == len(nodes) else None

    def _uninformative(self, name: str) -> Reason:
        graph = self.integration.declared
        if name not in self._from_label:
            return Reason(name, "drop", "no path joins it to the label", GraphPath((name,)))
        path = graph.as_declared(graph.dag.path_to(name, self._from_label).reversed())
        return Reason(name, "drop", "beyond the other inputs, it says nothing lasting about the label", path)

    def _nuisance(self, name: str) -> Reason:
        if (path := self.fixing.obstacles.get(name)) is None:
            text = "how it is set may change, so rows are weighed to set it at random; it is no input"
            return Reason(name, "cut", text, self.told(self.fixing.ties[name]))
        end = path.nodes[-1]
        why = (
            "it decides which rows are logged"
            if end in self._selection
            else f"hidden causes join it to its effect {end}"
        )
        return Reason(name, "drop", f"it cannot be cut, since {why}", self.told(path))

    def _unseen(self, name: str) -> Reason:
        graph = self.integration.declared
        path = graph.dag.path_to(name, self._from_environment) if name in self._from_environment else GraphPath((name,))
        readers = sorted(reader for reader, hidden in self.integration.readers.items() if name in hidden)
        if not readers:
            return Reason(name, "drop", "the user does not see it", path)
        onward = graph.dag.path_to(readers[0], self.integration.choice).reversed()
        path = path.then(graph.dag.path([name, readers[0]])).then(onward).without_loops()
        return Reason(name, "drop", "the user does not see it, so the choice follows beliefs about it", path)
