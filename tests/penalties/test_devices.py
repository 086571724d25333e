"""What can be shown of the accelerator's route without one, and the route itself where there is one."""

import sys

import pytest
import torch

from graphreg import Constraint
from graphreg.penalties import InvariancePenalty, coral, mmd, tiles
from tests.penalties.coded import dependence

CONDITIONAL = Constraint(("x",), ("y",))
PENALTIES = {
    "mmd": mmd,
    "coral": coral,
    "safe mmd": InvariancePenalty(CONDITIONAL),
    "safe coral": InvariancePenalty(CONDITIONAL, "coral"),
    "coded": lambda x, e, y: dependence(x, e, y, environments=3, strata_count=2),
    "years and a continuous label": lambda x, e, y: InvariancePenalty(CONDITIONAL)(x, e + 2020, y + x[:, 0].detach()),
    "a label of floats": lambda x, e, y: InvariancePenalty(CONDITIONAL)(x, e, y.float()),
}

pytestmark = [pytest.mark.parametrize("name", PENALTIES), pytest.mark.parametrize("width", [1, 20])]


@pytest.mark.parametrize("groups_on", ["meta", "cpu"])
def test_a_step_reads_no_value_from_the_device(batch, name, width, groups_on):
    # A meta tensor has no values, so `item`, `unique`, a mask as an index and every other wait for a GPU raise on it.
    features, environment, label = batch(2048, width)
    features = features.float().to("meta").requires_grad_()
    label = label.to("meta" if "continuous" in name else groups_on)
    PENALTIES[name](features, environment.to(groups_on), label).backward()
    assert features.grad.shape == features.shape


def test_the_route_that_reads_nothing_gives_the_same_numbers(batch, agree, monkeypatch, name, width):
    features, *groups = batch(1200 if width == 1 else 300, width)

    def unread(x):
        with monkeypatch.context() as patch:
            patch.setattr(tiles, "DEVICE_TILE", 128)
            for module in list(sys.modules.values()):
                if module.__name__.startswith("graphreg.penalties") and hasattr(module, "on_host"):
                    patch.setattr(module, "on_host", lambda tensor: False)
            return PENALTIES[name](x, *groups)

    agree(unread, lambda x: PENALTIES[name](x, *groups), features)


def test_autocast_leaves_the_penalty_in_float32(batch, name, width):
    features, *groups = batch(600, width)
    features = features.bfloat16().requires_grad_()
    with torch.autocast("cpu", torch.bfloat16):
        value = PENALTIES[name](features, *groups)
    expected = PENALTIES[name](features, *groups)
    assert value.dtype == torch.float32
    assert value == expected
    assert torch.equal(*torch.autograd.grad(value, features), *torch.autograd.grad(expected, features))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_gpu_agrees_and_never_waits(batch, name, width):
    inputs = batch(2048, width)
    features, environment, label = (tensor.cuda() for tensor in inputs)
    torch.cuda.set_sync_debug_mode("error")
    try:
        value = PENALTIES[name](features.requires_grad_(), environment, label)
        value.backward()
    finally:
        torch.cuda.set_sync_debug_mode("default")
    torch.testing.assert_close(value.cpu(), PENALTIES[name](*inputs))
