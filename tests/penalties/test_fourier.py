"""The linear-time route against the exact one."""

import pytest
import torch

from graphreg.penalties import gaussian, mmd
from graphreg.penalties.groups import Groups
from graphreg.stats.strata import Codes

DRAWS = {
    "normal": lambda z: z,
    "skewed": lambda z: z.exp(),
    "saturated": lambda z: 12 * z.sign() + z / 100,
    "outliers": lambda z: torch.cat([z.new_tensor([-40.0, 45.0, 45.5]), z[3:]]),
    "tiny": lambda z: z / 1e4,
    "offset": lambda z: z + 1000,
}


def rule_for(points, bandwidths):
    groups = Groups.of(Codes(torch.zeros(len(points), dtype=torch.int64), 1), None, points)
    return gaussian.quadrature(points, groups, bandwidths, None)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("bandwidths", [(1.0,), (0.5, 1.0, 2.0), (0.3, 8.0)])
@pytest.mark.parametrize("spread", [0.0, 1.0, 8.0, 30.0])
def test_the_kernel_is_within_tolerance_at_every_distance(dtype, bandwidths, spread):
    rule = rule_for(torch.linspace(0, spread, 4096, dtype=dtype)[:, None], bandwidths)
    gaps = torch.linspace(0, spread, 2001, dtype=torch.float64)
    ours = (gaps[:, None] * rule.frequencies.double()).cos() @ rule.masses.double()
    exact = sum(torch.exp(-((gaps / sigma) ** 2) / 2) for sigma in bandwidths)
    assert (ours - exact).abs().max() < len(bandwidths) * {torch.float32: 1e-6, torch.float64: 1e-13}[dtype]


@pytest.mark.parametrize("draw", DRAWS)
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-5), (torch.float64, 1e-11)])
def test_value_and_every_rows_gradient_match_the_exact_pass(batch, monkeypatch, draw, dtype, tolerance):
    features, environment, _ = batch(2048, 1, 4)
    features = DRAWS[draw](features[:, 0] / 2).to(dtype)[:, None]
    assert rule_for(features, (1.0,)) is not None
    ours, exact = features.clone().requires_grad_(), features.double().requires_grad_()
    value = mmd(ours, environment)
    monkeypatch.setattr(gaussian, "quadrature", lambda *_: None)
    expected = mmd(exact, environment)
    (value + expected).backward()
    assert abs(value - expected) < tolerance
    # A row's gradient is of the order of 1 / rows.
    assert (ours.grad - exact.grad).abs().max() * len(features) < 10 * tolerance


def test_the_exact_pass_takes_over_where_the_rule_would_be_long(batch, formula, agree):
    features, environment, _ = batch(400, 1)
    assert rule_for(features, (1.0,)) is not None
    assert rule_for(features[:20], (1.0,)) is None
    assert rule_for(features, (0.001,)) is None
    features[0] = 1e4
    assert rule_for(features, (1.0,)) is None
    agree(lambda x: mmd(x, environment), lambda x: formula.mmd(x, environment), features)


def test_a_long_column_is_taken_in_chunks(batch, formula, agree, monkeypatch):
    monkeypatch.setattr(gaussian, "HOST_CHUNK", 2000)
    features, *groups = batch(500, 1)
    agree(lambda x: mmd(x, *groups), lambda x: formula.mmd(x, *groups), features)
