"""Measuring, at the end of a fit, what monitoring will compare new rows with."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from graphreg.data.encoding.kinds.base import FARTHEST
from graphreg.data.weights import resampled
from graphreg.graph import Role
from graphreg.model.adaptation_state import AdaptationState
from graphreg.model.profile import (
    ColumnProfile,
    Extremes,
    Links,
    Profile,
    Situation,
    excess_loss,
    new_mixture,
    recentred,
)
from graphreg.model.sketch import DistributionSketch, chance, correlations, scale
from graphreg.settings import Settings
from graphreg.stats import Floats, average
from graphreg.stats.repeats import copies
from graphreg.training.encode import RowEncoder
from graphreg.training.plan import BoundGraph
from graphreg.training.select import FitResult

LEAST_ROWS, MOST_ROWS, MOST_CELLS = 5_000, 30_000, 1_000_000  # chance then moves a column by 0.05 or less
ENVIRONMENT_ROWS, SEASON_ROWS = 20, 100  # fewer say nothing of their environment, or their day of the week
MOST_ENVIRONMENTS, MOST_CLASSES, MOST_LINKED, LABEL_RANGES = 100, 20, 24, 8  # these bound the profile's size

Groups = Sequence[NDArray[np.int64]]


class _Claim(NamedTuple):
    """What the graph says of a column: whether a new base rate moves it, and whether nothing else does.

    It is `free` if a node that was cut moves it, since the model is meant for any way of setting that.
    """

    follows: bool
    fixed: bool
    free: bool = False


@torch.no_grad()
def make_profile(result: FitResult, encoder: RowEncoder, state: AdaptationState, worth: dict[str, float]) -> Profile:
    """Profile the columns that an adaptation state can read, and its invariant predictor's outputs."""
    sample, members, settings = result.sample, result.sample.plan.members, result.settings
    layout, table, encoding = state.layout, sample.table, state.layout.encoding
    size = min(MOST_ROWS, max(LEAST_ROWS, MOST_CELLS // table.cells_per_row))
    order = np.random.default_rng(0).permutation(len(table))
    order = order[:size][resampled(sample.dataset.weight[table.positions[order[:size]]]).numpy()]
    table = table.take(np.sort(order))
    encoded, task = encoder(table), layout.task
    views, independent = (
        state(encoded.inputs.double(), plain=False),
        copies(encoded.inputs, layout.coded, encoded.label).bound,
    )
    label, distinct = encoded.label.numpy(), independent / len(table)
    if task.continuous:
        label = np.searchsorted(np.quantile(label, np.arange(1, LABEL_RANGES) / LABEL_RANGES), label)
    labels = _groups(label, 1, MOST_CLASSES)
    environments = _groups(encoded.environment.numpy(), ENVIRONMENT_ROWS, MOST_ENVIRONMENTS) or [np.arange(len(table))]

    # New rows come in batches as short as a day, so training's own must show how the calendar moves things.
    seasons = (each.seasons(table, name) for name, each in encoding.items())
    batches = [*environments, *(group for codes in chain(*seasons) for group in _groups(codes, SEASON_ROWS, 24))]

    claims = {name: _claim(members, name) for name, each in encoding.items() if each.varies}
    measured = [
        _measured(encoding.watched(table, name), bool(encoding[name].known), claim, labels, environments, batches)
        for name, claim in claims.items()
    ]
    output = _output_claim(members, settings, [claims[name] for name in state.invariant.used.columns if name in claims])
    measured += [
        _measured(values, False, output, labels, environments, batches)
        for values in task.expected(views.invariant).numpy().T
    ]
    profiles = _with_moves(measured, task.outputs, [distinct * len(group) for group in batches], len(environments))
    situations = [Situation.of(state, views.take(torch.from_numpy(group)), distinct * len(group)) for group in batches]
    numbers = sorted((name for name in claims if encoding[name].scale), key=lambda name: -worth[name])
    links = _links({name: encoding.watched(table, name) for name in numbers[:MOST_LINKED]}, environments)
    invariant = views.invariant.clone()
    if sample.plan.drifts and sample.dataset.ordered:  # the model has the latest intercept, and each had its own
        for group in environments:
            invariant[group] = recentred(task, invariant[group], encoded.label[group])
    # The summary's loss, which new rows are set against, is that of the rows as the cuts weigh them.
    cut = sample.weight[sample.places(table)] / sample.dataset.weight[table.positions]
    usual = float(average(task.losses(invariant, encoded.label), cut))
    excess = max(excess_loss(task, invariant[at], encoded.label[at], usual, distinct * len(at)) for at in batches)
    columns = {
        name: replace(own, shown=FARTHEST) if claims[name].free else own
        for name, own in zip(claims, profiles, strict=False)
    }
    return Profile(independent, columns, profiles[len(claims) :], situations, links, None, excess)


def _links(numbers: dict[str, Floats], environments: Groups) -> Links | None:
    if len(numbers) < 2:
        return None
    each = np.array([correlations([values[group] for values in numbers.values()]) for group in environments]).round(3)
    return Links(list(numbers), each.min(0).tolist(), each.max(0).tolist())


def _groups(codes: NDArray[np.int64], least: int, most: int) -> Groups:
    """Return the rows of each of the commonest codes."""
    values, counts = np.unique(codes, return_counts=True)
    commonest = np.argsort(-counts, kind="stable")[:most]
    return [np.flatnonzero(codes == values[at]) for at in commonest if counts[at] >= least]


def _claim(members: Sequence[BoundGraph], column: str) -> _Claim:
    claims = []
    for member in members:
        objective, graph = member.objective, member.objective.data_graph
        nodes = {node for node, columns in member.binding.items() if column in columns}
        dag, selection = graph.dag, set(graph.with_role(Role.SELECTION))
        alone, given_label = (
            bool(nodes) and nodes.isdisjoint(dag.connected(objective.environments, selection | given))
            for given in (set(), {objective.label})
        )
        follows = objective.label in dag.ancestors(nodes) or (given_label and not alone)
        free = not nodes.isdisjoint(dag.descendants(objective.cut, objective.label.__ne__))
        fixed = bool(objective.environments) and (alone or given_label)  # without one, the graph promises nothing
        claims.append(_Claim(follows and not free, fixed and not free, free))
    follow, stay, roam = zip(*claims, strict=True)
    return _Claim(any(follow), all(stay), all(roam))


def _output_claim(members: Sequence[BoundGraph], settings: Settings, inputs: Sequence[_Claim]) -> _Claim:
    invariances = {member.objective.invariance for member in members}
    held = bool(settings.reach) and not settings.forced and None not in invariances
    held = held and all(member.objective.environments and not member.objective.cuts for member in members)
    return _Claim((held and "conditional" in invariances) or any(claim.follows for claim in inputs), held)


def _measured(
    values: Floats, category: bool, claim: _Claim, labels: Groups, environments: Groups, batches: Groups
) -> tuple[ColumnProfile, list[Floats]]:
    """Return a column's profile, as yet without its moves, and its features' means in each of the `batches`."""
    gauge = DistributionSketch.of(values, category)
    features = gauge(values)
    profile = ColumnProfile(
        gauge,
        _extremes(values, category, environments),
        features.mean(0).round(5).tolist(),
        features.std(0).round(5).tolist(),
        [features[group].mean(0).round(5).tolist() for group in labels if claim.follows],
        claim.fixed,
    )
    return profile, [features[group].mean(0) for group in batches]


def _with_moves(
    measured: Sequence[tuple[ColumnProfile, list[Floats]]], outputs: int, sizes: Sequence[float], environments: int
) -> list[ColumnProfile]:
    """Measure each batch as a new one will be. The first are the `environments`, whose moves the reach multiplies."""
    mixtures = [new_mixture([(each, means[at]) for each, means in measured], outputs) for at in range(len(sizes))]
    profiles = []
    for profile, means in measured:
        moves = np.array(list(map(profile.move, means, mixtures)))
        shown = moves - chance(np.array(profile.deviations), 1) / np.sqrt(sizes)
        profiles.append(replace(profile, farthest=float(moves.max()), shown=float(shown[:environments].max(initial=0))))
    return profiles


def _extremes(values: Floats, category: bool, environments: Groups) -> Extremes:
    parts = [values[group][~np.isnan(values[group])] for group in environments]
    filled = min(len(part) / len(group) for part, group in zip(parts, environments, strict=True))
    parts = [part for part in parts if len(part)]
    scales = [] if category else [found for part in [values, *parts] if (found := scale(part))]
    varied, novel = min(map(_varied, parts), default=0.0), _novel(parts, category) if parts else 1.0
    return Extremes(filled, varied, novel, min(scales, default=None), max(scales, default=None))


def _varied(values: Floats) -> float:
    """A column whose values come in runs, as a month does, has one value in many a sound batch: it counts as 0."""
    differing = 1 - np.unique(values, return_counts=True)[1].max() / len(values)
    return float(differing) if np.count_nonzero(np.diff(values)) > differing * len(values) / 2 else 0.0


def _novel(parts: Sequence[Floats], category: bool) -> float:
    """Compare each environment with the others, or the two halves of a lone one."""
    parts = parts if len(parts) > 1 else [parts[0][::2], parts[0][len(parts[0]) > 1 :: 2]]
    if category:
        holders = np.bincount(np.concatenate([np.unique(part) for part in parts]).astype(int) + 1)
        holders[0] = 0  # values that the encoding left out
        return max(float((holders[part.astype(int) + 1] < 2).mean()) for part in parts)
    lows, highs = np.array([[part.min(), part.max()] for part in parts]).T
    return max(
        float(((part < np.delete(lows, at).min()) | (part > np.delete(highs, at).max())).mean())
        for at, part in enumerate(parts)
    )
