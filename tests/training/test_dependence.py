import pandas as pd
import torch

from graphreg.stats import Cells
from graphreg.training.dependence import DependenceTest


def test_the_dependence_test_holds_its_level_and_sees_a_change_of_spread():
    generator = torch.Generator().manual_seed(0)
    stratum = torch.arange(600) % 2
    environment = (torch.rand(600, generator=generator) < 0.3 + 0.4 * stratum).long()
    cells = Cells(environment, stratum, torch.zeros(600, 0), 2, 2)
    draws = [torch.randn(600, 1, generator=generator) + 2 * stratum[:, None] for _ in range(40)]
    p_values = pd.Series([DependenceTest(cells)(values).p_value for values in draws])
    assert (p_values <= 0.05).mean() <= 0.125
    assert p_values.mean() > 0.35
    assert DependenceTest(cells)((draws[0] - 2 * stratum[:, None]) * (1 + environment[:, None])).violated
