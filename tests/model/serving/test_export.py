import json
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
import torch
from click.testing import CliRunner

import graphreg
from graphreg.cli import main

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
FORMAT1 = Path(__file__).parents[2] / "cases" / "format1"


def runner(path):
    onnx.checker.check_model(path, full_check=True)
    session = onnxruntime.InferenceSession(path)
    return lambda inputs: session.run(None, inputs)[0]


def exported(model, folder):
    model.to_onnx(folder / "model.onnx")
    return runner(folder / "model.onnx")


def test_the_torch_module_agrees_with_the_model(model, new, scores):
    expected = scores(model, new)
    assert expected.std(0).min() > 0.005
    np.testing.assert_allclose(model.to_torch()(model.signature().torch_inputs(new)), expected, atol=1e-6)


@pytest.mark.parametrize("name", ["trees", "network", "adapted", "own encoder"])
def test_onnxruntime_agrees_with_the_model(fitted, name, new, scores, tmp_path):
    model = fitted(name)
    signature, run, expected = model.signature(), exported(model, tmp_path), scores(model, new)
    np.testing.assert_allclose(run(signature.onnx_inputs(new)), expected, atol=1e-6)
    np.testing.assert_allclose(run(signature.onnx_inputs(new.iloc[9].to_dict())), expected[9:10], atol=1e-6)


def test_torch_exports_the_module_with_any_number_of_rows(fitted, new, tmp_path):
    model = fitted("users")
    make, rows = model.signature().torch_inputs, torch.export.Dim("rows")
    example = make(new[:5])
    program = torch.export.export(model.to_torch(), (example,), dynamic_shapes=({name: {0: rows} for name in example},))
    torch.export.save(program, tmp_path / "model.pt2")
    module = torch.export.load(tmp_path / "model.pt2").module()
    for table in new, new[:1]:
        np.testing.assert_allclose(module(make(table)), model.predict_proba(table), atol=1e-9)


def test_a_caller_with_no_graphreg_passes_raw_columns(fitted, new, tmp_path):
    model, rows = fitted("partitions"), new[9:]
    model.save(tmp_path / "model")
    result = CliRunner().invoke(main, ["export", str(tmp_path / "model"), "-o", str(tmp_path / "m.onnx"), "--json"])
    told, run = json.loads(result.stdout), runner(tmp_path / "m.onnx")
    assert told == json.loads(onnx.load(tmp_path / "m.onnx").metadata_props[0].value)
    assert told["output"]["classes"] == ["YES", "no"]
    assert b"site-packages" not in (tmp_path / "m.onnx").read_bytes()
    raw = {
        each["name"]: rows[each["column"]].fillna("").to_numpy(object)
        if each["type"] == "string"
        else rows[each["column"]].to_numpy(each["type"])
        for each in told["inputs"]
    }
    np.testing.assert_allclose(run(raw), model.predict_proba(rows), atol=1e-9)
    assert np.isnan(run(raw | {"kind": np.full(len(rows), "nobody", object)})).all()
    assert np.isnan(run(raw | {"kind": np.full(len(rows), "idle", object)})).all()


@pytest.mark.parametrize(
    "name", ["constraints_linear", "constraints_mlp", "network_regressor", "three_classes", "users_table"]
)
def test_models_of_format_1_export(name, scores):
    model, rows = graphreg.load_model(FORMAT1 / name), json.loads((FORMAT1 / f"{name}.json").read_bytes())["rows"]
    signature, expected = model.signature(), scores(model, rows)
    np.testing.assert_allclose(model.to_torch()(signature.torch_inputs(rows)), expected, atol=1e-9)


def test_arrays_markers_taken_names_and_a_column_that_partitions_read_differently(tmp_path):
    generator = np.random.default_rng(0)
    size, image, level = generator.integers(3, size=600), generator.normal(size=(600, 2, 2)), generator.normal(size=600)
    kind = np.repeat(["a", "b"], 300)
    table = {
        "prediction": np.where(level > 1, -999, level),
        "size": np.where(kind == "a", size.astype(str), np.array(["S", "M", "L"])[size]),
        "image": image,
        "kind": kind,
        "e": generator.integers(2, size=600),
        "y": 1e6 / 3 + size + image[:, 0, 1] + level,
    }
    nodes = "nodes: {x: {columns: [prediction, size]}, r: {columns: [image]}}\n"
    edges = {"a": "edges: [x -> y, r -> y, e -> r]", "b": "edges: [x -> y, r -> y, e -> x]"}
    graphs = {name: graphreg.parse_graph(nodes + text) for name, text in edges.items()}
    options = graphreg.ReadOptions(missing="-999")
    model = graphreg.GraphRegRegressor(graphs, "kind", model="linear", read_options=options).fit(table)
    signature, run = model.signature(), exported(model, tmp_path)
    inputs = signature.onnx_inputs(table) | {"prediction_": table["prediction"]}
    assert {each.name: each.form for each in signature.inputs} == {
        "prediction_": "number",
        "size": "encoded",
        "image": "array",
        "kind": "category",
    }
    np.testing.assert_allclose(run(inputs), model.predict(table), rtol=1e-12)


def test_a_model_that_reads_nothing_still_counts_the_rows(tmp_path):
    table = pd.DataFrame({"x": 1.0, "e": np.arange(300) % 2, "y": np.arange(300) % 3 == 0})
    model = graphreg.GraphRegClassifier(graphreg.parse_graph("edges: [e -> x -> y]"), model="linear").fit(table)
    inputs = model.signature().onnx_inputs(table)
    np.testing.assert_allclose(exported(model, tmp_path)(inputs), model.predict_proba(table), atol=1e-9)


def test_export_refuses_another_suffix(tmp_path):
    result = CliRunner().invoke(main, ["export", str(FORMAT1 / "regressor"), "-o", str(tmp_path / "model.pt")])
    assert (result.exit_code, "ends in .onnx" in result.output, list(tmp_path.iterdir())) == (2, True, [])
