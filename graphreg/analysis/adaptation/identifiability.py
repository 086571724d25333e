"""What the graphs behind one predictor allow it to learn from unlabelled rows, in terms of columns."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from graphreg.data.tables import as_table, bind_optional
from graphreg.model.model import Model
from graphreg.objective import Objective, derive


@dataclass(frozen=True)
class Identifiability:
    """What all of a predictor's graphs agree on.

    Attributes
    ----------
    base_rate : bool
        Whether a new base rate alone can correct the invariant model.
    carries : {"posterior", "likelihood"} or None
        What carries over: the label's distribution given the anchor, the anchor's given the label, or neither.
    judged, relearned : frozenset of str
        The columns whose tie can be compared with training's, and those of them that can be relearned.
    reasons : tuple of str
    intercept : bool
        Whether the label drifts, and unlabelled rows give the new intercept.
    """

    base_rate: bool = False
    carries: str | None = None
    judged: frozenset[str] = frozenset()
    relearned: frozenset[str] = frozenset()
    reasons: tuple[str, ...] = ()
    intercept: bool = False

    @classmethod
    def of(cls, model: Model, predictor: int) -> Self:
        """Read the graphs of the partitions that a predictor serves."""
        if model.settings.get("constraint") or not model.settings.get("reach", 1):
            return cls(reasons=("The model was not trained on its graph's objective, so only labels can adapt it.",))
        graphs = {
            model.graphs[name] for part in model.partitions if part.predictor == predictor for name in part.graphs
        }
        objectives, columns = list(map(derive, graphs)), model.adaptation_states[predictor].layout.encoding.columns
        carries = {objective.adaptation.carries for objective in objectives}

        def agreed(nodes: Iterable[tuple[Objective, Iterable[str]]]) -> frozenset[str]:
            return frozenset.intersection(*(_columns(objective, own, columns) for objective, own in nodes))

        anchors = {_columns(objective, objective.adaptation.anchor, columns) for objective in objectives}
        return cls(
            all(objective.adaptation.base_rate for objective in objectives),
            carries.pop() if len(carries) == len(anchors) == 1 else None,
            agreed((each, {*each.adaptation.relearn, *_traces(each)}) for each in objectives),
            agreed((each, each.adaptation.relearn) for each in objectives),
            tuple(sorted({reason for objective in objectives for reason in objective.adaptation.reasons})),
            all(objective.adaptation.intercept == "unlabelled" for objective in objectives),
        )


def _traces(objective: Objective) -> set[str]:
    """Return the features that the label causes. Whatever else causes them, their tie to it can be seen to hold."""
    return {child for parent, child in objective.graph.edges if parent == objective.label} & set(
        objective.graph.features
    )


def _columns(objective: Objective, nodes: Iterable[str], columns: tuple[str, ...]) -> frozenset[str]:
    table = as_table(dict.fromkeys(columns, ()))
    return frozenset(column for node in nodes for column in bind_optional(objective.graph, table, node))
