"""Choosing how to meet the constraints, from the training environments alone.

Held-out loss cannot choose, since it rewards exactly the signal that will shift. So the ways are tried in order of
how little room they leave for that signal, and the first that passes a held-out test of dependence is taken:

1. Remove what shifts from the inputs, in closed form, and train plainly on the rest.
2. If dependence is left, add the kernel penalty, at rising weights.
3. If the removal left nothing to predict from, use the penalty alone.
"""

from dataclasses import dataclass, field
from functools import cached_property

from graphreg.training.shifts import Removal
from graphreg.training.trials import Bench, Recipe, Trial

WEIGHTS = (3.0, 10.0, 30.0, 100.0, 300.0)
LEAST_ROWS_FOR_NETWORK = 400
LEAST_SKILL_KEPT = 0.5  # a candidate that keeps less of another's skill has begun to collapse
MOST_LEAK = 0.5  # a model that passes is taken to keep no more of the shifting signal than this


@dataclass
class Search:
    """Runs trials on a bench, and remembers them all."""

    bench: Bench
    trials: list[Trial] = field(default_factory=list)
    found_shift: bool = False

    def run(self, recipe: Recipe) -> Trial:
        """Train and judge one candidate."""
        self.trials.append(self.bench.run(recipe))
        return self.trials[-1]

    def unpenalized(self, removals: tuple[Removal, ...] = ()) -> list[Trial]:
        """Train each allowed kind of model plainly, and return them with the best first.

        A network comes first only if it clearly beats the linear model, so a small table never gets an overfitted one.
        """
        if self._fixed_kind:
            return [self.run(Recipe(self._fixed_kind, removals))]
        linear = self.run(Recipe("linear", removals))
        if len(self.bench.training) < LEAST_ROWS_FOR_NETWORK:
            return [linear]
        network = self.run(Recipe("mlp", removals))
        # The same rows stopped and calibrated the network, which flatters it where they are few.
        errors = 2.0 if len(self.bench.held_out) >= 500 else 4.0
        return [network, linear] if self.bench.clearly_below(network.losses, linear.losses, errors) else [linear]

    @cached_property
    def plain(self) -> list[Trial]:
        """The models that read the same inputs with nothing removed and no penalty."""
        return self.unpenalized()

    def choose(self) -> Trial:
        """Return the model to keep."""
        schedule = self.bench.settings.schedule
        if not self.bench.plan.blocks or (schedule and not any(weight for _, weight in schedule)):
            return self.plain[0]
        if schedule:
            return self.run(Recipe(self._fixed_kind or self.plain[0].recipe.kind, schedule=schedule))
        return self._choose_freely()

    @property
    def _fixed_kind(self) -> str | None:
        settings = self.bench.settings
        return "encoder" if settings.encoder else None if settings.model == "auto" else settings.model

    def _choose_freely(self) -> Trial:
        bench, settings, plain = self.bench, self.bench.settings, self.plain
        removals: tuple[Removal, ...] = ()
        candidates = plain
        if settings.method != "penalty":
            shallow, deep = bench.removals(bench.training)
            self.found_shift = any(deep)
            if any(deep):
                removals, candidates = deep, self.unpenalized(deep)
            if candidates[0].collapsed and any(removal.spreads for removal in deep):
                removals, candidates = shallow, self.unpenalized(shallow) if any(shallow) else plain
        best = candidates[0]
        if settings.method == "projection" or plain[0].collapsed:
            return best
        # A penalty can only remove dependence that the training rows show. Asking them also screens out false alarms.
        if not best.collapsed and not (best.violated and bench.violated_in_training(best)):
            return best
        if best.collapsed:
            penalized_trials = self.ladder(plain[0].recipe.kind, ()) if plain[0].violated else [plain[0]]
        else:
            penalized_trials = self.ladder(best.recipe.kind, removals)
        return self._settle([*reversed(candidates), *penalized_trials])

    def ladder(self, kind: str, removals: tuple[Removal, ...]) -> list[Trial]:
        """Raise the weight until the test passes, and then once more: the first weight to pass is often too small.

        Returns the trials worth keeping, from the most trusted.
        """
        trials: list[Trial] = []
        for weight in WEIGHTS:
            trials.append(self.run(Recipe(kind, removals, [(0.0, weight)])))
            if trials[-1].collapsed or sum(not trial.violated for trial in trials) == 2:
                break
        passing = [trial for trial in trials if not trial.violated and not trial.collapsed]
        return [trial for trial in passing if trial.skill >= LEAST_SKILL_KEPT * passing[0].skill][-1:] or trials

    def _settle(self, candidates: list[Trial]) -> Trial:
        """Take the earliest sound candidate that no later one clearly beats; failing that, the least dependent."""
        useful = [trial for trial in candidates if not trial.collapsed]
        sound = [trial for trial in useful if not trial.violated]
        if not sound:
            # A constant is independent of everything, so the least dependent must still be worth having.
            bar = LEAST_SKILL_KEPT * max((trial.skill for trial in useful), default=0.0)
            worthwhile = (trial for trial in useful if trial.skill >= bar)
            return min(worthwhile, key=lambda trial: trial.share, default=candidates[0])
        chosen = sound[0]
        for trial in sound[1:]:
            leak = self._unseen_leak(trial) if trial.recipe.schedule and not chosen.recipe.schedule else 0.0
            leaky = chosen.losses + leak * (self.plain[0].losses - chosen.losses)
            if all(self.bench.clearly_below(trial.losses, losses, 3.0) for losses in (chosen.losses, leaky)):
                chosen = trial
        return chosen

    def _unseen_leak(self, trial: Trial) -> float:
        """Return the share of plain training's gain that a penalized model could owe to the shift, and still pass.

        A penalty trades dependence for loss, so it keeps what the test is too blunt to see, which is much where the
        environments differ little. Dependence grows as the square of the signal kept, and the loss is a parabola in it.
        """
        plain, held_out = self.plain[0], self.bench.held_out
        if not plain.violated:
            return 0.0
        freedom = max(len(cells.code.unique()) - len(cells.stratum.unique()) for cells in held_out.cells)
        resolution = 2 * freedom**0.5 / len(held_out)  # about the least share that the test finds
        kept = min(MOST_LEAK, float(((trial.share + resolution) / plain.share) ** 0.5))
        return kept * (2 - kept)
