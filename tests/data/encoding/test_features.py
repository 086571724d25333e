import json

import numpy as np
import pandas as pd
import pytest
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from graphreg.data.encoding import FeatureEncoding
from graphreg.data.schema import infer_schema
from graphreg.data.tables import as_table, numbers
from graphreg.errors import DataError


def column(cells):
    return "x,n\n" + "".join(f'"{cell}",1\n' for cell in cells)


def fitted(table):
    return FeatureEncoding.fit(table, infer_schema(table, table.columns))


def test_the_encoding_is_scikit_learns():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(3, 2, 50), "c": rng.choice(["a", "b", "c"], 50)})
    expected = np.c_[
        StandardScaler().fit_transform(frame[["x"]]), OneHotEncoder().fit_transform(frame[["c"]]).toarray()
    ]
    encoder = fitted(as_table(frame))
    np.testing.assert_allclose(encoder.transform(as_table(frame)), expected, atol=1e-6)
    assert encoder.slices == {"x": slice(0, 1), "c": slice(1, 4)}


@pytest.mark.parametrize("source", ["frame", "csv", "parquet"])
def test_a_frame_and_its_files_encode_alike(source, tmp_path):
    frame = pd.DataFrame(
        {
            "float": [0.1, np.nan, 3.0, -1e-3],
            "small": np.float32([0.1, 0.2, 0.3, 0.4]),
            "count": pd.array([1, None, 3, 4], dtype="Int64"),
            "flag": [True, False, True, True],
            "maybe": [True, None, False, True],
            "region": ["NA", "EU", None, "None"],
            "zip": ["007", "7", "012", "007"],
            "level": pd.Categorical([1.0, 2.0, None, 1.0]),
            "day": pd.to_datetime(["2019-01-01", "2019-01-02", None, "2019-01-01"]),
            "time": pd.to_datetime(["2019-01-01 10:00", "2019-01-02 00:00"] * 2, utc=True),
            "mixed": [1, "a", "b", "c"],
            "same": 5,
            "nothing": None,
        }
    )
    frame.to_csv(tmp_path / "t.csv", index=False)
    frame.astype({"mixed": str}).to_parquet(tmp_path / "t.parquet")
    tables = {
        "frame": as_table(frame),
        "csv": as_table(tmp_path / "t.csv"),
        "parquet": as_table(tmp_path / "t.parquet"),
    }
    encoder = fitted(tables[source])
    saved = FeatureEncoding.from_dict(json.loads(json.dumps(encoder.to_dict(), allow_nan=False)))
    assert saved == encoder
    assert (encoder.shapes["region"], encoder.shapes["zip"]) == ((4,), (3,))
    for table in tables.values():
        np.testing.assert_allclose(saved.transform(table), encoder.transform(tables[source]), atol=1e-6)


def test_the_saved_format_stays_readable():
    saved = {
        "columns": [
            {"name": "x", "kind": "number", "mean": 1.0, "deviation": 2.0, "indicator": True},
            {"name": "c", "kind": "category", "values": ["a", "b"], "indicator": True},
            {"name": "k", "kind": "constant"},
            {"name": "v", "kind": "array", "shape": [2]},
        ],
        "missing": ["-999"],
    }
    table = as_table({"V": [[1, 2], [3, 4], [5, 6]], "k": [1, 2, 3], "c ": [" B", None, "new"], "x": [5, -999, None]})
    assert FeatureEncoding.from_dict(saved).transform(table).tolist() == [
        [2, 0, 0, 1, 0, 0, 1, 2],
        [0, 1, 0, 0, 1, 0, 3, 4],
        [0, 1, 0, 0, 0, 0, 5, 6],
    ]


