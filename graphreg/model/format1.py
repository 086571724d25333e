"""Opening the predictors of format 1, where one network held the scaling, the removal and the calibration."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from scipy.special import ndtri
from torch import Tensor

from graphreg.model.adaptation_state import AdaptationState
from graphreg.model.predictor import Predictor
from graphreg.model.profile import ColumnProfile, Extremes, Profile
from graphreg.model.removed_features import RemovedFeatures
from graphreg.model.sketch import QUANTILES, DistributionSketch

State = dict[str, Tensor]
_RENAMED = {"encoders": "towers", "codes": "bottlenecks", "head": "head"}


def upgraded(entry: Mapping[str, Any], state: State) -> tuple[dict[str, Any], State]:
    """Return a predictor's description and tensors as the current format has them."""
    told, center, scale = entry["architecture"], state["center"], state["scale"].double()
    if told["kind"] == "linear":
        learner = _folded(state, len(told["blocks"]), told["joint"])
    else:
        split = ((*name.partition("."), value) for name, value in state.items())
        learner = {f"{_RENAMED[part]}.{rest}": value for part, _, rest, value in split if part in _RENAMED}
    tensors = {
        "removal.center": center,
        "removal.mask": state["mask"].bool(),
        "removal.reads": state["reads"] / scale[:, None],
        "removal.writes": state["writes"] * scale,
        **{f"learner.{name}": value for name, value in {**learner, "center": center, "scale": scale}.items()},
        "calibration.gain": state["gain"],
        "calibration.offset": state["offset"],
    }
    term = {
        "share": 1.0,
        "directions": told["directions"],
        "learner": told["kind"],
        "sizes": {"hidden": told["hidden"]},
    }
    described = {"encoding": entry["encoding"], "blocks": told["blocks"], "joint": told["joint"], "terms": [term]}
    return described, {f"terms.0.{name}": value for name, value in tensors.items()}


def adaptation_state(predictor: Predictor) -> AdaptationState:
    """Return what a predictor alone says of what was set aside. Format 1 kept no plain model, and no figures."""
    ((_, term),), layout = predictor, predictor.layout
    dropped = [name for name in layout.encoding.columns if name not in predictor.used.columns]
    return AdaptationState(
        predictor, None, RemovedFeatures.of(layout, dropped, term.removal, layout, None), predictor.shares, 0
    )


def profile(predictor: Predictor) -> Profile:
    """Return what the encoding alone says of training. The rest is set so that only gross faults show."""
    columns, normal = {}, ndtri((np.arange(QUANTILES) + 0.5) / QUANTILES)
    for name, entry in ((each["name"], each) for each in predictor.encoding.to_dict()["columns"]):
        filled = 0.05 if entry.get("indicator") else 1.0
        if deviation := entry.get("deviation"):
            gauge = DistributionSketch((entry["mean"] + deviation * normal).tolist(), deviation)
            columns[name] = ColumnProfile(gauge, Extremes(filled, 0.05, 1.0, deviation / 5, deviation * 5))
        elif values := entry.get("values"):
            gauge = DistributionSketch(list(range(len(values))), None)
            columns[name] = ColumnProfile(gauge, Extremes(filled, 0.05 * (len(values) > 1), 0.5, None, None))
    return Profile(0, columns)


def _folded(state: State, blocks: int, joint: bool) -> State:
    """Multiply out a linear model that had a layer for each block, and a head."""
    if joint:
        return {"layer.weight": state["codes.0.weight"], "layer.bias": state["codes.0.bias"]}
    head = state["head.1.weight"].double()
    weights, biases = (
        [state[f"codes.{at + 1}.{name}"].double() for at in range(blocks)] for name in ("weight", "bias")
    )
    kept = head.shape[1] - sum(map(len, biases))
    first = torch.block_diag(torch.eye(kept, dtype=torch.float64), *weights)
    return {"layer.weight": head @ first, "layer.bias": head[:, kept:] @ torch.cat(biases) + state["head.1.bias"]}
