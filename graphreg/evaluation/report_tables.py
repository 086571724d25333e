"""The report's tables."""

from collections.abc import Iterable, Sequence
from html import escape

from graphreg.evaluation.comparison import Comparison
from graphreg.evaluation.metrics import LOWER_IS_BETTER, Metrics
from graphreg.training.summary import TrialSummary

_METRIC_NAMES = {"log_loss": "log loss", "auc": "AUC", "rmse": "RMSE", "mae": "MAE", "r2": "R²"}


def metric_name(metric: str) -> str:
    """Spell a metric for a reader."""
    return _METRIC_NAMES.get(metric, metric)


def _row(cells: Iterable[str], tag: str = "td", kind: str = "") -> str:
    opening = f'<tr class="{kind}">' if kind else "<tr>"
    return f"{opening}{''.join(f'<{tag}>{cell}</{tag}>' for cell in cells)}</tr>"


def _table(rows: Iterable[str]) -> str:
    return f'<div class="scroll"><table>{"".join(rows)}</table></div>'


def comparisons(rows: Sequence[Comparison], totals: dict[str, dict[str, Metrics]], headline: str) -> str:
    """Set the two models side by side in each environment, and then in each of `totals`."""
    metrics = [headline, *(metric for metric in rows[0].plain if metric != headline)]
    values = [value for row in rows for value in (row.plain[headline], row.graphreg[headline]) if value is not None]
    # A floor on the range keeps a trifling gap from filling the column.
    middle, spread = (max(values) + min(values)) / 2, max(max(values) - min(values), 0.1 * max(values)) or 1.0

    def line(title: str, count: str, plain: Metrics, ours: Metrics, kind: str = "") -> str:
        before, after = (50 + 100 * ((model[headline] or 0.0) - middle) / spread for model in (plain, ours))
        gap = (
            f'<span class="gap"><i class="span" style="left: {min(before, after):.1f}%; '
            f'width: {abs(after - before):.1f}%"></i><i class="plain" style="left: {before:.1f}%"></i>'
            f'<i class="graphreg" style="left: {after:.1f}%"></i></span>'
        )
        figures = (cell for metric in metrics for cell in _pair(plain[metric], ours[metric], metric))
        return _row([escape(title), count, gap, *figures], kind=kind)

    groups = "".join(f'<th colspan="2">{metric_name(metric)}</th>' for metric in metrics)
    marks = f'{metric_name(headline)}: ○&#160;plain <span style="color: var(--ours)">●</span>&#160;graphreg'
    return _table(
        [
            f'<tr><th colspan="3"></th>{groups}</tr>',
            _row(
                ["environment", "rows", f'<span class="marks">{marks}</span>', *["plain", "graphreg"] * len(metrics)],
                "th",
            ),
            *(line(str(row.environment), f"{row.rows:,}", row.plain, row.graphreg) for row in rows),
            *(line(title, "", total["plain"], total["graphreg"], "total") for title, total in totals.items()),
        ]
    )


def _pair(plain: float | None, ours: float | None, metric: str) -> tuple[str, str]:
    if plain is None or ours is None:
        return "–", "–"
    lost = round(ours, 3) > round(plain, 3) if metric in LOWER_IS_BETTER else round(ours, 3) < round(plain, 3)
    return f"{plain:.3f}", f'<span class="lost">▾&#160;{ours:.3f}</span>' if lost else f"{ours:.3f}"


def candidates(trials: Sequence[TrialSummary], metric: str) -> str:
    """List every model that a fit tried."""

    def line(trial: TrialSummary) -> str:
        remarks = ["chosen"] * trial.chosen + ["no better than a constant"] * trial.collapsed
        title = escape(trial.model) + f" ({', '.join(remarks)})" * bool(remarks)
        figures = f"{trial.weight:g} {trial.score:.3f} {trial.loss:.3f} {trial.dependence:.2%} {trial.p_value:.3f}"
        return _row([title, escape(trial.method), *figures.split()], kind="chosen" * trial.chosen)

    titles = ["model", "constraint met by", "weight λ", metric_name(metric), "loss", "dependence", "p"]
    return _table([_row(titles, "th"), *map(line, trials)])
