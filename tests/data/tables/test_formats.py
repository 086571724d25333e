"""Tables as other programs hand them over."""

import csv
import gzip
import re
import zipfile
from datetime import datetime
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from graphreg.data.tables import ReadOptions, as_table, numbers, open_source, user_ids, write_table
from graphreg.errors import DataError

WORKBOOK = Path(__file__).parents[2] / "cases" / "clicks.xlsx"


def texts(table, name):
    return table.column(name).text().to_pylist()


def part(path, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), path)


def test_a_workbook_gives_the_sheet_and_the_rows_that_the_graph_names():
    """openpyxl wrote it: a sheet of notes, and then a table at B3, below a title, with its row 6 empty."""
    table = as_table(WORKBOOK, expected=["price", "zip"])
    assert table.columns == ("price", "zip", "region", "day", "member")
    np.testing.assert_array_equal(numbers(table, "price"), [3.912, np.nan, 30])
    assert (texts(table, "zip"), texts(table, "region")) == (["02139", "10001", "007"], ["NA", "EU", "None"])
    assert texts(table, "day")[0].startswith("2024-04-13")
    assert numbers(table, "member").tolist() == [1, 0, 1]
    assert table.place(2).endswith("clicks.xlsx:7")
    assert table.origin.skipped == (6,)


def test_an_empty_row_below_the_header_of_a_sheet_is_told(tmp_path):
    with zipfile.ZipFile(WORKBOOK) as whole, zipfile.ZipFile(tmp_path / "t.xlsx", "w") as cut:
        for name in whole.namelist():
            cut.writestr(name, re.sub(rb'<row r="4".*?</row>', b"", whole.read(name)))
    assert as_table(tmp_path / "t.xlsx", expected=["price", "zip"]).origin.skipped == (4, 6)


def test_of_like_sheets_one_must_be_named():
    with pytest.raises(DataError, match=r'"Notes", "Clicks" could each hold the table.*--sheet'):
        as_table(WORKBOOK)
    assert (
        as_table(WORKBOOK, options=ReadOptions(sheet="Clicks")).columns
        != as_table(WORKBOOK, options=ReadOptions(sheet="Notes")).columns
    )


def test_what_is_no_workbook_is_refused(tmp_path):
    path = tmp_path / "t.xlsx"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("a.txt", "a")
    for content in path.read_bytes(), b"", b"a,b\n1,2\n", WORKBOOK.read_bytes()[:2000]:
        path.write_bytes(content)
        with pytest.raises(DataError, match="not a whole workbook"):
            as_table(path)


@pytest.mark.parametrize("name", ["t.jsonl", "t.ndjson", "part-0.json.gz"])
def test_json_lines(tmp_path, name):
    text = (
        '\ufeff{"x": 1, "id": 9007199254740993, "v": [1, 2]}\r\n\n{"v": [3, 4], "x": "2.5", "c": "007", "o": [1, [2]]}'
    )
    (tmp_path / name).write_bytes(gzip.compress(text.encode()) if name.endswith("gz") else text.encode())
    table = as_table(tmp_path / name)
    assert (numbers(table, "x").tolist(), table.column("v").cells.tolist()) == ([1, 2.5], [[1, 2], [3, 4]])
    assert (texts(table, "id"), texts(table, "c")) == (["9007199254740993", None], [None, "007"])
    assert table.place(1).endswith(f"{name}:3")


@pytest.mark.parametrize("line", ['{"x": 2', "[1]", "[" * 100_000], ids=["cut", "list", "deep"])
def test_a_line_that_is_no_object_is_named(tmp_path, line):
    (tmp_path / "t.jsonl").write_text(f'{{"x": 1}}\n{line}\n')
    with pytest.raises(DataError, match="jsonl:2: this line is not one JSON object"):
        as_table(tmp_path / "t.jsonl")


def test_a_text_that_ends_in_half_an_emoji_is_read(tmp_path):
    (tmp_path / "t.jsonl").write_text('{"t": "cut \\ud83d", "tags": ["\\ud83d", "a"]}\n{"t": ""}\n{}\n')
    table = as_table(tmp_path / "t.jsonl")
    assert texts(table, "t") == ["cut \\ud83d", "", None]
    assert table.column("tags").listed
    assert texts(as_table({"t": pd.Series(["cut \ud83d"], dtype="string[python]")}), "t") == ["cut \\ud83d"]


def test_a_whole_table_in_one_json_object_is_not_taken_for_one_row(tmp_path):
    pd.DataFrame({"user": [7, 8]}).to_json(tmp_path / "t.json")
    with pytest.raises(DataError, match=r'"user" holds JSON objects, .* lines=True'):
        as_table(tmp_path / "t.json").column("user")


def test_a_whole_number_is_copied_whole_beside_a_gap(tmp_path):
    (tmp_path / "t.jsonl").write_text('{"id": 7}\n{"x": 1}\n')
    assert as_table(tmp_path / "t.jsonl").column("id").copied().astype("string").tolist() == ["7", pd.NA]


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [([None], ["a"], [None, "a"]), ([1], [2.5], [1, 2.5]), ([1], ["a"], ["1", "a"]), ([None], [True], [None, True])],
)
def test_a_column_is_copied_in_one_type_from_files_that_differ(tmp_path, first, second, expected):
    part(tmp_path / "in" / "a.parquet", id=first)
    part(tmp_path / "in" / "b.parquet", id=second)
    source = open_source(tmp_path / "in")
    frames = (source.take(np.array([row])).column("id").copied().to_frame("id") for row in range(2))
    write_table(frames, tmp_path / "out.parquet")
    assert pq.read_table(tmp_path / "out.parquet")["id"].to_pylist() == expected


