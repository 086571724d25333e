"""Training each scheme on the years so far, and testing it on the next."""

import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

import graphreg
from experiments.paper.recbeer.embeddings import BERT, MINILM
from experiments.paper.recbeer.fashions import FASHIONS, split_users
from experiments.support.reporting import GRAPHS, progress

TEST_YEARS = tuple(range(2006, 2013))


@dataclass(frozen=True)
class Size:
    """How much a run does. `rows` and `test_rows` count the choices of one year."""

    encoder: str
    beers: int
    rows: int
    test_rows: int
    epochs: int
    seeds: int
    years: tuple[int, ...] = TEST_YEARS


SIZES = {
    "quick": Size(MINILM, beers=8, rows=40, test_rows=200, epochs=10, seeds=1, years=(2006, 2007)),
    "default": Size(MINILM, beers=100, rows=250, test_rows=2_000, epochs=100, seeds=5),
    "paper": Size(BERT, beers=3_000, rows=10_000, test_rows=10_000, epochs=700, seeds=5),
}


@dataclass(frozen=True)
class Scheme:
    """One row of the results. A scheme that is not `fashioned` is trained on years without any fashion."""

    name: str
    graph: graphreg.CausalGraph
    options: Mapping[str, Any]
    fashioned: bool = True


def schemes(epochs: int) -> list[Scheme]:
    """List the paper's three schemes, graphreg's defaults on two graphs, and a reference."""
    causal, anticausal = (_figure_1a(file) for file in ("fig1a_causal.yaml", "fig1a_anticausal.dot"))
    linear = {"model": "linear", "epochs": epochs, "batch_size": 1_024, "learning_rate": 0.01}
    penalty = {**linear, "weight": 100.0, "plain_penalty": True}
    plain = {**linear, "constraint": "none"}
    return [
        Scheme("causal: marginal MMD", causal, penalty),
        Scheme("anti-causal: conditional MMD", anticausal, penalty),
        Scheme("no penalty", causal, plain),
        Scheme("graphreg's defaults, causal graph", causal, {}),
        Scheme("graphreg's defaults, graph of the sampling", graphreg.load_graph(GRAPHS / "recbeer_sampled.yaml"), {}),
        Scheme("reference: no penalty, no fashions in training", causal, plain, fashioned=False),
    ]


@dataclass(frozen=True)
class Catalog:
    """The intervention space, with the features and the embedding of each of its reviews under the same index."""

    space: pd.DataFrame
    features: pd.DataFrame
    embeddings: pd.DataFrame

    def inputs(self, choices: pd.DataFrame) -> dict[str, Any]:
        """Return what a model may see of some sampled choices."""
        columns = {name: column.to_numpy() for name, column in self.features.loc[choices["visit"]].items()}
        return columns | {"review_text": self.embeddings.loc[choices["shown"]].to_numpy()}


def rolling_accuracy(catalog: Catalog, compared: list[Scheme], size: Size) -> pd.DataFrame:
    """Return a row for each seed, test year and scheme whose graph gives an objective that can be trained."""
    trainable = [scheme for scheme in compared if graphreg.derive(scheme.graph).trainable]
    seeds = progress(range(size.seeds), "seed")
    return pd.DataFrame([row for seed in seeds for row in _one_seed(catalog, trainable, size, seed)])


def _one_seed(catalog: Catalog, compared: list[Scheme], size: Size, seed: int) -> Iterator[dict[str, Any]]:
    rng = np.random.default_rng(seed)
    training, test = split_users(catalog.space, rng)
    histories = {
        fashioned: pd.concat(
            training.sample(level * fashioned, size.rows, rng).assign(e=year) for year, level in FASHIONS.items()
        )
        for fashioned in (True, False)
    }
    for year in progress(size.years, "  test year"):
        future = test.sample(FASHIONS[year], size.test_rows, rng)
        for scheme in compared:
            history = histories[scheme.fashioned]
            past = history[history["e"] < year]
            inputs = catalog.inputs(past)
            model = graphreg.GraphRegClassifier(scheme.graph, baseline=False, seed=seed, **scheme.options)
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", UserWarning)  # they are counted from the summary
                model.fit(inputs | {"e": past["e"].to_numpy()}, past["y"].to_numpy())
            yield {
                "scheme": scheme.name,
                "seed": seed,
                "year": year,
                "accuracy": model.score(catalog.inputs(future), future["y"]),
                "training": model.score(inputs, past["y"]),
                "warned": bool(model.summary_.warnings),
            }


def _figure_1a(file: str) -> graphreg.CausalGraph:
    """Give a graph of figure 1a this data's columns. It has no node for the user, whose features join x."""
    graph = graphreg.load_graph(GRAPHS / file)
    columns = {"x": ("style", "beer_*", "user_*"), "r": ("review_*",)}
    nodes = [replace(node, columns=columns.get(node.name, ())) for node in graph.nodes]
    return graphreg.CausalGraph(graph.edges, confounded=graph.confounded, nodes=nodes, name=graph.name)
