"""Rows that carry weights."""

from itertools import product

import pytest
import torch

from graphreg import Constraint, DataError, InvariancePenalty, ObjectiveError
from tests.codes import warned
from tests.penalties.coded import dependence

MARGINAL, CONDITIONAL = Constraint(("x",)), Constraint(("x",), ("y",))
either_distance = pytest.mark.parametrize("distance", ["mmd", "coral"])


def transcription(x, e, y, w, distance):
    """Each quadruple of two rows of a group and two of its rest counts by the product of their weights."""
    width = x.shape[1]
    x = x - w @ x / w.sum()
    x = x / (w @ x.square() / w.sum()).sqrt()
    total = evidence = 0
    for label, name in product(y.unique(), e.unique()):
        a, b = (y == label) & (e == name) & (w > 0), (y == label) & (e != name) & (w > 0)
        if min(a.sum(), b.sum()) < 2:
            continue
        if distance == "mmd":
            squares = (x[:, None] - x).square().sum(2)
            k = sum(torch.exp(-squares / (2 * unit**2 * width)) for unit in (0.5, 1, 2)) / 3
        else:
            z = x - w[a | b] @ x[a | b] / w[a | b].sum()
            k = z @ z.T / width + (z @ z.T / width) ** 2
        own, rest = (torch.outer(w * side, w * side).fill_diagonal_(0) for side in (a, b))
        own, rest = own / own.sum(), rest / rest.sum()
        term = (own * k).sum() + (rest * k).sum() - 2 * torch.einsum("ij,jk,kl->", own, k, rest)
        others = w[b].sum() / w[a | b].sum()
        total, evidence = total + 2 * w[a].sum() * others**2 * term, evidence + w[a].sum() * others
    return total / evidence


@either_distance
@pytest.mark.parametrize("shape", [(60, 3, 3, 2), (500, 1, 3, 2), (400, 12, 2, 1), (60, 40, 12, 2)])
def test_it_is_the_weighted_mean_over_quadruples(batch, agree, distance, shape):
    features, e, y = batch(*shape)
    w = features[:, 0].exp() * (torch.arange(len(e)) % 7 > 0)

    def expected(x):
        return transcription(x, e, y, w, distance)

    agree(lambda x: InvariancePenalty(CONDITIONAL, distance)(x, e, y, weight=1e6 * w.numpy()), expected, features)
    agree(
        lambda x: dependence(x, e, y, environments=50, strata_count=3, distance=distance, weight=w), expected, features
    )


@either_distance
def test_equal_weights_change_nothing(batch, agree, distance):
    features, e, y = batch(300, 2)
    penalty = InvariancePenalty(CONDITIONAL, distance)
    agree(lambda x: penalty(x, e, y, weight=[3] * 300), lambda x: penalty(x, e, y), features)


@either_distance
def test_inverse_chances_undo_a_selection_even_in_small_batches(distance):
    torch.manual_seed(0)
    penalty, weighed, raw = InvariancePenalty(MARGINAL, distance, standardize=False), [], []
    for _ in range(400):
        x, e = torch.randn(160), torch.arange(160) % 2
        chance = 0.15 + 0.8 * torch.sigmoid(3 * (2 * e - 1) * x)
        logged = torch.rand(160) < chance
        weighed.append(penalty(x[logged], e[logged], weight=1 / chance[logged]))
        raw.append(penalty(x[logged], e[logged]))
    weighed = torch.stack(weighed)
    assert weighed.mean().abs() < 3 * weighed.std() / 20 < torch.stack(raw).mean() / 10


@either_distance
@pytest.mark.parametrize("weight", [[0.0] * 8, [1e30, 1, 1, 1, 1, 1, 1, 1]])
def test_weights_that_leave_nothing_to_compare_give_zero(distance, weight):
    x = torch.arange(8.0).requires_grad_()
    with warned("penalty-idle"):
        value = InvariancePenalty(MARGINAL, distance)(x, [0, 1] * 4, weight=weight)
    assert value == 0 and not torch.autograd.grad(value, x)[0].any()


@either_distance
@pytest.mark.parametrize("width", [1, 12])
def test_a_device_is_never_read(distance, width):
    x, e, w = (torch.empty(shape, device="meta") for shape in ((300, width), (300,), (300,)))
    assert InvariancePenalty(MARGINAL, distance)(x, e, weight=w).is_meta


@pytest.mark.parametrize(
    ("weight", "message"),
    [
        ([1, -2, 1, 1], "holds -2"),
        ([1, 1], "has the shape"),
        (list("abcd"), "one number"),
        ([torch.nan] * 4, "missing"),
    ],
)
def test_bad_weights_are_refused(weight, message):
    with pytest.raises(DataError, match=f"weight .*{message}|weight {message}"):
        InvariancePenalty(MARGINAL)(torch.arange(4.0), [0, 0, 1, 1], weight=weight)


def test_the_papers_penalty_takes_no_weights():
    with pytest.raises(ObjectiveError, match="no weights"):
        InvariancePenalty(MARGINAL, plain=True)(torch.arange(4.0), [0, 0, 1, 1], weight=[1] * 4)
