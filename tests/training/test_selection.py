"""Selection is tested on made-up outputs: nothing here is trained."""

from collections import namedtuple

import numpy as np
import pytest
import torch

from graphreg.stats import Rows, Task
from graphreg.training.candidates import OutputShift
from graphreg.training.stressed_loss import StressTest, best_shares, weigh_learners

ROWS, TASK = 2_000, Task(2)
LABEL = torch.arange(ROWS) % 2
SIGN = 2.0 * LABEL[:, None] - 1
HELD_OUT = Rows(SIGN, LABEL, torch.ones(ROWS), LABEL * 0)
CORE, FAD, NOISE = torch.randn(3, ROWS, 1, generator=torch.Generator().manual_seed(0))


Candidate = namedtuple("Candidate", ["output", "shifts"])


def evidence(output, tie=0.0, spread=0.0):
    """In one of two environments, the output's tie to the label is stronger by `tie`, and its spread by `spread`."""
    sides = torch.tensor([1.0, -1.0])[:, None, None]
    part = output - torch.stack([output[::2].mean(), output[1::2].mean()])[LABEL, None]
    return Candidate(
        output, [[OutputShift(part, tie * sides * torch.tensor([[-1.0], [1.0]]), spread * sides.expand(2, 2, 1))]]
    )


def stress_test(candidates, **options):
    return StressTest(*zip(*candidates, strict=True), HELD_OUT, [LABEL], TASK, **options)


def shares(candidates, reach):
    test = stress_test(candidates, exact=reach == np.inf)
    return best_shares(test, [0] * len(candidates), reach, ROWS)


CONSTANT, INVARIANT = evidence(SIGN * 0), evidence(2 * (SIGN + CORE))


def plain(tie):
    return evidence(2 * (SIGN + CORE) + 3 * (1.5 * SIGN + FAD), tie)


def test_the_stressed_loss_is_the_formulas():
    candidate = plain(0.2)
    margin = (candidate.output * SIGN).numpy()
    expected = max(np.logaddexp(0, -(margin + side * 7 * 0.2)).mean() for side in (-1, 1))
    assert stress_test([candidate])(torch.ones(1), 7) == pytest.approx(expected, rel=1e-4)


def test_the_share_of_a_shifting_model_falls_as_the_reach_grows():
    found = [shares([CONSTANT, plain(0.5), INVARIANT], reach)[1] for reach in (0, 2, 5, 10, np.inf)]
    assert found == sorted(found, reverse=True)
    assert found[0] == 1 > found[2] > 0 == found[3]


def test_a_harmless_drift_is_kept_unless_the_constraints_are_to_be_exact():
    drifting = [CONSTANT, plain(0.001), INVARIANT]
    assert shares(drifting, 10) == shares(drifting, np.inf) == [0, 1, 0]
    assert shares([CONSTANT, evidence(INVARIANT.output, 0.2)], np.inf) == [1, 0]


def test_a_shift_in_spread_counts():
    assert shares([CONSTANT, evidence(plain(0).output, spread=0.5), INVARIANT], 10)[2] >= 0.7


def test_a_model_worse_than_the_constant_is_never_returned():
    assert shares([CONSTANT, evidence(3 * NOISE)], 0) == [1, 0]


def test_learners_are_weighed_by_their_loss_and_pulled_to_their_priors():
    outputs = [INVARIANT.output, INVARIANT.output + 0.5 * NOISE]
    assert weigh_learners(outputs, [1, 1], 0, HELD_OUT, TASK)[0] >= 0.8
    assert weigh_learners(outputs, [1, 1], 10, HELD_OUT, TASK) == [0.5, 0.5]
