import json

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import graphreg
from graphreg.stats.metrics import measure

GRAPH = graphreg.parse_graph('nodes: {x: {columns: "x_*"}}\nedges: [e -> x, y -> x]')


def log(strengths, seed=0):
    generator = np.random.default_rng(seed)
    e = np.repeat(np.arange(len(strengths)), 700)
    y = generator.integers(2, size=len(e))
    x = generator.normal(size=(len(e), 2)) + (2 * y - 1)[:, None] * np.c_[np.ones(len(e)), np.array(strengths)[e]]
    return pd.DataFrame({"x_core": x[:, 0], "x_fad": x[:, 1], "e": e, "y": y})


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("weighed", [False, True])
def test_metrics_are_scikit_learns(classes, weighed):
    generator = np.random.default_rng(0)
    scores = generator.dirichlet(np.ones(classes), 20)[generator.integers(20, size=300)]
    truth = generator.integers(classes, size=300)
    weight = generator.random(300) if weighed else None
    assert measure(truth, scores, weight) == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(truth, scores.argmax(1), sample_weight=weight),
            "log_loss": metrics.log_loss(truth, scores, sample_weight=weight),
            "auc": metrics.roc_auc_score(
                truth, scores[:, 1] if classes == 2 else scores, multi_class="ovr", sample_weight=weight
            ),
        }
    )


def test_each_environment_is_scored_by_a_model_that_never_saw_it():
    table = log([3, 2, -1.5])
    told = json.loads(json.dumps(graphreg.evaluate(GRAPH, table, model="linear").to_dict()))
    last, rest = table[table.e == 2], table[table.e < 2]
    for name, options in (("graphreg", {}), ("plain", {"constraint": "none"})):
        own = graphreg.GraphRegClassifier(GRAPH, model="linear", **options).fit(rest).score(last, last.y)
        assert told["environments"]["2"][name]["accuracy"] == pytest.approx(own)
    assert told["worst"]["plain"]["accuracy"] < 0.4 < 0.8 < told["worst"]["graphreg"]["accuracy"]
    low, high = told["interval"]["graphreg"]["accuracy"]
    assert high - low == pytest.approx(2 * 1.96 * (0.84 * 0.16 / 2100) ** 0.5, rel=0.25)
    assert "beats" in told["verdict"][0]


@pytest.mark.filterwarnings("ignore:.*robustness costs much")
def test_the_adapted_contestant_is_adapted_to_each_environment_without_labels(tmp_path):
    train, test = log([3, 1]), log([-2, 2], 1).sample(frac=1, random_state=0)
    found = graphreg.evaluate(GRAPH, train, test=test, adapt=True, model="linear")
    model = graphreg.GraphRegClassifier(GRAPH, model="linear").fit(train)
    for name, rows in test.groupby("e"):
        told = found.to_dict()["environments"][str(name)]
        own = model.adapt(rows.drop(columns="y")).score(rows, rows.y)
        assert told["graphreg"]["accuracy"] + 0.05 < told["adapted"]["accuracy"] == pytest.approx(own)
    graphreg.write_report(found, tmp_path / "report.html")
    for text in (str(found), (tmp_path / "report.html").read_text(encoding="utf-8")):
        assert f"{found.by_environment[0].others['adapted']['log_loss']:.3f}" in text
        assert "Adapted to each environment" in text


def test_a_loss_is_said_in_words():
    found = graphreg.evaluate(GRAPH, log([3, 1]), test=log([2], 1).drop(columns="e"), model="linear")
    assert "graphreg loses to plain training" in str(found)


def test_a_continuous_label_is_judged_by_its_error():
    table = log([2, 1, 1.5]).assign(y=lambda rows: rows.y + np.linspace(0, 0.01, len(rows)) % 0.001)
    assert set(graphreg.evaluate(GRAPH, table, model="linear").mean["plain"]) == {"rmse", "mae", "r2"}


def test_two_environments_leave_too_few_for_a_penalty():
    with pytest.raises(graphreg.DataError, match=r"one environment.*--test"):
        graphreg.evaluate(GRAPH, log([3, 1]))


IN_TIME = GRAPH.replace(graphreg.Node("e", "environment", ordered=True))


def weeks(count):
    return log(np.linspace(3, 1, count)).assign(e=lambda rows: "week " + (rows.e + 8).astype(str))


