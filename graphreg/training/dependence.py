"""How much a model's output still depends on the environment."""

from dataclasses import dataclass

import numpy as np
from torch import Tensor

from graphreg.data.weights import thinned
from graphreg.stats import Cells, shuffled_rows
from graphreg.stats.independence import ConditionalTest, Variable
from graphreg.stats.independence.variables import MAX_LEVELS
from graphreg.stats.strata import Codes
from graphreg.tuning import LEVEL

TRIFLE = 0.0005  # with enough rows any share is significant; one below this is not worth a warning
MAX_ROWS = 20_000


@dataclass(frozen=True)
class ResidualDependence:
    """The share of an output's variation that the environment explains beyond chance, within strata."""

    share: float = 0.0
    p_value: float = 1.0

    @property
    def violated(self) -> bool:
        """Whether the dependence is both significant and more than a trifle."""
        return self.p_value <= LEVEL and self.share > TRIFLE


class DependenceTest:
    """The test of conditional independence, set up once for the rows of one constraint."""

    def __init__(self, cells: Cells) -> None:
        order = shuffled_rows(len(cells.stratum))
        self._rows = order[thinned(cells.mass[order, 0])][:MAX_ROWS]  # the test knows no weights
        cells = cells.take(self._rows)
        self._test = ConditionalTest(_variable(cells.covariates, cells.stratum))
        self._environment = _variable(cells.covariates[:, :0], cells.environment)

    def __call__(self, code: Tensor) -> ResidualDependence:
        """Test `code`, of shape (rows, width)."""
        found = self._test.run(self._environment, _variable(code[self._rows]))
        return ResidualDependence(min(1.0, found.effect**2), found.p_value) if found else ResidualDependence()


def _variable(numbers: Tensor, codes: Tensor | None = None) -> Variable:
    values = numbers.double().numpy()
    values = values[:, np.ptp(values, axis=0) > 1e-6 * (1 + np.abs(values).max(axis=0))]
    discrete = np.empty((len(values), 0), dtype=np.int64) if codes is None else Codes.of(codes).values[:, None].numpy()
    standardized = (values - values.mean(axis=0)) / values.std(axis=0)
    return Variable(standardized, discrete % MAX_LEVELS, np.ones(len(values), dtype=bool))
