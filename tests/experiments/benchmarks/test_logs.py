import pandas as pd
import pytest

from experiments.benchmarks import logs


def test_the_latest_fifth_of_each_user_is_the_test(tmp_path):
    (tmp_path / "tables").mkdir()
    films = pd.DataFrame({"user": [1] * 5 + [2] * 10, "timestamp": [9, 1, 2, 3, 4, *range(20, 30)]})
    films.to_csv(tmp_path / "tables" / "movielens_years.csv.gz", index=False)
    _, log, held, *_ = next(logs.real_logs(tmp_path))
    assert log.timestamp[held].tolist() == [9, 28, 29]


def test_requests_are_timed_beside_lightgbm(monkeypatch, capsys):
    pytest.importorskip("lightgbm")
    monkeypatch.setattr(logs, "REQUESTS", 4)
    monkeypatch.setattr(logs, "request_tables", lambda seed: [("log", logs.made_up_log(300, 0).drop(columns="logit"))])
    logs.main(["--only", "latency"])
    name, *times = capsys.readouterr().out.strip().splitlines()[-1].strip("| ").split(" | ")
    assert name == "log" and len(times) == 3 and min(map(float, times)) > 0
