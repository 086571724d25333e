"""Reading JSON Lines: one object to a line, whose keys are the columns."""

import json
from typing import Any, TextIO

import numpy as np

from graphreg.data.tables.column import Column, as_column, faulty
from graphreg.data.tables.options import ReadOptions
from graphreg.data.tables.table import Origin, Table
from graphreg.errors import DataError

JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")  # the last is what Spark and BigQuery call it
_MEND = 'Write a whole row on each line, as pandas\' to_json(orient="records", lines=True, date_format="iso") does'


def read_json_lines(file: TextIO, name: str, options: ReadOptions) -> Table:
    """Read every line. A key that a line lacks is a missing cell."""
    records = {}
    for number, line in enumerate(file, 1):
        if not (line := line.removeprefix("\ufeff").strip()):
            continue
        try:
            records[number] = json.loads(line)
            if not isinstance(records[number], dict):
                raise ValueError("it does not start with {")
        except (ValueError, RecursionError) as error:
            raise DataError(
                f"{name}:{number}: this line is not one JSON object ({getattr(error, 'msg', error)}). {_MEND}."
            ) from error
    if not records:
        raise DataError(f"{name} is empty. JSON Lines has one object on each line.")
    keys = dict.fromkeys(key for record in records.values() for key in record)
    cells = {key: _column([record.get(key) for record in records.values()]) for key in keys}
    return Table(cells, Origin(name, options, np.array(list(records))), np.arange(len(records)))


def _column(cells: list[Any]) -> Column:
    if any(isinstance(cell, dict) for cell in cells):
        return faulty(len(cells), f"holds JSON objects, where values are needed. {_MEND}, with a key for each value")
    return as_column(cells)
