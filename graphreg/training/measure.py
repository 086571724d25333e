"""How a model's output moves from one environment to another, through the columns that the graph distrusts."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import torch
from scipy.special import chdtri
from torch import Tensor, nn

from graphreg.data.encoding import FeatureEncoding
from graphreg.model.learners import Job
from graphreg.model.removed_features import COMMON_VALUES
from graphreg.stats import Cells, seeded, shuffled_rows, weighted_sum
from graphreg.stats.arrays import whitening
from graphreg.stats.gaps import design_effect, gaps
from graphreg.training.candidates import Blend, Candidate, OutputShift, Trained
from graphreg.training.encode import Probe, Problem
from graphreg.training.learning import refit
from graphreg.training.shifts import Shifts
from graphreg.training.split import Split
from graphreg.training.stressed_loss import StressTest
from graphreg.tuning import LEVEL

LEAST_BACKGROUND, MOST_BACKGROUND, MIXED_ROWS = 3, 32, 8_000
STEPS_PER_DEVIATION = 32
MOST_SINGLE_COLUMNS = 6  # of a block, that are also stressed alone, since their shifts might cancel in training


class ShiftMeter:
    """Turns a blend into a candidate, by measuring how its output moves.

    Each constraint is probed through its columns together, and through the *carriers*: those that hold the largest
    shifts alone. Where whole environments are held out, this refits each learner first.
    """

    def __init__(self, problem: Problem, shifts: Shifts, job: Job) -> None:
        self._problem, self._job = problem, job
        self._measured: dict[Trained, tuple[Trained, list[list[Tensor]]]] = {}
        self._probes = [[probe] for probe in problem.probes]
        self._inputs: tuple[Tensor, ...] = (problem.rows.inputs,)
        if problem.layout.blocks and not job.settings.schedule:
            self._inputs = shifts.aligned or self._inputs
            for probes, owner in zip(self._probes, problem.layout.owners, strict=True):
                lone = sorted(shifts.strictest.removed[owner].columns, key=lambda name: -shifts.sizes.get(name, 0))
                singles = [(name,) for name in lone[:MOST_SINGLE_COLUMNS] if (name,) != probes[0].columns]
                probes += [Probe(columns, probes[0].cells) for columns in singles]

    def __call__(self, blend: Blend) -> Candidate:
        problem, split = self._problem, self._problem.split
        for trained in blend.keys() - self._measured.keys():
            self._measured[trained] = self._measure(trained)
        members = [(share, *self._measured[trained]) for trained, share in blend.items()]
        parts, shifts = [], []
        for at, probes in enumerate(self._probes):
            found = [weighted_sum((share, own[at][each]) for share, _, own in members) for each in range(len(probes))]
            carriers = [self._carriers(probes[1:]), *(self._carriers([]) for _ in probes[1:])]
            parts.append(found[0][0])
            shifts.append(
                [
                    measure_shift(part, response, own, probes[0].cells, split)
                    for (part, response), own in zip(found, carriers, strict=True)
                ]
            )
        output = weighted_sum((share, trained.output) for trained, share in blend.items())
        test = StressTest.of(problem, [output], [shifts], self._job.settings.reach)
        loss, stressed = (test(torch.ones(1), reach) for reach in (0, self._job.settings.reach))
        measured = {trained: share for share, trained, _ in members}
        return Candidate(next(iter(blend)).recipe, measured, output, parts, shifts, loss, stressed)

    def _measure(self, trained: Trained) -> tuple[Trained, list[list[Tensor]]]:
        """Return a learner, refitted if it had to be, and its `_part` for each probe."""
        problem = self._problem
        # A model is surer of the rows that it trained on, which would pass for a shift if whole environments were not.
        if problem.split.by_environment and any(self._read(trained, probe) for probe in problem.probes):
            trained = replace(trained, refitted=refit(problem, trained, problem.rows, self._job))
        return trained, [[self._part(trained, probe) for probe in probes] for probes in self._probes]

    def _read(self, trained: Trained, probe: Probe) -> list[str]:
        encoding, mask = self._problem.layout.encoding, trained.recipe.removal.mask
        return [name for name in probe.columns or encoding.columns if mask[encoding.slices[name]].any()]

    def _part(self, trained: Trained, probe: Probe) -> Tensor:
        """Return the part of a learner's output that is owed to a probe's columns, for every row.

        The shape is (2, rows, outputs): the second is how much of that the inputs' shifting directions account for.
        """
        layout, inputs, term = self._problem.layout, self._problem.rows.inputs, trained.refitted or trained.term
        if not (read := self._read(trained, probe)):
            return inputs.new_zeros(2, len(inputs), layout.task.outputs)
        # What a projection leaves may be tiny, and still tell trees all. Moving such rows would hide that.
        judged = (inputs,) if len(term.removal.writes) and not term.learner.smooth else self._inputs
        # Columns are taken as the learner reads them: a shift that the removal cancels is no column's.
        model, cleaned = torch.no_grad()(nn.Sequential(term.learner, term.calibration)), map(term.removal, judged)
        parts = [
            model(each) if probe.columns is None else part_of(model, each, layout.encoding, read) for each in cleaned
        ]
        return torch.stack([parts[-1], parts[-1] - parts[0]])

    def _carriers(self, singles: Sequence[Probe]) -> Tensor:
        """Return, as numbers and flags, the columns that are stressed alone."""
        encoding, inputs, flags = self._problem.layout.encoding, self._problem.rows.inputs, torch.arange(COMMON_VALUES)
        columns = [(name, inputs[:, encoding.slices[name]]) for probe in singles for name in probe.columns or ()]
        views = (each == flags if name in encoding.levels else each[:, :COMMON_VALUES] for name, each in columns)
        return torch.cat([inputs[:, :0], *views], 1)


def measure_shift(part: Tensor, response: Tensor, carriers: Tensor, cells: Cells, split: Split) -> OutputShift:
    """Compare the environments in some columns' part of the output.

    A gap in the output alone must stand out from the rows' noise, and a model can keep much of a shifting signal under
    that bar. So what the inputs' known shifts account for is measured by itself, where it has next to no noise. That is
    `response`, for the shifting directions, and whatever of `part` stands in for `carriers`, the shifting columns.
    """
    left, response, group = cells.residuals(part), cells.residuals(response), split.group
    known = response + _stand_in(left - response, cells.residuals(carriers), cells, group)
    means = gaps(known, cells, group) + gaps(left - known, cells, group)
    distance = (left - cells.means(left)).abs()
    spreads = gaps(cells.residuals(distance), cells, group) / cells.stratum_means(distance).clamp_min(1e-9)
    return OutputShift(left.float()[split.held_out], means.float(), spreads.float())


def _stand_in(part: Tensor, carriers: Tensor, cells: Cells, group: Tensor | None) -> Tensor:
    """Return what of `part` goes with the carriers within cells, if the environments move it along with them."""
    within, seen = carriers - cells.means(carriers), cells.means(part)
    white = whitening(within * cells.mass.sqrt())
    slopes = (within @ white * cells.mass).T @ part / len(part)
    noise = design_effect(part, cells, group) * float(cells.mass.square().mean() * part.square().mean()) / len(part)
    if not slopes.numel() or slopes.square().sum() <= noise * chdtri(slopes.numel(), LEVEL):
        return torch.zeros_like(part)
    implied = carriers @ white @ slopes
    # A column can also move by itself, and leave those that it goes with where they were.
    misses = ((cells.mass * (seen - guess).square()).sum() for guess in (cells.means(implied), 0))
    return implied * (next(misses) < next(misses))


def part_of(model: Callable[[Tensor], Tensor], inputs: Tensor, encoding: FeatureEncoding, columns: list[str]) -> Tensor:
    """Return the part of a model's output that is owed to some columns, for each row.

    It is their partial dependence: the mean output of a few fixed rows that are given this row's values in them. So it
    depends on nothing else, and the shifts of other columns, which the graph may allow, do not show in it.
    """
    places = encoding.indices(columns)
    values, row = inputs[:, places], torch.arange(len(inputs))
    if len(columns) == 1 and not encoding[columns[0]].opaque:  # one column has few values, once it is rounded
        # Codes stay apart, and so does the little that a projection leaves: trees can read that too.
        key = (values * STEPS_PER_DEVIATION / values.std(0).clamp(1e-9, 1)).round().double() @ torch.rand(
            len(places), generator=seeded()
        ).double()
        distinct, row = key.unique(return_inverse=True)
        values = values.new_zeros(len(distinct), len(places)).index_copy_(0, row, values)
    count = min(MOST_BACKGROUND, max(LEAST_BACKGROUND, MIXED_ROWS // len(values)))
    background = inputs[shuffled_rows(len(inputs))[:count]]
    parts = []
    for some in values.split(MIXED_ROWS // count):
        mixed = background[:, None].repeat(1, len(some), 1)
        mixed[:, :, places] = some
        parts.append(model(mixed.flatten(0, 1)).unflatten(0, (len(background), -1)).mean(0))
    return torch.cat(parts)[row]
