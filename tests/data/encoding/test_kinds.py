"""Ids, times, tags and text, from their cells to the matrix."""

import json
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from graphreg import DataError, ReadOptions
from graphreg.data.encoding import FeatureEncoding
from graphreg.data.encoding.kinds.ids import read_ids
from graphreg.data.schema import infer_schema
from graphreg.data.tables import as_table
from graphreg.data.tables.column import Column, as_column
from graphreg.data.tables.times import TimeFormat, time_form


def table(cells, kind=None, **options):
    return as_table({"c": cells}, options=ReadOptions(kinds={"c": kind} if kind else {}, **options))


def fitted(cells, kind):
    rows = table(cells, kind)
    encoding = FeatureEncoding.fit(rows, infer_schema(rows, ["c"]))
    return FeatureEncoding.from_dict(json.loads(json.dumps(encoding.to_dict())))


def read(cells):
    return TimeFormat(time_form(table(cells), "c")).seconds(table(cells), "c")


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
        ["03 4, 2024", "03 25, 2024"],
        ["4. 3. 2024", "25. 3. 2024"],
        [20240304, 20240325],
        [2024030400, 2024032500],
        [20240304000000, 20240325000000],
        [24030400, 24032500],
        [1709510400, 1711324800000],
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
        (["March 2024", "Apr-2024"], [moment(2024, 3, 1), moment(2024, 4, 1)]),
        (["2024年3月4日", "2024년 12월 25일 09:30"], [moment(2024, 3, 4), moment(2024, 12, 25, 9, 30)]),
        (["9:30", "2:15 pm"], [34_200, 51_300]),
        (["26:00:00", "90 min", "1h 30m", "PT45S", "2 weeks", "45:10"], [93_600, 5_400, 5_400, 45, 1_209_600, 2_710]),
        (pd.to_timedelta([90, None, 100_000, -60], unit="s"), [90, np.nan, 100_000, -60]),
    ],
)
def test_times_of_day_months_and_durations(cells, expected):
    np.testing.assert_array_equal(read(cells), expected)


@pytest.mark.parametrize(
    "cell",
    [
        "[25/Mar/2024:14:30:05 +0100]",
        "Mon Mar 25 14:30:05 +0000 2024",
        "Mon Mar 25 14:30:05 CET 2024",
        "Mon Mar 25 2024 14:30:05 GMT+0100 (Central European Standard Time)",
        "2024-03-25 14:30:05 PST",
        "2024-03-25 14:30:05 +0000 UTC",
        "2024-03-25T14:30:05+01:00[Europe/Paris]",
        "2024-03-25 14:30:05.000 Europe/Paris",
        "2024-03-25 14:30:05,000",
        "3/25/2024 2:30:05 PM EST",
        20240325143005,
    ],
)
def test_timestamps_are_read_as_programs_log_them(cell):
    assert read([cell]).tolist() == [moment(2024, 3, 25, 14, 30, 5)]


@pytest.mark.parametrize("date", ["%Y-%m-%d", "%b %d, %Y", "%d %B %Y", "%m/%d/%Y"])
@pytest.mark.parametrize("half", [("AM", "PM"), ("am", "pm"), ("a.m.", "p.m.")])
def test_a_clock_of_twelve_hours_is_read_alike_alone_and_in_company(date, half):
    moments = pd.date_range("2024-03-25 12:04", periods=24, freq="h")
    cells = [at.strftime(f"{date} %I:%M ") + half[at.hour >= 12] for at in moments]
    assert read(cells).tolist() == [read([cell])[0] for cell in cells] == [at.timestamp() for at in moments]


@pytest.mark.parametrize("cell", [20240801, "20240801", 45505])
def test_a_date_in_another_count_does_not_pass_for_a_unix_time(cell):
    encoding = fitted(list(range(1_700_000_000, 1_730_000_000, 10**6)), "time")
    with pytest.raises(DataError, match=f'"{cell}" cannot be read as one like the others'):
        encoding.transform(table([cell]))
    assert encoding["c"].direct([int(cell)]) is None


