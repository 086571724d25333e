import numpy as np
import pandas as pd
import pytest
import torch

from graphreg.stats.leakage import label_copies


def leaking(layout, rows, group=None):
    return label_copies(layout.simple_columns(rows.inputs), rows.label, group)


@pytest.mark.parametrize("classes", [0, 2, 5])
def test_only_copies_of_the_label_are_named(encoded, classes):
    generator = np.random.default_rng(classes)
    y = np.sort(generator.integers(classes, size=800) if classes else generator.normal(size=800))
    noise = generator.normal(size=800)
    copies = {"x_same": y, "x_scaled": np.exp(y + noise / 100)}
    if classes:
        copies["x_nearly"] = np.where(np.arange(800) % 100, y, (y + 1) % classes)
    if classes:
        copies["x_gap"] = np.where(y == 0, np.nan, noise if classes == 2 else y)
    honest = {"x_strong": y + 0.3 * noise, "x_flag": noise > 2, "x_id": [f"u{at}" for at in noise.argsort() // 2]}
    told = leaking(*encoded(pd.DataFrame(copies | honest).assign(y=y, e=0), classes))
    assert told == list(copies)


@pytest.mark.parametrize("classes", [0, 2])
@pytest.mark.parametrize(("users", "label_of"), [(100, "user"), (100, "row"), (5, "row")])
def test_a_label_that_belongs_to_the_user_counts_once_for_each(encoded, classes, users, label_of):
    generator = np.random.default_rng(0)
    user = np.arange(5000) % users
    y = generator.integers(classes, size=5000) if classes else generator.normal(size=5000)
    y = y[user] if label_of == "user" else y
    table = pd.DataFrame({"x_income": generator.normal(size=users)[user], "x_same": y, "y": y, "e": 0})
    told = leaking(*encoded(table, classes), torch.tensor(user))
    assert told == ["x_same"]
