"""A penalty for a user's own loop, which sets its own weight."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor, nn

from graphreg.errors import ObjectiveError, warn
from graphreg.objective import Constraint, Objective
from graphreg.penalties.inputs import Values, as_features
from graphreg.penalties.invariance import InvariancePenalty
from graphreg.penalties.restraint import FORCE, FREE_STEPS, Layers, recording, restraint

MOST_WEIGHT = 10_000.0  # for a batch on which the penalty has no gradient
# FORCE suits so many groups. The noise in a row's gradient grows with the root of their number, and would use it up.
FEW_GROUPS = 6
LEAST_JUDGED, MOST_JUDGED = 10, 50  # of the last steps
TRIFLE = 0.001  # of the penalty: networks that kept a visible part of a shifting signal read several times this
MOST_NOISE = 0.01  # under more, such a network would pass


class AutoPenalty(nn.Module):
    """The term to add to a network's loss. It needs no weight, and says whether the constraint was met.

    It is `InvariancePenalty` on the representation, plus the gaps between environments in the mean of each unit of the
    watched layers. At every step its weight is set so that its gradient has a fixed size. That size suits a loss that
    is a mean over rows: a log-loss, or a quarter of the squared error of a standardized label.

    Parameters
    ----------
    objective : Objective or Constraint
    distance : {"mmd", "coral"}
    process_group : torch.distributed.ProcessGroup, optional
        As for `InvariancePenalty`.

    Examples
    --------
    >>> import graphreg
    >>> penalty = graphreg.AutoPenalty(graphreg.derive(graphreg.parse_graph("edges: [e -> x, y -> x, e <-> y]")))
    >>> network = nn.Sequential(nn.Linear(3, 16), nn.ReLU(), nn.Linear(16, 1))
    >>> with penalty.watch(network):
    ...     logit = network(torch.randn(64, 3))
    >>> penalty(logit, environment=[0, 1] * 32, label=[0, 0, 1, 1] * 16).backward()
    >>> penalty.report()
    'The constraint cannot be judged yet: that takes 10 training steps, not 1.'
    """

    _unwatched = False  # whether a step came without any layer
    _embedded = 0  # the most values of a watched embedding that is being trained

    def __init__(
        self,
        objective: Objective | Constraint,
        distance: str = "mmd",
        *,
        process_group: "dist.ProcessGroup | None" = None,
    ) -> None:
        super().__init__()
        self._penalty = InvariancePenalty(objective, distance, process_group=process_group)
        self._layers: Layers | None = None
        self._watched: set[int] = set()  # the modules that `_layers` came from
        self._recent: list[Tensor] = []  # of each step, the value, the weight, and how many groups were compared

    @contextmanager
    def watch(self, *modules: nn.Module) -> Iterator[None]:
        """Record the layers of the modules that compute the representation, for the next call. It leaves no hook."""
        if not modules or not all(isinstance(module, nn.Module) for module in modules):
            raise ObjectiveError("watch takes the torch modules that compute the representation: watch(network).")
        watched = {id(part) for module in modules for part in module.modules()}
        if self._layers and not self._watched <= watched:
            self._layers = None
            raise ObjectiveError(
                "AutoPenalty holds the layers of one watch, and this would drop those of the one before. Watch all "
                "the modules at once: watch(encoder, head)."
            )
        tables = (part for part in nn.ModuleList(modules).modules() if isinstance(part, nn.Embedding | nn.EmbeddingBag))
        self._embedded = max((table.num_embeddings for table in tables if table.weight.requires_grad), default=0)
        with recording(*modules) as layers:
            self._layers, self._watched = layers, watched
            try:
                yield
            except BaseException:
                self._layers = None  # they would keep the failed step's graph alive
                raise

    def forward(
        self,
        representation: Tensor,
        environment: Values,
        label: Values | None = None,
        *,
        given: Mapping[str, Values] | None = None,
        weight: Values | None = None,
    ) -> Tensor:
        """Return the weighted penalty of one batch. The arguments are those of `InvariancePenalty`.

        A call counts as a training step if the representation has a gradient, unless the penalty is in eval mode.
        """
        features, layers, self._layers = as_features("representation", representation), self._layers, None
        if self._penalty.constraint is None:
            return features[:0].sum()
        stepping = self.training and features.requires_grad and torch.is_grad_enabled()
        if stepping and layers is None:
            raise ObjectiveError(
                "AutoPenalty has not seen this step's layers. Compute the representation inside "
                "`with penalty.watch(network):`, before each call."
            )
        if stepping and not any(len(layer) == len(features) for layer in (layers or {}).values()):
            self._unwatched = True
            warn(
                "layers-unwatched",
                "AutoPenalty saw no trained linear or embedding layer with a vector for each row, so it holds the "
                "representation alone. Watch the module that computes it.",
                stacklevel=2,
            )
        # The batch's own tensors enter a gradient, which those of inference mode cannot.
        with torch.inference_mode(False):
            batch = self._penalty._batch(features, environment, label, given, weight)
        measure = self._penalty._measure
        if batch.groups is None:
            return restraint(measure, batch, features, layers or {}, MOST_WEIGHT).term
        compared = measure.compared(batch.groups, batch.row_weight).sum().to(features.dtype)
        force = FORCE * (compared / FEW_GROUPS).clamp_min(1).sqrt()
        term, value, pull = restraint(measure, batch, features, layers or {}, MOST_WEIGHT, force)
        if not stepping:
            return term
        self._recent = [*self._recent[1 - MOST_JUDGED :], torch.stack([value, pull, compared])]
        return term * (len(self._recent) > FREE_STEPS)

    @property
    def weight(self) -> float:
        """The typical weight of the last steps."""
        weights = self._judged[1]
        return float(weights.median()) if len(weights) else 0.0

    @property
    def met(self) -> bool:
        """Whether the last training steps show that no more than a trifle of dependence is left."""
        return self._verdict()[0]

    def report(self) -> str:
        """Say whether the constraint was met, and what to do if it was not."""
        return self._verdict()[1]

    def get_extra_state(self) -> Tensor:
        """Return the figures of the last steps, so that a checkpoint resumes where it was.

        Its shape is fixed, as averages of state dicts need. Steps that were not taken are rows of -1.
        """
        untaken = [torch.full((3,), -1.0, device="cpu")] * (MOST_JUDGED - len(self._recent))
        return torch.stack([*untaken, *(each.float().cpu() for each in self._recent)])

    def set_extra_state(self, state: Tensor) -> None:
        """Undo `get_extra_state`."""
        self._recent = list(state[state[:, 2] >= 0])

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_layers": None}  # type: ignore[no-untyped-call]  # a graph cannot be copied

    @property
    def _judged(self) -> Tensor:
        """The values and the weights of the last steps that compared any rows, and did not overflow."""
        figures = self.get_extra_state()
        return figures[(figures[:, 2] > 0) & figures.isfinite().all(1)].T

    def _verdict(self) -> tuple[bool, str]:
        if self._penalty.constraint is None:
            return True, "The objective has no constraint, so the penalty is zero."
        values, steps = self._judged[0], len(self._recent)
        if steps < LEAST_JUDGED:
            return False, f"The constraint cannot be judged yet: that takes {LEAST_JUDGED} training steps, not {steps}."
        if not self._recent[-1].isfinite().all():
            return False, "The constraint cannot be judged: the last penalty was not finite. Lower the learning rate."
        if len(values) < LEAST_JUDGED:
            return False, (
                "The constraint cannot be judged: most batches had no two environments to compare. Shuffle the "
                "environments together, and use larger batches."
            )
        # The distance is cut off at zero, which lifts its mean by up to half of its deviation from step to step.
        mean, lift = float(values.mean()), float(values.diff().std()) / 2**0.5 / 2
        left = f"over the last {len(values)} steps the penalty was {mean:.4f}, at a weight of about {self.weight:.0f}"
        if mean > TRIFLE + lift:
            return False, (
                f"The constraint is NOT met: {left}. Train longer, see that the loss is a mean over rows, of about "
                "1 or less, and that no batch repeats rows, and check the graph with `graphreg check`."
            )
        if lift > MOST_NOISE:
            return False, f"The constraint cannot be judged: {left}, but that is mostly noise. Use larger batches."
        if self._unwatched:
            return (
                False,
                f"The constraint cannot be judged: {left}, but no layer was watched, and an output can hide a shift.",
            )
        if self._embedded > self._judged[2].max():
            return False, (
                f"The constraint cannot be judged: {left}, but an embedding of {self._embedded:,} values can give them "
                "effects that cancel in these few environments, and in no other. Keep it outside the representation "
                "if its column does not shift, and leave it out if it does. GraphRegClassifier can tell which."
            )
        return True, f"The constraint is met: {left}."
