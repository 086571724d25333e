import pytest

from experiments.benchmarks.logs import made_up_log

pytest.importorskip("lightgbm")
from experiments.benchmarks import serving_speed


@pytest.mark.slow
@pytest.mark.parametrize("part", serving_speed.PARTS)
def test_each_part_times_both_sides(part, monkeypatch, capsys):
    for name, size in {"REQUESTS": 4, "BATCH": 20, "TURNS": 1, "USERS": 2, "ITEMS": 20}.items():
        monkeypatch.setattr(serving_speed, name, size)
    tables = [("log", made_up_log(300, 0).drop(columns="logit"))]
    monkeypatch.setattr(serving_speed, "request_tables", lambda seed: tables)
    serving_speed.main(["--only", part])
    _, *figures = capsys.readouterr().out.strip().splitlines()[-1].strip("| ").split(" | ")
    assert len(figures) == 3 and float(figures[0]) > 0
