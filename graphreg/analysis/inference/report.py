"""Which graph each user holds, as far as their rows tell."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from graphreg.data.tables import write_table
from graphreg.files import StrPath
from graphreg.graph import CausalGraph


@dataclass(frozen=True)
class Indistinguishable:
    """Two candidates that the table cannot tell apart.

    Attributes
    ----------
    graphs : tuple of str
    markov_equivalent : bool
        Whether they imply the same independences among the columns. If not, they differ only through latents or
        selection, in a way that the mixture does not model.
    intervention : str or None
        The node to set at random, if that would separate them.
    explanation : str
    """

    graphs: tuple[str, str]
    markov_equivalent: bool
    intervention: str | None
    explanation: str


@dataclass(frozen=True, eq=False)
class InferenceReport:
    """The result of `infer_graphs`.

    Attributes
    ----------
    graphs : tuple of str
        The candidates.
    assignments : dict of str to str
        Each user's graph, empty where the evidence is too little. It serves as ``users=`` for fitting.
    probabilities : ndarray of shape (users, graphs)
        Candidates that cannot be told apart share theirs equally.
    rows : ndarray of shape (users,)
        How many of each user's rows counted.
    indistinguishable : tuple of Indistinguishable
    notes : tuple of str
    differ : bool
        Whether held-out rows show that the users hold different graphs.
    undecided : CausalGraph or None
        The unsure graph that covers every candidate which the users without a graph may hold.
    """

    graphs: tuple[str, ...]
    assignments: dict[str, str]
    probabilities: NDArray[np.float64]
    rows: NDArray[np.int64]
    min_probability: float
    min_rows: int
    indistinguishable: tuple[Indistinguishable, ...] = ()
    notes: tuple[str, ...] = ()
    differ: bool = True
    undecided: CausalGraph | None = None

    def to_frame(self) -> pd.DataFrame:
        """Return the users table: ``user``, ``graph``, the highest ``probability``, and then each candidate's."""
        columns = {
            "user": list(self.assignments),
            "graph": list(self.assignments.values()),
            "probability": self.probabilities.max(axis=1),
        }
        each = {f"probability_{name}": column for name, column in zip(self.graphs, self.probabilities.T, strict=True)}
        return pd.DataFrame(columns | each)

    def save(self, path: StrPath) -> None:
        """Write the users table as CSV or Parquet, in the form that ``fit --users`` reads."""
        write_table(self.to_frame().round(6), path)

    def to_dict(self) -> dict[str, Any]:
        """Return the report as plain JSON values."""
        counts = Counter(self.assignments.values())
        shares = zip(self.graphs, self.probabilities.mean(axis=0).tolist(), strict=True)
        users = zip(self.assignments.items(), self.probabilities.tolist(), self.rows.tolist(), strict=True)
        return {
            "graphs": {name: {"users": counts[name], "share": share} for name, share in shares},
            "differ": self.differ,
            "unassigned": counts[""],
            "min_probability": self.min_probability,
            "min_rows": self.min_rows,
            "indistinguishable": [vars(pair) | {"graphs": list(pair.graphs)} for pair in self.indistinguishable],
            "notes": list(self.notes),
            "users": [
                {
                    "user": user,
                    "graph": graph or None,
                    "probability": max(chances),
                    "probabilities": dict(zip(self.graphs, chances, strict=True)),
                    "rows": rows,
                }
                for (user, graph), chances, rows in users
            ],
        }

    def __str__(self) -> str:
        counts, total = Counter(self.assignments.values()), len(self.assignments)
        width = max(map(len, (*self.graphs, "no graph")))
        lines = [f"{total - counts['']:,} of {total:,} users get a graph."]
        lines += [f"  {name:<{width}}  {counts[name]:>7,}" for name in self.graphs]
        if counts[""]:
            lines.append(
                f"  {'no graph':<{width}}  {counts['']:>7,}  fewer than {self.min_rows} rows, or no candidate is left "
                f"with probability {self.min_probability:g}; `fit --default-graph NAME` serves them"
            )
        told = [*(pair.explanation for pair in self.indistinguishable), *self.notes]
        return "\n".join([*lines, "", *told] if told else lines)
