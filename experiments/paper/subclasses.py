"""Table 1 of Feder et al.: believers and skeptics, each with a model of their own or with one for both.

python -m experiments.paper.subclasses
"""

import warnings
from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import graphreg
from experiments.support.reporting import GRAPHS, make_parser, markdown_table, percent, progress, publish
from graphreg.scm import load_scm, verify

USERS = {"believer": GRAPHS / "fig5_believer.yaml", "skeptic": GRAPHS / "fig5_skeptic.dot"}
SCMS = {user: load_scm(GRAPHS / "scms" / f"fig5_{user}.yaml") for user in USERS}
TRAINED_ON = (*USERS, "both")
#: The paper names no model or weight. This network can express any function of the three bits.
NETWORK: dict[str, Any] = {"model": "mlp", "hidden": (16, 16), "epochs": 40, "batch_size": 2048, "learning_rate": 0.01}
METHODS: dict[str, dict[str, Any]] = {
    "λ = 0": {"weight": 0, **NETWORK},
    "λ > 0": {"weight": 10, "plain_penalty": True, **NETWORK},  # equation 4 as written
    "defaults": {},
}
#: Rows of each subclass to train on and to test on, and seeds. The paper gives no sizes.
SIZES = {"quick": (1_000, 1_000, 1), "default": (20_000, 50_000, 5), "paper": (20_000, 50_000, 5)}
#: In and out of distribution, on believers and then on skeptics. Its table swaps the two names, so this goes by edge.
PAPER = {
    **{("λ = 0", users): ("78.0 / 50.0", "89.8 / 75.1") for users in TRAINED_ON},
    ("λ > 0", "believer"): ("71.1 / 75.6", "74.7 / 75.5"),
    ("λ > 0", "skeptic"): ("69.8 / 52.5", "88.5 / 85.2"),
    ("λ > 0", "both"): ("70.0 / 64.6", "78.9 / 78.1"),
}


def draw(rows: int, rng: np.random.Generator, *, shifted: bool = False) -> pd.DataFrame:
    """Draw `rows` rows of each subclass, which the column ``user`` names."""
    tables = [
        scm.sample(rows, seed=int(rng.integers(2**31)), split="test" if shifted else "train").assign(user=user)
        for user, scm in SCMS.items()
    ]
    return pd.concat(tables, ignore_index=True)


def fit(table: pd.DataFrame, method: str, seed: int, *, pooled: bool = False) -> graphreg.GraphRegClassifier:
    """Train a model for each subclass in a table, or one for them all."""
    graphs = {user: USERS[user] for user in table["user"].unique()}
    model = graphreg.GraphRegClassifier(
        graphs, "user", grouping="pooled" if pooled else "graph", baseline=False, seed=seed, **METHODS[method]
    )
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # they stay in the model's summary
        return model.fit(table)


def run(
    rows: int,
    test_rows: int,
    seeds: int,
    methods: Sequence[str] = tuple(METHODS),
    trained_on: Sequence[str] = TRAINED_ON,
) -> pd.DataFrame:
    """Return the accuracy of every model on each subclass, in distribution and shifted."""
    results = []
    for seed, method, users in progress(product(range(seeds), methods, trained_on), "subclasses"):
        rng = np.random.default_rng(seed)
        training = draw(rows, rng)
        own = training if users == "both" else training[training["user"] == users]
        model = fit(own, method, seed, pooled=users == "both")
        for shifted in (False, True):
            test = draw(test_rows, rng, shifted=shifted)
            routed = test if users == "both" else test.assign(user=users)
            for tested_on, accuracy in (test["y"] == model.predict(routed)).groupby(test["user"]).mean().items():
                results.append((method, users, tested_on, shifted, seed, accuracy))
    return pd.DataFrame(results, columns=["method", "trained_on", "tested_on", "shifted", "seed", "accuracy"])


def optima() -> dict[tuple[str, str], tuple[float, float]]:
    """Return the exact accuracy of each subclass's best plain and invariant predictor, in distribution and shifted."""
    found = {}
    for user, scm in SCMS.items():
        predictors = verify(scm).predictors
        for kind in ("plain", "invariant"):
            best = predictors[kind]
            assert best.test is not None
            found[kind, user] = best.train.value, best.test.value
    return found


def table(results: pd.DataFrame) -> str:
    """Lay the results out as the paper does, beside its figures."""
    rows = []
    for (method, users), runs in results.groupby(["method", "trained_on"], sort=False):
        cells = runs.groupby(["tested_on", "shifted"])["accuracy"].agg(percent)
        ours = [" / ".join(cells[user]) for user in USERS]
        theirs = PAPER.get((method, users), ("", ""))
        rows.append([method, users, ours[0], theirs[0], ours[1], theirs[1]])
    best = {key: " / ".join(percent([value]) for value in pair) for key, pair in optima().items()}
    for kind in ("plain", "invariant"):
        rows.append([f"exact optimum, {kind}", "their own", best[kind, "believer"], "", best[kind, "skeptic"], ""])
    header = ["Method", "Trained on", "On believers (x→r), ID / OOD", "Paper", "On skeptics (r→x), ID / OOD", "Paper"]
    return markdown_table(header, rows)


def plot(results: pd.DataFrame) -> Figure:
    """Draw the accuracy out of distribution, with a panel for each subclass."""
    figure, best = Figure(figsize=(8, 3), layout="constrained"), optima()
    for axes, user in zip(figure.subplots(1, 2, sharey=True), USERS, strict=True):
        runs = results[results["shifted"] & (results["tested_on"] == user)]
        for at, (method, own) in enumerate(runs.groupby("method", sort=False)):
            means = 100 * own.groupby("trained_on")["accuracy"].mean()[list(TRAINED_ON)]
            axes.bar(np.arange(len(means)) + 0.27 * (at - 1), means, 0.25, label=method)
        axes.axhline(100 * best["invariant", user][1], color="black", linestyle=":", label="invariant optimum")
        axes.set_xticks(range(len(TRAINED_ON)), TRAINED_ON)
        axes.set(title=f"Tested on {user}s", xlabel="Trained on", ylim=(0, 100))
    figure.axes[0].set_ylabel("Accuracy out of distribution (%)")
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside right center", frameon=False)
    return figure


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the experiment, and save its table and plot."""
    options = make_parser(__doc__).parse_args(arguments)
    rows, test_rows, seeds = SIZES[options.size]
    results = run(rows, test_rows, options.seeds or seeds)
    publish("subclasses", table(results), plot(results), options.output)


if __name__ == "__main__":
    main()
