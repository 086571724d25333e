"""Putting the result of a fit into its summary."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from graphreg.model.summary import (
    ColumnSummary,
    ConstraintSummary,
    PartitionSummary,
    StressPoint,
    TrialSummary,
    break_even_of,
)
from graphreg.settings import Settings
from graphreg.stats import average
from graphreg.stats.metrics import measure
from graphreg.training.candidates import Candidate, Recipe
from graphreg.training.dependence import DependenceTest, ResidualDependence
from graphreg.training.notices import fit_notes, fit_warnings, skill
from graphreg.training.sample import Sample
from graphreg.training.select import Choice, FitResult

SHIFT_SIZES = (0, 0.5, 1, 1.5, 2, 3, 4, 5, 7, 10, 15, 20)


def summarize(result: FitResult, columns: Sequence[ColumnSummary], refit_rows: int) -> PartitionSummary:
    """Describe the fit. Trees saw `refit_rows` rows."""
    sample, chosen, plain, plan = result.sample, result.chosen, result.plain, result.sample.plan
    kinds: dict[str, float] = defaultdict(float)
    for trained, share in chosen.blend.items():
        kinds[trained.learner.kind] += share
    blend = tuple((kind, round(kinds[kind], 4)) for kind in sorted(kinds, key=lambda kind: -kinds[kind]))
    tests = [DependenceTest(probe.cells) for probe in chosen.problem.probes]
    dependences = {
        each: [test(part) for test, part in zip(tests, each.parts, strict=True)] for each in chosen.candidates
    }
    sole = [each for each, share in zip(chosen.candidates, chosen.shares, strict=True) if share == 1]
    left = dependences[sole[0]] if sole else [test(part) for test, part in zip(tests, chosen.parts, strict=True)]
    unconstrained = None if chosen.candidates[1].recipe.schedule else dependences[chosen.candidates[1]]
    nodes = {node for member in plan.members for node in member.objective.graph.features}
    planned = {column.node for column in columns if column.name in plan.inputs}
    unused = (column.name for column in columns if column.fate == "dropped" and column.node in planned)
    theirs = _metrics(plain.output, chosen, sample) if plain and result.settings.forced != "none" else {}
    stress = _stress_curve(result)
    return PartitionSummary(
        name=sample.name,
        graphs=(),
        rows=len(sample.positions),
        trained_on=len(sample.positions),
        held_out=int(_judges(chosen, sample).sum()),
        environments=len(sample.environments),
        model=next((kind for kind, _ in blend if kind != "constant"), "constant"),
        inputs=tuple(sorted({column.node for column in columns if column.fate != "dropped"})),
        dropped=tuple(dict.fromkeys([*sorted(nodes - planned), *unused])),
        constraints=tuple(_constraints(result, left, unconstrained)),
        metric="r2" if sample.dataset.task.continuous else "accuracy",
        trials=tuple(_trials(chosen, dependences)),
        notes=tuple(fit_notes(result, refit_rows)),
        warnings=tuple(fit_warnings(result, columns, left, unconstrained)),
        validation=str(chosen.problem.split),
        blend=blend,
        columns=tuple(columns),
        stress=stress,
        break_even=break_even_of(stress),
        **_metrics(chosen.output, chosen, sample),
        **{f"plain_{name}": value for name, value in theirs.items()},
    )


def _metrics(output: Tensor, choice: Choice, sample: Sample) -> dict[str, Any]:
    judges, task = _judges(choice, sample), sample.dataset.task
    rows, output = choice.problem.as_logged().take(judges), output[judges]
    loss = sample.dataset.reported(float(average(task.losses(output, rows.label), rows.weight)))
    score = task.score(output, rows.label, rows.weight)
    if task.continuous:
        return {"score": score, "rmse": loss}
    return {
        "score": score,
        "log_loss": loss,
        "auc": measure(rows.label.numpy(), task.probabilities(output).numpy(), rows.weight.numpy())["auc"],
    }


def _judges(choice: Choice, sample: Sample) -> Tensor:
    """Mark the held-out rows that give the figures. Those of familiar environments would flatter them."""
    split, environment = choice.problem.split, sample.environments[choice.problem.held_out.environment]
    return torch.isin(environment, split.environments) | (not split.by_environment)


def _stress_curve(result: FitResult) -> tuple[StressPoint, ...]:
    if result.plain is None or not result.plain.problem.probes:
        return ()
    choices, dataset = (result.chosen, result.plain), result.sample.dataset
    return tuple(
        StressPoint(size, *(dataset.reported(choice.stressed_loss(size)) for choice in choices)) for size in SHIFT_SIZES
    )


def _constraints(
    result: FitResult, left: Sequence[ResidualDependence], unconstrained: Sequence[ResidualDependence] | None
) -> Iterator[ConstraintSummary]:
    for at, (block, dependence) in enumerate(zip(result.sample.plan.constraints, left, strict=True)):
        ways: dict[str, float] = defaultdict(float)
        for trained, share in result.chosen.blend.items():
            if trained.recipe.removal.mask.any():
                ways[_way(trained.recipe, result.chosen.problem.layout.owners[at], result.settings)] += share
        if len(ways) > 1:
            total, ranked = sum(ways.values()), sorted(ways, key=lambda way: -ways[way])
            how = "; ".join(f"{way or 'nothing'} in {ways[way] / total:.0%} of the model" for way in ranked)
        elif "" not in ways:
            how = next(iter(ways), "predicting the base rate")
        elif block.optional and not result.settings.schedule:
            how = "nothing: beside the weights it is optional, and held-out rows gained nothing by it"
        elif result.settings.schedule:
            how = "nothing: the weight is 0"
        else:
            how = (
                "nothing: the shift costs less than removing it would"
                if dependence.violated
                else "plain training already"
            )
        plain = (unconstrained[at].share, unconstrained[at].p_value) if unconstrained else (None, None)
        yield ConstraintSummary(block.text, how, dependence.share, dependence.p_value, dependence.violated, *plain)


def _way(recipe: Recipe, block: int, settings: Settings) -> str:
    """Say what a recipe does about one block."""
    ways = [str(removed) for removed in recipe.removal.removed[block : block + 1] if removed]
    if recipe.schedule:
        ways.append(f"the {settings.distance.upper()} penalty on the {settings.penalize}, at weight {recipe.weights}")
    return ", then ".join(ways)


def _trials(chosen: Choice, dependences: Mapping[Candidate, Sequence[ResidualDependence]]) -> Iterator[TrialSummary]:
    """Describe every candidate but the constant."""
    rows, pairs = chosen.problem.held_out, list(zip(chosen.candidates, chosen.shares, strict=True))[1:]
    largest = max(pairs, key=lambda pair: (pair[1], pair[0].recipe.required))[0]
    for candidate, share in pairs:
        recipe = candidate.recipe
        yield TrialSummary(
            model=" + ".join(dict.fromkeys(trained.learner.kind for trained in candidate.blend)),
            method=recipe.method,
            weight=max((weight for _, weight in recipe.schedule or ()), default=0.0),
            loss=candidate.loss,
            score=chosen.problem.layout.task.score(candidate.output, rows.label, rows.weight),
            dependence=max((dependence.share for dependence in dependences[candidate]), default=0.0),
            p_value=min((dependence.p_value for dependence in dependences[candidate]), default=1.0),
            collapsed=not skill(candidate.output, chosen),
            chosen=candidate is largest,
            share=share,
            stressed_loss=candidate.stressed_loss,
            removed="; ".join(map(str, filter(None, recipe.removal.removed))),
        )
