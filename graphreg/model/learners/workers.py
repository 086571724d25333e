"""The processes that share a fit. One process is the case of size 1."""

import io
import os
import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor

from graphreg.errors import GraphregError

Value = TypeVar("Value")


@dataclass(eq=False)
class Workers:
    """Rank 0 runs the fit and makes every decision. The other ranks only take their share of its gradient steps."""

    device: torch.device
    rank: int = 0
    size: int = 1
    _held: Sequence[object] = ()
    _together: bool = False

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
            stack.enter_context(torch.random.fork_rng([self.device] if kind != "cpu" else [], device_type=kind))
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

    def lead(self, run: Callable[[], Value], held: Sequence[object]) -> Value:
        """Call `run` on rank 0, while the others wait to join in `together`. Every rank gets its result, or its error.

        `held` lists what each rank has a copy of, in one order. Those are never sent, so they need not pickle.
        """
        self._held = (self, *held)
        if self.rank:
            while isinstance(message := self._broadcast(), partial):
                message()
            if isinstance(message, GraphregError):
                raise message
            return message
        try:
            result = run()
        except Exception as error:
            if not self._together:  # there the others fail alike, or learn of it when this process ends
                self._broadcast(error if isinstance(error, GraphregError) else GraphregError(f"rank 0: {error!r}"))
            raise
        return self._broadcast(result)

    def together(self, function: Callable[..., Value], *arguments: object) -> Value:
        """Call a function on every rank, from within `lead`, and return this rank's result."""
        self._together = True
        result = self._broadcast(partial(function, *arguments))()
        self._together = False
        return result

    def _broadcast(self, message: Any = None) -> Any:
        """Return rank 0's message on every rank."""
        if self.size == 1:
            return message
        places, written = {id(each): at for at, each in enumerate(self._held)}, io.BytesIO()
        held = self._held

        class Writer(pickle.Pickler):
            def persistent_id(self, value: object) -> int | None:
                return places.get(id(value))

        class Reader(pickle.Unpickler):
            def persistent_load(self, place: int) -> object:
                return held[place]

        Writer(written).dump(message)
        dist.broadcast_object_list(box := [written.getvalue()])
        return Reader(io.BytesIO(box[0])).load() if self.rank else message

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
