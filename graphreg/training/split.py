"""Step 4, split: which rows are held out. They should differ from the training rows as the rows of real use will."""

from dataclasses import dataclass
from functools import reduce

import torch
from torch import Tensor

from graphreg.data.identity import cell_codes, logged_ids, table_copies
from graphreg.errors import DataError, counted
from graphreg.settings import Settings
from graphreg.stats import Task, seeded
from graphreg.stats.repeats import joined, same_event, unseen_ids, widened
from graphreg.stats.splits import apart, stratified, whole_codes
from graphreg.stats.strata import Codes
from graphreg.training.sample import Sample
from graphreg.tuning import ENVIRONMENT_SHARE, FAMILIAR_SHARE, FEW_ENVIRONMENTS, HALF_LIFE, NEW_IDS, ROW_SHARE

LEAST_SHARE, MOST_SHARE = 0.1, 0.6  # whole environments are held out only if they make a share between these
LEAST_HELD_OUT, ENOUGH_ROWS = 4, 100


@dataclass(frozen=True)
class Split:
    """Two masks over a sample's rows, and what recurs among them. A row may be on neither side, as its group is.

    Attributes
    ----------
    kind : {"latest environments", "environments", "rows", "none"}
        With "none" there are too few rows to hold any out, and both sides are all of them.
    environments : Tensor of int64
        The dataset's codes of those that are held out whole.
    event : Codes
        Rows with the same code tell of one event, so none may teach an encoding about another.
    group : Tensor of shape (rows,), or None
        Rows with the same code are not independent: those of an event, and those of an id that stands for a new one.
    distinct : float
        The share of the rows that is left once copies count as one.
    recency : Tensor of shape (environments,), or None
        Where they are ordered, each environment's weight for the learners that follow drift.
    """

    training: Tensor
    held_out: Tensor
    kind: str
    environments: Tensor
    event: Codes
    group: Tensor | None
    distinct: float
    recency: Tensor | None

    @property
    def by_environment(self) -> bool:
        return len(self.environments) > 0

    def __str__(self) -> str:
        if self.kind == "none":
            return "nothing"
        latest = ", the latest" if self.kind == "latest environments" else ""
        whole = f"{counted(len(self.environments), 'whole environment')}{latest}, and a few rows of the others"
        together = "" if self.group is None else "; rows that recur stay together"
        return (whole if self.by_environment else "rows of every environment") + together


def split_sample(sample: Sample, settings: Settings) -> Split:
    """Find what recurs, and hold rows out, before any encoding learns from the label."""
    dataset, positions = sample.dataset, sample.table.positions
    label, environment = dataset.label[positions], dataset.environment[positions]
    copy, event, groups = recurring(sample, settings.seed)
    group = groups.values if groups.bound < len(positions) else None
    # A penalty has to see every environment. A network is not trained twice, so it cannot spare one of a few.
    few = len(sample.environments) < FEW_ENVIRONMENTS and not dataset.ordered
    few = few and (bool(settings.encoder) or settings.model == "mlp" or sample.is_continuous(sample.plan.inputs))
    whole = not (few or (sample.plan.constraints and not settings.removes))
    # A rare pair of label and nuisance weighs much, so each side gets its share of those.
    strata = (
        reduce(Codes.cross, sample.cutting.strata.values()).values[sample.places(sample.table)]
        if sample.cutting
        else None
    )
    training, held_out, unseen = hold_out(
        label, environment, dataset.task, group, settings.seed, dataset.ordered, whole, strata
    )
    kind = "rows" if not len(unseen) else "latest environments" if dataset.ordered else "environments"
    if held_out.sum() < LEAST_HELD_OUT:
        if dataset.group is not None and len(positions) >= ENOUGH_ROWS:
            raise DataError(
                f"{dataset.source.name}: nearly all rows of partition {sample.name} are in one group, so none can be "
                "held out to judge a model. Name a column with more values as the groups, or leave the option out."
            )
        training = held_out = torch.ones_like(held_out)
        kind = "none"
    places = torch.searchsorted(sample.environments, environment)
    weights = recency(places, len(sample.environments)) if dataset.ordered else None
    return Split(training, held_out, kind, unseen, event, group, copy.bound / len(positions), weights)


def recurring(sample: Sample, seed: int) -> tuple[Codes, Codes, Codes]:
    """Group the rows three ways, each coarser than the last: as copies, as events, and as groups."""
    dataset, table = sample.dataset, sample.table
    label, environment = dataset.label[table.positions], dataset.environment[table.positions]
    contents = [cell_codes(table, name) for name, kind in sample.schema.items() if kind in ("text", "array")]
    copy = widened(
        table_copies(table, sample.schema, label), (same_event(each, label, environment) for each in contents)
    )
    event = copy if dataset.group is None else joined(copy, Codes.of(dataset.group[table.positions]))
    ids = [cell_codes(table, name) for name, kind in sample.schema.items() if kind == "id"]
    ids += logged_ids(dataset.source, table.positions, without=table.columns).values()
    return copy, event, widened(event, (unseen_ids(each, environment, NEW_IDS, seed) for each in ids))


def hold_out(
    label: Tensor,
    environment: Tensor,
    task: Task,
    group: Tensor | None,
    seed: int,
    ordered: bool,
    whole: bool = True,
    strata: Tensor | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    """Hold out whole environments, the latest if they are `ordered`; or rows, without `whole` or where that fails.

    Return the masks of the two sides, and the environments that are held out whole. No `group` is on both sides.
    Rows are drawn evenly from each class, environment and one of `strata`.
    """
    generator, kind = seeded(seed), task.kinds_of_row(label, environment)
    kind = kind if strata is None else kind * (int(strata.max()) + 1) + strata
    if whole and len(environment.unique()) > 1:
        unseen = whole_codes(Codes.of(environment).values, ENVIRONMENT_SHARE, generator, LEAST_SHARE if ordered else 0)
        familiar = stratified(kind, group, FAMILIAR_SHARE, generator) & ~unseen
        training, held_out = apart(~(unseen | familiar), unseen | familiar, group, generator)
        share = int((held_out & unseen).sum()) / int((training | held_out).sum())
        if LEAST_SHARE <= share <= MOST_SHARE and _serves(label, task, training, held_out):
            return training, held_out, environment[held_out & unseen].unique()
    held_out = stratified(kind, group, ROW_SHARE, generator)
    if group is not None and not held_out.any() and group.min() < group.max():
        held_out = group == torch.bincount(group).argmin()
    return ~held_out, held_out, environment[:0]


def recency(environment: Tensor, environments: int) -> Tensor:
    """Weigh ordered environments, the later the more, so that the rows' mean weight is 1."""
    share = torch.bincount(environment, minlength=environments) / len(environment)
    weight = 0.5 ** ((1 - share.cumsum(0) + share / 2) / HALF_LIFE)
    return weight / (weight @ share)


def _serves(label: Tensor, task: Task, training: Tensor, held_out: Tensor) -> bool:
    """Tell whether training has every class that is held out, and the held-out rows more than one label."""
    judged = label[held_out].unique()
    known = task.continuous or bool(torch.isin(judged, label[training]).all())
    return known and len(judged) > 1 and int(held_out.sum()) >= LEAST_HELD_OUT
