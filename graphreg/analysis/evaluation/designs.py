"""Which rows each fit of an evaluation trains on, and which it is tested on."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import chain, pairwise
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from graphreg.data.identity import table_copies
from graphreg.data.schema import infer_schema
from graphreg.data.tables import Source, bind, environment_codes, find_columns
from graphreg.data.tables.spelling import shown
from graphreg.errors import DataError, GraphregError, counted
from graphreg.model.summary import shortened
from graphreg.settings import Settings
from graphreg.stats import Codes, Ints, seeded, shuffled_rows
from graphreg.stats.repeats import widened
from graphreg.stats.splits import FOLDS, apart
from graphreg.training.dataset import Dataset

Splits = list[tuple[Sequence[int], Sequence[int]]]  # each fold's training and test environments


class Round(NamedTuple):
    """One fold: its name in messages, its test environments, and masks of its training and its test rows."""

    title: str
    environments: tuple[str, ...]
    training: NDArray[np.bool_]
    tested: NDArray[np.bool_]
    past_only: bool = False


class Design(NamedTuple):
    """The folds, in words too, and the table of their test rows, with each row's index into `names` and its label."""

    words: str
    rounds: list[Round]
    source: Source
    names: tuple[str, ...]
    environment: Ints
    truth: NDArray[Any]


def on_other_table(dataset: Dataset, source: Source) -> Design:
    """Train once on all rows, and test on those of `source`."""
    objective, known = dataset.partitions[0].objectives[0], dataset.source.rows
    columns = list(bind(objective.graph, source, [objective.label])[objective.label])
    places: list[str] = []
    with suppress(DataError):  # one new environment needs no column
        places = find_columns(source, dataset.nodes[0].columns, "the environment")
    if not source.rows:
        raise DataError(f"{source.name} has no rows to test on.")
    keys = source.take(np.arange(source.rows), [*columns, *places])
    environment, names, _ = environment_codes(keys.with_kinds(dataset.kinds), places, dataset.ordered)
    names = names if places else ("test",)
    only = Round("", names, np.ones(known, dtype=bool), np.ones(source.rows, dtype=bool))
    words = f"Trained on {known:,} rows, and tested on {source.rows:,} others."
    return Design(words, [only], source, names, environment, dataset.encoding.transform(keys))


def on_own_rows(dataset: Dataset, folds: int, least: int, settings: Settings) -> Design:
    """Cross-validate, each time training on `least` environments or more. No group has rows on both sides of a fold."""
    if len(dataset.environments) > 1:
        words, rounds = _folds_of_environments(dataset, folds, least, settings)
    elif any(each.objective.cuts or each.objective.exposure for each in dataset.members.values()):
        words, rounds = _folds_of_rows(dataset, folds, settings.seed)
    else:
        raise DataError(f"{dataset.source.name} has one environment, so none can be left out. Pass --test FILE.")
    return Design(words, rounds, dataset.source, dataset.environments, dataset.environment.numpy(), dataset.values)


def _folds_of_environments(dataset: Dataset, folds: int, least: int, settings: Settings) -> tuple[str, list[Round]]:
    words, splits = _forward(dataset, folds, least) if dataset.ordered else _leave_out(dataset, folds)
    generator, rounds = seeded(settings.seed), []
    offered, used = np.zeros((2, 2), dtype=np.int64)  # training rows, and test rows
    for split in splits:
        names = tuple(dataset.environments[at] for at in split[1])
        title = f"before {names[0]}" if dataset.ordered else f"without {shortened(names, 1)}"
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
    columns = (member.columns(member.objective.graph.features) for member in dataset.members.values())
    features = list(dict.fromkeys(chain(*columns)))
    table = dataset.source.take(np.arange(dataset.source.rows), features)
    schema = infer_schema(table.with_kinds(dataset.kinds), features)
    units = widened(units, [table_copies(table, schema, dataset.label)])
    if (count := min(folds, FOLDS, units.bound)) < 2:
        raise GraphregError(f"folds is {folds}, and there are {counted(units.bound, 'group')}. Both must be 2 or more.")
    fold = (shuffled_rows(units.bound, seed) % count)[units.values].numpy()
    rounds = [Round(f"fold {at + 1}", dataset.environments, fold != at, fold == at) for at in range(count)]
    return f"The rows were left out in {count} folds.", rounds


def _leave_out(dataset: Dataset, folds: int) -> tuple[str, Splits]:
    """Test every environment once, after training on those of all other folds."""
    if folds < 2:
        raise GraphregError(f"folds is {folds}. Give 2 or more.")
    count = len(dataset.environments)
    folds, every = min(folds, count), range(count)
    words = "Each environment was left out in turn." if folds == count else f"{count} environments in {folds} folds."
    return words, [([at for at in every if at % folds != fold], every[fold::folds]) for fold in range(folds)]


def _forward(dataset: Dataset, folds: int, least: int) -> tuple[str, Splits]:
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
