"""Which learners are worth their time, and how they share one model."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property

import torch

from graphreg.encoding import Layout, Rows, Task
from graphreg.encoding.task import clearly_below
from graphreg.learners import Constant, EncoderNetwork, Job, Learner, Linear, Network, SmallTrees, Trees
from graphreg.removal import Removal
from graphreg.strata import is_continuous
from graphreg.training.candidates import Blend, Recipe, Trained, Trainer
from graphreg.training.selection import weigh_learners

NAMED: dict[str, tuple[type[Learner], ...]] = {"linear": (Linear,), "trees": (SmallTrees, Trees), "mlp": (Network,)}
LEAST_ROWS_FOR_TREES, LEAST_ROWS_FOR_NETWORK = 100, 400
LARGE_TABLE = 1_000_000  # cells: trees are slow here, so they are grown only if a line leaves them something
SCOUTED_ROWS, LEAST_CURVE = 25_000, 0.003  # rows, and the share of the line's squared error that trees must remove
ROWS_PER_CLASS = 25  # that trees need: each round grows one for every class
WIDE_ARRAYS = 64  # inputs: in an image or an embedding no single one means much, and trees split on single ones
MEASURED_SHARE = 0.9  # of the inputs: among flags and categories, a network does not catch up with trees
PULL = 0.3  # towards the learners' prior shares, when up to FEW_JUDGES independent parts are held out
FEW_JUDGES, ROWS_PER_JUDGE = 4, 25


@dataclass
class Lineup:
    """Trains the learners behind each removal, each once."""

    trainer: Trainer
    _trained: dict[Recipe, Trained] = field(default_factory=dict)

    def blend(self, removal: Removal) -> Blend:
        """Return the best model without a penalty."""
        members, trainer = [self.trained(learner, removal) for learner in self._learners(removal)], self.trainer
        outputs, priors = [each.output for each in members], [each.recipe.learner.prior for each in members]
        split, rows = trainer.split, trainer.held_out
        judges = split.environments if split.by_environment else len(rows) / ROWS_PER_JUDGE
        pull = PULL * min(1, FEW_JUDGES / judges)
        shares = trainer.workers.agree(lambda: weigh_learners(outputs, priors, pull, rows, trainer.layout.task))
        return {member: share for member, share in zip(members, shares, strict=True) if share}

    def trained(self, learner: type[Learner], removal: Removal) -> Trained:
        """Return one learner without a penalty."""
        if (recipe := Recipe(learner, removal)) not in self._trained:
            self._trained[recipe] = self.trainer.train(recipe)
        return self._trained[recipe]

    def for_penalty(self, removal: Removal) -> type[Learner]:
        """Return the learner to penalize: the network, only if it clearly beats the linear model."""
        if self.named:
            return self.named[0]
        return Network if self._rows >= LEAST_ROWS_FOR_NETWORK and self._beats(Network, Linear, removal) else Linear

    @property
    def named(self) -> tuple[type[Learner], ...]:
        """The learners that the user asked for, if any."""
        settings = self.trainer.settings
        return (EncoderNetwork,) if settings.encoder else NAMED.get(settings.model, ())

    @cached_property
    def measured(self) -> bool:
        return suits_network(self.trainer.layout, self.trainer.rows)

    def _learners(self, removal: Removal) -> list[type[Learner]]:
        rows = self.trainer.rows
        if rows.label[self.trainer.split.training].unique().numel() < 2:
            return [Linear]
        if self.named:
            return list(self.named)
        wide = _array_inputs(self.trainer.layout) > WIDE_ARRAYS
        if self._rows < max(LEAST_ROWS_FOR_TREES, ROWS_PER_CLASS * self.trainer.layout.task.classes):
            return [Linear]
        network = [Network] * (self._rows >= LEAST_ROWS_FOR_NETWORK)
        # How far to trust an id's effect depends on its count, which no line can learn.
        large = rows.inputs.numel() > LARGE_TABLE and "id" not in self.trainer.layout.encoding.kinds.values()
        if (wide and self.measured) or (large and not self._line_leaves_curves(removal)):
            # Trees can miss a curve that runs across many inputs, so a line that finds nothing is not the last word.
            return [Linear, *network * (wide or (self.measured and not self._beats(Linear, Constant, removal)))]
        # Where the trees find no more than a line does, there is no curve for a network to find either.
        curved = self.measured and any(self._beats(each, Linear, removal) for each in NAMED["trees"])
        return [Linear, *NAMED["trees"], *network * (wide or curved)]

    def _line_leaves_curves(self, removal: Removal) -> bool:
        """Tell whether small trees find anything in the linear model's errors. If not, they soon stop."""
        trainer, line = self.trainer, torch.no_grad()(self.trained(Linear, removal).term)
        task, sides = trainer.layout.task, []
        commonest = task.indicators(trainer.rows.label).sum(0).argmax()
        for side in (trainer.split.training, trainer.split.held_out):
            rows = trainer.rows.take(side.nonzero()[:: math.ceil(int(side.sum()) / SCOUTED_ROWS), 0])
            errors = (task.indicators(rows.label) - task.expected(line(rows.inputs)))[:, commonest]
            sides.append(replace(rows, inputs=removal(rows.inputs), label=errors.float()))
        (training, held_out), job = sides, Job(trainer.settings, trainer.workers)
        found = SmallTrees.fit(replace(trainer.layout, task=Task(0)), training, held_out, job)(held_out.inputs)[:, 0]
        return trainer.workers.agree(
            lambda: bool((held_out.label - found).var() < (1 - LEAST_CURVE) * held_out.label.var())
        )

    def _beats(self, learner: type[Learner], other: type[Learner], removal: Removal) -> bool:
        rows, task = self.trainer.held_out, self.trainer.layout.task
        ours, theirs = (task.losses(self.trained(each, removal).output, rows.label) for each in (learner, other))
        return self.trainer.workers.agree(lambda: clearly_below(ours, theirs, rows.weight))

    @property
    def _rows(self) -> int:
        return int(self.trainer.split.training.sum())


def suits_network(layout: Layout, rows: Rows) -> bool:
    """Tell whether nearly all inputs are arrays or continuous numbers, which a network can mix to advantage."""
    encoding = layout.encoding
    numbers = [where.start for name, where in encoding.slices.items() if encoding.kinds[name] == "number"]
    continuous = sum(bool(is_continuous(rows.inputs[:2_000, at])) for at in numbers)
    return _array_inputs(layout) + continuous >= MEASURED_SHARE * encoding.width


def _array_inputs(layout: Layout) -> int:
    return len(layout.encoding.indices([name for name, kind in layout.encoding.kinds.items() if kind == "array"]))
