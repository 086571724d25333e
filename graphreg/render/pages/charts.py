"""Charts as inline SVG. Users' names stand in HTML keys beside them, where they can wrap."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from io import StringIO

import matplotlib.style
import numpy as np
from markupsafe import Markup, escape
from matplotlib.figure import Figure
from numpy.typing import NDArray

from graphreg.render.drawing.engine import FONTS, INK
from graphreg.render.drawing.style import MUTED, RULE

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
def styled(width: float, height: float) -> Iterator[Figure]:
    """Yield a figure in the pages' style, whatever the user's own. Call `svg` within the block."""
    with matplotlib.style.context(["default", _STYLE]):
        yield Figure((width, height), layout="constrained")


def svg(figure: Figure) -> Markup:
    """Return a figure as SVG that can stand in a page beside others."""
    figure.savefig(text := StringIO(), format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
    return Markup(re.sub(r'\A.*?(?=<svg)|(?<=<g) id="[^"]*"', "", text.getvalue(), flags=re.S))


def key(names: Sequence[str]) -> Markup:
    """Return the legend of lines that are drawn with the first strokes."""
    entries = (
        f'<span><svg width="30" height="8"><path d="M0 4H30" stroke="{colour}" stroke-width="2.4" '
        f'stroke-dasharray="{" ".join(f"{2.4 * part:g}" for part in dashes) or "none"}"/></svg>{escape(name)}</span>'
        for name, (colour, dashes) in zip(names, STROKES, strict=False)
    )
    return Markup(f'<div class="key">{"".join(entries)}</div>')


def distributions(
    scores: Mapping[str, NDArray[np.float64]], groups: Sequence[NDArray[np.bool_]], span: tuple[float, float]
) -> Markup:
    """Draw a panel per model, with a histogram of the scores of each group of rows. The tails join the end bins."""
    sizes = [int(rows.sum()) for rows in groups]
    edges = np.linspace(*span, int(np.clip(np.sqrt(max(sizes)), 8, 30)) + 1)
    with styled(9.6, 2.2) as figure:
        panels = figure.subplots(1, len(scores), sharex=True, sharey=True)
        for axes, (title, values) in zip(panels, scores.items(), strict=True):
            for rows, size, (colour, dashes) in zip(groups, sizes, STROKES, strict=False):
                if size:
                    shares = np.histogram(np.clip(values[rows], *span), edges)[0] / size
                    axes.stairs(shares, edges, color=colour, alpha=0.08, fill=True)
                    axes.stairs(shares, edges, color=colour, linestyle=(0, dashes), linewidth=_LINE)
            axes.set_title(title)
            axes.yaxis.set_major_formatter(percent)
        panels[0].set_ylabel("share of rows")
        return svg(figure)


def percent(share: float, _position: float | None) -> str:
    """Label a tick with its share."""
    return f"{round(100 * share, 6):g}%" if share >= 0 else ""
