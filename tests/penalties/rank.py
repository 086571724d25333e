"""One of the two processes of test_distributed.py:  python -m tests.penalties.rank RANK FOLDER."""

import sys
from datetime import timedelta
from itertools import product
from pathlib import Path

import torch
import torch.distributed as dist
import torch.distributed.nn  # before there is a group, or its default arguments keep that alive
from torch import nn

from graphreg import Constraint
from graphreg.penalties import InvariancePenalty
from tests.penalties.coded import dependence

ROWS = 600
# How many rows rank 0 gets. They are sorted by environment, 200 to each.
SPLITS = {"uneven": 437, "one environment": 150, "disjoint environments": 200, "empty first": 0, "empty last": ROWS}
CASES = list(
    product(SPLITS, ["mmd", "coral"], [1, 12], ["text", "continuous", "coded", "weighted", "coded and weighted"])
)


def step(case, group=None):
    """Return the penalty and the parameters' gradients of a step on this rank's shard, or alone on the whole batch."""
    split, distance, width, form = case
    torch.manual_seed(0)
    e, y = torch.arange(ROWS) // 200, torch.randint(2, (ROWS,))
    x = torch.randn(ROWS, 4, dtype=torch.float64) + (e * y)[:, None]
    model = network = nn.Sequential(nn.Linear(4, 8), nn.Tanh(), nn.Linear(8, width)).double()
    ranks = 1
    if group is not None:
        own = slice(SPLITS[split]) if group.rank() == 0 else slice(SPLITS[split], None)
        x, e, y, ranks = x[own], e[own], y[own], group.size()
        model = nn.parallel.DistributedDataParallel(network)
    output = model(x)
    penalty = InvariancePenalty(Constraint(("x",), ("y",)), distance, process_group=group)
    if form == "text":
        value = penalty(output, [f"site {code}" for code in e.tolist()], y.tolist())
    elif form == "continuous":
        value = penalty(output, e + 2020, x[:, 0])
    elif form == "weighted":
        value = penalty(output, e, y, weight=x[:, 1].abs())
    else:
        options = {"distance": distance, "process_group": group, "weight": None if form == "coded" else x[:, 1].abs()}
        value = dependence(output, e, y, environments=3, strata_count=2, **options)
    risk = (output[:, 0] - y).square().sum() * ranks / ROWS
    (risk + 10 * value).backward()
    return value.detach(), [parameter.grad for parameter in network.parameters()]


def refuses_second_derivative(group):
    """CORAL of one column has a second derivative in one process, which a shard cannot complete."""
    rows = torch.randn(20, requires_grad=True)
    value = InvariancePenalty(Constraint(("x",)), "coral", process_group=group)(rows, torch.arange(20) % 2)
    (gradient,) = torch.autograd.grad(value, rows, create_graph=True)
    try:
        gradient.square().sum().backward()
    except NotImplementedError:
        return True
    return False


if __name__ == "__main__":
    rank, folder = int(sys.argv[1]), Path(sys.argv[2])
    store = (folder / "store").as_uri()
    dist.init_process_group("gloo", init_method=store, rank=rank, world_size=2, timeout=timedelta(seconds=120))
    results = {case: step(case, dist.group.WORLD) for case in CASES}
    results["refuses"] = refuses_second_derivative(dist.group.WORLD)
    torch.save(results, folder / f"{rank}.pt")
    dist.barrier()
    dist.destroy_process_group()
