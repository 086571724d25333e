"""Streaming Parquet files and folders in bounded memory."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
from numpy.typing import NDArray

from graphreg.data.tables.column import Column, as_column, faulty
from graphreg.data.tables.options import ReadOptions
from graphreg.data.tables.source import Source, chunk_rows
from graphreg.data.tables.spelling import shown
from graphreg.data.tables.table import Origin, Table, distinct_names
from graphreg.errors import DataError, did_you_mean

PARQUET_SUFFIXES = (".parquet", ".pq", ".parq")
_LOGGED_TABLES = {"_delta_log": "a Delta", ".hoodie": "a Hudi", "metadata/*.metadata.json": "an Iceberg"}


@dataclass(frozen=True, eq=False)
class _RowGroup:
    path: Path
    metadata: pq.FileMetaData
    index: int
    start: int
    rows: int
    stored: frozenset[str]
    keys: dict[str, str | None]  # the columns that folder names such as year=2019 hold

    def unstored(self, name: str, rows: int) -> Column:
        if name not in self.keys:
            return faulty(rows, f"is not in {self.path}. Add it there, with nulls if need be, or leave it out")
        return Column(pa.repeat(pa.scalar(self.keys[name], pa.large_string()), rows), untyped=True)


class ParquetSource(Source):
    """A Parquet file, or a folder of them, which may be partitioned as Hive does it."""

    def __init__(self, path: Path, options: ReadOptions) -> None:
        self.name, self.rows = str(path), 0
        self._groups: list[_RowGroup] = []
        names: dict[str, None] = {}
        types: dict[str, set[pa.DataType]] = {}
        files = []
        for file in _parquet_files(path) if path.is_dir() else [path]:
            with _opened(file) as parquet:
                metadata, schema = parquet.metadata, parquet.schema_arrow
            stored = distinct_names(schema.names, str(file))
            for name, kind in zip(stored, schema.types, strict=True):
                types.setdefault(name, set()).add(kind)
            keys = _partition_keys(file.relative_to(path).parts[:-1])
            names |= dict.fromkeys(name for name in (*stored, *keys) if not name.startswith("__index_level_"))
            files.append((self.rows, str(file)))
            for index in range(metadata.num_row_groups):
                if rows := metadata.row_group(index).num_rows:
                    self._groups.append(_RowGroup(file, metadata, index, self.rows, rows, frozenset(stored), keys))
                    self.rows += rows
        if not self.rows:
            raise DataError(f"{path} has no rows.")
        self.columns = tuple(names)
        self._types = {name: _common_type(kinds) for name, kinds in types.items()}
        self._origin = Origin(self.name, options, files=tuple(files))

    def chunks(self, columns: Sequence[str] | None = None, *, shard: tuple[int, int] = (0, 1)) -> Iterator[Table]:
        rank, world = shard
        sizes = [sum(group.rows for group in self._groups[other::world]) for other in range(world)]
        by_group = min(sizes) >= 0.9 * max(sizes)  # otherwise every rank reads every group, and keeps its own rows
        groups = self._groups[rank::world] if by_group else self._groups
        pieces = (piece for group in groups for piece in self._read(group, columns))
        yield from _joined(pieces if by_group else (piece.take(piece.positions % world == rank) for piece in pieces))

    def take(self, positions: NDArray[np.int64], columns: Sequence[str] | None = None) -> Table:
        def wanted(start: int, rows: int) -> NDArray[np.int64]:
            low, high = np.searchsorted(positions, [start, start + rows])
            return positions[low:high] - start

        groups = [group for group in self._groups if len(wanted(group.start, group.rows))] or self._groups[:1]
        pieces = (piece for group in groups for piece in self._read(group, columns))
        table = Table.concat(piece.take(wanted(piece.positions[0], len(piece))) for piece in pieces)
        pa.default_memory_pool().release_unused()  # Arrow would keep the pieces' memory, where NumPy cannot use it
        return table

    def _read(self, group: _RowGroup, columns: Sequence[str] | None) -> Iterator[Table]:
        names = list(dict.fromkeys(self.columns if columns is None else columns))
        for name in names:
            if name not in self.columns:
                raise DataError(f"{self.name} has no column {shown(name)}.{did_you_mean(name, self.columns)}")
        stored = [name for name in names if name in group.stored]
        layout = group.metadata.row_group(group.index)
        size = chunk_rows(sum(layout.column(index).num_values for index in range(layout.num_columns)) // group.rows)
        start = group.start
        with _opened(group.path, group.metadata) as parquet:
            for batch in parquet.iter_batches(size, row_groups=[group.index], columns=stored, use_threads=False):
                cells = {
                    name: replace(as_column(batch.column(name)), stored_as=self._types[name])
                    if name in group.stored
                    else group.unstored(name, len(batch))
                    for name in names
                }
                yield Table(cells, self._origin, np.arange(start, start + len(batch)))
                start += len(batch)


def _common_type(kinds: set[pa.DataType]) -> pa.DataType:
    """Return a type that holds a column's cells in every file."""
    try:
        return pa.unify_schemas([pa.schema({"": kind}) for kind in kinds], promote_options="permissive").types[0]
    except pa.ArrowException:
        return pa.large_string()


