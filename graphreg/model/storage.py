"""A model as a folder: ``model.json`` and the weights that it names. Opening one runs no code.

Weights are written under a name of their own, and ``model.json`` is replaced last, in one step. Whenever a save is
cut short, the folder therefore still holds the whole earlier model. Writers take turns by a lock. A reader needs none:
if its weights have gone, a newer model has come, and it starts again.
"""

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from itertools import starmap
from pathlib import Path
from typing import Any, TypeVar

import safetensors.torch
import torch
from filelock import FileLock

from graphreg import __version__
from graphreg.data.encoding import FeatureEncoding, LabelEncoding
from graphreg.data.tables import Routing
from graphreg.errors import DataError, GraphregError
from graphreg.files import StrPath, replacing, sweeping
from graphreg.graph.formats import dump_graph, parse_graph
from graphreg.model import format1
from graphreg.model.adaptation_state import AdaptationState, Adjustment
from graphreg.model.model import Model, PartitionRecord
from graphreg.model.predictor import Predictor
from graphreg.model.profile import Profile
from graphreg.model.soundness import check_sound
from graphreg.model.summary import FitSummary
from graphreg.settings import EncoderFactory
from graphreg.torch_state import isolated

FORMAT = 3
Module = TypeVar("Module", bound=torch.nn.Module)
MANIFEST, SUMMARY = "model.json", "summary.txt"
_LOCK, _JSON = ".lock", "#json"
_WEIGHTS = re.compile(r"weights-[0-9a-f]{16}\.safetensors")


def model_files(path: StrPath) -> list[Path]:
    """List the files of a folder that belong to its model."""
    return [file for file in Path(path).glob("*") if file.name in (MANIFEST, SUMMARY) or _WEIGHTS.fullmatch(file.name)]


def check_destination(path: StrPath) -> None:
    """Refuse a place where saving would mix the model with, or replace, someone's other files."""
    folder = Path(path)
    if blocker := next((place for place in (folder, *folder.parents) if place.is_file()), None):
        raise DataError(f"{blocker} is a file, and a model is saved as a folder. Choose another name.")
    names = [file.name for file in folder.glob("*") if not file.name.startswith(".")]
    if names and not any(map(_WEIGHTS.fullmatch, names)):
        raise DataError(f"{folder} holds other files, and no graphreg model. Choose a new or an empty folder.")


def packed(model: Model) -> tuple[str, bytes]:
    """Return the text of a model's manifest, and its weights."""
    modules = {
        **{str(at): predictor for at, predictor in enumerate(model.predictors)},
        **{f"reserve{at}": state for at, state in enumerate(model.adaptation_states)},
        **{f"adjustment{at}": adjustment for at, adjustment in model.adjustments.items()},
    }
    weights = safetensors.torch.save(dict(starmap(_as_tensor, torch.nn.ModuleDict(modules).state_dict().items())))
    described = json.loads(json.dumps(_describe(model, _weights_name(weights))))
    return json.dumps(described | {"digest": _digest(described)}, indent=1, ensure_ascii=False), weights


def _as_tensor(name: str, value: Any) -> tuple[str, torch.Tensor]:
    """Return an entry of a state as safetensors takes it. An encoder's extra state becomes the bytes of its JSON."""
    if isinstance(value, torch.Tensor):
        return name, value.contiguous().clone()
    try:
        return name + _JSON, torch.frombuffer(bytearray(json.dumps(value).encode()), dtype=torch.uint8)
    except (TypeError, ValueError) as error:
        raise GraphregError(
            f"the encoder's get_extra_state cannot be saved: {error}. A model holds no code, so return a tensor, or "
            "plain numbers, text, lists and dicts."
        ) from None


def save_model(model: Model, path: StrPath) -> None:
    """Write a model to a folder, in place of any model that is there."""
    check_destination(path)
    folder, (manifest, weights) = Path(path), packed(model)
    weights_file = folder / _weights_name(weights)
    with _writing(folder):
        earlier = next(folder.glob("weights-*.safetensors"), None)
        with sweeping(folder, "weights-*.safetensors"), replacing(weights_file, earlier) as scratch:
            scratch.write_bytes(weights)
        with replacing(folder / SUMMARY) as summary, replacing(folder / MANIFEST) as scratch:
            summary.write_text(f"{model.summary}\n", encoding="utf-8")
            scratch.write_text(manifest + "\n", encoding="utf-8")


@contextmanager
def _writing(folder: Path) -> Iterator[None]:
    """Keep other writers out. However the block ends, leave only the weights that the manifest then names."""
    new = not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / _LOCK):
        try:
            yield
        finally:
            named = (folder / MANIFEST).read_bytes() if (folder / MANIFEST).exists() else b""
            for file in folder.glob("weights-*"):
                if _WEIGHTS.fullmatch(file.name) and file.name.encode() not in named:
                    file.unlink()
            with suppress(OSError):
                (folder / _LOCK).unlink()  # a writer that waits for it notices, and makes another
                if new and not named:
                    folder.rmdir()


def _weights_name(weights: bytes) -> str:
    return f"weights-{hashlib.sha256(weights).hexdigest()[:16]}.safetensors"


def _digest(described: dict[str, Any]) -> str:
    """Sum up a manifest's values, whatever its layout and line ends."""
    return hashlib.sha256(json.dumps(described, sort_keys=True).encode()).hexdigest()[:16]


