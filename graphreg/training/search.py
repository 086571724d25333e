"""Which candidates are tried, from the training environments alone. `selection` then chooses among them.

The candidates are the constant; the learners on all inputs; and the learners behind each removal that the shifts call
for, down to dropping every constrained column. Where they still read what a projection took out, they are trained again
on balanced rows. The penalty is slow, so it is tried only where a network suits the inputs, and no useful candidate
withstands the reach.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import torch
from torch import Tensor, nn

from graphreg.learners import Constant, Linear
from graphreg.model.pieces import COMMON_VALUES
from graphreg.removal import Balance, BalancedRemoval, Removal, Shifts
from graphreg.settings import Schedule
from graphreg.training.candidates import Blend, Recipe, Trained, Trainer, held_out_output
from graphreg.training.lineup import LEAST_ROWS_FOR_NETWORK, Lineup
from graphreg.training.selection import Evidence, StressTest, select
from graphreg.training.stress import Probe, Shift, measure_shift, part_of

WEIGHTS = (10.0, 100.0, 1_000.0)
LAST_WEIGHT = 10_000.0  # where the penalty is asked for, and none of those is enough
HOPELESS = 1.5  # times a constant's loss: where a line does so badly under stress, slower learners would too
LEAST_USE = 0.05  # of what plain training gains over the base rate
MOST_SINGLE_COLUMNS = (
    6  # of a block, that are also stressed alone: their shifts might cancel in training, and not later
)


@dataclass(eq=False)
class Search:
    """Tries candidates on one trainer's rows.

    Attributes
    ----------
    probes : sequence of Probe
        One for each constraint.
    group : Tensor of shape (rows,), or None
        Rows with the same code are not independent.
    """

    trainer: Trainer
    probes: Sequence[Probe]
    group: Tensor | None
    candidates: list[Blend] = field(default_factory=list)
    _parts: dict[tuple[Trained, tuple[str, ...] | None], Tensor] = field(default_factory=dict)
    _measured: dict[tuple[tuple[tuple[Trained, float], ...], Probe], Shift] = field(default_factory=dict)

    @cached_property
    def chosen(self) -> Blend:
        """The model to keep."""
        return mixed(self.shares, self.candidates)

    @cached_property
    def shares(self) -> list[float]:
        """Each candidate's share in the model. Asking for them runs the search."""
        settings, schedule = self.trainer.settings, self.trainer.settings.schedule
        if not self.trainer.layout.blocks or (schedule and not any(weight for _, weight in schedule)):
            self.candidates = [self.constant, self.plain]
            return self._select(0.0)
        if schedule:
            self.candidates = [self.constant, self._penalized(self._nothing, schedule)]
            return self._select(0.0)
        self.candidates = [self.constant, self.plain]
        if settings.method == "penalty":
            self._penalize(self._nothing)
            if self.falls_short:  # the constant would win, and is not what was asked for
                self.candidates.append(self._penalized(self._nothing, ((0.0, LAST_WEIGHT),)))
                first, last = self._select(0.0, [self.constant, self.candidates[-1]])
                return [first, *[0.0] * (len(self.candidates) - 2), last]
        else:
            self._remove()
        return self._select(settings.reach)

    @cached_property
    def falls_short(self) -> bool:
        """Whether the penalty alone was asked for, and under stress every weight does worse than the constant."""
        settings = self.trainer.settings
        if settings.method != "penalty" or not self._searching:
            return False
        constant, *others = (self.losses(blend)[1] for blend in self.candidates)
        return min(others) > constant

    @cached_property
    def lineup(self) -> Lineup:
        return Lineup(self.trainer)

    @cached_property
    def constant(self) -> Blend:
        """The base rate."""
        return {self.trainer.train(Recipe(Constant, Removal.of_everything(self.trainer.layout.encoding.width))): 1.0}

    @cached_property
    def plain(self) -> Blend:
        """The learners on all inputs, with nothing removed and no penalty."""
        return self.lineup.blend(self._nothing)

    @cached_property
    def baseline(self) -> Blend:
        """What plain training returns."""
        return mixed(self._select(0.0, [self.constant, self.plain]), [self.constant, self.plain])

    @cached_property
    def shifts(self) -> Shifts:
        trainer = self.trainer
        return Shifts(trainer.layout, trainer.rows, self.group, trainer.settings.seed, bool(trainer.settings.encoder))

    @cached_property
    def removals(self) -> list[Removal]:
        """The removals that the shifts call for."""
        trainer = self.trainer
        trainer.report("looking for what shifts")
        return trainer.workers.agree(lambda: self.shifts.removals(trainer.settings.reach))

    def part(self, blend: Blend, columns: tuple[str, ...] | None) -> Tensor:
        """Return the part of a blend's output that is owed to some columns, or all of it, for every row.

        The shape is (2, rows, outputs): the second is how much of that the inputs' shifting directions account for.
        """
        for trained in blend:
            if (trained, columns) not in self._parts:
                self._parts[trained, columns] = self._part(trained, columns)
        return torch.stack([share * self._parts[trained, columns] for trained, share in blend.items()]).sum(0)

    def stress_test(self, blends: Sequence[Blend], stressed: bool = True) -> StressTest:
        """Return the criterion for some blends."""
        trainer, probes = self.trainer, self._probes if stressed else []
        evidence = [
            Evidence(held_out_output(blend), [[self._shift(blend, probe) for probe in own] for own in probes])
            for blend in blends
        ]
        strata = [own[0].cells.stratum[trainer.split.held_out] for own in probes]
        return StressTest(evidence, trainer.held_out, strata, trainer.layout.task, trainer.settings.reach == torch.inf)

    def losses(self, blend: Blend) -> tuple[float, float]:
        """Return a blend's held-out loss, and its stressed loss."""
        test, reach = self.stress_test([blend]), self.trainer.settings.reach
        return self.trainer.workers.agree(lambda: (test(torch.ones(1), 0), test(torch.ones(1), reach)))

    def _select(self, reach: float, blends: Sequence[Blend] | None = None) -> list[float]:
        blends, trainer = blends or self.candidates, self.trainer
        test = self.stress_test(blends, stressed=reach > 0)
        return trainer.workers.agree(lambda: select(test, len(blends), reach, len(trainer.held_out)))

    def _remove(self) -> None:
        hopeless = HOPELESS * self.losses(self.constant)[0]
        for removal in (removal for removal in self.removals if removal.mask.any()):
            # The line goes first: it is quick, and it cannot read what a removal leaves of a shift in curves.
            scout: list[Blend] = [] if self.lineup.named else [{self.lineup.trained(Linear, removal): 1.0}]
            if not (scout and self.losses(scout[0])[1] > hopeless):
                blend = self.lineup.blend(removal)
                if balanced := self._balanced(removal, blend):
                    self.candidates.append(self.lineup.blend(balanced))
                    continue
                loss, stressed = self.losses(blend)
                scout = [blend, *(line for line in scout if line != blend and (stressed > loss or len(removal.writes)))]
            self.candidates += scout
        settings = self.trainer.settings
        suited = settings.encoder or (self.lineup.measured and len(self.trainer.rows) >= LEAST_ROWS_FOR_NETWORK)
        if settings.method == "auto" and settings.model != "trees" and suited:
            self._penalize_if_needed()

    def _balanced(self, removal: Removal, blend: Blend) -> Removal | None:
        """Return the removal with balanced rows, if a blend still reads what it projects out of measurements."""
        trainer = self.trainer
        if not (len(removal.writes) and self.lineup.measured and len(trainer.rows.cells) == 1):
            return None
        output = held_out_output(blend)

        def find() -> Removal | None:
            balance = Balance.of(removal, trainer.layout.task, trainer.rows)
            return BalancedRemoval(balance) if balance.is_traced_in(output, trainer.held_out) else None

        return trainer.workers.agree(find)

    def _penalize_if_needed(self) -> None:
        """Try the penalty unless some candidate is of use, and keeps half of that under stress."""
        (base, _), (plain, _), *_ = figures = list(map(self.losses, self.candidates))
        useful = [at for at, (loss, _) in enumerate(figures) if base - loss > LEAST_USE * abs(base - plain)]
        if useful and all(base - figures[at][1] < (base - figures[at][0]) / 2 for at in useful):
            removals = [next(iter(self.candidates[at])).recipe.removal for at in useful]
            self._penalize(max(removals, key=lambda removal: len(removal.writes)))

    def _penalize(self, removal: Removal) -> None:
        """Raise the weight until no shift is left, and once more; or until the loss alone rules the model out."""
        still = 0
        for weight in WEIGHTS:
            best = min(self.losses(blend)[1] for blend in self.candidates)
            self.candidates.append(self._penalized(removal, ((0.0, weight),)))
            loss, stressed = self.losses(self.candidates[-1])
            still += stressed <= loss
            if still == 2 or loss > best:
                break

    def _penalized(self, removal: Removal, schedule: Schedule) -> Blend:
        return {self.trainer.train(Recipe(self.lineup.for_penalty(removal), removal, schedule)): 1.0}

    @cached_property
    def _nothing(self) -> Removal:
        return Removal(self.trainer.layout.encoding.width)

    @cached_property
    def _probes(self) -> list[list[Probe]]:
        """For each constraint its own probe, and one for each of the columns that carry the largest shifts alone."""
        if not self._searching:
            return [[probe] for probe in self.probes]
        singles = self.trainer.workers.agree(lambda: self.shifts.lone_columns(self.trainer.settings.reach))
        return [
            [
                probe,
                *(replace(probe, columns=(name,)) for name in names[:MOST_SINGLE_COLUMNS] if (name,) != probe.columns),
            ]
            for probe, names in zip(self.probes, map(singles.__getitem__, self.trainer.layout.owners), strict=True)
        ]

    def _shift(self, blend: Blend, probe: Probe) -> Shift:
        if (key := (tuple(blend.items()), probe)) not in self._measured:
            part, response = self.part(blend, probe.columns)
            shift = measure_shift(part, response, self._carriers(probe), probe.cells, self.group)
            self._measured[key] = shift._replace(part=shift.part[self.trainer.split.held_out])
        return self._measured[key]

    def _carriers(self, probe: Probe) -> Tensor:
        """Return, as numbers and flags, the columns that a constraint's own probe stresses alone."""
        encoding, inputs = self.trainer.layout.encoding, self.trainer.rows.inputs
        names = [name for own in self._probes if own[0] is probe for single in own[1:] for name in single.columns or ()]
        columns = ((name, inputs[:, encoding.slices[name]]) for name in names)
        flags = torch.arange(COMMON_VALUES)
        return torch.cat(
            [
                inputs[:, :0],
                *(each == flags if name in encoding.levels else each[:, :COMMON_VALUES] for name, each in columns),
            ],
            1,
        )

    def _part(self, trained: Trained, columns: tuple[str, ...] | None) -> Tensor:
        layout, inputs, mask = self.trainer.layout, self.trainer.rows.inputs, trained.recipe.removal.mask
        read = [name for name in columns or layout.encoding.columns if mask[layout.encoding.slices[name]].any()]
        if not read:
            return inputs.new_zeros(2, len(inputs), layout.task.outputs)
        # A model is surer of the rows that it trained on, which would pass for a shift if whole environments were not.
        term = trained.final if self.trainer.split.by_environment else trained.term
        # What a projection leaves may be tiny, and still tell trees all. Moving such rows would hide that.
        judged = (inputs,) if len(term.removal.writes) and not term.learner.smooth else self._inputs
        # Columns are taken as the learner reads them: a shift that the removal cancels is no column's.
        model, cleaned = torch.no_grad()(nn.Sequential(term.learner, term.calibration)), map(term.removal, judged)
        parts = [model(each) if columns is None else part_of(model, each, layout.encoding, read) for each in cleaned]
        return torch.stack([parts[-1], parts[-1] - parts[0]])

    @cached_property
    def _inputs(self) -> tuple[Tensor, ...]:
        """The rows' inputs; and before them, where directions shift, the same with those shifts undone."""
        trainer = self.trainer
        aligned = (
            trainer.workers.agree(lambda: self.shifts.aligned(trainer.settings.reach)) if self._searching else None
        )
        return aligned or (trainer.rows.inputs,)

    @property
    def _searching(self) -> bool:
        return bool(self.trainer.layout.blocks) and not self.trainer.settings.schedule


def mixed(shares: Sequence[float], blends: Sequence[Blend]) -> Blend:
    """Return a blend of blends, with the largest share first."""
    total: dict[Trained, float] = defaultdict(float)
    for blend, share in zip(blends, shares, strict=True):
        for trained, own in blend.items():
            total[trained] += share * own
    return {trained: share for trained, share in sorted(total.items(), key=lambda pair: -pair[1]) if share}
