"""The penalty to train with: a constraint's distance, under defaults that a network cannot dodge."""

import math
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import torch
import torch.distributed as dist
from torch import Tensor, nn

from graphreg.errors import ObjectiveError, did_you_mean
from graphreg.objective import Constraint, Objective
from graphreg.penalties.distributed import gather_blocks, gather_rows, shard_sizes
from graphreg.penalties.gaussian import gaussian_mmd
from graphreg.penalties.groups import Groups
from graphreg.penalties.inputs import (
    Values,
    as_bandwidths,
    as_block,
    as_features,
    as_weights,
    batch_environments,
    batch_strata,
    full_precision,
)
from graphreg.penalties.moments import covariance_distance, moment_distance, weighted_moment_distance
from graphreg.penalties.pairs import PairWeights
from graphreg.penalties.weighted import WeightedPairs, by_weight, comparable
from graphreg.strata import Codes, on_host

DISTANCES = ("mmd", "coral")
# In units of √width, which is how the distance between two standardized rows grows.
BANDWIDTHS = (0.5, 1.0, 2.0)
# Keeps a constant column, such as a dead unit, at zero.
LEAST_VARIANCE = 1e-16


class InvariancePenalty(nn.Module):
    """Measures how far a batch of representations is from meeting a constraint.

    The value is an unbiased estimate of the squared distance between two environments within a stratum, averaged over
    strata and pairs of environments by their rows. So its scale does not grow with their number. It is near zero, on
    either side, when the constraint holds.

    Parameters
    ----------
    objective : Objective or Constraint
        An objective with no constraint gives zero. One with several needs a penalty for each of its `constraints`.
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
        self._measure = _Measure(
            distance, None if bandwidths is None else as_bandwidths(bandwidths), standardize, plain
        )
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
        named = [("environment", environment), *_conditions(self.constraint, label, given)]
        named += [] if weight is None else [("weight", weight)]
        blocks = [as_block(name, values, len(features)) for name, values in named]
        if self.process_group is not None:
            blocks, sizes = gather_blocks(blocks, self.process_group)
            features = gather_rows(features, sizes, self.process_group)
        if not len(features):
            self._skipped = 0
            return features.sum()
        row_weight = None if weight is None else _relative(as_weights(blocks.pop()), features)
        environments = batch_environments(blocks[0])
        groups = Groups.of(environments, batch_strata(blocks[1:]), features)
        compared = self._measure.compared(groups, row_weight)
        self._skipped = groups.size.count_nonzero() - compared.count_nonzero()
        if on_host(features):
            _warn_if_idle(environments, groups, compared)
        return self._measure(features, groups, row_weight)

    def extra_repr(self) -> str:
        """Describe the penalty within a printed model."""
        given = "no constraint" if self.constraint is None else f"given={self.constraint.given}"
        return f"{given}, distance={self._measure.distance!r}"


def dependence(
    representation: Tensor,
    environment: Tensor,
    strata: Tensor | None,
    *,
    environments: int,
    strata_count: int,
    distance: str = "mmd",
    bandwidths: tuple[float, ...] | None = None,
    standardize: bool = True,
    plain: bool = False,
    process_group: "dist.ProcessGroup | None" = None,
    weight: Tensor | None = None,
) -> Tensor:
    """Return the value of `InvariancePenalty` for rows that are already coded, with no checks and no warnings.

    `environment` holds int64 codes below `environments`, and `strata` codes below `strata_count`, or is None for a
    marginal constraint. Codes must mean the same on every rank, and so must `weight`, how much each row counts.
    """
    measure = _Measure(distance, bandwidths, standardize, plain)
    features = as_features("representation", representation)
    if strata is None:
        strata, strata_count = torch.zeros_like(environment), 1
    if process_group is not None:
        sizes = shard_sizes(features, process_group)
        codes = torch.stack([environment, strata], 1).to(features.device)
        environment, strata = gather_rows(codes, sizes, process_group).unbind(1)
        weight = None if weight is None else gather_rows(weight.detach().to(features), sizes, process_group)
        features = gather_rows(features, sizes, process_group)
    if not len(features):
        return features.sum()
    groups = Groups.of(Codes(environment, environments), Codes(strata, strata_count), features)
    return measure(features, groups, None if weight is None else _relative(weight, features))


@dataclass(frozen=True)
class _Measure:
    distance: str
    bandwidths: tuple[float, ...] | None
    standardize: bool
    plain: bool

    def __post_init__(self) -> None:
        if self.distance not in DISTANCES:
            hint = did_you_mean(str(self.distance), DISTANCES)
            raise ObjectiveError(f'distance must be "mmd" or "coral", not {self.distance!r}.{hint}')
        if self.distance == "coral" and self.bandwidths is not None:
            raise ObjectiveError('CORAL has no kernel, so it takes no bandwidths. Leave them out, or use "mmd".')

    def compared(self, groups: Groups, row_weight: Tensor | None) -> Tensor:
        if row_weight is not None:
            if self.plain:
                raise ObjectiveError("The paper's penalty gives rows no weights. Leave out weight, or plain=True.")
            return comparable(groups, row_weight)
        return groups.comparable(1 if self.plain and self.distance == "mmd" else 2)

    def __call__(self, features: Tensor, groups: Groups, row_weight: Tensor | None) -> Tensor:
        rows, width = features.shape
        with full_precision(features):
            if self.standardize:
                features = _standardized(features, row_weight)
            weight = self.compared(groups, row_weight).to(features.dtype)
            if not self.plain:
                weight = _averaging(groups if row_weight is None else by_weight(groups, row_weight), weight)
            if self.distance == "coral":
                if self.plain:
                    return covariance_distance(features, groups, weight)
                if row_weight is not None:
                    return weighted_moment_distance(features, WeightedPairs.of(groups, weight, row_weight))
                return moment_distance(features, PairWeights.of(groups, weight, unbiased=True))
            if self.plain:
                bandwidths = self.bandwidths or (1.0,)
            else:
                bandwidths = self.bandwidths or tuple(unit * math.sqrt(width) for unit in BANDWIDTHS)
                weight = weight / len(bandwidths)
            if row_weight is not None:
                return gaussian_mmd(features, WeightedPairs.of(groups, weight, row_weight), bandwidths)
            # The squares of a standardized column add up to `rows`, which bounds the gap between any two of its values.
            spread = math.sqrt(2 * rows * width) if self.standardize else None
            pairs = PairWeights.of(groups, weight, unbiased=not self.plain)
            return gaussian_mmd(features, pairs, bandwidths, spread=spread)


def _relative(weight: Tensor, features: Tensor) -> Tensor:
    """Scale weights to a mean of 1, unless all are 0."""
    weight = weight.detach().to(features)
    return weight / weight.mean().clamp_min(torch.finfo(weight.dtype).tiny)


def _standardized(features: Tensor, row_weight: Tensor | None) -> Tensor:
    def mean(values: Tensor) -> Tensor:
        return values.mean(0) if row_weight is None else row_weight @ values / len(values)

    # Subtracting a row first makes a constant column exactly zero, where its mean alone would leave rounding.
    shifted = features - features[0].detach()
    centered = shifted - mean(shifted)
    return centered * (mean(centered.square()) + LEAST_VARIANCE).rsqrt()


def _averaging(groups: Groups, compared: Tensor) -> Tensor:
    """Weigh each group's distance to its rest so that the sum is the mean distance between two environments.

    With shares p of a stratum,  Σ_kl p_k p_l d²(k, l) = 2 Σ_k p_k (1 - p_k)² d²(k, rest).
    """
    tiny = torch.finfo(compared.dtype).tiny
    others = groups.rest / (groups.size + groups.rest).clamp_min(tiny)
    evidence = compared * groups.size * others
    return 2 * others * evidence / evidence.sum().clamp_min(tiny)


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
            "features. Make one penalty for each, as InvariancePenalty(objective.constraints[0]), and add them up."
        )
    if objective.status in ("none_valid", "no_signal"):
        warnings.warn(
            f"This penalty is always zero, and does not make the model robust.\n{objective.explain()}", stacklevel=3
        )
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
    warnings.warn(f"The invariance penalty {effect}: {cause}.", stacklevel=2)
