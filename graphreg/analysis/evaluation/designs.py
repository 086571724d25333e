"""Which rows each fit of an evaluation trains on, and which it is tested on."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from graphreg.data.identity import table_copies
from graphreg.data.schema import infer_schema
from graphreg.data.tables.spelling import shown
from graphreg.errors import DataError, GraphregError, counted
from graphreg.settings import Settings
from graphreg.stats import Codes, seeded, shuffled_rows
from graphreg.stats.repeats import widened
from graphreg.stats.splits import FOLDS, apart
from graphreg.training.dataset import Dataset

Design = tuple[str, list[tuple[Sequence[int], Sequence[int]]]]  # in words; each fold's training and test environments


class Round(NamedTuple):
    """One fold: its name in messages, its test environments, and masks of its training and its test rows."""

    title: str
    environments: tuple[str, ...]
    training: NDArray[np.bool_]
    tested: NDArray[np.bool_]
    past_only: bool = False


def across_environments(dataset: Dataset, folds: int, least: int, settings: Settings) -> tuple[str, list[Round]]:
    """Return the design in words, and its folds. No group has rows on both sides of one."""
    if len(dataset.environments) < 2:
        if any(each.objective.cuts or each.objective.exposure for each in dataset.members.values()):
            return _folds_of_rows(dataset, folds, settings.seed)
        raise DataError(f"{dataset.source.name} has one environment, so none can be left out. Pass --test FILE.")
    words, splits = forward(dataset, folds, least) if dataset.ordered else leave_out(dataset, folds)
    generator, rounds = seeded(settings.seed), []
    offered, used = np.zeros((2, 2), dtype=np.int64)  # training rows, and test rows
    for split in splits:
        names = tuple(dataset.environments[at] for at in split[1])
        without = f"without {names[0]}" + (f" and {len(names) - 1} more" if len(names) > 1 else "")
        title = f"before {names[0]}" if dataset.ordered else without
        past, future = (torch.isin(dataset.environment, torch.tensor(side)) for side in split)
        training, tested = (side.numpy() for side in apart(past, future, dataset.group, generator))
        offered += int(past.sum()), int(future.sum())
        if training.any() and tested.any():
            used += training.sum(), tested.sum()
            rounds.append(Round(title, names, training, tested, dataset.ordered))
    if not rounds:
        raise DataError(
            f"{dataset.source.name}: once the rows of each {shown(str(settings.groups))} stay on one side, no fold has "
            "rows both to train and to test on. Give --groups a column with more values, or pass --test FILE."
        )
    if settings.groups:
        lost = offered - used
        told = f"{lost[1]:,} of {offered[1]:,} test rows, and {lost[0] / offered[0]:.0%} of the training rows"
        told = told if lost.any() else "no row"
        words += f" Rows of one {shown(settings.groups)} stayed on one side, which left out {told}."
    return words, rounds


def _folds_of_rows(dataset: Dataset, folds: int, seed: int) -> tuple[str, list[Round]]:
    """Deal the rows to folds. Those of a group go together, and so do the copies of a row."""
    units = Codes.of(torch.arange(dataset.source.rows) if dataset.group is None else dataset.group)
    table = dataset.source.take(np.arange(dataset.source.rows), features := list(dict.fromkeys(_features(dataset))))
    units = widened(
        units, [table_copies(table, infer_schema(table.with_kinds(dataset.kinds), features), dataset.label)]
    )
    if (count := min(folds, FOLDS, units.bound)) < 2:
        raise GraphregError(f"folds is {folds}, and there are {counted(units.bound, 'group')}. Both must be 2 or more.")
    fold = (shuffled_rows(units.bound, seed) % count)[units.values].numpy()
    rounds = [Round(f"fold {at + 1}", dataset.environments, fold != at, fold == at) for at in range(count)]
    return f"The rows were left out in {count} folds.", rounds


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
        f"alone, by {counted(folds, 'fit')}."
    )
    return words, [(range(first), range(first, stop)) for first, stop in pairwise(cuts)]


def _features(dataset: Dataset) -> Iterator[str]:
    for member in dataset.members.values():
        yield from member.columns(member.objective.graph.features)
