"""Run the loop of docs/torch-loop.md with and without `AutoPenalty`, as it stands and with one thing made harder.

    OMP_NUM_THREADS=1 python -m experiments.benchmarks.own_loop [--seeds N ...]

The figure is the test accuracy in percent or, for a normal label, the squared error.
"""

import argparse
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

import graphreg
from experiments.support.reporting import markdown_table

STEPS, BATCH, WIDTH = 600, 2_048, 10


class Case(NamedTuple):
    """The strength of the shifting trace in each training environment, and whether the label is a normal number."""

    strengths: Sequence[float] = (2.0, 1.0, 1.5)
    normal: bool = False


CASES = {
    "As on the page": Case(),
    "Thirty environments": Case(torch.linspace(1, 2, 30).tolist()),
    "A normal label": Case(normal=True),
}


def draw(case: Case, mix: Tensor, rows: int) -> tuple[Tensor, Tensor, Tensor]:
    """Return inputs, labels and environments."""
    year, traces = torch.randint(len(case.strengths), (rows,)), torch.randn(rows, WIDTH)
    y = torch.randn(rows) if case.normal else torch.randint(2, (rows,)).float()
    signal = y if case.normal else 2 * y - 1
    traces[:, 0] += signal
    traces[:, 1] += signal * torch.tensor(case.strengths)[year]
    return traces @ mix, y, year


def run(case: Case, seed: int, penalized: bool) -> str:
    """Train, and return the figure after the shifting trace has turned. It is marked where the penalty was not met."""
    torch.manual_seed(seed)
    mix = torch.linalg.qr(torch.randn(WIDTH, WIDTH)).Q
    x, y, year = draw(case, mix, 18_000)
    network = nn.Sequential(nn.Linear(WIDTH, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 1))
    optimizer = torch.optim.Adam(network.parameters(), lr=0.001)
    penalty = graphreg.AutoPenalty(graphreg.derive(graphreg.parse_graph("edges: [e -> x, y -> x, e <-> y]")))
    for _ in range(STEPS):
        rows = torch.randperm(len(x))[:BATCH]
        with penalty.watch(network):
            output = network(x[rows])[:, 0]
        if case.normal:
            loss = nn.functional.mse_loss(output, y[rows]) / 4
        else:
            loss = nn.functional.binary_cross_entropy_with_logits(output, y[rows])
        optimizer.zero_grad()
        (loss + penalty(output, environment=year[rows], label=y[rows]) if penalized else loss).backward()
        optimizer.step()
    later, truth, _ = draw(Case([-1.5], case.normal), mix, 5_000)
    output = network(later)[:, 0].detach()
    figure = (
        f"{(output - truth).square().mean():.2f}"
        if case.normal
        else f"{100 * ((output > 0) == truth).float().mean():.1f}"
    )
    return figure + " (not met)" * (penalized and not penalty.met)


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    seeds = parser.parse_args(arguments).seeds
    lines = [
        [name, *(", ".join(run(case, seed, penalized) for seed in seeds) for penalized in (False, True))]
        for name, case in CASES.items()
    ]
    print(markdown_table(["Each seed", "No penalty", "`AutoPenalty`"], lines))


if __name__ == "__main__":
    main()
