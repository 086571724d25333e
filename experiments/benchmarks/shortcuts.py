"""Measure graphreg where training offers a shortcut, beside plain and balanced training.

    OMP_NUM_THREADS=1 python -m experiments.benchmarks.shortcuts FOLDER [--seeds N ...]

FOLDER holds:

    shortcuts/restaurants.csv.gz   split, version, text, and Positive or Negative for food, service and ambiance
    shortcuts/beers.csv.gz         user, text, and the scores for appearance, aroma and taste
    shortcuts/posts.csv.gz         text, hateful, names_group
    tables/adult_income.csv.gz     over_50k, sex, and other columns
    tables/trump_vote.csv.gz       votetrump, racef, and other columns

Each task has a label y and a nuisance z, which no model is given.
"""

import argparse
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import cross_val_predict

from experiments.support.reporting import markdown_table
from graphreg import CausalGraph, GraphRegClassifier, Node, Role

MOST_ROWS = 10_000
Floats = NDArray[np.float64]


class Task(NamedTuple):
    """Two tables of y, z and the inputs. Unless z `causes` the label, it only goes with it."""

    name: str
    train: pd.DataFrame
    test: pd.DataFrame
    causes: bool = False


def halved(name: str, rows: pd.DataFrame, seed: int, unit: pd.Series | None = None) -> Task:
    """Deal rows, or whole units of them, to the two sides."""
    codes = pd.factorize(rows.index if unit is None else unit[rows.index])[0]
    trains = (np.random.default_rng(seed).random(codes.max() + 1) < 0.5)[codes]
    return Task(name, rows[trains].sample(min(MOST_ROWS, trains.sum()), random_state=seed), rows[~trains])


def real_tasks(folder: Path, seed: int) -> Iterator[Task]:
    """Yield the tasks in which nothing is planted."""
    reviews = pd.read_csv(folder / "shortcuts" / "restaurants.csv.gz")
    for label, nuisance in (("food", "service"), ("service", "food"), ("ambiance", "service")):
        rows = reviews[[label, nuisance]].apply(lambda said: said.map({"Negative": 0, "Positive": 1})).dropna()
        rows = rows.set_axis(["y", "z"], axis=1).astype(int).join(reviews.text)
        told = reviews.loc[rows.index]
        yield Task(label, rows[(told.split == "train") & (told.version == "original")], rows[told.split != "train"])
    beers = pd.read_csv(folder / "shortcuts" / "beers.csv.gz")
    for label, nuisance in (("appearance", "taste"), ("aroma", "appearance")):
        scores = beers[[label, nuisance]].set_axis(["y", "z"], axis=1)
        low, high = scores.quantile(0.3), scores.quantile(0.7)
        clear = ((scores <= low) | ((scores >= high) & (scores > low))).all(axis=1)
        yield halved(f"beer_{label}", (scores > low).astype(int).join(beers.text)[clear].dropna(), seed, beers.user)
    posts = pd.read_csv(folder / "shortcuts" / "posts.csv.gz")
    yield halved("posts", pd.DataFrame({"y": posts.hateful, "z": posts.names_group, "text": posts.text}), seed)
    people = pd.read_csv(folder / "tables" / "adult_income.csv.gz")
    yield halved("income", people.rename(columns={"over_50k": "y", "sex": "z"}), seed)
    voters = pd.read_csv(folder / "tables" / "trump_vote.csv.gz")
    yield halved("vote", voters.assign(z=voters.pop("racef") == "White", y=voters.pop("votetrump")), seed)


def simulated_tasks(seed: int) -> Iterator[Task]:
    """Yield wide embeddings with a background that nearly always goes with the class, and a click log."""
    generator = np.random.default_rng(seed)
    rotation = np.linalg.qr(generator.normal(size=(256, 256)))[0]

    def embeddings(rows: int, agreement: float) -> pd.DataFrame:
        y = generator.random(rows) < 0.25
        z = y ^ (generator.random(rows) > agreement)
        values = generator.normal(size=(rows, 256)) + np.outer(3 * y, rotation[0]) + np.outer(5 * z, rotation[1])
        return pd.DataFrame(values).add_prefix("x").assign(y=y * 1, z=z)

    yield Task("embeddings", embeddings(5_000, 0.95), embeddings(10_000, 0.5))
    appeal, favour = generator.uniform(0.1, 0.7, 100), generator.normal(size=100)

    def clicks(lists: int, ranked: bool) -> pd.DataFrame:
        shown = generator.random((lists, 100)).argsort(1)[:, :10]
        order = (ranked * favour[shown] + generator.normal(0, 0.5, shown.shape)).argsort(1)
        item, slot = np.take_along_axis(shown, order, 1).ravel(), np.tile(np.arange(1, 11), lists)
        return pd.DataFrame({"item": item.astype(str), "z": slot, "y": generator.binomial(1, appeal[item] / slot)})

    yield Task("positions", clicks(2_000, True), clicks(8_000, False), causes=True)


