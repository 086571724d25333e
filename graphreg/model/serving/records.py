"""Predicting a few records without making a `Table`, which takes longer than the model itself does.

Numbers are scaled all at once, and the encoding of other cells is remembered. Whatever is out of the ordinary is left
to the general way, which also words the errors and the warnings.
"""

from collections.abc import Mapping, Sequence
from datetime import date
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray

from graphreg.data.encoding import FeatureEncoding
from graphreg.data.encoding.kinds.base import Scale
from graphreg.data.tables import ReadOptions, as_table
from graphreg.data.tables.categories import canonical
from graphreg.errors import DataError
from graphreg.model.input_check import LEAST_ROWS, RecordCheck
from graphreg.model.model import Model
from graphreg.model.profile import Profile

FEW_ROWS = 64  # beyond about this many, whole columns are quicker than single cells
REMEMBERED = 20_000  # cells of each column: a few megabytes. Up to half are its commonest values
LONGEST_REMEMBERED = 100  # signs: a longer cell is a text, and will not come again
Columns = Mapping[str, Sequence[Any]]
_NUMBERS = (int, float, np.integer, np.floating, type(None))
_SCALARS = (*_NUMBERS, str, np.bool_, date, type(pd.NA))


def from_records(data: Any) -> Any:
    """Turn one record, or a list of them, into columns. Anything else is returned as it is.

    >>> from_records({"age": 31}), from_records([{"age": 31}, {"town": "Oslo"}])
    ({'age': [31]}, {'age': [31, None], 'town': [None, 'Oslo']})
    """
    if isinstance(data, Mapping) and any(isinstance(cell, _SCALARS) for cell in data.values()):
        return {name: [cell] for name, cell in data.items()}
    if isinstance(data, list | tuple) and data and all(isinstance(record, Mapping) for record in data):
        names = dict.fromkeys(name for record in data for name in record)
        return {name: [record.get(name) for record in data] for name in names}
    return data


def quick_scores(model: Model, data: Any, options: ReadOptions) -> NDArray[np.float64] | None:
    """Return `model.scores` for a few rows of one partition, in a DataFrame or in lists; None for any other data."""
    columns = _few_rows(data)
    if not columns:
        return None
    try:
        by, rows = model.routing.by, len(next(iter(columns.values())))
        routed = model.route(as_table({by or "": columns[by] if by else [0]})) if by or model.partitions[1:] else [0]
        home, *others = {model.partitions[at].predictor for at in routed}
        if home is None or others:
            return None
        predictor = model.serving[home]
        if predictor not in _ENCODERS or _ENCODERS[predictor].options != options:
            _ENCODERS[predictor] = _RecordEncoder(predictor.encoding, predictor.used, options, model.profiles[home])
        inputs = _ENCODERS[predictor].read(columns, rows)
    except (DataError, KeyError, _Unusual):
        return None
    with torch.inference_mode():
        return model.scores_of(predictor(torch.from_numpy(inputs.astype(np.float64))))


def _few_rows(data: Any) -> Columns | None:
    if isinstance(data, pd.DataFrame) and 0 < len(data) <= FEW_ROWS and data.columns.is_unique:
        return dict(zip(data.columns.tolist(), data.to_numpy(dtype=object).T.tolist(), strict=True))
    if isinstance(data, dict) and all(isinstance(cells, list) for cells in data.values()):
        sizes = set(map(len, data.values()))
        return data if len(sizes) == 1 and 0 < sizes.pop() <= FEW_ROWS else None
    return None


class _Unusual(Exception):
    """A cell needs the general way."""


class _RecordEncoder:
    """Encodes columns of Python values, to the same bits as `FeatureEncoding.transform`."""

    def __init__(
        self, encoding: FeatureEncoding, used: FeatureEncoding, options: ReadOptions, profile: Profile
    ) -> None:
        self.encoding, self.options, self.width = encoding, options, encoding.width
        missing = (*options.missing, *encoding.conventions.missing)
        self.marked = {*missing, *(canonical(marker.strip()) for marker in missing)}
        self.numbers, self.markers = [name for name, each in used.items() if each.scale], encoding.markers(options)
        self.scale = Scale(*np.array([encoding[name].scale for name in self.numbers]).reshape(-1, 4).T)
        self.places = np.array([encoding.slices[name].start for name in self.numbers], dtype=np.int64)
        self.flagged = np.flatnonzero([encoding.shapes[name] == (2,) for name in self.numbers])
        self.fractions = np.array([getattr(encoding[name], "largest_fraction", -1) for name in self.numbers])
        self.record_check = RecordCheck(used, profile)
        self.memory: dict[str, dict[Any, NDArray[np.float32]]] = {}
        for name, own in used.items():
            if not own.scale:
                self.memory[name] = {}
            if own.known:
                self._encoded(name, encoding.spellings(name, options)[: REMEMBERED // 2])

    def read(self, columns: Columns, rows: int) -> NDArray[np.float32]:
        if rows >= LEAST_ROWS and not self.record_check.passes(columns, rows):
            raise _Unusual
        inputs, cells = np.zeros((rows, self.width), dtype=np.float32), [columns[name] for name in self.numbers]
        if not all(isinstance(cell, _NUMBERS) for column in cells for cell in column):
            raise _Unusual
        values = np.array(cells, dtype=np.float64).reshape(-1, rows).T
        if np.isinf(values).any() or (np.abs(values) <= self.fractions).any():
            raise _Unusual
        missing = np.isnan(values) | (np.isin(values, self.markers) if len(self.markers) else False)
        with np.errstate(over="ignore"):
            inputs[:, self.places] = np.where(missing, 0, self.scale(values))
        inputs[:, self.places[self.flagged] + 1] = missing[:, self.flagged]
        for name in self.memory:
            inputs[:, self.encoding.slices[name]] = self._encoded(name, columns[name])
        return inputs

    def _encoded(self, name: str, cells: Sequence[Any]) -> Any:
        if self.marked.isdisjoint(map(str, cells)) and (direct := self.encoding[name].direct(cells)) is not None:
            return direct
        if not all(isinstance(cell, _SCALARS) for cell in cells):
            return self.encoding.transform_cells(name, cells, self.options)
        if any(isinstance(cell, float) and cell % 1 > 0 for cell in cells):
            raise _Unusual  # it may have been a float32, which is spelled with fewer digits
        spelled = (str, int) if self.encoding[name].known else ()  # there, 7 and "7" are one value
        memory = self.memory[name]
        keys = [str(cell) if type(cell) in spelled else (type(cell), str(cell)) for cell in cells]
        found = [memory.get(key) for key in keys]
        if all(row is not None for row in found):
            return found
        fresh = self.encoding.transform_cells(name, cells, self.options)
        if len(memory) < REMEMBERED and all(len(str(cell)) <= LONGEST_REMEMBERED for cell in cells):
            memory.update(zip(keys, fresh, strict=True))
        return fresh


_ENCODERS: WeakKeyDictionary[torch.nn.Module, _RecordEncoder] = WeakKeyDictionary()
