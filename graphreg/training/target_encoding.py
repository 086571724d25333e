"""Encodings that the label teaches: the effects of ids, and the weights of words and tags.

A row's own label must not reach its inputs, or a learner would trust them far too much. So the rows are dealt into
folds, and in training each gets what the other folds taught. New rows get what all of them taught.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import permutations

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from graphreg.data.encoding.features import fit_column
from graphreg.data.encoding.kinds.bags import Bag
from graphreg.data.encoding.kinds.base import ColumnEncoding
from graphreg.data.encoding.kinds.ids import Id, IdCodes, read_ids
from graphreg.data.encoding.kinds.packing import packed
from graphreg.data.encoding.kinds.sentences import fit_sentences
from graphreg.data.encoding.kinds.text import Text
from graphreg.data.tables import Table
from graphreg.data.tables.categories import distinct_cells
from graphreg.stats import Rows, shuffled_rows
from graphreg.stats.cooccurrence import cooccurrence_embedding
from graphreg.stats.random_effects import RandomEffects
from graphreg.stats.random_slopes import RandomSlopes
from graphreg.stats.solvers import ridge_solution
from graphreg.training.dataset import Dataset

FOLDS = 5  # so a row is taught by four fifths of the others
BAG_RIDGE = 0.5  # light, since each token is in few rows; the learner that follows sets how far to trust the score
LEAST_PATTERNS = 1.5  # different rows to an id: with fewer, keeping equal rows in one fold would keep each id in one


@dataclass(frozen=True)
class OutOfFold:
    """A column's encoding, and the first numbers that the rows at `positions`, which taught it, get in its place."""

    encoding: ColumnEncoding
    positions: Tensor
    numbers: Tensor

    def correct(self, inputs: Tensor, positions: Tensor) -> None:
        """Overwrite the column's inputs, in those of some rows that taught it."""
        places = torch.searchsorted(self.positions, positions).clamp_max(len(self.positions) - 1)
        taught = self.positions[places] == positions
        inputs[taught, : self.numbers.shape[1]] = self.numbers[places[taught]]


