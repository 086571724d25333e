import numpy as np
import pandas as pd
import torch

from graphreg.model.removal import Removed
from graphreg.settings import Settings
from graphreg.training.shifts import find_shifts


def projections(layout, rows, reach=10):
    """The removal of shifting columns and means: first of those that are harmful, then of all that are not harmless."""
    return [means for means, _ in find_shifts(layout, rows, None, Settings(reach=reach)).projections.values()]


def gaps(inputs, rows):
    """The largest difference between two environments' means within a class."""
    means = pd.DataFrame(inputs.numpy()).groupby([rows.label.numpy(), rows.environment.numpy()]).mean()
    return float((means.groupby(level=0).max() - means.groupby(level=0).min()).max().max())


def test_a_rotated_shift_is_projected_out_and_the_core_survives(traces, encoded):
    layout, rows = encoded(table := traces([2, 0.5], rows=4000))
    removal = projections(layout, rows)[0]
    assert removal.removed == (Removed(means=1),)
    assert gaps(removal(rows.inputs), rows) < 0.08 < 0.4 < gaps(rows.inputs, rows)
    design = np.c_[removal(rows.inputs), np.ones(len(rows))]
    assert np.corrcoef(design @ np.linalg.lstsq(design, table.core, rcond=1e-4)[0], table.core)[0, 1] > 0.99


def test_removing_twice_changes_nothing_more(traces, encoded):
    layout, rows = encoded(traces([2, 0.5]))
    removal = projections(layout, rows)[0]
    torch.testing.assert_close(removal(removal(rows.inputs)), removal(rows.inputs), atol=1e-4, rtol=0)


def test_without_a_shift_nothing_is_removed(traces, encoded):
    layout, rows = encoded(traces([1, 1]))
    assert [removal.removed for removal in projections(layout, rows)] == [(Removed(),)] * 2


def test_a_column_that_shifts_alone_is_dropped_and_the_others_are_untouched(traces, encoded):
    table = traces([0, 0])
    table["x_fad"] = np.random.default_rng(1).normal(size=len(table)) + table.y * (1 + 2 * table.e)
    layout, rows = encoded(table)
    removal = projections(layout, rows)[0]
    assert removal.removed == (Removed(("x_fad",)),)
    assert torch.equal(removal(rows.inputs)[:, :-1], rows.inputs[:, :-1])
    assert len(removal(rows.inputs)[:, -1].unique()) == 1


def test_a_slight_drift_is_both_kept_and_removed_and_a_short_reach_ignores_it(traces, encoded):
    table = traces([0, 0], rows=40_000)
    table["x_drift"] = np.random.default_rng(1).normal(size=len(table)) + 0.07 * table.e
    table["x_fad"] = np.random.default_rng(2).normal(size=len(table)) + table.y * table.e
    assert [each.removed[0].columns for each in projections(*encoded(table))] == [("x_fad",), ("x_drift", "x_fad")]
    assert [each.removed[0].columns for each in projections(*encoded(table), 2)] == [("x_fad",)] * 2


def test_a_wide_category_whose_tie_to_the_label_moves_is_dropped(traces, encoded):
    table, generator = traces([0, 0], rows=3000), np.random.default_rng(1)
    side = table.y ^ (generator.random(len(table)) < np.where(table.e, 0.1, 0.3))
    table["x_shop"] = [f"s{at}" for at in 2 * generator.integers(300, size=len(table)) + side]
    assert projections(*encoded(table))[0].removed == (Removed(("x_shop",)),)
