"""The report's stress curve."""

from markupsafe import Markup

from graphreg.analysis.evaluation.versus_plain import VersusPlain
from graphreg.render.drawing.engine import INK
from graphreg.render.drawing.style import MUTED
from graphreg.render.pages.charts import STROKES, key, styled, svg

_HEADROOM = 4.0  # times graphreg's loss: plain training's may grow a hundredfold, which would flatten the crossing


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
