"""Time the penalties beside their bare arithmetic, DoWhy and geomloss, and print the tables of docs/results.md.

    pip install -e ".[benchmark,dowhy]"     # for the last table only
    python -m experiments.benchmarks.penalty_speed

Every time is of a forward and a backward pass, in float32, conditional on a binary label. The contenders of a row take
turns, so that a busy machine slows them alike, and each is reported by its median. The clock is the processor time of
the calling thread, which includes its waits for torch's other threads.
"""

import argparse
import os
import platform
import re
import statistics
import time
from collections.abc import Callable, Hashable, Mapping
from contextlib import nullcontext
from functools import partial
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple, TypeVar

import torch
from torch import Tensor, nn

import graphreg
from experiments.support import penalty_peers
from graphreg.penalties import AutoPenalty, InvariancePenalty, coral, mmd

Name = TypeVar("Name", bound=Hashable)


class Case(NamedTuple):
    """One row of the table."""

    work: str
    rows: int
    width: int
    environments: int


CASES = (
    Case("mmd", 1024, 64, 2),
    Case("mmd", 1024, 64, 6),
    Case("mmd", 1024, 64, 24),
    Case("InvariancePenalty", 4096, 1, 6),
    Case("coral", 1024, 256, 6),
)


def batch(rows: int, width: int, environments: int) -> tuple[Tensor, Tensor, Tensor]:
    """Draw features, environments and labels."""
    torch.manual_seed(0)
    return torch.randn(rows, width, requires_grad=True), torch.randint(environments, (rows,)), torch.randint(2, (rows,))


def anticausal() -> graphreg.Objective:
    """Return the objective of an anti-causal user, whose constraint is conditional on the label."""
    return graphreg.derive(graphreg.parse_graph("edges: [e -> x, y -> x, e <-> y]"))


def race(steps: Mapping[Name, Callable[[], object]], seconds: float, rounds: int = 3) -> dict[Name, float]:
    """Return each step's median time in milliseconds, over at least so many seconds and rounds of turns.

    A turn is three calls. The first is not timed, since it refills the caches that the last contender emptied.
    """
    times: dict[Name, list[float]] = {name: [] for name in steps}
    end = time.perf_counter() + seconds
    while rounds > 0 or time.perf_counter() < end:
        rounds -= 1
        for name, step in steps.items():
            step()
            for _ in range(2):
                start = time.thread_time()
                step()
                times[name].append(time.thread_time() - start)
    return {name: 1000 * statistics.median(calls) for name, calls in times.items()}


def bare_arithmetic(
    points: Tensor, label: Tensor, exponential: Callable[[Tensor], Tensor]
) -> Callable[[], list[Tensor]]:
    """Return the floor of a Gaussian kernel with its gradient: a product, an exponential and a product a stratum.

    Nothing else is on the clock: the rows come sorted and scaled, and every result has its memory already.
    """
    strata = [points.detach()[label == value] for value in label.unique()]
    work = [(rows, rows.T, rows.new_empty(len(rows), len(rows)), torch.empty_like(rows)) for rows in strata]
    return lambda: [
        torch.mm(exponential(torch.mm(rows, columns, out=kernel)), rows, out=pull)
        for rows, columns, kernel, pull in work
    ]


def against_floor(case: Case, seconds: float) -> list[str]:
    """Return the cells that compare exact `mmd` with the floor, under each of torch's two exponentials."""
    features, environment, label = batch(case.rows, case.width, case.environments)
    bandwidth = case.width**0.5
    times = race(
        {
            "mmd": lambda: torch.autograd.grad(mmd(features, environment, label, bandwidths=bandwidth), features),
            "exp": bare_arithmetic(features / bandwidth, label, Tensor.exp_),
            "exp2": bare_arithmetic(features / bandwidth, label, Tensor.exp2_),
        },
        seconds,
    )
    ratios = times["mmd"] / times["exp"], times["mmd"] / times["exp2"]
    return [f"{figure:.2f}" for figure in (*times.values(), *ratios)]


def against_peers(case: Case, seconds: float) -> list[str]:
    """Return the cells that compare graphreg with the peers on one case."""
    features, environment, label = batch(case.rows, case.width, case.environments)
    # At this bandwidth no kernel value is denormal, which would slow the peers alone.
    bandwidth = case.width**0.5
    ours: dict[str, Callable[..., Tensor]] = {
        "mmd": partial(mmd, bandwidths=(bandwidth,)),
        "coral": coral,
        "InvariancePenalty": InvariancePenalty(anticausal()),
    }
    peers = {"DoWhy": penalty_peers.dowhy(environment, label, None if case.work == "coral" else bandwidth)}
    if case.work != "coral":
        peers["geomloss"] = penalty_peers.geomloss(environment, label, bandwidth)
        peers["batched"] = penalty_peers.geomloss_batched(environment, label, bandwidth)

    def step(penalty: Callable[..., Tensor], *groups: Tensor) -> Callable[[], object]:
        return lambda: torch.autograd.grad(penalty(features, *groups), features)

    # Each peer enters the race in the form that a trial finds fastest.
    steps = {"graphreg": step(ours[case.work], environment, label)}
    for peer, forms in peers.items():
        ways = {form: step(penalty) for form, penalty in forms.items()}
        trial = race(ways, seconds / 10, rounds=1) if len(ways) > 1 else dict.fromkeys(ways, 0.0)
        steps[peer] = ways[min(trial, key=trial.__getitem__)]
    times = race(steps, seconds)
    looped = min(times[peer] for peer in peers if peer != "batched")
    cells = [f"{times[name]:.1f}" if name in times else "" for name in ("graphreg", "DoWhy", "geomloss", "batched")]
    return [*cells, *(f"{peer / times['graphreg']:.1f}" for peer in (looped, min(map(times.__getitem__, peers))))]


