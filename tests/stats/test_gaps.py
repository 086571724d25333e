import pandas as pd
import torch

from graphreg.stats import Cells
from graphreg.stats.gaps import gaps


def cells_of(environment, stratum):
    return Cells(environment, stratum, torch.zeros(len(stratum), 0), int(environment.max()) + 1, int(stratum.max()) + 1)


def test_with_many_rows_a_ties_gap_is_the_mean_less_that_of_the_other_environments():
    generator = torch.Generator().manual_seed(0)
    environment, stratum = torch.randint(5, (60_000,), generator=generator).clamp_max(2), torch.arange(60_000) % 2
    values = torch.randn(60_000, 1, generator=generator) + (environment * (2 * stratum - 1))[:, None]
    cells, table = cells_of(environment, stratum), pd.DataFrame({"v": values[:, 0], "e": environment, "s": stratum})
    expected = [
        [own.v[own.e == e].mean() - own.v[own.e != e].mean() for _, own in table.groupby("s")] for e in range(3)
    ]
    torch.testing.assert_close(
        gaps(cells.residuals(values), cells)[..., 0].float(), torch.tensor(expected), atol=0.03, rtol=0
    )


def test_an_offset_counts_from_the_mean_and_brings_no_noise_into_the_tie():
    environment, stratum = torch.arange(6000) // 3000, torch.arange(6000) % 2
    values = torch.randn(6000, 1, generator=torch.Generator().manual_seed(0)) + environment[:, None]
    cells = cells_of(environment, stratum)
    found = gaps(cells.residuals(values), cells)[..., 0]
    assert torch.equal(found[:, 0], found[:, 1])
    torch.testing.assert_close(found[:, 0].float(), torch.tensor([-0.5, 0.5]), atol=0.04, rtol=0)


def test_noise_makes_no_gap_even_if_each_row_is_logged_ten_times():
    generator, group = torch.Generator().manual_seed(0), torch.arange(300).repeat(10)
    cells = cells_of(group % 6, group // 6 % 2)
    draws = [cells.residuals(torch.randn(300, 1, generator=generator)[group]) for _ in range(100)]
    assert sum(bool(gaps(values, cells, group).any()) for values in draws) <= 6
    assert sum(bool(gaps(values, cells).any()) for values in draws) > 90