def test_a_long_cell_is_read_and_the_limit_of_the_csv_module_is_put_back(read):
    limit, long = csv.field_size_limit(), "a, b " * 40_000
    assert texts(read(f'x,note\n1,"{long}"\n2,c\n'), "note") == [long, "c"]
    assert csv.field_size_limit() == limit


def test_a_parquet_folder_is_read_as_pyarrow_reads_it(tmp_path):
    log = tmp_path / "log"
    part(log / "e=0" / "000000_0", x=[1, 2])
    part(log / "e=0" / "part-1.parquet", x=[3])
    part(tmp_path / "elsewhere" / "part-0.parquet", x=[4])
    (log / "e=1").symlink_to(tmp_path / "elsewhere")
    for stale in "_temporary/e=0/part-0.parquet", ".hive-staging=1/000000_0", "e=0/.part-1.parquet":
        part(log / stale, x=[9])
    expected = pd.read_parquet(log)
    (log / "latest").symlink_to(log / "e=0")
    (log / "README.md").write_text("PAR1 is how they start")
    table = as_table(log)
    assert numbers(table, "x").tolist() == expected.x.tolist() == [1, 2, 3, 4]
    assert numbers(table, "e").tolist() == expected.e.tolist()
    assert len(as_table(log / "e=0" / "000000_0")) == 2


@pytest.mark.parametrize(
    ("sign", "kind"), [("_delta_log/0.json", "Delta"), (".hoodie/a", "Hudi"), ("metadata/v1.metadata.json", "Iceberg")]
)
def test_a_table_with_a_log_is_refused_by_name(tmp_path, sign, kind):
    part(tmp_path / "e=0" / "part-0.parquet", x=[1])
    (tmp_path / sign).parent.mkdir()
    (tmp_path / sign).touch()
    for folder in tmp_path, tmp_path / "e=0":
        with pytest.raises(DataError, match=kind):
            as_table(folder)


def test_a_column_that_some_files_lack_fails_only_when_used(tmp_path):
    part(tmp_path / "a.parquet", x=[1])
    part(tmp_path / "b.parquet", x=[2], added=["new"])
    table = as_table(tmp_path)
    assert numbers(table, "x").tolist() == [1, 2]
    with pytest.raises(DataError, match=r'"added" is not in .*a\.parquet'):
        table.column("added")


def test_arrows_views_are_read():
    words = pa.array(["low", "high"], pa.string_view())
    table = as_table(
        pa.table(
            {
                "enum": pa.DictionaryArray.from_arrays(pa.array([1, None], pa.uint32()), words, ordered=True),
                "text": words,
                "array": pa.array([[1.0, 2.0], [3.0, 4.0]], pa.list_view(pa.float64())),
                "tags": pa.array([["a", "b"], ["c"]], pa.large_list_view(pa.string())),
                "bytes": pa.DictionaryArray.from_arrays([0, 0], pa.array([b"\xff"], pa.binary_view())),
            }
        )
    )
    assert (texts(table, "enum"), table.column("enum").levels) == (["high", None], ("low", "high"))
    assert texts(table, "text") == ["low", "high"]
    assert table.column("array").cells.tolist() == [[1, 2], [3, 4]]
    assert texts(table, "tags") == ["a\x1fb", "c"]


def test_a_lazy_frame_is_collected():
    class LazyFrame:
        def collect_schema(self):
            return {"x": int}

        def collect(self):
            return pa.table({"x": [1, 2]})

    assert numbers(as_table(LazyFrame()), "x").tolist() == [1, 2]


def test_a_hidden_sheet_is_passed_over_and_a_long_id_is_known_to_be_rounded(tmp_path):
    with pd.ExcelWriter(file := tmp_path / "book.xlsx") as book:
        for title, cell in ("Old", 1), ("Now", 2**60):
            pd.DataFrame({"user": [cell]}).to_excel(book, sheet_name=title, index=False)
        book.sheets["Old"].sheet_state, book.book.active = "hidden", 1
    with pytest.raises(DataError, match="rounded"):
        user_ids(as_table(file, expected=["user"]), "user")


def test_a_parquet_folder_that_holds_other_rows_is_refused(tmp_path):
    rows = pd.DataFrame({"at": [datetime(9999, 12, 31)]}, dtype=object)
    pq.write_table(pa.table(rows), tmp_path / "0", use_deprecated_int96_timestamps=True, store_schema=False)
    (tmp_path / "README.md").write_text("Exported by Spark")
    assert as_table(tmp_path).column("at").cells[0].as_py().startswith("9999-12-31")
    rows.to_csv(tmp_path / "1.csv")
    with pytest.raises(DataError, match=r"1\.csv is no Parquet"):
        as_table(tmp_path)


def test_polars_widest_integers_are_read_as_text():
    table = as_table(pl.DataFrame({"x": [1.5], "wide": pl.Series([2**100], dtype=pl.Int128)}))
    assert user_ids(table, "wide")[1] == [str(2**100)]


@pytest.mark.parametrize("name", ["x.csv.zst", "x.arrow", "x.parquet.gz", "x.jsonl.gz"])
def test_csv_is_not_written_under_another_formats_name(tmp_path, name):
    with pytest.raises(DataError, match="not written"):
        write_table(pd.DataFrame({"x": [1]}), tmp_path / name)


def test_dots_that_may_group_thousands_are_refused(read):
    text = "x;c\n950 €;a\n1.200 €;b\n"
    with pytest.raises(DataError, match=r'csv:3: is "1.200 €".*--decimal'):
        numbers(read(text), "x")
    assert numbers(read(text, decimal=","), "x").tolist() == [950, 1200]
    assert numbers(read("x,c\n950,a\n1.200,b\n"), "x").tolist() == [950, 1.2]
