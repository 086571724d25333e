"""A table as training sees it: every row's graph, label and environment in memory, and the features on demand."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from graphreg.data.encoding import LabelEncoding
from graphreg.data.encoding.labels import refuse_stray_labels
from graphreg.data.tables import Routing, Source, bind, bind_optional, environment_codes, find_column
from graphreg.data.tables.binding import declared_kinds
from graphreg.data.tables.routing import group_codes
from graphreg.data.weights import exposure_weights
from graphreg.errors import DataError
from graphreg.graph import CausalGraph
from graphreg.objective import Objective, Partitions, partition_graphs
from graphreg.settings import Settings
from graphreg.stats import Task, average
from graphreg.training.plan import BoundGraph


class EnvironmentNode(NamedTuple):
    """An environment node's columns, and each row's index into its values' `names`."""

    columns: tuple[str, ...]
    codes: Tensor
    names: tuple[str, ...]
    ordered: bool


@dataclass(frozen=True)
class Dataset:
    """The rows of a fit.

    Attributes
    ----------
    members : dict
        Each graph by its name, with its objective and columns.
    nodes : tuple of EnvironmentNode
        The main one comes first: the first that is ordered, if any is. Its environments are the ones held out.
    graph : Tensor of int64, shape (rows,)
        Indices into the routing's graphs.
    values : ndarray of shape (rows,)
        The label: class codes, or numbers in their own units.
    weight : Tensor of shape (rows,)
        A row of weight 0 plays no part.
    group : Tensor of int64, shape (rows,), or None
        Rows with the same code stay on one side of every split.
    kinds : mapping
        Those that the graphs give their columns.
    """

    graphs: Mapping[str, CausalGraph]
    source: Source
    partitions: Partitions
    routing: Routing
    members: Mapping[str, BoundGraph]
    encoding: LabelEncoding
    nodes: tuple[EnvironmentNode, ...]
    graph: Tensor
    values: NDArray[np.int64 | np.float64]
    weight: Tensor
    group: Tensor | None
    notes: tuple[str, ...]
    kinds: Mapping[str, str]

    @classmethod
    def read(
        cls,
        graphs: Mapping[str, CausalGraph],
        source: Source,
        routing: Routing,
        settings: Settings,
        sample_weight: ArrayLike | None = None,
    ) -> "Dataset":
        """Partition the graphs, bind them to the source, and read the few columns that every row needs."""
        partitions = partition_graphs(graphs, grouping=settings.grouping)
        objectives = {
            name: each for part in partitions for name, each in zip(part.graphs, part.objectives, strict=True)
        }
        bindings = {
            objective.graph: bind(objective.graph, source, _nodes(objective, source, settings))
            for objective in {id(each): each for each in objectives.values()}.values()
        }
        members = {
            name: BoundGraph(at, objectives[name], bindings[objectives[name].graph])
            for at, name in enumerate(routing.graphs)
        }
        (labels,) = _shared(members, "label", lambda objective: [objective.label])
        places = _shared(members, "environment", lambda objective: objective.environments) or [()]
        if len(labels) != 1:
            first = next(iter(objectives.values()))
            raise DataError(
                f"{first.graph.place(first.label)}: the label {first.label} has {len(labels)} columns "
                f"({', '.join(labels)}), and a model predicts one. Keep one."
            )
        if not source.rows:
            raise DataError(f"{source.name} has no rows (0 samples). Training needs some.")
        by = [find_column(source, routing.by, "it says which graph a row follows")] if routing.by else []
        groups = [find_column(source, settings.groups, "its rows are held out together")] if settings.groups else []
        chances = {
            name: find_column(source, name, "the chance that a row was logged")
            for objective in objectives.values()
            for name in objective.exposure
        }
        keys = source.take(
            np.arange(source.rows), list(dict.fromkeys([*labels, *chain(*places), *by, *groups, *chances.values()]))
        )
        kinds = declared_kinds(dict.fromkeys(each.graph for each in objectives.values()), source)
        keys = keys.with_kinds({name: kind for name, kind in kinds.items() if kind.startswith("time:")})
        encoding = LabelEncoding.fit(keys, labels[0], settings.task)
        if encoding.classes is not None and len(encoding.classes) < 2:
            raise DataError(
                f'{source.name}: the label "{labels[0]}" has one class, {encoding.classes[0]}, so there is nothing to '
                "learn. Include rows of the other choice."
            )
        timed = {
            frozenset(columns := member.binding.get(node.name, ())): columns  # in that node's order
            for member in members.values()
            for node in member.objective.graph.nodes
            if node.ordered
        }
        nodes = []
        for columns in (timed.get(frozenset(columns), columns) for columns in places):
            codes, names, ordered = environment_codes(keys, columns, bool(columns) and frozenset(columns) in timed)
            nodes.append(
                EnvironmentNode(columns, torch.from_numpy(codes), names if columns else ("all rows",), ordered)
            )
        nodes.sort(key=lambda node: not node.ordered)
        graph = routing.assign(keys)
        exposure = [[chances[name] for name in members[each].objective.exposure] for each in routing.graphs]
        weight, notes = exposure_weights(keys, sample_weight, graph, exposure)
        group, values = torch.from_numpy(group_codes(keys, groups[0])) if groups else None, encoding.transform(keys)
        rows = torch.from_numpy(graph), values, weight, group
        refuse_stray_labels(keys, encoding, settings.task)
        return cls(graphs, source, partitions, routing, members, encoding, tuple(nodes), *rows, notes, kinds)

    def node(self, columns: Sequence[str]) -> EnvironmentNode:
        """Return the environment node that has these columns, or else the main one."""
        return next((node for node in self.nodes if set(node.columns) == set(columns)), self.nodes[0])

    @property
    def environment(self) -> Tensor:
        """Each row's index into `environments`."""
        return self.nodes[0].codes

    @property
    def environments(self) -> tuple[str, ...]:
        """The values of the main environment node."""
        return self.nodes[0].names

    @property
    def ordered(self) -> bool:
        """Whether `environments` follow one another in time."""
        return self.nodes[0].ordered

    @cached_property
    def scaling(self) -> tuple[float, float]:
        """The mean and deviation of a continuous label; 0 and 1 for classes."""
        if not self.task.continuous:
            return 0.0, 1.0
        values = torch.tensor(self.values)
        center = average(values, self.weight)
        return float(center), float(average((values - center).square(), self.weight).sqrt()) or 1.0

    @cached_property
    def label(self) -> Tensor:
        """Class codes, or standardized numbers."""
        if not self.task.continuous:
            return torch.tensor(self.values)
        return torch.from_numpy((self.values - self.scaling[0]) / self.scaling[1]).float()

    @property
    def task(self) -> Task:
        return self.encoding.task

    @property
    def base_output(self) -> tuple[float, ...]:
        """The best output for a row of which nothing is known."""
        return tuple(self.task.constant(self.label, self.weight).tolist())

    def reported(self, loss: float) -> float:
        """Turn a loss into the log-loss or the RMSE."""
        return (2 * loss) ** 0.5 * self.scaling[1] if self.task.continuous else loss

    def positions(self, members: Sequence[BoundGraph]) -> Tensor:
        """Return the positions of the rows that follow some graphs, in order."""
        wanted = torch.zeros(len(self.members), dtype=torch.bool)
        wanted[[member.index for member in members]] = True
        return (wanted[self.graph] & (self.weight > 0)).nonzero()[:, 0]


def _nodes(objective: Objective, source: Source, settings: Settings) -> list[str]:
    """List the nodes that need columns. Plain training needs no environment, but is stratified by one that is there."""
    nodes = [objective.label, *objective.graph.features]
    needed = (
        node
        for node in objective.environments
        if settings.forced != "none" or bind_optional(objective.graph, source, node)
    )
    return [*nodes, *needed, *(objective.cut if settings.forced is None else ())]


def _shared(
    members: Mapping[str, BoundGraph], role: str, nodes: Callable[[Objective], Sequence[str]]
) -> list[tuple[str, ...]]:
    """Return the columns of each node of a role, on which all graphs must agree."""
    found = {
        name: [member.binding.get(node, ()) for node in nodes(member.objective)] for name, member in members.items()
    }
    different = {frozenset(map(frozenset, columns)): name for name, columns in found.items()}
    if len(different) > 1:
        told = "; ".join(f"{name} has {', '.join(chain(*found[name])) or 'none'}" for name in different.values())
        raise DataError(f"the graphs of one model must name the same columns for the {role}: {told}. Make them agree.")
    return next(iter(found.values()))
