"""Two real processes under DistributedDataParallel, on loopback, against one process with the whole batch."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from tests.penalties.rank import CASES, step

ROOT = Path(__file__).parents[2]


@pytest.mark.slow
def test_two_ranks_get_the_gradients_of_one_process(tmp_path):
    loopback = {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo", "OMP_NUM_THREADS": "1"}
    command = [sys.executable, "-m", "tests.penalties.rank"]
    ranks = [subprocess.Popen([*command, rank, tmp_path], env=os.environ | loopback, cwd=ROOT) for rank in "01"]
    try:
        assert [process.wait(timeout=240) for process in ranks] == [0, 0]
    finally:
        for process in ranks:
            process.kill()

    results = [torch.load(tmp_path / f"{rank}.pt") for rank in "01"]
    for case in CASES:
        expected = step(case)
        assert expected[0] != pytest.approx(0, abs=1e-3)
        for result in results:
            torch.testing.assert_close(result[case], expected, rtol=0, atol=1e-10, msg=f"{case} differs")
    assert all(result["refuses"] for result in results)
