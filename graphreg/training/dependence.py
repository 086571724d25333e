"""How much a model's output still depends on the environment, on rows that it was not fitted to."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from graphreg.training.rows import Cells, cell_sums

LEVEL = 0.01
TRIFLE = 0.0005  # with enough rows any share is significant; one below this is not worth a warning
PERMUTATIONS = 299
MAX_ROWS = 20_000
WAVES, COMPONENTS = 96, 12


@dataclass(frozen=True)
class Dependence:
    """The outcome of a permutation test within strata.

    Attributes
    ----------
    share : float
        The part of the output's variation, in a Gaussian kernel's features, that the environment explains beyond
        chance. It is a normalized MMD², from 0 to 1.
    p_value : float
    """

    share: float
    p_value: float

    @property
    def violated(self) -> bool:
        """Whether the dependence is both significant and more than a trifle."""
        return self.p_value <= LEVEL and self.share > TRIFLE


def measure_dependence(output: Tensor, cells: Cells, seed: int) -> Dependence:
    """Test `output`, of shape (rows, width), for dependence on the environment given the strata."""
    generator = torch.Generator().manual_seed(seed)
    if len(output) > MAX_ROWS:
        rows = torch.randperm(len(output), generator=generator)[:MAX_ROWS]
        output, cells = output[rows], cells.take(rows)
    left = cells.residuals(output)
    spread = left.square().mean(0).sum().sqrt()
    if not spread > 1e-6 * (1 + output.abs().max()):
        return Dependence(0.0, 1.0)
    features = cells.residuals(_kernel_features(left / spread, generator))
    features = (features @ torch.linalg.eigh(features.T @ features).eigenvectors[:, -COMPONENTS:]).float()

    def explained(code: Tensor) -> float:
        return float(cell_sums(features, code).square().sum())

    observed = explained(cells.code)
    chance = torch.tensor([explained(code) for code in cells.shuffled(PERMUTATIONS, generator)], dtype=torch.float64)
    p_value = (1 + int((chance >= observed * (1 - 1e-5)).sum())) / (1 + PERMUTATIONS)
    room = float(features.square().sum()) - float(chance.mean())
    return Dependence(max(0.0, (observed - float(chance.mean())) / room) if room > 1e-9 else 0.0, p_value)


def _kernel_features(values: Tensor, generator: torch.Generator) -> Tensor:
    """Return random Fourier features of a mixture of Gaussian kernels, for values of unit total variance."""
    scales = torch.tensor([2.0, 1.0, 0.5], dtype=values.dtype).repeat(WAVES // 3)
    angles = values @ (torch.randn(values.shape[1], WAVES, generator=generator, dtype=values.dtype) * scales)
    return torch.cat([angles.cos(), angles.sin()], 1) / math.sqrt(WAVES)
