"""Score `graphreg fit`, with its defaults, on tasks whose invariant signal is known.

    python -m experiments.benchmarks.shift_tasks [--coupon FILE] [--seed N] [--keep DIR]
        [--fit-options='--weight 30'] [TASK ...]

Each task gives graphreg a graph and a training table. The score is the accuracy in the worst test
environment. `oracle` is a scikit-learn model given the true invariant signal, and `plain` is the
same model given every column. A task holds when graphreg is within its slack of the oracle.

The model is then adapted to half of the first test environment, without its labels or with 200, and scored on the
other half. `ceiling` is the scikit-learn model, trained on that first half with all its labels.

The coupon task needs the UCI In-Vehicle Coupon Recommendation table, and is left out without it.
"""

import argparse
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.random import Generator
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from experiments.support.shift_tables import TASKS, Task, coupon, visible
from graphreg import GraphRegClassifier, load_model

LABELS = 200


def inputs(rows: pd.DataFrame) -> pd.DataFrame:
    return visible(rows).drop(columns=["e", "y"])


def worst_accuracy(test: pd.DataFrame, predicted: np.ndarray) -> float:
    return 100 * float((test.y == predicted).groupby(test.e).mean().min())


def reference_score(task: Task, pick: Callable[[pd.DataFrame], pd.DataFrame]) -> float:
    train = pd.get_dummies(pick(task.train))
    test = pd.get_dummies(pick(task.test)).reindex(columns=train.columns, fill_value=0)
    model = MLPClassifier((64,), early_stopping=True, random_state=0) if task.nonlinear else LogisticRegression()
    return worst_accuracy(task.test, make_pipeline(StandardScaler(), model).fit(train, task.train.y).predict(test))


def graphreg_score(task: Task, folder: Path, fit_options: list[str]) -> float:
    graphs = folder / "graphs"
    graphs.mkdir(parents=True)
    for name, text in task.graphs.items():
        (graphs / f"{name}.yaml").write_text(text)
    visible(task.train).to_csv(folder / "train.csv", index=False)
    inputs(task.test).to_csv(folder / "test.csv", index=False)
    source = ["graphs", "--by", "user_type"] if len(task.graphs) > 1 else ["graphs/graph.yaml"]
    for arguments in (
        ["fit", source[0], "train.csv", *source[1:], *fit_options, "-o", "model"],
        ["predict", "model", "test.csv", "-o", "predictions.csv"],
    ):
        done = subprocess.run(
            [sys.executable, "-m", "graphreg", *arguments], cwd=folder, capture_output=True, text=True, check=False
        )
        if done.returncode:
            sys.exit(f"graphreg {arguments[0]} failed: {done.stderr.strip()[-400:]}")
    return worst_accuracy(task.test, pd.read_csv(folder / "predictions.csv").prediction.to_numpy())


def adapted_scores(task: Task, model: GraphRegClassifier) -> list[float]:
    rows = task.test[task.test.e == task.test.e.min()].sample(frac=1, random_state=0)
    early, late = rows[: len(rows) // 2], rows[len(rows) // 2 :]
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        models = model.adapt(inputs(early)), model.adapt(inputs(early[:LABELS]), early.y[:LABELS])
        scores = [worst_accuracy(late, each.predict(inputs(late))) for each in models]
    return [*scores, reference_score(replace(task, train=early, test=late), inputs)]


def main(tasks: dict[str, Callable[[Generator], Task]]) -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="TASK", help=", ".join(tasks))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep", type=Path, help="write each task's files under this new folder")
    parser.add_argument("--fit-options", type=str.split, default=[], help="passed on to graphreg fit")
    parser.add_argument("--coupon", type=Path, metavar="FILE", help="the coupon survey, as CSV")
    options = parser.parse_args()
    if options.coupon:
        tasks = tasks | {"coupon": lambda rng: coupon(rng, options.coupon)}
    names, short = options.names or list(tasks), []
    print(f"{'task':16}", *(f"{name:>8}" for name in ("plain", "oracle", "graphreg", "adapted", "labelled", "ceiling")))
    with tempfile.TemporaryDirectory() as scratch:
        for name in names:
            task = tasks[name](np.random.default_rng(options.seed))
            plain = reference_score(task, inputs)
            oracle = reference_score(task, lambda rows: rows.filter(like="core_"))
            score = graphreg_score(task, folder := (options.keep or Path(scratch)) / name, options.fit_options)
            model = load_model(folder / "model")
            assert isinstance(model, GraphRegClassifier)
            scores = plain, oracle, score, *adapted_scores(task, model)
            print(f"{name:16}", *(f"{each:8.1f}" for each in scores), flush=True)
            if score < oracle - task.slack:
                short.append(f"{name} {score:.1f}/{oracle:.1f}")
    print(f"{len(names) - len(short)} of {len(names)} within slack of the oracle", *short, sep="; ")
    return bool(short)


if __name__ == "__main__":
    sys.exit(main(TASKS))
