"""Scores of predictions, and their sampling error."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

Metrics = dict[str, float | None]
Scores = NDArray[np.float64]
LOWER_IS_BETTER = frozenset({"log_loss", "rmse", "mae"})
RESAMPLES, RESAMPLE_ROWS = 200, 2_000


def measure(truth: NDArray[Any], scores: Scores, weight: Scores | None = None) -> Metrics:
    """Score probabilities of shape (rows, classes), or numbers of shape (rows,). An undefined metric is None."""
    share = np.full(len(truth), 1 / len(truth)) if weight is None else weight / weight.sum()
    if scores.ndim == 1:
        squared, spread = float(share @ (scores - truth) ** 2), float(share @ (truth - share @ truth) ** 2)
        r2 = 1 - squared / spread if np.ptp(truth) else None
        return {"rmse": squared**0.5, "mae": float(share @ np.abs(scores - truth)), "r2": r2}
    given = scores[np.arange(len(truth)), truth]
    return {
        "accuracy": float(np.average(scores.argmax(1) == truth, weights=weight)),
        "log_loss": float(-share @ np.log(np.maximum(given, 1e-15))),
        "auc": _auc(truth, scores, np.ones(len(truth)) if weight is None else weight),
    }


def _auc(truth: NDArray[np.int64], scores: Scores, weight: Scores) -> float | None:
    """Average each present class's area against the rest: the share of pairs in the right order, ties by half."""
    present, areas = np.unique(truth), []
    if len(present) < 2:
        return None
    for code in present:
        place = np.unique(scores[:, code], return_inverse=True)[1]
        own, rest = (np.bincount(place, weight * side) for side in (truth == code, truth != code))
        areas.append(own @ (rest.cumsum() - rest / 2) / (own.sum() * rest.sum()))
    return float(np.mean(areas))


def resampled_errors(
    truth: NDArray[Any], scores: Mapping[str, Scores], weight: Scores, generator: np.random.Generator
) -> dict[str, dict[str, NDArray[np.float64]]]:
    """Draw each model's sampling error in each metric, by a bootstrap that gives all models the same rows.

    A large table is resampled at a smaller size, and the errors are scaled to its own.
    """
    size = min(len(truth), RESAMPLE_ROWS)
    draws = generator.integers(len(truth), size=(RESAMPLES, size))
    errors: dict[str, dict[str, NDArray[np.float64]]] = {}
    for model, predicted in scores.items():
        whole = measure(truth, predicted, weight)
        again = [measure(truth[rows], predicted[rows], weight[rows]) for rows in draws]
        errors[model] = {
            name: np.nan_to_num(np.array([each[name] for each in again], dtype=float) - value)
            * (size / len(truth)) ** 0.5
            for name, value in whole.items()
            if value is not None
        }
    return errors
