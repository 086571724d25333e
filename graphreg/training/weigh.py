"""Step 3, weigh: the weights that cut the mechanisms which the objective names."""

from dataclasses import replace

from graphreg.data.cutting import Mechanisms, causes_label, cut_rows
from graphreg.settings import Settings
from graphreg.training.sample import Cutting, Sample


def weigh(sample: Sample, settings: Settings) -> Sample:
    """Weigh all of a partition's rows, so that whatever follows sees them as if the cut nodes were set at random."""
    if not sample.plan.cuts:
        return sample
    dataset, objective, logged = sample.dataset, sample.plan.members[0].objective, sample.weight
    positions, target = sample.positions.numpy(), (dataset.label[sample.positions], dataset.task)
    factor, notes, offset = cut_rows(objective, dataset.source, positions, logged, settings.seed, target)
    nodes = Mechanisms.read(objective, dataset.source, positions, only=objective.cut)
    strata = {frozenset(nodes.columns[node]): nodes.strata([node]) for node in objective.cut}
    cutting = Cutting(logged, offset, causes_label(objective), strata, tuple(notes))
    return replace(sample, weight=logged * factor, cutting=cutting)
