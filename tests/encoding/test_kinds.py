"""Ids, times, tags and text, from their cells to the matrix."""

import json
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from graphreg import DataError, ReadOptions
from graphreg.encoding import FeatureEncoding
from graphreg.encoding.kinds.ids import read_ids
from graphreg.tables import as_table
from graphreg.tables.times import seconds, time_format


def table(cells, kind=None, **options):
    return as_table({"c": cells}, options=ReadOptions(kinds={"c": kind} if kind else {}, **options))


def fitted(cells, kind):
    encoding = FeatureEncoding.fit(table(cells, kind), ["c"])
    return FeatureEncoding.from_dict(json.loads(json.dumps(encoding.to_dict())))


def read(cells):
    return seconds(table(cells), "c", time_format(table(cells), "c"))


def moment(*fields):
    return datetime(*fields, tzinfo=UTC).timestamp()


def test_ids_are_compared_exactly_but_for_padding_and_a_trailing_zero():
    values, codes = read_ids(table(["7", "7.0", " 7", "007", "Ana", "ana", "", None, "?"], missing="?"), "c")
    assert [values[code] for code in codes] == ["7", "7", "7", "007", "Ana", "ana", "", "", ""]


@pytest.mark.parametrize(
    "cells",
    [
        ["2024-03-04", "2024-03-25"],
        ["2024/03/04", "2024/3/25"],
        ["3/4/2024", "3/25/2024"],
        ["4/3/2024", "25/3/2024"],
        ["04.03.24", "25.03.24"],
        ["March 4th, 2024", "25 Mar 2024"],
        ["04-Mar-2024", "25-Mar-2024"],
        ["04-Mar-24", "25-Mar-24"],
        ["Mon, 04 Mar 2024 00:00:00 GMT", "2024-03-25T00:00:00+02:00"],
        [20240304, 20240325],
        [45355, 45376],
        [1709510400, 1711324800],
        ["1709510400000", "1711324800000"],
        pd.to_datetime(["2024-03-04", "2024-03-25"]),
        pd.to_datetime(["2024-03-04", "2024-03-25"]).tz_localize("Asia/Tokyo"),
    ],
    ids=lambda cells: str(cells[0]),
)
def test_dates_are_read_as_people_write_them(cells):
    assert read(cells).tolist() == [moment(2024, 3, 4), moment(2024, 3, 25)]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["3/25/2024 2:30 PM", "3/4/2024 12:05 am"], [moment(2024, 3, 25, 14, 30), moment(2024, 3, 4, 0, 5)]),
        (["May 4, 2024 2:30 PM", "June 4, 2024 9:05 AM"], [moment(2024, 5, 4, 14, 30), moment(2024, 6, 4, 9, 5)]),
        (["1/2/2023", "1/3/2024", "NA"], [moment(2023, 2, 1), moment(2024, 3, 1), np.nan]),
        (["2024-03", "2024-04"], [moment(2024, 3, 1), moment(2024, 4, 1)]),
        (["9:30", "2:15 pm"], [34_200, 51_300]),
        (["26:00:00", "90 min", "1h 30m", "PT45S", "2 weeks", "45:10"], [93_600, 5_400, 5_400, 45, 1_209_600, 2_710]),
        (pd.to_timedelta([90, None, 100_000, -60], unit="s"), [90, np.nan, 100_000, -60]),
    ],
)
def test_times_of_day_months_and_durations(cells, expected):
    np.testing.assert_array_equal(read(cells), expected)


def test_an_open_order_of_day_and_month_is_asked_about():
    with pytest.raises(DataError, match='is the day or the month first in "3/4/2024"'):
        read(["3/4/2024", "5/6/2024"])


def test_a_model_keeps_the_order_of_day_and_month_and_names_a_stray_cell():
    encoding = fitted(["25/3/2024", "1/1/2024", "30/12/2024"], "time")
    np.testing.assert_array_equal(*(encoding.transform(table([cell])) for cell in ("3/4/2024", "2024-04-03")))
    for cell in ("3/25/2024", "soon"):
        with pytest.raises(DataError, match=f'position 1: .* "{cell}" cannot be read'):
            encoding.transform(table(["3/4/2024", cell]))


def test_cycles_come_round_and_the_trend_stops():
    encoding = fitted(pd.date_range("2024-01-01", periods=24 * 30, freq="h"), "time")
    assert encoding.describe("c") == "time, by day, week"
    last = pd.Timestamp("2024-01-30 23:00")
    rows = encoding.transform(table(pd.Series([last, last + pd.Timedelta(weeks=500), last + pd.Timedelta(hours=5)])))
    np.testing.assert_array_equal(rows[0], rows[1])
    assert rows[2, 0] == rows[0, 0]
    assert np.abs(rows[2] - rows[0]).max() > 1


TAGS = [["a", "b"], ["b"], [], ["b", "c d", "a"], ["c d"]]


@pytest.mark.parametrize(
    "cells",
    [
        TAGS,
        [None if not cell else set(cell) for cell in TAGS],
        pa.array(TAGS),
        [str(cell) for cell in TAGS],
        *([sign.join(cell) for cell in TAGS] for sign in ("|", "; ", ",")),
    ],
)
def test_tags_are_flags_however_they_are_written(cells):
    encoding = fitted(cells, "tags")
    assert encoding["c"].names() == ["b", "a", "c d", "count"]
    assert encoding.transform(table(cells))[:, :3].tolist() == [[1, 1, 0], [1, 0, 0], [0, 0, 0], [1, 1, 1], [0, 0, 1]]
    assert encoding.transform(table(["['b', 'new']"]))[0, :3].tolist() == [1, 0, 0]
    assert encoding.transform(table([["new", "A"]]))[0, :3].tolist() == [0, 1, 0]


def test_lists_of_numbers_stay_tags_when_they_happen_to_be_equally_long():
    cells = [[1, 20_000_001], [1], [20_000_001, 3, 1], [3]]
    encoding = fitted(cells, "tags")
    np.testing.assert_array_equal(encoding.transform(table(cells[:1])), encoding.transform(table(cells))[:1])


@pytest.mark.parametrize("kind", ["time", "tags", "text"])
def test_a_blank_column_is_constant(kind):
    assert fitted(["", None, ""], kind).kinds == {"c": "constant"}


@pytest.mark.parametrize(
    ("kind", "cells"),
    [("time", ["2024-01-01", "2024-02-01"]), ("tags", ["a|b", "a"]), ("text", ["很好看", "不好 fit"])],
)
def test_blank_cells_and_no_rows_are_encoded(kind, cells):
    encoding = fitted(cells * 2, kind)
    assert np.ptp(encoding.transform(table(cells)), axis=0).any()
    assert np.isfinite(encoding.transform(table([None]))).all()
    assert encoding.transform(table(cells).take([])).shape == (0, encoding.width)
