"""Putting the outcome of a search into words."""

from collections.abc import Iterator

from graphreg.model.summary import ConstraintSummary, TrialSummary
from graphreg.training.plan import Plan
from graphreg.training.search import Search
from graphreg.training.selection import Figures

LEAST_SKILL = 0.05


def constraint_summaries(
    search: Search, plan: Plan, chosen: Figures, plain: Figures | None
) -> Iterator[ConstraintSummary]:
    """Say how each constraint was met. `plain` read the same inputs with nothing enforced."""
    recipe, settings = search.tried[chosen].recipe, search.trainer.settings
    for at, (block, left) in enumerate(zip(plan.blocks, chosen.leaks, strict=True)):
        ways = [str(removed) for removed in recipe.removal.removed[at : at + 1] if removed]
        if recipe.schedule:
            weights = " then ".join(f"{weight:g}" for _, weight in recipe.schedule)
            ways.append(f"the {settings.distance.upper()} penalty on the {settings.penalize}, at weight {weights}")
        idle = "nothing: the weight is 0" if settings.schedule else "nothing: no way that was tried did better"
        if not left.violated and not settings.schedule:
            idle = "plain training already"
        before = (plain.leaks[at].share, plain.leaks[at].p_value) if plain else (None, None)
        yield ConstraintSummary(
            block.text, ", then ".join(ways) or idle, left.share, left.p_value, left.violated, *before
        )


def trial_summaries(search: Search, chosen: Figures) -> Iterator[TrialSummary]:
    """List every candidate that was tried."""
    for trial, candidate in search.tried.items():
        recipe = candidate.recipe
        weight = max((weight for _, weight in recipe.schedule or ()), default=0.0)
        p_value = min((leak.p_value for leak in trial.leaks), default=1.0)
        figures = trial.loss, trial.score, trial.share, p_value, trial.collapsed, trial is chosen
        yield TrialSummary(recipe.kind, recipe.method, weight, *figures)


def worries(search: Search, plan: Plan, chosen: Figures, plain: Figures | None) -> Iterator[str]:
    """Yield a warning for each way in which the fit may not be what the user hopes."""
    automatic = search.trainer.settings.schedule is None
    for block, left in zip(plan.blocks, chosen.leaks, strict=True):
        if left.violated:
            mend = "The block may have no core that escapes the shift" if automatic else "Raise the weight or use auto"
            yield (
                f"the constraint {block.text} is still violated on held-out rows (p = {left.p_value:.3f}), so the "
                f"model may fail under shift. {mend}; graphreg evaluate shows whether it helps."
            )
    if chosen.collapsed:
        cause = "These inputs say little about the label, or there are too few rows."
        if plain is not None and not plain.collapsed:
            cause = "All that predicts the label moves with the environment." if automatic else "Lower the weight."
        yield f"the model has collapsed to a constant: on held-out rows it does no better than the base rate. {cause}"
    elif plain is not None and chosen.skill < LEAST_SKILL * plain.skill:
        yield (
            f"the model has nearly collapsed to a constant: it keeps {chosen.skill / plain.skill:.0%} of what plain "
            "training gains over the base rate. Almost all that predicts the label moves with the environment."
        )
    if plan.blocks and plain is not None and not (plain.violated or plain.collapsed or search.found_shift):
        if search.violated_in_training(plain, confirming=False):
            yield (
                "plain training depends on the environment in the training rows, but the held-out rows are too few to "
                "confirm that, or to show that it was removed. The model may fail under shift; add rows."
            )
            return
        yield (
            "the training environments are too alike, or too small, to reveal a shift: even plain training meets the "
            "constraint, which cannot guard against what it has not seen. Add environments that differ more. If these "
            "do differ, it is in a way that this constraint cannot see: run graphreg check on the graph."
        )
