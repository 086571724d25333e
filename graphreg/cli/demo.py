"""``graphreg demo``."""

from typing import TYPE_CHECKING

import click

import graphreg
from graphreg.cli.output import json_option, progress_bar, show

if TYPE_CHECKING:
    import pandas as pd

_SHARED = "y -> x_ac, y -> r, y -> x_sp, e -> x_sp, e <-> y"
_GRAPHS = {"believer": "x_sp -> r", "skeptic": "r -> x_sp"}
# Each environment's share of items chosen, and how often x_sp agrees with the choice.
_TRAINING = {"spring": (0.6, 0.9), "summer": (0.4, 0.66)}
_SHIFTED = {"winter": (0.5, 0.2)}
_STORY = """\
Two kinds of user choose items (y). Both see a stable feature x_ac, a fashion x_sp that changes with the season (e),
and a recommendation r. A believer's r follows the fashion; a skeptic's fashion follows r.
"""


def _simulate(environments: dict[str, tuple[float, float]], seed: list[int], rows: int = 6_000) -> "pd.DataFrame":
    import numpy as np
    import pandas as pd

    generator = np.random.default_rng(seed)
    season = np.repeat(list(environments), rows)
    chosen, fashion = np.repeat(list(environments.values()), rows, axis=0).T
    y, skeptic = (generator.random(len(season)) < rate for rate in (chosen, 0.5))
    x_ac, x_sp, score = (y ^ (generator.random(len(y)) > rate) for rate in (0.75, fashion, 0.85))
    x_sp = np.where(skeptic & (generator.random(len(y)) < 0.1), score, x_sp)
    flags = pd.DataFrame({"x_ac": x_ac, "x_sp": x_sp, "r": np.where(skeptic, score, x_sp), "y": y}).astype(int)
    return flags.assign(e=season, user_type=np.where(skeptic, "skeptic", "believer"))


@click.command("demo")
@click.option("--seed", type=click.IntRange(0), default=0)
@json_option
def demo_command(seed: int, as_json: bool) -> None:
    """Simulate believers and skeptics, derive their objectives, and compare plain, robust and adapted models."""
    graphs = {name: graphreg.parse_graph(f"name: {name}\nedges: [{_SHARED}, {edge}]") for name, edge in _GRAPHS.items()}
    if not as_json:
        explained = (objective.explain() for part in graphreg.partition(graphs) for objective in part.objectives)
        click.echo("\n\n".join([_STORY.rstrip(), *explained, ""]), nl=False)

    test = _simulate(_TRAINING | _SHIFTED, [seed, 1])
    test["e"] = test.e.isin(list(_TRAINING)).map({True: "in distribution", False: "out of distribution"})
    with progress_bar() as progress:
        found = graphreg.evaluate(
            graphs, _simulate(_TRAINING, [seed, 0]), test=test, by="user_type", adapt=True, seed=seed, progress=progress
        )
    if as_json:
        show(found, as_json)
        return
    click.echo(f"{found.folds[0].summary}\n\nAccuracy on new rows: in the training seasons, and once fashion flips.\n")
    titles = {"plain": "plain", "graphreg": "robust", "adapted": "adapted"}
    click.echo(" " * 30 + "".join(f"{title:>9}" for title in titles.values()))
    for row in found.by_both:
        figures = "".join(f"{row.models[model]['accuracy']:9.1%}" for model in titles)
        click.echo(f"{row.partition:10}{row.environment:20}{figures}")
    click.echo("\nThe adapted model is the robust one, once it has seen the new rows without their labels.")
    click.echo("\nNext, on your own table:  graphreg init DATA --environment COLUMN --label COLUMN -o graph.yaml")
