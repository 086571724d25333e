import json
import os
import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from graphreg.cli import COMMANDS, main


def run(line):
    return CliRunner().invoke(main, line, catch_exceptions=False)


@pytest.fixture
def clicks(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    generator = np.random.default_rng(0)
    bought = generator.random(600) < 0.5
    table = pd.DataFrame(
        {
            "order": [f"o{number}" for number in range(600)],
            "year": [2019, 2020] * 300,
            "price": np.where(generator.random(600) < 0.05, np.nan, generator.normal(size=600) - 3 * bought),
            "region": generator.choice(["NA", "EU"], 600),
            "bought": np.where(bought, "yes", "no"),
        }
    )
    table.to_csv("clicks.csv", index=False)
    assert "Left out 'order'" in run("init clicks.csv --environment year --label bought -o graph.yaml").stderr
    return table


def test_from_a_table_to_predictions(clicks):
    summary = json.loads(run("fit graph.yaml clicks.csv -o model --json").stdout)
    assert summary["partitions"][0]["rows"] == 600
    clicks[["region", "price"]].replace("EU", "Mars").to_csv("new.csv", index=False)
    assert run("predict model new.csv -o out.csv").exit_code == 0
    predicted = pd.read_csv("out.csv")
    assert list(predicted) == ["prediction", "probability", "partition"]
    assert (predicted.prediction == clicks.bought).mean() > 0.85
    assert ((predicted.probability > 0.5) == (predicted.prediction == "yes")).all()


@pytest.mark.parametrize(
    ("graph", "line", "message"),
    [
        ("edges: [x -> y, y -> x]", "derive bad.yaml", "bad.yaml:1: the edges form a cycle: x -> y -> x"),
        ("nodes:\n  y: lable", "derive bad.yaml", 'bad.yaml:2: unknown role "lable". Did you mean "label"?'),
        (
            "nodes:\n  e: {columns: year}\n  y: {columns: bought}\n  x: {columns: pirce}\nedges: [e -> x, y -> x]",
            "fit bad.yaml clicks.csv -o model",
            'bad.yaml:4: node x names the column "pirce", which clicks.csv does not have. Did you mean "price"?',
        ),
        ("", "fit graph.yaml clicks.csv -o model --by region", "clicks.csv:2:"),
        ("", "fit graph.yaml clicks.csv -o model --weight heavy", "weight is 'heavy'"),
        ("", "fit graph.yaml clicks.csv -o clicks.csv", "is a file"),
        ("", "init clicks.csv --environment year --label bought -o graph.yaml", "exists already"),
        ("", "evaluate graph.yaml clicks.csv --report clicks.csv", "would be lost"),
        ("", "predict nowhere clicks.csv -o out.csv", "is not a model"),
    ],
)
def test_bad_input_gets_one_message_and_status_2(clicks, tmp_path, graph, line, message):
    (tmp_path / "bad.yaml").write_text(graph)
    result = run(line)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr
    assert not (tmp_path / "model").exists()


def test_the_demo_shows_robust_accuracy_holding_where_plain_falls():
    told = json.loads(run("demo --json").stdout)["partitions"]
    for name, optimum in (("believer", 0.75), ("skeptic", 0.85)):
        shifted = told[name]["environments"]["out of distribution"]
        assert shifted["plain"]["accuracy"] + 0.05 < shifted["graphreg"]["accuracy"] == pytest.approx(optimum, abs=0.03)
        assert shifted["adapted"]["log_loss"] < shifted["graphreg"]["log_loss"]


def test_help_lists_every_command_without_heavy_imports():
    script = "import sys; from graphreg.cli import main; main(['--help'], standalone_mode=False); print(*sys.modules)"
    words = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert set(COMMANDS) <= set(words)
    assert not {"torch", "pandas", "sklearn", "pgmpy"} & set(words)


def test_a_closed_pipe_ends_with_one_line(graphs):
    reading, writing = os.pipe()
    os.close(reading)
    command = [sys.executable, "-m", "graphreg", "derive", graphs / "shopper.yaml"]
    done = subprocess.run(command, stdout=writing, stderr=subprocess.PIPE, text=True, check=False)
    assert (done.returncode, done.stderr.count("\n")) == (141, 1)


@pytest.mark.skipif(not os.access("/dev/full", os.W_OK), reason="there is no device that is always full")
def test_a_full_disk_ends_with_one_line(clicks):
    run("fit graph.yaml clicks.csv -o model --model linear")
    result = run("predict model clicks.csv -o /dev/full")
    assert (result.exit_code, result.stderr.count("\n")) == (2, 1)
    assert "No space left" in result.stderr


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_fit_leaves_the_earlier_model(clicks, tmp_path, stop):
    run("fit graph.yaml clicks.csv -o model --model linear")
    before = {file.name: file.read_bytes() for file in (tmp_path / "model").iterdir()}
    line = "-m graphreg fit graph.yaml clicks.csv -o model --model mlp --epochs 1000000"
    with subprocess.Popen(
        [sys.executable, *line.split()],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job inherits "ignore"
    ) as process:
        process.stderr.readline()
        process.send_signal(stop)
        said = process.stderr.read()
    if stop == signal.SIGINT:
        assert (process.returncode, said.count("\n")) == (130, 1)
    assert {file.name: file.read_bytes() for file in (tmp_path / "model").iterdir()} == before
