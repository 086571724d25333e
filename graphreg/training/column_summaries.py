"""What became of each column, what it is worth, and how far it shifts."""

import torch

from graphreg.model.summary import ColumnSummary
from graphreg.stats import Cells, average, seeded, weighted_sum
from graphreg.training.select import Choice, FitResult
from graphreg.training.shifts import column_shift

SHUFFLED_ROWS, LEAST_ROWS, MOST_ROWS = 20_000, 100, 2_000  # for all the columns together, and for each
MIXED = 0.05  # a projection that takes this much of a column's variance has shrunk it


def column_summaries(result: FitResult) -> tuple[ColumnSummary, ...]:
    """Describe every feature column."""
    chosen, plain, plan = result.chosen, result.plain, result.sample.plan
    ours = _worths(chosen)
    theirs = {} if plain is None else ours if plain.blend == chosen.blend else _worths(plain)
    nodes = {column: node for member in plan.members for node, columns in member.binding.items() for column in columns}
    widest, summaries = (plain or chosen).problem, []
    encoding, marginal = widest.layout.encoding, Cells.of(widest.rows.environment)
    for name in plan.features:
        read_as, shift = (
            encoding[name].describe() if name in encoding.slices else "not read",
            result.shifts.sizes.get(name),
        )
        if shift is None and name in encoding.slices and not encoding[name].opaque:
            shift = column_shift(widest.layout, widest.rows, name, marginal, widest.split.group)
        fate = _fate(name, chosen) if name in plan.inputs else ("dropped", "the graph rules it out")
        summaries.append(ColumnSummary(name, nodes[name], read_as, *fate, ours.get(name, 0.0), theirs.get(name), shift))
    return tuple(summaries)


def _fate(name: str, chosen: Choice) -> tuple[str, str]:
    layout, inputs = chosen.problem.layout, chosen.problem.rows.inputs[:MOST_ROWS]
    where = layout.encoding.slices[name]
    learners = {trained: share for trained, share in chosen.blend.items() if trained.recipe.removal.mask.any()}
    readers = {trained: share for trained, share in learners.items() if trained.recipe.removal.mask[where].any()}
    if not layout.encoding[name].varies:
        return "dropped", "it has one value"
    if not learners:
        return "dropped", "no model did better than the base rate"
    if name in layout.kept:
        return "kept", "the graph asks nothing of it"
    if not readers:
        return "dropped", "a shift within the reach would cost more than it gains"
    if len(readers) < len(learners):
        return (
            "shrunk",
            f"it shifts, so only {sum(readers.values()) / sum(learners.values()):.0%} of the model reads it",
        )
    for trained in readers:
        if trained.recipe.schedule:
            return "shrunk", "the penalty holds back its shifting part"
        removal = trained.recipe.removal
        taken = (inputs - removal.center) @ removal.reads @ removal.writes[:, where]
        if taken.var(0).sum() > MIXED * inputs[:, where].var(0).sum():
            return "shrunk", "its part in a shifting direction is projected out"
    if not chosen.problem.constrained:
        return "kept", "the weights are enough"
    return "kept", "it gains more than a shift within the reach would cost"


@torch.no_grad()
def _worths(choice: Choice) -> dict[str, float]:
    """Return how much shuffling each column raises the held-out loss, as a share of a constant's."""
    task, slices, generator = (
        choice.problem.layout.task,
        choice.problem.layout.encoding.slices,
        seeded(),
    )
    size = min(MOST_ROWS, max(LEAST_ROWS, SHUFFLED_ROWS // len(slices)))
    rows = choice.problem.held_out.take(torch.randperm(len(choice.problem.held_out), generator=generator)[:size])

    def loss(output: torch.Tensor) -> float:
        return float(average(task.losses(output, rows.label), rows.weight))

    def blended(inputs: torch.Tensor) -> float:
        return loss(weighted_sum((share, trained.term(inputs)) for trained, share in choice.blend.items()))

    whole, unit = blended(rows.inputs), loss(task.constant(rows.label, rows.weight).expand(len(rows), -1))
    worths = {}
    for name, where in slices.items():
        shuffled = rows.inputs.clone()
        shuffled[:, where] = rows.inputs[:, where].roll(1, 0)
        worths[name] = max(0.0, blended(shuffled) - whole) / unit if unit else 0.0
    return worths
