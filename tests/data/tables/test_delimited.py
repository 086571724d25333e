import gzip
import warnings

import numpy as np
import pandas as pd
import pytest

from graphreg.data.tables import as_table, codes, delimited, numbers, user_ids
from graphreg.errors import DataError

CLEAN = "price,region,bought\n1.5,NA,1\n-2.25,EU,0\n30,NA,1\n"
SAVED = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "bom": "\ufeff" + CLEAN,
    "bom before a quote": '\ufeff"price"' + CLEAN.removeprefix("price"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n  \n,,\n"),
    "title": "Clicks, all regions\n\n" + CLEAN,
    "padded title": "Clicks,,\n,,\n" + CLEAN,
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "quotes": "\n".join(",".join(f'"{cell}"' for cell in line.split(",")) for line in CLEAN.splitlines()),
    "spaces": CLEAN.replace(",", ", ").replace("EU", '"EU"'),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator in rows": CLEAN.replace("\n", ",\n").replace("bought,", "bought"),
    "index column": "," + CLEAN.replace("\n", "\n7,")[:-2],
}


@pytest.mark.parametrize("expected", [(), ("Price", "bou*")])
@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_people_save_it_reads_like_a_clean_one(read, form, expected):
    table = read(SAVED[form], expected)
    assert table.columns == ("price", "region", "bought")
    assert numbers(table, "price").tolist() == [1.5, -2.25, 30]
    found, names = codes(table, ["region"], "environment")
    assert [names[code] for code in found] == ["NA", "EU", "NA"]


def test_the_graph_tells_the_header_from_a_full_row_above_it(read):
    assert read("item,item,outcome\n" + CLEAN, ["price", "region"]).columns == ("price", "region", "bought")


def test_gzip_and_a_truncated_one(tmp_path):
    path = tmp_path / "clicks.CSV.GZ"
    path.write_bytes(gzip.compress(CLEAN.encode()))
    assert len(as_table(path)) == 3
    path.write_bytes(path.read_bytes()[:-12])
    with pytest.raises(DataError, match="not a whole gzip file"):
        as_table(path)


def test_another_encoding_needs_its_name(read):
    text = "city,n\nZürich,1\n".encode("cp1252")
    with pytest.raises(DataError, match="--encoding"):
        read(text)
    assert codes(read(text, encoding="cp1252"), ["city"], "environment")[1] == ("Zürich",)
    with pytest.raises(DataError, match="not a text encoding"):
        read(text, encoding="latin-99")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("a,b\n", "clicks.csv:1: there are no rows"),
        ("\na,b, a\n1,2,3\n", 'clicks.csv:2: two columns are called "a"'),
        ("a,b\n1,2\n\n3\n4,5\n", "clicks.csv:4: this row has 1 cell,"),
        ('a,b\n"x\ny",2\n3,4,5\n6,7\n', "clicks.csv:4: this row has 3 cells"),
        ("a,b,c\n1,2,3\n1,2,5,\n1,2,3\n", "clicks.csv:3: this row has 4 cells"),
        ("a,b,\n1,2,\n1,2,3\n", "clicks.csv:3: this row has 3 cells"),
        ('a,b\n1,2\n3,"open\n5,6\n', "clicks.csv:3: a quoted cell"),
    ],
)
def test_a_fault_is_named_with_its_line(read, text, message):
    with pytest.raises(DataError, match=message):
        read(text, ["a", "b"])


def test_a_missing_file_suggests_its_neighbour(read, tmp_path):
    read(CLEAN)
    with pytest.raises(DataError, match=r'Did you mean "clicks\.csv"'):
        as_table(tmp_path / "click.csv")


def test_blocks_agree_with_pandas_and_keep_their_lines(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 20_000)
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=4000), "id": [f"{n:023d}" for n in range(4000)], "note": "plain"})
    frame.loc[2000:2999, "note"] = 'two\n"lines"'
    frame.loc[5, "x"] = np.nan
    frame.to_csv(tmp_path / "big.csv", index=False)
    table = as_table(tmp_path / "big.csv")
    np.testing.assert_array_equal(numbers(table, "x"), frame.x)
    for name in ("id", "note"):
        rows, cells = user_ids(table, name)
        assert [cells[row] for row in rows] == frame[name].tolist()
    assert table.take([3999]).place(0).endswith("big.csv:5001")


def test_a_single_column_keeps_its_missing_cell(read):
    text = pd.DataFrame({"x": [1.0, np.nan, 2.0]}).to_csv(index=False)
    np.testing.assert_array_equal(numbers(read(text), "x"), [1, np.nan, 2])


@pytest.mark.parametrize("row", ["-,-,-", " - , ,?", "---,---,---"])
def test_a_first_row_of_signs_is_named(read, row):
    with pytest.raises(DataError, match='csv:2: this first row has only signs such as "-'):
        read(CLEAN.replace("\n", f"\n{row}\n", 1))


@pytest.mark.parametrize("row", ["-,EU,", "-,-,0", ",東京,-"])
def test_a_first_row_with_a_value_is_data(read, row):
    with warnings.catch_warnings(action="error"):
        assert len(read(CLEAN.replace("\n", f"\n{row}\n", 1))) == 4


def test_a_row_of_totals_is_named(read):
    with pytest.raises(DataError, match='csv:5: this last row says "Total:"'):
        read(CLEAN + "29.25,Total:,2\n")
    with warnings.catch_warnings(action="error"):
        read(CLEAN + "1,total,0\n2,total,1\n")


def test_many_codes_that_differ_in_a_last_zero_stay_apart(read):
    cells = [f"{whole}.{part}" for whole in range(100, 200) for part in ("1", "10", "2")]
    found, names = codes(read("\n".join(["code", *cells])), ["code"], "environment")
    assert [names[code] for code in found] == cells
    prices = read("\n".join(["price", *(f"{row / 20:.2f}" for row in range(300))]))
    assert not prices.column("price").is_text


@pytest.mark.parametrize("backwards", [False, True])
def test_codes_that_differ_in_a_last_zero_stay_apart_in_different_blocks(tmp_path, monkeypatch, backwards):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 2_000)
    codes = [f"{n}.{ending}" for endings in (("1", "25"), ("10", "2")) for n in range(600) for ending in endings]
    codes = codes[::-1] if backwards else codes
    (tmp_path / "codes.csv").write_text("\n".join(["code", *codes]))
    assert as_table(tmp_path / "codes.csv").column("code").text().to_pylist() == codes


def test_fractions_of_one_width_are_held_as_numbers(tmp_path):
    values = np.random.default_rng(0).normal(size=1000).round(3)
    pd.DataFrame({"x": values, "y": 1}).to_csv(tmp_path / "fixed.csv", index=False, float_format="%.3f")
    np.testing.assert_array_equal(as_table(tmp_path / "fixed.csv").column("x").cells, values)
