import pytest
import torch

from graphreg.training.dependence import Dependence
from graphreg.training.rows import Cells, Rows
from graphreg.training.search import Search
from graphreg.training.settings import Settings
from graphreg.training.trials import Bench, Recipe, Trial
from graphreg.training.workers import Workers


@pytest.fixture
def search():
    rows = torch.arange(3_200)
    held_out = Rows(rows[:, None], rows % 2, torch.ones(3_200), rows, (Cells(rows // 2 % 6, rows % 2, rows, 6, 2),))
    return Search(Bench("", None, None, held_out, held_out, 1, Settings(), Workers(torch.device("cpu")), print))


def trial(loss, dependence, schedule=None):
    return Trial(
        Recipe("mlp", (), schedule), None, torch.full((3_200,), loss), loss, 0, (dependence,), 0.69 - loss, False
    )


@pytest.mark.parametrize(("plain_share", "kept"), [(0.008, "projected"), (0.4, "penalized")])
def test_a_penalized_gain_counts_only_where_the_test_could_have_seen_a_leak(search, plain_share, kept):
    """The losses and the smaller share are those of RecFashion, whose environments differ little."""
    search.plain = [trial(0.43, Dependence(plain_share, 0.003))]
    sound = {"projected": trial(0.61, Dependence(0, 0.8)), "penalized": trial(0.54, Dependence(0, 0.4), [(0, 100)])}
    assert search._settle(list(sound.values())) is sound[kept]


def test_where_nothing_passes_a_near_constant_does_not_win(search):
    useful, less_dependent, idle = (
        trial(loss, Dependence(share, 0.003)) for loss, share in ((0.4, 0.03), (0.45, 0.01), (0.68, 0.002))
    )
    assert search._settle([useful, less_dependent, idle]) is less_dependent
