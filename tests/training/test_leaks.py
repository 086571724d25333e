import numpy as np
import pandas as pd
import pytest

from graphreg.training.leaks import label_copies


@pytest.mark.parametrize("classes", [0, 2, 5])
def test_only_copies_of_the_label_are_named(encoded, classes):
    generator = np.random.default_rng(classes)
    y = np.sort(generator.integers(classes, size=800) if classes else generator.normal(size=800))
    noise = generator.normal(size=800)
    copies = {"x_same": y, "x_scaled": np.exp(y + noise / 100)}
    if classes:
        copies["x_gap"] = np.where(y == 0, np.nan, noise if classes == 2 else y)
    honest = {"x_strong": y + 0.3 * noise, "x_flag": noise > 2, "x_id": [f"u{at}" for at in noise.argsort() // 2]}
    told = list(label_copies(*encoded(pd.DataFrame(copies | honest).assign(y=y, e=0), classes)))
    assert [warning.split('"')[1] for warning in told] == list(copies)
