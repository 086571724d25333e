"""A table that any common writer has rewritten predicts the same, or is refused."""

import csv
import json
import unicodedata

import numpy as np
import onnxruntime
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import graphreg
from graphreg.data.encoding import FeatureEncoding
from graphreg.data.schema import infer_schema
from graphreg.data.tables import as_table

ROWS = 400
TAGS = ["Action", "Science Fiction", "Comédie", "rock 'n' roll", "War"]


def moments(generator):
    return pd.Timestamp("2024-01-01") + pd.to_timedelta(generator.integers(300 * 1440, size=ROWS), "min")


def picked(generator, values):
    return [values[at] for at in generator.integers(len(values), size=ROWS)]


COLUMNS = {
    "number": (None, lambda g: np.where(g.random(ROWS) < 0.1, np.nan, g.normal(1000, 300, ROWS).round(3))),
    "flag": (None, lambda g: g.random(ROWS) < 0.5),
    "answer": (None, lambda g: picked(g, ["yes", "no"])),
    "percentage": (None, lambda g: [f"{n}%" for n in g.integers(1, 90, ROWS)]),
    "category": (None, lambda g: picked(g, ["Oslo", "São Paulo", "NA", "a", "A", None, "x, y"])),
    "postcode": (None, lambda g: picked(g, ["02139", "00501", "94110"])),
    "release": ("category", lambda g: picked(g, ["3.1", "3.10", "3.9"])),
    "padded id": ("id", lambda g: [f"{n:04}" for n in g.integers(60, size=ROWS)]),
    "long id": ("id", lambda g: 2**60 + 1 + 1000 * g.integers(60, size=ROWS)),
    "date": ("time", lambda g: moments(g).date),
    "time": ("time", moments),
    "zoned time": ("time", lambda g: moments(g).tz_localize("UTC").tz_convert("America/New_York")),
    "unix time": ("time", lambda g: moments(g).as_unit("s").asi8),
    "duration": ("time", lambda g: pd.to_timedelta(g.integers(200_000, size=ROWS), "s")),
    "tags": ("tags", lambda g: [g.choice(TAGS, g.integers(1, 4), replace=False).tolist() for _ in range(ROWS)]),
    "text": (
        "text",
        lambda g: [" ".join(g.choice(["très", "bon", ":)", ":(", "C++", "a\nb"], 4)) for _ in range(ROWS)],
    ),
    "array": (None, lambda g: g.normal(size=(ROWS, 3)).round(2).tolist()),
}
QUICK = {"number", "category", "padded id", "zoned time", "tags"}
#: What must be read, and not merely refused.
LOSSLESS = {"arrow", "polars", "pandas parquet", "polars parquet"}


def postgres(cell):
    if isinstance(cell, list):
        return "{" + ",".join(f'"{each}"' if " " in str(each) else str(each) for each in cell) + "}"
    if isinstance(cell, pd.Timestamp) and cell.tz:
        return f"{cell.tz_convert('UTC'):%Y-%m-%d %H:%M:%S}+00"
    return "" if pd.isna(cell) else "ft"[cell] if isinstance(cell, bool) else str(cell)


def postgres_copy(rows, file):
    with file.open("w", newline="", encoding="utf-8") as stream:
        csv.writer(stream).writerows(
            [rows.columns, *([postgres(cell) for cell in row] for row in rows.astype(object).to_numpy())]
        )


def workbook(rows, file):
    zoned = isinstance(rows.x.dtype, pd.DatetimeTZDtype)  # a workbook has no zones
    (rows.assign(x=rows.x.dt.tz_convert(None)) if zoned else rows).to_excel(file, index=False)


def decomposed(rows, file):
    file.write_text(unicodedata.normalize("NFD", rows.to_csv(index=False)), encoding="utf-8")


def through_pandas(rows, file):
    rows.to_csv(file, index=False)
    pd.read_csv(file, keep_default_na=False, na_values=[""]).to_csv(file, index=False)


def polars(rows):
    return pl.from_arrow(pa.table(rows))


WRITERS = {
    "arrow": ("", lambda rows, file: pa.table(rows)),
    "polars": ("", lambda rows, file: polars(rows)),
    "pandas parquet": (".parquet", lambda rows, file: rows.to_parquet(file)),
    "polars parquet": (".parquet", lambda rows, file: polars(rows).write_parquet(file)),
    "csv": (".csv", lambda rows, file: rows.to_csv(file, index=False)),
    "german csv": (".csv", lambda rows, file: rows.to_csv(file, index=False, sep=";", decimal=",")),
    "csv read and written again": (".csv", through_pandas),
    "decomposed csv": (".csv", decomposed),
    "json lines": (".jsonl", lambda rows, file: rows.to_json(file, orient="records", lines=True, date_format="iso")),
    "polars json lines": (".jsonl", lambda rows, file: polars(rows).write_ndjson(file)),
    "json in csv": (
        ".csv",
        lambda rows, file: rows.map(lambda cell: json.dumps(cell) if isinstance(cell, list) else cell).to_csv(
            file, index=False
        ),
    ),
    "excel": (".xlsx", workbook),
    "postgres": (".csv", postgres_copy),
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.slow] * (name not in QUICK)) for name in COLUMNS]
)
def test_a_rewritten_table_predicts_the_same_or_is_refused(name, tmp_path):
    (kind, draw), generator = COLUMNS[name], np.random.default_rng(list(COLUMNS).index(name))
    table = pd.DataFrame({"x": draw(generator), "e": np.arange(ROWS) % 2})
    graph = graphreg.CausalGraph([("e", "x"), ("x", "y")], kinds={"x": kind} if kind else {})
    # The label follows a random sum of the column's own numbers, so that any misreading shows.
    encoded = FeatureEncoding.fit(rows := as_table(table).with_kinds(graph.kinds), infer_schema(rows, ["x"])).transform(
        rows
    )
    score = encoded @ generator.normal(size=encoded.shape[1])
    model = graphreg.GraphRegRegressor(graph, model="linear").fit(
        table, score + generator.normal(size=ROWS) * score.std() / 10
    )
    expected, signature = model.predict(rows := table[:80]), model.signature()
    assert expected.std() > score.std() / 4
    model.to_onnx(tmp_path / "model.onnx")
    session, read = onnxruntime.InferenceSession(tmp_path / "model.onnx"), set()
    for writer, (suffix, write) in WRITERS.items():
        if (name, write) == ("release", through_pandas):  # it writes 3.10 as 3.1, a true value: no reader could tell
            continue
        file = tmp_path / f"{writer}{suffix}"
        data = file if (made := write(rows, file)) is None else made
        try:
            found = {"batch": model.predict(data), "onnx": session.run(None, signature.onnx_inputs(data))[0]}
        except graphreg.DataError:
            continue
        column = as_table(data).column("x")
        if not column.listed and not column.shape and writer != "german csv":  # a record has no file to prove its marks
            cells = column.cells.to_pylist() if column.is_text else column.cells.tolist()
            found["records"] = [model.predict({"x": cell})[0] for cell in cells[:10]]
        for way, values in found.items():
            np.testing.assert_allclose(
                values, expected[: len(values)], atol=1e-4 * score.std(), err_msg=f"{writer}, {way}"
            )
        read.add(writer)
    assert read >= LOSSLESS
