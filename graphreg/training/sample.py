"""A partition's rows: the sample that the search holds in memory, and the way to the others."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor

from graphreg.encoding import Cells, FeatureEncoding, Layout, Rows
from graphreg.errors import DataError
from graphreg.removal.gaps import weights_matter
from graphreg.settings import Settings
from graphreg.tables import Table
from graphreg.training.dataset import Dataset
from graphreg.training.lessons import Lesson, Teacher
from graphreg.training.placement import place
from graphreg.training.plan import Block, Member, Plan, make_plan

# The search holds this many rows in memory, or fewer of a wide table.
SEARCH_ROWS, LEAST_SEARCH_ROWS, SEARCH_CELLS = 100_000, 20_000, 30_000_000
# The chosen learners are fitted again on this many, which are all that trees see. The others go on over the rest.
REFIT_ROWS, REFIT_CELLS = 1_000_000, 15_000_000
WIDE_KINDS, WIDE_KIND = ("time", "tags", "text"), 25  # each such column becomes about so many numbers


class NothingToCompareError(DataError):
    """A partition's rows give its constraint nothing to compare."""


@dataclass(frozen=True)
class PartitionRows:
    """The rows of some graphs."""

    name: str
    members: Sequence[Member]
    dataset: Dataset
    settings: Settings

    @cached_property
    def plan(self) -> Plan:
        return make_plan(self.members, self.settings.forced)

    @cached_property
    def positions(self) -> Tensor:
        """Where the rows lie in the source."""
        return self.dataset.positions(self.members)

    @cached_property
    def environments(self) -> Tensor:
        """The dataset's codes of the environments that the rows come from."""
        return self.dataset.environment[self.positions].unique()

    @property
    def node_sizes(self) -> list[int]:
        """How many values each environment node has."""
        return [len(node.names) for node in self.dataset.nodes]

    @cached_property
    def sample(self) -> Table:
        """The rows that the search sees."""
        return self._drawn(self._sample_size)

    @property
    def refit_size(self) -> int:
        """How many rows a learner can be fitted to at once."""
        width = self.sample.cells_per_row + WIDE_KIND * sum(
            self.sample.kind(name) in WIDE_KINDS for name in self._columns
        )
        return max(len(self.sample), min(len(self.positions), REFIT_ROWS, REFIT_CELLS // width))

    def larger_sample(self) -> Table | None:
        """Draw `refit_size` rows, if those are more than the sample's."""
        return self._drawn(self.refit_size) if self.refit_size > len(self.sample) else None

    def layout(self, plan: Plan) -> Layout:
        """Fit the encoding of a plan's inputs. A user's encoder gets categories one-hot."""
        known = {name: lesson.encoding for name, lesson in self._lessons(plan.inputs).items()}
        encoding = FeatureEncoding.fit(self.sample, plan.inputs, coded=self.settings.encoder is None, known=known)
        return Layout(encoding, self.dataset.task, tuple(block.columns for block in plan.blocks), plan.joint)

    def cells(self, block: Block) -> Cells:
        """Place the sample's rows in a constraint's cells."""
        cells, covariates = self._placed[block] if block in self._placed else self._place(block)
        return replace(cells.take(self._places(self.sample)), covariates=covariates)

    def encoded(self, table: Table, layout: Layout) -> Rows:
        """Encode some of the rows. Only the sample's cells have covariates."""
        dataset, positions = self.dataset, torch.tensor(table.positions)
        environment = torch.searchsorted(self.environments, dataset.environment[positions])
        cells = tuple(
            self.cells(block) if table is self.sample else self._placed[block][0].take(self._places(table))
            for block in self.plan.blocks[: len(layout.constrained)]
        )
        inputs = torch.from_numpy(layout.encoding.transform(table))
        for name, lesson in self._lessons(layout.encoding.columns).items():
            lesson.correct(inputs[:, layout.encoding.slices[name]], positions)
        nodes = tuple(node.codes[positions] for node in dataset.nodes if self.plan.drifts)
        return Rows(inputs, dataset.label[positions], dataset.weight[positions], environment, cells, nodes)

    def chunks(self, layout: Layout, shard: tuple[int, int]) -> Iterator[Rows]:
        """Encode one rank's share of all the rows, in the source's order."""
        wanted = torch.zeros(self.dataset.source.rows, dtype=torch.bool).index_fill_(0, self.positions, True).numpy()
        for chunk in self.dataset.source.chunks(self._columns, shard=shard):
            if (mine := wanted[chunk.positions]).any():
                yield self.encoded(chunk.take(mine), layout)

    def check(self) -> None:
        """Refuse a partition in which a constraint has nothing to compare."""
        dataset, schedule = self.dataset, self.settings.schedule
        if not self.plan.blocks or (schedule and not any(weight for _, weight in schedule)):
            return
        where = f"{dataset.source.name}: partition {self.name}"
        plainly = "or train plainly with --constraint none"
        for node in (dataset.node(block.against) for block in self.plan.blocks):
            if len(codes := node.codes[self.positions].unique()) < 2:
                raise NothingToCompareError(
                    f'{where} has rows of one environment, "{node.names[int(codes[0])]}", and its constraint compares '
                    f"environments. Add rows of another, {plainly}."
                )
        label = dataset.label[self.positions]
        if label.min() == label.max():
            classes = dataset.encoding.classes
            only = "one value" if classes is None else f"one class, {classes[int(label[0])]}"
            raise NothingToCompareError(
                f"{where} has {only}, so no constraint can help. Add rows of another choice, {plainly}."
            )
        for block, (cells, _) in self._placed.items():
            code, sizes = cells.code.unique(return_counts=True)
            if not (torch.bincount(code[sizes > 1] // cells.environments) > 1).any():
                raise NothingToCompareError(
                    f"{where} cannot be held to {block.text}: no two environments have two rows each that are alike "
                    f"in what is given. Group the environment into fewer values, add rows, {plainly}."
                )

    def _lessons(self, columns: Sequence[str]) -> dict[str, Lesson]:
        return self._teacher.lessons(columns, own_encoder=self.settings.encoder is not None)

    @cached_property
    def _teacher(self) -> Teacher:
        return Teacher(self.dataset, self.positions, self.sample, self.plan.features, self.settings.seed)

    @cached_property
    def _placed(self) -> dict[Block, tuple[Cells, Tensor]]:
        return {block: self._place(block) for block in self.plan.blocks}

    def _place(self, block: Block) -> tuple[Cells, Tensor]:
        cells, covariates = place(block, self.dataset, self.positions, self.sample)
        if cells.weight is not None:
            inputs = FeatureEncoding.fit(self.sample, block.columns, coded=True).transform(self.sample)
            if not weights_matter(torch.from_numpy(inputs), cells.take(self._places(self.sample))):
                cells = replace(cells, weight=None)
        return cells, covariates

    def _places(self, table: Table) -> Tensor:
        return torch.searchsorted(self.positions, torch.tensor(table.positions))

    @cached_property
    def _columns(self) -> list[str]:
        first = self.members[0]
        keys = (first.binding.get(node, ()) for node in (first.objective.label, *first.objective.environments))
        return list(dict.fromkeys([*self.plan.features, *(column for columns in keys for column in columns)]))

    @property
    def _sample_size(self) -> int:
        if len(self.positions) <= LEAST_SEARCH_ROWS:
            return len(self.positions)
        width = self.dataset.source.take(self.positions[:1].numpy(), self._columns).cells_per_row
        return min(SEARCH_ROWS, max(LEAST_SEARCH_ROWS, SEARCH_CELLS // width))

    def _drawn(self, size: int) -> Table:
        order = torch.randperm(len(self.positions), generator=torch.Generator().manual_seed(self.settings.seed))
        table = self.dataset.source.take(self.positions[order[:size]].sort().values.numpy(), self._columns)
        return table.with_kinds(self.dataset.kinds)
