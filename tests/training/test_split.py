from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.metrics import log_loss

import graphreg
from graphreg.data.identity import table_copies
from graphreg.data.schema import infer_schema
from graphreg.data.tables import as_table
from graphreg.stats import Task
from graphreg.training.split import hold_out, recency

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
STABLE = graphreg.parse_graph('nodes: {x: {columns: "x_*"}}\nedges: [e -> x -> y]')


def split(sizes, group=None, ordered=False, seed=0):
    environment = torch.repeat_interleave(torch.tensor(sizes))
    training, held_out, _ = hold_out(torch.arange(len(environment)) % 2, environment, Task(2), group, seed, ordered)
    found = SimpleNamespace(training=training, held_out=held_out)
    return found, set(environment.tolist()) - set(environment[found.training].tolist())


def test_whole_environments_are_held_out_and_the_latest_if_they_are_ordered():
    assert split([100] * 8, ordered=True)[1] == {6, 7}
    assert split([100] * 2, ordered=True)[1] == {1}
    unseen = [frozenset(split([100] * 8, seed=seed)[1]) for seed in range(5)]
    assert {len(each) for each in unseen} == {2} and len(set(unseen)) > 1


@pytest.mark.parametrize("sizes", [[500], [900, 50], [2000, 10, 10, 10]])
def test_rows_are_held_out_where_environments_are_too_few_or_too_small(sizes):
    found, unseen = split(sizes)
    assert not unseen
    assert float(found.held_out.float().mean()) == pytest.approx(0.2, abs=0.01)


@pytest.mark.parametrize("ordered", [False, True])
@pytest.mark.parametrize("sizes", [[1200], [150] * 8])
@pytest.mark.parametrize("groups", [10, 100, 600])
def test_no_group_is_on_both_sides(sizes, groups, ordered):
    group = torch.randint(groups, (1200,), generator=torch.Generator().manual_seed(0))
    found, _ = split(sizes, group, ordered)
    assert found.held_out.sum() > 50 and found.training.sum() > 200
    assert not set(group[found.training].tolist()) & set(group[found.held_out].tolist())


def test_later_environments_weigh_more_and_the_mean_weight_stays():
    environment = torch.repeat_interleave(torch.tensor([50, 200, 10, 90]))
    weight = recency(environment, 4)
    assert (weight.diff() > 0).all()
    assert float(weight[environment].mean()) == pytest.approx(1)


def noise(rows, seed):
    generator = np.random.default_rng(seed)
    table = pd.DataFrame(generator.normal(size=(rows, 8))).add_prefix("x_")
    return table.assign(y=generator.integers(2, size=rows), e=generator.integers(3, size=rows))


def test_copies_are_found_but_not_rows_that_are_alike_by_chance():
    def distinct(frame):
        table = as_table(frame.filter(like="x_"))
        return table_copies(table, infer_schema(table, table.columns), torch.tensor(frame.y.to_numpy())).bound

    assert distinct(pd.concat([noise(50, 0)] * 3)) == 50
    assert distinct(pd.concat([noise(50, 0)[["x_0", "y", "e"]]] * 3)) == 50
    flags = (noise(2000, 0)[["x_0", "x_1", "x_2"]] > 0).astype(int)
    assert distinct(flags.assign(y=flags.x_0, e=0)) == 2000


@pytest.mark.parametrize("model", ["auto", "mlp"])
@pytest.mark.slow
def test_noise_that_was_logged_ten_times_is_not_learned(model):
    """Sixty held-out rows are lucky now and then, so one table in four gets a loss near 0.76."""
    fits = [
        graphreg.GraphRegClassifier(STABLE, model=model).fit(pd.concat([noise(300, seed)] * 10)) for seed in range(3)
    ]
    losses = [log_loss(noise(2000, 9).y, fitted.predict_proba(noise(2000, 9))) for fitted in fits]
    assert max(fitted.summary_.partitions[0].score for fitted in fits) < 0.7
    assert np.median(losses) < 0.72 and max(losses) < 0.8


@pytest.mark.slow
def test_groups_keep_a_model_from_memorizing_its_users():
    generator = np.random.default_rng(0)
    table = pd.concat([noise(200, 0).assign(user=[f"u{at}" for at in range(200)])] * 10)
    table["x_0"] += generator.normal(size=len(table))
    assert graphreg.GraphRegClassifier(STABLE).fit(table.drop(columns="user")).summary_.partitions[0].score > 0.9
    named = graphreg.GraphRegClassifier(STABLE, groups="user").fit(table)
    passed = graphreg.GraphRegClassifier(STABLE).fit(table.drop(columns="user"), groups=table.user)
    assert named.summary_.partitions[0].score == passed.summary_.partitions[0].score < 0.7
    with pytest.raises(graphreg.DataError, match='Did you mean "user"'):
        graphreg.GraphRegClassifier(STABLE, groups="usr").fit(table)


@pytest.mark.parametrize("sizes", [[600, 600], [300] * 4, [1150] + [1] * 50])
def test_a_few_or_unequal_groups_are_counted_by_their_rows(sizes):
    for seed in range(5):
        found, _ = split([1200], torch.repeat_interleave(torch.tensor(sizes)), seed=seed)
        assert 50 <= found.held_out.sum() <= 600 and not (found.training & found.held_out).any()


def test_one_group_is_refused_and_an_array_of_groups_is_not_saved_as_a_column(tmp_path):
    table = noise(300, 0)
    with pytest.raises(graphreg.DataError, match="one group"):
        graphreg.GraphRegClassifier(STABLE).fit(table, groups=np.zeros(300))
    graphreg.GraphRegClassifier(STABLE, model="linear").fit(table, groups=np.arange(300) // 3).save(tmp_path / "model")
    assert graphreg.load_model(tmp_path / "model").groups is None
