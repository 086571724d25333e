"""Step 4, encode: a sample as tensors, with all that training needs to know of it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import torch

from graphreg.data.encoding import FeatureEncoding, Layout
from graphreg.data.tables import Table
from graphreg.errors import DataError
from graphreg.settings import Settings
from graphreg.stats import Cells, Rows
from graphreg.stats.strata import is_continuous
from graphreg.training.copies import copies, row_groups
from graphreg.training.drift import Drift
from graphreg.training.placement import Placement, check_comparable, place
from graphreg.training.plan import BoundConstraint, Conditioning, Plan
from graphreg.training.sample import Sample
from graphreg.training.split import Split, recency, split_rows
from graphreg.training.target_encoding import OutOfFold, TargetEncoder

FEW_ENVIRONMENTS = 4
MEASURED_SHARE = 0.9  # of the inputs: among flags and categories, a network does not catch up with trees


@dataclass(frozen=True)
class RowEncoder:
    """Encodes any of a partition's rows for training. Those that taught an encoding get their out-of-fold numbers."""

    sample: Sample
    layout: Layout
    placements: Sequence[Placement]
    out_of_fold: Mapping[str, OutOfFold]
    drifts: bool

    def __call__(self, table: Table) -> Rows:
        dataset, encoding, positions = self.sample.dataset, self.layout.encoding, torch.tensor(table.positions)
        inputs = torch.from_numpy(encoding.transform(table))
        for name, own in self.out_of_fold.items():
            own.correct(inputs[:, encoding.slices[name]], positions)
        return Rows(
            inputs,
            dataset.label[positions],
            dataset.weight[positions],
            torch.searchsorted(self.sample.environments, dataset.environment[positions]),
            tuple(placement.of(table, self.sample) for placement in self.placements),
            tuple(node.codes[positions] for node in dataset.nodes if self.drifts),
        )

    def chunks(self, shard: tuple[int, int]) -> Iterator[Rows]:
        """Encode one rank's share of all the rows, in the source's order."""
        source = self.sample.dataset.source
        wanted = torch.zeros(source.rows, dtype=torch.bool).index_fill_(0, self.sample.positions, True).numpy()
        for chunk in source.chunks(self.sample.table.columns, shard=shard):
            if (mine := wanted[chunk.positions]).any():
                yield self(chunk.take(mine))


@dataclass(frozen=True, eq=False)
class Probe:
    """Some columns, or None for all of them, whose part in the output should be alike in the cells of a stratum."""

    columns: tuple[str, ...] | None
    cells: Cells


@dataclass(frozen=True, eq=False)
class Problem:
    """What every candidate is trained and judged on.

    Attributes
    ----------
    rows, held_out : Rows
        The whole sample, and its held-out side.
    probes : sequence of Probe
        One for each constraint. Plain training also has one for the columns that the graph drops.
    drift : Drift or None
        The environments' intercepts, where the label drifts.
    continuous : bool
        Whether nearly all inputs are arrays or continuous numbers, which a network can mix to advantage.
    """

    name: str
    encoder: RowEncoder
    layout: Layout
    rows: Rows
    held_out: Rows
    split: Split
    probes: Sequence[Probe]
    drift: Drift | None
    continuous: bool


def encode(sample: Sample, settings: Settings) -> tuple[Problem, Problem | None]:
    """Return the problem that the graph sets, and that of plain training if it is wanted. They may be the same."""
    plan, dataset, schedule = sample.plan, sample.dataset, settings.schedule
    placements = [place(block, sample) for block in plan.blocks]
    if not schedule or settings.penalized:
        check_comparable(sample, placements)
    teacher = TargetEncoder(dataset, sample.positions, sample.table, sample.schema, settings.seed)

    def encoder_of(plan: Plan) -> RowEncoder:
        lessons = teacher.lessons(plan.inputs, own_encoder=settings.encoder is not None)
        known = {name: lesson.encoding for name, lesson in lessons.items()}
        encoding = FeatureEncoding.fit(
            sample.table, sample.kinds_of(plan.inputs), coded=settings.encoder is None, known=known
        )
        layout = Layout(encoding, dataset.task, tuple(block.columns for block in plan.blocks), plan.joint)
        return RowEncoder(sample, layout, placements[: len(plan.blocks)], lessons, plan.drifts)

    encoder = encoder_of(plan)
    layout, rows = encoder.layout, encoder(sample.table)
    copy = copies(layout, rows)
    # Copies are no new evidence, so they must not outweigh the learners' regularization.
    rows = replace(rows, weight=rows.weight * (copy.bound / len(rows)))
    group = row_groups(copy, None if dataset.group is None else dataset.group[sample.table.positions])
    continuous = _continuous(layout, rows)
    # A penalty has to see every environment. A network is not trained twice, so it cannot spare one of a few.
    penalized = layout.blocks and (schedule or settings.method == "penalty")
    few = len(sample.environments) < FEW_ENVIRONMENTS and not dataset.ordered
    whole = not (penalized or (few and (settings.encoder or settings.model == "mlp" or continuous)))
    split = split_rows(rows, dataset.task, group, settings.seed, dataset.ordered, whole)
    if split.kind == "none" and dataset.group is not None and len(rows) >= 100:
        raise DataError(
            f"{dataset.source.name}: nearly all rows of partition {sample.name} are in one group, so none can be held "
            "out to judge a model. Name a column with more values as the groups, or leave the option out."
        )
    split = replace(
        split, group=group, recency=recency(rows.environment, len(sample.environments)) if dataset.ordered else None
    )
    probes = [
        Probe(block if layout.kept or not layout.joint else None, cells)
        for block, cells in zip(layout.constrained, rows.cells, strict=True)
    ]
    sizes = [len(node.names) for node in dataset.nodes]
    drift = Drift.fit(layout, rows, sizes, dataset.ordered) if plan.drifts else None
    problem = Problem(sample.name, encoder, layout, rows, rows.take(split.held_out), split, probes, drift, continuous)
    if not settings.baseline or not plan.differs_from_plain:
        return problem, problem if settings.baseline else None

    dropped = tuple(column for column in plan.features if column not in plan.inputs)
    if dropped and not any(probe.columns is None for probe in probes):
        given_label = Conditioning(tuple(member.index for member in plan.members), True)
        probes = [
            *probes,
            Probe(dropped, place(BoundConstraint(dropped, (given_label,), ""), sample).of(sample.table, sample)),
        ]
    encoder = encoder_of(plan.plain)
    layout, rows = encoder.layout, replace(encoder(sample.table), weight=rows.weight)
    held_out, continuous = rows.take(split.held_out), _continuous(layout, rows)
    return problem, Problem(f"{sample.name}, plain", encoder, layout, rows, held_out, split, probes, None, continuous)


def _continuous(layout: Layout, rows: Rows) -> bool:
    encoding = layout.encoding
    numbers = [where.start for name, where in encoding.slices.items() if encoding[name].scale]
    continuous = sum(bool(is_continuous(rows.inputs[:2_000, at])) for at in numbers)
    return layout.array_width + continuous >= MEASURED_SHARE * encoding.width
