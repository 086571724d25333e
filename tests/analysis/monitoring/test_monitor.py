import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from click.testing import CliRunner
from scipy.stats import wasserstein_distance

import graphreg
from graphreg.cli import main
from graphreg.model.sketch import DistributionSketch

FORMAT1 = Path(__file__).parents[2] / "cases" / "format1"
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def kinds(report):
    return {change.name: (change.kind, change.matters) for change in report.changes if change.kind != "adaptable"}


def test_a_move_is_the_earth_movers_distance_in_deviations():
    before, after = np.random.default_rng(0).gamma([[2], [4]], size=(2, 20_000))
    gauge = DistributionSketch.of(before, category=False)
    move = np.abs(gauge(after).mean(0) - gauge(before).mean(0)).sum()
    assert move == pytest.approx(wasserstein_distance(before, after) / gauge.deviation, rel=0.01)


@pytest.mark.parametrize(("rows", "tables"), [(500, 7), (100_000, 1)])
def test_fresh_rows_of_a_training_environment_need_nothing(model, shop, rows, tables):
    reports = [model.monitor(shop.draw(rows, seed + 1, **each)) for each in shop.training for seed in range(tables)]
    assert {report.action for report in reports} == {"nothing"}
    assert "adapting to these rows may gain" in str(reports[0])


@pytest.mark.parametrize(
    ("name", "damage", "told"),
    [
        ("clicks", lambda rows: rows.assign(clicks=rows.clicks * 100), "about 100 times"),
        ("dwell", lambda rows: rows.assign(dwell=rows.dwell / 60), "about 0.017 times"),
        ("dwell", lambda rows: rows.assign(dwell=rows.dwell * 1.609), "about 1.6 times"),
        ("clicks", lambda rows: rows.assign(clicks=np.nan), "100% of its cells are blank"),
        ("shelf", lambda rows: rows.assign(shelf=rows.shelf.where(rows.index % 2 == 0)), "50% of its cells are blank"),
        ("clicks", lambda rows: rows.assign(clicks=0), "one value"),
        ("clicks", lambda rows: rows.assign(clicks=rows.clicks.where(rows.index % 10 > 0, -999)), "such as -999"),
        ("clicks", lambda rows: rows.drop(columns="clicks"), "missing"),
        ("shelf", lambda rows: rows.assign(shelf=rows.shelf + "_v2"), "never saw"),
        ("dwell", lambda rows: rows.assign(dwell=rows.dwell.astype(str) + " s"), "cannot be read"),
        ("clicks", lambda rows: rows.rename(columns={"clicks": "dwell", "dwell": "clicks"}), "swapped with dwell"),
        ("clicks", lambda rows: rows.rename(columns={"clicks": "shelf", "shelf": "clicks"}), "swapped with shelf"),
    ],
)
def test_a_broken_feed_is_reported(model, shop, name, damage, told):
    report = model.monitor(damage(shop.draw(500)))
    assert str(report).endswith("What to do: mend the feed")
    assert [told in change.what for change in report.changes if change.name == name] == [True]


def test_columns_that_look_alike_are_found_swapped_by_their_correlations():
    def draw(e):
        first, second, noise, chance = np.random.default_rng(e).normal(size=(4, 2000))
        return pd.DataFrame({"a": first, "b": second, "c": first + noise, "e": e, "y": first - second + chance})

    graph = graphreg.parse_graph("edges: [e -> a, a -> y, b -> y, a -> c]")
    model = graphreg.GraphRegRegressor(graph, model="linear").fit(pd.concat([draw(0), draw(1)]))
    report = model.monitor(draw(2).rename(columns={"a": "b", "b": "a"}))
    assert kinds(report) == {"a": ("broken", True), "b": ("broken", True)}


def test_a_wider_spread_about_the_same_level_is_no_change_of_units(model, shop):
    rows = shop.draw(2000)
    report = model.monitor(rows.assign(clicks=8 + (rows.clicks - 8) * 5))
    assert kinds(report)["clicks"] == ("against the graph", True)