def untying(rows: pd.DataFrame, rate: float) -> Floats:
    """Return the weights under which the label has one rate for every value of the nuisance."""
    own = rows.groupby("z").y.transform("mean")
    return np.asarray(np.where(rows.y, rate / own, (1 - rate) / (1 - own)))


def peer(task: Task, weight: Floats) -> Floats:
    """Predict with the best, in cross-validation, of some logistic regressions and, on a table, boosted trees."""
    both, known = pd.concat([task.train, task.test]).drop(columns=["y", "z"]), len(task.train)
    models: list[Any] = [LogisticRegression(C=strength, max_iter=500) for strength in (0.01, 0.1, 1, 3, 10)]
    if "text" in both:
        words = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True)
        matrix = words.fit(task.train.text).transform(both.text)
    else:
        scaled = both.apply(lambda each: (each - each.mean()) / each.std() if each.dtype.kind in "if" else each)
        matrix = pd.get_dummies(scaled).fillna(0).to_numpy(float)
        models.append(HistGradientBoostingClassifier(max_leaf_nodes=8, early_stopping=True, random_state=0))
    rows, options = (matrix[:known], task.train.y), {"cv": 3, "method": "predict_proba"}
    crossed = [cross_val_predict(each, *rows, params={"sample_weight": weight}, **options) for each in models]
    best = models[int(np.argmin([log_loss(task.train.y, each, sample_weight=weight) for each in crossed]))]
    return np.asarray(best.fit(*rows, sample_weight=weight).predict_proba(matrix[known:])[:, 1])


def ours(task: Task) -> Floats:
    """Predict with the defaults."""
    inputs = tuple(task.train.columns.drop(["y", "z"]))
    graph = CausalGraph(
        [("x", "y"), ("x", "z"), ("z", "y")] if task.causes else [("y", "x"), ("z", "x")],
        confounded=[] if task.causes else [("z", "y")],
        nodes=[Node("z", Role.NUISANCE), Node("x", columns=inputs)],
        kinds={name: kind for name, kind in {"text": "text", "item": "id"}.items() if name in inputs},
    )
    return np.asarray(GraphRegClassifier(graph).fit(task.train).predict_proba(task.test[list(inputs)])[:, 1])


def scores(task: Task, chances: Floats) -> tuple[float, float]:
    """Return the percentage of a constant's loss that is saved once z says nothing, and the worst group's accuracy."""
    test, rate = task.test, task.train.y.mean()
    loss, constant = (
        log_loss(test.y, each, sample_weight=untying(test, rate)) for each in (chances, 0 * chances + rate)
    )
    return 100 * (1 - loss / constant), 100 * (test.y == (chances > rate)).groupby([test.y, test.z]).mean().min()


def main() -> None:
    """Print each task's figures, averaged over the seeds."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    options, found = parser.parse_args(), dict[str, list[Any]]()
    warnings.simplefilter("ignore")
    for seed in options.seeds:
        for task in (*real_tasks(options.folder, seed), *simulated_tasks(seed)):
            weights = np.ones(len(task.train)), untying(task.train, task.train.y.mean())
            predicted = *(peer(task, each) for each in weights), ours(task)
            found.setdefault(task.name, []).append([scores(task, each) for each in predicted])
    means = {name: np.mean(runs, 0) for name, runs in found.items()}
    rows = [[f"`{name}`", *(f"{saved:.1f}, {worst:.0f}" for saved, worst in each)] for name, each in means.items()]
    print(markdown_table(["Task", "Plain", "Balanced", "graphreg"], rows))
    leads = np.array([each[2] - each[1] for each in means.values()])
    print(f"Lead over balanced: median {np.median(leads, 0).round(1)}, least {leads.min(0).round(1)}")


if __name__ == "__main__":
    main()
