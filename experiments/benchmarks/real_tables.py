"""Score graphreg's defaults beside LightGBM and CatBoost on real tables, in environments that none has seen.

    pip install -e ".[benchmark]"
    python -m experiments.benchmarks.real_tables FOLDER [TABLE ...] [--seed N] [--only stable natural planted]

FOLDER holds a NAME.csv.gz for each table, and an index.json that lists them, as in

    [{"name": "hotels", "label": "cancelled", "task": "binary", "environment": "quarter", "ordered": true}]

The task is binary, multiclass or regression. The columns under the optional keys "user", "item", "timestamp" and
"not_features", which is a list, are left out.

The last 30% of the environments are the test; where they have no order, a random 30%. Each side is cut to 10,000 rows.
A score is the percentage by which the test loss, log-loss or squared error, is below that of a constant. "Adapted"
is after `adapt` to the test rows, without their labels.

    stable   the graph e -> x -> y, which asks for no constraint
    natural  the graph of `graphreg init`
    planted  the same, with one more column. It follows the label in 70 to 95% of the rows of each training
             environment, and in 15% of the test rows. This shift is imposed
"""

import argparse
import glob
import json
import tempfile
import time
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.random import Generator
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from experiments.support.reporting import markdown_table, progress
from graphreg import CausalGraph, GraphRegClassifier, GraphRegRegressor, Node, Role, propose_graph

ROWS = 10_000
COLUMNS = ("Linear", "LightGBM", "CatBoost", "graphreg", "Adapted", "LightGBM, s", "CatBoost, s", "graphreg, s")
KINDS = ("stable", "natural", "planted")


@dataclass(frozen=True)
class Split:
    """Tables hold the environment `e`, the label `y` and the features. Classes are numbered from 0."""

    train: pd.DataFrame
    test: pd.DataFrame
    task: str
    ordered: bool

    @property
    def features(self) -> list[str]:
        return [column for column in self.train if column not in ("e", "y")]

    def score(self, predicted: np.ndarray) -> float:
        """Score numbers, or one probability for each class."""
        y, known = self.test.y.to_numpy(), self.train.y.to_numpy()
        if self.task == "regression":
            return 100 * (1 - np.mean((predicted - y) ** 2) / np.mean((known.mean() - y) ** 2))
        loss = -np.log(predicted[np.arange(len(y)), y].clip(1e-12)).mean()
        return 100 * (1 - loss / -np.log(np.bincount(known)[y] / len(known)).mean())


class Result(NamedTuple):
    """The scores on one table, the processor seconds of the fits, and the columns that `init` distrusts."""

    linear: float
    lightgbm: float
    catboost: float
    graphreg: float
    adapted: float
    lightgbm_seconds: float
    catboost_seconds: float
    graphreg_seconds: float
    distrusted: str


def read_split(folder: Path, about: dict[str, Any], rng: Generator) -> Split:
    """Read one table of the index, and hold out some of its environments."""
    rows = pd.read_csv(folder / f"{about['name']}.csv.gz")
    label, environment = rows.pop(about["label"]), rows.pop(about["environment"])
    unused = [*map(about.get, ("user", "item", "timestamp")), *about.get("not_features", ())]
    rows = rows.drop(columns=[column for column in unused if column in rows])
    rows = rows.astype(dict.fromkeys(rows.select_dtypes(exclude=["number", "bool"]), "category"))
    rows["y"] = label if about["task"] == "regression" else pd.factorize(label, sort=True)[0]
    rows["e"] = environment
    names = np.sort(environment.unique())
    order = names if about["ordered"] else names[rng.permutation(len(names))]
    later = environment.isin(order[-max(1, round(0.3 * len(names))) :]).to_numpy()
    train, test = (rows.iloc[np.sort(rng.permutation(np.flatnonzero(side))[:ROWS])] for side in (~later, later))
    return Split(train, test, about["task"], about["ordered"])


def plant(split: Split, rng: Generator) -> Split:
    """Add a column whose tie to the label varies in training, and is reversed in the test."""
    names, known = split.train.e.unique(), split.train.y
    rates = dict(zip(names, rng.permutation(np.linspace(0.7, 0.95, len(names))), strict=True))

    def with_badge(rows: pd.DataFrame, rate: np.ndarray | float) -> pd.DataFrame:
        side = rows.y > known.median() if split.task == "regression" else rows.y == known.mode()[0]
        return rows.assign(badge=np.where(rng.random(len(rows)) < rate, side, ~side).astype(int))

    train = with_badge(split.train, split.train.e.map(rates).to_numpy())
    return replace(split, train=train, test=with_badge(split.test, 0.15))


def linear_score(split: Split) -> float:
    columns = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore", min_frequency=10), make_column_selector(dtype_include="category")),
        remainder=make_pipeline(SimpleImputer(add_indicator=True), StandardScaler()),
    )
    numeric = split.task == "regression"
    model = make_pipeline(columns, Ridge(10) if numeric else LogisticRegression(C=0.3, max_iter=1000))
    model.fit(split.train[split.features], split.train.y)
    return split.score((model.predict if numeric else model.predict_proba)(split.test[split.features]))


