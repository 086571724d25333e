"""What monitoring found, as text, as JSON and as a page."""

import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

from graphreg.data.tables.spelling import listed
from graphreg.files import StrPath
from graphreg.render.pages import write_page

BASE_RATE, PREDICTIONS, LABELS = "(base rate)", "(predictions)", "(labels)"
#: Each kind of change with what it calls for, if it matters. The first that applies must be done first.
ACTIONS = {
    "broken": "mend the feed",
    "against the graph": "retrain",
    "beyond reach": "retrain",
    "adaptable": "adapt",
    "drifted": "adapt",
    "worse": "retrain",
    "withstood": "nothing",
}
_HOW = {
    "broken": "Put {} right where the rows come from, and monitor again. Do not adapt to these rows.",
    "against the graph": "The graph rules out the move of {}. Label some new rows, check the graph, and fit again.",
    "beyond reach": "The move of {} is beyond the model's reach. Label some new rows, and fit again with them.",
    "adaptable": "Adapt the model to these rows, for the change in {}. They need no labels.",
    "drifted": "The base rate has drifted, as the graph says that it does. Adapt the model with these labels.",
    "worse": "The model does worse on these labels. If they are right, adapt or fit again with them.",
}
_MOST_HARMLESS = 8  # lines of text; the JSON and the page have all
_MOST_ROWS, _MOST_LABELS = 15, 8  # of the chart
_SHADES = {"nothing": "#d5dae0", "adapt": "#9fd0f0", "retrain": "#f7d57e", "mend the feed": "#f0a078"}


@dataclass(frozen=True)
class Change:
    """Something that is unlike every training environment.

    Attributes
    ----------
    name : str
        A column, a direction that the fit projected out, "(predictions)", "(base rate)" or "(labels)".
    kind : {"broken", "against the graph", "beyond reach", "adaptable", "drifted", "worse", "withstood"}
    what, why : str
        What happened, and why it matters or does not.
    size, in_training : float or None
        The move in deviations, and the largest of a training environment.
    worth, effect : float or None
        As shares of a constant's loss: the column's worth to the model, and the estimated cost of the change.
    """

    name: str
    kind: str
    what: str
    matters: bool
    why: str
    size: float | None = None
    in_training: float | None = None
    worth: float | None = None
    effect: float | None = None
    partition: str = ""

    @property
    def action(self) -> str:
        return ACTIONS[self.kind] if self.matters else "nothing"

    @property
    def title(self) -> str:
        """Its name, with its partition if the model has several."""
        return self.name + (f" in {self.partition}" if self.partition else "")

    @property
    def figures(self) -> str:
        """Its size and its cost, in words."""
        moved = f"moved {self.size:.2f}, in training {self.in_training:.2f}" if self.size is not None else ""
        costs = f"costs about {self.effect:.1%}" if self.effect is not None and self.effect < 1 else ""
        return "; ".join(filter(None, [moved, costs or ("costs more than the model gains" if self.effect else "")]))


Findings = tuple[list[Change], list[str]]  # the changes, and some notes


@dataclass(frozen=True)
class Batch:
    """The findings on all the rows, or on one period's.

    Attributes
    ----------
    period : str or None
    rows, judged : int
        Its rows, and how many of them were drawn to be compared.
    changes : tuple of Change
        The gravest first.
    """

    period: str | None
    rows: int
    judged: int
    changes: tuple[Change, ...]
    notes: tuple[str, ...]

    @property
    def deciding(self) -> list[Change]:
        """The changes of the gravest kind that matters."""
        grave = [change for change in self.changes if change.matters]
        return [change for change in grave if change.kind == grave[0].kind]

    @property
    def action(self) -> str:
        return self.deciding[0].action if self.deciding else "nothing"

    @property
    def culprits(self) -> str:
        """The names of the deciding changes. The predictions are named only if no column is to blame."""
        names = dict.fromkeys(change.name for change in self.deciding)
        return listed([name for name in names if name != PREDICTIONS] or names)

    @property
    def advice(self) -> str:
        """The action in a sentence."""
        if self.deciding:
            return _HOW[self.deciding[0].kind].format(self.culprits)
        return "The model withstands what moved." if self.changes else "No move beyond training's stands out."


@dataclass(frozen=True, repr=False)
class MonitorReport:
    """What moved, whether it matters, and what to do.

    Attributes
    ----------
    by : str or None
        The column of periods.
    batches : tuple of Batch
        One for each period, in time order; without periods, one in all.
    """

    source: str
    by: str | None
    batches: tuple[Batch, ...]

    @property
    def latest(self) -> Batch:
        return self.batches[-1]

    @property
    def action(self) -> str:
        """One of "nothing", "adapt", "retrain" and "mend the feed". With periods, it is that of the latest."""
        return self.latest.action

    @property
    def changes(self) -> tuple[Change, ...]:
        """What moved, the gravest first. With periods, in the latest."""
        return self.latest.changes

    def to_dict(self) -> dict[str, Any]:
        """Return the report as plain JSON values. The keys of the latest batch stand at the top."""
        batches = [
            asdict(batch)
            | {"changes": list(map(asdict, batch.changes)), "notes": list(batch.notes)}
            | {"action": batch.action, "advice": batch.advice}
            for batch in self.batches
        ]
        return {"source": self.source, "by": self.by, **batches[-1], "periods": batches if self.by else []}

    def _lines(self) -> Iterator[str]:
        latest = self.latest
        if self.by:
            width = max(len(str(batch.period)) for batch in self.batches)
            yield f"{self.source}, by {self.by}"
            for batch in self.batches:
                yield f"  {batch.period:{width}} {batch.rows:>9,} rows  {batch.action:13}  {batch.culprits}".rstrip()
            yield ""
        drawn = f", of which {latest.judged:,} were drawn to compare" if latest.judged < latest.rows else ""
        yield f"{f'The latest, {latest.period}' if self.by else self.source}: {latest.rows:,} rows{drawn}"
        grave = sum(change.matters for change in latest.changes)
        for change in latest.changes[: grave + _MOST_HARMLESS]:
            yield f"  {change.kind:17}  {change.title}: {change.what.removesuffix('.')}"
            figures = f" ({change.figures})" if change.figures else ""
            yield f"  {'':17}  {'matters' if change.matters else 'harmless'}: {change.why}{figures}"
        if (more := len(latest.changes) - grave - _MOST_HARMLESS) > 0:
            yield f"  and {more} more that do not matter"
        yield from (f"  {'note':17}  {note}" for note in latest.notes)
        yield from (latest.advice, f"What to do: {self.action}")

    def __repr__(self) -> str:
        return "\n".join(self._lines())


def write_monitor_page(report: MonitorReport, path: StrPath) -> None:
    """Write the action, the changes behind it, and with periods a chart of their course."""
    step = math.ceil(len(report.batches) / _MOST_LABELS)
    write_page("analysis/monitoring/page.html", path, report=report, course=_course(report), step=step, shades=_SHADES)


def _course(report: MonitorReport) -> dict[str, list[Change | None]]:
    """Give each name its gravest change in each period. Those that matter most often come first."""
    course: dict[str, list[Change | None]] = {}
    for at, batch in enumerate(report.batches):
        for change in reversed(batch.changes):
            course.setdefault(change.title, [None] * len(report.batches))[at] = change
    names = sorted(course, key=lambda name: -sum(change.matters for change in course[name] if change))
    return {name: course[name] for name in names[:_MOST_ROWS]}
