"""Setting aside, at the end of a fit, what adapting will need."""

from dataclasses import replace

import torch
from torch import Tensor

from graphreg.data.weights import resampled, thinned
from graphreg.model.adaptation_state import AdaptationState, Views
from graphreg.model.predictor import Calibration, Predictor
from graphreg.model.removal import Removal
from graphreg.model.removed_features import COMMON_VALUES, RemovedFeatures
from graphreg.stats import Cells, Rows, average, shuffled_rows, weighted_sum
from graphreg.training.encode import RowEncoder
from graphreg.training.select import Choice, FitResult

MOST_COLUMNS = 16  # that can be relearned; the most valuable are taken
MOST_ROWS, SKETCH = 30_000, 1_000


def make_adaptation_state(
    result: FitResult,
    encoder: RowEncoder,
    predictor: Predictor,
    plain_predictor: Predictor | None,
    worth: dict[str, float],
) -> AdaptationState:
    """Build the adaptation state of the chosen predictor, on the inputs of `encoder`.

    `plain_predictor` is plain training's, if that is another and is kept.
    """
    source, chosen = result.chosen.problem.layout, result.chosen.blend
    problems = (each.problem for each in (result.chosen, result.plain) if each and each.problem.encoder is encoder)
    rows = problem.rows if (problem := next(problems, None)) else encoder(result.sample.table)
    layout, sample = encoder.layout, rows.take(shuffled_rows(len(rows))[:MOST_ROWS])
    if any(member.objective.exposure for member in result.sample.plan.members):
        sample = sample.take(thinned(sample.weight))
        sample = replace(sample, weight=torch.ones(len(sample)), logged=None)  # they now count alike
    removal = _set_aside(result)
    columns = [name for name in layout.encoding.columns if name not in source.encoding.columns]
    columns += [name for removed in removal.removed for name in removed.columns]
    columns = sorted((name for name in columns if layout.encoding[name].varies), key=lambda name: -worth[name])
    teaching = sample
    if any(layout.encoding.levels.get(name, 0) > COMMON_VALUES for name in columns):
        # A wide category's rates would flatter themselves on the rows that gave them.
        teaching, sample = (sample.take(torch.arange(first, len(sample), 2)) for first in (0, 1))
    pieces = RemovedFeatures.of(layout, columns[:MOST_COLUMNS], removal, source, teaching)
    strict = [
        share * (trained.recipe.method != "none" or not any(removal.removed)) for trained, share in chosen.items()
    ]
    state = AdaptationState(predictor, plain_predictor, pieces, strict, min(SKETCH, len(sample)))
    _hide_all_but_the_anchor(state, result)
    views = torch.no_grad()(state)(sample.inputs.double(), plain=False)
    _calibrate(state, result.chosen, sample, views.anchor.float())
    views = views._replace(anchor=state.calibration(views.anchor))
    _measure(state, sample, views, result.chosen.problem.split.event.bound)
    return state


def _set_aside(result: FitResult) -> Removal:
    """Return the least that a constrained part of the model does without. For a penalty, that is all that shifts."""
    layout, recipes = result.chosen.problem.layout, [trained.recipe for trained in result.chosen.blend]
    collapsed = not any(recipe.removal.mask.any() for recipe in recipes)
    if any(recipe.schedule for recipe in recipes) or (collapsed and layout.blocks):
        return result.shifts.strictest
    removals = [recipe.removal for recipe in recipes if recipe.method != "none"] or [Removal(layout.encoding.width)]
    return max(removals, key=lambda removal: int(removal.mask.sum()) - len(removal.writes))


def _hide_all_but_the_anchor(state: AdaptationState, result: FitResult) -> None:
    layout, members = result.chosen.problem.layout, result.sample.plan.members
    anchors = [set(member.columns(member.objective.adaptation.anchor)) for member in members]
    if (anchor := set.intersection(*anchors)) and not result.settings.forced:
        state.hidden.center = layout.scaling(result.chosen.problem.rows.inputs)[0].double()
        state.hidden.mask[
            layout.encoding.indices([name for name in state.invariant.used.columns if name not in anchor])
        ] = False


def _calibrate(state: AdaptationState, chosen: Choice, sample: Rows, seen: Tensor) -> None:
    """Make the anchor's probabilities true: stress has made them timid, and hiding columns has moved them.

    `seen` is its output on the sample.
    """
    task, held_out = state.layout.task, chosen.problem.held_out
    with torch.no_grad():
        inputs = state.hidden(held_out.inputs.double()).float()
        shares = zip(state.anchor_shares, chosen.blend, strict=True)
        judged = weighted_sum((share, trained.term(inputs)) for share, trained in shares)
    state.calibration = Calibration.fit(seen, sample, task, Calibration.fit(judged, held_out, task).gain).double()
    if task.continuous:
        errors = _within_environments(state.calibration(judged) - held_out.label[:, None], held_out)
        state.noise += average(errors[:, 0].square(), held_out.weight)


@torch.no_grad()
def _measure(state: AdaptationState, rows: Rows, views: Views, independent: int) -> None:
    """Record what new rows will be compared with. The fit had so many `independent` rows."""
    task = state.layout.task
    columns = task.indicators(rows.label), views.features, task.expected(views.anchor)
    label, features, expected = (_within_environments(each, rows) for each in columns)
    inverse = torch.linalg.pinv(label.T @ label, hermitian=True, rtol=1e-8)
    state.ties = features.T @ label @ inverse
    state.direct = (features - label @ state.ties.T).T @ expected / len(rows)
    if state.pieces.pieces:
        state.entangled = state.entanglement(rows.inputs.double(), features, label)
    # A new environment is compared with one of training's, and not with their mixture, which is wider.
    weighed = resampled(rows.weight if rows.logged is None else rows.logged)
    anchor = views.anchor[weighed]
    anchor = _within_environments(anchor, rows.take(weighed)) + anchor.mean(0) if task.continuous else anchor
    ranked = anchor[anchor[:, 0].argsort()]
    state.rows += independent * len(weighed) / len(rows)
    state.sketch = ranked[((torch.arange(len(state.sketch)) + 0.5) * len(ranked) / len(state.sketch)).long()]


def _within_environments(values: Tensor, rows: Rows) -> Tensor:
    return Cells.of(rows.environment * 0, rows.environment).residuals(values)
