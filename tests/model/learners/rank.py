"""One of two ranks: compares its gradients on an uneven shard with a single process's on the whole batch."""

from copy import deepcopy

import torch
import torch.distributed as dist

from graphreg import AutoPenalty, Constraint
from graphreg.data.encoding import FeatureEncoding, Layout
from graphreg.data.tables import as_table
from graphreg.model.learners import EncoderNetwork, Job, Network, Workers
from graphreg.model.learners.neural.descent import Descent
from graphreg.settings import Settings
from graphreg.stats import Cells, Rows, Task


def gradients(workers, rows, encoder=None):
    torch.manual_seed(0)
    layout = Layout(FeatureEncoding.fit(as_table({"x": torch.zeros(2, 4)}), {"x": "array"}), Task(2), (("x",),))
    network = (EncoderNetwork if encoder else Network)(layout, encoder, hidden=[8])
    descent = Descent(network.double(), Job(Settings(), workers, [(0, 10)]))
    descent.objective(rows, 10).backward()
    workers.average_gradients(descent.parameters)
    return torch.cat([parameter.grad.flatten() for parameter in descent.parameters])


class Branching(torch.nn.Module):
    """Runs a layer for each sign of the first input, and skips one that has no rows."""

    def __init__(self, shapes):
        super().__init__()
        self.sides = torch.nn.ModuleList(torch.nn.Linear(4, 3) for _ in range(2))

    def forward(self, x):
        out = x.new_zeros(len(x), 3)
        for side, layer in enumerate(self.sides):
            if (mine := (x[:, 0] > 0) == side).any():
                out[mine] = layer(x[mine])
        return out


if __name__ == "__main__":
    dist.init_process_group("gloo")
    torch.manual_seed(1)
    environment, label = torch.arange(90) // 30, torch.randint(2, (90,))
    cells = Cells(environment, label, torch.zeros(90, 0), 3, 2)
    rows = Rows(torch.randn(90, 4).double(), label, torch.rand(90).double(), environment, (cells,))
    alone = gradients(Workers.start("cpu", False), rows)
    for cut in (45, 20, 0):  # at 20 the first rank has one environment, and at 0 no rows
        mine = torch.arange(90).tensor_split([cut])[dist.get_rank()]
        torch.testing.assert_close(gradients(Workers.start("cpu", True), rows.take(mine)), alone, rtol=0, atol=1e-10)
    mine = (rows.inputs[:, 0] > 0) == dist.get_rank()  # so each rank takes one branch alone
    alone, shared = (Workers.start("cpu", distributed) for distributed in (False, True))
    torch.testing.assert_close(gradients(shared, rows.take(mine), Branching), gradients(alone, rows, Branching))
    penalty = AutoPenalty(Constraint(("x",)), process_group=dist.group.WORLD)
    assert deepcopy(penalty)(rows.inputs[mine], environment[mine]).isfinite()
    print(f"rank {dist.get_rank()} agrees")
    dist.destroy_process_group()
