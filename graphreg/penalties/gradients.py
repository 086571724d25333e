"""Joins a value whose gradient was worked out by hand to autograd."""

from collections.abc import Callable
from typing import Any, NoReturn

import torch
from torch import Tensor


def wants_gradient(features: Tensor) -> bool:
    """Tell whether anything can ask for the gradient of a value computed from `features`."""
    return features.requires_grad and torch.is_grad_enabled()


def with_gradient(features: Tensor, value: Tensor, gradient: Tensor | None) -> Tensor:
    """Return `value` as a function of `features` that has this gradient, and refuses a second derivative."""
    # Even with no gradient: forward-mode differentiation then raises, where it would take a bare value for a constant.
    return _Known.apply(features, value, gradient)  # type: ignore[no-untyped-call]


def with_late_gradient(features: Tensor, value: Tensor, gradient: Callable[[Tensor, Tensor], Tensor]) -> Tensor:
    """Do as `with_gradient`, for one too large to hold. `gradient` makes it from the features, times a factor."""
    return _Late.apply(features, value, gradient)  # type: ignore[no-untyped-call]


def first_order(features: Tensor, gradient: Tensor) -> Tensor:
    """Within a backward pass, return `gradient` such that differentiating it by `features` raises.

    torch's ``once_differentiable`` does not do: it lets the gradient of a scalar loss pass for a constant.
    """
    if not torch.is_grad_enabled():
        return gradient
    return _Final.apply(features, gradient)  # type: ignore[no-untyped-call]


class _Known(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, features: Tensor, value: Tensor, gradient: Tensor | None) -> Tensor:
        ctx.save_for_backward(features, gradient)
        return value.clone()

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, None, None]:
        return upstream * first_order(*ctx.saved_tensors), None, None


class _Late(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, features: Tensor, value: Tensor, gradient: Callable[[Tensor, Tensor], Tensor]) -> Tensor:
        ctx.save_for_backward(features)
        ctx.gradient = gradient
        return value.clone()

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, None, None]:
        (features,) = ctx.saved_tensors
        return first_order(features, ctx.gradient(features.detach(), upstream)), None, None


class _Final(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, features: Tensor, gradient: Tensor) -> Tensor:
        return gradient.clone()

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> NoReturn:
        raise NotImplementedError(
            "graphreg's penalty has no second derivative here: its gradient is computed with its value, outside "
            "autograd. Leave the penalty out of the term that you differentiate twice."
        )