def training_step(seconds: float) -> list[str]:
    """Return the cells that compare a plain step of a 3x256 MLP with one whose logit, or every layer, is penalized."""
    inputs, environment, label = batch(4096, 50, 6)
    layers = [layer for width in (50, 256, 256) for layer in (nn.Linear(width, 256), nn.ReLU())]
    network = nn.Sequential(*layers, nn.Linear(256, 1))
    optimizer = torch.optim.Adam(network.parameters(), lr=1e-4)

    def step(penalty: nn.Module | None) -> None:
        optimizer.zero_grad()
        with penalty.watch(network) if isinstance(penalty, AutoPenalty) else nullcontext():
            logits = network(inputs.detach())[:, 0]
        loss = nn.functional.binary_cross_entropy_with_logits(logits, label.float())
        (loss + penalty(logits, environment=environment, label=label) if penalty else loss).backward()
        optimizer.step()

    penalties = None, InvariancePenalty(anticausal()), AutoPenalty(anticausal())
    plain, *others = race({penalty: partial(step, penalty) for penalty in penalties}, seconds).values()
    return [f"{plain:.1f}", *(cell for other in others for cell in (f"{other:.1f}", f"{other / plain:.2f}"))]


def peak_memory() -> str:
    """Report the peak resident memory of a large exact MMD above its input. Call it before anything else is run."""
    status = Path("/proc/self/status")
    if not status.exists():
        return "Peak memory is measured on Linux only."

    def megabytes(field: str) -> float:
        return int(re.findall(rf"{field}:\s*(\d+)", status.read_text())[0]) * 1024 / 1e6

    features, environment, label = batch(32768, 64, 6)
    before, start = megabytes("VmRSS"), time.thread_time()
    mmd(features, environment, label, bandwidths=(8.0,)).backward()
    seconds, above = time.thread_time() - start, megabytes("VmHWM") - before
    return (
        f"Exact `mmd` with its gradient on 32,768 x 64: {above:.0f} MB above its input, {seconds:.1f} s on one thread."
    )


def show(*cells: object) -> None:
    """Print one row of a Markdown table."""
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def main() -> None:
    """Print every table."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2], help="thread counts to time (default: 1 2)")
    parser.add_argument("--seconds", type=float, default=4, help="the least time spent on each row (default: 4)")
    options = parser.parse_args()
    if min(options.threads) < 1:
        parser.error("--threads must be at least 1")

    print(f"{platform.machine()}, {os.cpu_count()} cores, torch {version('torch')}\n")
    torch.set_num_threads(1)
    print(peak_memory(), end="\n\n")

    floors = ["Floor with `exp`, ms", "Floor with `exp2`, ms", "Ratio, `exp`", "Ratio, `exp2`"]
    show("Rows x width", "Environments", "`mmd`, ms", *floors)
    print("|---" + "|--:" * 6 + "|")
    for case in (case for case in CASES if case.work == "mmd"):
        show(f"{case.rows:,} x {case.width}", case.environments, *against_floor(case, options.seconds))

    print()
    show("Threads", "Plain step, ms", "`InvariancePenalty`, ms", "Ratio", "`AutoPenalty`, ms", "Ratio")
    print("|--:" * 6 + "|")
    for threads in options.threads:
        torch.set_num_threads(threads)
        show(threads, *training_step(options.seconds))

    if not (find_spec("dowhy") and find_spec("geomloss")):
        parser.error('the peers are missing. Install them with: pip install -e ".[benchmark,dowhy]"')
    print(f"\nDoWhy {version('dowhy')}, geomloss {version('geomloss')}\n")
    times = ["graphreg, ms", "DoWhy, ms", "geomloss, ms", "geomloss batched, ms"]
    show("Work", "Rows x width", "Environments", "Threads", *times, "Speedup, unbatched", "Speedup, any")
    print("|---" * 2 + "|--:" * 8 + "|")
    for threads in options.threads:
        torch.set_num_threads(threads)
        for case in CASES:
            shape = f"{case.rows:,} x {case.width}"
            show(f"`{case.work}`", shape, case.environments, threads, *against_peers(case, options.seconds))


if __name__ == "__main__":
    main()
