"""The report's charts, as inline SVG. Users' names stand in HTML keys beside them, where they can wrap."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from html import escape
from io import StringIO

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter
from matplotlib.transforms import Bbox
from numpy.typing import NDArray

from graphreg.drawing.engine import INK
from graphreg.drawing.fonts import FONTS
from graphreg.drawing.style import MUTED, RULE
from graphreg.training.summary import TrialSummary

# Okabe and Ito's colours, each with a dash pattern, so that neither has to tell lines apart alone.
STROKES = (
    ("#0072b2", ()),
    ("#d55e00", (4, 1.5)),
    ("#009e73", (1, 1)),
    ("#cc79a7", (4, 1, 1, 1)),
    ("#e69f00", ()),
    ("#56b4e9", (4, 1.5)),
    ("#1f2933", (1, 1)),
    ("#9aa5b1", (4, 1, 1, 1)),
)
_LINE = 1.8
_SIDES = (((0, 11), "center"), ((0, -17), "center"), ((10, -3), "left"), ((-10, -3), "right"))
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "graphreg",
    "font.size": 9.5,
    "font.sans-serif": FONTS.split(","),
    "text.color": INK,
    "axes.edgecolor": RULE,
    "axes.labelcolor": MUTED,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10.5,
    "axes.formatter.useoffset": False,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "lines.linewidth": _LINE,
}


@contextmanager
def _chart(width: float, height: float) -> Iterator[tuple[Figure, StringIO]]:
    """Yield a figure in the report's style, whatever the user's own, and the buffer that will hold its SVG."""
    with matplotlib.style.context(["default", _STYLE]):
        figure, svg = Figure((width, height), layout="constrained"), StringIO()
        yield figure, svg
        figure.savefig(svg, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))


def _inline(svg: StringIO) -> str:
    return re.sub(r'\A.*?(?=<svg)|(?<=<g) id="[^"]*"', "", svg.getvalue(), flags=re.S)


def key(names: Sequence[str]) -> str:
    """Return the legend of lines that are drawn with the first strokes."""
    entries = (
        f'<span><svg width="30" height="8"><path d="M0 4H30" stroke="{colour}" stroke-width="2.4" '
        f'stroke-dasharray="{" ".join(f"{2.4 * part:g}" for part in dashes) or "none"}"/></svg>{escape(name)}</span>'
        for name, (colour, dashes) in zip(names, STROKES, strict=False)
    )
    return f'<div class="key">{"".join(entries)}</div>'


def distributions(
    scores: Mapping[str, NDArray[np.float64]], groups: Sequence[NDArray[np.bool_]], span: tuple[float, float]
) -> str:
    """Draw a panel per model, with a histogram of the scores of each group of rows. The tails join the end bins."""
    sizes = [int(rows.sum()) for rows in groups]
    edges = np.linspace(*span, int(np.clip(np.sqrt(max(sizes)), 8, 30)) + 1)
    with _chart(9.6, 2.2) as (figure, svg):
        panels = figure.subplots(1, len(scores), sharex=True, sharey=True)
        for axes, (title, values) in zip(panels, scores.items(), strict=True):
            for rows, size, (colour, dashes) in zip(groups, sizes, STROKES, strict=False):
                if size:
                    shares = np.histogram(np.clip(values[rows], *span), edges)[0] / size
                    axes.stairs(shares, edges, color=colour, alpha=0.08, fill=True)
                    axes.stairs(shares, edges, color=colour, linestyle=(0, dashes), linewidth=_LINE)
            axes.set_title(title)
            axes.yaxis.set_major_formatter(FuncFormatter(_percent))
        panels[0].set_ylabel("share of rows")
    return _inline(svg)


def trade_off(trials: Sequence[TrialSummary], metric: str) -> str:
    """Draw each candidate's score against its dependence, with a line along the weights of each kind of model."""
    families = defaultdict(list)
    for trial in sorted(trials, key=lambda trial: trial.weight):
        families[trial.model + ", shifts projected out" * ("projection" in trial.method)].append(trial)
    with _chart(7.2, 3.1) as (figure, svg):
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
        axes.xaxis.set_major_formatter(FuncFormatter(_percent))
        _label_weights(figure, axes, trials)
    return _inline(svg) + key(list(families))


def _percent(share: float, _position: int | None) -> str:
    return f"{round(100 * share, 6):g}%" if share >= 0 else ""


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
