import copy
import warnings

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn

from graphreg import AutoPenalty, Constraint, ObjectiveError
from graphreg.penalties.gradients import with_late_gradient
from graphreg.penalties.groups import Groups
from graphreg.penalties.restraint import FORCE, LAYERS_WEIGHT, layer_gaps, recording
from graphreg.stats.strata import Codes

GIVEN_Y = Constraint(("x",), given=("y",), label="y")


def batch(rows, seed=0):
    generator = torch.Generator().manual_seed(seed)
    e, y = (torch.randint(bound, (rows,), generator=generator) for bound in (3, 2))
    x = torch.randn(rows, 4, generator=generator, dtype=torch.float64)
    return x + y[:, None], e, y, Groups.of(Codes(e, 3), Codes(y, 2), x)


def test_the_layers_gaps_are_an_adjusted_r_squared():
    x, e, y, groups = batch(200)
    x[:, 0] += e * y
    frame = pd.DataFrame(x.numpy())
    errors = [((frame - frame.groupby(by).transform("mean")) ** 2).sum() for by in (y.numpy(), (3 * y + e).numpy())]
    expected = np.mean(1 - errors[1] / errors[0] - 4 / 198)
    assert float(layer_gaps([x], groups, None)[0]) == pytest.approx(LAYERS_WEIGHT * expected, rel=1e-3)
    assert float(layer_gaps([x / 1000 + 7], groups, None)[0]) == pytest.approx(LAYERS_WEIGHT * expected, rel=1e-3)


@pytest.mark.parametrize("weighted", [False, True])
def test_the_gradient_of_the_gaps_matches_finite_differences(weighted):
    x, e, _, groups = batch(40)
    weight = torch.linspace(0, 2, 40, dtype=torch.float64) if weighted else None
    x = (x + e[:, None]).requires_grad_()

    def gaps(*layers):
        value, gradients = layer_gaps(layers, groups, weight)
        return sum(with_late_gradient(layer, value / 2, each) for layer, each in zip(layers, gradients, strict=True))

    assert torch.autograd.gradcheck(lambda x: gaps(x, x[:, :2].relu()), x, atol=1e-4)


def test_weighted_gaps_are_zero_on_average_where_nothing_shifts():
    weight = torch.linspace(0, 1, 60, dtype=torch.float64) ** 3 * 4
    values = [float(layer_gaps([x], groups, weight)[0]) for x, *_, groups in (batch(60, seed) for seed in range(200))]
    assert abs(np.mean(values)) < 0.02  # left uncorrected, chance alone gives 0.4


def test_only_trained_layers_without_shared_weights_are_recorded_and_no_hook_is_left():
    network = nn.Sequential(nn.Conv1d(1, 2, 1), nn.Flatten(), nn.Linear(6, 5), nn.ReLU(inplace=True), nn.LayerNorm(5))
    network.insert(0, nn.Sequential(nn.Flatten(), nn.Linear(3, 3), nn.Unflatten(1, (1, 3))).requires_grad_(False))
    with recording(network) as layers:
        network(torch.randn(9, 1, 3))
    (layer,) = layers.values()
    assert layer.shape == (9, 5) and (layer < 0).any()
    assert not any(module._forward_hooks for module in network.modules())


def train(table, steps, distance="mmd", scale=1.0):
    torch.manual_seed(0)
    x, y = torch.tensor(table.filter(like="x_").to_numpy()).float(), torch.tensor(table.y.to_numpy()).float()
    network = nn.Sequential(nn.Linear(5, 16), nn.ReLU(), nn.Linear(16, 1))
    penalty, optimizer = AutoPenalty(GIVEN_Y, distance), torch.optim.Adam(network.parameters(), 0.005)
    for _ in range(steps):
        rows = torch.randperm(len(x))[:1024]
        with penalty.watch(network):
            logit = network(x[rows])[:, 0]
        risk = scale * nn.functional.binary_cross_entropy_with_logits(logit, y[rows])
        optimizer.zero_grad()
        (risk + penalty(logit, table.e.to_numpy()[rows], y[rows])).backward()
        optimizer.step()
    return network, penalty


