import json

import numpy as np
import pandas as pd
import pytest

from experiments.benchmarks import real_tables

pytest.importorskip("lightgbm")
TASKS = ("binary", "multiclass", "regression")


@pytest.fixture
def folder(tmp_path):
    """A table for each task. The label follows the price and the shop, and `leak` is a copy of it."""
    rng = np.random.default_rng(0)
    price, shop = rng.normal(size=800), rng.choice(["a", "b"], 800)
    worth = 2 * price + (shop == "a") + rng.normal(size=800)
    labels = np.where(worth > 0, "yes", "no"), np.digitize(worth, [-1, 1]), worth
    for task, label in zip(TASKS, labels, strict=True):
        rows = {"year": 2016 + np.arange(800) % 4, "price": price, "shop": shop, "bought": label, "leak": label}
        pd.DataFrame(rows).to_csv(tmp_path / f"{task}.csv.gz", index=False)
    shared = {"label": "bought", "environment": "year", "ordered": True, "not_features": ["leak"]}
    (tmp_path / "index.json").write_text(json.dumps([{"name": task, "task": task, **shared} for task in TASKS]))
    return tmp_path


def scores(printed):
    rows = (line.strip("| ").split(" | ") for line in printed.splitlines() if line.startswith("| "))
    return {name: list(map(float, cells[:4])) for name, *cells in rows if name in TASKS}


def test_every_model_finds_the_signal_of_every_task_and_none_sees_the_leak(folder, capsys):
    real_tables.main([str(folder), "--only", "stable"])
    found = scores(printed := capsys.readouterr().out)
    assert tuple(found) == TASKS
    assert all(25 < score < 90 for row in found.values() for score in row)
    lead = float(printed.split("The lead over LightGBM is ")[1].split()[0])
    assert lead == pytest.approx(np.median([ours - lightgbm for _, lightgbm, ours, _ in found.values()]), abs=0.16)


def test_catboost_stands_beside_the_proposed_graph(folder, capsys):
    pytest.importorskip("catboost")
    real_tables.main([str(folder), "--only", "natural"])
    found = scores(printed := capsys.readouterr().out)
    assert "The lead over CatBoost" in printed
    assert all(abs(catboost - lightgbm) < 8 for _, lightgbm, catboost, _ in found.values())


def test_a_planted_column_misleads_lightgbm(folder, capsys):
    real_tables.main([str(folder), "binary", "--only", "planted"])
    assert scores(capsys.readouterr().out)["binary"][1] < 10


def test_the_latest_environments_are_the_test(folder):
    about = json.loads((folder / "index.json").read_text())[0]
    split = real_tables.read_split(folder, about, np.random.default_rng(0))
    assert (set(split.train.e), set(split.test.e), split.features) == ({2016, 2017, 2018}, {2019}, ["price", "shop"])


def test_an_unknown_table_is_named(folder, capsys):
    with pytest.raises(SystemExit):
        real_tables.main([str(folder), "hotels"])
    assert "does not list hotels. Choose from binary" in capsys.readouterr().err
