"""Reading JSON Lines: one object to a line, whose keys are the columns."""

import json
from typing import TextIO

import numpy as np

from graphreg.errors import DataError
from graphreg.tables.column import as_column
from graphreg.tables.options import ReadOptions
from graphreg.tables.table import Origin, Table

JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")  # the last is what Spark and BigQuery call it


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
                f"{name}:{number}: this line is not one JSON object ({getattr(error, 'msg', error)}). Write a whole "
                'row on each line, as pandas\' to_json(orient="records", lines=True) does.'
            ) from error
    if not records:
        raise DataError(f"{name} is empty. JSON Lines has one object on each line.")
    keys = dict.fromkeys(key for record in records.values() for key in record)
    cells = {key: as_column([record.get(key) for record in records.values()]) for key in keys}
    return Table(cells, Origin(name, options, np.array(list(records))), np.arange(len(records)))
