"""Letting partitions learn from one another's rows, where their graphs keep the same ids and words whole.

An item's appeal is mostly the same for all kinds of user, and a partition alone has few rows of each item. So effects
are learned from all their rows, and where their whole objectives agree, so is a model. A partition keeps what it
learned alone wherever that predicts its rows better.
"""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate

import torch

from graphreg.objective.partitions import objective_key
from graphreg.settings import Settings
from graphreg.stats import Codes
from graphreg.stats.task import clearly_below
from graphreg.training.dataset import Dataset
from graphreg.training.plan import Plan
from graphreg.training.sample import Sample, read_sample
from graphreg.training.select import FitResult
from graphreg.training.split import Split, recency, split_sample
from graphreg.training.target_encoding import TAUGHT_KINDS, TargetEncoder
from graphreg.tuning import OWN_MODEL

MOST_ROWS = 1_000_000  # in memory, of all the partitions that share


class Pool:
    """The rows of several partitions, each on its side of its own partition's split."""

    def __init__(self, group: Sequence[tuple[Sample, Split]], settings: Settings) -> None:
        self.sample, self.split = _pooled(group)
        self.encoder = TargetEncoder(self.sample, self.split, settings)
        keys = {objective_key(member.objective) for member in self.sample.plan.members}
        #: Whether one model can serve them all.
        self.alike = len(keys) == 1 and not self.sample.plan.constraints


def serves_better(own: FitResult, pooled: FitResult) -> bool:
    """Tell whether a partition did better with effects of its own, or its model clearly beats the pool's."""
    if any(
        len(each.positions) <= len(own.sample.positions) for each in own.chosen.problem.encoder.out_of_fold.values()
    ):
        return True
    rows, task = own.chosen.problem.held_out, own.sample.dataset.task
    ours, every = (
        torch.tensor(each.sample.table.positions)[each.chosen.problem.split.held_out] for each in (own, pooled)
    )
    theirs = pooled.chosen.output[torch.searchsorted(every, ours)]
    alone, together = (task.losses(output, rows.label) for output in (own.chosen.output, theirs))
    return clearly_below(alone, (1 - OWN_MODEL) * together, rows.weight)


def find_pools(plans: Mapping[str, Plan], dataset: Dataset, settings: Settings) -> dict[str, Pool]:
    """Return the pool of each partition that has others to learn from."""
    alike: dict[Hashable, list[tuple[Sample, Split]]] = defaultdict(list)
    plans = {name: plan for name, plan in plans.items() if not plan.cuts}
    room = MOST_ROWS
    for name, plan in plans.items() if len(plans) > 1 and not settings.encoder else ():
        sample = read_sample(name, plan, dataset, settings)
        taught = {column: kind for column, kind in sample.kinds_of(plan.inputs).items() if kind in TAUGHT_KINDS}
        if taught and taught.keys() <= set(plan.kept) and (room := room - len(sample.table)) >= 0:
            alike[frozenset(taught.items())].append((sample, split_sample(sample, settings)))
    pools: dict[str, Pool] = {}
    for group in (group for group in alike.values() if len(group) > 1):
        pools |= dict.fromkeys((sample.name for sample, _ in group), Pool(group, settings))
    return pools


def _pooled(group: Sequence[tuple[Sample, Split]]) -> tuple[Sample, Split]:
    """Put some partitions' rows together. Each row stays on its side of its own partition's split."""
    samples, splits = zip(*group, strict=True)
    first, dataset = samples[0], samples[0].dataset
    positions = torch.cat([each.positions for each in samples]).sort().values
    drawn, order = torch.cat([torch.tensor(each.table.positions) for each in samples]).sort()
    table = dataset.source.take(drawn.numpy(), first.table.columns).with_kinds(dataset.kinds)
    environments = dataset.environment[positions].unique()
    plan = replace(first.plan, members=[member for each in samples for member in each.plan.members])
    weight = dataset.weight[positions]
    sample = Sample("all partitions", plan, dataset, positions, environments, table, first.schema, weight)

    def joined(parts: Sequence[Codes]) -> Codes:
        starts = accumulate((each.bound for each in parts), initial=0)
        return Codes.of(torch.cat([each.values + start for each, start in zip(parts, starts, strict=False)])[order])

    training, held_out = (
        torch.cat([getattr(each, side) for each in splits])[order] for side in ("training", "held_out")
    )
    unseen = environments[~torch.isin(environments, dataset.environment[drawn[training]])]
    places = torch.searchsorted(environments, dataset.environment[drawn])
    return sample, Split(
        training,
        held_out,
        ("latest environments" if dataset.ordered else "environments") if len(unseen) else "rows",
        unseen,
        joined([each.event for each in splits]),
        joined([each.event if each.group is None else Codes.of(each.group) for each in splits]).values,
        min(each.distinct for each in splits),
        recency(places, len(environments)) if dataset.ordered else None,
    )
