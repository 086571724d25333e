import numpy as np
import pandas as pd
import pytest
import torch

import graphreg
from graphreg.settings import Settings
from graphreg.training.remedies.balance import Balance
from graphreg.training.shifts import find_shifts


def tinted(rates, rows=2500, seed=0):
    """A flag moves one direction, and flips the sign of the contrast between two halves of the other inputs."""
    generator = np.random.default_rng(seed)
    e = np.repeat(np.arange(len(rates)), rows)
    y = generator.integers(2, size=len(e))
    flag = np.where(generator.random(len(e)) < np.asarray(rates)[e], 2 * y - 1, 1 - 2 * y)
    z = generator.normal(size=(len(e), 12))
    z[:, 0] += 0.8 * (2 * y - 1)
    z[:, 1] = flag + 0.2 * z[:, 1]
    z[:, 2:7] = flag[:, None] * z[:, 7:]
    mix = np.linalg.qr(np.random.default_rng(7).normal(size=(12, 12)))[0]
    return pd.DataFrame(z @ mix).add_prefix("x_").assign(e=e, y=y, flag=flag)


def test_a_hidden_flag_is_found_exactly_and_balanced_against_the_label(encoded):
    layout, rows = encoded(table := tinted([0.85, 0.75]))
    removal = find_shifts(layout, rows, None, Settings()).strictest
    scores = removal.scores(rows.inputs)[:, 0]
    assert abs(np.corrcoef(scores, table.flag)[0, 1]) > 0.975  # its own noise allows 0.98
    balance = Balance.of(removal, layout.task, rows)
    covariance = np.cov(table.flag, table.y, aweights=balance(rows).weight.numpy())[0, 1]
    assert abs(covariance) < 0.01 < 0.25 < np.cov(table.flag, table.y)[0, 1]
    assert balance.is_traced_in(torch.tensor(table[["flag"]].to_numpy()), rows)
    assert not balance.is_traced_in(torch.randn(len(rows), 1) + rows.label[:, None], rows)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_network_does_not_read_the_flag_from_what_the_projection_leaves(anticausal):
    model = graphreg.GraphRegClassifier(anticausal, model="mlp", hidden=(32,)).fit(tinted([0.9, 0.7]))
    flipped = tinted([0.1], seed=1)
    assert "weighed the rows" in str(model.summary_)
    assert model.score(flipped, flipped.y) > 0.74  # the stable trace alone gives 0.79
    assert model.adapt(flipped).score(flipped, flipped.y) > 0.87


def test_a_transformer_says_that_it_cannot_pass_the_weights_on(anticausal):
    with pytest.raises(graphreg.ObjectiveError, match="traces"), torch.device("meta"):
        graphreg.GraphRegTransformer(anticausal).fit(tinted([0.9, 0.7]))


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_gaussian_shift_leaves_no_trace_in_a_continuous_label(anticausal, traces):
    model = graphreg.GraphRegRegressor(anticausal, model="linear").fit(traces([2, 0.5], continuous=True))
    assert "projected out" in str(model.summary_) and "weighed the rows" not in str(model.summary_)
