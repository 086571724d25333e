"""One column of a table, and how the arrays of other libraries become one."""

import math
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import date
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

EXACT_INTEGERS = 2**53
LIST_MARK = "\x1f"  # ASCII's unit separator, which no tag holds
_REMEMBERED_SIGNS = 1 << 24  # of a column: the terms of so much text take about 100 MB


@dataclass(frozen=True, eq=False)
class Column:
    """Cells as they came: a NumPy array of numbers with any trailing shape, or an Arrow array of text.

    Text is interpreted only once its use is known, since ``007`` is an id to one reader and a number to another.

    Attributes
    ----------
    untyped : bool
        The source has no types, so text that spells a number may be given back as one.
    categorical : bool
        The source's own type says that these are categories.
    fault : str or None
        Why the column cannot be used. It is raised on use, so that a column that nobody needs does no harm.
    levels : tuple of str
        The order of the categories, where the source's own type gives one.
    listed : bool
        The cells were lists that make no array. Each is now one text, with `LIST_MARK` between its entries.
    pointed : ndarray of bool, or None
        The cells whose text spells what the source held as a number, and so has a point, whatever the table's mark is.
    stored_as : Arrow type or None
        The source's own type, which `copied` gives back.
    readings : dict
        What `read_once` remembers. All the parts that are taken from a column share it.
    """

    cells: Any
    untyped: bool = False
    categorical: bool = False
    fault: str | None = None
    levels: tuple[str, ...] = ()
    listed: bool = False
    pointed: NDArray[np.bool_] | None = None
    stored_as: Any = None
    readings: dict[Hashable, tuple[dict[str, int], Any]] = field(default_factory=dict, repr=False)

    def __len__(self) -> int:
        return len(self.cells)

    @property
    def is_text(self) -> bool:
        return not isinstance(self.cells, np.ndarray)

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of one cell; empty for numbers and text."""
        return () if self.is_text else tuple(self.cells.shape[1:])

    def take(self, rows: NDArray[np.int64]) -> "Column":
        pointed = None if self.pointed is None else self.pointed[rows]
        return replace(self, cells=self.cells.take(rows) if self.is_text else self.cells[rows], pointed=pointed)

    def read_once(self, read: Callable[..., Any], texts: list[str], *settings: Hashable) -> Any:
        """Return ``read(texts, *settings)``, an array with a row for each text, which the caller must not change.

        A fit reads one sample, and parts of it, many times. So the latest result is kept, and serves any of its texts.
        """
        key = read, *settings
        places, results = self.readings.get(key, ({}, None))
        if texts and all(text in places for text in texts):
            return results[[places[text] for text in texts]]
        results = read(texts, *settings)
        if sum(map(len, texts)) <= _REMEMBERED_SIGNS:
            self.readings[key] = {text: place for place, text in enumerate(texts)}, results
        return results

    def text(self) -> pa.Array:
        """Spell every cell, with null for a missing one. Whole floats are spelled as integers."""
        if self.is_text:
            return self.cells
        flat = self.cells.reshape(len(self))
        cells = pa.array(flat, from_pandas=True)
        spelled = cells.cast(pa.large_string())
        if flat.dtype.kind != "f":
            return spelled
        whole = (np.abs(flat) < EXACT_INTEGERS) & (flat == np.trunc(flat))
        return pc.if_else(whole, pa.array(np.where(whole, flat, 0).astype(np.int64)).cast(pa.large_string()), spelled)

    def copied(self) -> pd.Series:
        """Return the cells for writing, in a type that is the same for every chunk of a source."""
        cells, kind = self.cells if self.is_text else pa.array(self.cells, from_pandas=True), self.stored_as
        if kind is not None and any(test(kind) for test in _RESTORED):
            cells = cells.cast(kind, safe=not pa.types.is_floating(kind)) if cells.null_count < len(cells) else None
            return pd.Series(cells, range(len(self)), dtype=pd.ArrowDtype(kind))
        if self.is_text or kind is not None:
            return pd.Series(self.text().to_pylist(), dtype="string")
        return pd.Series(self.cells)

    @staticmethod
    def concat(parts: Sequence["Column"]) -> "Column":
        fault = next((part.fault for part in parts if part.fault), None)
        shapes = {part.shape for part in parts}
        if fault or (len(shapes) > 1 and max(map(len, shapes)) > 1):
            return faulty(sum(map(len, parts)), fault or UNEVEN)
        if len(shapes) > 1 or any(part.listed for part in parts):
            return Column(pa.concat_arrays([as_lists(part).text() for part in parts]), listed=True)
        kinds = {"text" if part.is_text else part.cells.dtype.kind for part in parts}
        if "text" in kinds or kinds > {"b"}:  # true stays true, and does not become 1
            cells = pa.concat_arrays([part.text() for part in parts])
        else:
            cells = np.concatenate([part.cells for part in parts])
        untyped = all(part.untyped or not part.is_text for part in parts)
        levels = parts[0].levels if all(part.levels == parts[0].levels for part in parts) else ()
        stored_as = parts[0].stored_as if all(part.stored_as == parts[0].stored_as for part in parts) else None
        categorical, pointed = all(part.categorical for part in parts), None
        if "text" in kinds:
            masks = [np.full(len(part), not part.is_text) if part.pointed is None else part.pointed for part in parts]
            pointed = np.concatenate(masks) if any(mask.any() for mask in masks) else None
        return Column(cells, untyped, categorical, levels=levels, pointed=pointed, stored_as=stored_as)


UNEVEN = "holds arrays that are missing or differ in shape; give every row an array of one shape"
_NUMERIC = pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean
_RESTORED = *_NUMERIC, pa.types.is_timestamp, pa.types.is_date32
_LISTS = pa.ListArray, pa.LargeListArray, pa.FixedSizeListArray, pa.ListViewArray, pa.LargeListViewArray


def as_column(values: Any) -> Column:
    """Make a column from a Series, an Arrow or NumPy array, a tensor or a list."""
    if isinstance(values, Column):
        return values
    if isinstance(values, pa.Array | pa.ChunkedArray):
        try:
            return _typed(values)
        except pa.ArrowException:
            return faulty(len(values), f"has the type {values.type}, which cannot be read. Cast it to numbers or text")
    values = unmasked(values)
    if hasattr(values, "detach"):
        tensor = values.detach().cpu()
        values = (tensor.float() if tensor.is_floating_point() and tensor.element_size() < 4 else tensor).numpy()
    if isinstance(getattr(values, "dtype", None), pd.api.extensions.ExtensionDtype):
        try:
            return _typed(pa.array(values, from_pandas=True))
        except (pa.ArrowException, TypeError, UnicodeError):
            values = np.asarray(values, dtype=object)
    elif isinstance(values, list | tuple):
        values = np.fromiter(values, dtype=object, count=len(values))
    array = np.asarray(values)
    if array.ndim == 2 and array.shape[1] == 1 and array.dtype.kind not in "biuf":
        array = array[:, 0]
    if array.dtype.kind in "biuf":
        native = array.astype(array.dtype.newbyteorder("="), copy=False)
        return Column(native.astype(np.float32) if native.dtype == np.float16 else native)
    if array.dtype.kind == "c":
        return faulty(len(array), "holds complex numbers (Complex data not supported); split it into two columns")
    first: Any = next((cell for cell in array if cell is not None and cell is not pd.NA and not _is_nan(cell)), None)
    if array.ndim > 1 or isinstance(first, list | tuple | set | frozenset) or np.ndim(first) > 0:
        try:
            stacked = np.array([np.asarray(cell) for cell in array])
            stacked = np.array(stacked.tolist()) if stacked.dtype == object else stacked
            # These may be tags, which must stay exact, and must not depend on the lengths of the other rows.
            if stacked.ndim == 2 and stacked.dtype.kind in "OU":
                return _listed(array)
            return Column(stacked if stacked.dtype.kind in "iu" else stacked.astype(np.float32))
        except (ValueError, TypeError):
            return _listed(array)
    if array.dtype == object and any(issubclass(kind, date | np.datetime64) for kind in set(map(type, array))):
        return _spelled(array)  # Arrow gives every cell the first one's zone, and crashes on some mixtures
    try:
        return _typed(pa.array(array, from_pandas=True))
    except (pa.ArrowException, OverflowError, UnicodeError):
        return _spelled(array)


def unmasked(values: Any) -> Any:
    """Put a missing cell wherever a NumPy array has its mask."""
    if not np.ma.is_masked(values):
        return values
    return values.filled(np.nan) if values.dtype.kind == "f" else np.where(values.mask, np.array(None), values.data)


def _typed(cells: Any) -> Column:
    return replace(_from_arrow(cells), stored_as=cells.type)


def _from_arrow(cells: Any) -> Column:
    if isinstance(cells, pa.ChunkedArray):
        cells = cells.combine_chunks()
    kind = cells.type
    if pa.types.is_dictionary(kind):
        values = cells.dictionary
        if pa.types.is_string_view(values.type):  # as polars has them, and which Arrow cannot index
            values = pa.array(values.to_pylist(), pa.large_string())
        levels = _from_arrow(values).text().to_pylist() if kind.ordered else ()
        return replace(_from_arrow(values.take(cells.indices)), categorical=True, levels=tuple(levels))
    if isinstance(cells, pa.FixedShapeTensorArray):
        return Column(cells.to_numpy_ndarray())
    if isinstance(cells, _LISTS) and not pa.types.is_map(kind):
        inner = _from_arrow(cells.flatten())
        if inner.fault or inner.is_text or cells.null_count or len(cells.value_lengths().unique()) > 1:
            return _listed(cells.to_pylist())
        return Column(inner.cells.reshape(len(cells), len(inner) // max(len(cells), 1), *inner.shape))
    if pa.types.is_null(kind):
        return Column(np.full(len(cells), np.nan))
    # Booleans with gaps go on to become text, since as floats they would be spelled unlike those without.
    if pa.types.is_floating(kind) or pa.types.is_integer(kind) or (pa.types.is_boolean(kind) and not cells.null_count):
        try:
            gapped = cells.null_count and not pa.types.is_floating(kind)
            return as_column((cells.cast(pa.float64()) if gapped else cells).to_numpy(zero_copy_only=False))
        except pa.ArrowInvalid:  # a float would round these integers
            return Column(cells.cast(pa.large_string()), untyped=True)
    if not (pa.types.is_duration(kind) or isinstance(kind, pa.BaseExtensionType)):
        try:
            pointed = np.ones(len(cells), dtype=bool) if (decimal := pa.types.is_decimal(kind)) else None
            return Column(cells.cast(pa.large_string()), untyped=decimal, pointed=pointed)
        except pa.ArrowException:
            pass
    return _spelled(cells.to_pandas())


def as_lists(column: Column) -> Column:
    """Return a column of arrays as lists, which it is if they only happen to be equally long."""
    return _listed(column.cells.reshape(len(column), math.prod(column.shape))) if column.shape else column


def as_arrays(column: Column) -> Column:
    """Return a column of lists as arrays, if they are equally long and all spell numbers."""
    if column.listed:
        with suppress(ValueError):
            return Column(np.array(pc.split_pattern(column.cells.fill_null(""), LIST_MARK).to_pylist(), np.float32))
    return column


def _listed(cells: Any) -> Column:
    lists = [cell if isinstance(cell, list | tuple | set | frozenset | np.ndarray) else [cell] for cell in cells]
    if not all(entry is None or entry is pd.NA or np.isscalar(entry) for cell in lists for entry in cell):
        return faulty(len(lists), UNEVEN)
    texts = [LIST_MARK.join(str(entry) for entry in cell if not pd.isna(entry)) for cell in lists]
    return Column(_arrow_text(texts), listed=True)


def _is_nan(cell: Any) -> bool:
    return isinstance(cell, float) and math.isnan(cell)


def _spelled(values: Any) -> Column:
    cells = _arrow_text([None if pd.isna(cell) is True else str(cell) for cell in values])
    pointed = np.array([isinstance(cell, float | np.floating | Decimal) for cell in values], dtype=bool)
    return Column(cells, pointed=pointed if pointed.any() else None)


def _arrow_text(texts: Sequence[str | None]) -> pa.Array:
    """A text that was cut short may end in half an emoji. UTF-8 cannot hold that, so it becomes its escape."""
    return pa.array([text and text.encode(errors="backslashreplace") for text in texts], pa.large_string())


def faulty(rows: int, fault: str) -> Column:
    """Make a column that cannot be used. `fault` goes on from "the column x"."""
    return Column(np.zeros(rows, dtype=bool), fault=fault)
