import json
import os
import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner

from graphreg.cli import COMMANDS, main, output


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


def test_predictions_can_be_joined_to_their_rows(clicks, tmp_path, monkeypatch):
    run("fit graph.yaml clicks.csv -o model --model linear")
    (tmp_path / "new.csv").write_text("id,price,region\n007,1.50,EU\n,,\n=1+1,-4,NA\n\n")
    assert "new.csv:3: this row is empty" in run("predict model new.csv -o out.csv").stderr
    assert not (tmp_path / "out.csv").exists()
    assert "1 cell got a leading apostrophe" in run("predict model new.csv -o out.csv --keep ID --keep price").stderr
    lines = (tmp_path / "out.csv").read_text().splitlines()
    assert [line.split(",")[:3] for line in lines] == [
        ["id", "price", "prediction"],
        ["007", "1.50", "no"],
        ["'=1+1", "-4", "yes"],
    ]

    monkeypatch.setattr("graphreg.data.tables.source.CHUNK_ROWS", 2)
    kept = {
        "id": pa.array([1, 2, None, 2**60 + 1]),
        "member": pa.array([True, False, None, True]),
        "note": pa.array([None, None, "a", "b"]),
        "at": pa.array([0, 1, None, 10**12 + 1], pa.timestamp("ms", "UTC")),
    }
    pq.write_table(pa.table(kept | {"price": [1.0] * 4, "region": ["EU"] * 4}), "new.parquet", row_group_size=2)
    run("predict model new.parquet -o out.parquet --keep id --keep member --keep note --keep at")
    assert pq.read_table("out.parquet", columns=list(kept)).to_pydict() == pa.table(kept).to_pydict()

    result = run("predict model new.csv -o missing/ --keep id")
    assert (result.exit_code, (tmp_path / "missing").exists()) == (2, False)
    assert "missing/: this names a folder" in result.stderr


def test_no_name_or_cell_steers_the_terminal(clicks, tmp_path):
    name = "a\x1b]0;title\x07\x9b2J\u202e\rb"
    graph = {"nodes": {"e": {"columns": ["year"]}, "y": {"columns": ["bought"]}, "x": {"columns": ["a*"]}}}
    (tmp_path / "g.yaml").write_text(json.dumps(graph | {"edges": ["y -> x"]}))
    clicks.rename(columns={"price": name}).to_parquet("odd.parquet")
    fitted, explained = run("fit g.yaml odd.parquet -o model --model linear --json"), run("explain model")
    assert fitted.exit_code == 0, fitted.output
    assert json.loads(fitted.stdout)["partitions"][0]["columns"][0]["name"] == name
    for result in fitted, explained, run(["derive", f"{name}.yaml"]), run(["derive", "g.yaml", name]):
        assert result.output.replace("\n", "").isprintable()
        assert "title" in result.output


def test_a_log_gets_a_line_of_progress_now_and_then(monkeypatch, capsys):
    monkeypatch.setattr(output, "monotonic", lambda: second)
    second = 0
    with output.progress_bar() as progress:
        for second in range(70):
            progress(f"task {second}", 0, 1)
    assert capsys.readouterr().err.splitlines() == ["task 0", "task 30", "task 60"]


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
@pytest.mark.slow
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
        try:
            process.stderr.readline()
            process.send_signal(stop)
            said = process.communicate(timeout=120)[1]
        finally:
            process.kill()
    if stop == signal.SIGINT:
        assert (process.returncode, "Traceback" in said) == (130, False)
        assert said.splitlines()[-1].startswith("interrupted")  # lines of progress may come before it
    assert {file.name: file.read_bytes() for file in (tmp_path / "model").iterdir()} == before


def test_no_class_is_taken_for_the_good_one_by_the_alphabet(clicks, tmp_path):
    clicks.assign(bought=clicks.bought.map({"yes": "bought", "no": "not bought"})).to_csv("clicks.csv", index=False)
    run("fit graph.yaml clicks.csv -o model --model linear")
    (tmp_path / "items.csv").write_text("item,price,region\ndear,1,EU\ncheap,-4,EU\n")
    (tmp_path / "users.csv").write_text("user\n1\n")
    run("predict model items.csv -o out.csv")
    assert list(pd.read_csv("out.csv")) == ["prediction", "partition", "probability_bought", "probability_not bought"]
    run("predict model items.csv -o out.csv --best bought")
    assert (pd.read_csv("out.csv").probability > 0.5).tolist() == [False, True]
    assert "--best" in run("recommend model --for users.csv --items items.csv").stderr
    assert "1,1,cheap" in run("recommend model --for users.csv --items items.csv --best bought").stdout

    (tmp_path / "parts").mkdir()
    clicks.to_parquet("parts/0.parquet")
    assert "inside parts" in run("predict model parts -o parts/out.parquet").stderr


def test_ranks_are_not_put_on_one_gpu(clicks, monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "2")
    assert "every rank on one GPU" in run("fit graph.yaml clicks.csv -o model --device cuda:0").stderr
