"""Training one candidate model, and judging it on held-out rows."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor

from graphreg.encoding import FeatureEncoding
from graphreg.training.dependence import Dependence, measure_dependence
from graphreg.training.descent import Descent
from graphreg.training.losses import average, calibration, constant_output, minimize, row_losses, score
from graphreg.training.networks import Architecture, Network
from graphreg.training.plan import Plan
from graphreg.training.rows import Rows
from graphreg.training.settings import Schedule, Settings
from graphreg.training.shifts import MAX_WIDTH, Removal, find_shifts
from graphreg.training.workers import Workers

Progress = Callable[[str, int, int], None]
RIDGES = (1.0, 30.0, 1_000.0)  # the first is scikit-learn's default
PLAIN_GAIN = 0.1  # of a constant's loss


@dataclass(frozen=True)
class Recipe:
    """One way to meet the constraints: what is removed from each block, and the penalty on what is left."""

    kind: str
    removals: tuple[Removal, ...] = ()
    schedule: Schedule | None = None
    ridge: float = RIDGES[0]

    @property
    def method(self) -> str:
        """The name of the way."""
        used = [name for name, on in (("projection", any(self.removals)), ("penalty", self.schedule)) if on]
        return " and ".join(used) or "none"

    def __str__(self) -> str:
        weights = " then ".join(f"{weight:g}" for _, weight in self.schedule or ())
        return self.kind + ", projected" * any(self.removals) + f", weight {weights}" * bool(weights)


@dataclass(frozen=True)
class Trial:
    """A trained candidate with its figures on the held-out rows.

    Attributes
    ----------
    losses : Tensor of shape (held-out rows,)
    dependences : tuple of Dependence
        One for each constraint.
    skill : float
        How far its loss is below that of a constant.
    collapsed : bool
        Whether it predicts no better than a constant.
    """

    recipe: Recipe
    network: Network
    losses: Tensor
    loss: float
    score: float
    dependences: tuple[Dependence, ...]
    skill: float
    collapsed: bool

    @property
    def violated(self) -> bool:
        """Whether any constraint is still violated."""
        return any(dependence.violated for dependence in self.dependences)

    @property
    def share(self) -> float:
        """The largest share of dependence among the constraints."""
        return max((dependence.share for dependence in self.dependences), default=0.0)


@dataclass(frozen=True)
class Bench:
    """One partition's rows, split once, on which every candidate is trained and judged."""

    name: str
    plan: Plan
    encoder: FeatureEncoding
    training: Rows
    held_out: Rows
    outputs: int
    settings: Settings
    workers: Workers
    progress: Progress

    @cached_property
    def _scaling(self) -> tuple[Tensor, Tensor]:
        """Center every input. An array gets one scale for all its entries, so that a blank pixel stays quiet."""
        inputs = self.training.inputs
        center, scale = inputs.mean(0), torch.ones(inputs.shape[1])
        for name, where in self.encoder.slices.items():
            if self.encoder.kinds[name] == "array":
                scale[where] = float((inputs[:, where] - center[where]).square().mean().sqrt()) or 1.0
        return center, scale

    def _span(self, columns: Sequence[str]) -> slice:
        return slice(self.encoder.slices[columns[0]].start, self.encoder.slices[columns[-1]].stop)

    def _searchable(self, block: Sequence[str]) -> list[str]:
        """Leave out of the closed-form search the widest columns, until the rows suffice for the rest."""
        room, chosen = min(MAX_WIDTH, len(self.training) // 2), set()
        for name in sorted(block, key=lambda name: math.prod(self.encoder.shapes[name])):
            room -= math.prod(self.encoder.shapes[name])
            # An array of whole numbers may hold token ids, which a user's encoder could not read once projected.
            theirs = self.settings.encoder and self.encoder.kinds[name] == "array"
            if room >= 0 and not (theirs and not self.training.inputs[:, self.encoder.slices[name]].frac().any()):
                chosen.add(name)
        return [name for name in block if name in chosen]

    def removals(self, rows: Rows) -> tuple[tuple[Removal, ...], tuple[Removal, ...]]:
        """Find what shifts in each block of `rows`: in columns and means, and in spreads as well."""
        self.progress(f"{self.name}: looking for what shifts", 0, 1)
        center, scale = self._scaling

        def find(at: int) -> tuple[Removal, Removal]:
            block = self.plan.blocks[at].columns
            span, columns = self._span(block), self._searchable(block)
            if not columns:
                return (Removal.nothing(span.stop - span.start),) * 2
            places = torch.tensor(self.encoder.indices(columns))
            values = (rows.inputs[:, places] - center[places]) / scale[places]
            slices = self.encoder.select(columns).slices
            shallow, deep = find_shifts(values, rows.label, rows.cells[at], slices, self.settings.seed)
            return _widened(shallow, places, span), _widened(deep, places, span)

        found = self.workers.agree(lambda: [find(at) for at in range(len(self.plan.blocks))])
        return tuple(shallow for shallow, _ in found), tuple(deep for _, deep in found)

    def build(self, recipe: Recipe) -> Network:
        """Return an untrained network. Every candidate starts from the same seed."""
        blocks = tuple(block.columns for block in self.plan.blocks)
        directions = sum(len(removal.writes) for removal in recipe.removals)
        hidden = tuple(map(int, self.settings.hidden))
        architecture = Architecture(
            recipe.kind, self.plan.kept, blocks, self.plan.joint, self.outputs, hidden, directions
        )
        torch.manual_seed(self.settings.seed)
        network = Network(architecture, self.encoder.shapes, self.settings.encoder)
        network.center, network.scale = (part.clone() for part in self._scaling)
        done = 0
        for columns, removal in zip(blocks, recipe.removals, strict=False):
            span, own = self._span(columns), slice(done, done + len(removal.writes))
            network.mask[span], network.reads[span, own], network.writes[own, span] = (
                removal.mask,
                removal.reads,
                removal.writes,
            )
            done = own.stop
        last = [module for module in (*network.codes, *network.head.modules()) if isinstance(module, torch.nn.Linear)][
            -1
        ]
        last.bias.data.copy_(constant_output(self.training.label, self.training.weight, self.outputs))
        return network

    def run(self, recipe: Recipe) -> Trial:
        """Train a candidate, and judge it."""
        task = f"{self.name}: {recipe}"
        self.progress(task, 0, 1)
        if self.is_convex(recipe):
            return self.workers.agree(lambda: self._best_ridge(recipe))
        network = self.build(recipe)
        descent = Descent(network, self.settings, self.workers, recipe.schedule)
        descent.fit(self.training, self.held_out, lambda done, total: self.progress(task, done, total))
        return self.judge(recipe, network)

    def is_convex(self, recipe: Recipe) -> bool:
        """Tell whether a recipe is solved to its optimum, rather than by stochastic steps."""
        return recipe.kind == "linear" and not recipe.schedule and not self.settings.epochs

    def judge(self, recipe: Recipe, network: Network, calibrate: bool = True) -> Trial:
        """Calibrate a trained network on the held-out rows, and measure it there."""
        rows = self.held_out

        def figures() -> tuple[Tensor, Tensor, Tensor, tuple[Dependence, ...]]:
            output, codes = _outputs(network, rows.inputs)
            gain, offset = (
                calibration(output, rows.label, rows.weight) if calibrate else (torch.ones(()), output[0] * 0)
            )
            pairs = zip(codes, rows.cells, strict=False)
            return gain, offset, output, tuple(measure_dependence(*pair, self.settings.seed) for pair in pairs)

        gain, offset, output, dependences = self.workers.agree(figures) if calibrate else figures()
        network.cpu().eval()
        network.gain, network.offset = gain, offset
        output = output * gain + offset
        losses = row_losses(output, rows.label)
        constant = constant_output(self.training.label, self.training.weight, self.outputs).expand_as(output)
        base_losses = row_losses(constant, rows.label)
        loss, skill = (float(average(values, rows.weight)) for values in (losses, base_losses - losses))
        # One outlier can swamp the standard error of squared losses, so a large gain needs no test.
        collapsed = skill < PLAIN_GAIN * (loss + skill) and not self.clearly_below(losses, base_losses, 1.0)
        return Trial(
            recipe, network, losses, loss, score(output, rows.label, rows.weight), dependences, skill, collapsed
        )

    def violated_in_training(self, trial: Trial, confirming: bool = True) -> bool:
        """Tell whether the training rows deny a constraint; if `confirming`, one that the held-out rows deny too."""

        def check() -> bool:
            codes = _outputs(trial.network, self.training.inputs)[1]
            return any(
                (held_out.violated or not confirming) and measure_dependence(code, cells, self.settings.seed).violated
                for held_out, code, cells in zip(trial.dependences, codes, self.training.cells, strict=False)
            )

        return self.workers.agree(check)

    def clearly_below(self, losses: Tensor, others: Tensor, errors: float = 2.0) -> bool:
        """Tell whether held-out losses are below others by some standard errors, and by more than a trifle."""
        weight = self.held_out.weight
        gain = average(others - losses, weight)
        error = ((others - losses - gain) * weight).square().sum().sqrt() / weight.sum()
        return self.workers.agree(lambda: bool(gain > max(errors * error, 0.002 * average(others, weight))))

    def solve(self, recipe: Recipe, rows: Rows) -> Network:
        """Fit a ridge-penalized linear model to its optimum."""
        network = self.build(recipe)
        prepared = network.prepare(rows.inputs)
        matrix = torch.zeros(prepared.shape[1], self.outputs, requires_grad=True)
        start = constant_output(rows.label, rows.weight, self.outputs)
        bias = start.clone().requires_grad_()
        # Stepping in whitened coordinates makes L-BFGS converge in a few dozen steps, however correlated the inputs.
        precondition = _inverse_root(prepared, recipe.ridge)

        def objective() -> Tensor:
            weights = precondition(matrix)
            prior = recipe.ridge * weights.square().sum() + 0.01 * (bias - start).square().sum()
            return average(row_losses(prepared @ weights + bias, rows.label), rows.weight) + prior / (2 * len(rows))

        minimize(objective, [matrix, bias])
        with torch.no_grad():
            network.set_linear(precondition(matrix), bias)
        return network.eval()

    def _best_ridge(self, recipe: Recipe) -> Trial:
        alone = replace(self, workers=Workers(self.workers.device))
        best, least = None, None
        for ridge in RIDGES:
            network = alone.solve(replace(recipe, ridge=ridge), self.training)
            losses = row_losses(_outputs(network, self.held_out.inputs)[0], self.held_out.label)
            if least is not None and not alone.clearly_below(losses, least, 1.0):
                break
            best, least = (replace(recipe, ridge=ridge), network), losses
        assert best is not None
        return alone.judge(*best, calibrate=False)


def _widened(removal: Removal, places: Tensor, span: slice) -> Removal:
    """Extend a removal from some places of the input matrix to its whole block."""
    mask = removal.mask.new_ones(span.stop - span.start).index_copy_(0, places - span.start, removal.mask)
    reads, writes = (
        part.new_zeros(len(mask), part.shape[1]).index_copy_(0, places - span.start, part)
        for part in (removal.reads, removal.writes.T)
    )
    return replace(removal, mask=mask, reads=reads, writes=writes.T)


def _inverse_root(inputs: Tensor, ridge: float) -> Callable[[Tensor], Tensor]:
    if inputs.shape[1] > MAX_WIDTH:
        return lambda matrix: matrix
    variances, axes = torch.linalg.eigh((inputs.T @ inputs).double() / len(inputs))
    root = (axes / (variances.clamp_min(0) + 4 * ridge / len(inputs) + 1e-4).sqrt()).float()
    return lambda matrix: root @ matrix


@torch.no_grad()
def _outputs(network: Network, inputs: Tensor) -> tuple[Tensor, list[Tensor]]:
    """Return the uncalibrated output and each constraint's code, on the CPU."""
    network.eval()
    parts = [network.parts(network.prepare(part.to(network.mask.device))) for part in inputs.split(2_048)]
    codes = [torch.cat(pieces).cpu() for pieces in zip(*(codes for _, _, codes in parts), strict=True)]
    return torch.cat([output for output, _, _ in parts]).cpu(), codes
