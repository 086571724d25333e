"""Measure graphreg on interaction logs: accuracy from the raw file, and a large fit.

    pip install -e ".[benchmark,onnx]"
    OMP_NUM_THREADS=1 python -m experiments.benchmarks.logs FOLDER [--only accuracy encoder scale] [--seed N]

The encoder needs the extra `text`. FOLDER is not read for the scale, and holds:

    tables/movielens_years.csv.gz   user, item, timestamp, rating_year, liked, and the film's own columns
    coat.csv.gz                     exposure (self_selected or not), user, item, liked, and the columns of both
    clothing_reviews.csv.gz         department, review, recommended

The real logs' graphs are those of `graphreg init`, and every fit has the defaults.
"""

import argparse
import os
import subprocess
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from experiments.paper.recbeer.embeddings import MINILM
from experiments.support.reporting import markdown_table, positive
from graphreg import CausalGraph, GraphRegClassifier, Node, Role, load_model, propose_graph

PARTS = ("accuracy", "encoder", "scale")
LABELLED = 900
LARGE_GRAPH = """
nodes:
  e: {columns: [month], ordered: true}
  visit: {columns: [user_id, timestamp]}
  item: {columns: [item_id, genres, price]}
  slot: nuisance
edges: [e -> visit -> y, item -> y, item -> slot -> y]
"""
GENRES = ("Action", "Comedy", "Drama", "Horror", "Romance", "War")


def real_logs(folder: Path) -> Iterator[tuple[str, pd.DataFrame, pd.Series, str, str]]:
    """Yield each log's name, its rows, which of them are the test, its environment and its label."""
    films = pd.read_csv(folder / "tables" / "movielens_years.csv.gz")
    yield (
        "MovieLens",
        films,
        films.groupby("user").timestamp.rank(method="first", pct=True) > 0.8,
        "rating_year",
        "liked",
    )
    coats = pd.read_csv(folder / "coat.csv.gz")
    yield "Coat", coats, coats.exposure != "self_selected", "exposure", "liked"
    reviews = pd.read_csv(folder / "clothing_reviews.csv.gz")[["department", "review", "recommended"]].dropna()
    yield "Clothing reviews", reviews, reviews.department == "Dresses", "department", "recommended"


def made_up_log(rows: int, seed: int) -> pd.DataFrame:
    """Draw a year of clicks, with a user to ten rows and an item to a hundred. `logit` is the truth."""
    generator, users, items = np.random.default_rng(seed), rows // 10, rows // 100
    user, item = generator.integers(users, size=rows), (items * generator.random(rows) ** 2).astype(int)
    second, genres = generator.integers(365 * 86_400, size=rows), generator.random((items, len(GENRES))) < 0.3
    logit = generator.normal(size=users)[user] + (generator.normal(size=items) + genres[:, 0])[item]
    logit += (second % 86_400 > 18 * 3_600) - 1.5
    columns = {
        "user_id": generator.integers(2**62, size=users)[user],
        "item_id": item,
        "timestamp": 1_700_000_000 + second,
        "genres": np.array(["|".join(np.compress(own, GENRES)) for own in genres], dtype=object)[item],
        "price": generator.lognormal(3, 1, items).round(2)[item],
        "month": second // (31 * 86_400),
        "y": (logit > generator.logistic(size=rows)).astype(int),
    }
    return pd.DataFrame(columns).assign(logit=logit)


def in_slots(log: pd.DataFrame, seed: int) -> pd.DataFrame:
    """Show the common items higher on the page, where they are clicked more."""
    generator = np.random.default_rng(seed + 1)
    slot = (4 * log.item_id / log.item_id.max() + generator.normal(size=len(log))).round().clip(0, 4).astype(int)
    return log.assign(slot=slot, y=(log.logit + 1 - slot / 2 > generator.logistic(size=len(log))).astype(int))


def fitted(train: pd.DataFrame, environment: str, label: str, seed: int) -> GraphRegClassifier:
    graph = propose_graph(train, environment=environment, label=label, ordered=environment == "rating_year", seed=seed)
    return GraphRegClassifier(graph, seed=seed).fit(train)


