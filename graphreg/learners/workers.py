"""The processes that share a fit. One process is the case of size 1."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor

from graphreg.errors import GraphregError

Value = TypeVar("Value")


@dataclass(frozen=True)
class Workers:
    """Every rank runs the same program. Gradient steps are shared, and rank 0 makes each decision for all."""

    device: torch.device
    rank: int = 0
    size: int = 1

    @classmethod
    def start(cls, device: str, distributed: bool) -> "Workers":
        """Check the device, and join the default process group if asked to."""
        try:
            chosen = torch.device(device)
            torch.empty(0, device=chosen)
        except (RuntimeError, AssertionError, TypeError, ImportError) as error:
            cause = str(error).partition("\n")[0]
            raise GraphregError(f'the device "{device}" cannot be used: {cause}. Use cpu, or another GPU.') from None
        if not distributed:
            return cls(chosen)
        if not dist.is_initialized():
            raise GraphregError("distributed=True needs torch.distributed.init_process_group() on every rank first.")
        if chosen.type == "cuda" and chosen.index is None:  # torchrun says which GPU is this rank's
            chosen = torch.device("cuda", int(os.environ.get("LOCAL_RANK", torch.cuda.current_device())))
        return cls(chosen, dist.get_rank(), dist.get_world_size())

    @contextmanager
    def training(self) -> Iterator[None]:
        """Train on this device, with gradients and without the caller's autocast. Random state is left as it was."""
        kind = self.device.type
        with ExitStack() as stack:
            if kind == "cuda":  # NCCL sends from the current device
                stack.enter_context(torch.cuda.device(self.device))
            stack.enter_context(torch.random.fork_rng([self.device] * (kind != "cpu"), device_type=kind))
            with torch.inference_mode(False), torch.enable_grad(), torch.autocast(kind, enabled=False):
                yield

    def seed(self, seed: int) -> None:
        """Seed the host and this device. ``torch.manual_seed`` would reseed every GPU."""
        torch.default_generator.manual_seed(seed)
        if self.device.type != "cpu":
            torch.get_device_module(self.device).manual_seed(seed)

    @property
    def group(self) -> "dist.ProcessGroup | None":
        """The process group, or None for one process."""
        return dist.group.WORLD if self.size > 1 else None

    def agree(self, compute: Callable[[], Value]) -> Value:
        """Compute on rank 0 and give every rank the result, so that rounding cannot send them different ways."""
        box: list[Any] = [compute() if self.rank == 0 else None]
        if self.size > 1:
            dist.broadcast_object_list(box)
        result: Value = box[0]
        return result

    def total(self, value: Tensor) -> Tensor:
        """Return the sum over ranks."""
        if self.size > 1:
            dist.all_reduce(value)
        return value

    def average_gradients(self, parameters: Iterable[Tensor]) -> None:
        """Replace each gradient by its mean over ranks, in one message. A branch that this rank skipped has zeros."""
        if self.size > 1:
            gradients = list(map(_gradient, parameters))
            flat = self.total(torch.cat([gradient.flatten() for gradient in gradients])) / self.size
            for gradient, mean in zip(gradients, flat.split([each.numel() for each in gradients]), strict=True):
                gradient.copy_(mean.view_as(gradient))


def _gradient(parameter: Tensor) -> Tensor:
    if parameter.grad is None:
        parameter.grad = torch.zeros_like(parameter)
    return parameter.grad
