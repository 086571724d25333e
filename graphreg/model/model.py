"""A fitted model: one predictor for each partition, and the rule that sends a row to one."""

import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray

from graphreg.encoding import LabelEncoding
from graphreg.graph import CausalGraph
from graphreg.model.predictor import Predictor
from graphreg.model.profile import Profile
from graphreg.model.reserve import AdaptedPredictor, Adjustment, Reserve
from graphreg.model.summary import FitSummary
from graphreg.tables import Routing, Source, Table, find_columns


@dataclass(frozen=True)
class PartitionRecord:
    """A partition as a model holds it.

    Attributes
    ----------
    objectives : tuple of dict
        What was derived at the time of the fit.
    predictor : int or None
        An index into the model's predictors. None where no row could train one: the base rate is predicted.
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
    predictors, reserves : tuple of Predictor, tuple of Reserve
        The invariant predictors, which adapting never changes, and what each has set aside for it.
    adjustments : mapping
        What adapting found, by the predictor's index.
    profiles : tuple of Profile
        What each predictor's training looked like, for monitoring.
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
    reserves: tuple[Reserve, ...] = ()
    adjustments: Mapping[int, Adjustment] = field(default_factory=dict)
    profiles: tuple[Profile, ...] = ()

    @cached_property
    def serving(self) -> tuple[Predictor | AdaptedPredictor, ...]:
        """The modules that predict: each of `predictors`, or its adapted form."""
        return tuple(
            AdaptedPredictor(self.reserves[at], self.adjustments[at]) if at in self.adjustments else predictor
            for at, predictor in enumerate(self.predictors)
        )

    @property
    def columns(self) -> list[str]:
        """The columns that prediction reads."""
        inputs = (column for predictor in self.serving for column in predictor.used.columns)
        return list(dict.fromkeys([*inputs, *filter(None, [self.routing.by])]))

    def route(self, table: Table) -> NDArray[np.int64]:
        """Return each row's index into `partitions`."""
        home = {graph: at for at, part in enumerate(self.partitions) for graph in part.graphs}
        return np.array([home[graph] for graph in self.routing.graphs], dtype=np.int64)[self.routing.assign(table)]

    def predictor_of(self, routed: NDArray[np.int64]) -> NDArray[np.int64]:
        """Turn indices into `partitions` into indices into `predictors`, with -1 for a partition that has none."""
        return np.array([-1 if part.predictor is None else part.predictor for part in self.partitions])[routed]

    def scores(self, table: Table, routed: NDArray[np.int64] | None = None) -> NDArray[np.float64]:
        """Return each class's probability, of shape (rows, classes), or the predicted numbers, of shape (rows,).

        `routed` is the result of `route`, if the caller has it.
        """
        routed = self.route(table) if routed is None else routed
        serving = self.predictor_of(routed)
        output = torch.tensor(self.base_output, dtype=torch.float64).repeat(len(table), 1)
        for at in np.unique(serving):
            rows = np.flatnonzero(serving == at)
            if at >= 0:
                output[rows] = self.serving[at].predict(table if len(rows) == len(table) else table.take(rows))
            else:
                names = ", ".join(self.partitions[part].name for part in np.unique(routed[rows]))
                warnings.warn(f"{names} had no rows to train on, so its rows get the base rate.", stacklevel=3)
        return self.scores_of(output)

    def scores_of(self, output: torch.Tensor) -> NDArray[np.float64]:
        """Turn a predictor's output into what `scores` returns."""
        if self.label.classes is None:
            return self.center + self.scale * output[:, 0].double().numpy()
        return self.label.task.probabilities(output).numpy()

    def decide(self, scores: NDArray[np.float64]) -> NDArray[Any]:
        """Turn `scores` into predictions, spelled as the label was."""
        return scores if self.label.classes is None else self.label.classes[scores.argmax(1)]

    def frames(self, source: Source) -> Iterator[pd.DataFrame]:
        """Predict a source chunk by chunk, in its order.

        With two classes, ``probability`` is that of the second, such as 1 or yes. With more, it is that of the
        prediction, and each class has a column of its own.
        """
        names, classes = np.array([part.name for part in self.partitions], dtype=object), self.label.classes
        for chunk in source.chunks(self.needed(source)):
            scores = self.scores(chunk, routed := self.route(chunk))
            columns: dict[str, Any] = {"prediction": self.decide(scores)}
            if classes is not None:
                columns["probability"] = scores[:, 1] if len(classes) == 2 else scores.max(1)
            columns["partition"] = names[routed]
            if classes is not None and len(classes) > 2:
                columns |= {f"probability_{value}": scores[:, at] for at, value in enumerate(classes)}
            yield pd.DataFrame(columns)

    def needed(self, source: Source) -> list[str] | None:
        """Name the source's columns to read. With several models, one that no row needs may lack its columns."""
        return (
            find_columns(source, self.columns, "the model reads it")
            if len(self.predictors) == 1 and self.columns
            else None
        )
