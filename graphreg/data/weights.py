"""How much each row counts: the caller's weight, over the chance that the row was logged."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from graphreg.data.tables import Table, numbers
from graphreg.data.tables.spelling import shown
from graphreg.errors import DataError, counted
from graphreg.stats import seeded

LEAST_RESAMPLED = 100


def exposure_weights(
    keys: Table, sample_weight: ArrayLike | None, graph: NDArray[np.int64], exposure: Sequence[Sequence[str]]
) -> tuple[Tensor, tuple[str, ...]]:
    """Return weights whose mean is 1 among those above 0, and what the user should know of them.

    `exposure` lists, for each of the graphs that `graph` indexes, the columns whose product is a row's chance.
    """
    weight, notes = _given(sample_weight, len(keys)), []
    if any(exposure):
        inverse = np.ones(len(keys))
        for column in dict.fromkeys(column for columns in exposure for column in columns):
            rows = np.array([column in columns for columns in exposure])[graph] & (weight > 0)
            inverse[rows] /= _chances(keys.take(rows), column)
        used = inverse[weight > 0]
        cap = weight_cap(used)
        notes.append("each row is weighed by the inverse of its chance of being logged.")
        if tamed := int((used > cap).sum()):
            notes.append(
                f"{counted(tamed, 'row')} had a chance below {1 / cap:.2g}, and counted as if that were it. "
                "Such rows are too rare in the log to stand for all those like them."
            )
        weight = weight * inverse.clip(max=cap)
    return torch.from_numpy(weight / weight[weight > 0].mean()).float(), tuple(notes)


def weight_cap(weights: NDArray[np.floating]) -> float:
    """Return where to truncate importance weights (Ionides, 2008). It grows with the rows, so that its bias fades.

    It is set by the median, which the few wild weights that it is meant for cannot move.
    """
    return float(np.median(weights) * np.sqrt(len(weights)))


def thinned(weight: Tensor) -> Tensor:
    """Mark rows with a chance in proportion to their weight, so that those marked can count alike."""
    return torch.rand(len(weight), generator=seeded()) * weight.max() < weight


def resampled(weight: Tensor) -> Tensor:
    """Return rows that can count alike, by systematic resampling: as many as the weights are worth (Kish, 1965)."""
    mass = weight.double().cumsum(0)
    size = max(round(float(mass[-1] ** 2 / weight.double().square().sum())), min(len(weight), LEAST_RESAMPLED))
    return torch.searchsorted(mass, (torch.arange(size, dtype=torch.float64) + 0.5) * mass[-1] / size)


def _given(sample_weight: ArrayLike | None, rows: int) -> NDArray[np.float64]:
    weight = np.asarray(1.0 if sample_weight is None else sample_weight, dtype=np.float64)
    weight = np.full(rows, weight) if weight.ndim == 0 else weight
    if weight.shape != (rows,):
        raise DataError(f"sample_weight has the shape {weight.shape}. Give one number for each of {rows} rows.")
    if not (np.isfinite(weight) & (weight >= 0)).all() or not weight.any():
        raise DataError("sample_weight must be finite and not negative, with at least one weight that is not zero.")
    return weight


def _chances(rows: Table, column: str) -> NDArray[np.float64]:
    chances = numbers(rows, column)
    if not (valid := (chances > 0) & (chances <= 1)).all():
        row = int(valid.argmin())
        told = "is missing" if np.isnan(chances[row]) else f"is {chances[row]:g}"
        raise DataError(
            f"{rows.place(row)}: the chance that the row was logged, in the column {shown(column)}, {told}. It must be "
            "above 0 and at most 1. Correct it or remove the row; write 25% as 0.25."
        )
    return chances
