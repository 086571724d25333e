import numpy as np
import pandas as pd
import torch

from graphreg.removal import Removed, find_removals


def gaps(inputs, rows):
    """The largest difference between two environments' means within a class."""
    means = pd.DataFrame(inputs.numpy()).groupby([rows.label.numpy(), rows.environment.numpy()]).mean()
    return float((means.groupby(level=0).max() - means.groupby(level=0).min()).max().max())


def test_a_rotated_shift_is_projected_out_and_the_core_survives(traces, encoded):
    layout, rows = encoded(table := traces([2, 0.5], rows=4000))
    removal, _ = find_removals(layout, rows, 0)
    assert removal.removed == (Removed(means=1),)
    assert gaps(removal(rows.inputs), rows) < 0.08 < 0.4 < gaps(rows.inputs, rows)
    design = np.c_[removal(rows.inputs), np.ones(len(rows))]
    assert np.corrcoef(design @ np.linalg.lstsq(design, table.core, rcond=1e-4)[0], table.core)[0, 1] > 0.99


def test_removing_twice_changes_nothing_more(traces, encoded):
    layout, rows = encoded(traces([2, 0.5]))
    removal, _ = find_removals(layout, rows, 0)
    torch.testing.assert_close(removal(removal(rows.inputs)), removal(rows.inputs), atol=1e-4, rtol=0)


def test_without_a_shift_the_inputs_come_out_as_they_went_in(traces, encoded):
    layout, rows = encoded(traces([1, 1]))
    assert all(torch.equal(removal(rows.inputs), rows.inputs) for removal in find_removals(layout, rows, 0))


def test_a_column_that_shifts_alone_is_dropped_and_the_others_are_untouched(traces, encoded):
    table = traces([0, 0])
    table["x_fad"] = np.random.default_rng(1).normal(size=len(table)) + table.y * (1 + 2 * table.e)
    layout, rows = encoded(table)
    removal, _ = find_removals(layout, rows, 0)
    assert removal.removed == (Removed(("x_fad",)),)
    assert torch.equal(removal(rows.inputs)[:, :-1], rows.inputs[:, :-1])
    assert len(removal(rows.inputs)[:, -1].unique()) == 1
