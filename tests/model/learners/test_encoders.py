"""Users' modules, as real ones are built."""

import numpy as np
import pytest
import torch
from torch import nn

import graphreg

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


class Unusual(nn.Module):
    def __init__(self, shapes):
        super().__init__()
        self.layer, self.notes = nn.Linear(len(shapes), 4), {"steps": 0}
        self.register_buffer("mask", torch.tensor([0, 0, 0, -torch.inf]))
        self.levels = nn.Parameter(torch.tensor([1, 2, 3, 4], dtype=torch.int8), requires_grad=False)

    def forward(self, x):
        self.notes["steps"] += self.training
        return (self.layer(x) + self.mask).softmax(1) * self.levels

    def get_extra_state(self):
        return dict(self.notes)

    def set_extra_state(self, state):
        self.notes = dict(state)


def test_masks_frozen_integers_and_extra_state_train_and_are_saved(anticausal, traces, tmp_path):
    table = traces([1, 1], rows=200)
    model = graphreg.GraphRegClassifier(anticausal, encoder=Unusual, constraint="none", learning_rate=0.05).fit(table)
    model.save(tmp_path)
    loaded = graphreg.load_model(tmp_path, encoder=Unusual)
    assert model.score(table, table.y) > 0.85
    assert np.array_equal(loaded.predict_proba(table), model.predict_proba(table))
    (module,) = (each for each in loaded._model.predictors[0].modules() if isinstance(each, Unusual))
    assert module.notes["steps"] >= 50


def test_extra_state_that_is_code_is_refused_by_name(anticausal, traces, tmp_path):
    class Odd(Unusual):
        def get_extra_state(self):
            return {**self.notes, "activation": torch.relu}

    model = graphreg.GraphRegClassifier(anticausal, encoder=Odd, constraint="none", epochs=20, learning_rate=0.05)
    with pytest.raises(graphreg.GraphregError, match="get_extra_state"):
        model.fit(traces([1, 1], rows=200)).save(tmp_path)


@pytest.mark.parametrize("distance", ["mmd", "coral"])
@pytest.mark.slow
def test_a_huge_weight_neither_collapses_an_encoder_nor_lets_it_saturate(anticausal, traces, distance):
    def encoder(shapes):
        return nn.Sequential(nn.Linear(len(shapes), 16), nn.ReLU(inplace=True), nn.Linear(16, 16), nn.ReLU())

    options = {"weight": 1e6, "distance": distance, "epochs": 100, "learning_rate": 0.005, "baseline": False}
    model = graphreg.GraphRegClassifier(anticausal, encoder=encoder, **options).fit(traces([2, 1], rows=3000))
    flipped = traces([-1.5], seed=1)
    assert model.score(flipped, flipped.y) > 0.78  # the stable trace alone gives 0.84
