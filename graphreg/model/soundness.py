"""Whether the parts of an opened model fit together. A manifest that has no digest could be damaged in any way."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields, is_dataclass
from functools import cache
from types import UnionType
from typing import Any, get_args, get_origin, get_type_hints

from graphreg.model.model import Model
from graphreg.settings import Settings

_hints: Callable[[Any], dict[str, Any]] = cache(get_type_hints)


def check_sound(model: Model) -> None:
    """Raise `ValueError` unless each value has the type that its field declares, and the parts agree in number."""
    encodings = [each.encoding for each in model.predictors]
    encodings += [each.layout.encoding for each in model.adaptation_states]
    columns = [encoding[name] for encoding in encodings for name in encoding.columns]
    classes, parts = model.label.classes, model.partitions
    served = [graph for part in parts for graph in part.graphs]
    claims = (
        set(model.settings) <= {"feature_names", *(field.name for field in fields(Settings))},
        float(model.settings.get("reach", 0)) >= 0,
        _conforms(model.settings.get("feature_names", ()), Sequence[str]),
        all(_conforms(each, type(each)) for each in (model, *encodings, *columns)),
        all(_conforms(predictor.shares, tuple[float, ...]) for predictor in model.predictors),
        all(math.isclose(sum(predictor.shares), 1, abs_tol=1e-6) for predictor in model.predictors),
        classes is None or (classes.ndim == 1 and classes.dtype != object and 1 < len(set(classes)) == len(classes)),
        len(model.base_output) == model.label.task.outputs,
        sorted(served) == sorted(model.routing.graphs) == sorted(model.graphs),
        {part.predictor for part in parts} - {None} == set(range(len(model.predictors))),
        len(model.profiles) == len(model.predictors),
        len(model.summary.partitions) == len(parts) > 0 and str(model.summary),
    )
    if not all(claims):
        raise ValueError("the model's parts do not fit together")


def _conforms(value: Any, hint: Any) -> bool:
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is UnionType:
        return any(_conforms(value, each) for each in arguments)
    if origin is tuple and arguments[-1] is not ...:
        sized = isinstance(value, list | tuple) and len(value) == len(arguments)
        return sized and all(map(_conforms, value, arguments))
    if origin in (tuple, Sequence):
        return isinstance(value, list | tuple) and _all_conform(value, arguments[0])
    if origin in (dict, Mapping):
        return isinstance(value, Mapping) and _all_conform(list(value.values()), arguments[1])
    if hint is float:
        return isinstance(value, int | float) and not math.isnan(value)
    if hint in (str, int, bool, type(None)):
        return isinstance(value, hint)
    if is_dataclass(hint) and hint.__module__.startswith(("graphreg.model", "graphreg.data")):
        names, hints = (field.name for field in fields(hint)), _hints(hint)
        return is_dataclass(value) and all(_conforms(getattr(value, name), hints[name]) for name in names)
    return True


def _all_conform(values: Sequence[Any], hint: Any) -> bool:
    if hint is str:  # there may be millions of ids
        return set(map(type, values)) <= {str}
    return all(_conforms(value, hint) for value in values)
