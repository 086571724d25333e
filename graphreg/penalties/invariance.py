"""A constraint's distance, on a batch as a user's own loop holds it."""

from collections.abc import Iterable, Mapping
from copy import deepcopy
from typing import Any, Self

import torch.distributed as dist
from torch import Tensor, nn

from graphreg.errors import ObjectiveError, warn
from graphreg.objective import Constraint, Objective
from graphreg.penalties.batch import Batch, gather_blocks, relative
from graphreg.penalties.groups import Groups
from graphreg.penalties.inputs import (
    Values,
    as_bandwidths,
    as_block,
    as_features,
    as_weights,
    batch_environments,
    batch_strata,
)
from graphreg.penalties.measure import Measure
from graphreg.stats.strata import Codes, on_host

_Measure = Measure  # its name in checkpoints of whole modules that release 0.1.0 made


class InvariancePenalty(nn.Module):
    """Measures how far a batch of representations is from meeting a constraint.

    The value is an unbiased estimate of the squared distance between two environments within a stratum, averaged over
    strata and pairs of environments by their rows. So its scale does not grow with their number. It is near zero, on
    either side, when the constraint holds.

    Parameters
    ----------
    objective : Objective or Constraint
        An objective that needs no constraint gives zero, and a refusal raises. One with several
        needs a penalty for each of its `constraints`.
    distance : {"mmd", "coral"}
        "mmd" sees any difference between distributions. "coral" sees covariances and, unlike the paper's, means too:
        without them it would miss a shifted logit.
    bandwidths : float or sequence of float, optional
        The MMD's kernel is the mean of Gaussians of these widths. The default is (0.5, 1, 2) · √width.
    standardize : bool
        Give each column unit variance over the batch, with the gradient flowing through, so that shrinking the
        representation gains nothing.
    plain : bool
        Compute the paper's sum instead, as `mmd` and `coral` do, by default with a bandwidth of 1.
    process_group : torch.distributed.ProcessGroup, optional
        Penalize the global batch. Every rank must call the penalty, and gets the same value. Gradients are right once
        they are averaged over the ranks, as ``DistributedDataParallel`` does.

    Attributes
    ----------
    constraint : Constraint or None
        What is enforced.
    """

    def __init__(
        self,
        objective: Objective | Constraint,
        distance: str = "mmd",
        *,
        bandwidths: float | Iterable[float] | None = None,
        standardize: bool = True,
        plain: bool = False,
        process_group: "dist.ProcessGroup | None" = None,
    ) -> None:
        super().__init__()
        self._measure = Measure(distance, None if bandwidths is None else as_bandwidths(bandwidths), standardize, plain)
        self.constraint = _only_constraint(objective)
        if process_group is not None and not isinstance(process_group, dist.ProcessGroup):
            raise ObjectiveError(
                f"process_group must be a group that this rank belongs to, not {process_group!r}. "
                "For all ranks, pass torch.distributed.group.WORLD."
            )
        self.process_group = process_group
        self._skipped: Tensor | int = 0

    @property
    def skipped(self) -> int:
        """How many groups, each an environment within a stratum, the last batch had too few rows to compare."""
        return int(self._skipped)

    def forward(
        self,
        representation: Tensor,
        environment: Values,
        label: Values | None = None,
        *,
        given: Mapping[str, Values] | None = None,
        weight: Values | None = None,
    ) -> Tensor:
        """Return the penalty of one batch, as a scalar.

        Parameters
        ----------
        representation : Tensor of shape (rows,) or (rows, ...)
            Logits, or a hidden layer.
        environment : tensor, array or list
            Each row's environment, as any numbers or text. Several columns act as their combination. Times, floats and
            Unix times that hardly repeat are cut at the batch's quantiles. Of several environment nodes, pass the one
            that the constraint is against.
        label : tensor, array or list, optional
            Each row's label. It is used only if the constraint conditions on it.
        given : mapping, optional
            The values of each node that the constraint conditions on, by name. Integers and text are categories.
            Floats with many values are cut at the batch's quantiles.
        weight : tensor, array or list, optional
            How much each row counts, such as the inverse of its chance of being logged. It gets no gradient.
        """
        features = as_features("representation", representation)
        if self.constraint is None:
            return features[:0].sum()
        return self._batch(features, environment, label, given, weight).measured(self._measure, features)

    def _batch(
        self,
        features: Tensor,
        environment: Values,
        label: Values | None,
        given: Mapping[str, Values] | None,
        weight: Values | None,
    ) -> Batch:
        assert self.constraint is not None
        named = [("environment", environment), *_conditions(self.constraint, label, given)]
        named += [] if weight is None else [("weight", weight)]
        blocks, sizes = [as_block(name, values, len(features)) for name, values in named], [len(features)]
        if self.process_group is not None:
            blocks, sizes = gather_blocks(blocks, self.process_group)
        if not sum(sizes):
            self._skipped = 0
            return Batch(None, None, sizes, self.process_group)
        row_weight = None if weight is None else relative(as_weights(blocks.pop()), features)
        environments = batch_environments(blocks[0])
        groups = Groups.of(environments, batch_strata(blocks[1:]), features)
        compared = self._measure.compared(groups, row_weight)
        self._skipped = groups.size.count_nonzero() - compared.count_nonzero()
        if on_host(features):
            _warn_if_idle(environments, groups, compared)
        return Batch(groups, row_weight, sizes, self.process_group)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """Share the process group, which cannot be copied."""
        memo[id(self.process_group)], memo[id(self)] = self.process_group, type(self).__new__(type(self))
        memo[id(self)].__setstate__(deepcopy(self.__dict__, memo))
        return memo[id(self)]

    def extra_repr(self) -> str:
        """Describe the penalty within a printed model."""
        given = "no constraint" if self.constraint is None else f"given={self.constraint.given}"
        return f"{given}, distance={self._measure.distance!r}"


