"""A fitted model: one predictor for each partition, and the rule that sends a row to one."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray

from graphreg.data.encoding import LabelEncoding
from graphreg.data.tables import Routing, Source, Table, find_columns
from graphreg.data.tables.spelling import listed
from graphreg.errors import DataError, warn
from graphreg.graph import CausalGraph
from graphreg.model.adaptation_state import AdaptationState, AdaptedPredictor, Adjustment
from graphreg.model.input_check import LEAST_ROWS, InputCheck
from graphreg.model.predictor import Predictor
from graphreg.model.profile import Profile
from graphreg.model.summary import FitSummary, PartitionSummary


class Scored(NamedTuple):
    """Some rows, each one's index into the partitions, and its scores."""

    rows: Table
    routed: NDArray[np.int64]
    scores: NDArray[np.float64]


@dataclass(frozen=True)
class PartitionRecord:
    """A partition as a model holds it.

    Attributes
    ----------
    objectives : tuple of dict
        What was derived at the time of the fit.
    predictor : int or None
        An index into the model's predictors. None where no row could train one.
    """

    name: str
    graphs: tuple[str, ...]
    objectives: tuple[dict[str, Any], ...]
    predictor: int | None


@dataclass(frozen=True)
class Model:
    """Everything that `fit` learns.

    Attributes
    ----------
    center, scale : float
        A continuous label is ``center + scale * output``.
    base_output : tuple of float
        The best output for a row of which nothing is known.
    predictors, adaptation_states : tuple of Predictor, tuple of AdaptationState
        The invariant predictors, which adapting never changes, and what each has set aside for it.
    adjustments : mapping
        What adapting found, by the predictor's index.
    profiles : tuple of Profile
        What each predictor's training looked like, for monitoring.
    table_columns : tuple of str
        All the columns of the table that it was fitted on. Empty where an older model did not record them.
    """

    graphs: Mapping[str, CausalGraph]
    routing: Routing
    label: LabelEncoding
    center: float
    scale: float
    base_output: tuple[float, ...]
    partitions: tuple[PartitionRecord, ...]
    predictors: tuple[Predictor, ...]
    summary: FitSummary
    settings: Mapping[str, Any]
    adaptation_states: tuple[AdaptationState, ...] = ()
    adjustments: Mapping[int, Adjustment] = field(default_factory=dict)
    profiles: tuple[Profile, ...] = ()
    table_columns: tuple[str, ...] = ()

    @cached_property
    def serving(self) -> tuple[Predictor | AdaptedPredictor, ...]:
        """The modules that predict: each of `predictors`, or its adapted form."""
        return tuple(
            AdaptedPredictor(self.adaptation_states[at], self.adjustments[at]) if at in self.adjustments else predictor
            for at, predictor in enumerate(self.predictors)
        )

    @property
    def columns(self) -> list[str]:
        """The columns that prediction reads."""
        inputs = (column for predictor in self.serving for column in predictor.used.columns)
        return list(dict.fromkeys([*inputs, *filter(None, [self.routing.by])]))

    def summary_of(self, predictor: int) -> PartitionSummary:
        """Return the summary of a partition that a predictor serves."""
        return self.summary.partitions[[part.predictor for part in self.partitions].index(predictor)]

    def route(self, table: Table) -> NDArray[np.int64]:
        """Return each row's index into `partitions`."""
        home = {graph: at for at, part in enumerate(self.partitions) for graph in part.graphs}
        return np.array([home[graph] for graph in self.routing.graphs], dtype=np.int64)[self.routing.assign(table)]

    def predictor_of(self, routed: NDArray[np.int64]) -> NDArray[np.int64]:
        """Turn indices into `partitions` into indices into `predictors`, with -1 for a partition that has none."""
        return np.array([-1 if part.predictor is None else part.predictor for part in self.partitions])[routed]

    def served(self, table: Table) -> NDArray[np.int64]:
        """Return what `route` does, unless a row belongs to a partition that has no model."""
        routed = self.route(table)
        if (unserved := self.predictor_of(routed) < 0).any():
            row = int(unserved.argmax())
            raise DataError(
                f"{table.place(row)}: this row belongs to the partition {self.partitions[routed[row]].name}, which had "
                "too few rows to train a model. Fit again with rows of it, or give the row another graph."
            )
        return routed

    def scores(self, table: Table, routed: NDArray[np.int64] | None = None) -> NDArray[np.float64]:
        """Return each class's probability, of shape (rows, classes), or the predicted numbers, of shape (rows,).

        `routed` is the result of `route`, if the caller has it. A row that has no model then gets the base rate.
        """
        routed = self.served(table) if routed is None else routed
        serving = self.predictor_of(routed)
        output = torch.tensor(self.base_output, dtype=torch.float64).repeat(len(table), 1)
        for at in np.unique(serving[serving >= 0]):
            rows = np.flatnonzero(serving == at)
            output[rows] = self.serving[at].predict(table if len(rows) == len(table) else table.take(rows))
        return self.scores_of(output)

    def scores_of(self, output: torch.Tensor) -> NDArray[np.float64]:
        """Turn a predictor's output into what `scores` returns."""
        if self.label.classes is None:
            return self.center + self.scale * output[:, 0].double().numpy()
        return self.label.task.probabilities(output).numpy()

    def decide(self, scores: NDArray[np.float64]) -> NDArray[Any]:
        """Turn `scores` into predictions, spelled as the label was."""
        return scores if self.label.classes is None else self.label.classes[scores.argmax(1)]

    def scored(self, source: Source, kept: Sequence[str] = ()) -> Iterator[Scored]:
        """Yield each chunk of a source with its `route` and `scores`, and then warn of what is unlike training.

        The chunks also hold the `kept` columns.
        """
        if source.skipped and not kept and source.skipped[0] < source.last_line:
            raise DataError(
                f"{source.name}:{source.skipped[0]}: this row is empty, and without it the predictions would not line "
                "up with the rows. Remove it, or copy a column to join them by, with --keep."
            )
        needed, input_checks = self.needed(source), dict[int, InputCheck]()
        for chunk in source.chunks(needed and [*needed, *kept]):
            routed = self.served(chunk)
            yield Scored(chunk, routed, self.scores(chunk, routed))
            serving = self.predictor_of(routed)
            for at in np.unique(serving).tolist() if source.rows >= LEAST_ROWS else ():
                if at not in input_checks:
                    input_checks[at] = InputCheck(self.serving[at].used, self.profiles[at])
                input_checks[at].add(chunk if (serving == at).all() else chunk.take(serving == at))
        for at, input_check in input_checks.items():
            owner = next(part.name for part in self.partitions if part.predictor == at)
            input_check.warn(source.name + (f", partition {owner}" if len(self.predictors) > 1 else ""))
        if source.skipped and not kept:
            warn(
                "empty-row",
                f"{source.name}:{source.skipped[0]}: the empty rows from here on get no prediction.",
                stacklevel=2,
            )

    def frames(self, source: Source, keep: Sequence[str] = (), best: Sequence[str] = ()) -> Iterator[pd.DataFrame]:
        """Predict a source chunk by chunk, in its order, after a copy of the columns to `keep`.

        ``probability`` is that of the `best` classes, or else of 1 or yes among two, or of the prediction among more.
        Unless one of two classes means yes, each also has a column of its own.
        """
        positive = self.label.positive
        wanted = sorted(set(self.label.places(best))) or ([] if positive is None else [positive])
        names, classes = np.array([part.name for part in self.partitions], dtype=object), self.label.classes
        kept = find_columns(source, list(dict.fromkeys(keep)), "--keep copies it")
        for chunk, routed, scores in self.scored(source, kept):
            columns: dict[str, Any] = {"prediction": self.decide(scores)}
            if classes is not None and (wanted or len(classes) > 2):
                columns["probability"] = scores[:, wanted].sum(1) if wanted else scores.max(1)
            columns["partition"] = names[routed]
            if classes is not None and positive is None:
                columns |= {f"probability_{value}": scores[:, at] for at, value in enumerate(classes)}
            if taken := [name for name in kept if name in columns]:
                raise DataError(f"--keep {listed(taken)}: the predictions have a column of that name. Rename yours.")
            yield pd.DataFrame({name: chunk.scalars(name).copied() for name in kept} | columns)

    def needed(self, source: Source) -> list[str] | None:
        """Name the source's columns to read. With several models, one that no row needs may lack its columns."""
        return (
            find_columns(source, self.columns, "the model reads it")
            if len(self.predictors) == 1 and self.columns
            else None
        )
