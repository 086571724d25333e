import json
import os
import random
import re
import shutil
import warnings
from concurrent.futures import ThreadPoolExecutor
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


def test_two_writers_and_a_reader_always_find_a_whole_model(folder):
    models = [graphreg.load_model(SAVED / name) for name in ("classifier", "regressor")]
    with ThreadPoolExecutor(3) as pool:
        for _ in range(15):
            tasks = [*(pool.submit(model.save, folder) for model in models), pool.submit(graphreg.load_model, folder)]
            for task in tasks:
                task.result()
            assert f"{graphreg.load_model(folder).summary_}\n" == (folder / "summary.txt").read_text(encoding="utf-8")
            assert len(list(folder.iterdir())) == 3


def test_another_model_is_as_private_as_the_one_that_it_replaces(folder):
    for file in folder.iterdir():
        file.chmod(0o600)
    graphreg.load_model(SAVED / "regressor").save(folder)
    assert {file.stat().st_mode & 0o777 for file in folder.iterdir()} == {0o600}


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_model_holds_no_cell_that_prediction_does_not_look_up(tmp_path):
    def draw(rates, rows=800):
        generator, e = np.random.default_rng(len(rates)), np.repeat(np.arange(len(rates)), rows)
        y = generator.integers(2, size=len(e))
        ward = np.where(y ^ (generator.random(len(e)) > np.array(rates)[e]), "Oncology", "Maternity")
        salary = (50_000 + 9_000 * (2 * y + generator.normal(size=len(e)))).round(2)
        return pd.DataFrame(
            {"e": e, "y": y, "ward": ward, "salary": salary, "note": [f"see{at}" for at in range(len(e))]}
        )

    (table := draw([0.95, 0.7, 0.85])).to_csv(file := tmp_path / "private-name.csv", index=False)
    graph = graphreg.parse_graph("edges: [y -> salary, y -> ward, e -> ward, note -> y]")
    model = graphreg.GraphRegClassifier(graph, model="linear").fit(file)
    model.save(tmp_path / "model")
    text = "".join(each.read_text(errors="ignore") for each in (tmp_path / "model").iterdir())
    assert not re.search("(?i)oncology|maternity|see\\d|private-name", text)
    assert not any(f" {cell}," in text for cell in table.salary if cell % 100)

    # What was sealed still serves adapting, and is legible once the adapted model reads it.
    new = draw([0.1]).assign(ward=lambda rows: rows.ward.str.upper())
    graphreg.load_model(tmp_path / "model").adapt(new).save(tmp_path / "adapted")
    adapted = graphreg.load_model(tmp_path / "adapted")
    np.testing.assert_allclose(adapted.predict_proba(new), model.adapt(new).predict_proba(new))
    assert adapted.score(new, new.y) > model.score(new, new.y) + 0.03
    assert "ONCOLOGY" in next(each.values for each in adapted.signature().inputs if each.name == "ward")
