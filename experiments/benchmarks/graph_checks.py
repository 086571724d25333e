"""Measure `check` and `infer_graphs` on simulated tables, and print the figures of docs/results.md.

python -m experiments.benchmarks.graph_checks
"""

import argparse
import warnings
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from numpy.random import Generator, default_rng

from experiments.support.graph_checks_tables import (
    BLOCKS,
    FAN,
    FIGURE_8,
    FORK,
    NESTED,
    STEADY,
    Draw,
    binary,
    blocks,
    bounded,
    coded,
    continuous,
    exact,
    fan,
    few_repeat,
    habits,
    kinks,
    long_tailed,
    nested,
    population,
    slanted,
    spread,
    steps,
)
from graphreg import CausalGraph, GraphRegClassifier, check, infer_graphs

DRAWS: dict[str, Draw] = {"binary": binary, "continuous": continuous}
ROWS, USERS, ROWS_EACH = 3000, 400, 50
#: At test, x_sp is unrelated to its cause in one environment, and opposed to it in the other.
SHIFTED = (0.5, 0.1)
SHAPES = {
    "steps": steps,
    "kinks": kinks,
    "exact functions": exact,
    "coded classes": coded,
    "repeated users, with `groups=`": habits,
    "a slanted jump in three heavy-tailed columns": slanted,
}
#: Tables whose users have habits, and their rows.
HABITS: dict[str, tuple[Callable[..., pd.DataFrame], int]] = {
    **{
        f"{link}, {rows // 15:,} users of 15 rows": (partial(bounded, link=link), rows)
        for link in ("ratings", "clicks", "counts")
        for rows in (ROWS, 5 * ROWS)
    },
    "ratings, 1,500 users of 2 rows": (partial(bounded, link="ratings", each=2), ROWS),
    "ratings, 3,000 rows of long-tailed users": (long_tailed, ROWS),
    "numbers, 2,700 users of one row and 60 of five": (few_repeat, ROWS),
    "clicks with little noise, 200 users of 15 rows": (partial(bounded, link="sure clicks"), ROWS),
    "the same given three columns, 375 users of 8": (partial(bounded, link="sure clicks", each=8, columns=3), ROWS),
}
WEAK_TIE = 0.2
TIE = 0.4  # the correlation of the noise that the children of a false fork share


def refuted_share(graph: CausalGraph, draw: Callable[[int, Generator], pd.DataFrame], tables: int, rows: int) -> float:
    """Return the share of seeded tables that refute a graph."""
    drawn = (draw(rows, default_rng(seed)) for seed in range(tables))
    return float(np.mean([check(graph, table, groups="user" if "user" in table else None).refuted for table in drawn]))


