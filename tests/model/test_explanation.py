import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from torch import nn

import graphreg
from graphreg.cli import main
from tests.training.test_reach import drifting

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
FORMAT_1 = Path(__file__).parents[1] / "cases" / "format1"
AWKWARD = "x_<b>年\n"


def command(*arguments):
    return CliRunner().invoke(main, ["explain", *map(str, arguments)])


@pytest.fixture(scope="module")
def model(anticausal):
    table = drifting(1000, 0).assign(**{AWKWARD: np.resize(["S", "M", None, "L", "M"], 3000)})
    return graphreg.GraphRegClassifier(anticausal, model="linear").fit(table)


def test_the_column_that_plain_training_leans_on_comes_first_with_its_fate(model):
    (part,) = model.explain().to_dict()["partitions"]
    fad, core, *rest = part["columns"]
    assert (fad["name"], fad["fate"], fad["worth"], core["name"], core["fate"]) == (
        "x_fad",
        "dropped",
        0,
        "x_core",
        "kept",
    )
    assert fad["plain_worth"] > core["plain_worth"] and core["worth"] > 0.5
    assert fad["shift"] > 0.5 > 0.1 > core["shift"]
    assert {column["read_as"] for column in rest} == {"number", "category of 3, with gaps"}


def test_it_prints_a_line_for_each_column_and_names_stay_text(model):
    heading, titles, *lines = str(model.explain()).split("\n\n")[0].splitlines()
    assert heading.endswith("3 kept, 1 dropped") and len(lines) == 4
    starts = {line.replace("年", "..").index("number" if "number" in line else "category") for line in lines}
    assert starts == {titles.index("read as")}
    assert "x_&lt;b&gt;" in model.explain()._repr_html_()


def test_the_command_says_what_the_estimator_does(model, tmp_path):
    model.save(tmp_path / "model")
    assert command(tmp_path / "model").output == f"{model.explain()}\n"
    assert json.loads(command(tmp_path / "model", "--json").output) == model.explain().to_dict()


def test_an_adapted_model_says_that_the_table_is_of_its_fit(model):
    adapted = model.adapt(drifting(500, 1, [(0, -1)]).assign(**{AWKWARD: "S"}))
    assert "was adapted" in str(adapted.explain()) and "was adapted" not in str(model.explain())


def test_the_command_needs_no_encoder(anticausal, tmp_path):
    def encoder(shapes):
        return nn.Linear(3, 2)

    model = graphreg.GraphRegRegressor(anticausal, encoder=encoder, method="projection", epochs=2).fit(drifting(200, 0))
    model.save(tmp_path / "model")
    assert command(tmp_path / "model").output == f"{model.explain()}\n"
    assert "photo   array of 2 × 3  kept" in command(FORMAT_1 / "own_encoder").output


@pytest.mark.parametrize("name", ["classifier", "regressor", "users_table", "constraints_linear"])
def test_format_1_tells_what_is_read_and_that_it_has_no_figures(name, tmp_path):
    model = graphreg.load_model(FORMAT_1 / name)
    model.save(tmp_path / "again")
    assert command(FORMAT_1 / name).output == command(tmp_path / "again").output == f"{model.explain()}\n"
    assert "recorded no worth or shift" in str(model.explain())
    case = FORMAT_1 / f"{name}.json"
    rows = pd.DataFrame(json.loads(case.read_bytes())["rows"]) if case.exists() else pd.read_csv(FORMAT_1 / "rows.csv")
    kept = {column.name for part in model.explain().partitions for column in part.columns if column.fate == "kept"}
    by = {model.by} - {None}
    assert np.array_equal(model.predict(rows[list(kept | by)]), model.predict(rows))
    for column in kept:
        with pytest.raises(graphreg.DataError):
            model.predict(rows.drop(columns=column))


@pytest.mark.parametrize(
    ("manifest", "message"), [(None, "is not a model"), ("{", "is damaged"), ('{"format": 99}', "Upgrade graphreg")]
)
def test_a_bad_folder_is_named(manifest, message, tmp_path):
    folder = shutil.copytree(FORMAT_1 / "regressor", tmp_path / "model")
    (folder / "model.json").unlink()
    if manifest:
        (folder / "model.json").write_text(manifest)
    result = command(folder)
    assert result.exit_code == 2 and message in result.output


def test_an_edited_manifest_is_refused(model, tmp_path):
    model.save(tmp_path)
    manifest = tmp_path / "model.json"
    manifest.write_text(manifest.read_text(encoding="utf-8").replace('"dropped",', '"kept",'), encoding="utf-8")
    result = command(tmp_path)
    assert result.exit_code == 2 and "was changed" in result.output
