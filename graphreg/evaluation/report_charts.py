"""The report's chart of the candidates that a fit chose among."""

from collections import defaultdict
from collections.abc import Sequence

from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.transforms import Bbox

from graphreg.drawing.engine import INK
from graphreg.model.summary import TrialSummary
from graphreg.pages.charts import STROKES, key, percent, styled, svg

_SIDES = (((0, 11), "center"), ((0, -17), "center"), ((10, -3), "left"), ((-10, -3), "right"))


def trade_off(trials: Sequence[TrialSummary], metric: str) -> Markup:
    """Draw each candidate's score against its dependence, with a line along the weights of each kind of model."""
    families = defaultdict(list)
    for trial in sorted(trials, key=lambda trial: trial.weight):
        families[trial.model + ", shifts projected out" * ("projection" in trial.method)].append(trial)
    with styled(7.2, 3.1) as figure:
        axes = figure.subplots()
        for family, (colour, dashes) in zip(families.values(), STROKES, strict=False):
            dependences, scores = zip(*map(_place, family), strict=True)
            layer = 2 + any(trial.chosen for trial in family)
            axes.plot(dependences, scores, marker="o", markersize=5, color=colour, linestyle=(0, dashes), zorder=layer)
        for trial in trials:
            if trial.chosen:
                axes.plot(*_place(trial), marker="o", markersize=13, fillstyle="none", color=INK)
        axes.margins(0.14, 0.22)
        axes.set(xlabel="dependence on the environment", ylabel=f"held-out {metric}")
        axes.xaxis.set_major_formatter(percent)
        _label_weights(figure, axes, trials)
        return svg(figure) + key(list(families))


def _place(trial: TrialSummary) -> tuple[float, float]:
    return trial.dependence, trial.score


def _label_weights(figure: Figure, axes: Axes, trials: Sequence[TrialSummary]) -> None:
    """Write each weight on a free side of its point. Where none is free, the table has it."""
    figure.draw_without_rendering()
    taken = [Bbox([point - 5, point + 5]) for point in axes.transData.transform([_place(trial) for trial in trials])]
    lines = [axes.transData.transform_path(line.get_path()) for line in axes.lines]
    for trial in sorted(trials, key=lambda trial: not trial.chosen):
        words = "projected" if trial.method == "projection" else f"λ = {trial.weight:g}"
        words += ", chosen" * trial.chosen
        for offset, side in _SIDES:
            label = axes.annotate(words, _place(trial), offset, textcoords="offset points", ha=side, size=8.5)
            label.set_in_layout(False)
            extent = label.get_window_extent().padded(2)
            crossed = any(line.intersects_bbox(extent, filled=False) for line in lines)
            if not (crossed or extent.count_overlaps(taken) or extent.x0 < axes.bbox.x0 or extent.x1 > axes.bbox.x1):
                taken.append(extent)
                break
            label.remove()
