"""Figure 4 of Feder et al. (RecFashion): anti-causal shoppers, and a colour whose tie to their choice shifts.

python -m experiments.paper.recfashion --data FOLDER
"""

import sys
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import graphreg
from experiments.support.recfashion_data import FASHION_MNIST, SPREAD, Items, Table, load_items, show
from experiments.support.reporting import GRAPHS, make_parser, markdown_table, percent, progress, publish

ANCHOR = 0.8  # the text tests at this rate, and the figure's caption trains at it
FLIPPED = 0.2
TEST_RATES = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, ANCHOR)
TEST_SHARE, LEAST_ITEMS = 0.2, 100
FALLBACK = 10.0  # where the search keeps no weight: none was needed, or each collapsed the model
GRAY, DEFAULTS, ADAPTED = "gray image (ceiling)", "graphreg's defaults", "defaults, adapted without labels"
#: Appendix B.2: equation 4 as written, on the last hidden layer, at 5,000 for 125 of 1,900 epochs and then at 1.
AS_PUBLISHED: dict[str, Any] = {
    "distance": "coral",
    "plain_penalty": True,
    "penalize": "representation",
    "weight": [(0, 5000), (125 / 1900, 1)],
    "batch_size": 1024,
    "learning_rate": 0.001,
}


@dataclass(frozen=True)
class Size:
    """How much to run. `published_epochs` is for the paper's recipe, and `epochs` for the safeguarded penalties."""

    rates: tuple[float, ...]
    seeds: int
    width: int
    published_epochs: int
    epochs: int
    items: int | None = None


SIZES = {
    "quick": Size((ANCHOR,), seeds=1, width=16, published_epochs=5, epochs=5, items=400),
    "default": Size((FLIPPED, 0.5, ANCHOR), seeds=3, width=64, published_epochs=30, epochs=100),
    "paper": Size(TEST_RATES, seeds=3, width=256, published_epochs=1900, epochs=300),
}


def split(items: Items, rate: float, seed: int, *, tinted: bool = True) -> tuple[Table, Items]:
    """Return a log of six environments whose mean rate is `rate`, and the items that were kept out of it."""
    rng = np.random.default_rng(seed)
    unseen, seen = np.split(rng.permutation(len(items)), [round(TEST_SHARE * len(items))])
    return show(items.take(seen), [rate + step for step in SPREAD], rng, tinted=tinted), items.take(unseen)


def fit(training: Table, seed: int, options: Mapping[str, Any]) -> graphreg.GraphRegClassifier:
    """Train on the objective of graphs/recfashion.yaml, unless the options name another constraint."""
    model = graphreg.GraphRegClassifier(GRAPHS / "recfashion.yaml", baseline=False, seed=seed, **options)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # they stay in the model's summary
        return model.fit(training)


def methods(items: Items, size: Size) -> dict[str, dict[str, Any]]:
    """Return each row's options. A safeguarded penalty's weight is chosen once, by the search."""
    network = {"model": "mlp", "hidden": (size.width,) * 3}
    published = {**network, **AS_PUBLISHED, "epochs": size.published_epochs}
    training, safeguarded = split(items, FLIPPED, seed=0)[0], {}
    steps = {"batch_size": 4096, "epochs": size.epochs, "learning_rate": AS_PUBLISHED["learning_rate"]}
    for distance in progress(("coral", "mmd"), "choosing weights"):
        options = {**network, **steps, "distance": distance}
        trials = fit(training, 0, {**options, "method": "penalty"}).summary_.partitions[0].trials
        safeguarded[distance] = {
            **options,
            "weight": next(trial.weight for trial in trials if trial.chosen) or FALLBACK,
        }
    coral, mmd = safeguarded.values()
    return {
        "no penalty": {**network, "constraint": "none"},
        "marginal CORAL, paper's recipe": {**published, "constraint": "marginal"},
        "conditional CORAL, paper's recipe": published,
        f"marginal MMD, λ = {mmd['weight']:g}": {**mmd, "constraint": "marginal"},
        f"conditional CORAL, λ = {coral['weight']:g}": coral,
        f"conditional MMD, λ = {mmd['weight']:g}": mmd,
        DEFAULTS: {},
        GRAY: {**network, "constraint": "none"},
    }


def run(items: Items, rates: Sequence[float], seeds: int, rows: Mapping[str, Mapping[str, Any]]) -> pd.DataFrame:
    """Train each row at each rate, and return its accuracy on unseen items at every test rate."""
    results = []
    for seed, rate, method in progress(product(range(seeds), rates, rows), "recfashion"):
        training, unseen = split(items, rate, seed, tinted=method != GRAY)
        model = fit(training, seed, rows[method])
        for test_rate in TEST_RATES:
            test = show(unseen, [test_rate], np.random.default_rng([seed, 1]), tinted=method != GRAY)
            results.append((method, rate, test_rate, seed, model.score(test, test["y"])))
            if method == DEFAULTS:
                adapted = model.adapt({"image": test["image"]})
                results.append((ADAPTED, rate, test_rate, seed, adapted.score(test, test["y"])))
    return pd.DataFrame(results, columns=["method", "trained", "tested", "seed", "accuracy"])


def table(results: pd.DataFrame) -> str:
    """Lay out the text's protocol, and then the caption's at the flipped rate."""
    pairs = [*((rate, ANCHOR) for rate in sorted(set(results["trained"]))), (ANCHOR, FLIPPED)]
    rows = [
        [method, *runs.groupby(["trained", "tested"])["accuracy"].agg(percent)[pairs]]
        for method, runs in results.groupby("method", sort=False)
    ]
    return markdown_table(["Training p → test p", *(f"{trained} → {tested}" for trained, tested in pairs)], rows)


def plot(results: pd.DataFrame, source: str) -> Figure:
    """Draw both protocols side by side."""
    figure = Figure(figsize=(10, 3.5), layout="constrained")
    protocols = ("tested", "trained", "p in training"), ("trained", "tested", "p at test")
    for axes, (fixed, varied, label) in zip(figure.subplots(1, 2, sharey=True), protocols, strict=True):
        for method, runs in results[results[fixed] == ANCHOR].groupby("method", sort=False):
            style = "k:" if method == GRAY else ".--" if method.startswith(("no", "marginal")) else ".-"
            axes.plot(100 * runs.groupby(varied)["accuracy"].mean(), style, label=method)
        axes.set(title=f"{fixed.capitalize()} at p = {ANCHOR}", xlabel=label)
    figure.axes[0].set_ylabel("Accuracy (%)")
    figure.suptitle(source)
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside right center", frameon=False)
    return figure


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the experiment, and save its table and plot."""
    parser = make_parser(__doc__)
    parser.add_argument(
        "--data",
        type=Path,
        default=FASHION_MNIST,
        help="the folder of Fashion Product Images, or its prepared .npz (default: Fashion-MNIST, as a stand-in)",
    )
    options = parser.parse_args(arguments)
    size = SIZES[options.size]
    try:
        items = load_items(options.data)
    except graphreg.DataError as error:
        sys.exit(str(error))
    if len(items) < LEAST_ITEMS:
        sys.exit(f"{options.data} has {len(items)} usable items. Six environments need {LEAST_ITEMS} or more.")
    if size.items:
        items = items.take(np.random.default_rng(0).permutation(len(items))[: size.items])
    results = run(items, size.rates, options.seeds or size.seeds, methods(items, size))
    source = f"{items.source}: {len(items):,} items"
    publish("recfashion", f"{source}\n\n{table(results)}", plot(results, source), options.output)


if __name__ == "__main__":
    main()
