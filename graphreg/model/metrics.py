"""Scores of predictions."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.stats import rankdata

Metrics = dict[str, float | None]
Scores = NDArray[np.float64]


def measure(truth: NDArray[Any], scores: Scores) -> Metrics:
    """Score probabilities of shape (rows, classes), or numbers of shape (rows,). An undefined metric is None."""
    if scores.ndim == 1:
        squared, spread = float(np.mean((scores - truth) ** 2)), float(np.var(truth))
        r2 = 1 - squared / spread if spread else None
        return {"rmse": squared**0.5, "mae": float(np.mean(np.abs(scores - truth))), "r2": r2}
    given = scores[np.arange(len(truth)), truth]
    return {
        "accuracy": float(np.mean(scores.argmax(1) == truth)),
        "log_loss": float(-np.mean(np.log(np.maximum(given, 1e-15)))),
        "auc": _auc(truth, scores),
    }


def _auc(truth: NDArray[np.int64], scores: Scores) -> float | None:
    """Average each present class's area against the rest, from the sum of its ranks."""
    present, counts = np.unique(truth, return_counts=True)
    if len(present) < 2:
        return None
    ranks = rankdata(scores[:, present], axis=0)
    own = (ranks * (truth[:, None] == present)).sum(0)
    return float(np.mean((own - counts * (counts + 1) / 2) / (counts * (len(truth) - counts))))
