"""Ids, times, tags and text, through every way of serving."""

import pickle

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import torch

import graphreg
from tests.codes import warned

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
HEAD = """
nodes: {x: {columns: [user, day]}, r: {columns: [film, genres, plot]}}
kinds: {user: id, film: id, day: time, genres: tags, plot: text}
"""
GRAPHS = {
    "a": graphreg.parse_graph(HEAD + "edges: [x -> y, r -> y, e -> x]"),
    "b": graphreg.parse_graph(HEAD + "edges: [x -> y, r -> y, e -> r]"),
}


class Towers(torch.nn.Module):
    def __init__(self, shapes):
        super().__init__()
        self.users, self.films = (torch.nn.Embedding(shapes[name][0], 3) for name in ("user", "film"))

    def forward(self, columns):
        return torch.cat([self.users(columns["user"]) * self.films(columns["film"]), columns["genres"]], 1)


@pytest.fixture(scope="module")
def log():
    generator = np.random.default_rng(0)
    user, film, days, e = (generator.integers(size, size=900) for size in (30, 20, 300, 2))
    log = pd.DataFrame({"user": user, "film": [f"F{each}" for each in film], "e": e})
    log["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(days, unit="D")
    log["genres"] = [[["War"], ["War", "Drama"], ["Comedy"]][each % 3] for each in film]
    log["plot"] = [f"a {'dull' if each % 2 else 'fine'} story of {each % 5} friends" for each in film]
    return log.assign(y=user % 2 + film % 2 + (film % 3 == 0) + days / 300 + generator.normal(size=900) > 2)


@pytest.mark.parametrize(
    "options",
    [
        {
            "graphs": GRAPHS,
            "by": "user",
            "users": dict.fromkeys(range(15), "a"),
            "default_graph": "b",
            "model": "linear",
        },
        {"graphs": GRAPHS["a"], "encoder": Towers, "epochs": 40, "learning_rate": 0.05},
    ],
    ids=["the id also routes", "own encoder"],
)
def test_every_way_of_serving_agrees(log, options, tmp_path):
    model, rows = graphreg.GraphRegClassifier(**options).fit(log), log[:100].copy()
    rows.loc[0, "user"], rows.loc[1, "film"], rows.loc[2, "film"], rows.loc[3, "plot"] = 99, "f1", None, None
    expected, signature = model.predict_proba(rows), model.signature()
    assert expected[:, 1].std() > 0.01
    assert {each.name for each in signature.inputs if each.form == "category"} == {"user", "film"}
    model.to_onnx(tmp_path / "model.onnx")
    raw = {"user": rows.user.astype(str).to_numpy(object), "film": rows.film.fillna("").to_numpy(object)}
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    for found in (
        session.run(None, signature.onnx_inputs(rows))[0],
        session.run(None, signature.onnx_inputs(rows) | raw)[0],
        np.concatenate([model.predict_proba(record) for record in rows.to_dict("records")]),
        pickle.loads(pickle.dumps(model)).predict_proba(rows),
    ):
        np.testing.assert_allclose(found, expected, atol=1e-6)
    users, films = rows[["user", "day"]][:6], log[["film", "genres", "plot"]].drop_duplicates("film")
    best = model.predict_proba(users.merge(films, how="cross"))[:, 1].reshape(6, -1).max(1)
    np.testing.assert_allclose(model.recommend(users, films, 1).score, best, atol=1e-6)


def test_recommend_finds_the_ids_in_any_place_and_says_if_they_are_respelled(log):
    model = graphreg.GraphRegClassifier(GRAPHS["a"], model="linear").fit(log)
    users, films = log[["day", "user"]].drop_duplicates("user"), log[["plot", "genres", "film"]].drop_duplicates("film")
    assert list(model.recommend(users, films, 1))[:3] == ["user", "rank", "film"]
    with warned("unlike-training", match='"user" has values that training never saw'):
        model.recommend(users.assign(user=users.user + 1_000), films)
    with pytest.raises(graphreg.DataError, match='"film" has the id "f'):
        model.recommend(users, films.assign(film=films.film.str.lower()))
