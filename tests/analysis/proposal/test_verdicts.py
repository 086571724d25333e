"""Which columns are distrusted, on tables whose truth is known."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from scipy.stats import ortho_group

from graphreg import GraphRegClassifier, derive, propose_graph


def propose(table, **options):
    return propose_graph(table, environment="e", label="y", **options)


def shifting(table, **options):
    return {name for name, found in propose(table, **options).evidence.items() if found.verdict == "shifting"}


def flag(side, rate, generator):
    return (side ^ (generator.random(len(side)) > rate)).astype(int)


def number(side, level, generator):
    return (2 * side - 1) * (0.5 + level) + generator.normal(size=len(side))


def remapped(side, level, generator):
    """Half the values keep their side, and the others get a new one in each environment, so every slope is the same."""
    place = np.unique(level, return_inverse=True)[1]
    orders = np.array([np.r_[0:10, 10 + generator.permutation(20), 30:40] for _ in range(place.max() + 1)])
    values = orders[place, 20 * flag(side, 0.9, generator) + generator.integers(20, size=len(side))]
    return [f"c{value}" for value in values]


PLANTS = {
    "flag": lambda side, level, generator: flag(side, 0.75 + 0.15 * level, generator),
    "number": number,
    "noise": lambda side, level, generator: side + (0.25 + 0.5 * level) * generator.normal(size=len(side)),
    "sign": lambda side, level, generator: flag(side, 0.1 + 0.8 * level, generator),
    "gaps": lambda side, level, generator: np.where(flag(side, 0.65 + 0.3 * level, generator), np.nan, 1.5),
    "category": remapped,
}


@pytest.mark.parametrize("task", ["binary", "classes", "number"])
@pytest.mark.parametrize("kind", PLANTS)
def test_a_moving_echo_is_distrusted_and_moving_causes_are_not(shop, kind, task):
    table, level, generator = shop(task=task)
    table["echo"] = PLANTS[kind]((table.y > 0).to_numpy(), level, generator)
    assert shifting(table) == {"echo"}


@pytest.mark.parametrize(
    "design",
    [
        {"environments": 2},
        {"environments": 200, "rows": 10_000},
        {"environments": 4, "sizes": [0.85, 0.1, 0.045, 0.005]},
        {"bias": -4.5, "rows": 10_000},
    ],
)
def test_any_design_of_environments_and_rare_positives(shop, design):
    table, level, generator = shop(**design)
    table["e"] = table.e.map("site {}".format)
    assert shifting(table.assign(echo=flag(table.y.to_numpy() > 0, 0.7 + 0.25 * level, generator))) == {"echo"}
    assert shifting(table.assign(echo=flag(table.y.to_numpy() > 0, 0.8, generator))) == set()


def test_a_time_with_a_value_for_each_row_is_pooled(shop):
    table, _, generator = shop(rows=12_000)
    table["e"] = time = generator.random(len(table))
    graph = propose(table.assign(echo=flag(table.y.to_numpy() > 0, 0.95 - 0.25 * time, generator)))
    assert graph.node("shifting").columns == ("echo",)
    assert "in 32 environments" in graph.notes[0]


def test_the_move_is_that_of_the_true_log_odds(shop):
    table, level, generator = shop(rows=40_000)
    rates = 0.7 + 0.25 * np.linspace(0, 1, 5)
    found = propose(table.assign(echo=flag(table.y.to_numpy() > 0, 0.7 + 0.25 * level, generator))).evidence["echo"]
    slopes = logit(rates)
    assert found.move == pytest.approx(slopes.std() / np.hypot(slopes.mean(), slopes.std()), abs=0.05)
    assert found.support < 0.02


def test_a_number_whose_spread_varies_neither_hides_a_move_nor_makes_one(shop):
    table, level, generator = shop(task="number")
    y, noise = table.y * (1 + level), generator.normal(size=len(table))
    assert "echo" not in shifting(table.assign(y=y, echo=y / 3 + noise))
    assert "echo" in shifting(table.assign(y=y, echo=y / 3 * (1.5 - 1.25 * level) + noise))


def test_copies_of_one_echo_do_not_vouch_for_each_other(shop):
    table, level, generator = shop()
    echo = number(table.y.to_numpy(), level, generator)
    assert shifting(table.assign(a=echo, b=echo + generator.normal(0, 0.4, len(echo)), c=echo > 0)) == {*"abc"}


def test_a_trait_that_goes_with_others_is_excused_a_moderate_move(shop):
    table, level, generator = shop()
    echo = flag(table.y.to_numpy() > 0, 0.7 + 0.15 * level, generator) + generator.normal(0, 0.2, len(table))
    assert shifting(table.assign(trait=echo)) == {"trait"}
    found = propose(table.assign(trait=echo + 0.4 * (table["size"] == "L"))).evidence["trait"]
    assert found.verdict == "steady"
    assert "but it has support" in found.reason


def test_support_excuses_less_where_no_other_tie_moves(shop):
    table, level, generator = shop(rows=20_000)
    side, large = table.y.to_numpy(), table["size"] == "L"
    table["trait"] = number(side, 0.05 + 0.7 * level, generator) + large
    assert shifting(table) == {"trait"}
    assert shifting(table.assign(other=number(side, 0.5 * level - 0.35, generator) + table.brand)) == set()


@pytest.mark.parametrize("copies", [1, 20])
def test_noise_is_no_move_even_when_rows_are_logged_many_times(shop, copies):
    alarms = 0
    for seed in range(20):
        table, _, generator = shop(rows=400, seed=seed)
        table["echo"] = number(table.y.to_numpy(), 0.2, generator)
        alarms += bool(shifting(pd.concat([table] * copies)))
    assert alarms <= 2


def rotated(strengths, generator, mix):
    y = generator.integers(2, size=(len(strengths), 2000))
    z = generator.normal(size=(*y.shape, len(mix)))
    z[..., 0] += 2 * y - 1
    z[..., 1] += (2 * y - 1) * np.array(strengths)[:, None]
    table = pd.DataFrame(z.reshape(-1, len(mix)) @ mix).add_prefix("x")
    return table.assign(e=np.repeat(range(len(y)), 2000)), y.ravel()


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_mixture_is_distrusted_whole_and_the_fit_keeps_its_steady_part():
    generator = np.random.default_rng(0)
    mix = ortho_group.rvs(8, random_state=0) * np.arange(1, 9) + 0.3
    table, y = rotated([2, 1, 1.5], generator, mix)
    graph = propose(table.assign(y=y))
    assert graph.features == ("shifting",)
    later, truth = rotated([-1.5], generator, mix)
    assert GraphRegClassifier(graph).fit(table, y).score(later, truth) > 0.8  # the steady part allows 0.84


def test_a_mixture_that_guesses_the_base_rate_gets_a_marginal_constraint():
    generator = np.random.default_rng(0)
    e, z = generator.integers(3, size=6000), generator.normal(size=(6000, 8))
    z[:, 1] += 2 * e
    table = pd.DataFrame(z @ ortho_group.rvs(8, random_state=1)).add_prefix("x").assign(e=e)
    confounded, plain = (generator.random(6000) < expit(2.5 * z[:, 0] + bias * (e - 1)) for bias in (1.5, 0))
    assert derive(propose(table.assign(y=confounded))).invariance == "marginal"
    assert shifting(table.assign(y=plain)) == set()


def test_an_array_is_judged_as_one_column(shop):
    table, level, generator = shop()
    still, moving = generator.normal(size=(2, len(table), 3, 4))
    still[:, 0, 0] += table.y
    moving[:, 1, 2] = number(table.y.to_numpy(), level, generator)
    assert shifting({**table, "still": still, "moving": moving}) == {"moving"}
