"""Step 3, weigh: the weights that cut the mechanisms which the objective names."""

from dataclasses import replace

from graphreg.data.cutting import Mechanisms
from graphreg.settings import Settings
from graphreg.training.sample import Cutting, Sample


def weigh(sample: Sample, settings: Settings) -> Sample:
    """Weigh all of a partition's rows, so that whatever follows sees them as if the cut nodes were set at random."""
    if not sample.plan.cuts:
        return sample
    dataset, objective, logged = sample.dataset, sample.plan.members[0].objective, sample.weight
    mechanisms = Mechanisms.read(objective, dataset.source, sample.positions.numpy())
    factor, notes = mechanisms.weights(logged, settings.seed)
    cutting = Cutting(
        logged,
        mechanisms.offset(dataset.label[sample.positions], dataset.task, logged, settings.seed),
        mechanisms.causes_label,
        {frozenset(mechanisms.columns[node]): mechanisms.strata([node]) for node in objective.cut},
        tuple(notes),
    )
    return replace(sample, weight=logged * factor, cutting=cutting)
