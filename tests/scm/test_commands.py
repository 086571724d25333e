import json

import pandas as pd
import pytest
from click.testing import CliRunner

from graphreg import load_graph
from graphreg.cli import main
from graphreg.data.tables import as_table, bind


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def test_simulate_writes_the_sample_with_the_columns_that_the_graph_names(graphs, shipped, tmp_path):
    scm, table = graphs / "scms" / "fig2_user.yaml", tmp_path / "t.csv"
    assert run("simulate", scm, "--rows", 20_000, "--seed", 2, "-o", table).exit_code == 0
    rows = pd.read_csv(table)
    assert rows.equals(shipped("fig2_user").sample(20_000, seed=2))
    assert bind(load_graph(scm), as_table(rows), ["e", "x", "y"])["x"] == ("x_cloth", "x_style")


def test_simulate_intervenes(graphs, tmp_path):
    scm, table = graphs / "scms" / "fig5_believer.yaml", tmp_path / "t.parquet"
    run("simulate", scm, "--rows", 50, "--do", "x_sp=1", "--split", "test", "--hidden", "-o", table)
    assert pd.read_parquet(table)[["e", "r", "s"]].drop_duplicates().to_numpy().tolist() == [["e3", 1, 1]]


@pytest.mark.parametrize(
    ("options", "message"),
    [(["--do", "r"], "r=VALUE"), (["--do", "r=2"], "It has 0, 1"), (["--do", "s=0"], "never holds")],
)
def test_a_failed_simulation_keeps_the_old_file(graphs, tmp_path, options, message):
    (tmp_path / "t.csv").write_text("old")
    result = run("simulate", graphs / "scms" / "fig5_believer.yaml", *options, "-o", tmp_path / "t.csv")
    assert result.exit_code == 2 and message in result.stderr
    assert (tmp_path / "t.csv").read_text() == "old"


def test_verify_prints_json(graphs):
    result = run("verify", graphs / "scms" / "fig8a_skeptic.yaml", graphs / "scms" / "fig8b_believer.yaml", "--json")
    report = json.loads(result.stdout)
    assert (result.exit_code, report["method"], report["proposition_2"]["verdict"]) == (0, "exact", "holds")
    found = {name: (claim["implied"], claim["gap"] > 0.01) for name, claim in report["independences"].items()}
    assert found == {"marginal": (False, True), "conditional": (True, False)}


def test_verify_fails_for_a_wrong_graph(graphs):
    result = run("verify", graphs / "scms" / "fig5_believer.yaml", "--graph", graphs / "fig5_skeptic.dot")
    assert result.exit_code == 1 and "DENIED" in result.stdout


def test_verify_asks_for_the_roles_that_a_network_lacks(networks):
    result = run("verify", networks / "asia.bif.gz")
    assert result.exit_code == 2 and "--environment NODE" in result.stderr
    assert run("verify", networks / "asia.bif.gz", "--environment", "smoke", "--label", "lung").exit_code == 0


@pytest.mark.parametrize(("graph", "changes"), [("scms/fig5_believer.yaml", 0), (None, 0.8 / 3)])
def test_verify_takes_a_model_fitted_to_simulated_rows(graphs, tmp_path, graph, changes):
    scm, table, model = graphs / "scms" / "fig5_believer.yaml", tmp_path / "t.csv", tmp_path / "model"
    (tmp_path / "naive.yaml").write_text("edges: [e -> x_sp -> y]")
    run("simulate", scm, "--rows", 1000, "-o", table)
    believed = graphs / graph if graph else tmp_path / "naive.yaml"
    assert run("fit", believed, table, "--model", "linear", "-o", model).exit_code == 0
    report = json.loads(run("verify", scm, "--model", model, "--json").stdout)
    assert report["definition_1"]["given"]["gap"] == pytest.approx(changes)
