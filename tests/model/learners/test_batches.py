import numpy as np
import pytest
import torch

from graphreg.model.learners.neural.descent import stratified_batches
from graphreg.stats import Rows, Task


@pytest.mark.parametrize("even", [False, True])
def test_batches_hold_every_group_and_their_weights_restore_the_table(even):
    environment = torch.repeat_interleave(torch.tensor([9000, 900, 100]))
    label = (torch.arange(10_000) % 10 == 0).long()
    rows = Rows(torch.zeros(10_000, 1), label, torch.ones(10_000), environment)
    kind = 3 * label + environment
    batches = stratified_batches(rows, Task(2), 1000, torch.Generator().manual_seed(0), even)
    for _ in range(12):
        indices, weights = next(batches)
        assert len(indices.unique()) == len(indices)
        shares = torch.bincount(kind[indices], weights) / weights.sum()
        np.testing.assert_allclose(shares, torch.bincount(kind) / 10_000, atol=3e-3)
