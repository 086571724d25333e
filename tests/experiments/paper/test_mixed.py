import numpy as np
import pytest

from experiments.paper import mixed
from experiments.paper.subclasses import draw


@pytest.mark.parametrize("impurity", [0, 0.25])
def test_the_same_share_of_each_subclass_is_mistaken(impurity):
    rng = np.random.default_rng(0)
    pure = draw(400, rng)
    told = mixed.mistaken(pure, impurity, rng)
    assert (told["user"] != pure["user"]).groupby(pure["user"]).mean().tolist() == [impurity, impurity]
    assert told.drop(columns="user").equals(pure.drop(columns="user"))


def test_a_quick_run_shows_that_pure_partitions_beat_one_model(tmp_path, capsys):
    mixed.main(["--quick", "--output", str(tmp_path)])
    header, _, *rows = (line.strip("| ").split(" | ") for line in capsys.readouterr().out.splitlines())
    assert header[2:] == ["α = 0"]
    pure = {(method, grouping): float(accuracy) for method, grouping, accuracy in rows}
    assert len(pure) == 4
    assert pure["defaults", "partitioned"] > pure["defaults", "pooled"]
    assert (tmp_path / "mixed.png").read_bytes().startswith(b"\x89PNG")
