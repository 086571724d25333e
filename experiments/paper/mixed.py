"""Figure 6 of Feder et al.: does a model for each subclass still pay when some users are taken for the other one?

python -m experiments.paper.mixed
"""

from collections.abc import Sequence
from itertools import product

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from experiments.paper.subclasses import SIZES, draw, fit
from experiments.support.reporting import make_parser, markdown_table, percent, progress, publish

METHODS = {"λ > 0": "penalty alone", "defaults": "defaults"}
STEPS = (0.0, 0.05, 0.1, 0.15, 0.2, 0.25)
#: The impurities, and the seeds.
GRIDS = {"quick": ((0.0,), 1), "default": (STEPS, 3), "paper": (STEPS, 5)}


def mistaken(table: pd.DataFrame, impurity: float, rng: np.random.Generator) -> pd.DataFrame:
    """Move a share of each subclass's rows into the other."""
    moved = table.groupby("user").sample(frac=impurity, random_state=rng).index
    other = table["user"].map({"believer": "skeptic", "skeptic": "believer"})
    return table.assign(user=table["user"].mask(table.index.isin(moved), other))


def run(rows: int, test_rows: int, impurities: Sequence[float], seeds: int) -> pd.DataFrame:
    """Return the accuracy out of distribution, where users are mistaken as often as in training."""
    results = []
    for seed, impurity in progress(product(range(seeds), impurities), "mixed"):
        rng = np.random.default_rng(seed)
        pure = draw(rows, rng), draw(test_rows, rng, shifted=True)
        training, test = (mistaken(table, impurity, rng) for table in pure)
        for (method, name), grouping in product(METHODS.items(), ("partitioned", "pooled")):
            model = fit(training, method, seed, pooled=grouping == "pooled")
            results.append((name, grouping, impurity, seed, model.score(test, test["y"])))
    return pd.DataFrame(results, columns=["method", "grouping", "impurity", "seed", "accuracy"])


def table(results: pd.DataFrame) -> str:
    """Lay the results out with a column for each impurity."""
    rows = [
        [*names, *runs.groupby("impurity")["accuracy"].agg(percent)]
        for names, runs in results.groupby(["method", "grouping"], sort=False)
    ]
    return markdown_table(["Method", "Models", *(f"α = {each:g}" for each in sorted(set(results["impurity"])))], rows)


def plot(results: pd.DataFrame) -> Figure:
    """Draw the mean over seeds as a line, and their range as a band."""
    figure = Figure(figsize=(6.5, 3.2), layout="constrained")
    axes = figure.subplots()
    for (method, grouping), runs in results.groupby(["method", "grouping"], sort=False):
        spread = 100 * runs.groupby("impurity")["accuracy"].agg(["mean", "min", "max"])
        colour = f"C{1 + list(METHODS.values()).index(method)}"
        axes.plot(spread["mean"], "--" if grouping == "pooled" else "o-", color=colour, label=f"{method}, {grouping}")
        axes.fill_between(spread.index, spread["min"], spread["max"], color=colour, alpha=0.15, linewidth=0)
    axes.set(
        xlabel="Impurity α: the share of users taken for the other subclass", ylabel="Accuracy out of distribution (%)"
    )
    figure.legend(loc="outside right center", frameon=False)
    return figure


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the experiment, and save its table and plot."""
    options = make_parser(__doc__).parse_args(arguments)
    (rows, test_rows, _), (impurities, seeds) = SIZES[options.size], GRIDS[options.size]
    results = run(rows, test_rows, impurities, options.seeds or seeds)
    publish("mixed", table(results), plot(results), options.output)


if __name__ == "__main__":
    main()
