import numpy as np
import pandas as pd
import pytest

from graphreg import ReadOptions
from graphreg.data.tables import as_table, codes, environment_codes
from graphreg.errors import DataError

pytestmark = pytest.mark.filterwarnings("error")
DATES = [
    ["2019-09-30", "2019-10-01 08:00:00", "2019-10-01 08:00:00.5"],
    ["2019-03-01 23:00:00+0900", "2019-03-01 18:00:00+0000"],
    ["2019-12", "2020-01"],
    ["2019/9/30", "2019/10/1"],
    ["02.11.2019", "31.12.2019", "01.01.2020"],
    ["2/11/2019", "12/31/2019", "1/1/2020"],
    ["9/1/2019 14:30", "10/1/2019 09:00"],
    ["30 Nov 2019", "5 Jan 2020", "1 Feb 2020"],
]
OTHERS = [
    ["-10", "-2", "0.5", "9", "10"],
    ["2019", "2020"],
    ["2019-Q2", "2019-Q10", "2020-Q1"],
    ["week 9", "week 10"],
    ["batch 999", "batch 2000", "batch 3000"],
    ["Q3 2019", "Q4 2019", "Q1 2020"],
    ["Jan", "Feb", "April", "Sept", "December"],
    ["2019 w2 d7", "2019 w10 d1"],
    ["1001-02", "1001-10"],
    ["today"],
]


def read(values, ordered, **how):
    """Return the values in the order of their codes, whatever the order of the rows."""
    rows = np.random.default_rng(0).permutation(np.tile(np.arange(len(values)), 3))
    column = pd.Series(values).iloc[rows]
    found, names, ordered = environment_codes(as_table({"e": column}, **how), ["e"], ordered)
    assert len(names) == len(values)
    return [column[found == code].iloc[0] for code in range(len(names))], names, ordered


@pytest.mark.parametrize("values", DATES + OTHERS, ids=lambda values: values[0])
def test_declared_order_follows_time(values):
    assert read(values, True) == (values, tuple(values), True)


@pytest.mark.parametrize("values", DATES, ids=lambda values: values[0])
def test_dates_are_ordered_unless_they_are_declared_categories(values):
    assert read(values, False) == (values, tuple(values), True)
    assert not read(values, False, options=ReadOptions(categorical="e"))[2]


@pytest.mark.parametrize("values", OTHERS, ids=lambda values: values[0])
def test_other_values_imply_no_order(values):
    assert read(values, False)[1:] == (codes(as_table({"e": values}), ["e"], "environment")[1], False)


def test_typed_dates_are_ordered():
    stamps = pd.to_datetime(["2019-09-30", "2019-10-01", "2020-01-01"])
    for values in (stamps, stamps.tz_localize("Asia/Tokyo"), stamps.date, stamps.to_period("M")):
        found, _, ordered = read(values, False)
        assert (found, ordered) == (list(values), True)


@pytest.mark.parametrize(
    "guess",
    [
        ["autumn", "spring", "summer"],
        ["Autumn 2019", "Spring 2019"],
        ["Q1 20", "Q4 19"],
        ["Jan 20", "Dec 19"],
        ["01/02/2020", "02/01/2020"],
        ["v2", "v2.1", "v10"],
    ],
    ids=lambda values: values[0],
)
def test_an_open_order_is_refused_until_a_flag_settles_it(guess):
    with pytest.raises(DataError, match=r'"e".* --kind "e=time:'):
        read(guess, True)
    settled = as_table({"e": guess[::-1] + guess}, options=ReadOptions(kinds={"e": "time:row-order"}))
    assert list(environment_codes(settled, ["e"], True)[1]) == guess[::-1]


@pytest.mark.parametrize("values", [["30-Nov-24", "15-Dec-24", "02-Jan-25"], ["31.12.19", "01.02.20"], ["3.9", "3.10"]])
def test_short_years_and_releases_are_put_in_order(values):
    assert read(values[::-1], True)[0] == values


def test_an_ordered_categorical_keeps_its_order_in_memory_and_in_parquet(tmp_path):
    seasons = ["winter", "spring", "summer", "autumn"]
    frame = pd.DataFrame({"e": pd.Categorical(["autumn", "winter", "summer"] * 4, seasons, ordered=True)})
    frame.to_parquet(tmp_path / "log.parquet", row_group_size=2)
    for table in (as_table(frame), as_table(tmp_path / "log.parquet")):
        found, names, _ = environment_codes(table, ["e"], True)
        assert (found.tolist(), names) == ([2, 0, 1] * 4, ("winter", "summer", "autumn"))
        assert not environment_codes(table, ["e"], False)[2]


def test_the_first_of_several_columns_counts_most():
    table = as_table({"month": ["Jan", "Dec", "Feb"], "year": [2020, 2019, 2020]})
    assert environment_codes(table, ["year", "month"], True)[1] == ("2019, Dec", "2020, Jan", "2020, Feb")
    assert environment_codes(table, ["month", "year"], True)[0].tolist() == [0, 2, 1]
