"""An encoding remembers how its table was read, and no row's numbers depend on the other rows."""

import json
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from graphreg.data.encoding import FeatureEncoding, LabelEncoding
from graphreg.data.schema import infer_schema
from graphreg.data.tables import ReadOptions, as_table, codes, numbers, open_source
from graphreg.errors import DataError

COMMAS, POINTS, THOUSANDS = "x;c\n1.100,5;a\n3.900;b\n", "x;c\n1100.5;a\n3.900;b\n", 'x,c\n"1,100.5",a\n"3,900",b\n'


def column(cells):
    return "x;n\n" + "".join(f"{cell};1\n" for cell in cells)


def saved(table):
    return FeatureEncoding.from_dict(
        json.loads(json.dumps(FeatureEncoding.fit(table, infer_schema(table, ["x"])).to_dict()))
    )


@pytest.mark.parametrize(
    ("fitted", "later", "expected"),
    [
        (COMMAS, ["3.900"], [3900]),
        (COMMAS, ["3,900"], [3.9]),
        (COMMAS, ["3.9", "1100.25"], [3.9, 1100.25]),
        (POINTS, ["3.900"], [3.9]),
        (POINTS, ["3,9", "1.100,5"], [3.9, 1100.5]),
        (THOUSANDS, ["3,900"], [3900]),
    ],
)
def test_the_decimal_mark_is_remembered(read, fitted, later, expected):
    encoding = saved(read(fitted))
    for table in read(column(later)), as_table({"x": later}):
        assert encoding.watched(table, "x").tolist() == expected


@pytest.mark.parametrize(
    ("fitted", "later", "mark", "first"),
    [
        (COMMAS, column(["3.900", "12.5"]), ".", 3.9),
        (COMMAS, "x,z\n3.900,12.5\n", ".", 3.9),
        (COMMAS, column(["3.900", *(np.arange(300) / 7)]), ".", 3.9),
        (POINTS, column(["3.900", "12,5"]), ",", 3900),
        (POINTS, "x;z\n3.900;12,5\n", ",", 3900),
    ],
    ids=range(5),
)
def test_a_cell_that_the_model_and_its_file_read_differently_is_refused(read, fitted, later, mark, first):
    encoding = saved(read(fitted))
    with pytest.raises(DataError, match=rf'csv:2: "3\.9.*two ways.*--decimal "{mark}"'):
        encoding.transform(read(later))
    assert encoding.watched(read(later, decimal=mark), "x")[0] == first


def test_a_long_column_of_thousands_is_not_taken_for_fractions(read):
    later = read(column(f"3.{n}" for n in range(100, 900)))
    assert saved(read(COMMAS)).watched(later, "x").tolist() == list(range(3100, 3900))


@pytest.mark.parametrize("cells", [[Decimal("3.912"), None], [3.912, "n/a"]])
def test_what_is_stored_as_a_number_has_no_decimal_mark_to_mistake(read, cells):
    np.testing.assert_array_equal(saved(read(COMMAS)).watched(as_table({"x": cells}), "x"), [3.912, np.nan])


def test_a_stored_number_does_not_change_how_the_text_beside_it_is_read(read):
    later = as_table({"x": ["6.900", 2500.5, "1.100,5", 6.901]})
    assert saved(read(COMMAS)).watched(later.take([3, 0, 1, 2]), "x").tolist() == [6.901, 6900, 2500.5, 1100.5]


def test_a_list_in_another_column_proves_no_decimal_mark(read):
    encoding = saved(as_table({"x": [1, 2, 4000]}))
    with pytest.raises(DataError, match=r'"4,500" cannot be read as one. Pass --decimal'):
        encoding.transform(read('x,slots\n"4,500","3,7"\n800,2\n'))
    assert encoding.watched(read("x;z\n4,500;3,7\n"), "x").tolist() == [4.5]


def test_a_label_of_durations_is_a_number_of_seconds():
    for cells in pd.to_timedelta(range(60, 180), unit="s"), [f"{at // 60}:{at % 60:02}" for at in range(60, 180)]:
        label = LabelEncoding.from_dict(LabelEncoding.fit(as_table({"x": cells}), "x").to_dict())
        assert label.transform(as_table({"x": cells})).tolist() == list(range(60, 180))
    few = as_table({"x": ["0:30", "1:00", "0:30"]})
    assert LabelEncoding.fit(few, "x").classes.tolist() == ["0:30", "1:00"]
    assert LabelEncoding.fit(few, "x", "regression").transform(few).tolist() == [30, 60, 30]


