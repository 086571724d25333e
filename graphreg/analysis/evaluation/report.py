"""An evaluation as one HTML page that needs no network and runs no script."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

import numpy as np
from markupsafe import Markup
from numpy.typing import NDArray

from graphreg.analysis.evaluation.comparison import Evaluation
from graphreg.analysis.evaluation.standing import VersusPlain
from graphreg.files import StrPath
from graphreg.model.explanation import LEGEND, by_worth
from graphreg.model.summary import ColumnSummary, PartitionSummary
from graphreg.render.drawing.engine import INK
from graphreg.render.drawing.style import MUTED
from graphreg.render.pages import charts, write_page
from graphreg.render.pages.charts import STROKES, key, styled, svg
from graphreg.render.pages.fragments import FRAGMENTS
from graphreg.stats.metrics import LOWER_IS_BETTER

_HEADROOM = 4.0  # times graphreg's loss: plain training's may grow a hundredfold, which would flatten the crossing
_TITLES = {"plain": "before: plain training", "graphreg": "after: graphreg"}
_MOST_CHARTED = 12  # partitions, the largest first; the others get their objectives and tables
_MOST_CLASSES = 4


def stress_chart(standing: VersusPlain, metric: str) -> Markup:
    """Draw both losses against the size of shift, and mark the reach and the break-even."""
    sizes, pays = [point.size for point in standing.stress], standing.break_even
    curves = [[getattr(point, model) for point in standing.stress] for model in ("graphreg", "plain")]
    with styled(7.2, 3.1) as figure:
        axes = figure.subplots()
        for losses, (colour, dashes) in zip(curves, STROKES, strict=False):
            axes.plot(sizes, losses, color=colour, linestyle=(0, dashes))
        low = min(map(min, curves))
        high = min(max(map(max, curves)), _HEADROOM * max(*curves[0], standing.plain_loss))
        room = max(high - low, 0.05 * high)
        axes.set(xlim=(0, sizes[-1]), ylim=(max(0.0, low - 0.1 * room), low + 1.1 * room), ylabel=f"mean {metric}")
        axes.set(
            xlabel="size of a further shift, in multiples of those seen in training",
            xticks=range(0, int(sizes[-1]) + 1, 2),
        )
        marks = [(standing.reach, "reach", MUTED, 1.02)] if standing.reach <= sizes[-1] else []
        marks += [(pays, f"graphreg wins from {pays:.2g}", INK, 1.02 + 0.07 * len(marks))] if pays else []
        for size, words, colour, height in marks:
            axes.axvline(size, color=colour, linewidth=0.8, linestyle=":")
            side = "left" if size < 0.7 * sizes[-1] else "right"
            axes.text(size, height, f" {words} ", transform=axes.get_xaxis_transform(), color=colour, ha=side)
        return svg(figure) + key(["graphreg", "plain training"])


def write_report(evaluation: Evaluation, path: StrPath) -> None:
    """Write an evaluation as one self-contained page, to hand to a colleague.

    It holds the verdict and the warnings, plain training against graphreg in each environment and under a growing
    shift, and any compared graphs. For each partition it has the graph and objective, the fate of each column, the
    scores before and after, and the candidates that the fit chose among.
    """
    sizes = np.bincount(evaluation.partition, minlength=len(evaluation.partitions))
    order = np.argsort(-sizes, kind="stable").tolist()
    sections = [_section(evaluation, at, charted=rank < _MOST_CHARTED) for rank, at in enumerate(order)]
    calls = {**FRAGMENTS, "ruler": _ruler, "stress_chart": stress_chart}
    facts = {"lower_is_better": LOWER_IS_BETTER, "column_legend": LEGEND}
    write_page("analysis/evaluation/report.html", path, evaluation=evaluation, sections=sections, **calls, **facts)


def _ruler(values: Iterable[float | None], logarithmic: bool = False) -> Callable[[float], float]:
    """Return the place of a value, in percent, along a column that spans some values."""

    def scaled(value: float) -> float:
        return math.log(max(value, 1e-12)) if logarithmic else value

    known = [scaled(value) for value in values if value is not None] or [0.0]
    # A floor on the range keeps a trifling gap from filling the column.
    spread = max(max(known) - min(known), 0.1 * (1.0 if logarithmic else max(known))) or 1.0
    return lambda value: round(50 + 100 * (scaled(value) - (max(known) + min(known)) / 2) / spread, 1)


def _section(evaluation: Evaluation, at: int, charted: bool) -> dict[str, Any]:
    """Gather what the page says of one partition. Of its fits, the last that tried most candidates is shown open."""
    partition = evaluation.partitions[at]
    rows = [row for row in evaluation.by_both if row.partition == partition.name]
    fits = [(fold, fit) for fold in evaluation.folds for fit in fold.summary.partitions if fit.name == partition.name]
    searches = [(fold, fit) for fold, fit in reversed(fits) if fit.constraints and len(fit.trials) > 1]
    return {
        "partition": partition,
        "charted": charted,
        "rows": rows,
        "columns": _columns([fit for _, fit in fits]),
        "curves": _curves(evaluation, at) if rows and charted else None,
        "fits": fits,
        "search": max(searches, key=lambda pair: len(pair[1].trials), default=None),
    }


def _columns(fits: Sequence[PartitionSummary]) -> tuple[ColumnSummary, ...]:
    """Average each column's figures over some fits. Where its fates differ, count them."""
    found = defaultdict(list)
    for column in (column for fit in fits for column in fit.columns):
        found[column.name].append(column)

    def merged(own: list[ColumnSummary]) -> ColumnSummary:
        figures: dict[str, Any] = {}
        for name in ("worth", "plain_worth", "shift"):
            values = [value for column in own if (value := getattr(column, name)) is not None]
            figures[name] = fmean(values) if values else None
        fates = Counter(column.fate for column in own).most_common()
        usual = next(column for column in reversed(own) if column.fate == fates[0][0])
        counted = ", ".join(f"{fate} in {count}" for fate, count in fates) + f" of {len(own)} fits"
        return replace(usual, fate=counted if len(fates) > 1 else usual.fate, **figures)

    return by_worth(map(merged, found.values()))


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
