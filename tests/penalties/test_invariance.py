"""The safe defaults of `InvariancePenalty`, and how it is called."""

import copy
import warnings

import pytest
import torch
from torch import nn

import graphreg
from graphreg import Constraint, ObjectiveError
from graphreg.penalties import InvariancePenalty, coral, mmd
from tests.codes import warned
from tests.penalties.coded import dependence

MARGINAL, CONDITIONAL = Constraint(("x",)), Constraint(("x",), ("y",))
either_distance = pytest.mark.parametrize("distance", ["mmd", "coral"])


def objective(text):
    return graphreg.derive(graphreg.parse_graph(text))


@pytest.fixture(autouse=True)
def seeded_and_quiet():
    torch.manual_seed(0)
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        yield


@either_distance
@pytest.mark.parametrize("shape", [(60, 3, 3, 2), (900, 1, 4, 2), (500, 12, 2, 1), (60, 40, 12, 2)])
def test_it_is_the_documented_average(batch, formula, agree, distance, shape):
    features, e, y = batch(*shape)

    def expected(x):
        return formula.penalty(x, e, y, distance=distance)

    agree(lambda x: InvariancePenalty(CONDITIONAL, distance)(x, environment=e, label=y), expected, features)
    agree(lambda x: dependence(x, e, y, environments=50, strata_count=3, distance=distance), expected, features)


@pytest.mark.parametrize(("distance", "paper"), [("mmd", mmd), ("coral", coral)])
def test_the_papers_penalty_is_an_option(batch, agree, distance, paper):
    features, e, y = batch(40, 3, 9)
    penalty = InvariancePenalty(CONDITIONAL, distance, plain=True, standardize=False)
    agree(lambda x: penalty(x, e, y), lambda x: paper(x, e, y), features)


def test_with_two_environments_it_is_their_squared_mmd(batch):
    features, e, _ = batch(200, 2, 5)
    penalty = InvariancePenalty(MARGINAL, bandwidths=0.8, standardize=False)
    torch.testing.assert_close(penalty(features, e == 0), mmd(features, e == 0, bandwidths=0.8, unbiased=True) / 2)


