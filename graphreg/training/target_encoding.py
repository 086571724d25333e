"""Out-of-fold target encoding: the effects of ids, and the weights of words and tags.

A row's own label must not reach its inputs, or a learner would trust them far too much. So the training side is dealt
into folds, and each row gets what the other folds taught. The held-out side is one more fold, which teaches none of the
others. New rows get what all rows taught.
"""

import math
from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import reduce
from itertools import permutations
from zlib import crc32

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from graphreg.data.encoding.features import fit_column
from graphreg.data.encoding.kinds.bags import Bag
from graphreg.data.encoding.kinds.base import ColumnEncoding, Constant, packed
from graphreg.data.encoding.kinds.ids import Id, IdCodes, read_ids
from graphreg.data.encoding.kinds.sentences import fit_sentences
from graphreg.data.encoding.kinds.text import Text
from graphreg.data.identity import row_hashes
from graphreg.data.tables.spelling import fold as folded
from graphreg.data.variables import read_variable
from graphreg.settings import Settings
from graphreg.stats import Cells, Codes, Rows, average, seeded, shuffled_rows
from graphreg.stats.cooccurrence import cooccurrence_embedding
from graphreg.stats.mixed_model import RandomEffects, RandomSlopes
from graphreg.stats.propensity import strata_of
from graphreg.stats.repeats import confined, joined, widened
from graphreg.stats.solvers import ridge_solution
from graphreg.stats.splits import HELD_OUT, folds
from graphreg.stats.token_weights import cross_fitted_tokens
from graphreg.training.sample import Sample
from graphreg.training.split import Split
from graphreg.tuning import BAG_SCALE, ID_DROPOUT, MOST_DROPPED, QUANTILES, RIDGES, STRONG_COLUMN

MOST_STRONG, SCOUTED_ROWS = 3, 5_000
TAUGHT_KINDS = ("id", "tags", "text")
LEAST_RECURRING = 0.05  # of a column's ids
LEAST_PATTERNS = 1.5  # different rows to an id: with fewer, keeping equal rows in one fold would keep each id in one


@dataclass(frozen=True)
class OutOfFold:
    """A column's encoding, and what the rows that taught it get in its place.

    Attributes
    ----------
    positions : Tensor of int64
        Where those rows lie in the source.
    numbers : Tensor of shape (rows, numbers)
        Their first numbers.
    unknown : Tensor of bool, shape (rows,), optional
        The rows whose id is to pass for a new one. They get `new` as all their numbers.
    """

    encoding: ColumnEncoding
    positions: Tensor
    numbers: Tensor
    unknown: Tensor | None = None
    new: Tensor | None = None

    def correct(self, inputs: Tensor, positions: Tensor) -> None:
        """Overwrite the column's inputs, in those of some rows that taught it."""
        places = torch.searchsorted(self.positions, positions).clamp_max(len(self.positions) - 1)
        taught = self.positions[places] == positions
        inputs[taught, : self.numbers.shape[1]] = self.numbers[places[taught]]
        if self.unknown is not None and self.new is not None:
            inputs[taught & self.unknown[places]] = self.new