def test_a_unix_time_may_come_in_any_unit_or_as_a_date_and_zero_is_never():
    start = int(moment(2024, 3, 4))
    encoding = fitted([0, *range(start * 1000, (start + 10**6) * 1000, 10**7)], "time")
    rows = encoding.transform(table([start * 1000, start, start * 10**9, "2024-03-04", 0, None]))
    np.testing.assert_array_equal(rows[:4], rows[[0] * 4])
    np.testing.assert_array_equal(rows[4], rows[5])
    assert read([0, 5, 90_000]).tolist() == [0, 5, 90_000]  # a count from the log's own start


def test_an_open_order_of_day_and_month_is_asked_about_and_the_answer_is_kept():
    cells = ["3/4/2024", "5/6/2024"]
    with pytest.raises(DataError, match=r'is the day or the month first in "3/4/2024".* --kind "c=time:day-first"'):
        read(cells)
    for order, meant in ("day-first", "2024-04-03"), ("month-first", "2024-03-04"):
        encoding = fitted([*cells, "1/1/2024"], f"time:{order}")
        np.testing.assert_array_equal(*(encoding.transform(table([cell])) for cell in (cells[0], meant)))


def test_minutes_and_seconds_can_be_told_from_a_clock():
    with pytest.raises(DataError, match='--kind "c=time:duration"'):
        fitted(["1:52", "3:10"], "time").transform(table(["45:10"]))
    encoding = fitted(["1:52", "3:10", "0:10"], "time:duration")
    np.testing.assert_array_equal(*(encoding.transform(table([cell])) for cell in ("1:52", "112 s")))


def test_many_durations_need_no_kind_and_dotted_dates_are_no_numbers():
    for cells in pd.to_timedelta(range(0, 900, 10), unit="s"), [f"{at}:30" for at in range(90)]:
        assert (np.diff(fitted(cells, None).transform(table(cells))[:, 0]) > 0).all()
    for cells in [f"{at}m 30s" for at in range(90)], [f"PT{at}S" for at in range(90)]:
        assert fitted(cells, None)["c"].describe() == "duration"
    assert fitted([f"{at} m" for at in range(90)], None)["c"].describe() == "number in m"
    with pytest.raises(DataError, match=r'position 0: .* "DNF" cannot be read'):
        fitted(["DNF", *(f"{at}:30" for at in range(90))], None)
    scores = [f"{a}:{b}" for a in range(9) for b in range(9)]
    for cells in scores, ["1:52", "2:10"]:
        assert fitted(cells, None)["c"].kind == "category"
    assert fitted([f"{day}.04.2024" for day in range(1, 31)], None)["c"].kind == "time"


def test_ids_that_a_float_has_rounded_are_refused():
    for cells in pd.Series([7, None, 2**62 + 1]), ["7", "", "4.61169E+18"]:
        with pytest.raises(DataError, match=r"position 2: the id .* has been rounded"):
            read_ids(table(cells), "c")


def test_a_model_keeps_the_order_of_day_and_month_and_names_a_stray_cell():
    encoding = fitted(["25/3/2024", "1/1/2024", "30/12/2024"], "time")
    np.testing.assert_array_equal(*(encoding.transform(table([cell])) for cell in ("3/4/2024", "2024-04-03")))
    for cell in ("3/25/2024", "soon"):
        with pytest.raises(DataError, match=f'position 1: .* "{cell}" cannot be read'):
            encoding.transform(table(["3/4/2024", cell]))


def test_cycles_come_round_and_the_trend_stops():
    encoding = fitted(pd.date_range("2024-01-01", periods=24 * 30, freq="h"), "time")
    assert encoding["c"].describe() == "time, by day, week"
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
        [str(np.array(cell)) for cell in TAGS],
        *([sign.join(cell) for cell in TAGS] for sign in ("|", "; ", ",")),
    ],
)
def test_tags_are_flags_however_they_are_written(cells):
    encoding = fitted(cells, "tags")
    assert encoding["c"].names() == ["b", "a", "c d", "count"]
    assert encoding.transform(table(cells))[:, :3].tolist() == [[1, 1, 0], [1, 0, 0], [0, 0, 0], [1, 1, 1], [0, 0, 1]]
    assert encoding.transform(table(["['b', 'new']"]))[0, :3].tolist() == [1, 0, 0]
    assert encoding.transform(table([["new", "A"]]))[0, :3].tolist() == [0, 1, 0]
    assert encoding.transform(table(["a|b", "a, b"]))[:, :3].tolist() == [[1, 1, 0]] * 2
    assert np.isnan(encoding["c"].watched(table(cells), "c")).tolist() == [not cell for cell in TAGS]