def test_a_label_remembers_too(read):
    label = LabelEncoding.fit(read(column(["1.100,5 €", "3.900 €"])), "x")
    label = LabelEncoding.from_dict(json.loads(json.dumps(label.to_dict())))
    assert label.transform(read(column(["3.900 €", "7"]))).tolist() == [3900, 7]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["USD 112.50", "usd 7", "n/a"], [112.5, 7, np.nan]),
        (["112 kg", "80kg", "0"], [112, 80, 0]),
        (["$5", "-$7", "$1,200.50"], [5, -7, 1200.5]),
        (["12%", "7.5 %", ""], [12, 7.5, np.nan]),
        (["12,5\xa0€", "1.200 €", "3 €"], [12.5, 1200, 3]),
        (["1\u202f234,5 €", "12 345 678 €", "-3 €"], [1234.5, 12345678, -3]),
        (["($1,200.50)", "$5", "($7)"], [-1200.5, 5, -7]),
        ([" $(1,200.50)", " $ 5.25 ", " $-   "], [-1200.5, 5.25, 0]),
        (["8.2 l/100km", "5 l/100km"], [8.2, 5]),
        (["12 µg/m3", "7 µg/m3"], [12, 7]),
        (["827 €/m²", "90 €/m²"], [827, 90]),
        (["CHF 1'234.50", "CHF 5"], [1234.5, 5]),
        (["1 room", "2 rooms", "3 rooms"], [1, 2, 3]),
        (["−3 °C", "4 °C", "21.5 °C"], [-3, 4, 21.5]),
    ],
)
def test_numbers_that_share_a_unit_are_numbers(read, cells, expected):
    table = read(column(cells))
    np.testing.assert_array_equal(saved(table).watched(table, "x"), expected)
    np.testing.assert_array_equal(numbers(table, "x"), expected)


@pytest.mark.parametrize(
    "cells",
    [
        ["3G", "4G", "5G"],
        ["4th", "5th"],
        ["2h", "1d"],
        [f"{row}{seat}" for row in range(1, 30) for seat in "ABC"],
        [f"SKU {n}" for n in range(30)],
        [f"{n} {['Elm', 'Oak', 'Ash', 'Fir', 'Yew', 'Bay'][n % 6]} Road" for n in range(30)],
    ],
)
def test_names_with_a_number_in_them_stay_categories(read, cells):
    assert saved(read(column(cells)))["x"].kind == "category"


def test_a_later_cell_may_drop_its_unit_but_not_change_it(read):
    encoding = saved(read(column(["112 kg", "80 kg"])))
    assert encoding["x"].describe() == "number in kg"
    assert encoding.watched(as_table({"x": ["90", "70 KG"]}), "x").tolist() == [90, 70]
    with pytest.raises(DataError, match=r'"90 lb".*fitted on numbers in "kg"'):
        encoding.transform(as_table({"x": ["90 lb"]}))
    with pytest.raises(DataError, match=r'"12%".*without a unit'):
        saved(as_table({"x": [0.1, 0.2]})).transform(as_table({"x": ["12%"]}))


@pytest.mark.parametrize(
    ("fitted", "later"),
    [
        (["yes", "no"], ["TRUE", "FALSE"]),
        (["Yes", "No"], [1, 0]),
        (["Y", "N"], [True, False]),
        ([True, False], ["yes", "No"]),
        ([1, 0], ["Y", "false"]),
        (["02139", "10001"], [2139, 10001.0]),
        (pd.Categorical([2139, 10001]), ["02139", "10001"]),
        (pd.Categorical([1.5, 2.0]), ["1,5", "2,0"]),
    ],
)
def test_a_respelled_value_is_matched(fitted, later):
    table = as_table({"x": fitted})
    encoding = saved(table)
    assert encoding.transform(as_table({"x": later})).tolist() == encoding.transform(table).tolist()


@pytest.mark.parametrize(("fitted", "later"), [(["007", "07"], "7"), (["N", "S"], "0"), (["yes", "no", "maybe"], "1")])
def test_an_uncertain_match_is_not_made(fitted, later):
    assert not saved(as_table({"x": fitted})).transform(as_table({"x": [later]})).any()


def test_a_boolean_has_one_spelling_with_and_without_nulls(tmp_path):
    pq.write_table(pa.table({"x": [True, False, True, None, False]}), tmp_path / "t.parquet", row_group_size=2)
    source = open_source(tmp_path / "t.parquet", options=ReadOptions(categorical=["x"]))
    for rows in [0, 1], [2, 4], [0, 1, 2, 4]:
        assert codes(source.take(np.array(rows)), ["x"], "environment")[1] == ("false", "true")
    np.testing.assert_array_equal(numbers(as_table(source), "x"), [1, 0, 1, np.nan, 0])