def test_a_table_without_any_of_the_columns_is_reported(model):
    assert model.monitor(pd.DataFrame({"other": [1, 2, 3]})).action == "mend the feed"


def test_what_the_model_does_not_read_gets_a_line_and_no_action(model, shop):
    rows = shop.draw(2000)
    report = model.monitor(rows.assign(season=np.nan, badge=rows.badge + 9))
    assert kinds(report) == {"season": ("broken", False), "badge": ("withstood", False)}
    assert report.action == "nothing"


def test_a_move_that_no_base_rate_explains_contradicts_the_graph(model, shop):
    rows = shop.draw(2000)
    report = model.monitor(rows.assign(clicks=rows.clicks + 1.2))
    assert report.action == "retrain"
    assert (report.changes[0].name, report.changes[0].kind) == ("clicks", "against the graph")
    assert not {"dwell", "shelf"} & set(kinds(report))


@pytest.mark.parametrize(("change", "name"), [({"badge": -2}, "badge"), ({"rate": 0.9}, "(base rate)")])
def test_adapting_is_asked_for_until_it_is_done_and_again_after_a_flip_back(model, shop, tmp_path, change, name):
    report = model.monitor(shop.draw(2000, **change))
    assert (report.action, report.changes[0].name) == ("adapt", name)
    model.adapt(shop.draw(2000, **change)).save(tmp_path)
    adapted, later, back = graphreg.load_model(tmp_path), shop.draw(2000, 2, **change), shop.draw(2000, 3)
    assert adapted.score(later, later.y) > model.score(later, later.y) + 0.03
    assert adapted.monitor(later).action == "nothing"
    assert adapted.score(back, back.y) < adapted.adapt(back).score(back, back.y) - 0.015
    assert adapted.monitor(back).action == "adapt"


@pytest.mark.parametrize(
    ("reach", "level", "kind"),
    [(10, 1.5, "withstood"), (10, 4.5, "beyond reach"), (0, 1.5, "beyond reach"), (np.inf, 3.5, "withstood")],
)
def test_a_cause_may_move_as_far_as_the_reach(reach, level, kind):
    def draw(level, seed):
        price, noise = np.random.default_rng(seed).normal(size=(2, 2000))
        return pd.DataFrame({"price": price + level, "e": seed, "y": price + level + noise})

    model = graphreg.GraphRegRegressor(graphreg.parse_graph("edges: [e -> price, price -> y]"), reach=reach)
    report = model.fit(pd.concat([draw(-0.3, 0), draw(0.3, 1)])).monitor(draw(level, 2)[["price"]])
    assert kinds(report)["price"] == (kind, kind != "withstood")
    assert report.action == ("nothing" if kind == "withstood" else "retrain")


def test_a_flip_of_a_trace_that_the_model_reads_needs_retraining(model, shop):
    plain, flipped = graphreg.GraphRegClassifier(shop.graph, reach=0).fit(shop.train()), shop.draw(500, badge=-1.5)
    assert plain.monitor(shop.draw(500)).action == "nothing"
    assert kinds(plain.monitor(flipped))["badge"] == ("beyond reach", True)
    rows = shop.draw(500)
    assert model.monitor(rows.assign(dwell=60 - rows.dwell)).action == "retrain"


def test_a_projected_direction_may_move(anticausal, traces):
    model = graphreg.GraphRegClassifier(anticausal, reach=np.inf).fit(traces([2, 1, 0.5]))
    rows, direction = traces([1], seed=1), np.linalg.qr(np.random.default_rng(7).normal(size=(5, 5)))[0][1]
    rows.iloc[:, :5] += 3 * direction
    report = model.monitor(rows)
    assert (report.action, set(kinds(report).values())) == ("nothing", {("withstood", False)})


