"""Torch's global state: working as if it had just been imported, and on one thread."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch


@contextmanager
def isolated() -> Iterator[None]:
    """Make new tensors float32 and on the CPU, and suspend autocast there. It also serves as a decorator.

    Only what differs is changed, since a default device slows every call of torch.
    """
    with ExitStack() as stack:
        if (dtype := torch.get_default_dtype()) != torch.float32:
            stack.callback(torch.set_default_dtype, dtype)
            torch.set_default_dtype(torch.float32)
        if not torch.empty(0).is_cpu:
            stack.enter_context(torch.device("cpu"))
        if torch.is_autocast_enabled("cpu"):
            stack.enter_context(torch.autocast("cpu", enabled=False))
        yield


@contextmanager
def one_thread(wanted: bool) -> Iterator[None]:
    """Keep torch to one thread, if that is `wanted`. Small steps gain nothing from more, and crawl on busy cores."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1 if wanted else threads)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