def onnx_gap(model: GraphRegClassifier, rows: pd.DataFrame) -> float:
    """Return the largest difference between onnxruntime and `predict_proba`."""
    import onnxruntime

    with TemporaryDirectory() as folder:
        model.to_onnx(file := Path(folder) / "model.onnx")
        (served,) = onnxruntime.InferenceSession(file).run(None, model.signature().onnx_inputs(rows))
    return float(np.abs(served - model.predict_proba(rows)).max())


def accuracy(folder: Path, seed: int) -> str:
    lines, adapting = [], ""
    for name, log, held, environment, label in real_logs(folder):
        model, test = fitted(log[~held], environment, label, seed), log[held].sample(frac=1, random_state=seed)
        auc = roc_auc_score(test[label], model.predict_proba(test)[:, 1])
        lines.append([name, f"{auc:.3f}", f"{onnx_gap(model, test):.0e}"])
        if name == "Coat":
            known, rest = test[:LABELLED], test[LABELLED:]
            before, after = (
                each.predict_proba(rest)[:, 1].mean() - rest[label].mean()
                for each in (model, model.adapt(known, known[label]))
            )
            adapting = f"Coat's mean prediction is off by {before:+.3f}, and after {LABELLED} labels by {after:+.3f}."
    return markdown_table(["Log", "AUC", "ONNX differs by"], lines) + "\n\n" + adapting


def encoder(folder: Path, seed: int) -> str:
    """Read a thousand reviews of dresses by their words alone, and by a pretrained encoder."""
    *_, (_, reviews, held, environment, label) = real_logs(folder)
    test, lines = reviews[held].sample(1_000, random_state=seed), []
    for rows, kind in product((300, 1_000), ("text", f"text:{MINILM}")):
        nodes = [Node("e", Role.ENVIRONMENT, (environment,)), Node("y", Role.LABEL, (label,))]
        graph = CausalGraph([("e", "review"), ("review", "y")], nodes=nodes, kinds={"review": kind})
        model = GraphRegClassifier(graph, seed=seed).fit(reviews[~held].sample(rows, random_state=seed))
        start = time.process_time()
        auc = roc_auc_score(test[label], model.predict_proba(test)[:, 1])
        lines.append([rows, kind, f"{auc:.3f}", f"{1e3 * (time.process_time() - start) / len(test):.1f}"])
    return markdown_table(["Training rows", "Kind", "AUC", "Milliseconds a review"], lines)


def scale(rows: int, seed: int) -> str:
    """Run the two commands on a Parquet file, each in a process of its own. The fit's graph names the nuisance."""
    log, lines = made_up_log(rows + rows // 100, seed), []
    with TemporaryDirectory() as folder:
        in_slots(log[:rows], seed).drop(columns="logit").to_parquet(Path(folder) / "log.parquet")
        (Path(folder) / "slots.yaml").write_text(LARGE_GRAPH, encoding="utf-8")
        test = log[rows:].copy()
        del log  # a child's peak memory starts at its parent's
        for command in (
            "init log.parquet --environment month --label y --ordered -o graph.yaml",
            "fit slots.yaml log.parquet -o model",
        ):
            start = time.perf_counter()
            child = subprocess.Popen(
                [sys.executable, "-m", "graphreg", *command.split()], cwd=folder, stdout=sys.stderr
            )
            _, status, usage = os.wait4(child.pid, 0)
            if status:
                raise SystemExit(f"graphreg {command} failed.")
            seconds = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
            lines.append([command.split()[0], *(f"{each:.0f}" for each in seconds), f"{usage.ru_maxrss / 1e6:.2f}"])
        model = load_model(Path(folder) / "model")
    assert isinstance(model, GraphRegClassifier)
    ours, best = (roc_auc_score(test.y, score) for score in (model.predict_proba(test)[:, 1], test.logit))
    table = markdown_table([f"{rows:,} rows", "Seconds", "CPU seconds", "Peak memory, GB"], lines)
    return f"{table}\n\nAUC {ours:.3f} on further rows that have no slot, where the true effects give {best:.3f}."


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--rows", type=positive, default=10_000_000, help="of the large log")
    options = parser.parse_args(arguments)
    if set(options.only) - {"scale"} and options.folder is None:
        parser.error("that needs the FOLDER of the real logs. Name it, or pass --only scale")
    parts: dict[str, Callable[[int], str]] = {
        "accuracy": partial(accuracy, options.folder),
        "encoder": partial(encoder, options.folder),
        "scale": partial(scale, options.rows),
    }
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        for part in options.only:
            print(parts[part](options.seed), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
