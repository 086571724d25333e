"""One of two ranks: compares its gradients on an uneven shard with a single process's on the whole batch."""

import torch
import torch.distributed as dist

from graphreg.encoding import Cells, FeatureEncoding, Layout, Rows, Task
from graphreg.learners import Job, Network, Workers
from graphreg.learners.neural.descent import Descent
from graphreg.settings import Settings
from graphreg.tables import as_table


def gradients(workers, rows):
    torch.manual_seed(0)
    layout = Layout(FeatureEncoding.fit(as_table({"x": torch.zeros(2, 4)}), ["x"]), Task(2), (("x",),))
    descent = Descent(Network(layout, hidden=[8]).double(), Job(Settings(), workers, [(0, 10)]))
    descent.objective(rows, 10).backward()
    workers.average_gradients(descent.parameters)
    return torch.cat([parameter.grad.flatten() for parameter in descent.parameters])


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
    print(f"rank {dist.get_rank()} agrees")
    dist.destroy_process_group()