@contextmanager
def _opened(path: Path, metadata: pq.FileMetaData | None = None) -> Iterator[pq.ParquetFile]:
    with path.open("rb") as file:
        try:
            # With a buffer, pages are read as they are needed; without one, a whole row group is read at once.
            # Spark's INT96 times would wrap around in nanoseconds, and 9999 become 1816.
            yield pq.ParquetFile(
                file, metadata=metadata, buffer_size=1 << 16, pre_buffer=False, coerce_int96_timestamp_unit="us"
            )
        except (pa.ArrowException, OSError) as error:
            cause = str(error).splitlines()[0].rstrip(".")
            raise DataError(f"{path} is not a whole Parquet file ({cause}). Write or copy it again.") from error


def is_parquet(file: Path) -> bool:
    """Tell by the suffix, or else by the first bytes: Hive and Athena give their files none."""
    if file.suffix.lower() in PARQUET_SUFFIXES:
        return True
    if not file.is_file():  # a pipe can be read only once
        return False
    with file.open("rb") as opened:
        return opened.read(5) == b"PAR1\x15"  # the format's mark, and how the header of a page starts


def _parquet_files(folder: Path) -> list[Path]:
    """List the files in the order of pandas and pyarrow, so that predictions line up with theirs."""
    for sign, kind in _LOGGED_TABLES.items():
        if any(next(root.glob(sign), None) for root in (folder, *folder.resolve().parents)):
            raise DataError(
                f"{folder} belongs to {kind} table, whose files also hold rows that were deleted or replaced. "
                "Export its current rows as plain Parquet, or read them with its own library and pass that table."
            )
    found = ds.dataset(folder, pa.schema([]), "parquet", ignore_prefixes=["."]).files
    parts = {
        file: is_parquet(file)
        for file in (folder / os.path.relpath(name, folder) for name in sorted(found))
        if all("=" in part for part in file.relative_to(folder).parts if part.startswith("_"))
    }
    files = [file for file in parts if parts[file]]
    if not files:
        raise DataError(f"{folder} is a folder with no Parquet file in it. Name a CSV file, or a folder of Parquet.")
    if other := next((file for file in parts if not (parts[file] or _holds_no_rows(file))), None):
        raise DataError(
            f"{other} is no Parquet file, so any rows in it would be left out. Write it as Parquet, move it out of "
            "the folder, or start its name with _."
        )
    # A link to what is in the folder anyway, as latest/ often is, would repeat its rows.
    keys = {file: _partition_keys(file.relative_to(folder).parts[:-1]).items() for file in files}
    real = {folder.resolve() / file.relative_to(folder): file for file in files}
    return [file for file in files if (own := real.get(file.resolve(), file)) == file or not keys[file] <= keys[own]]


def _holds_no_rows(file: Path) -> bool:
    return (
        not file.stat().st_size or file.suffix.lower() in (".md", ".crc") or file.stem.lower() in ("readme", "license")
    )


def _partition_keys(folders: Iterable[str]) -> dict[str, str | None]:
    pairs = (folder.split("=", 1) for folder in folders if "=" in folder)
    return {unquote(key): None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value) for key, value in pairs}


def _joined(pieces: Iterable[Table]) -> Iterator[Table]:
    """Gather small row groups into chunks of a useful size."""
    held: list[Table] = []
    rows = 0
    for piece in filter(len, pieces):
        held.append(piece)
        rows += len(piece)
        if 2 * rows > chunk_rows(piece.cells_per_row):
            yield Table.concat(held)
            held, rows = [], 0
    if held:
        yield Table.concat(held)
