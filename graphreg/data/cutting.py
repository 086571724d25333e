"""Cutting mechanisms in a table: each row's weight, and the offset that may stand in for it."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from graphreg.data.tables import ReadOptions, Source, Table, bind, expected_columns, find_column, open_source
from graphreg.data.tables.binding import declared_kinds
from graphreg.data.tables.spelling import listed, shown
from graphreg.data.variables import discrete_variable, read_variable
from graphreg.data.weights import exposure_weights, weight_cap
from graphreg.errors import DataError, ObjectiveError, counted, warn
from graphreg.graph.formats import GraphSource, load_graphs
from graphreg.objective import Cut, Objective, derive
from graphreg.objective.fixing import logged_parents
from graphreg.stats import Codes, Task, shuffled_rows
from graphreg.stats.independence import Variable
from graphreg.stats.propensity import MOST_CLASSES, classes_of, cross_fitted, independence_weights, strata_of
from graphreg.tuning import DETERMINED, QUANTILES, UNSEEN_PAIRS

MOST_LEVELS = 100_000  # of an id, each with a propensity of its own
MOST_COLUMNS = 8  # on the narrower side of a weight
BLOCK_ROWS, LEAST_BLOCK, BLOCK_CELLS = 1_000_000, 50_000, 15_000_000  # that are weighed at a time
LEAST_EXPECTED = 10  # rows: a pair of values that would have fewer may be missing by chance
ROWS_PER_CODE = 20  # a number that has so many to each value may be a code, whose neighbours have nothing in common
MOST_BLANK = 0.05  # of the rows: those in which a cut node is blank keep their tie


def row_weights(
    graph: GraphSource, table: Any, *, seed: int = 0, read_options: ReadOptions | None = None
) -> NDArray[np.float64]:
    """Return the weights that a graph's objective gives a table's rows, for your own loop or a `sample_weight`.

    They cut its nuisances, and undo a selection whose chances are known. Each row's comes from the other rows.

    Parameters
    ----------
    graph : CausalGraph or path
    table : DataFrame, mapping of names to arrays, or path
        It needs the columns that the objective's weights name, and no others.
    seed : int
        Deals the rows to folds.
    read_options : ReadOptions, optional

    Returns
    -------
    ndarray of shape (rows,)
        With a mean of 1. All are 1 where the objective weighs nothing.

    Raises
    ------
    ObjectiveError
        If a nuisance cannot be cut.
    DataError
        If a column is missing, or there is no overlap.
    """
    graphs = load_graphs(graph)
    if len(graphs) > 1:
        raise ObjectiveError(f"row_weights takes one graph, and got {listed(graphs)}. Call it for each one's rows.")
    objective = derive(*graphs.values())
    if objective.uncut:
        raise ObjectiveError(objective.explain())
    source = open_source(table, expected=expected_columns(graphs), options=read_options)
    if not source.rows:
        raise DataError(f"{source.name} has no rows to weigh.")
    chances = [find_column(source, name, "the chance that a row was logged") for name in objective.exposure]
    every = np.arange(source.rows)
    weight = exposure_weights(source.take(every, chances or source.columns[:1]), None, 0 * every, [chances])[0]
    if objective.cuts:
        factor, notes, _ = cut_rows(objective, source, every, weight, seed)
        weight = weight * factor
        for note in notes[1:]:
            warn("poor-overlap", note, stacklevel=2)
    return np.asarray((weight.double() / weight.double().mean()).numpy())


def cut_rows(
    objective: Objective,
    source: Source,
    positions: NDArray[np.int64],
    weight: Tensor,
    seed: int,
    target: tuple[Tensor, Task] | None = None,
) -> tuple[Tensor, list[str], Tensor | None]:
    """Return `Mechanisms.weights` for some rows and, given their label and its task, `Mechanisms.offset`.

    Rows that would not fit in memory at once are dealt at random to blocks, and each block is cut by itself.
    """
    order, size = shuffled_rows(len(positions), seed), BLOCK_ROWS
    if len(positions) > LEAST_BLOCK:
        some = Mechanisms.read(objective, source, positions[order[:1_000].sort().values])
        width = some.joined(some.columns).width + sum(each.bound for each in classes_of(some.joined(objective.cut)))
        size = min(size, max(LEAST_BLOCK, BLOCK_CELLS // max(1, width)))
    factor, offset, notes = torch.ones(len(weight)), None, list[str]()
    for block in (each.sort().values for each in order.tensor_split(math.ceil(len(order) / size))):
        mechanisms = Mechanisms.read(objective, source, positions[block.numpy()])
        factor[block], told = mechanisms.weights(weight[block], seed)
        notes = max(notes, told, key=len)  # the blocks are alike, so one that shows a flaw speaks for all
        if target and (own := mechanisms.offset(target[0][block], target[1], weight[block], seed)) is not None:
            offset = own.new_zeros(len(weight), own.shape[1]) if offset is None else offset
            offset[block] = own
    cap = weight_cap(factor.numpy())
    if tamed := int((factor > cap).sum()):
        notes.append(f"{counted(tamed, 'row')} had a weight above {cap:.3g}, and counted as if that were it.")
    factor = factor.clamp_max(cap)
    return factor * weight.sum() / (weight * factor).sum(), notes, offset


@dataclass(frozen=True)
class Mechanisms:
    """The nodes that an objective cuts, and their blankets, in some rows."""

    objective: Objective
    table: Table
    columns: Mapping[str, Sequence[str]]
    variables: Mapping[str, Variable]

    @classmethod
    def read(
        cls, objective: Objective, source: Source, positions: NDArray[np.int64], only: Sequence[str] = ()
    ) -> "Mechanisms":
        """Read the nodes' columns, or `only` those of some."""
        graph = objective.graph
        columns = bind(graph, source, only or [name for cut in objective.cuts for name in (cut.node, *cut.blanket)])
        table = source.take(positions, [name for each in columns.values() for name in each])
        table = table.with_kinds(declared_kinds([graph], source))
        variables = {node: read_variable(table, own, graph.role(node), MOST_LEVELS) for node, own in columns.items()}
        return cls(objective, table, columns, variables)

    def joined(self, nodes: Iterable[str]) -> Variable:
        """Return some of the nodes as one variable."""
        return Variable.join([self.variables[node] for node in nodes], len(self.table))

    def strata(self, nodes: Iterable[str]) -> Codes:
        """Group the rows by a few values, or ranges, of some nodes."""
        return strata_of(self.joined(nodes), QUANTILES)

    def weights(self, weight: Tensor, seed: int) -> tuple[Tensor, list[str]]:
        """Return by how much the cuts multiply each row's weight, and notes: the formula, and then any flaws.

        Where the nuisances cause the label, an offset makes up for pairs of values that never occur.
        """
        factor, notes = torch.ones(len(weight)), []
        for cut in self.objective.cuts:
            sides = self.variables[cut.node], self.joined(cut.blanket)
            if min(side.width for side in sides) > MOST_COLUMNS:
                raise self._error(
                    cut, f"both it and what sets it have over {MOST_COLUMNS} numbers", "Name fewer columns"
                )
            self._require_values(cut)
            ratio, left = independence_weights(_with_codes(sides[0]), sides[1], weight * factor, seed)
            share, pairs = self._unseen_pairs(cut)
            if left < DETERMINED or (share > UNSEEN_PAIRS and not causes_label(self.objective)):
                cause = f"it has no overlap with {', '.join(cut.blanket)}: {pairs or 'one all but decides the other'}"
                raise self._error(cut, cause, "Add rows in which they part, or merge some of its values")
            if pairs:  # they are not spelled out, since a model keeps its notes
                told = f"some values of {cut.node} never occur with some of {', '.join(cut.blanket)}"
                notes.append(f"{told}, so no weight stands for such rows, which would be {share:.0%} of all.")
            factor *= ratio
        return factor, [f"each row is weighed by {' · '.join(map(str, self.objective.cuts))}.", *notes]

    def offset(self, label: Tensor, task: Task, weight: Tensor, seed: int) -> Tensor | None:
        """Return what the nuisances add to each row's output, if the graph lets an offset stand in for the weights."""
        objective = self.objective
        nuisances = _with_codes(self.joined(objective.cut))
        others = self.joined(sorted(set(self.columns) - {objective.label, *objective.cut}))
        if causes_label(objective):
            # What sets them is fitted beside them, or they would be credited with its effect.
            output = cross_fitted(nuisances, label, task, weight, seed, beside=others)
            return output - weight @ output / weight.sum()
        tied = (cut.node in objective.graph.nuisances and objective.label in cut.blanket for cut in objective.cuts)
        if task.continuous or not all(tied):
            return None
        both = Variable.join([nuisances, others], len(label))
        beside, alone = (cross_fitted(each, label, task, weight, seed) for each in (both, others))
        return beside - alone

    def _require_values(self, cut: Cut) -> None:
        """Refuse a node whose cells cannot show how it was set."""
        own = self.variables[cut.node]
        if own.constant:
            raise self._error(cut, "it is blank, or has one value, in every row", "Check how its column was written")
        if (blank := 1 - own.complete.mean()) > MOST_BLANK:
            mend = 'Remove those rows or, if a blank means something, write it as a value such as "none"'
            raise self._error(cut, f"it is blank in {blank:.0%} of the rows, which would keep their tie", mend)
        if (
            not own.continuous.size
            and len(self.table) > ROWS_PER_CODE
            and own.discrete.max(0).min() > 0.9 * len(self.table)
        ):
            raise self._error(cut, "hardly any of its values occurs twice", "Group its values")

    def _unseen_pairs(self, cut: Cut) -> tuple[float, str]:
        """Return the share that pairs of values which never occur would have in the weighed rows, and the commonest."""
        sides = [cut.node], cut.blanket
        # A number's ends may well be pure, so it is only cut in three.
        own, other = (strata_of(each := self.joined(nodes), 3 if each.continuous.size else 64) for nodes in sides)
        counts = torch.bincount(own.values * other.bound + other.values, minlength=own.bound * other.bound)
        counts = counts.view(own.bound, other.bound)
        expected = counts.sum(1, keepdim=True) * counts.sum(0) / len(self.table)
        expected *= (counts == 0) & (expected >= LEAST_EXPECTED)
        told = [
            f"{self.like(sides[0], own.values == at // other.bound)} never occurs with "
            f"{self.like(sides[1], other.values == at % other.bound)}"
            for at in expected.flatten().argsort(descending=True, stable=True)[: min(3, int(expected.count_nonzero()))]
        ]
        return float(expected.sum()) / len(self.table), ", and ".join(told)

    def like(self, nodes: Iterable[str], rows: Tensor) -> str:
        """Spell the values of the first of some rows."""
        row = self.table.take(rows.nonzero()[:1, 0].numpy())
        named = [
            (node, name)
            for node in nodes
            for name in self.columns[node]
            if getattr(row.column(name).cells, "ndim", 1) == 1
        ]
        signs = {node: "≈" if self.variables[node].continuous.size else "=" for node, _ in named}
        return ", ".join(
            f"{name} {signs[node]} {shown(row.scalars(name).text()[0].as_py() or '')}" for node, name in named[:3]
        )

    def _error(self, cut: Cut, cause: str, mend: str) -> DataError:
        graph = self.objective.graph
        leave = "give it the role latent" if cut.node in graph.nuisances else "withdraw its `atomic`"
        return DataError(f"{self.table.name}: {cut.node} cannot be cut, since {cause}. {mend}, or {leave}.")


