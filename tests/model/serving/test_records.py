from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest

import graphreg
from graphreg.data.tables import as_table
from graphreg.model.serving.records import from_records, quick_scores


def test_records_are_predicted_as_the_rows_of_a_large_table_are(model, new, scores):
    expected, records = scores(model, new), new.to_dict("records")
    assert quick_scores(model._model, from_records(records[0]), graphreg.ReadOptions()) is not None
    assert quick_scores(model._model, new, graphreg.ReadOptions()) is None
    for _ in "first", "from memory":
        np.testing.assert_allclose(
            np.concatenate([scores(model, each) for each in records[:30]]), expected[:30], atol=1e-6
        )
    for size in 5, 20, len(new):
        np.testing.assert_allclose(scores(model, records[:size]), expected[:size], atol=1e-6)
        np.testing.assert_allclose(scores(model, new[:size]), expected[:size], atol=1e-6)


MOMENT = datetime(2024, 3, 5, 22, 30, 15, 250_000)
BLANKS = [None, np.nan, pd.NA, "", "?", -1, "-1", -1.0]
TIMES = [
    *(MOMENT, MOMENT.date(), pd.Timestamp(MOMENT, tz="Asia/Tokyo"), MOMENT.replace(tzinfo=UTC), np.datetime64(MOMENT)),
    *("2024-03-05", "2024-03-05T22:30:15.25+02:00", "2024-03-05 22:30:15Z", "2024-02-30", "2024-03-05 24:00:00"),
    *("5.3.2024", 1_709_677_815, np.int64(1_709_677_815_000), 1_709_677_815.5, "1709677815", 0, pd.NaT),
]
CELLS = {
    "user": [3, np.int64(4), 5.0, "6", " 7", "07", 999, "new", 2**62 + 1, np.uint64(2**63 + 5), 1e19],
    "unix": TIMES,
    "date": TIMES,
    "tags": [["a"], ["a", "b"], [], "a|b", "b, c", "['a' 'c']", np.array(["c"]), "new", 1],
    "title": ["red lamp", "Blue mug!", "unheard", 7],
    "size": ["S", " s ", "XL", 1, 1.0, "1", 2.5, True, "yes"],
    "price": [1, 2.5, np.float32(0.1), "3.5", "3,5", 1e300, np.inf, 2**70, "$4"],
}


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_quick_way_agrees_with_the_general_one_whatever_the_cells():
    generator, rows = np.random.default_rng(0), 400
    seconds = generator.integers(1_709_000_000, 1_711_000_000, rows)
    log = pd.DataFrame({"unix": seconds, "date": pd.to_datetime(seconds[::-1], unit="s"), "e": np.arange(rows) % 2})
    log["user"], log["price"] = generator.integers(-1, 9, rows), generator.integers(-1, 9, rows)
    for name, values in {"tags": ["a|b", "c", "b"], "title": ["red lamp", "blue mug"], "size": ["S", "1", "?"]}.items():
        log[name] = generator.choice(values, rows)
    kinds = {"user": "id", "unix": "time", "date": "time", "tags": "tags", "title": "text", "size": "category"}
    graph = graphreg.CausalGraph([("e", "x"), ("x", "y")], nodes=[graphreg.Node("x", columns=(*CELLS,))], kinds=kinds)
    marked = graphreg.ReadOptions(missing=("?", "-1"))
    estimator = graphreg.GraphRegRegressor(graph, model="linear", read_options=marked)
    model, options = estimator.fit(log, log.user + generator.normal(size=rows))._model, graphreg.ReadOptions()
    usual, quick = log.iloc[0].to_dict(), 0
    for name, cells in CELLS.items():
        cells = [*cells, *BLANKS]
        pairs = [[cells[at] for at in pair] for pair in generator.integers(len(cells), size=(15, 2))]
        for own in [[cell] for cell in cells] + pairs:
            columns = from_records([usual | {name: cell} for cell in own])
            if (found := quick_scores(model, columns, options)) is not None:
                np.testing.assert_allclose(found, model.scores(as_table(columns)), atol=1e-9, err_msg=f"{name}: {own}")
                quick += 1
    assert quick > 120


def test_a_record_is_read_as_a_file_is(fitted, new):
    model, record = fitted("trees"), new.iloc[10].to_dict()
    loose = {name.upper(): str(cell) for name, cell in record.items()}
    assert model.predict_proba(loose) == pytest.approx(model.predict_proba(record))
    gap = model.predict_proba(pd.concat([new, new[10:11].assign(age=np.nan)]))[-1]
    for blank in None, np.nan, pd.NA, "":
        assert model.predict_proba(record | {"age": blank})[0] == pytest.approx(gap)
    assert model.predict_proba([record, {k: v for k, v in record.items() if k != "age"}])[1] == pytest.approx(gap)


def test_a_bad_record_is_refused_with_its_place(fitted, new):
    model, record = fitted("trees"), new.iloc[10].to_dict()
    with pytest.raises(graphreg.DataError, match=r'position 1: the column "age" holds an infinite'):
        model.predict([record, record | {"age": np.inf}])
    with pytest.raises(graphreg.DataError, match='"old" cannot be read'):
        model.predict(record | {"age": "old"})
    with pytest.raises(graphreg.DataError, match='no column "town"'):
        model.predict({name: cell for name, cell in record.items() if name != "town"})
    with pytest.raises(graphreg.DataError, match="not the name of a graph"):
        fitted("partitions").predict(record | {"kind": "nobody"})