@pytest.mark.parametrize("cell", [["40000001", "3.10"], ["007"], [40_000_001, None]])
def test_a_list_of_tags_is_read_alike_alone_and_beside_a_longer_one(cell):
    encoding = fitted([["40000001"], ["007", "3.10"], ["40000003", "7", "3.1"]] * 5, "tags")
    alone = encoding.transform(table([cell]))
    np.testing.assert_array_equal(alone, encoding.transform(table([cell, ["a", "b", "c"]]))[:1])
    assert alone[0, :-1].sum() == len(list(filter(None, cell)))


def test_equally_long_lists_that_spell_numbers_are_arrays_if_they_have_no_kind():
    cells = [["0.5", "2"], ["-1", "1e3"]]
    assert fitted(cells, None).transform(table(cells)).tolist() == [[0.5, 2], [-1, 1000]]


def test_lists_beside_a_file_of_nulls_are_tags():
    cells = Column.concat([as_column(pa.nulls(1)), as_column([["a"], ["a", "b"]])])
    assert infer_schema(table(cells), ["c"]) == {"c": "tags"}
    with pytest.raises(DataError, match='--kind "c=tags"'):
        fitted(cells, "category")


def test_lists_of_numbers_stay_tags_when_they_happen_to_be_equally_long():
    cells = [[1, 20_000_001], [1], [20_000_001, 3, 1], [3]]
    encoding = fitted(cells, "tags")
    np.testing.assert_array_equal(encoding.transform(table(cells[:1])), encoding.transform(table(cells))[:1])
    printed = [str(np.array(cell)) for cell in cells]
    np.testing.assert_array_equal(encoding.transform(table(printed)), encoding.transform(table(cells)))


@pytest.mark.parametrize("kind", ["time", "tags", "text"])
def test_a_blank_column_is_constant(kind):
    assert fitted(["", None, ""], kind)["c"].kind == "constant"


@pytest.mark.parametrize(
    ("kind", "cells"),
    [("time", ["2024-01-01", "2024-02-01"]), ("tags", ["a|b", "a"]), ("text", ["很好看", "不好 fit"])],
)
def test_blank_cells_and_no_rows_are_encoded(kind, cells):
    encoding = fitted(cells * 2, kind)
    assert np.ptp(encoding.transform(table(cells)), axis=0).any()
    assert np.isfinite(encoding.transform(table([None]))).all()
    assert encoding.transform(table(cells).take([])).shape == (0, encoding.width)


SUMMER = pd.date_range("2024-01-01", periods=900, freq="7h", tz="America/New_York")


@pytest.mark.parametrize("training", [SUMMER, list(map(str, SUMMER))], ids=["typed", "offsets"])
def test_the_same_instants_are_read_alike_in_any_zone(training):
    encoding = fitted(training, "time")
    expected = fitted(SUMMER.tz_localize(None), "time").transform(table(SUMMER.tz_localize(None)))
    for cells in SUMMER.tz_convert("Asia/Tokyo"), SUMMER.tz_convert("UTC").strftime("%d %b %Y %H:%M:%S GMT"):
        np.testing.assert_array_equal(encoding.transform(table(cells)), expected)
    bare = SUMMER.tz_convert(None)
    with pytest.raises(DataError, match="names no zone"):
        encoding.transform(table(bare))
    np.testing.assert_array_equal(encoding.transform(table(bare, "time:UTC")), expected)


def test_a_model_of_bare_clocks_asks_for_their_zone():
    encoding, utc = fitted(SUMMER.tz_localize(None), "time"), SUMMER.tz_convert("UTC")
    with pytest.raises(DataError, match=r"names the zone \+00:00"):
        encoding.transform(table(utc))
    expected = encoding.transform(table(SUMMER.tz_localize(None)))
    np.testing.assert_array_equal(encoding.transform(table(utc, "time:America/New_York")), expected)
    assert encoding["c"].direct([utc[0].to_pydatetime()]) is None


