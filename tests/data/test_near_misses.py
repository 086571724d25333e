"""Cells that come close to training's: each is read to its meaning, or refused."""

import numpy as np
import pandas as pd
import pytest

import graphreg
from graphreg import DataError, GraphRegClassifier
from graphreg.data.encoding.kinds.category import Category
from graphreg.data.encoding.kinds.times import _placeholders
from graphreg.data.tables import as_table
from graphreg.data.tables.environments import environment_codes
from graphreg.data.tables.ids import IdIndex

ROWS = 400
MOMENTS = pd.Timestamp("2024-01-01", tz="UTC") + pd.to_timedelta(np.random.default_rng(0).random(ROWS) * 60, "D")
MOMENTS = MOMENTS.floor("s")


def fitted(x, y, kind):
    graph = graphreg.parse_graph(f"edges: [e -> x -> y]\nkinds: {{x: {kind}}}")
    return GraphRegClassifier(graph, model="linear").fit(pd.DataFrame({"x": x, "y": y, "e": np.arange(len(y)) % 2}))


def noisy(truth):
    return np.asarray(truth) ^ (np.random.default_rng(1).random(len(truth)) < 0.15)


def chances(model, x):
    return model.predict_proba(pd.DataFrame({"x": x}))[:, 1]


def test_compact_times_keep_their_zone():
    local = MOMENTS.tz_convert("America/New_York")
    model = fitted(local, noisy(local.hour < 12), "time")
    assert chances(model, MOMENTS.strftime("%Y%m%dT%H%M%SZ")) == pytest.approx(chances(model, local))
    for zone in (" America/NewYork", "+25:00"):
        with pytest.raises(DataError):
            chances(model, ["2024-02-01 10:00:00" + zone])


def test_local_clocks_that_were_all_turned_into_utc_are_refused():
    local = [at.tz_convert(("Europe/London", "Asia/Tokyo")[row % 3 > 0]) for row, at in enumerate(MOMENTS)]
    model = fitted([at.isoformat() for at in local], noisy([at.hour < 12 for at in local]), "time")
    for later in (MOMENTS, [at.isoformat() for at in MOMENTS]):
        with pytest.raises(DataError, match="Name the place"):
            chances(model, later)


def test_an_offset_that_may_be_summer_time_is_refused():
    winter = MOMENTS.tz_convert("Europe/Oslo")
    model = fitted([at.isoformat() for at in winter], noisy(winter.hour < 12), "time")
    with pytest.raises(DataError, match="Name the place"):
        chances(model, ["2024-07-01T10:00:00+02:00"])
    assert chances(model, ["2024-02-01T18:00:00+09:00"]) == chances(model, ["2024-02-01T10:00:00+01:00"])


def test_several_far_days_are_placeholders():
    days = np.array([*range(19_000, 19_100), 22_000, 47_481, 376_199])
    assert {22_000, 47_481, 376_199} <= set(_placeholders(days * 86_400.0))
    assert not set(_placeholders(days * 86_400.0)) & set(days[:100])


def test_a_sealed_f_beside_m_is_no_truth_value():
    table = as_table(pd.DataFrame({"c": ["N", "f", "M", "no"]}))
    assert Category(("F", "M"), False).sealed().watched(table, "c").tolist() == [-1, 0, 1, -1]
    assert Category(("F", "T"), False).sealed().watched(table, "c").tolist() == [0, 0, -1, 0]


@pytest.mark.parametrize("spelling", ['"rock","jazz"', "(rock, jazz)", 'c("rock", "jazz")', "rock\njazz"])
def test_tags_in_another_spelling_are_found(spelling):
    tags = np.resize(["rock|jazz", "pop|folk", "rock|pop", "jazz|folk", "folk"], ROWS)
    model = fitted(tags, noisy(["rock" in cell for cell in tags]), "tags")
    assert chances(model, [spelling]) == chances(model, ["rock|jazz"])


def test_the_fraction_of_a_percentage_above_100_is_refused():
    values = np.random.default_rng(0).integers(100, 200, ROWS)
    model = fitted([f"{value}%" for value in values], noisy(values > 150), "number")
    assert chances(model, [120]) == chances(model, ["120%"])
    for later in (pd.DataFrame({"x": [1.2]}), {"x": 1.2}):
        with pytest.raises(DataError, match="120%"):
            model.predict_proba(later)


@pytest.mark.parametrize(
    ("known", "later"),
    [([f"{n:05}" for n in range(40)] + ["7"], "2"), (["1234567890123456", "2234567890123456"], "1234567890123450")],
)
def test_a_damaged_id_is_refused(known, later):
    with pytest.raises(DataError, match="If they are one"):
        IdIndex(known, "the model").find(as_table(pd.DataFrame({"u": [later]})), "u")


@pytest.mark.parametrize("periods", [["Nov", "Dec", "Jan"], ["23-12-28", "24-01-05"], ["1.9", "1.11"]])
def test_periods_with_two_likely_orders_are_refused(periods):
    with pytest.raises(DataError, match="order in time open"):
        environment_codes(as_table(pd.DataFrame({"e": periods * 20})), ["e"], True)


def test_one_stray_label_does_not_hide_that_the_others_are_reversed():
    x = np.random.default_rng(0).normal(size=ROWS)
    model = fitted(x, (y := noisy(x > 0)).astype(int), "number")
    labels = ["unknown!", *map(str, 1 - y[1:])]
    report = model.monitor(pd.DataFrame({"x": x, "y": labels}))
    assert [change.kind for change in report.batches[0].changes] == ["worse"]


def test_a_feature_is_not_taken_for_the_users_ids():
    rng = np.random.default_rng(0)
    log = pd.DataFrame(
        {"city_id": rng.integers(3, size=ROWS), "price": rng.normal(size=ROWS), "e": np.arange(ROWS) % 2}
    )
    log["y"] = log.price + rng.normal(size=ROWS) < 0
    model = GraphRegClassifier(graphreg.parse_graph("edges: [e -> price -> y, city_id -> y]"), model="linear").fit(log)
    items = pd.DataFrame({"item": ["a", "b"], "price": [0, 1]})
    with pytest.raises(DataError, match="--user"):
        model.recommend(pd.DataFrame({"city_id": [2, 0, 0]}), items, k=1)
    users = pd.DataFrame({"city_id": [2, 0, 0], "user": ["u", "v", "w"]})
    assert model.recommend(users, items, k=1)["user"].tolist() == ["u", "v", "w"]


def test_subtotals_inside_a_file_are_refused(tmp_path):
    (path := tmp_path / "rows.csv").write_text("name,x\na,1\nb,2\nSubtotal,3\nc,4\n")
    with pytest.raises(DataError, match=r"rows.csv:4: this row says"):
        as_table(path)
