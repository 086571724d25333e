"""A monitoring report as one HTML page."""

import math

from graphreg.analysis.monitoring.report import Change, MonitorReport
from graphreg.files import StrPath
from graphreg.render.pages import write_page

_MOST_ROWS, _MOST_LABELS = 15, 8  # of the chart
_SHADES = {"nothing": "#d5dae0", "adapt": "#9fd0f0", "retrain": "#f7d57e", "mend the feed": "#f0a078"}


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