def _describe(model: Model, weights: str) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "graphreg": __version__,
        "weights": weights,
        "settings": model.settings,
        "graphs": {name: dump_graph(graph) for name, graph in model.graphs.items()},
        "label": {**model.label.to_dict(), "center": model.center, "scale": model.scale, "base": model.base_output},
        "partitions": list(map(asdict, model.partitions)),
        "predictors": [predictor.to_dict(model.columns) for predictor in model.predictors],
        "reserves": [state.to_dict(model.columns) for state in model.adaptation_states],
        "adjusted": list(model.adjustments),
        "adapted_encodings": [
            model.serving[at].encoding.select(list(each.encodings)).to_dict() for at, each in model.adjustments.items()
        ],
        "summary": model.summary.to_dict(),
        "routing": model.routing.to_dict(),
        "profiles": [profile.to_dict() for profile in model.profiles],
        "columns": list(model.table_columns),
    }


def read_model(path: StrPath, encoder: EncoderFactory | None = None) -> Model:
    """Open a model folder. `encoder` is the function that the model was fitted with, if it had one."""
    folder = Path(path)
    if not (folder / MANIFEST).is_file():
        raise DataError(f"{folder} is not a model: it holds no {MANIFEST}. Name a folder that graphreg fit wrote.")
    while True:
        manifest, before = (folder / MANIFEST).read_bytes(), folder.stat().st_mtime_ns
        try:
            return unpacked(manifest, lambda name: (folder / name).read_bytes(), encoder, folder)
        except DataError:
            if (manifest, before) == ((folder / MANIFEST).read_bytes(), folder.stat().st_mtime_ns):
                raise


@isolated()
def unpacked(
    manifest: str | bytes, weights_of: Callable[[str], bytes], encoder: EncoderFactory | None, folder: StrPath
) -> Model:
    """Undo `packed`. `weights_of` gets the weights by the name in the manifest, and `folder` is for messages."""
    try:
        saved = json.loads(manifest)
        if saved["format"] > FORMAT:
            raise DataError(
                f"{folder} has format {saved['format']}, from a newer graphreg; this one reads up to format {FORMAT}. "
                "Upgrade graphreg."
            )
        if (digest := saved.pop("digest", None)) and digest != _digest(saved):
            raise _damaged(folder, f"{MANIFEST} was changed after it was saved")
        weights = weights_of(Path(saved["weights"]).name)
        if _weights_name(weights) != saved["weights"]:
            raise _damaged(folder, f"{saved['weights']} is cut short or changed")
        with torch.random.fork_rng([]):  # new modules draw their first weights
            model = _restore(saved, safetensors.torch.load(weights), encoder, folder)
        if not digest:
            check_sound(model)
        return model
    except GraphregError:
        raise
    except FileNotFoundError as error:
        raise _damaged(folder, f"{Path(error.filename).name} is missing") from None
    except (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RuntimeError):
        raise _damaged(folder, f"{MANIFEST} is cut short or changed") from None


def _damaged(folder: StrPath, cause: str) -> DataError:
    return DataError(f"{folder}: the model is damaged: {cause}. Copy the whole folder again, or fit anew.")


def _restore(
    saved: dict[str, Any], tensors: dict[str, torch.Tensor], factory: EncoderFactory | None, folder: StrPath
) -> Model:
    label, states = saved["label"], defaultdict[str, dict[str, Any]](dict)
    encoding, mend = (
        LabelEncoding.from_dict(label),
        "In Python, pass the same function again, as load_model(path, encoder=...).",
    )
    for name, value in tensors.items():
        module, _, key = name.removesuffix(_JSON).partition(".")
        states[module][key] = json.loads(value.numpy().tobytes()) if name.endswith(_JSON) else value

    def loaded(name: str, module: Module) -> Module:
        module.load_state_dict(states[name])
        return module

    predictors, adaptation_states = [], []
    try:
        for at, entry in enumerate(saved["predictors"]):
            if saved["format"] == 1:
                entry, states[str(at)] = format1.upgraded(entry, states[str(at)])
            predictors.append(loaded(str(at), Predictor.from_dict(entry, encoding.task, factory)))
            if saved["format"] > 1:
                adaptation_states.append(
                    loaded(f"reserve{at}", AdaptationState.from_dict(saved["reserves"][at], predictors[at], factory))
                )
            else:
                adaptation_states.append(format1.adaptation_state(predictors[at]))
    except GraphregError as error:
        raise DataError(f"{folder}: {str(error).removesuffix('.')}. {mend}") from None
    except RuntimeError as error:
        if factory is None:
            raise
        raise DataError(f"{folder}: the saved weights do not fit this encoder. {mend} {error}") from None
    adjustments = {
        at: loaded(f"adjustment{at}", Adjustment(*adaptation_states[at].ties.shape)) for at in saved.get("adjusted", ())
    }
    for adjustment, own in zip(adjustments.values(), saved.get("adapted_encodings", ()), strict=False):
        adjustment.encodings = dict(FeatureEncoding.from_dict(own).items())
    return Model(
        {name: parse_graph(text, format="yaml") for name, text in saved["graphs"].items()},
        Routing.from_dict(saved["routing"]),
        encoding,
        label["center"],
        label["scale"],
        tuple(label["base"]),
        tuple(
            PartitionRecord(part["name"], tuple(part["graphs"]), tuple(part["objectives"]), part["predictor"])
            for part in saved["partitions"]
        ),
        tuple(predictors),
        FitSummary.from_dict(saved["summary"]),
        saved["settings"],
        tuple(adaptation_states),
        adjustments,
        tuple(map(Profile.from_dict, saved["profiles"]) if saved["format"] > 1 else map(format1.profile, predictors)),
        tuple(saved.get("columns", ())),
    )