def lightgbm_score(split: Split) -> tuple[float, float]:
    """Run LightGBM as a careful user does: stopped early on a random fifth, then refitted on all rows."""
    import lightgbm

    start = time.process_time()
    x, y = split.train[split.features], split.train.y
    held = np.random.default_rng(0).random(len(y)) < 0.2
    classes = y.nunique() if split.task == "multiclass" else 1
    settings = {"objective": split.task, "num_class": classes, "learning_rate": 0.07, "verbose": -1, "seed": 0}
    most, fifth = (lightgbm.Dataset(x[rows], y[rows]) for rows in (~held, held))
    stopped = lightgbm.train(settings, most, 600, [fifth], callbacks=[lightgbm.early_stopping(20, verbose=False)])
    model = lightgbm.train(settings, lightgbm.Dataset(x, y), max(1, stopped.best_iteration))
    seconds, predicted = time.process_time() - start, model.predict(split.test[split.features])
    return split.score(np.c_[1 - predicted, predicted] if split.task == "binary" else predicted), seconds


def catboost_score(split: Split) -> tuple[float, float]:
    """Run CatBoost in the same way, on one thread."""
    import catboost

    categories = list(split.train[split.features].select_dtypes("category"))
    x, later = (
        rows[split.features].assign(**{name: rows[name].astype("string").fillna("") for name in categories})
        for rows in (split.train, split.test)
    )
    start, y = time.process_time(), split.train.y
    held = np.random.default_rng(0).random(len(y)) < 0.2
    kind = catboost.CatBoostRegressor if split.task == "regression" else catboost.CatBoostClassifier
    make = partial(
        kind, learning_rate=0.07, cat_features=categories, thread_count=1, silent=True, allow_writing_files=False
    )
    stopped = make(600, early_stopping_rounds=20).fit(x[~held], y[~held], eval_set=(x[held], y[held]))
    model = make(stopped.get_best_iteration() + 1).fit(x, y)
    seconds = time.process_time() - start
    return split.score(getattr(model, "predict_proba", model.predict)(later)), seconds


def graph_of(split: Split, kind: str, train: Path) -> CausalGraph:
    if kind == "stable":
        x = Node("x", columns=tuple(map(glob.escape, split.features)))
        return CausalGraph([("e", "x"), ("x", "y")], nodes=[x, Node("e", Role.ENVIRONMENT, ordered=split.ordered)])
    return propose_graph(train, environment="e", label="y", ordered=split.ordered)


def graphreg_score(split: Split, kind: str) -> tuple[float, float, float, str]:
    """Run graphreg on CSV files, so that it decides each column's kind itself.

    Returns its score, its score once adapted to the test rows without their labels, the seconds from the file to the
    model, and the columns that the graph distrusts.
    """
    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings(action="ignore", category=UserWarning):
        train, test = Path(scratch, "train.csv"), Path(scratch, "test.csv")
        split.train.to_csv(train, index=False)
        split.test[split.features].to_csv(test, index=False)
        start = time.process_time()
        graph = graph_of(split, kind, train)
        distrusted = graph.node("shifting").columns if "shifting" in graph else ()
        model = (GraphRegRegressor if split.task == "regression" else GraphRegClassifier)(graph).fit(train)
        seconds = time.process_time() - start
        fitted, adapted = (getattr(each, "predict_proba", each.predict)(test) for each in (model, model.adapt(test)))
    return split.score(fitted), split.score(adapted), seconds, ", ".join(distrusted)


def run(folder: Path, about: dict[str, Any], kind: str, seed: int) -> Result:
    rng = np.random.default_rng(seed)
    split = read_split(folder, about, rng)
    split = plant(split, rng) if kind == "planted" else split
    lightgbm, lightgbm_seconds = lightgbm_score(split)
    catboost, catboost_seconds = catboost_score(split) if kind == "natural" else (np.nan, np.nan)  # it is slow
    ours, adapted, seconds, distrusted = graphreg_score(split, kind)
    scores = linear_score(split), lightgbm, catboost, ours, adapted
    return Result(*scores, lightgbm_seconds, catboost_seconds, seconds, distrusted)


def report(kind: str, results: dict[str, Result]) -> str:
    """Write one kind's table in Markdown, and under it graphreg's lead and cost."""
    table = pd.DataFrame(results.values(), list(results), [*COLUMNS, "Distrusted"]).dropna(axis=1)
    lines = [markdown_table([f"Table, {kind}", *table], table.round(1).itertuples()), ""]
    for peer in table.columns.intersection(["LightGBM", "CatBoost"]):
        leads, times = table["graphreg"] - table[peer], table["graphreg, s"].sum() / table[f"{peer}, s"].sum()
        lines.append(
            f"The lead over {peer} is {leads.median():+.1f} at the median and {leads.min():+.1f} at least, in "
            f"{times:.2f} times its processor time."
        )
    return "\n".join(lines)


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("names", nargs="*", metavar="TABLE", help="by default, all of the index")
    parser.add_argument("--seed", type=int, default=0, help="chooses the test environments and the rows")
    parser.add_argument("--only", nargs="+", choices=KINDS, default=KINDS)
    options = parser.parse_intermixed_args(arguments)
    if not find_spec("lightgbm") or ("natural" in options.only and not find_spec("catboost")):
        parser.error('LightGBM or CatBoost is missing. Install it with: pip install -e ".[benchmark]"')
    if not (listing := options.folder / "index.json").is_file():
        parser.error(f"there is no {listing}. Write one as --help shows.")
    index = {about["name"]: about for about in json.loads(listing.read_text(encoding="utf-8"))}
    if unknown := [name for name in options.names if name not in index]:
        parser.error(f"{listing} does not list {unknown[0]}. Choose from {', '.join(index)}.")
    for kind in options.only:
        names = progress(options.names or index, kind)
        results = {name: run(options.folder, index[name], kind, options.seed) for name in names}
        print(report(kind, results), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
