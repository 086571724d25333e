"""The table beside the editor: its columns, and the slow work on it, which runs while the user goes on drawing."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from threading import Lock, Thread
from typing import Any

import graphreg
from graphreg.editor.views import Json
from graphreg.errors import GraphregError
from graphreg.graph import CausalGraph
from graphreg.graph.formats import parse_graph
from graphreg.graph.nodes import pattern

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

    def __init__(self, data: Any, options: "graphreg.ReadOptions | None") -> None:
        self._data, self._options, self._turn = data, options, Lock()
        self.job = Job("", running=False)

    def start(self, task: str, work: Callable[..., Json], *arguments: Any) -> None:
        """Run ``work(*arguments, progress)`` as the new job, once the last one has given up."""
        self.cancel()
        self.job = job = Job(task)

        def run() -> None:
            with self._turn:
                try:
                    job.progress(task, 0, 0)
                    result = work(*arguments, job.progress)
                    job.result = result if job.running else {}
                except _Cancelled:
                    pass
                except (GraphregError, OSError) as error:
                    job.error = str(error)
                finally:
                    job.running = False

        Thread(target=run, daemon=True).start()

    def cancel(self) -> None:
        """Give up the running job."""
        self.job.running = False

    def describe(self, progress: Progress) -> Json:
        """Read the table's name, size and columns."""
        from graphreg.data.tables import open_source

        source = open_source(self._data, options=self._options)
        columns = [[name, pattern(name)] for name in source.columns]
        return {"table": {"name": Path(source.name).name, "rows": source.rows, "columns": columns}}

    def check(self, graph: CausalGraph, progress: Progress) -> Json:
        """Test a graph."""
        report = graphreg.check(graph, self._data, options=self._options, progress=progress)
        violations = []
        for test in report.violations:
            claim, missing = test.claim, test.missing_edge
            edge = missing and parse_graph(json.dumps({"edges": [missing.edge]}, ensure_ascii=False)).all_edges[0]
            found = {"text": str(claim), "effect": test.dependence and test.dependence.effect, "edge": edge}
            violations.append(found | {"nodes": [claim.node, *claim.others], "change": missing and missing.change})
        headline = str(report).partition("\n")[0]
        return {"check": {"headline": headline, "violations": violations, "notes": list(report.narrowing.lines())}}

    def propose(self, environment: str, label: str, name: str, progress: Progress) -> Json:
        """Propose a graph, as `graphreg init` does."""
        graph = graphreg.propose_graph(
            self._data, environment=environment, label=label, name=name, read_options=self._options
        )
        return {"proposal": f"{graph}\n"}
