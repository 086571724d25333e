import pytest
import torch

from graphreg.encoding import Cells, Rows
from graphreg.training.dependence import Leak
from graphreg.training.selection import Figures, select

ROW = torch.arange(3_200)
HELD_OUT = Rows(ROW[:, None], ROW % 2, torch.ones(3_200), ROW, (Cells(ROW // 2 % 6, ROW % 2, ROW, 6, 2),))


def figures(loss, leak, penalized=False):
    return Figures(torch.full((3_200,), loss), loss, 0, (leak,), 0.69 - loss, False, penalized)


@pytest.mark.parametrize(("plain_share", "kept"), [(0.008, "projected"), (0.4, "penalized")])
def test_a_penalized_gain_counts_only_where_the_test_could_have_seen_a_leak(plain_share, kept):
    sound = {"projected": figures(0.61, Leak(0, 0.8)), "penalized": figures(0.54, Leak(0, 0.4), True)}
    assert select(list(sound.values()), figures(0.43, Leak(plain_share, 0.003)), HELD_OUT) is sound[kept]


def test_where_nothing_passes_a_near_constant_does_not_win():
    found = [figures(loss, Leak(share, 0.003)) for loss, share in ((0.4, 0.03), (0.45, 0.01), (0.68, 0.002))]
    assert select(found, found[0], HELD_OUT) is found[1]