@pytest.mark.parametrize("distance", ["mmd", "coral"])
def test_a_network_learns_the_stable_trace_with_no_weight_given(traces, distance):
    network, penalty = train(traces([2, 0.5], rows=3000), 300, distance)
    flipped = traces([-1.5], seed=1)
    with torch.inference_mode():
        logit = network(torch.tensor(flipped.filter(like="x_").to_numpy()).float())[:, 0]
        weight = penalty.weight
        assert penalty(logit, np.arange(len(logit)) % 2, flipped.y.to_numpy()).isfinite()
    assert ((logit > 0).numpy() == flipped.y).mean() > 0.78  # the stable trace alone gives 0.84
    assert penalty.met and "is met" in penalty.report() and penalty.weight == weight > 1


def test_it_says_so_when_the_loss_overpowers_it(traces):
    _, penalty = train(traces([2, 0.5]), 100, scale=1000.0)
    assert not penalty.met and "NOT met" in penalty.report()


def test_a_step_without_watching_is_refused():
    with pytest.raises(ObjectiveError, match=r"penalty\.watch"):
        AutoPenalty(GIVEN_Y)(torch.randn(8, requires_grad=True), [0, 1] * 4, [0, 0, 1, 1] * 2)


@pytest.mark.filterwarnings("ignore:The invariance penalty")
@pytest.mark.parametrize(("environments", "cause"), [(1, "no two environments"), (4, "mostly noise")])
def test_it_vouches_for_nothing_that_its_batches_cannot_show(environments, cause):
    torch.manual_seed(0)
    network, penalty = nn.Linear(3, 1), AutoPenalty(GIVEN_Y)
    for _ in range(50):
        with penalty.watch(network):
            logit = network(torch.randn(32, 3))
        penalty(logit, torch.arange(32) % environments, torch.arange(32) // 16)
    resumed = AutoPenalty(GIVEN_Y)
    resumed.load_state_dict(penalty.state_dict())
    assert not resumed.met and cause in resumed.report()


def step(penalty, network, seed, shift=0.0):
    x, e, y, _ = batch(600, seed)
    with penalty.watch(network):
        logit = network(x.float() + shift * e[:, None])
    penalty(logit, e, y)


def test_an_overflow_is_no_sign_that_the_constraint_is_met():
    network, penalty = nn.Linear(4, 1), AutoPenalty(GIVEN_Y)
    nn.init.ones_(network.weight)
    for seed in range(12):
        step(penalty, network, seed, shift=1.0)
    step(penalty, network, 12, shift=torch.nan)
    assert not penalty.met and "not finite" in penalty.report()
    step(penalty, network, 13, shift=1.0)
    assert not penalty.met and "NOT met" in penalty.report()


def test_the_pull_grows_with_the_root_of_the_groups():
    for environments, force in (2, FORCE), (3, FORCE), (12, 2 * FORCE):
        penalty, (x, _, y, _) = AutoPenalty(GIVEN_Y).eval(), batch(600)
        e = torch.arange(600) % environments
        x = (x + e[:, None]).requires_grad_()
        (gradient,) = torch.autograd.grad(penalty(x, e, y), x)
        assert float(gradient.norm()) * 600**0.5 == pytest.approx(force)


def test_a_watch_that_drops_another_is_refused():
    encoder, head, penalty = nn.Linear(4, 4), nn.Linear(4, 1), AutoPenalty(GIVEN_Y)
    with warnings.catch_warnings(action="error"):
        for _ in range(2):
            with penalty.watch(encoder):
                code = encoder(torch.randn(8, 4))
    with pytest.raises(ObjectiveError, match=r"watch\(encoder, head\)"), penalty.watch(head):
        head(code)


def test_it_can_be_copied_and_averaged_at_any_step():
    network, penalty = nn.Linear(4, 1), AutoPenalty(GIVEN_Y)
    before = penalty.state_dict()
    step(penalty, network, 0)
    with penalty.watch(network):
        network(torch.randn(8, 4))
    copied = copy.deepcopy(penalty)
    assert "not 1." in copied.report()
    assert [each.shape for each in before.values()] == [each.shape for each in copied.state_dict().values()]


@pytest.mark.parametrize(("values", "met"), [(2, True), (40, False)])
def test_an_embedding_with_more_values_than_groups_is_never_called_met(values, met):
    torch.manual_seed(0)
    network, penalty = nn.Sequential(nn.Embedding(values, 4), nn.Linear(4, 1)), AutoPenalty(GIVEN_Y)
    for _ in range(30):
        with penalty.watch(network):
            logit = network(torch.randint(values, (4096,)))
        penalty(logit, environment=torch.randint(3, (4096,)), label=torch.randint(2, (4096,)))
    assert (penalty.met, "embedding of 40" in penalty.report()) == (met, not met)