def test_a_short_year_is_of_the_century_that_training_shows():
    born = pd.date_range("1945-01-13", "1999-01-13", periods=300).normalize()
    encoding = fitted(born.strftime("%d/%m/%Y"), "time")
    np.testing.assert_array_equal(encoding.transform(table(born.strftime("%d/%m/%y"))), encoding.transform(table(born)))
    with pytest.raises(DataError, match="either century"):
        fitted(born.strftime("%d/%m/%y"), "time")


@pytest.mark.parametrize("training", [range(45_300, 45_600), range(9_000, 36_000, 90)], ids=["days", "births"])
@pytest.mark.parametrize("cell", [20240331, 1_711_843_200])
def test_another_count_does_not_pass_for_a_spreadsheets_days(training, cell):
    with pytest.raises(DataError, match=f'"{cell}" cannot be read'):
        fitted(list(training), "time").transform(table([cell]))


@pytest.mark.parametrize("placeholder", ["9999-12-31", "1900-01-01", "1970-01-01", "2099-01-01"])
def test_a_placeholder_date_is_a_blank(placeholder):
    days = list(pd.date_range("2023-01-01", periods=200).strftime("%Y-%m-%d"))
    marked, blank = days + [placeholder] * 9, days + [None] * 9
    expected = fitted(blank, "time").transform(table(blank))
    np.testing.assert_array_equal(fitted(marked, "time").transform(table(marked)), expected)


def test_a_real_new_years_day_of_1970_is_no_placeholder():
    assert not np.isnan(fitted(pd.date_range("1960", "1980", freq="10D"), "time").watched(table(["1970-01-01"]), "c"))


@pytest.mark.parametrize(
    "spelled",
    [
        "('War', 'Film Noir')",
        "[np.str_('War'), np.str_('Film Noir')]",
        '{War,"Film Noir"}',
        "War/Film Noir",
        "War,Film Noir,New",
    ],
)
def test_tags_are_read_alike_in_any_spelling(spelled):
    encoding = fitted([["War"], ["Film Noir", "Drama"], ["War", "Drama"], ["Film Noir"]], "tags")
    np.testing.assert_array_equal(
        encoding.transform(table([spelled])), encoding.transform(table([["Film Noir", "War"]]))
    )


def test_signs_tell_texts_apart():
    texts = ["nice :)", "nice :(", "knows C++", "knows C#"]
    assert len(np.unique(fitted(texts * 3, "text")["c"].tokens(table(texts), "c").toarray(), axis=0)) == 4


def test_a_masked_cell_is_missing():
    for cells in np.array([1.0, -9999]), np.array([1, -9999]):
        assert np.isnan(fitted([1, 2, 3], "number").watched(table(np.ma.masked_equal(cells, -9999)), "c")).tolist() == [
            False,
            True,
        ]


def test_a_spreadsheets_days_are_known_by_their_name():
    rows = as_table({name: np.arange(45_000, 45_100) for name in ("order date", "salary")})
    assert infer_schema(rows, rows.columns) == {"order date": "time", "salary": "number"}


@pytest.mark.parametrize("kind", ["text", "tags"])
def test_a_part_of_a_column_that_was_read_is_encoded_as_a_fresh_copy_is(kind):
    cells = np.array([f"red {row % 7}|blue {row % 5}" for row in range(60)] + ["", "gone"], dtype=object)
    rows = table(cells, kind)
    encoding = FeatureEncoding.fit(rows, {"c": kind})
    for part in ([61, 40, 3, 3, 60], [5], [], range(62)):
        fresh = table(pa.array(cells[list(part)], pa.string()), kind)
        assert np.array_equal(encoding.transform(rows.take(part)), encoding.transform(fresh))
    marked = FeatureEncoding.fit(table(cells, kind, missing="gone"), {"c": kind})
    assert np.isnan(marked.watched(rows, "c")[-2:]).all()


def test_texts_are_read_again_only_if_the_latest_reading_lacks_one():
    column, asked = as_column(["a", "bb", "ccc"]), []

    def lengths(texts):
        asked.append(texts)
        return np.array(list(map(len, texts)))

    assert column.read_once(lengths, ["a", "bb"]).tolist() == [1, 2]
    assert column.take(np.array([1, 0])).read_once(lengths, ["bb", "a"]).tolist() == [2, 1]
    assert column.read_once(lengths, ["ccc", "a"]).tolist() == [3, 1]
    assert asked == [["a", "bb"], ["ccc", "a"]]
