import warnings
from functools import cache

import numpy as np
import pandas as pd
import pytest
import torch

import graphreg

NODES = "nodes:\n  x: {columns: [age, town, price, index, genre]}\n  r: {columns: [hype]}\n"
BELIEVER = graphreg.parse_graph(NODES + "edges: [x -> y, y -> r, e -> r]")
SKEPTIC = graphreg.parse_graph(NODES + "edges: [x -> y, e -> r]")
IDLE = graphreg.parse_graph(NODES + "edges: [x -> y, r -> y, e -> r]")


def draw(rows, seed, hype=(2.0, 0.5, -1.0)):
    """A log with gaps, a wild value, an interaction, and a column whose tie to the label shifts."""
    generator = np.random.default_rng(seed)
    log = pd.DataFrame(generator.normal(size=(rows, 3)), columns=["age", "price", "index"]).assign(
        user=generator.integers(40, size=rows),
        town=generator.choice(["Oslo", "Bern", "Köln", None], rows),
        genre=generator.choice(list("abcdef"), rows),
        e=generator.integers(len(hype), size=rows),
    )
    taste = log.age * log.price + log["index"] + 2 * (log.genre < "c") * (log.town == "Oslo") - log.town.isna()
    taste += generator.normal(size=rows) / 2
    log["hype"] = np.sign(taste) * np.array(hype)[log.e] + generator.normal(size=rows)
    log.loc[(taste > 1) & (generator.random(rows) < 0.3), "age"] = np.nan
    log.loc[0, "price"] = 1e9
    stars = np.digitize(taste, [-0.5, 0.8]) + 1
    return log.assign(
        y=np.where(taste > 0, "YES", "no"), stars=stars, taste=taste, kind=np.where(log.user % 2, "b", "s")
    )


def own_encoder(shapes):
    return torch.nn.Sequential(torch.nn.Linear(sum(shape[0] for shape in shapes.values()), 4), torch.nn.Tanh())


@cache
def fit(name):
    log, classifier, both = draw(900, 0), graphreg.GraphRegClassifier, {"b": BELIEVER, "s": SKEPTIC}
    X = log.drop(columns="y")
    with warnings.catch_warnings(action="ignore"):
        match name:
            case "linear" | "trees":
                return classifier(BELIEVER, model=name).fit(log)
            case "network":
                return graphreg.GraphRegRegressor(BELIEVER, model="mlp", hidden=[8], epochs=3).fit(X, 9 + log.taste)
            case "blend of three classes":
                return classifier(BELIEVER).fit(X, log.stars)
            case "adapted":
                new = draw(600, 1, hype=[3.0])
                return fit("linear").adapt(new, new.y)
            case "partitions":
                return classifier(both | {"idle": IDLE}, "kind", model="linear", min_rows=0).fit(log)
            case "users":
                users = {user: "sb"[user % 2] for user in range(40)}
                return classifier(both, "user", users=users, default_graph="s", model="linear").fit(log)
            case "own encoder":
                return classifier(BELIEVER, encoder=own_encoder, epochs=2).fit(log)


@pytest.fixture(scope="session")
def fitted():
    """Get a model by its name. Each is fitted once."""
    return fit


@pytest.fixture(
    params=["linear", "trees", "network", "blend of three classes", "adapted", "partitions", "users", "own encoder"]
)
def model(request):
    return fit(request.param)


@pytest.fixture
def new():
    """Rows with what training never saw: a new user, new values, other spellings, gaps and a huge number."""
    rows = draw(120, 2)
    rows.loc[:3, "town"] = ["Rome", " OSLO ", "", "köln"]
    rows.loc[4:5, "genre"] = ["z", None]
    rows.loc[6:7, "index"] = [np.nan, 1e30]
    rows.loc[8, ["user", "kind"]] = 999, "B"
    return rows


@pytest.fixture(scope="session")
def scores():
    """Predict with a classifier or a regressor."""
    return lambda model, rows: getattr(model, "predict_proba", model.predict)(rows)