@pytest.mark.parametrize("label", ["number", "three"])
def test_other_labels(shop, label):
    kind = graphreg.GraphRegRegressor if label == "number" else graphreg.GraphRegClassifier
    model = kind(shop.graph, model="linear").fit(shop.train(label=label))
    rows = shop.draw(2000, label=label)
    tables = rows, shop.draw(2000, badge=-2, label=label), rows.assign(clicks=rows.clicks + 2), rows.assign(dwell=0)
    assert [model.monitor(each).action for each in tables] == ["nothing", "adapt", "retrain", "mend the feed"]


def test_each_partition_is_judged_by_its_own_model(shop):
    graphs = {"a": shop.graph, "b": graphreg.parse_graph("edges: [y -> dwell, e <-> y]")}
    train, rows = (each.assign(user=np.resize(["a", "b"], len(each))) for each in (shop.train(), shop.draw(1000)))
    model = graphreg.GraphRegClassifier(graphs, "user", model="linear").fit(train)
    assert model.monitor(rows.assign(clicks=rows.clicks.where(rows.user == "a"))).action == "nothing"
    (change,) = model.monitor(rows.assign(dwell=rows.dwell.where(rows.user == "a"))).changes
    assert (change.name, change.partition, change.matters) == ("dwell", "b", True)
    assert kinds(model.monitor(rows.assign(user="c"))) == {"user": ("broken", True)}


@pytest.mark.parametrize("encoder", [None, lambda shapes: torch.nn.Flatten()])
def test_array_columns(anticausal, traces, encoder):
    def table(rows, factor=1.0, width=6):
        return {"x_all": factor * rows.filter(like="x_").to_numpy()[:, :width].reshape(len(rows), 2, -1)}

    train, rows = traces([2, 1], 600, width=6), traces([1], 500, seed=1, width=6)
    model = graphreg.GraphRegClassifier(anticausal, encoder=encoder, learning_rate=0.05)
    model.fit(table(train) | {"e": train.e, "y": train.y})
    assert model.score(table(rows), rows.y) > 0.75
    assert model.monitor(table(rows)).action == "nothing"
    broken = table(rows, 255), table(rows, 0), table(rows, np.nan), table(rows, width=4)
    assert [model.monitor(each).action for each in broken] == ["mend the feed"] * 4


@pytest.mark.parametrize("name", ["classifier", "regressor"])
def test_a_model_of_format_1_sees_faults_and_says_what_it_cannot(name):
    model, rows = graphreg.load_model(FORMAT1 / name), pd.read_csv(FORMAT1 / "rows.csv")
    report = model.monitor(rows)
    assert report.action == "nothing"
    assert "format 1" in str(report)
    numbers = rows.select_dtypes(float)
    assert model.monitor(rows.assign(**(numbers * 100))).action == "mend the feed"


def test_one_unreadable_cell_is_found_in_a_streamed_file(model, shop, tmp_path):
    rows = shop.draw(140_000)
    rows.loc[139_999, "dwell"] = np.inf
    rows.to_parquet(tmp_path / "new.parquet")
    report = model.monitor(tmp_path / "new.parquet")
    assert (report.action, report.latest.judged) == ("mend the feed", 50_000)
    assert "row 140000" in report.changes[0].what


