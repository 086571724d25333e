"""Count `monitor`'s false alarms and detections.

    python -m experiments.benchmarks.monitoring [NAME ...] [--tables FOLDER] [--seed N]

It runs the simulated tasks of `experiments.benchmarks.shift_tasks` or, with --tables, the real tables of
`experiments.benchmarks.real_tables` under the graph of `propose_graph`, each with its planted column. The model is
fitted on some rows of each training environment, and monitors others.

    500, large   fresh rows of one training environment, in which any action is a false alarm. A large table has
                 100,000 simulated rows, or all the fresh rows of one of the five largest real environments
    faults       500 such rows, with the column of most worth broken in each way. The answer should be to mend the feed
    test         the answers in the test environments
"""

import argparse
import json
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
import pandas as pd
from numpy.random import Generator

from experiments.benchmarks import real_tables
from experiments.support import shift_tables
from experiments.support.reporting import markdown_table, progress
from graphreg import GraphRegClassifier, GraphRegRegressor, parse_graph, propose_graph

SIMULATED = ("subclasses", "anticausal", "causal", "selection", "nonlinear", "spread", "unseen", "two_constraints")
SMALL, LARGE, TABLES = 500, 100_000, 20


class Case(NamedTuple):
    """A fitted model, fresh rows of its training environments, and tables from other environments."""

    model: GraphRegClassifier | GraphRegRegressor
    fresh: pd.DataFrame
    tests: list[pd.DataFrame]


def simulated(name: str, rng: Generator) -> Case:
    size = shift_tables.ROWS
    with patch.object(shift_tables, "ROWS", size + LARGE):
        task = shift_tables.TASKS[name](rng)
    rows, graphs = shift_tables.visible(task.train), {kind: parse_graph(text) for kind, text in task.graphs.items()}
    rows = rows.iloc[rng.permutation(len(rows))]
    early = rows.groupby("e").cumcount() < size
    model = GraphRegClassifier(graphs.get("graph", graphs), by=None if "graph" in graphs else "user_type")
    tests = [shift_tables.visible(part).sample(4 * SMALL, random_state=rng) for _, part in task.test.groupby("e")]
    return Case(model.fit(rows[early]), rows[~early], tests)


def real(folder: Path, about: dict[str, Any], rng: Generator) -> Case:
    size = real_tables.ROWS
    with patch.object(real_tables, "ROWS", LARGE):
        split = real_tables.plant(real_tables.read_split(folder, about, rng), rng)
    early = rng.random(len(split.train)) < min(0.5, size / len(split.train))
    graph = propose_graph(split.train[early], environment="e", label="y", ordered=split.ordered)
    model = (GraphRegRegressor if split.task == "regression" else GraphRegClassifier)(graph)
    return Case(model.fit(split.train[early]), split.train[~early], [split.test])


def broken(rows: pd.DataFrame, by_worth: Sequence[str]) -> Iterator[tuple[str, pd.DataFrame]]:
    """Yield each fault with its table. The columns come in the order of their worth."""
    top, numbers = by_worth[0], [name for name in by_worth if pd.api.types.is_numeric_dtype(rows[name])]
    yield "blank", rows.assign(**{top: np.nan})
    yield "constant", rows.assign(**{top: rows[top].mode()[0]})
    yield "missing", rows.drop(columns=top)
    yield "text", rows.assign(**{top: "#" + rows[top].astype(str)})
    if top in numbers:
        yield "× 100", rows.assign(**{top: rows[top] * 100})
    if len(by_worth) > 1:
        yield "swapped", rows.rename(columns={top: by_worth[1], by_worth[1]: top})


def run(case: Case, rng: Generator) -> list[str]:
    model, parts = case.model, [part for _, part in case.fresh.groupby("e") if len(part) >= SMALL]
    parts = sorted(parts, key=len, reverse=True) or [case.fresh]
    small = [parts[at % len(parts)].sample(SMALL, random_state=rng) for at in range(TABLES)]
    alarms = [[model.monitor(rows[:LARGE]).action != "nothing" for rows in tables] for tables in (small, parts[:5])]
    columns = sorted(model.summary_.partitions[0].columns, key=lambda column: -(column.worth or 0))
    faults = {
        fault: model.monitor(rows).action == "mend the feed"
        for fault, rows in broken(small[0], [column.name for column in columns])
    }
    missed = ", ".join(fault for fault, found in faults.items() if not found)
    answers = Counter(model.monitor(rows).action for rows in case.tests)
    return [*(f"{sum(each)} of {len(each)}" for each in (*alarms, faults.values())), missed, ", ".join(answers)]


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help="by default, all")
    parser.add_argument("--tables", type=Path, metavar="FOLDER")
    parser.add_argument("--seed", type=int, default=0)
    options, rows = parser.parse_args(arguments), []
    index = json.loads((options.tables / "index.json").read_bytes()) if options.tables else []
    tables = {about["name"]: about for about in index}
    for name in progress(options.names or tables or SIMULATED, "monitoring"):
        rng = np.random.default_rng(options.seed)
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            rows.append([name, *run(real(options.tables, tables[name], rng) if tables else simulated(name, rng), rng)])
    print(markdown_table(["", "Alarms, 500", "Alarms, large", "Faults found", "Missed", "Test"], rows))


if __name__ == "__main__":
    main()
