"""Time a fitted model: on one row, on a batch through ONNX, and as it ranks a catalogue.

    pip install -e ".[benchmark,onnx]"
    OMP_NUM_THREADS=1 python -m experiments.benchmarks.serving_speed [--only row onnx ranking] [--seed N]

The tables are made up, every graph is that of `graphreg init`, and every fit has the defaults. LightGBM has its own
defaults, which are 100 trees. Its inputs are made before the clock starts.
"""

import argparse
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import onnxruntime
import pandas as pd
from lightgbm import LGBMClassifier

from experiments.benchmarks.logs import GENRES, fitted, made_up_log
from experiments.support.reporting import markdown_table

REQUESTS, BATCH, TURNS = 600, 500, 30
USERS, ITEMS = 100, 2_000


def request_tables(seed: int) -> Iterator[tuple[str, pd.DataFrame]]:
    """Yield tables with the environment `month` and the label `y`."""
    generator, log = np.random.default_rng(seed), made_up_log(10_000, seed).drop(columns="logit")
    numbers = pd.DataFrame(generator.normal(size=(len(log), 10))).add_prefix("x")
    logit = numbers.x0 * numbers.x1 + numbers.x2 + np.sin(2 * numbers.x3) + generator.logistic(size=len(log))
    yield "Ten numbers", numbers.assign(month=log.month, y=logit > 0)
    words = pd.DataFrame(generator.choice(GENRES, (len(log), 4))).add_prefix("c")
    yield "Ten numbers and four categories", numbers.join(words).assign(month=log.month, y=logit > (words.c0 == "War"))
    yield "Two ids, a time, tags and a number", log
    titles = [f"The {GENRES[item % 6]} of part {item}" for item in log.item_id]
    yield "The same and a title", log.assign(title=titles)


def milliseconds(calls: list[list[Callable[[], Any]]]) -> list[float]:
    """Return each column's median processor time. The calls of a row take turns, so that all meet the same machine."""
    times = np.zeros((len(calls), len(calls[0])))
    for place in np.ndindex(times.shape):
        start = time.thread_time()
        calls[place[0]][place[1]]()
        times[place] = time.thread_time() - start
    return (1e3 * np.median(times, 0)).tolist()


def for_lightgbm(table: pd.DataFrame) -> pd.DataFrame:
    features = table.drop(columns=["month", "y"])
    listed = [column for column in features if column.endswith("_id") or features[column].dtype.kind == "O"]
    return features.astype(dict.fromkeys(listed, "category"))


def one_row(seed: int) -> str:
    """Every request is another row. LightGBM gets ids and text as pandas categories."""
    lines = []
    for name, table in request_tables(seed):
        train, features, theirs = table[REQUESTS:], table.drop(columns=["month", "y"]), for_lightgbm(table)
        model = fitted(train, "month", "y", seed)
        rival = LGBMClassifier(n_jobs=1, verbose=-1).fit(theirs[REQUESTS:], train.y)
        calls: list[list[Callable[[], Any]]] = [
            [
                partial(model.predict_proba, record),
                partial(model.predict_proba, features[at + 1 : at + 2]),
                partial(rival.predict_proba, theirs[at : at + 1]),
            ]
            for at, record in enumerate(features[:REQUESTS].to_dict("records"))
            if at % 2 == 0
        ]
        lines.append([name, *(f"{each:.2f}" for each in milliseconds(calls))])
    return markdown_table(["Milliseconds for one row", "A record", "A DataFrame", "LightGBM on a DataFrame"], lines)


def through_onnx(seed: int) -> str:
    """onnxruntime's inputs are made before the clock starts, as its caller would hold them."""
    lines, options = [], onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    for name, table in request_tables(seed):
        model, rows = fitted(table[BATCH:], "month", "y", seed), table[:BATCH]
        with TemporaryDirectory() as folder:
            model.to_onnx(file := Path(folder) / "model.onnx")
            session = onnxruntime.InferenceSession(file, options)
        inputs = model.signature().onnx_inputs(rows)
        ours, served = milliseconds([[partial(model.predict_proba, rows), partial(session.run, None, inputs)]] * TURNS)
        lines.append([name, f"{ours:.1f}", f"{served:.1f}", f"{served / ours:.2f}"])
    return markdown_table([f"Milliseconds for {BATCH} rows", "`predict_proba`", "onnxruntime", "Ratio"], lines)


def ranking(seed: int) -> str:
    """LightGBM only scores the pairs, in its quickest form: a ready matrix, with ids and tags as plain numbers."""
    log = made_up_log(100 * ITEMS, seed).drop(columns="logit")
    model, theirs = fitted(log, "month", "y", seed), for_lightgbm(log)

    def numbers(rows: pd.DataFrame) -> np.ndarray:
        columns = (column for _, column in rows[theirs.columns].astype(theirs.dtypes).items())
        return np.column_stack([each.cat.codes if each.dtype == "category" else each for each in columns])

    rival = LGBMClassifier(n_jobs=1, verbose=-1).fit(numbers(log), log.y).booster_
    users = log.drop_duplicates("user_id")[["user_id", "timestamp"]][:USERS]
    items = log.drop_duplicates("item_id")[["item_id", "genres", "price"]]
    lines = []
    for some in (users[:1], users):
        pairs = numbers(some.merge(items, how="cross"))
        calls: list[Callable[[], Any]] = [partial(model.recommend, some, items), partial(rival.predict, pairs)]
        ours, scoring = milliseconds([calls] * max(3, TURNS // len(some)))
        lines.append([len(some), f"{ours:.1f}", f"{scoring:.1f}", f"{ours / scoring:.2f}"])
    return markdown_table([f"Users, each with {len(items):,} items", "`recommend`, ms", "LightGBM, ms", "Ratio"], lines)


PARTS = {"row": one_row, "onnx": through_onnx, "ranking": ranking}


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args(arguments)
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        for part in options.only:
            print(PARTS[part](options.seed), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
