"""`mmd` and `coral` against the paper's formulas."""

import numpy as np
import pandas as pd
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from graphreg.errors import DataError, ObjectiveError
from graphreg.penalties import coral, mmd

# Rows, width, environments, strata: one tile, several, merged strata, too many groups to tabulate, mostly single rows,
# the linear-time route, and each route of CORAL.
SHAPES = [
    (40, 3, 3, 2),
    (700, 12, 3, 1),
    (900, 2, 2, 2),
    (600, 3, 3, 20),
    (450, 2, 140, 1),
    (50, 2, 20, 5),
    (900, 1, 4, 2),
    (30, 40, 7, 3),
]


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("options", [{}, {"bandwidths": (0.7, 2.0), "unbiased": True}])
def test_mmd_is_equation_4(batch, formula, agree, shape, options):
    features, *groups = batch(*shape)
    agree(lambda x: mmd(x, *groups, **options), lambda x: formula.mmd(x, *groups, **options), features)


@pytest.mark.parametrize("shape", SHAPES)
def test_coral_is_appendix_c(batch, formula, agree, shape):
    features, *groups = batch(*shape)
    agree(lambda x: coral(x, *groups), lambda x: formula.coral(x, *groups), features)


@pytest.mark.parametrize("distance", [mmd, coral])
class TestEitherDistance:
    def test_without_given_it_is_marginal(self, batch, formula, agree, distance):
        features, environment, _ = batch(60, 4)
        agree(
            lambda x: distance(x, environment), lambda x: getattr(formula, distance.__name__)(x, environment), features
        )

    @pytest.mark.parametrize("width", [1, 5, 200])
    def test_float32_far_from_the_origin(self, batch, agree, distance, width):
        features, *groups = batch(600, width)
        agree(lambda x: distance(x, *groups), lambda x: distance(x.double(), *groups), features.float() + 300, 2e-5)

    @pytest.mark.parametrize("environment", [[], [7], [7, 7, 7]])
    def test_nothing_to_compare_gives_zero(self, distance, environment):
        features = torch.arange(2.0 * len(environment)).view(-1, 2).requires_grad_()
        value = distance(features, environment)
        value.backward()
        assert value == 0
        assert not features.grad.any()

    @pytest.mark.parametrize(
        "recode",
        [
            lambda codes: codes + 2019,
            lambda codes: (codes - 1) * 10**15,
            lambda codes: codes.to(torch.uint8),
            lambda codes: codes.float(),
            lambda codes: codes / 7,
            lambda codes: codes[:, None],
            lambda codes: codes.tolist(),
            lambda codes: codes.numpy()[::-1].copy()[::-1],
            lambda codes: torch.stack([codes > 0, codes > 1], 1),
            lambda codes: [["nan", "None", "007"][code] for code in codes],
            lambda codes: pd.Series(codes.numpy().astype(str), dtype="category"),
            lambda codes: pd.DataFrame({"a": (codes > 0).numpy().astype(str), "b": (codes > 1).numpy() / 2}),
            lambda codes: np.datetime64("2024-01-01") + codes.numpy(),
        ],
    )
    def test_groups_may_be_any_values(self, batch, distance, recode):
        features, environment, given = batch(80, 2, 3, 3)
        expected = distance(features, environment, given)
        torch.testing.assert_close(distance(features, recode(environment), recode(given)), expected)

    def test_features_may_have_any_shape_and_type(self, batch, distance):
        features, environment, _ = batch(50, 6)
        torch.testing.assert_close(distance(features.view(50, 2, 3), environment), distance(features, environment))
        torch.testing.assert_close(
            distance(features[:, 0].numpy(), environment), distance(features[:, :1], environment)
        )
        whole = (features * 3).long()
        torch.testing.assert_close(distance(whole, environment), distance(whole.float(), environment))

    def test_inputs_are_left_alone(self, batch, distance):
        inputs = batch(50, 40)
        copies = [tensor.clone() for tensor in inputs]
        distance(*inputs)
        assert all(map(torch.equal, inputs, copies))

    @pytest.mark.parametrize("width", [1, 3])
    @pytest.mark.parametrize("value", [torch.nan, torch.inf])
    def test_an_overflow_shows_in_the_value(self, batch, distance, width, value):
        features, *groups = batch(600, width)
        features[5] = value
        assert not distance(features, *groups).isfinite()

    @pytest.mark.parametrize(
        ("arguments", "message"),
        [
            (([1.0, 2.0, 3.0], [0, 1]), r"environment has the shape \(2, 1\), but the batch has 3 rows"),
            (([1.0, 2.0], [0, 1], [0]), "given has the shape"),
            (([1.0, 2.0], 0), "environment must have one value for each row"),
            (([1.0, 2.0], [0, float("nan")]), "environment has missing"),
            (([1.0, 2.0], ["a", None]), "environment has missing"),
            (([1.0, 2.0], ["a", float("nan")]), "environment has missing"),
            (([1.0, 2.0], [0, 1], pd.array(["a", pd.NA])), "given has missing"),
            ((["a", "b"], [0, 1]), "features must hold real numbers"),
            (([[1.0], [1.0, 2.0]], [0, 1]), "features cannot be read as an array"),
            ((torch.zeros(2, 0), [0, 1]), "features has no columns"),
        ],
    )
    def test_bad_input_is_named(self, distance, arguments, message):
        with pytest.raises(DataError, match=message):
            distance(*arguments)


@pytest.mark.parametrize("bandwidths", [(), 0, (1, -1), float("nan"), "wide", None])
def test_bad_bandwidths_are_refused(bandwidths):
    with pytest.raises(ObjectiveError, match="bandwidths must be positive"):
        mmd([0.0, 1.0], [0, 1], bandwidths=bandwidths)


def test_rows_far_apart_meet_only_themselves():
    features = 1000 * torch.randn(100, 64, generator=torch.Generator().manual_seed(0))
    assert mmd(features, torch.arange(100) % 2).item() == pytest.approx(2 * (1 / 50 + 1 / 50))


def test_coral_ignores_means(batch):
    features, environment, _ = batch(100, 3, 2)
    torch.testing.assert_close(coral(features + 9 * environment[:, None], environment), coral(features, environment))


def test_memory_grows_with_the_rows_alone(batch):
    class Largest(TorchDispatchMode):
        size = 0

        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            result = function(*args, **kwargs or {})
            self.size = max(self.size, result.numel() if isinstance(result, torch.Tensor) else 0)
            return result

    features, environment, _ = batch(4096, 64)
    with Largest() as largest:
        mmd(features.float().requires_grad_(), environment).backward()
    assert features.numel() <= largest.size < 2 * features.numel()