def test_ordered_environments_are_scored_by_a_model_of_their_past(tmp_path):
    table = weeks(4)
    found = graphreg.evaluate(IN_TIME, table, model="linear")
    assert [fold.environments for fold in found.folds] == [("week 10",), ("week 11",)]
    assert str(found).startswith("Forward in time: week 10 to week 11 were predicted from earlier environments alone")
    own = graphreg.GraphRegClassifier(IN_TIME, model="linear").fit(table[:1400]).predict_proba(table[1400:2100])
    np.testing.assert_allclose(found.scores["graphreg"][:700], own, atol=1e-5)
    graphreg.write_report(found, tmp_path / "report.html")
    assert "the fit before week 10" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("count", "options", "tested"),
    [
        (3, {"constraint": "none"}, [[9], [10]]),
        (3, {}, [[10]]),
        (8, {"folds": 3}, [[10, 11], [12, 13], [14, 15]]),
        (8, {"folds": 1}, [[12, 13, 14, 15]]),
    ],
)
def test_going_forward_starts_where_there_is_enough_past(count, options, tested):
    found = graphreg.evaluate(IN_TIME, weeks(count), model="linear", method="projection", **options)
    assert [[int(name.split()[1]) for name in fold.environments] for fold in found.folds] == tested


def test_dates_go_forward_unasked_and_a_warning_names_its_fits():
    table = log([3, 2, 1, 2]).assign(e=lambda rows: pd.to_datetime(rows.e, unit="D"))
    table["x_core"] = np.random.default_rng(0).normal(size=len(table))  # so that the fits have something to warn of
    found = graphreg.evaluate(GRAPH, table, model="linear", method="projection")
    assert [row.environment for row in found.by_environment] == ["1970-01-03", "1970-01-04"]
    assert found.warnings and all(warning.startswith("from the past of 1970-01-0") for warning in found.warnings)


def test_two_ordered_environments_leave_nothing_to_test_a_constraint_on():
    with pytest.raises(graphreg.DataError, match=r"2 environments in time order.*--test"):
        graphreg.evaluate(IN_TIME, weeks(2))


def test_a_test_table_needs_no_column_of_time():
    found = graphreg.evaluate(IN_TIME, weeks(2), test=weeks(1).drop(columns="e"), model="linear")
    assert found.environment_names == ("test",)


def test_a_rare_class_is_not_judged_by_accuracy():
    table = log([2, 1, 1.5])
    found = graphreg.evaluate(GRAPH, table[(table.y == 0) | (table.index % 10 == 0)], model="linear")
    assert found.headline == "auc" and found.verdict[1].startswith("Mean auc 0.")


def test_no_group_is_on_both_sides_of_a_fold():
    """Each user always makes one choice, which only their id tells."""
    generator = np.random.default_rng(0)
    user = generator.integers(150, size=3000)
    table = pd.DataFrame({"x_user": [f"u{each}" for each in user], "e": np.arange(3000) % 3, "y": user % 2})
    options = {"model": "linear", "constraint": "none"}
    assert graphreg.evaluate(GRAPH, table, **options).mean["plain"]["accuracy"] > 0.95
    found = graphreg.evaluate(GRAPH, table, groups="x_user", **options)
    assert found.mean["plain"]["accuracy"] < 0.6
    assert f"left out {3000 - len(found.truth):,} of 3,000 test rows" in found.design
    assert len(graphreg.evaluate(GRAPH, table, test=table, groups="x_user", **options).truth) == 3000
    with pytest.raises(graphreg.DataError, match="column with more values"):
        graphreg.evaluate(GRAPH, table.assign(site="one"), groups="site", **options)


def test_logged_rows_are_weighed_to_stand_for_all():
    graph = graphreg.parse_graph(
        'nodes: {x: {columns: "x_*"}, s: {role: selection, probability: chance}}\nedges: [e -> x, y -> x, x -> s]'
    )

    def logged(rows):  # mostly the easy ones
        rows = rows.assign(chance=np.where(rows.x_core.abs() > 1, 0.9, 0.15))
        return rows[np.random.default_rng(2).random(len(rows)) < rows.chance]

    train, new = logged(log([0, 0, 0])), log([0] * 6, seed=1).drop(columns="e")
    whole, weighed, taken = (
        graphreg.evaluate(graph, train, test=test, model="linear")
        for test in (new, logged(new), logged(new).drop(columns="chance"))
    )
    truth = whole.mean["graphreg"]["accuracy"]
    assert weighed.mean["graphreg"]["accuracy"] == pytest.approx(truth, abs=0.025)
    assert taken.mean["graphreg"]["accuracy"] > truth + 0.06
    assert ["chance" in each.design for each in (whole, weighed)] == [False, True]
