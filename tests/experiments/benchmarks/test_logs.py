import pandas as pd

from experiments.benchmarks import logs


def test_the_latest_fifth_of_each_user_is_the_test(tmp_path):
    (tmp_path / "tables").mkdir()
    films = pd.DataFrame({"user": [1] * 5 + [2] * 10, "timestamp": [9, 1, 2, 3, 4, *range(20, 30)]})
    films.to_csv(tmp_path / "tables" / "movielens_years.csv.gz", index=False)
    _, log, held, *_ = next(logs.real_logs(tmp_path))
    assert log.timestamp[held].tolist() == [9, 28, 29]
