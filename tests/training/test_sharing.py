"""Partitions learn items from one another, unless their tastes differ."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from graphreg import GraphRegClassifier, parse_graph

KINDS = 6


def log(seed, signs):
    generator, appeal = np.random.default_rng(seed), np.random.default_rng(0).normal(0, 1.5, 600)
    kind, item, e = (generator.integers(count, size=9000) for count in (KINDS, 600, 2))
    y = generator.logistic(size=9000) < np.resize(signs, KINDS)[kind] * appeal[item]
    return pd.DataFrame({"kind": kind.astype(str), "item": item, "x": generator.normal(size=9000), "e": e, "y": y})


def auc(graphs, signs, **options):
    model, test = GraphRegClassifier(graphs, model="linear", **options).fit(log(1, signs)), log(2, signs)
    return roc_auc_score(test.y, model.predict_proba(test)[:, 1])


def graph(kind, edges="x -> y"):
    return parse_graph(f"nodes: {{h{kind}: unseen}}\nedges: [e -> item -> y, {edges}]\nkinds: {{item: id}}")


@pytest.mark.parametrize("others", ["x -> y", "e -> x, y -> x"])
def test_splitting_users_who_are_alike_costs_little(others):
    graphs = {str(kind): graph(kind, others if kind % 2 else "x -> y") for kind in range(KINDS)}
    assert auc(graphs, [1], by="kind") > auc(graph(0), [1]) - 0.01


def test_users_of_opposite_tastes_keep_their_own_effects():
    assert auc({str(kind): graph(kind) for kind in range(KINDS)}, [1, -1], by="kind") > 0.68