def test_the_command_follows_periods_in_time_order(model, shop, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model.save("model")
    months = {"Jan 2025": shop.draw(600, badge=-2), "Nov 2024": shop.draw(600), "Dec 2024": shop.draw(600)}
    months["Dec 2024"]["dwell"] = "<script>"
    pd.concat([rows.assign(month=month) for month, rows in months.items()]).to_csv("new.csv", index=False)
    months["Nov 2024"].to_csv("calm.csv", index=False)
    result = CliRunner().invoke(main, "monitor model new.csv --by month --json --report page.html")
    told = json.loads(result.stdout)
    assert (result.exit_code, told["action"]) == (1, "adapt")
    assert [each["action"] for each in told["periods"]] == ["nothing", "mend the feed", "adapt"]
    page = Path("page.html").read_text(encoding="utf-8")
    assert "&lt;script&gt;" in page
    assert "<script>" not in page
    lines = "calm.csv", "calm.csv --by week", "calm.csv --report calm.csv"
    assert [CliRunner().invoke(main, f"monitor model {line}").exit_code for line in lines] == [0, 2, 2]


def test_a_new_logging_policy_is_no_move_where_the_chances_are_known():
    generator = np.random.default_rng(0)
    graph = graphreg.parse_graph(
        "nodes: {s: {role: selection, probability: chance}}\nedges: [y -> core, y -> fad, e -> fad, core -> s]"
    )

    def rows(favoured):
        e, y = generator.integers(2, size=(2, 8000))
        table = pd.DataFrame({"e": e, "y": y, "core": generator.normal(2 * y - 1), "fad": generator.normal(y * e)})
        table["chance"] = np.where(favoured * (table.core.abs() - 1.2) >= 0, 1, 0.15)
        return table[generator.random(8000) < table.chance]

    model, new = graphreg.GraphRegClassifier(graph, model="linear").fit(rows(1)), rows(-1)
    assert model.monitor(new).changes == model.monitor(rows(0).drop(columns="chance")).changes == ()
    assert model.monitor(new.drop(columns="chance")).changes
    assert "taken as they are logged" in str(model.monitor(new.assign(chance=0)))


def test_labels_are_set_beside_trainings(model, shop):
    new = shop.draw(2000)
    usual, reversed_ = model.monitor(new), model.monitor(new.assign(y=1 - new.y))
    assert (usual.action, reversed_.action) == ("nothing", "retrain")
    assert any("log-loss" in note for note in usual.latest.notes)
    assert kinds(reversed_)["(labels)"] == ("worse", True)


def test_a_weekend_is_no_alarm_but_a_dead_clock_and_a_bad_date_are():
    def log(rows, start, days):
        generator = np.random.default_rng(rows)
        day, x = (
            pd.Timestamp(start) + pd.to_timedelta(generator.integers(days, size=rows), "D"),
            generator.normal(size=rows),
        )
        y = x + 2.5 * (day.day_of_week > 4) - 1 > generator.logistic(size=rows)
        return pd.DataFrame({"e": day.month, "day": day.strftime("%Y-%m-%d"), "x": x, "y": y})

    model = graphreg.GraphRegClassifier(graphreg.parse_graph("edges: [e -> day -> y, x -> y]"), model="linear")
    model.fit(log(5000, "2024-01-01", 180))
    assert {batch.action for batch in model.monitor(log(5000, "2024-07-01", 7), by="day").batches} == {"nothing"}
    new = log(60_000, "2024-07-01", 28)
    assert model.monitor(new[:500].assign(day="1970-01-01")).action == "mend the feed"
    new.loc[7, "day"] = "0000-00-00"
    assert model.monitor(new).action == "mend the feed"


def test_growth_and_one_new_user_are_no_alarm():
    def week(at, new):
        generator = np.random.default_rng(at)
        user = generator.integers(100, size=2000) + 100 * at * (generator.random(2000) < new)
        price, taste = generator.normal(size=2000), np.random.default_rng(0).normal(size=999)[user]
        return pd.DataFrame({"user": user, "e": at, "price": price, "y": taste - price > generator.normal(size=2000)})

    model = graphreg.GraphRegClassifier(graphreg.parse_graph("edges: [e -> price -> y, user -> y]"), model="linear")
    model.fit(pd.concat([week(at, 0.9) for at in range(5)]))
    assert model.monitor(week(5, 0.97)).action != "mend the feed"
    with warnings.catch_warnings(action="error"):
        model.predict(week(5, 1)[:200].assign(user=12345))