class TargetEncoder:
    """Learns ids from all of a partition's rows, and words and tags from its sample.

    What a `shared` encoder learned from other partitions too is used instead, where it predicts better.
    """

    def __init__(self, sample: Sample, split: Split, settings: Settings, shared: "TargetEncoder | None" = None) -> None:
        self._sample, self._split, self._settings, self._shared = sample, split, settings, shared
        self._fitted: dict[tuple[str, ...], dict[str, OutOfFold]] = {}
        self._tokens: dict[str, tuple[ColumnEncoding, sparse.csr_array | None]] = {}
        self._names: dict[str, tuple[str, ...]] = {}
        self._codes: dict[str, Tensor] = {}
        for name in (name for name, kind in sample.schema.items() if kind == "id"):
            self._names[name], codes = read_ids(sample.dataset.source.take(sample.positions.numpy(), [name]), name)
            self._codes[name] = torch.from_numpy(codes)
        self._bags = [name for name, kind in sample.schema.items() if kind in ("tags", "text")]
        self._strong = self._strong_columns() if self._codes and not settings.encoder else []
        self._fold = self._dealt() if self._codes or self._bags else torch.zeros(0)

    def of(self, sample: Sample) -> "TargetEncoder":
        """Return an encoder of the same rows under other weights, without reading them again."""
        other = copy(self)
        other._sample, other._fitted = sample, {}
        return other

    def _teaching(self, places: Tensor | slice) -> Rows:
        """Return some of the partition's rows, with no inputs. An offset stands in for the weights where it can."""
        sample, cutting = self._sample, self._sample.cutting
        dataset, positions = sample.dataset, sample.positions[places]
        own = slice(None) if len(positions) == len(dataset.label) else positions  # a long log is not copied
        rows = Rows(positions, dataset.label[own], sample.weight[places], dataset.environment[own])
        if cutting and cutting.offset is not None:
            return replace(rows, weight=cutting.logged[places], offset=cutting.offset[places])
        return rows

    def _strong_columns(self) -> list[Tensor]:
        """Return, for all the rows, the strata of the few kept columns that tell most of the label."""
        sample, dataset = self._sample, self._sample.dataset
        some = self._split.training.nonzero()[:, 0]
        table = sample.table.take(some[shuffled_rows(len(some))[:SCOUTED_ROWS]].numpy())
        label = dataset.task.indicators(dataset.label[table.positions])
        shares = {}
        for name in (name for name in sample.plan.kept if sample.schema[name] in ("number", "category")):
            strata = strata_of(read_variable(table, [name]), QUANTILES)
            explained = Cells.of(strata.values).means(label).var(0).sum() / label.var(0).sum()
            shares[name] = float(explained) - strata.bound / len(table)
        strong = [name for name in sorted(shares, key=lambda name: -shares[name]) if shares[name] > STRONG_COLUMN]
        whole = (dataset.source.take(sample.positions.numpy(), [name]) for name in strong[:MOST_STRONG])
        return [
            strata_of(read_variable(each.with_kinds(dataset.kinds), each.columns), QUANTILES).values for each in whole
        ]

    def fit(self, columns: Sequence[str]) -> dict[str, OutOfFold]:
        """Encode those of some columns that the label can teach. The ids among them are fitted together."""
        ids, found = tuple(sorted(name for name in columns if name in self._codes)), dict[str, OutOfFold]()
        for names in filter(None, [ids, *((name,) for name in columns if name in self._bags)]):
            if names not in self._fitted:
                self._fitted[names] = self._ids(names) if names is ids else {names[0]: self._bag(names[0])}
                if self._shared and (theirs := self._shared.fit(names)).keys() == set(names):
                    self._fitted[names] = min(self._fitted[names], self._without_strangers(theirs), key=self._loss)
            found |= self._fitted[names]
        return found

    def _loss(self, taught: dict[str, OutOfFold]) -> float:
        """Return the training side's loss under a line on some columns' out-of-fold numbers."""
        sample, task = self._sample, self._sample.dataset.task
        rows = self._teaching(sample.places(sample.table)[self._split.training])
        numbers = torch.cat(
            [each.numbers[torch.searchsorted(each.positions, rows.inputs)] for each in taught.values()], 1
        )
        if not numbers.shape[1]:
            return math.inf
        weights, bias = ridge_solution(numbers.numpy(), rows, task, RIDGES[0])
        return float(average(task.losses(numbers @ weights.T + bias, rows.label), rows.weight))

    def _without_strangers(self, taught: dict[str, OutOfFold]) -> dict[str, OutOfFold]:
        """Leave out the ids of other partitions' users, which this one will never be asked about."""
        assert self._shared is not None
        graph, kept = self._sample.dataset.graph[self._shared._sample.positions], dict(taught)
        for name, each in taught.items():
            if isinstance(each.encoding, Id) and confined(Codes.of(self._shared._codes[name]), graph).all():
                kept[name] = replace(each, encoding=each.encoding.only(set(self._names[name])))
        return kept

    def _dealt(self) -> Tensor:
        """Give each of the partition's rows its fold. That is `HELD_OUT` if it could tell of a held-out row."""
        sample, split, dataset = self._sample, self._split, self._sample.dataset
        places, everyone = sample.places(sample.table), torch.arange(len(sample.positions))

        def extended(codes: Tensor) -> Codes:
            return Codes.of((everyone + len(codes)).index_copy_(0, places, codes))

        events = extended(split.event.values)
        if dataset.group is not None:
            events = joined(events, Codes.of(dataset.group[sample.positions]))
        units = widened(events, self._repeats())
        fold = folds(units, self._settings.seed)
        if split.kind != "none":
            held_out = torch.isin(dataset.environment[sample.positions], split.environments)
            held_out |= torch.isin(units.values, units.values[places[split.held_out]])
            for codes in self._codes.values():  # an id that stands for a new one must not be known from unsampled rows
                ids = Codes.of(codes)
                judged, known = (
                    torch.bincount(codes[places[side]], minlength=ids.bound)
                    for side in (split.held_out, split.training)
                )
                whole = (judged > 1) | ((judged > 0) & confined(ids, dataset.environment[sample.positions]))
                held_out |= (whole & (known == 0))[codes]
            held_out[places] = ~split.training
            fold[held_out] = HELD_OUT
        return fold

    def _repeats(self) -> list[Codes]:
        """Group the rows that may be one event beyond the sample: those with the same ids, or else equal ones."""
        sample, least = self._sample, LEAST_PATTERNS * max(map(len, self._names.values()), default=0)
        if len(self._codes) > 1:
            together = reduce(Codes.cross, map(Codes.of, self._codes.values())).compact()
            if together.bound >= least:
                return [together]
        if not self._codes or len(sample.positions) == len(sample.table):
            return []
        hashes = row_hashes(sample.dataset.source, list(sample.schema))[sample.positions.numpy()]
        equal = Codes.of(torch.from_numpy(hashes.view(np.int64)))
        return [equal] if equal.bound >= least else []

    def _ids(self, names: Sequence[str]) -> dict[str, OutOfFold]:
        positions, dataset = self._sample.positions, self._sample.dataset
        if self._settings.encoder:  # it learns the ids for itself
            nothing = torch.zeros(len(positions), 0)
            return {name: OutOfFold(IdCodes(self._names[name]), positions, nothing) for name in names}
        codes, rows = [self._codes[name] for name in names], self._teaching(slice(None))
        label, weight, offset = rows.label, rows.weight, 0 if rows.offset is None else rows.offset
        # An id must not be credited with the base rate of its time or place, or with the slot that it was shown in.
        start = None if rows.offset is None else dataset.task.constant(label, weight) + offset
        effects = RandomEffects([*codes, rows.environment, *self._strong], label, weight, dataset.task, start)
        whole, crossed = effects.cross_fitted(self._fold)
        axes = {name: torch.zeros(len(self._names[name]), 0) for name in names}
        if len(largest := sorted(names, key=lambda name: -len(axes[name]))[:2]) == 2:
            axes |= zip(largest, cooccurrence_embedding(*(self._codes[name] for name in largest)), strict=True)
            if dataset.task.outputs == 1:
                output = dataset.task.constant(label, weight * (self._fold != HELD_OUT)) + sum(crossed) + offset
                rows, slopes = replace(rows, inputs=output), {}
                for at, other in permutations(map(names.index, largest)):
                    traits = _traits(codes[other], crossed[other], axes[names[other]])
                    slopes[at] = RandomSlopes.fit(codes[at], traits, rows, self._fold, dataset.task)
                # One side chooses and the other is chosen. The slopes of both would say the same thing twice.
                at, own = max(slopes.items(), key=lambda entry: entry[1].spread)
                whole[at], crossed[at] = torch.cat([whole[at], own.whole], 1), torch.cat([crossed[at], own.crossed], 1)
        return {name: self._id(name, whole[at], crossed[at], axes[name]) for at, name in enumerate(names)}

    def _id(self, name: str, effects: Tensor, crossed: Tensor, axes: Tensor) -> OutOfFold:
        """Put an id's numbers together: its effects, the logarithm of its count, and its axes. A new id has zeros."""
        codes, training = self._codes[name], self._fold != HELD_OUT
        counts, scale = torch.bincount(codes), _scale(crossed[training])
        axes = axes - (share := counts / len(codes)) @ axes
        axes /= (share @ axes.square()).sqrt().clamp_min(1e-12)
        center = share @ counts.log1p()
        table = torch.column_stack([effects / scale, counts.log1p(), axes])
        table = torch.cat([table, 0 * table[:1]])
        table[:, effects.shape[1]] -= center
        # A row counts the other rows of the training side, in proportion to all.
        others = (
            torch.bincount(codes[training], minlength=len(counts))[codes] - training.long()
        ) / training.float().mean()
        numbers = torch.column_stack([crossed / scale, others.log1p() - center])
        # Dropout (Volkovs et al., 2017) teaches the learners what to do for a new id, even if training has none.
        dropped = (
            torch.rand(len(codes), generator=seeded(self._settings.seed + crc32(folded(name).encode())))
            < (MOST_DROPPED / counts).clamp_max(ID_DROPOUT)[codes]
        )
        unknown = (dropped & training) | ~crossed.any(1)
        # Where hardly any value recurs, as in a column of notes, the others will not come again, and are not kept.
        recurring = int((counts > 1).sum())
        kept = len(counts) if recurring > LEAST_RECURRING * len(counts) else recurring
        if not kept:
            return OutOfFold(Constant(), self._sample.positions, numbers[:, :0])
        encoding = Id(self._names[name][:kept], effects.shape[1], packed(torch.cat([table[:kept], table[-1:]]).numpy()))
        return OutOfFold(encoding, self._sample.positions, numbers, unknown, table[-1])

    def _bag(self, name: str) -> OutOfFold:
        table, dataset = self._sample.table, self._sample.dataset
        if name not in self._tokens:
            bag = fit_column(table, name, self._sample.schema[name], coded=True)
            bag = fit_sentences(bag, table, name) if isinstance(bag, Text) and table.detail(name) else bag
            self._tokens[name] = bag, bag.tokens(table, name) if isinstance(bag, Bag) and bag.wants_weights else None
        (bag, tokens), positions = self._tokens[name], torch.tensor(table.positions)
        if tokens is None or not isinstance(bag, Bag):
            return OutOfFold(bag, positions, torch.zeros(len(positions), 0))
        fold = self._fold[self._sample.places(table)]
        rows = self._teaching(self._sample.places(table))

        whole, numbers = cross_fitted_tokens(tokens, rows, fold, dataset.task)
        scale = _scale(numbers[fold != HELD_OUT]) / BAG_SCALE
        whole = whole / scale.numpy()
        return OutOfFold(replace(bag, weights=packed(whole)), positions, numbers / scale)


def _traits(codes: Tensor, effects: Tensor, places: Tensor) -> Iterator[Tensor]:
    """Yield what is known of each row's id: its effect, how common it is, and its place on each axis."""
    yield effects[:, 0]
    for trait in torch.bincount(codes).log(), *places.T:
        yield trait[codes]


def _scale(numbers: Tensor) -> Tensor:
    """Return what standardizes taught numbers. Where the other folds taught nothing, it silences new rows too."""
    deviation = numbers.std(0, correction=0)
    return torch.where(deviation > 1e-6, deviation, torch.inf)
