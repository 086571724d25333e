"""The sampling error of metrics."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphreg.stats.metrics import Scores, measure

LOWER_IS_BETTER = frozenset({"log_loss", "rmse", "mae"})
RESAMPLES, RESAMPLE_ROWS = 200, 2_000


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