def _only_constraint(objective: Objective | Constraint) -> Constraint | None:
    if isinstance(objective, Constraint):
        return objective
    if not isinstance(objective, Objective):
        raise ObjectiveError(
            f"InvariancePenalty takes an objective or one of its constraints, not a {type(objective).__name__}. "
            "Pass graphreg.derive(graph)."
        )
    if len(objective.constraints) > 1:
        raise ObjectiveError(
            f"This objective has {len(objective.constraints)} constraints, each on a representation of its own "
            "features. Make one penalty for each, from objective.constraints[0] and so on, and add them up."
        )
    if not objective.trainable:
        raise ObjectiveError(f"No penalty makes a model of this graph robust.\n{objective.explain()}")
    return objective.constraints[0] if objective.constraints else None


def _conditions(
    constraint: Constraint, label: Values | None, given: Mapping[str, Values] | None
) -> list[tuple[str, Values]]:
    """Pick the values of the nodes that the constraint conditions on, each with its name for messages."""
    if given is not None and not isinstance(given, Mapping):
        raise ObjectiveError(
            f'given must map node names to values, as in given={{"{constraint.label}": ...}}, '
            f"but is a {type(given).__name__}."
        )
    known = {name: (f'given["{name}"]', values) for name, values in (given or {}).items() if values is not None}
    if label is not None:
        if constraint.label in known:
            raise ObjectiveError(f'The label was passed twice, as label= and as given["{constraint.label}"]. Keep one.')
        known[constraint.label] = ("label", label)
    for name in constraint.given:
        if name not in known:
            mend = "label=..." if name == constraint.label else f'given={{"{name}": ...}}'
            unused = ", ".join(f'"{other}"' for other in given or {} if other not in constraint.given)
            raise ObjectiveError(
                f'This constraint holds given {", ".join(constraint.given)}, but the call has no values for "{name}". '
                f"Pass {mend}." + (f" It does not use {unused}." if unused else "")
            )
    return [known[name] for name in constraint.given]


def _warn_if_idle(environments: Codes, groups: Groups, compared: Tensor) -> None:
    share = float((groups.size * compared).sum()) / len(groups.of_row)
    if share >= 0.1:
        return
    effect = "compares under a tenth of this batch's rows" if share else "is zero on this batch"
    if environments.bound == 1:
        cause = "all rows come from one environment. Shuffle the environments together"
    else:
        cause = (
            "it needs two rows of an environment, and two of others, within one stratum. "
            "Use larger batches, or coarser environments or strata"
        )
    warn("penalty-idle", f"The invariance penalty {effect}: {cause}.", stacklevel=2)
