"""Second derivatives are right, or raise."""

import pytest
import torch

from graphreg import Constraint
from graphreg.penalties import InvariancePenalty, coral, mmd

MARGINAL = Constraint(("x",))


def curvature(penalty, features, environment):
    """Differentiate a loss twice. Its other term would let a penalty with a constant gradient go unnoticed."""
    leaf = features.clone().requires_grad_()
    (gradient,) = torch.autograd.grad(penalty(leaf.tanh(), environment) + leaf.square().mean(), leaf, create_graph=True)
    return torch.autograd.grad(gradient.square().sum(), leaf)[0]


@pytest.mark.parametrize(
    ("penalty", "rows", "width"),
    [
        (mmd, 40, 3),
        (mmd, 600, 1),
        (InvariancePenalty(MARGINAL), 40, 3),
        (coral, 20, 50),
        (InvariancePenalty(MARGINAL, "coral"), 20, 50),
    ],
)
def test_a_fused_gradient_refuses_a_second_derivative(batch, penalty, rows, width):
    with pytest.raises(NotImplementedError, match="no second derivative"):
        curvature(penalty, *batch(rows, width)[:2])


def test_coral_of_narrow_features_has_the_right_second_derivative(batch, formula):
    features, environment, _ = batch(300, 3)
    expected = curvature(formula.coral, features, environment)
    torch.testing.assert_close(curvature(coral, features, environment), expected, rtol=1e-9, atol=1e-14)


def test_a_graph_may_be_kept_and_created(batch):
    features, environment, _ = batch(40, 3)
    weight = torch.tensor(2.0, dtype=torch.float64, requires_grad=True)
    value = mmd(features.requires_grad_(), environment)
    (first,) = torch.autograd.grad(value, features, retain_graph=True)
    (second,) = torch.autograd.grad(weight * value, features, create_graph=True)
    torch.testing.assert_close(second, 2 * first)
    torch.testing.assert_close(torch.autograd.grad(second[0, 0], weight)[0], first[0, 0])


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
@pytest.mark.parametrize("width", [1, 3])
def test_evaluation_gives_the_same_value(batch, mode, width):
    features, environment, _ = batch(600, width)
    expected = mmd(features.requires_grad_(), environment)
    with mode():
        assert mmd(features, environment).item() == pytest.approx(expected.item(), rel=1e-12)


def test_forward_mode_raises_rather_than_giving_zero(batch):
    features, environment, _ = batch(10, 3)
    with pytest.raises(RuntimeError, match="functorch"):
        torch.func.jacfwd(mmd)(features, environment)
    with torch.autograd.forward_ad.dual_level(), pytest.raises(NotImplementedError, match="jvp"):
        mmd(torch.autograd.forward_ad.make_dual(features, features.clone()), environment)
