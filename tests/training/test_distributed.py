"""Two real processes on loopback."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import graphreg

# The command with a line of progress every second. As it exits it names its threads, where Linux lists them.
WATCHED = """
import atexit, pathlib
from graphreg.cli import main, output
output.LOG_SECONDS = 1
atexit.register(lambda: print([name.read_text() for name in pathlib.Path("/proc/self/task").glob("*/comm")]))
main()
"""


@pytest.fixture
def launch(tmp_path):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = str(probe.getsockname()[1])
    loopback = {"GLOO_SOCKET_IFNAME": "lo"} if sys.platform == "linux" else {}
    environment = os.environ | loopback | {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port, "OMP_NUM_THREADS": "1"}
    started = []

    def start(*arguments, rank=None):
        torchrun = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
        command = [*torchrun, f"--master-port={port}", *arguments] if rank is None else arguments
        own = {} if rank is None else {"RANK": str(rank), "LOCAL_RANK": str(rank), "WORLD_SIZE": "2"}
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        started.append(subprocess.Popen([sys.executable, *command], cwd=tmp_path, env=environment | own, **pipes))
        return started[-1]

    yield start
    for process in started:
        process.terminate()


@pytest.fixture
def fit(anticausal, traces, tmp_path):
    graphreg.save_graph(anticausal, tmp_path / "graph.yaml")
    traces([2, 0.5]).to_csv(tmp_path / "log.csv", index=False)
    return ["-m", "graphreg", "fit", "graph.yaml", "log.csv", "-o", "model", "--model", "linear"]


def test_gradients_equal_a_single_processs(launch):
    out, err = launch(str(Path(__file__).parents[1] / "model" / "learners" / "rank.py")).communicate(timeout=200)
    assert out.count("agrees") == 2, err


@pytest.mark.slow
def test_torchrun_chooses_a_weight_and_saves_one_model(launch, fit, traces, tmp_path):
    out, err = launch(*fit, "--method", "penalty", "--epochs", "80", "--json").communicate(timeout=300)
    assert "penalty" in json.loads(out or "{}")["partitions"][0]["constraints"][0]["how"], err
    flipped = traces([-1.5], seed=1)
    assert graphreg.load_model(tmp_path / "model").score(flipped, flipped.y) > 0.75


@pytest.mark.slow
def test_torchrun_cuts_a_nuisance(launch, fit, tmp_path):
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2, 4000)
    z = np.where(rng.random(4000) < 0.9, y, 1 - y)
    table = pd.DataFrame({"y": y, "z": z, "core": rng.normal(y), "backdrop": rng.normal(2 * z)})
    table.to_csv(tmp_path / "log.csv", index=False)
    (tmp_path / "graph.yaml").write_text(
        "nodes: {z: nuisance, x: {columns: [core, backdrop]}}\nedges: [y -> x, z -> x, y <-> z]"
    )
    assert launch(*fit, "--epochs", "30").wait(timeout=300) == 0
    rows = pd.DataFrame({"core": [0.5, 0.5, -1, 2], "backdrop": [0, 2, 1, 1]})
    chances = graphreg.load_model(tmp_path / "model").predict_proba(rows)[:, 1]
    assert abs(chances[1] - chances[0]) < 0.15 < 0.4 < chances[3] - chances[2]


@pytest.mark.slow
def test_a_dead_rank_ends_the_run_and_nothing_is_saved(launch, fit, tmp_path):
    endless = [*fit[2:], "--weight", "10", "--epochs", "1000000", "--no-baseline"]
    leader, other = (launch("-c", WATCHED, *endless, rank=rank) for rank in (0, 1))
    assert any("weight 10" in line for line in leader.stderr)
    other.kill()
    threads, err = leader.communicate(timeout=60)
    assert "gloo" not in threads  # one that outlives Python can abort the process
    assert leader.returncode == 2, err
    assert "another rank has stopped" in err
    assert not (tmp_path / "model").exists()
