"""Step 5, encode: a sample as tensors, with all that training needs to know of it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import torch

from graphreg.data.encoding import FeatureEncoding, Layout
from graphreg.data.tables import Table
from graphreg.settings import Settings
from graphreg.stats import Cells, Rows
from graphreg.training.drift import Drift
from graphreg.training.placement import Placement, check_comparable, given_label, place
from graphreg.training.plan import Plan
from graphreg.training.sample import Sample
from graphreg.training.split import Split
from graphreg.training.target_encoding import OutOfFold, TargetEncoder


@dataclass(frozen=True)
class RowEncoder:
    """Encodes any of a partition's rows for training. Those that taught an encoding get their out-of-fold numbers."""

    sample: Sample
    layout: Layout
    placements: Sequence[Placement]
    out_of_fold: Mapping[str, OutOfFold]
    drifts: bool
    distinct: float

    def __call__(self, table: Table) -> Rows:
        dataset, encoding, positions = self.sample.dataset, self.layout.encoding, torch.tensor(table.positions)
        inputs = torch.from_numpy(encoding.transform(table))
        for name, own in self.out_of_fold.items():
            own.correct(inputs[:, encoding.slices[name]], positions)
        places, cutting = self.sample.places(table), self.sample.cutting
        return Rows(
            inputs,
            dataset.label[positions],
            self.sample.weight[places] * self.distinct,  # copies must not outweigh the learners' regularization
            torch.searchsorted(self.sample.environments, dataset.environment[positions]),
            tuple(placement.of(table, self.sample) for placement in self.placements),
            tuple(node.codes[positions] for node in dataset.nodes if self.drifts),
            cutting.logged[places] * self.distinct if cutting else None,
            None if not cutting or cutting.offset is None else cutting.offset[places],
        )

    def widened(self, plain: "RowEncoder") -> "RowEncoder":
        """Return an encoder that also reads plain training's other columns: `plain` itself, if it agrees on these.

        It does not where it learned ids or words beside other ids, or without the weights of a cut.
        """
        own, theirs = self.layout.encoding, plain.layout.encoding
        if all(theirs[name] == each for name, each in own.items()):
            return plain
        layout = Layout(own.joined(theirs), self.layout.task)
        return replace(self, layout=layout, out_of_fold={**plain.out_of_fold, **self.out_of_fold})

    def chunks(self, shard: tuple[int, int]) -> Iterator[Rows]:
        """Encode one rank's share of all the rows, in the source's order."""
        source = self.sample.dataset.source
        wanted = torch.zeros(source.rows, dtype=torch.bool).index_fill_(0, self.sample.positions, True).numpy()
        for chunk in source.chunks(self.sample.table.columns, shard=shard):
            if (mine := wanted[chunk.positions]).any():
                yield self(chunk.take(mine))


@dataclass(frozen=True, eq=False)
class Probe:
    """Some columns, or None for all of them, whose part in the output should be alike in the cells of a stratum.

    What an `optional` one finds is reported, and adds no stress.
    """

    columns: tuple[str, ...] | None
    cells: Cells
    optional: bool = False


@dataclass(frozen=True, eq=False)
class Problem:
    """What every candidate is trained and judged on.

    Attributes
    ----------
    rows, held_out : Rows
        The whole sample, and its held-out side. Where the label drifts, the latter is moved to the intercept that
        candidates predict with, or they would be credited for following the drift with their slopes.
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

    def as_logged(self) -> Rows:
        """Return the held-out rows with their drift, as the figures of a summary need them."""
        return self.rows.take(self.split.held_out) if self.drift else self.held_out

    @property
    def constrained(self) -> bool:
        """Whether some constraint has to be met."""
        return not all(probe.optional for probe in self.probes)


def encode(
    sample: Sample, split: Split, settings: Settings, shared: TargetEncoder | None = None
) -> tuple[Problem, Problem | None]:
    """Return the problem that the graph sets, and that of plain training if it is wanted. They may be the same."""
    plan, targets = sample.plan, TargetEncoder(sample, split, settings, shared)
    placements = [place(block, sample) for block in plan.constraints]
    if not settings.schedule or settings.penalized:
        check_comparable(sample, placements)
    problem = _problem(sample.name, _row_encoder(sample, plan, placements, targets, split, settings), split)
    if not settings.baseline or not plan.differs_from_plain:
        return problem, problem if settings.baseline else None

    probes = [probe for probe in problem.probes if not probe.optional]
    dropped = tuple(column for column in plan.features if column not in plan.inputs)
    if sample.cutting:
        sample = replace(sample, weight=sample.cutting.logged, cutting=None)
        targets = targets.of(sample)
    if dropped and not any(probe.columns is None for probe in probes):
        probes = [*probes, Probe(dropped, given_label(dropped, sample))]
    plain = _problem(f"{sample.name}, plain", _row_encoder(sample, plan.plain, [], targets, split, settings), split)
    return problem, replace(plain, probes=probes)


def _row_encoder(
    sample: Sample,
    plan: Plan,
    placements: Sequence[Placement],
    targets: TargetEncoder,
    split: Split,
    settings: Settings,
) -> RowEncoder:
    """Fit the encoding of a plan's inputs. A user's encoder gets categories one-hot."""
    taught = targets.fit(plan.inputs)
    known = {name: each.encoding for name, each in taught.items()}
    encoding = FeatureEncoding.fit(sample.table, sample.kinds_of(plan.inputs), coded=not settings.encoder, known=known)
    layout = Layout(encoding, sample.dataset.task, tuple(block.columns for block in plan.constraints), plan.joint)
    return RowEncoder(sample, layout, placements, taught, plan.drifts, split.distinct)


def _problem(name: str, encoder: RowEncoder, split: Split) -> Problem:
    layout, dataset, rows = encoder.layout, encoder.sample.dataset, encoder(encoder.sample.table)
    probes = [
        Probe(block.columns if layout.kept or not layout.joint else None, cells, block.optional)
        for block, cells in zip(encoder.sample.plan.constraints, rows.cells, strict=False)
    ]
    sizes = [len(node.names) for node in dataset.nodes]
    drift = Drift.fit(layout, rows, sizes, dataset.ordered) if encoder.drifts else None
    held_out = rows.take(split.held_out)
    if drift:
        held_out = drift.undone(held_out, drift.in_use(rows.take(split.training)))
    return Problem(
        name,
        encoder,
        layout,
        rows,
        held_out,
        split,
        probes,
        drift,
        encoder.sample.is_continuous(layout.encoding.columns),
    )
