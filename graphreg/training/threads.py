"""How many threads a fit uses."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from itertools import pairwise

import torch
from threadpoolctl import ThreadpoolController

from graphreg.data.tables import Table
from graphreg.settings import Settings

SMALL_LAYER, SMALL_TABLE = 64 * 256, 1_000_000  # weights, and cells


@contextmanager
def threads_for(table: Table, settings: Settings) -> Iterator[None]:
    """Keep small work to one thread: it gains nothing from more, and crawls if their cores are busy."""
    threads, width = torch.get_num_threads(), table.cells_per_row
    small_network = (
        settings.encoder is None and max(a * b for a, b in pairwise([width, *settings.hidden])) <= SMALL_LAYER
    )
    with _thread_pools().limit(limits=1 if small_network and len(table) * width <= SMALL_TABLE else None):
        torch.set_num_threads(1 if small_network else threads)
        try:
            yield
        finally:
            torch.set_num_threads(threads)


_thread_pools = cache(ThreadpoolController)
