import json
import os
import random
import shutil
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import graphreg
from graphreg import DataError

SAVED = Path(__file__).parents[1] / "cases" / "format1"


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(SAVED / "classifier", tmp_path / "model")


@pytest.fixture(scope="module")
def rows():
    return pd.read_csv(SAVED / "rows.csv", dtype={"user": str}, keep_default_na=False, na_values=[""])


def test_models_of_format_1_still_predict_the_same(rows):
    """These folders are never regenerated: every later release must open them."""
    classifier, regressor = (graphreg.load_model(SAVED / name) for name in ("classifier", "regressor"))
    np.testing.assert_allclose(classifier.predict_proba(rows)[:, 1], rows.expected_probability, atol=1e-6)
    np.testing.assert_allclose(regressor.predict(rows), rows.expected_number, atol=1e-6)
    assert list(classifier.classes_) == ["no", "yes"]
    assert f"{classifier.summary_}\n" == (SAVED / "classifier" / "summary.txt").read_text(encoding="utf-8")


@pytest.mark.parametrize("name", ["adapted_blend", "network_regressor"])
def test_models_of_format_2_still_predict_the_same(name):
    """Nor are these. They hold trees, every kind of column, an adjustment, and a network with embeddings."""
    folder = SAVED.with_name("format2")
    model, table = graphreg.load_model(folder / name), pd.read_csv(folder / "rows.csv")
    predicted = model.predict_proba(table)[:, 1] if hasattr(model, "classes_") else model.predict(table)
    np.testing.assert_allclose(predicted, table[name], atol=1e-5)


def test_saving_over_a_model_leaves_only_the_new_one(folder, rows):
    regressor = graphreg.load_model(SAVED / "regressor")
    regressor.save(folder)
    assert len(list(folder.iterdir())) == 3
    assert np.array_equal(graphreg.load_model(folder).predict(rows), regressor.predict(rows))


@pytest.mark.parametrize("fault", [OSError(28, "No space left on device"), KeyboardInterrupt()])
@pytest.mark.parametrize("succeeding", [0, 1])
def test_a_save_that_is_cut_short_changes_nothing(folder, monkeypatch, fault, succeeding):
    before, calls = {file.name: file.read_bytes() for file in folder.iterdir()}, iter(range(10))

    def fsync(descriptor):
        if next(calls) >= succeeding:
            raise fault

    monkeypatch.setattr(os, "fsync", fsync)
    with pytest.raises(type(fault)):
        graphreg.load_model(SAVED / "regressor").save(folder)
    assert {file.name: file.read_bytes() for file in folder.iterdir()} == before


@pytest.mark.parametrize("pattern", ["model.json", "weights-*"])
@pytest.mark.parametrize("kept", [None, 0, 500])
def test_a_missing_or_truncated_file_is_named(folder, pattern, kept):
    (file,) = folder.glob(pattern)
    file.unlink() if kept is None else file.write_bytes(file.read_bytes()[:kept])
    with pytest.raises(DataError, match=file.name):
        graphreg.load_model(folder)


def test_a_newer_format_asks_for_an_upgrade(folder):
    (folder / "model.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(DataError, match=r"format 99.*Upgrade"):
        graphreg.load_model(folder)


def test_other_peoples_files_are_not_replaced(tmp_path):
    (tmp_path / "model.json").write_text("mine")
    for target in (tmp_path, tmp_path / "model.json"):
        with pytest.raises(DataError, match="Choose"):
            graphreg.load_model(SAVED / "regressor").save(target)
    assert (tmp_path / "model.json").read_text() == "mine"


def test_a_save_removes_the_scratch_files_of_a_killed_one(folder):
    for name in "model.json", "summary.txt", f"weights-{'0' * 16}.safetensors":
        (folder / f".0123abcd.{name}").touch()
    graphreg.load_model(folder).save(folder)
    assert len(list(folder.iterdir())) == 3


def test_a_new_manifest_may_be_laid_out_anew_but_not_changed(folder):
    graphreg.load_model(folder).save(folder)
    saved = json.loads((folder / "model.json").read_bytes())
    (folder / "model.json").write_text(json.dumps(saved, sort_keys=True, indent=4), newline="\r\n")
    assert list(graphreg.load_model(folder).classes_) == saved["label"]["classes"]
    saved["label"]["classes"].reverse()
    (folder / "model.json").write_text(json.dumps(saved))
    with pytest.raises(DataError, match=r"model\.json was changed"):
        graphreg.load_model(folder)


def number_of(saved):
    return next(each for each in saved["predictors"][0]["encoding"]["columns"] if each["kind"] == "number")


@pytest.mark.parametrize(
    "damage",
    [
        lambda saved: number_of(saved).update(mean=None),
        lambda saved: number_of(saved).update(deviation=float("nan")),
        lambda saved: saved["label"]["classes"].pop(),
        lambda saved: saved["partitions"].clear(),
        lambda saved: saved["partitions"][0].update(predictor=7),
        lambda saved: saved["settings"].update(colour=1),
    ],
)
def test_a_manifest_without_a_digest_is_checked_part_by_part(folder, damage):
    damage(saved := json.loads((folder / "model.json").read_bytes()))
    (folder / "model.json").write_text(json.dumps(saved))
    with pytest.raises(DataError, match="damaged"):
        graphreg.load_model(folder)


def places(node):
    for key in node if isinstance(node, dict) else range(min(len(node), 2)) if isinstance(node, list) else ():
        yield node, key
        yield from places(node[key])


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_random_damage_never_gives_a_traceback(folder, rows):
    text, generator, refused = (folder / "model.json").read_bytes(), random.Random(0), 0
    for _ in range(40):
        node, key = generator.choice(list(places(saved := json.loads(text))))
        node[key] = generator.choice([None, "a", -1, 0.5, [], {}, [None]])
        (folder / "model.json").write_text(json.dumps(saved))
        try:
            assert np.isfinite(graphreg.load_model(folder).predict_proba(rows)).all()
        except DataError:
            refused += 1
    assert 10 < refused < 40


def test_a_warning_keeps_its_code_and_can_be_filtered_by_its_category(anticausal, traces, tmp_path):
    with warnings.catch_warnings(action="error"):
        warnings.simplefilter("ignore", graphreg.ModelWarning)
        graphreg.GraphRegClassifier(anticausal, model="linear").fit(traces([1, 1])).save(tmp_path / "model")
    assert [each.code for each in graphreg.load_model(tmp_path / "model").summary_.warnings] == ["no-shift-seen"]
