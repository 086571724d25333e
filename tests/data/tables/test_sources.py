import numpy as np
import pandas as pd
import pytest

from graphreg.data.tables import Table, as_table, codes, numbers, open_source, source
from graphreg.errors import DataError

FRAME = pd.DataFrame({"row": np.arange(1000), "site": np.repeat(["007", "NA", "a/b", "x"], 250)})


@pytest.fixture(params=["memory", "one group", "many groups", "hive"])
def opened(request, tmp_path, monkeypatch):
    monkeypatch.setattr(source, "CHUNK_ROWS", 64)
    path = tmp_path / "log.parquet"
    if request.param == "hive":
        FRAME.to_parquet(path, partition_cols=["site"])
        (path / "_SUCCESS").touch()
    else:
        FRAME.to_parquet(path, row_group_size=1000 if request.param == "one group" else 10)
    return open_source(FRAME if request.param == "memory" else path)


def test_chunks_come_in_order_and_are_bounded(opened):
    chunks = list(opened.chunks())
    assert max(map(len, chunks)) <= 128
    whole = Table.concat(chunks)
    assert numbers(whole, "row").tolist() == whole.positions.tolist() == list(range(1000))
    found, names = codes(whole, ["site"], "environment")
    assert [names[code] for code in found] == FRAME.site.tolist()


def test_shards_make_up_the_whole(opened):
    parts = [Table.concat(opened.chunks(["row"], shard=(rank, 3))) for rank in range(3)]
    assert min(map(len, parts)) > 300
    whole = Table.concat(parts)
    assert numbers(whole, "row").tolist() == whole.positions.tolist()
    assert sorted(whole.positions) == list(range(1000))


def test_a_sample_is_the_same_for_every_format(opened):
    sample = opened.sample(100, 0, ["row"])
    assert numbers(sample, "row").tolist() == open_source(FRAME).sample(100, 0).positions.tolist()
    assert (np.diff(sample.positions) > 0).all()
    assert len(opened.sample(5000, 0, ["site"])) == 1000


def test_a_part_of_a_table_counts_its_own_positions_and_keeps_its_lines(read):
    (chunk,) = open_source(read("a\n1\n2\n3\n").take([2, 1])).chunks()
    assert chunk.positions.tolist() == [0, 1]
    assert chunk.place(0).endswith("clicks.csv:4")


def test_parquet_names_the_file_and_row(tmp_path):
    pd.DataFrame({"x": [1.0, 2.0]}).to_parquet(tmp_path / "part-0.parquet")
    pd.DataFrame({"x": [3.0, np.inf]}).to_parquet(tmp_path / "part-1.parquet")
    with pytest.raises(DataError, match=r"part-1\.parquet, row 2"):
        numbers(as_table(tmp_path), "x")
    (tmp_path / "part-3.parquet").write_bytes(b"PAR1 cut short")
    with pytest.raises(DataError, match=r"part-3\.parquet is not a whole Parquet file"):
        open_source(tmp_path)


def test_lists_are_arrays_and_uneven_ones_fail_only_when_used(tmp_path):
    frame = pd.DataFrame({"even": [[1.0, 2.0], [3.0, 4.0]], "uneven": [[1], [2, 3]], "record": [{"a": 1}, {"a": 2}]})
    frame.to_parquet(tmp_path / "t.parquet")
    for table in (as_table(frame), as_table(tmp_path / "t.parquet")):
        assert table.column("even").cells.tolist() == [[1, 2], [3, 4]]
        with pytest.raises(DataError, match="differ in shape"):
            table.scalars("uneven")


def test_a_bare_array_takes_names():
    table = as_table([[1, "a"], [2.5, "b"]], feature_names=["x", "c"]).with_column("y", [0, 1])
    assert table.columns == ("x", "c", "y")
    assert numbers(table, "x").tolist() == [1, 2.5]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (np.zeros(3), "2 dimensions"),
        ({"a": [1], "b": [1, 2]}, "same rows"),
        ({"a": 1}, "single value"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "two columns"),
    ],
)
def test_what_is_no_table_is_refused(data, message):
    with pytest.raises(DataError, match=message):
        as_table(data)
