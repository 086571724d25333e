"""The table beside the editor: its columns, and the slow work on it, which runs while the user goes on drawing."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from threading import Lock, Thread
from typing import TYPE_CHECKING, Any

from graphreg.editor.views import Json
from graphreg.errors import GraphregError
from graphreg.graph import CausalGraph
from graphreg.graph.formats import parse_graph
from graphreg.graph.nodes import pattern

if TYPE_CHECKING:  # importing it loads pandas, which the page opens without
    from graphreg.data.tables import ReadOptions

Progress = Callable[[str, int, int], None]


class _Cancelled(Exception):
    """Ends a job at its next step."""


@dataclass
class Job:
    """A check or a proposal, with how far it has come."""

    task: str
    done: int = 0
    total: int = 0
    running: bool = True
    error: str = ""
    result: Json = field(default_factory=dict)

    def progress(self, task: str, done: int, total: int) -> None:
        """Note a step, or stop the work if it was cancelled."""
        if not self.running:
            raise _Cancelled
        self.task, self.done, self.total = task, done, total


class Table:
    """A table that is read when it is first needed. Its jobs run one at a time."""

    def __init__(self, data: Any, options: "ReadOptions | None") -> None:
        self._data, self._options, self._turn = data, options, Lock()
        self.job = Job("", running=False)

    def describe(self) -> None:
        """Start to read the table's name, size and columns."""

        def work(progress: Progress) -> Json:
            from graphreg.data.tables import open_source

            source = open_source(self._data, options=self._options)
            columns = [[name, pattern(name)] for name in source.columns]
            return {"table": {"name": Path(source.name).name, "rows": source.rows, "columns": columns}}

        self._start("Reading the table", work)

    def check(self, graph: CausalGraph) -> None:
        """Start to test a graph."""

        def work(progress: Progress) -> Json:
            from graphreg.analysis.checking.check import check

            report = check(graph, self._data, options=self._options, progress=progress)
            violations = []
            for test in report.violations:
                claim, missing = test.claim, test.missing_edge
                edge = missing and parse_graph(json.dumps({"edges": [missing.edge]}, ensure_ascii=False)).all_edges[0]
                found = {"text": str(claim), "effect": test.dependence and test.dependence.effect, "edge": edge}
                violations.append(found | {"nodes": [claim.node, *claim.others], "change": missing and missing.change})
            headline = str(report).partition("\n")[0]
            return {"check": {"headline": headline, "violations": violations, "notes": list(report.narrowing.lines())}}

        self._start("Checking the graph", work)

    def propose(self, environment: str, label: str, name: str) -> None:
        """Start to propose a graph, as `graphreg init` does."""

        def work(progress: Progress) -> Json:
            from graphreg.analysis.proposal.propose import propose_graph

            graph = propose_graph(
                self._data, environment=environment, label=label, name=name, read_options=self._options
            )
            return {"proposal": f"{graph}\n"}

        self._start("Proposing a graph", work)

    def cancel(self) -> None:
        """Give up the running job."""
        self.job.running = False

    def _start(self, task: str, work: Callable[[Progress], Json]) -> None:
        self.cancel()
        self.job = job = Job(task)

        def run() -> None:
            with self._turn:
                try:
                    job.progress(task, 0, 0)
                    result = work(job.progress)
                    job.result = result if job.running else {}
                except _Cancelled:
                    pass
                except (GraphregError, OSError) as error:
                    job.error = str(error)
                finally:
                    job.running = False

        Thread(target=run, daemon=True).start()
