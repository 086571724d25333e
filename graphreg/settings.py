"""The options of a fit."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Any

from graphreg.errors import GraphregError, did_you_mean

Schedule = Sequence[tuple[float, float]]
EncoderFactory = Callable[[dict[str, tuple[int, ...]]], Any]

CHOICES: dict[str, tuple[str | None, ...]] = {
    "model": ("auto", "linear", "trees", "mlp"),
    "method": ("auto", "projection", "penalty"),
    "constraint": (None, "marginal", "conditional", "none"),
    "distance": ("mmd", "coral"),
    "penalize": ("output", "representation"),
    "task": ("auto", "classification", "regression"),
}


@dataclass(frozen=True, kw_only=True)
class Settings:
    """How to train. `GraphRegClassifier` documents each option."""

    task: str = "auto"
    grouping: str = "graph"
    min_rows: int = 200
    groups: str | None = None
    reach: float = 10.0
    constraint: str | None = None
    method: str = "auto"
    weight: str | float | Schedule = "auto"
    distance: str = "mmd"
    penalize: str = "output"
    plain_penalty: bool = False
    model: str = "auto"
    hidden: Sequence[int] = (64, 64)
    encoder: EncoderFactory | None = None
    epochs: float | None = None
    batch_size: int | None = None
    learning_rate: float | None = None
    baseline: bool = True
    seed: int = 0
    device: str = "cpu"
    autocast: bool = False
    distributed: bool = False

    def __post_init__(self) -> None:
        for name, choices in CHOICES.items():
            if (value := getattr(self, name)) not in choices:
                hint = did_you_mean(str(value), filter(None, choices))
                raise GraphregError(f"{name} is {value!r}.{hint} Choose from {', '.join(map(repr, choices))}.")
        for name, kind in (("epochs", Real), ("learning_rate", Real), ("batch_size", Integral)):
            value = getattr(self, name)
            if value is not None and not (isinstance(value, kind) and 0 < float(value) < math.inf):
                raise GraphregError(f"{name} is {value!r}. Give a number above 0, or leave it out.")
        for name in ("seed", "min_rows"):
            if not (isinstance(value := getattr(self, name), Integral) and 0 <= int(value) < 2**63):
                raise GraphregError(f"{name} is {value!r}. Give a whole number, 0 or more.")
            object.__setattr__(self, name, int(value))
        widths = self.hidden if isinstance(self.hidden, Sequence) else ()
        if not widths or not all(isinstance(width, Integral) and width > 0 for width in widths):
            raise GraphregError(f"hidden is {self.hidden!r}. Give the width of each layer, such as (64, 64).")
        if self.encoder is not None and (not callable(self.encoder) or hasattr(type(self.encoder), "state_dict")):
            raise GraphregError(
                "encoder must be a function that builds a new torch module, since each partition and trial needs its "
                "own: encoder=lambda shapes: MyModule(shapes)."
            )
        with suppress(TypeError, ValueError):  # JSON has no infinity, so a saved model spells it
            object.__setattr__(self, "reach", float(self.reach))
        if not (isinstance(self.reach, float) and self.reach >= 0):
            raise GraphregError(f"reach is {self.reach!r}. Give a number that is 0 or more, or inf.")
        if not isinstance(self.groups, str | None):
            raise GraphregError("groups names a column. Pass an array of groups to fit, as fit(X, y, groups=...).")
        if self.model == "trees" and not self.encoder and self.penalized:
            raise GraphregError("the penalty needs gradients, which trees lack. Leave it out, or use linear or mlp.")
        if self.schedule is not None and self.method == "projection":
            raise GraphregError("a projection has no weight. Leave the weight out, or use the method penalty.")

    @property
    def forced(self) -> str | None:
        """The constraint that replaces the derived objective, if any. A reach of 0 asks for none."""
        return "none" if not self.reach and self.schedule is None else self.constraint

    @property
    def penalized(self) -> bool:
        """Whether the penalty was asked for, by the method or by a fixed weight above 0."""
        return self.method == "penalty" or any(weight for _, weight in self.schedule or ())

    @property
    def removes(self) -> bool:
        """Whether what shifts may be taken out of the inputs. A weight, or the method penalty, asks for that alone."""
        return self.method != "penalty" and self.schedule is None

    @property
    def schedule(self) -> Schedule | None:
        """The fixed weights, each with the share of training at which it starts; None if the weight is automatic."""
        weight: Any = self.weight
        if isinstance(weight, str) and weight == "auto":
            return None
        try:
            pairs = [(0, weight)] if isinstance(weight, Real | str) else weight
            schedule = sorted((float(start), float(value)) for start, value in pairs)
        except (TypeError, ValueError):
            schedule = []
        if not schedule or schedule[0][0] or not all(at < 1 and 0 <= value < math.inf for at, value in schedule):
            raise GraphregError(
                f"weight is {weight!r}. Give auto, a number that is 0 or more, or a schedule of (share of training, "
                "weight) pairs that starts at 0, such as [(0, 100), (0.5, 1)]: on the command line, 0:100,0.5:1."
            )
        return schedule

    def to_dict(self) -> dict[str, Any]:
        """Return the options that a saved model records, as plain JSON values."""
        local = ("encoder", "device", "autocast", "distributed")
        saved = {field.name: getattr(self, field.name) for field in fields(self) if field.name not in local}
        saved = {name: value.item() if hasattr(value, "item") else value for name, value in saved.items()}
        schedule = self.schedule
        weight = "auto" if schedule is None else schedule[0][1] if len(schedule) == 1 else schedule
        return saved | {
            "weight": weight,
            "reach": "inf" if self.reach == math.inf else self.reach,
            "hidden": list(map(int, self.hidden)),
        }