def nuisance_causes(objective: Objective) -> set[str]:
    """Return the nuisances that are cut and act on the label. Any log's labels hold their effect."""
    return logged_parents(objective.data_graph, objective.label) & {*objective.graph.nuisances} & {*objective.cut}


def causes_label(objective: Objective) -> bool:
    """Tell whether all that is cut is a nuisance that acts on the label, and on no input, as a position does.

    Only then is its effect one that can be averaged out. An input that it moves would go on telling of it.
    """
    apart = objective.data_graph.dag.descendants(objective.cut).keys().isdisjoint(objective.inputs)
    return bool(objective.cut) and nuisance_causes(objective).issuperset(objective.cut) and apart


def _with_codes(variable: Variable) -> Variable:
    """Read each number whose values all recur often as a category. With many values, it stays a number as well."""
    rows, numbers, codes = len(variable.complete), [], []
    for at, column in enumerate(variable.continuous.T if variable.continuous.shape[1] <= MOST_COLUMNS else ()):
        own = discrete_variable(column, variable.complete, MOST_LEVELS).discrete
        codes += [own] if own.max() * ROWS_PER_CODE < rows else []
        numbers += [at] if own.max() * ROWS_PER_CODE >= rows or own.max() >= MOST_CLASSES else []
    if not codes:
        return variable
    return replace(
        variable, continuous=variable.continuous[:, numbers], discrete=np.hstack([variable.discrete, *codes])
    )
