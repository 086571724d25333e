"""The path behind each part of an objective, told in the names and edges that the user wrote."""

from collections.abc import Callable, Iterator, Set
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

from graphreg.graph import CausalGraph, GraphPath, Role
from graphreg.graph.dag import Trail
from graphreg.graph.paths import BACKWARD, FORWARD
from graphreg.objective.integration import Integration
from graphreg.objective.parts import Constraint, Reason, Rejection, Status
from graphreg.objective.targets import Targets, sources_of, whole


@dataclass(frozen=True)
class Witnesses:
    """What a derivation found on its way. Paths are searched only when someone asks for them."""

    integration: Integration
    targets: Targets
    environments: tuple[str, ...]
    label: str
    status_of: Callable[[CausalGraph], Status]

    def reasons(self) -> Iterator[Reason]:
        """Say why each feature and unseen node is treated as it is."""
        graph, targets = self.integration.declared, self.targets
        reopening = {whole(target): target for target in targets.reopening}
        for name in graph.features:
            if self._chosen.get(name) == name:
                yield self._kept(name)
            elif name in self._chosen:
                yield Reason(name, "penalize", f"{self._who_moves(name)} part of it", self._shift(name))
            elif name in targets.shifted and graph.node(name).atomic:
                yield Reason(name, "drop", f"{self._who_moves(name)} it, and it is atomic", self._shift(name))
            elif name in reopening:
                yield self._reopens(reopening[name])
            else:
                yield self._uninformative(name)
        yield from map(self._unseen, graph.with_role(Role.UNSEEN))

    def movers(self, name: str) -> list[str]:
        """Return the environment nodes that move a node."""
        return [environment for environment, moved in self.targets.moved_by.items() if name in moved]

    def rejection(self, features: tuple[str, ...], given: tuple[str, ...], environment: str) -> Rejection | None:
        """Refute the claim that what is used of `features` is independent of `environment` given `given`."""
        split, known = self.targets.split, {*given, *self._selection}
        start, goal = [self._chosen[name] for name in features], {environment}
        # Arrows also meet where a core joins its own block, which a reader cannot see in their graph.
        openers = split.ancestors(known)
        path = split.open_path(start, goal, known, openers.keys() - self.targets.shifted.keys() | known)
        if path is None or len(set(path.nodes)) < len(path.nodes):
            path = split.open_path(start, goal, known)
        if path is None:
            return None
        turns = zip(path.arrows, path.nodes[1:], path.arrows[1:], strict=False)
        indirect = [node for into, node, out in turns if (into, out) == (FORWARD, BACKWARD) and node not in known]
        opened_by = self.told(split.path_to(indirect[0], openers).reversed()) if indirect else None
        constraint = Constraint(features, given, self.label, environment, one_of_several=len(self.environments) > 1)
        return Rejection(constraint, self.told(path), opened_by)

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
        merged = [name for name, _ in groupby(map(whole, path.nodes))]
        return self.integration.as_declared(self.integration.data.dag.path(merged))

    @cached_property
    def _sources(self) -> dict[str, Trail]:
        return {name: sources_of(self.integration.data, [name]) for name in self.environments}

    def _who_moves(self, name: str) -> str:
        movers = self.movers(name) if len(self.environments) > 1 else ["the environment"]
        return f"{' and '.join(movers)} move{'s' * (len(movers) == 1)}"

    def _shift(self, name: str) -> GraphPath:
        dag, mover = self.integration.data.dag, self.movers(name)[0]
        downward = dag.path_to(name, self.targets.moved_by[mover])
        return self.told(dag.path_to(downward.nodes[0], self._sources[mover]).then(downward))

    def _kept(self, name: str) -> Reason:
        given = {*self.targets.chosen, *self._selection} & self.targets.pruning.parents.keys() - {name}
        path = self.targets.pruning.open_path([name], {self.label}, given)
        assert path is not None, "pruning keeps only what is connected to the label"
        text = "it bears on the label, and the environment does not move it directly"
        if self.targets.stable:
            text = "its tie to the label is the same in every environment"
            text += ", but for the intercept" * self.integration.data.drifts
        return Reason(name, "keep", text, self.told(path))

    def _reopens(self, target: str) -> Reason:
        given = {target, *self.targets.admitted[: self.targets.reopening[target]], *self._selection}
        path = self.targets.pruning.open_path(self.environments, {self.label}, given)
        assert path is not None, "a target is refused only if it opens a path"
        return Reason(whole(target), "drop", "using it would tie the label to the environment", self.told(path))

    def _uninformative(self, name: str) -> Reason:
        graph = self.integration.declared
        if name not in self._from_label:
            return Reason(name, "drop", "no path joins it to the label", GraphPath((name,)))
        path = graph.as_declared(graph.dag.path_to(name, self._from_label).reversed())
        return Reason(name, "drop", "beyond the other inputs, it says nothing lasting about the label", path)

    def _unseen(self, name: str) -> Reason:
        graph = self.integration.declared
        path = graph.dag.path_to(name, self._from_environment) if name in self._from_environment else GraphPath((name,))
        readers = sorted(reader for reader, hidden in self.integration.readers.items() if name in hidden)
        if not readers:
            return Reason(name, "drop", "the user does not see it", path)
        choice = graph.dag.ancestors([self.label], lambda node: graph.role(node) is Role.LATENT)
        path = path.then(graph.dag.path([name, readers[0]])).then(graph.dag.path_to(readers[0], choice).reversed())
        return Reason(name, "drop", "the user does not see it, so the choice follows beliefs about it", path)
