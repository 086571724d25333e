"""The benchmark's peers compute what graphreg computes, so its ratios compare like with like."""

import pytest
import torch

from experiments.benchmarks import penalty_speed
from experiments.support import penalty_peers
from graphreg.penalties import mmd


def test_dowhy_does_the_same_work(batch, agree):
    pytest.importorskip("dowhy")
    features, *groups = batch(90, 4)
    agree(lambda x: mmd(x, *groups, bandwidths=2), penalty_peers.dowhy(*groups, 2.0)["rests"], features, 1e-8)


def test_geomloss_does_the_same_work_batched_or_not(batch, agree):
    pytest.importorskip("geomloss")
    features, *groups = batch(90, 4)
    forms, batched = penalty_peers.geomloss(*groups, 2.0), penalty_peers.geomloss_batched(*groups, 2.0)
    # geomloss reports half of the squared MMD.
    agree(lambda x: mmd(x, *groups, bandwidths=2) / 2, forms["rests"], features, 1e-6)
    agree(forms["pairs"], batched["pairs"], features.float(), 1e-5)


def test_contenders_take_turns():
    calls = []
    times = penalty_speed.race({name: lambda name=name: calls.append(name) for name in "ab"}, seconds=0, rounds=2)
    assert "".join(calls) == "aaabbbaaabbb"
    assert set(times) == {"a", "b"}


def test_the_floor_visits_each_pair_of_a_stratum(batch):
    features, _, label = batch(30, 4)
    points = features.detach() / 2
    expected = ((points @ points.T).exp() * (label[:, None] == label)) @ points
    floor = penalty_speed.bare_arithmetic(points, label, torch.Tensor.exp_)
    for _ in range(2):  # its memory is used again
        torch.testing.assert_close(torch.cat(floor()), expected[label.argsort(stable=True)])