def _fewer(tables: int) -> int:
    """A false graph takes longer to check, and fewer tables show that it is nearly always refuted."""
    return max(1, tables // 10)


def study_check(tables: int) -> None:
    """Print how often true and false graphs are refuted."""
    cases: list[tuple[str, CausalGraph, Callable[[int, Generator], pd.DataFrame]]] = []
    for true in (True, False):
        for features, draw in (("binary", binary), ("continuous", continuous)):
            for kind in FIGURE_8:
                claimed = kind if true else next(other for other in FIGURE_8 if other != kind)
                told = f"{'True' if true else 'False'}: {claimed}'s graph, {kind}s' rows, {features}"
                cases.append((told, FIGURE_8[claimed], partial(draw, kind)))
        if true:
            cases.append(("True: blocks, curves, text and selection", BLOCKS, blocks))
            cases.append(("True: five children with the same steps", FAN, fan))
    cases.append(("False: misses a threefold deviation", STEADY, partial(spread, factor=3)))
    print(f"| Graph and data | Refuted at 500 rows | At {ROWS:,} rows |\n|---|---|---|")
    for told, graph, draw_rows in cases:
        counts = {500: tables, ROWS: tables if told.startswith("True") else _fewer(tables)}
        shares = (refuted_share(graph, draw_rows, count, rows) for rows, count in counts.items())
        print(f"| {told} | {' | '.join(f'{share:.1%}' for share in shares)} |", flush=True)


def study_shapes(tables: int) -> None:
    """Print how often a fork is refuted, by the shape of its links."""
    print(f"| Links | True, 500 rows | True, {ROWS:,} | False, 500 rows | False, {ROWS:,} |\n|---|---|---|---|---|")
    for told, draw in SHAPES.items():
        shares = (
            refuted_share(FORK, partial(draw, tie=tie), count, rows)
            for tie, count in ((0, tables), (TIE, _fewer(tables)))
            for rows in (500, ROWS)
        )
        print(f"| {told} | {' | '.join(f'{share:.1%}' for share in shares)} |", flush=True)


def study_habits(tables: int) -> None:
    """Print how often a fork is refuted with `groups=`, by its links and by how its users repeat."""
    print(f"| Columns and users | True | False, {WEAK_TIE} | False, {TIE} |\n|---|---|---|---|")
    for told, (draw, rows) in HABITS.items():
        counts = {0: tables, WEAK_TIE: _fewer(tables), TIE: _fewer(tables)}
        shares = (refuted_share(FORK, partial(draw, tie=tie), count, rows) for tie, count in counts.items())
        print(f"| {told} | {' | '.join(f'{share:.1%}' for share in shares)} |", flush=True)


def assigned(table: pd.DataFrame, graphs: dict[str, CausalGraph] = FIGURE_8) -> tuple[dict[str, str], dict[str, str]]:
    """Return each user's inferred graph, and their true one."""
    truth = {str(user): kind for user, kind in table.groupby("user").kind.first().items()}
    return infer_graphs(graphs, table, by="user").assignments, truth


def study_inference(seeds: int) -> None:
    """Print how many users get the right graph."""
    print("| Features | Rows a user | Right | No graph | Wrong | Right in the worst seed |\n|---|---|---|---|---|---|")
    cases = {features: (FIGURE_8, partial(population, draw)) for features, draw in DRAWS.items()}
    cases["continuous, with habits"] = NESTED, partial(nested, list(NESTED), habit=1)
    for features, (graphs, draw) in cases.items():
        for rows in (ROWS_EACH, 10):
            shares = []
            for seed in range(seeds):
                found, truth = assigned(draw(USERS, rows, default_rng(seed)), graphs)
                right, empty = np.mean([(found[user] == kind, not found[user]) for user, kind in truth.items()], axis=0)
                shares.append((right, empty, max(1 - right - empty, 0)))
            figures = (*np.mean(shares, axis=0), min(shares)[0])
            print(f"| {features} | {rows} | {' | '.join(f'{figure:.1%}' for figure in figures)} |", flush=True)


def shifted_accuracy(train: pd.DataFrame, test: pd.DataFrame, users: dict[str, str]) -> float:
    """Fit with a users table, and score on the same users' rows in new environments."""
    model = GraphRegClassifier(FIGURE_8, "user", users=users, default_graph="believer", baseline=False)
    with warnings.catch_warnings(action="ignore"):
        return float(np.mean(model.fit(train).predict(test) == test.y))


def study_fit(seeds: int) -> None:
    """Print the accuracy under shift of models fitted on inferred graphs, on the true ones, and on one for all."""
    print("| Features | True graphs | Inferred graphs | All believers | All skeptics |\n|---|---|---|---|---|")
    for features, draw in DRAWS.items():
        scores = []
        for seed in range(seeds):
            rng = default_rng(seed)
            train, test = population(draw, USERS, ROWS_EACH, rng), population(draw, USERS, ROWS_EACH, rng, SHIFTED)
            found, truth = assigned(train)
            tables = (truth, found, *(dict.fromkeys(truth, kind) for kind in FIGURE_8))
            scores.append([shifted_accuracy(train, test, users) for users in tables])
        print(f"| {features} | {' | '.join(f'{score:.1%}' for score in np.mean(scores, axis=0))} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="check|shapes|habits|infer|fit", help="the parts; all by default")
    parser.add_argument("--tables", type=int, default=200, help="simulated tables for each figure of check")
    arguments = parser.parse_args()
    studies = {
        "check": partial(study_check, arguments.tables),
        "shapes": partial(study_shapes, arguments.tables),
        "habits": partial(study_habits, arguments.tables),
        "infer": partial(study_inference, 3),
        "fit": partial(study_fit, 3),
    }
    if unknown := set(arguments.parts) - set(studies):
        parser.error(f"there is no part {min(unknown)}")
    for part in arguments.parts or studies:
        studies[part]()
        print()


if __name__ == "__main__":
    main()
