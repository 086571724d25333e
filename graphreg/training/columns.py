"""What became of each column, what it is worth, and how far it shifts."""

from collections.abc import Iterator

import torch

from graphreg.encoding import Cells, average
from graphreg.model.summary import ColumnSummary
from graphreg.removal.gaps import column_shift
from graphreg.training.candidates import Blend, Trainer
from graphreg.training.sample import PartitionRows
from graphreg.training.search import Search

SHUFFLED_ROWS, LEAST_ROWS, MOST_ROWS = 20_000, 100, 2_000  # for all the columns together, and for each
MIXED = 0.05  # a projection that takes this much of a column's variance has shrunk it


def column_summaries(rows: PartitionRows, search: Search, plain: Search | None) -> Iterator[ColumnSummary]:
    """Describe every feature column. `plain` is the search that trained plainly, if any did."""
    ours = _worths(search.trainer, search.chosen)
    theirs = (
        {} if plain is None else ours if plain.baseline == search.chosen else _worths(plain.trainer, plain.baseline)
    )
    nodes = {column: node for member in rows.members for node, columns in member.binding.items() for column in columns}
    widest = (plain or search).trainer
    environment = widest.rows.environment
    marginal = Cells(environment, environment * 0, torch.zeros(len(environment), 0), len(rows.environments), 1)
    for name in rows.plan.features:
        encoding = widest.layout.encoding
        read_as, shift = (
            encoding.describe(name) if name in encoding.kinds else "not read",
            search.shifts.sizes.get(name),
        )
        if shift is None and encoding.kinds.get(name) not in (None, "array"):
            shift = column_shift(widest.layout, widest.rows, name, marginal, search.group)
        fate, reason = _fate(name, search) if name in rows.plan.inputs else ("dropped", "the graph rules it out")
        yield ColumnSummary(name, nodes[name], read_as, fate, reason, ours.get(name, 0.0), theirs.get(name), shift)


def _fate(name: str, search: Search) -> tuple[str, str]:
    layout, inputs = search.trainer.layout, search.trainer.rows.inputs[:MOST_ROWS]
    where = layout.encoding.slices[name]
    learners = {trained: share for trained, share in search.chosen.items() if trained.recipe.removal.mask.any()}
    readers = {trained: share for trained, share in learners.items() if trained.recipe.removal.mask[where].any()}
    if layout.encoding.kinds[name] == "constant":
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
    return "kept", "it gains more than a shift within the reach would cost"


@torch.no_grad()
def _worths(trainer: Trainer, blend: Blend) -> dict[str, float]:
    """Return how much shuffling each column raises the held-out loss, as a share of a constant's."""
    task, slices, generator = trainer.layout.task, trainer.layout.encoding.slices, torch.Generator().manual_seed(0)
    size = min(MOST_ROWS, max(LEAST_ROWS, SHUFFLED_ROWS // len(slices)))
    rows = trainer.held_out.take(torch.randperm(len(trainer.held_out), generator=generator)[:size])

    def loss(output: torch.Tensor) -> float:
        return float(average(task.losses(output, rows.label), rows.weight))

    def blended(inputs: torch.Tensor) -> float:
        return loss(torch.stack([share * trained.term(inputs) for trained, share in blend.items()]).sum(0))

    whole, unit = blended(rows.inputs), loss(task.constant(rows.label, rows.weight).expand(len(rows), -1))
    worths = {}
    for name, where in slices.items():
        shuffled = rows.inputs.clone()
        shuffled[:, where] = rows.inputs[:, where].roll(1, 0)
        worths[name] = max(0.0, blended(shuffled) - whole) / unit if unit else 0.0
    return worths
