"""Checks what callers pass to a penalty, and turns it into tensors and codes."""

import math
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from datetime import date, timedelta
from functools import reduce
from typing import Any, TypeAlias

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from graphreg.errors import DataError, ObjectiveError
from graphreg.stats.strata import FEW_VALUES, Codes, on_host, sent, stratify

Values: TypeAlias = Tensor | ArrayLike
Block: TypeAlias = Tensor | NDArray[Any]  # (rows, columns); an array only if it holds text or dates

MISSING = {"None", "nan", "<NA>", "NaT"}  # as Python, NumPy and pandas print it
_TIMES = (date, timedelta, np.datetime64, np.timedelta64)  # pandas' own are among these
UNIX_TIME = 10**8  # seconds: no log is older than 1973, and few ids are larger


def full_precision(features: Tensor) -> AbstractContextManager[Any]:
    """Suspend autocast: a penalty is a small difference of large sums, which half precision would lose."""
    kind = features.device.type
    if torch.amp.is_autocast_available(kind) and torch.is_autocast_enabled(kind):
        return torch.autocast(kind, enabled=False)
    return nullcontext()


def as_features(name: str, values: Values) -> Tensor:
    """Return a (rows, width) tensor in float32, or in float64 if it came so."""
    features = _as_rows(name, values)
    if not isinstance(features, Tensor) or features.is_complex():
        raise DataError(f"{name} must hold real numbers, but holds {features.dtype}. Pass your network's output.")
    if features.shape[1] == 0:
        raise DataError(f"{name} has no columns, so there is nothing to penalize. Pass your network's output.")
    return features if features.dtype == torch.float64 else features.float()


def as_block(name: str, values: Values, rows: int) -> Block:
    """Return the values that sort rows into groups as (rows, columns)."""
    block = _as_rows(name, values)
    if len(block) != rows or (rows and block.shape[1] == 0):
        raise DataError(
            f"{name} has the shape {tuple(block.shape)}, but the batch has {rows} rows. Pass one value for each row."
        )
    if isinstance(block, Tensor):
        missing = block.is_floating_point() and on_host(block) and not block.isfinite().all()
        block = block.detach()
    else:
        missing = any(not isinstance(value, str) and str(value) in MISSING for value in block.flat)
    if missing:
        raise DataError(
            f"{name} has missing or infinite values. Leave those rows out, or give them a value of their own."
        )
    return block


def as_weights(block: Block) -> Tensor:
    """Return a block as one weight for each row."""
    if not isinstance(block, Tensor) or block.is_complex() or block.shape[1] != 1:
        raise DataError(f"weight holds {block.dtype} in the shape {tuple(block.shape)}. Pass one number for each row.")
    if on_host(block) and (block < 0).any():
        raise DataError(f"weight holds {block.min().item():.3g}. Pass weights of 0 or more, such as 1 / probability.")
    return block[:, 0]


def as_bandwidths(bandwidths: float | Iterable[float]) -> tuple[float, ...]:
    """Return one or several bandwidths as a tuple."""
    try:
        values = tuple(map(float, bandwidths)) if np.iterable(bandwidths) else (float(bandwidths),)
    except (TypeError, ValueError):
        values = ()
    if not values or not all(0 < value < math.inf for value in values):
        raise ObjectiveError(f"bandwidths must be positive numbers, such as (0.5, 1.0, 2.0), not {bandwidths!r}.")
    return values


def categories(block: Block) -> Codes:
    """Number the distinct rows of a block."""
    return reduce(Codes.cross, map(Codes.of, _columns(block)))


def batch_environments(block: Block) -> Codes:
    """Number the environments. Times and other quantities share about √rows / 2 stretches of about as many values.

    A column is a quantity if it has under two rows to a value, and holds times, floats or Unix times. Other integers
    are ids, whose order means nothing.
    """
    rows = len(block)
    codes, flags = [], {}
    for at, column in enumerate(_columns(block)):
        timed = not isinstance(block, Tensor) and all(isinstance(value, _TIMES) for value in block[:, at])
        codes.append(Codes.of(torch.from_numpy(np.unique(block[:, at], return_inverse=True)[1]) if timed else column))
        if codes[at].bound > max(FEW_VALUES, rows // 2):
            ordered = (column.min() >= UNIX_TIME) | (timed or column.is_floating_point())
            flags[at] = ordered & (codes[at].values.max() >= max(FEW_VALUES, rows // 2))
    if flags:
        stretches = (math.sqrt(rows) / 2) ** (1 / torch.stack(list(flags.values())).sum().clamp_min(1))
        for at, quantity in flags.items():
            ranks = codes[at].values
            cut = ranks * stretches.round().clamp_min(2).long() // (ranks.max() + 1)
            codes[at] = Codes.of(torch.where(quantity, cut, ranks))
    return reduce(Codes.cross, codes)


def batch_strata(blocks: Sequence[Block]) -> Codes | None:
    """Number the strata of several blocks, with their continuous columns cut at the batch's quantiles."""
    columns = [column for block in blocks for column in _columns(block)]
    if not columns:
        return None
    device = next((column.device for column in columns if not on_host(column)), columns[0].device)
    columns = [sent(column, device) for column in columns]
    return stratify(columns, Codes.single(len(columns[0]), device)).codes


def _columns(block: Block) -> list[Tensor]:
    if not isinstance(block, Tensor):
        return [_numbers(column) for column in block.T]
    if not block.is_floating_point():
        return list(block.long().unbind(1))
    return list((block if block.dtype == torch.float64 else block.float()).unbind(1))


def _numbers(column: NDArray[Any]) -> Tensor:
    # A table of mixed types arrives as objects, and its numeric columns must stay numeric.
    values = np.array(column.tolist())
    if values.dtype.kind in "if":
        return torch.from_numpy(values)
    return torch.from_numpy(np.unique(column.astype(str), return_inverse=True)[1])


def _as_rows(name: str, values: Values) -> Block:
    block: Block
    if isinstance(values, Tensor):
        block = values
    else:
        try:
            block = np.asarray(values)
        except (TypeError, ValueError, RuntimeError) as error:
            raise DataError(f"{name} cannot be read as an array ({error}). Pass one tensor, with a row each.") from None
        if block.dtype.kind in "biuf":
            block = torch.from_numpy(block.copy())
        elif block.dtype.kind == "U":
            # Among text, NumPy would turn a NaN into the word.
            block = np.asarray(values, dtype=object)
    if block.ndim == 0:
        raise DataError(f"{name} must have one value for each row of the batch, but is {values!r:.60}.")
    return block if block.ndim == 2 else block.reshape(len(block), math.prod(block.shape[1:]))