@either_distance
class TestSafeDefaults:
    def test_shrinking_a_column_gains_nothing(self, batch, distance):
        features, e, y = batch(300, 2)
        penalty = InvariancePenalty(CONDITIONAL, distance)
        scale = torch.tensor([1e-4, 50.0], dtype=torch.float64, requires_grad=True)
        value = penalty(features * scale + 3, e, y)
        value.backward()
        torch.testing.assert_close(value, penalty(features, e, y))
        assert (scale.grad * scale).abs().max() < 1e-7

    @pytest.mark.parametrize("width", [1, 3])
    def test_a_constant_gives_zero_and_no_gradient(self, batch, distance, width):
        features = torch.full((900, width), 0.1, requires_grad=True)
        value = InvariancePenalty(CONDITIONAL, distance)(features, *batch(900, 1)[1:])
        value.backward()
        assert abs(value) < 1e-6
        assert not features.grad.any()

    def test_small_batches_of_one_distribution_average_zero(self, distance):
        penalty, e = InvariancePenalty(MARGINAL, distance), torch.arange(16) % 2
        values = torch.stack([penalty(torch.randn(16, 2), e) for _ in range(400)])
        assert values.mean().abs() < 3 * values.std() / 20

    @pytest.mark.parametrize("change", [lambda z, e: z + e, lambda z, e: z * (1 + e)], ids=["mean", "spread"])
    def test_it_sees_a_change_in_a_logit(self, distance, change):
        noise, e = torch.randn(4096), torch.arange(4096) % 2
        penalty = InvariancePenalty(MARGINAL, distance)
        assert penalty(change(noise, e), e) > 0.03 > 10 * penalty(noise, e).abs()

    @pytest.mark.parametrize(("environments", "positives"), [(2, 0.02), (24, 0.5), (300, 0.5), (300, 0.02)])
    def test_one_weight_means_the_same_everywhere(self, distance, environments, positives):
        def values(environments, positives):
            e, y = torch.randint(environments, (8192,)), torch.rand(8192) < positives
            noise, penalty = torch.randn(8192), InvariancePenalty(CONDITIONAL, distance)
            return penalty(noise + e % 2, e, y), penalty(noise, e, y)

        reference, (shifted, invariant) = values(2, 0.5)[0], values(environments, positives)
        # Among many environments, half of the pairs are alike.
        assert 0.35 * reference < shifted < 1.25 * reference
        assert invariant.abs() < shifted / 5

    def test_bandwidths_and_scale_suit_the_width(self, distance):
        e, penalty = torch.arange(1024) % 2, InvariancePenalty(MARGINAL, distance)
        narrow, wide = (penalty(torch.randn(1024, width) + e[:, None], e) for width in (1, 256))
        assert 0.5 < wide / narrow < 3

    def test_training_drops_the_spurious_feature(self, distance):
        e, y = torch.arange(1024) % 2, torch.randint(2, (1024,)).float()
        agrees = torch.rand(1024) < torch.tensor([0.95, 0.75])[e]
        x = torch.stack([2 * y - 1 + torch.randn(1024), (2 * y - 1) * (2 * agrees - 1)], 1)
        penalty = InvariancePenalty(objective("edges: [e -> x, y -> x, e <-> y]"), distance)

        def reliance(weight):
            slopes = torch.full((2,), 0.1, requires_grad=True)
            optimizer = torch.optim.Adam([slopes], lr=0.05)
            for _ in range(80):
                optimizer.zero_grad()
                risk = nn.functional.binary_cross_entropy_with_logits(x @ slopes, y)
                (risk + weight * penalty(x @ slopes, environment=e, label=y)).backward()
                optimizer.step()
            return (slopes[1] / slopes[0]).abs()

        assert reliance(0) > 0.7 > 0.25 > reliance(100)


class TestStrata:
    @pytest.mark.parametrize("recode", [lambda y: y, lambda y: (100 * y).round(), lambda y: y.clamp_min(0).tolist()])
    def test_a_continuous_label_is_cut_at_its_quantiles(self, recode):
        e = torch.arange(4096) % 2
        y = torch.randn(4096) + e
        invariant = y.clamp_min(0) + torch.randn(4096) / 2
        penalty = InvariancePenalty(CONDITIONAL)
        assert InvariancePenalty(MARGINAL)(invariant, e) > 0.04
        assert penalty(invariant, e, recode(y)).abs() < 0.002
        assert penalty(invariant + e, e, recode(y)) > 0.04

    @pytest.mark.parametrize(("classes", "recode"), [(2, float), (10, lambda y: y / 2), (40, float), (200, int)])
    def test_classes_are_never_merged(self, batch, classes, recode):
        features, e, y = batch(1024, 1, 2, classes)
        penalty = InvariancePenalty(CONDITIONAL)
        expected = dependence(features, e, y, environments=2, strata_count=classes)
        torch.testing.assert_close(penalty(features, e, [recode(value) for value in y.tolist()]), expected)

    def test_a_block_of_columns_and_a_label_act_together(self):
        e, y = torch.arange(8192) % 2, torch.randint(2, (8192,))
        u = torch.randn(8192, 2) + e[:, None]
        features = u.sum(1) + y + torch.randn(8192)
        penalty = InvariancePenalty(Constraint(("x",), ("bought", "u"), "bought"))
        value = penalty(features, e, given={"bought": y, "u": u, "unused": e})
        assert value == penalty(features, e, label=y, given={"u": u})
        assert value.abs() < InvariancePenalty(CONDITIONAL)(features, e, y) / 20

    def test_a_marginal_constraint_ignores_the_label(self, batch):
        features, e, y = batch(100, 2)
        penalty = InvariancePenalty(objective("edges: [e -> x, x -> y, e <-> y]"))
        assert penalty(features, e, y) == penalty(features, e)

    def test_small_groups_are_skipped_and_counted(self):
        penalty = InvariancePenalty(CONDITIONAL)
        assert penalty(torch.randn(8), environment=list("aabbcaab"), label=[0, 0, 0, 0, 0, 1, 1, 1]).isfinite()
        assert penalty.skipped == 3
        assert copy.deepcopy(penalty).skipped == 3
        assert not penalty.state_dict()

    @pytest.mark.parametrize(
        ("environment", "label", "message"),
        [([3] * 6, [0, 1] * 3, "one environment"), ([0, 1] * 3, [0, 1] * 3, "larger batches")],
    )
    def test_it_warns_when_it_can_do_nothing(self, environment, label, message):
        with warned("penalty-idle", match=f"is zero on this batch.*{message}"):
            assert InvariancePenalty(CONDITIONAL)(torch.randn(6), environment, label) == 0

    def test_it_warns_when_the_strata_are_too_fine(self):
        with warned("penalty-idle", match="coarser"):
            InvariancePenalty(CONDITIONAL)(torch.randn(512), torch.arange(512) % 2, torch.randn(512, 10))


