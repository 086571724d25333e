"""What a model made of each column."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor

from graphreg.data.encoding import FeatureEncoding
from graphreg.files import StrPath
from graphreg.model.model import Model
from graphreg.model.storage import FORMAT, MANIFEST, _digest, read_model
from graphreg.model.summary import ColumnSummary, FitSummary, PartitionSummary
from graphreg.render.pages import fill
from graphreg.render.pages.text import aligned

LEGEND = (
    "Worth is how much the held-out loss rises when the column is shuffled, as a share of a constant's loss.",
    "Plain is its worth in plain training. Shift is how far its farthest environment lies out, in its own deviations.",
)
_UNRECORDED = (
    "This model was fitted in format 1, which recorded no worth or shift, nor whether a kept column was shrunk. "
    "Fit it again to see them.",
)
_ADAPTED = ("This describes the fit. The model was adapted since: its summary says what that restored or relearned.",)
_MASK = re.compile(r"(\d+)\.(?:terms\.\d+\.removal\.)?mask")  # a predictor's number, in either format

#: A predictor's encoding, with the mask of the inputs that each of its terms reads.
_Reader = tuple[FeatureEncoding, Sequence[Tensor]]


@dataclass(frozen=True)
class PartitionExplanation:
    """The columns of one partition, the most valuable first."""

    name: str
    columns: tuple[ColumnSummary, ...]

    @property
    def heading(self) -> str:
        """The name, with a count of each fate."""
        fates = Counter(column.fate for column in self.columns)
        counts = ", ".join(f"{fates[fate]} {fate}" for fate in ("kept", "shrunk", "dropped") if fates[fate])
        return f"{self.name}: {counts or 'it had no rows to train on, so it reads no column'}"


@dataclass(frozen=True, repr=False)
class Explanation:
    """How each column was read, its fate, its worth and its shift. It prints, and shows itself in a notebook."""

    partitions: tuple[PartitionExplanation, ...]
    adapted: bool = False

    @property
    def legend(self) -> tuple[str, ...]:
        """What the figures mean, or why there are none."""
        return (LEGEND if self._measured else _UNRECORDED) + _ADAPTED * self.adapted

    @property
    def _measured(self) -> bool:
        return any(column.worth is not None for part in self.partitions for column in part.columns)

    def to_dict(self) -> dict[str, Any]:
        """Return the explanation as plain JSON values."""
        partitions = [{"name": part.name, "columns": list(map(asdict, part.columns))} for part in self.partitions]
        return {"partitions": partitions, "legend": list(self.legend)}

    def __repr__(self) -> str:
        return "\n\n".join([*map(self._table, self.partitions), "\n".join(self.legend)])

    def _repr_html_(self) -> str:
        return fill("render/pages/explanation.html", explanation=self)

    def _table(self, part: PartitionExplanation) -> str:
        figures = {"worth": ("worth", ".1%"), "plain": ("plain_worth", ".1%"), "shift": ("shift", ".2f")}
        figures = figures if self._measured else {}
        table = [["column", "read as", "fate", *figures, "why"]]
        for column in part.columns:
            cells = (
                "-" if (value := getattr(column, key)) is None else f"{value:{form}}" for key, form in figures.values()
            )
            table.append([column.name, column.read_as, column.fate, *cells, column.reason])
        lines = aligned(table, left=(0, 1, 2, 3 + len(figures))) if part.columns else []
        return "\n  ".join([part.heading, *lines])


def by_worth(columns: Iterable[ColumnSummary]) -> tuple[ColumnSummary, ...]:
    """Put first the columns that are worth the most to either model, so that a costly loss stands at the top."""
    return tuple(sorted(columns, key=lambda column: -max(column.worth or 0.0, column.plain_worth or 0.0)))


def explain(model: Model) -> Explanation:
    """Explain a model that is open."""
    readers = [(each.encoding, [term.removal.mask for _, term in each]) for each in model.predictors]
    return _explanation(model.summary, [part.predictor for part in model.partitions], readers)


def explain_folder(path: StrPath) -> Explanation:
    """Explain a saved model without building its learners, so that a user's own encoder is not needed."""
    try:
        saved = json.loads((Path(path) / MANIFEST).read_bytes())
        digest = saved.pop("digest", None)
        if saved["format"] <= FORMAT and (not digest or digest == _digest(saved)):
            masks: list[list[Tensor]] = [[] for _ in saved["predictors"]]
            for name, tensor in safetensors.torch.load_file(Path(path) / Path(saved["weights"]).name).items():
                if found := _MASK.fullmatch(name):
                    masks[int(found[1])].append(tensor)
            encodings = (FeatureEncoding.from_dict(each["encoding"]) for each in saved["predictors"])
            readers = list(zip(encodings, masks, strict=True))
            serving = [part["predictor"] for part in saved["partitions"]]
            return _explanation(FitSummary.from_dict(saved["summary"]), serving, readers)
    except (OSError, ValueError, LookupError, TypeError, AttributeError, safetensors.SafetensorError):
        pass
    return explain(read_model(path))  # which says what is wrong with the folder


def _explanation(summary: FitSummary, serving: Sequence[int | None], readers: Sequence[_Reader]) -> Explanation:
    return Explanation(
        tuple(
            PartitionExplanation(part.name, by_worth(part.columns or (() if at is None else _read(part, *readers[at]))))
            for part, at in zip(summary.partitions, serving, strict=True)
        ),
        adapted=any(part.adaptation for part in summary.partitions),
    )


def _read(part: PartitionSummary, encoding: FeatureEncoding, masks: Sequence[Tensor]) -> Iterator[ColumnSummary]:
    """Tell what a predictor shows by itself, for a summary that lists no columns."""
    read = torch.stack(list(masks)).bool().any(0)
    for name, where in encoding.slices.items():
        fate = ("kept", "the model reads it") if read[where].any() else ("dropped", "the fit took it out")
        yield ColumnSummary(name, "", encoding[name].describe(), *fate)
    for node in part.dropped:
        yield ColumnSummary(node, node, "not read", "dropped", "the graph rules it out")
