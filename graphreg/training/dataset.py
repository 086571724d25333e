"""A table as training sees it: every row's graph, label and environment in memory, and the features on demand."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from graphreg.encoding import LabelEncoding, Task, average
from graphreg.errors import DataError
from graphreg.objective import Objective, Partitions
from graphreg.settings import Settings
from graphreg.tables import Routing, Source, Table, bind, bind_optional, environment_codes, find_column
from graphreg.tables.categories import distinct_cells
from graphreg.training.plan import Member


@dataclass(frozen=True)
class Dataset:
    """The rows of a fit.

    Attributes
    ----------
    members : dict
        Each graph by its name, with its objective and columns.
    graph, environment : Tensor of int64, shape (rows,)
        Indices into the routing's graphs and into `environments`.
    values : ndarray of shape (rows,)
        The label: class codes, or numbers in their own units.
    weight : Tensor of shape (rows,)
        A row of weight 0 plays no part.
    ordered : bool
        Whether `environments` follow one another in time.
    group : Tensor of int64, shape (rows,), or None
        Rows with the same code stay on one side of every split.
    """

    source: Source
    routing: Routing
    members: Mapping[str, Member]
    encoding: LabelEncoding
    environments: tuple[str, ...]
    graph: Tensor
    environment: Tensor
    values: NDArray[np.int64 | np.float64]
    weight: Tensor
    ordered: bool
    group: Tensor | None

    @classmethod
    def read(
        cls,
        source: Source,
        partitions: Partitions,
        routing: Routing,
        settings: Settings,
        sample_weight: ArrayLike | None = None,
    ) -> "Dataset":
        """Bind the graphs to the source, and read the few columns that every row needs."""
        objectives = {
            name: each for part in partitions for name, each in zip(part.graphs, part.objectives, strict=True)
        }
        bindings = {
            objective.graph: bind(objective.graph, source, _nodes(objective, source, settings))
            for objective in {id(each): each for each in objectives.values()}.values()
        }
        members = {
            name: Member(at, objectives[name], bindings[objectives[name].graph])
            for at, name in enumerate(routing.graphs)
        }
        labels, places = _shared(members, "label"), _shared(members, "environment")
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
        keys = source.take(np.arange(source.rows), list(dict.fromkeys([*labels, *places, *by, *groups])))
        encoding = LabelEncoding.fit(keys, labels[0], settings.task)
        if encoding.classes is not None and len(encoding.classes) < 2:
            raise DataError(
                f'{source.name}: the label "{labels[0]}" has one class, {encoding.classes[0]}, so there is nothing to '
                "learn. Include rows of the other choice."
            )
        timed = [each for each in members.values() if any(node.ordered for node in each.objective.graph.nodes)]
        places = timed[0].binding.get(timed[0].objective.environment, ()) if timed else places  # in that node's order
        environment, names, ordered = environment_codes(keys, places, bool(timed and places))
        graph, weight = torch.from_numpy(routing.assign(keys)), _weights(sample_weight, source)
        return cls(
            source,
            routing,
            members,
            encoding,
            names,
            graph,
            torch.from_numpy(environment),
            encoding.transform(keys),
            weight,
            ordered,
            _groups(keys, groups[0]) if groups else None,
        )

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

    def positions(self, members: Sequence[Member]) -> Tensor:
        """Return the positions of the rows that follow some graphs, in order."""
        wanted = torch.zeros(len(self.members), dtype=torch.bool)
        wanted[[member.index for member in members]] = True
        return (wanted[self.graph] & (self.weight > 0)).nonzero()[:, 0]


def _nodes(objective: Objective, source: Source, settings: Settings) -> list[str]:
    """List the nodes that need columns. Plain training needs no environment, but is stratified by one that is there."""
    nodes = [objective.label, *objective.graph.features, objective.environment]
    spared = settings.forced == "none" and not bind_optional(objective.graph, source, objective.environment)
    return nodes[:-1] if spared else nodes


def _shared(members: Mapping[str, Member], role: str) -> tuple[str, ...]:
    columns = {member.binding.get(getattr(member.objective, role), ()): name for name, member in members.items()}
    if len(set(map(frozenset, columns))) > 1:
        told = "; ".join(f"{name} has {', '.join(found) or 'none'}" for found, name in columns.items())
        raise DataError(f"the graphs of one model must name the same columns for the {role}: {told}. Make them agree.")
    return next(iter(columns))


def _groups(keys: Table, column: str) -> Tensor:
    """Number a column's values. A row that has none is a group of its own."""
    found, cells = distinct_cells(keys.scalars(column))
    blank = np.array([not cell.strip() for cell in cells.to_pylist()])
    return torch.from_numpy(np.where(blank[found], len(cells) + np.arange(len(keys)), found))


def _weights(sample_weight: ArrayLike | None, source: Source) -> Tensor:
    if sample_weight is None:
        return torch.ones(source.rows, dtype=torch.float32)
    weight = np.asarray(sample_weight, dtype=np.float64)
    weight = np.full(source.rows, weight) if weight.ndim == 0 else weight
    if weight.shape != (source.rows,):
        raise DataError(f"sample_weight has the shape {weight.shape}. Give one number for each of {source.rows} rows.")
    if not (np.isfinite(weight) & (weight >= 0)).all() or not weight.any():
        raise DataError("sample_weight must be finite and not negative, with at least one weight that is not zero.")
    return torch.from_numpy(weight / weight[weight > 0].mean()).float()