@dataclass(frozen=True)
class TargetEncoder:
    """Teaches ids by all the rows at `positions`, and words and tags by the `sample` of them."""

    dataset: Dataset
    positions: Tensor
    sample: Table
    features: Mapping[str, str]
    seed: int
    _taught: dict[tuple[str, ...], dict[str, OutOfFold]] = field(default_factory=dict)

    def lessons(self, columns: Sequence[str], own_encoder: bool) -> dict[str, OutOfFold]:
        """Return a lesson for each of some columns that needs one. A user's encoder learns the ids for itself."""
        ids = tuple(sorted(name for name in columns if name in self._ids))
        if ids and ids not in self._taught:
            self._taught[ids] = self._codes(ids) if own_encoder else self._effects(ids)
        return self._taught.get(ids, {}) | {name: self._bags[name] for name in columns if name in self._bags}

    @cached_property
    def _bags(self) -> Mapping[str, OutOfFold]:
        return {name: self._bag(name) for name, kind in self.features.items() if kind in ("tags", "text")}

    @cached_property
    def _ids(self) -> Mapping[str, tuple[tuple[str, ...], Tensor]]:
        names = (name for name, kind in self.features.items() if kind == "id")
        read = {name: read_ids(self.dataset.source.take(self.positions.numpy(), [name]), name) for name in names}
        return {name: (values, torch.from_numpy(codes)) for name, (values, codes) in read.items()}

    @cached_property
    def _fold(self) -> Tensor:
        unit = self._units() if self.dataset.group is None else self.dataset.group[self.positions].numpy()
        order = shuffled_rows(int(unit.max()) + 1, self.seed)
        return (order % FOLDS).to(torch.int8)[torch.tensor(unit)]

    def _units(self) -> np.ndarray:
        """Number the rows that may be one event, logged again: those with the same ids, or else equal ones."""
        least = LEAST_PATTERNS * max((len(values) for values, _ in self._ids.values()), default=0)
        if len(self._ids) > 1:
            unit = np.zeros(len(self.positions), dtype=np.int64)
            for values, codes in self._ids.values():
                unit, patterns = pd.factorize(unit * len(values) + codes.numpy())
            if len(patterns) >= least:
                return unit
        unit, patterns = pd.factorize(self._hashes()[self.positions.numpy()])
        return unit if len(patterns) >= least else np.arange(len(unit))

    def _hashes(self) -> np.ndarray:
        hashes = np.zeros(self.dataset.source.rows, dtype=np.uint64)
        for chunk in self.dataset.source.chunks(list(self.features)):
            mixed = np.zeros(len(chunk), dtype=np.uint64)
            for column in map(chunk.column, chunk.columns):
                if column.is_text:
                    rows, cells = distinct_cells(column)
                    own = pd.util.hash_array(cells.to_numpy(zero_copy_only=False), categorize=False)[rows]
                else:
                    own = pd.util.hash_array(column.cells.reshape(len(chunk), -1).sum(1, dtype=np.float64))
                mixed = pd.util.hash_array(mixed) ^ own
            hashes[chunk.positions] = mixed
        return hashes

    def _codes(self, names: Sequence[str]) -> dict[str, OutOfFold]:
        nothing = torch.zeros(len(self.positions), 0)
        return {name: OutOfFold(IdCodes(self._ids[name][0]), self.positions, nothing) for name in names}

    def _effects(self, names: Sequence[str]) -> dict[str, OutOfFold]:
        dataset, codes = self.dataset, [self._ids[name][1] for name in names]
        label, weight = dataset.label[self.positions], dataset.weight[self.positions]
        # The environments get effects too, so that an id is not credited with the base rate of its time or place.
        effects = RandomEffects([*codes, dataset.environment[self.positions]], label, weight, dataset.task)
        whole, crossed = effects.cross_fitted(self._fold)
        places = {name: torch.zeros(len(self._ids[name][0]), 0) for name in names}
        if len(largest := sorted(names, key=lambda name: -len(places[name]))[:2]) == 2:
            places |= zip(largest, cooccurrence_embedding(*(self._ids[name][1] for name in largest)), strict=True)
            if dataset.task.outputs == 1:
                output = dataset.task.constant(label, weight) + sum(crossed)
                rows, tastes = Rows(output, label, weight, dataset.environment[self.positions]), {}
                for at, other in permutations(map(names.index, largest)):
                    traits = _traits(codes[other], crossed[other], places[names[other]])
                    tastes[at] = RandomSlopes.fit(codes[at], traits, rows, self._fold, dataset.task)
                # One side chooses and the other is chosen. The slopes of both would say the same thing twice.
                at, own = max(tastes.items(), key=lambda entry: entry[1].spread)
                whole[at], crossed[at] = torch.cat([whole[at], own.whole], 1), torch.cat([crossed[at], own.crossed], 1)
        return {name: self._id(name, whole[at], crossed[at], places[name]) for at, name in enumerate(names)}

    def _id(self, name: str, effects: Tensor, crossed: Tensor, places: Tensor) -> OutOfFold:
        (values, codes), scale = self._ids[name], _scale(crossed)
        counts = torch.bincount(codes)
        places = places - (share := counts / len(codes)) @ places
        places /= (share @ places.square()).sqrt().clamp_min(1e-12)
        # A row does not count itself. A new id is taken to be as rare as the rarest, and no rarer.
        others = (counts - 1).float().log1p()
        known = torch.cat([counts, counts[-1:] - 1]).clamp_max(counts[0] - 1).float().log1p()
        effects, places = (torch.cat([each, 0 * each[:1]]) for each in (effects, places))
        table = torch.column_stack([effects / scale, known - share @ others, places])
        numbers = torch.column_stack([crossed / scale, (others - share @ others)[codes]])
        return OutOfFold(Id(values, effects.shape[1], packed(table.numpy())), self.positions, numbers)

    def _bag(self, name: str) -> OutOfFold:
        dataset, positions = self.dataset, torch.tensor(self.sample.positions)
        bag = fit_column(self.sample, name, self.features[name], coded=True)
        if isinstance(bag, Text) and self.sample.detail(name):
            bag = fit_sentences(bag, self.sample, name)
        if not isinstance(bag, Bag) or not bag.wants_weights:
            return OutOfFold(bag, positions, torch.zeros(len(positions), 0))
        tokens, fold = bag.tokens(self.sample, name), self._fold[torch.searchsorted(self.positions, positions)]
        rows = Rows(positions, dataset.label[positions], dataset.weight[positions], positions)
        numbers, weights = torch.zeros(len(rows), dataset.task.outputs), torch.zeros(bag.size, dataset.task.outputs)
        for held in (fold == at for at in fold.unique()):
            if not held.all():
                own = ridge_solution(tokens[~held.numpy()], rows.take(~held), dataset.task, BAG_RIDGE)[0].T
                numbers[held] = torch.from_numpy(tokens[held.numpy()] @ own.numpy())
                weights += own / len(fold.unique())
        scale = _scale(numbers)
        return OutOfFold(replace(bag, weights=packed((weights / scale).numpy())), positions, numbers / scale)


def _traits(codes: Tensor, effects: Tensor, places: Tensor) -> Iterator[Tensor]:
    """Yield what is known of each row's id: its effect, how common it is, and its place on each axis."""
    yield effects[:, 0]
    for trait in torch.bincount(codes).log(), *places.T:
        yield trait[codes]


def _scale(numbers: Tensor) -> Tensor:
    """Return what standardizes taught numbers. Where the other folds taught nothing, it silences new rows too."""
    deviation = numbers.std(0, correction=0)
    return torch.where(deviation > 1e-6, deviation, torch.inf)