@pytest.mark.parametrize("marker", ["?", "n/a", "NA", "NaN", "#N/A", " ", "-"])
def test_a_marker_among_numbers_is_a_missing_cell(read, marker):
    table = read(column([1, marker, 3]))
    assert fit_x(table).transform(table).tolist() == [[-1, 0], [0, 1], [1, 0]]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([1.5, "about 2", 3], r'csv:3: .*"about 2".*--missing.*--categorical'),
        ([1, 2] * 50 + ["#DIV/0!"] * 3, "csv:102"),
        (["1,5", "2,25", "3"], "csv:2: .*--decimal"),
        (["1,234", "12", "2,000"], "csv:2: .*--decimal"),
        (["$5", "$7", "€9"], r'csv:4: .*"€9".*others are in "\$"'),
        (["5%", "7%", "0.09"], r'csv:4: .*"0.09".*others are in "%"'),
        ([5, 7, "$9"], "csv:4: .*without a unit"),
        ([f"{n} {'lbs' if n == 9 else 'kg'}" for n in range(30)], 'csv:11: .*"9 lbs".*others are in "kg"'),
        ([f"{'EUR' if n % 3 else 'USD'} {n}" for n in range(30)], 'csv:2: .*"USD 0"'),
        ([*(f"{n} kg" for n in range(30)), "heavy"], 'csv:32: .*"heavy"'),
        ([1, "inf", 3], "csv:3: .*infinite"),
        ([1, "1e999", 3], "csv:3: .*infinite"),
    ],
)
def test_flawed_numbers_never_become_categories(read, cells, message):
    with pytest.raises(DataError, match=message):
        fit_x(read(column(cells)))


def test_the_options_that_messages_name_mend_the_table(read):
    assert numbers(read(column(["1,234", "2"]), decimal=","), "x").tolist() == [1.234, 2]
    assert numbers(read(column(["1,234", "2"]), decimal="."), "x").tolist() == [1234, 2]
    assert numbers(read("x;y\n1.234;0,5\n"), "x").tolist() == [1234]
    assert numbers(read("x;y\n0,5;1\n2;1\nlost;1\n", missing=["lost"]), "x")[0] == 0.5
    assert np.isnan(numbers(read(column([1, "unknown", "inf"]), missing=["Unknown", "inf"]), "x")[1:]).all()
    assert fit_x(read(column([1, "5+", 3]), categorical=["X"]))["x"].kind == "category"


def test_codes_mixed_with_common_words_are_categories(read):
    table = read(column([21, 26, 31, "50plus"] * 10))
    assert fit_x(table).shapes == {"x": (4,)}


def test_a_column_keeps_its_kind(read):
    encoder = fit_x(read(column(["a", "b", "c", 1])))
    assert encoder.transform(as_table({"x": [1.0]})).tolist() == [[1, 0, 0, 0]]
    with pytest.raises(DataError, match="cannot be read as one"):
        fitted(as_table({"x": [1, 2]})).transform(as_table({"x": ["a"]}))


def test_extreme_numbers_stay_finite():
    table = as_table({"x": [1e308, -1e308, 0], "y": [1e-320, 0, 0]})
    assert np.isfinite(fitted(table).transform(as_table({"x": [1e308], "y": [1e308]}))).all()


def test_categories_are_limited():
    with pytest.raises(DataError, match="limit is 10,000"):
        FeatureEncoding.fit(as_table({"id": [f"u{n}" for n in range(10_001)]}), {"id": "category"})
    table = as_table({"item": [f"i{n}" for n in range(1500)] + ["zz"] * 2})
    matrix = fitted(table).transform(table)
    assert matrix.shape[1] == 1000
    assert matrix[-1].sum() == 1


def test_arrays_pass_through_with_their_shape():
    images = np.arange(24, dtype=np.uint8).reshape(2, 3, 4)
    encoder = fitted(as_table({"photo": images}))
    assert encoder.shapes == {"photo": (3, 4)}
    np.testing.assert_array_equal(encoder.transform(as_table({"photo": images})), images.reshape(2, 12))
    with pytest.raises(DataError, match=r"shape \(4, 3\)"):
        encoder.transform(as_table({"photo": images.reshape(2, 4, 3)}))
    with pytest.raises(DataError, match=r"position 0: .*NaN"):
        encoder.transform(as_table({"photo": images * np.nan}))


def test_a_missing_column_is_not_filled_by_its_namesake():
    with pytest.raises(DataError, match='no column "X"'):
        fitted(as_table({"x": [1, 2], "X": [3, 4]})).transform(as_table({"x": [1]}))


def test_real_tables_need_no_options(shared):
    for name in ("heart.csv", "coupon.csv.gz", "sachs.csv"):
        table = as_table(shared / "data" / name)
        assert np.isfinite(fitted(table).transform(table)).all()


def fit_x(table):
    return FeatureEncoding.fit(table, infer_schema(table, ["x"]))
