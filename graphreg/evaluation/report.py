"""An evaluation as one HTML page that needs no network and runs no script."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphreg.evaluation.comparison import Comparison, Evaluation
from graphreg.evaluation.metrics import LOWER_IS_BETTER
from graphreg.evaluation.report_charts import trade_off
from graphreg.files import StrPath
from graphreg.model.metrics import Metrics
from graphreg.pages import charts, write_page
from graphreg.pages.fragments import FRAGMENTS

_TITLES = {"plain": "before: plain training", "graphreg": "after: graphreg"}
_MOST_CHARTED = 12  # partitions, the largest first; the others get their objectives and tables
_MOST_CLASSES = 4


def write_report(evaluation: Evaluation, path: StrPath) -> None:
    """Write an evaluation as one self-contained page, to hand to a colleague.

    It holds the verdict and the warnings, plain training against graphreg in each environment, and for each partition
    its graph and objective, the scores before and after, and the candidates that the fit chose among.
    """
    sizes = np.bincount(evaluation.partition, minlength=len(evaluation.partitions))
    order = np.argsort(-sizes, kind="stable").tolist()
    sections = [_section(evaluation, at, charted=rank < _MOST_CHARTED) for rank, at in enumerate(order)]
    calls = {**FRAGMENTS, "ruler": _ruler, "trade_off": trade_off, "lower_is_better": LOWER_IS_BETTER}
    write_page("evaluation/report.html", path, evaluation=evaluation, sections=sections, **calls)


def _ruler(rows: Sequence[Comparison], metric: str) -> Callable[[Metrics], float]:
    """Return the place of a model's metric, in percent, along a column that spans those of all rows."""
    values = [value for row in rows for value in (row.plain[metric], row.graphreg[metric]) if value is not None]
    # A floor on the range keeps a trifling gap from filling the column.
    middle, spread = (max(values) + min(values)) / 2, max(max(values) - min(values), 0.1 * max(values)) or 1.0
    return lambda model: round(50 + 100 * ((model[metric] or 0.0) - middle) / spread, 1)


def _section(evaluation: Evaluation, at: int, charted: bool) -> dict[str, Any]:
    """Gather what the page says of one partition. Of its fits, the one that tried most candidates is shown open."""
    partition = evaluation.partitions[at]
    rows = [row for row in evaluation.by_both if row.partition == partition.name]
    fits = [(fold, fit) for fold in evaluation.folds for fit in fold.summary.partitions if fit.name == partition.name]
    searches = [(fold, fit) for fold, fit in fits if fit.constraints and len(fit.trials) > 1]
    search = max(searches, key=lambda pair: len(pair[1].trials), default=None)
    curves = _curves(evaluation, at) if rows and charted else None
    return {"partition": partition, "charted": charted, "rows": rows, "curves": curves, "fits": fits, "search": search}


def _curves(evaluation: Evaluation, at: int) -> dict[str, Any]:
    """Chart a partition's scores in each environment, within each label where the constraint is conditional."""
    rows, classes = evaluation.partition == at, evaluation.classes
    environment, truth = evaluation.environment[rows], evaluation.truth[rows]
    scores = {title: _one_score(evaluation.scores[model][rows]) for model, title in _TITLES.items()}
    present, counts = np.unique(environment, return_counts=True)
    shown = np.sort(present[np.argsort(-counts, kind="stable")[: len(charts.STROKES)]])

    objectives = evaluation.partitions[at].distinct_objectives
    conditional = any(
        objective.invariance == "conditional" or any(objective.label in each.given for each in objective.constraints)
        for objective in objectives
    )
    strata = {"all rows": np.ones(len(truth), dtype=bool)}
    if classes is None:
        low, high = np.quantile(np.concatenate(list(scores.values())), [0.005, 0.995])
        what, span = "predicted value", (low, high) if low < high else (low - 0.5, high + 0.5)
    else:
        what = f"predicted probability of {classes[1]}" if len(classes) == 2 else "probability of the predicted class"
        span = 0.0, 1.0
        if conditional:
            commonest = np.argsort(-np.bincount(truth), kind="stable")[:_MOST_CLASSES]
            strata = {
                f"rows whose label is {classes[code]}": truth == code for code in np.intersect1d(commonest, truth)
            }

    groups = {title: [stratum & (environment == code) for code in shown] for title, stratum in strata.items()}
    return {
        "what": what,
        "constrained": all(each.invariance for each in objectives) and (classes is not None or not conditional),
        "captioned": conditional,
        "shown": len(shown),
        "key": charts.key([evaluation.environment_names[code] for code in shown]),
        "charts": {title: charts.distributions(scores, group, span) for title, group in groups.items()},
    }


def _one_score(scores: NDArray[np.float64]) -> NDArray[np.float64]:
    if scores.ndim == 1:
        return scores
    return scores[:, 1] if scores.shape[1] == 2 else np.asarray(scores.max(1))