class TestCalls:
    def test_no_constraint_gives_a_zero_that_can_be_differentiated(self):
        features = torch.randn(4, 2, requires_grad=True)
        value = InvariancePenalty(objective("edges: [e -> x, x -> y]"))(features, environment=[0, 0, 1, 1])
        value.backward()
        assert value == 0
        assert not features.grad.any()

    @pytest.mark.parametrize(
        "text",
        [
            "edges: [e -> x, y -> x]\nnodes: {x: {atomic: true}}",
            "edges: [e -> x -> y, e -> s, x -> s, y -> s]\nnodes: {s: selection}",
        ],
    )
    def test_a_refused_objective_gives_no_penalty(self, text):
        refused = objective(text)
        with pytest.raises(ObjectiveError) as caught:
            InvariancePenalty(refused)
        assert refused.explain() in str(caught.value)

    def test_several_constraints_need_a_penalty_each(self):
        mixed = objective("edges: [e -> a -> y, e -> b, y -> b, e <-> y]")
        with pytest.raises(ObjectiveError, match=r"2 constraints.*objective.constraints\[0\]"):
            InvariancePenalty(mixed)

    @pytest.mark.parametrize(
        ("arguments", "options", "message"),
        [
            ((graphreg.parse_graph("edges: [e -> x -> y]"),), {}, "not a CausalGraph. Pass graphreg.derive"),
            ((MARGINAL, "CORAL"), {}, 'Did you mean "coral"'),
            ((MARGINAL, "coral"), {"bandwidths": 1}, "takes no bandwidths"),
            ((MARGINAL,), {"bandwidths": []}, "must be positive"),
            ((MARGINAL,), {"process_group": "world"}, "torch.distributed.group.WORLD"),
        ],
    )
    def test_a_wrong_construction_says_how_to_mend_it(self, arguments, options, message):
        with pytest.raises(ObjectiveError, match=message):
            InvariancePenalty(*arguments, **options)

    @pytest.mark.parametrize(
        ("options", "message"),
        [
            ({"given": {"u": [0, 1]}}, 'no values for "y". Pass label='),
            ({"label": [0, 1], "given": {"user": [0, 1]}}, r'Pass given=\{"u": ...\}. It does not use "user"'),
            ({"label": [0, 1], "given": {"y": [0, 1], "u": [0, 1]}}, "passed twice"),
            ({"given": [0, 1]}, "must map node names to values"),
            ({"label": [0, 1], "given": {"u": [0]}}, r'given\["u"\] has the shape'),
        ],
    )
    def test_a_wrong_call_says_how_to_mend_it(self, options, message):
        with pytest.raises(graphreg.GraphregError, match=message):
            InvariancePenalty(Constraint(("x",), ("u", "y")))(torch.randn(2), [0, 1], **options)
