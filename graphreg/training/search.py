"""Choosing how to meet the constraints, from the training environments alone.

Held-out loss cannot choose, since it rewards exactly the signal that will shift. So the ways are tried in order of
how little room they leave for that signal, and the first that passes a held-out test of dependence is taken:

1. Remove what shifts from the inputs, in closed form, and train plainly on the rest.
2. If dependence is left, add the kernel penalty, at rising weights.
3. If the removal left nothing to predict from, use the penalty alone.
"""

from dataclasses import dataclass, field
from functools import cached_property

from graphreg.encoding import Rows
from graphreg.encoding.task import clearly_below
from graphreg.removal import Removal, find_removals
from graphreg.training.candidates import Candidate, Recipe, Trainer
from graphreg.training.dependence import LeakTest
from graphreg.training.selection import LEAST_SKILL_KEPT, Figures, select

WEIGHTS = (3.0, 10.0, 30.0, 100.0, 300.0)
LEAST_ROWS_FOR_NETWORK = 400


@dataclass
class Search:
    """Decides which candidates to train, and remembers each by its figures."""

    trainer: Trainer
    tried: dict[Figures, Candidate] = field(default_factory=dict)
    found_shift: bool = False

    def judge(self, candidate: Candidate) -> Figures:
        """Measure a candidate on the held-out rows."""
        rows, training, task = self.trainer.held_out, self.trainer.training, self.trainer.layout.task

        def measure() -> Figures:
            leaks = tuple(test(code) for test, code in zip(self._tests, candidate.codes(rows), strict=False))
            constant = task.constant(training.label, training.weight)
            return Figures.of(candidate.output(rows), constant, leaks, rows, task, bool(candidate.recipe.schedule))

        self.tried[figures := self.trainer.workers.agree(measure)] = candidate
        return figures

    def removals(self, rows: Rows) -> tuple[Removal, Removal]:
        """Find what shifts in `rows`: in columns and means, and in spreads as well."""
        trainer, settings = self.trainer, self.trainer.settings
        trainer.progress(f"{trainer.name}: looking for what shifts", 0, 1)
        return trainer.workers.agree(lambda: find_removals(trainer.layout, rows, settings.seed, bool(settings.encoder)))

    def violated_in_training(self, figures: Figures, confirming: bool = True) -> bool:
        """Tell whether the training rows deny a constraint; if `confirming`, one that the held-out rows deny too."""
        rows = self.trainer.training
        triples = zip(figures.leaks, self.tried[figures].codes(rows), rows.cells, strict=False)
        asked = [(code, cells) for leak, code, cells in triples if leak.violated or not confirming]
        return self.trainer.workers.agree(lambda: any(LeakTest(cells)(code).violated for code, cells in asked))

    @cached_property
    def plain(self) -> list[Figures]:
        """The models that read the same inputs with nothing removed and no penalty."""
        return self._unpenalized(self._nothing)

    def choose(self) -> Figures:
        """Return the figures of the model to keep."""
        schedule = self.trainer.settings.schedule
        if not self.trainer.layout.blocks or (schedule and not any(weight for _, weight in schedule)):
            return self.plain[0]
        if schedule:
            return self._run(Recipe(self._fixed_kind or self._kind(self.plain[0]), self._nothing, schedule))
        return self._choose_freely()

    @cached_property
    def _tests(self) -> list[LeakTest]:
        return list(map(LeakTest, self.trainer.held_out.cells))

    @cached_property
    def _nothing(self) -> Removal:
        return Removal(self.trainer.layout.encoding.width)

    @property
    def _fixed_kind(self) -> str | None:
        settings = self.trainer.settings
        return "encoder" if settings.encoder else None if settings.model == "auto" else settings.model

    def _kind(self, figures: Figures) -> str:
        return self.tried[figures].recipe.kind

    def _run(self, recipe: Recipe) -> Figures:
        return self.judge(self.trainer.train(recipe))

    def _unpenalized(self, removal: Removal) -> list[Figures]:
        """Train each allowed kind of model plainly. A network comes first only if it clearly beats the linear one."""
        first, held_out = self._run(Recipe(self._fixed_kind or "linear", removal)), self.trainer.held_out
        if self._fixed_kind or len(self.trainer.training) < LEAST_ROWS_FOR_NETWORK:
            return [first]
        network = self._run(Recipe("mlp", removal))
        # The same rows stopped and calibrated the network, which flatters it where they are few.
        errors = 2.0 if len(held_out) >= 500 else 4.0
        return [network, first] if clearly_below(network.losses, first.losses, held_out.weight, errors) else [first]

    def _choose_freely(self) -> Figures:
        settings, plain = self.trainer.settings, self.plain
        removal, candidates = self._nothing, plain
        if settings.method != "penalty":
            shallow, deep = self.removals(self.trainer.training)
            self.found_shift = any(deep.removed)
            if self.found_shift:
                removal, candidates = deep, self._unpenalized(deep)
            if candidates[0].collapsed and deep.removed != shallow.removed:
                removal, candidates = shallow, self._unpenalized(shallow) if any(shallow.removed) else plain
        best = candidates[0]
        if settings.method == "projection" or plain[0].collapsed:
            return best
        # A penalty can only remove dependence that the training rows show. Asking them also screens out false alarms.
        if not best.collapsed and not (best.violated and self.violated_in_training(best)):
            return best
        if best.collapsed:
            penalized = self._ladder(self._kind(plain[0]), self._nothing) if plain[0].violated else [plain[0]]
        else:
            penalized = self._ladder(self._kind(best), removal)
        return select([*reversed(candidates), *penalized], plain[0], self.trainer.held_out)

    def _ladder(self, kind: str, removal: Removal) -> list[Figures]:
        """Raise the weight until the test passes, and then once more: the first weight to pass is often too small."""
        steps: list[Figures] = []
        for weight in WEIGHTS:
            steps.append(self._run(Recipe(kind, removal, [(0.0, weight)])))
            if steps[-1].collapsed or sum(not step.violated for step in steps) == 2:
                break
        passing = [step for step in steps if not step.violated and not step.collapsed]
        return [step for step in passing if step.skill >= LEAST_SKILL_KEPT * passing[0].skill][-1:] or steps
