"""Training one learner behind one recipe. Nothing here knows how it will be judged."""

from dataclasses import replace
from functools import partial

import torch
from torch import Tensor

from graphreg.model.calibration import Calibration, ColdStart
from graphreg.model.learners import Job, Learner
from graphreg.model.predictor import Term
from graphreg.stats import Rows
from graphreg.stats.task import clearly_below
from graphreg.training.candidates import Recipe, Trained
from graphreg.training.encode import Problem
from graphreg.training.streaming import batches_from_disk, batches_in_memory


def train_learner(problem: Problem, recipe: Recipe, kind: type[Learner], job: Job) -> Trained:
    """Train on the training side of the split."""
    job = _job(problem, recipe, kind, job)
    job.report()
    training = prepared(problem, recipe, kind, problem.rows.take(problem.split.training))
    held_out = _cleaned(problem, recipe, problem.held_out)
    learner = kind.fit(problem.layout, training, held_out, job)
    # The gain needs rows that the learner has not seen. The base rate of a held-out environment is its own, though.
    term = _term(problem, recipe, learner, training, _calibration(learner, held_out, None).gain)
    with torch.no_grad():
        base = problem.layout.task.constant(training.label, training.weight) + (
            problem.drift.in_use(training) if problem.drift else 0
        )
        term.cold_start = ColdStart.fit(
            term(problem.held_out.inputs), problem.held_out, problem.layout, recipe.removal.mask, base
        )
        return Trained(recipe, kind, term, term(problem.held_out.inputs))


def refit(problem: Problem, trained: Trained, rows: Rows, job: Job) -> Term:
    """Give a trained learner `rows`, which include the held-out ones.

    A network is not trained again, since a rerun could differ. It goes on, if it missed whole environments or groups.
    """
    recipe, term, job = trained.recipe, trained.term, _job(problem, trained.recipe, trained.learner, job)
    rows = prepared(problem, recipe, trained.learner, rows)
    learner, gain = term.learner.refit(rows, job), term.calibration.gain
    if learner is None and (problem.split.by_environment or problem.split.group is not None):
        learner = term.learner.resume(partial(batches_in_memory, rows, job), job)
        if learner is not None:  # more passes make it surer, and no rows are left to say that it may be
            before, after = (torch.no_grad()(each)(rows.inputs).std(0).norm() for each in (term.learner, learner))
            gain = gain * (before / after.clamp_min(1e-12)).clamp_max(1)
    return term if learner is None else _term(problem, recipe, learner, rows, gain, term.cold_start)


def stream(problem: Problem, trained: Trained, term: Term, job: Job) -> Term:
    """Go on from `term` over all of a partition's rows, if its learner can, and unless that is clearly worse."""
    recipe, kind, job = trained.recipe, trained.learner, _job(problem, trained.recipe, trained.learner, job)
    prepare = partial(prepared, problem, recipe, kind)
    learner = term.learner.resume(partial(batches_from_disk, problem, prepare, job), job)
    if learner is None:
        return term
    resumed, judges = _term(problem, recipe, learner, prepare(problem.rows), None, term.cold_start), problem.held_out
    with torch.no_grad():
        before, after = (problem.layout.task.losses(each(judges.inputs), judges.label) for each in (term, resumed))
    return term if clearly_below(before, after, judges.weight) else resumed


def prepared(problem: Problem, recipe: Recipe, kind: type[Learner], rows: Rows) -> Rows:
    """Return rows as a learner behind a recipe trains on them."""
    rows, recency = _cleaned(problem, recipe, rows), problem.split.recency
    if recency is not None and kind.follows_drift:
        return replace(rows, weight=rows.weight * recency[rows.environment])
    return rows


def _cleaned(problem: Problem, recipe: Recipe, rows: Rows) -> Rows:
    rows = recipe.reweigh(rows) if recipe.reweigh else rows
    rows = replace(rows, inputs=recipe.removal(rows.inputs))
    return problem.drift.undone(rows) if problem.drift else rows


def _term(
    problem: Problem,
    recipe: Recipe,
    learner: Learner,
    rows: Rows,
    gain: Tensor | None,
    cold_start: ColdStart | None = None,
) -> Term:
    calibration = _calibration(learner, rows, gain)
    if problem.drift:
        calibration.offset = calibration.offset + problem.drift.in_use(rows)
    return Term(recipe.removal, learner, calibration, cold_start)


def _calibration(learner: Learner, rows: Rows, gain: Tensor | None) -> Calibration:
    task = learner.layout.task
    if learner.calibrated:
        return Calibration(task.outputs)
    return Calibration.fit(torch.no_grad()(learner)(rows.inputs), rows, task, gain)


def _job(problem: Problem, recipe: Recipe, kind: type[Learner], job: Job) -> Job:
    words = [kind.kind]
    if any(recipe.removal.removed):
        words.append("projected")
    if recipe.schedule:
        words.append(f"weight {recipe.weights}")
    return replace(job, schedule=recipe.schedule, task=f"{problem.name}: {', '.join(words)}")
