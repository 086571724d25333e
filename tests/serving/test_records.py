import numpy as np
import pandas as pd
import pytest

import graphreg
from graphreg.serving.records import from_records, quick_scores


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
