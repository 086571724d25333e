"""Which environments each fit of an evaluation trains on, and which it is tested on."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from graphreg.errors import DataError, GraphregError
from graphreg.training.dataset import Dataset

Design = tuple[str, list[tuple[Sequence[int], Sequence[int]]]]  # in words; each fold's training and test environments


def leave_out(dataset: Dataset, folds: int) -> Design:
    """Test every environment once, after training on those of all other folds."""
    if folds < 2:
        raise GraphregError(f"folds is {folds}. Give 2 or more.")
    count = len(dataset.environments)
    folds, every = min(folds, count), range(count)
    words = "Each environment was left out in turn." if folds == count else f"{count} environments in {folds} folds."
    return words, [([at for at in every if at % folds != fold], every[fold::folds]) for fold in range(folds)]


def forward(dataset: Dataset, folds: int, least: int) -> Design:
    """Test runs of environments in time order, each after training on all earlier ones, of which there are `least`."""
    names, count = dataset.environments, len(dataset.environments)
    if folds < 1:
        raise GraphregError(f"folds is {folds}. Give 1 or more.")
    if count <= least:
        raise DataError(
            f"{dataset.source.name} has {count} environments in time order. A constraint needs {least} to train on, "
            "which leaves no later one to test on. Pass --test FILE, or cut time into shorter spans."
        )
    # The first fit gets a fold's share of the rows, as in scikit-learn's TimeSeriesSplit: on less, it would say
    # little about a fit to the whole table.
    past = np.bincount(dataset.environment.numpy()).cumsum()
    start = min(max(least, int(np.searchsorted(past, past[-1] / (folds + 1))) + 1), count - 1)
    folds = min(folds, count - start)
    cuts = [start + fold * (count - start) // folds for fold in range(folds + 1)]
    tested = names[-1] if start == count - 1 else f"{names[start]} to {names[-1]}"
    words = (
        f"Forward in time: {tested} {'was' if start == count - 1 else 'were'} predicted from earlier environments "
        f"alone, by {folds} fit{'s' * (folds > 1)}."
    )
    return words, [(range(first), range(first, stop)) for first, stop in pairwise(cuts)]
