"""The torch module of one partition: a blend of learners, each behind a removal and before a calibration."""

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from copy import deepcopy
from functools import cached_property
from typing import Any, Self, cast

import torch
from torch import Tensor, nn

from graphreg.data.encoding import FeatureEncoding, Layout
from graphreg.data.tables import Table
from graphreg.model.learners import LEARNERS, Learner
from graphreg.model.learners.learner import crossed, crossed_additive
from graphreg.model.removal import Removal
from graphreg.settings import EncoderFactory
from graphreg.stats import Rows, Task, weighted_sum
from graphreg.stats.solvers import fit_head

PRIOR_ROWS = 4  # that hold the gain to 1


class Calibration(nn.Module):
    """One gain for all outputs, and an offset for each. It starts as the identity."""

    gain: Tensor
    offset: Tensor

    def __init__(self, outputs: int) -> None:
        super().__init__()
        self.register_buffer("gain", torch.ones(()))
        self.register_buffer("offset", torch.zeros(outputs))

    @classmethod
    def fit(cls, output: Tensor, rows: Rows, task: Task, gain: Tensor | None = None) -> Self:
        """Minimize the loss of `output` on `rows`; by the offset alone, if `gain` is given. Few rows change little."""
        output, start = output.double(), 1.0 if gain is None else float(gain)
        free = output[None][: int(gain is None)]
        target, ridge = task.indicators(rows.label), PRIOR_ROWS / len(rows)
        fixed = start * output + (0 if rows.offset is None else rows.offset)
        gains, _, offset = fit_head(task, fixed, free, output[:, :0], target, ridge, weight=rows.weight)
        calibration = cls(task.outputs)
        calibration.gain, calibration.offset = (start + gains.sum()).clamp_min(0).float(), offset.float()
        return calibration

    def average_over(self, output: Tensor, offsets: Tensor, task: Task) -> None:
        """Change so as to give some outputs, as nearly as it can, the mean of their predictions under some offsets."""
        own = self(output).double()
        target = task.expected((own[:, None] + offsets).flatten(0, 1)).unflatten(0, (len(own), -1)).mean(1)
        gains, _, offset = fit_head(task, own, own[None], own[:, :0], target, 0)
        self.gain, self.offset = (self.gain * (1 + gains[0])).float(), (self.offset * (1 + gains[0]) + offset).float()

    def forward(self, output: Tensor) -> Tensor:
        """Map (rows, outputs) to the same shape."""
        return output * self.gain + self.offset


class ColdStart(nn.Module):
    """Shrinks the output towards the base rate, by a share for each column in which a row's id is new.

    A learner knows its training users by their other traits too, and is far too sure of a stranger who shares those.
    """

    places: Tensor
    limits: Tensor
    shares: Tensor
    base: Tensor

    def __init__(self, ids: int, outputs: int) -> None:
        super().__init__()
        self.register_buffer("places", torch.zeros(ids, dtype=torch.int64))
        for name, size in (("limits", ids), ("shares", ids), ("base", outputs)):
            self.register_buffer(name, torch.zeros(size))

    @classmethod
    def fit(cls, output: Tensor, held_out: Rows, layout: Layout, read: Tensor, base: Tensor) -> Self | None:
        """Minimize the loss of `output` on held-out rows. Return None if no id is among the inputs that are `read`."""
        marks = [
            (layout.encoding.slices[name].start + mark[0], mark[1])
            for name, each in layout.encoding.items()
            if (mark := each.new_mark) and read[layout.encoding.slices[name].start]
        ]
        if not marks:
            return None
        module, task = cls(len(marks), layout.task.outputs), layout.task
        module.places, module.limits = (torch.tensor(each) for each in zip(*marks, strict=True))
        pulls = (module._new(held_out.inputs).T[:, :, None] * (base - output)).double()
        target, ridge, output = task.indicators(held_out.label), PRIOR_ROWS / len(held_out), output.double()
        shares = fit_head(task, output, pulls, output[:, :0], target, ridge, weight=held_out.weight)[0]
        module.shares, module.base = shares.clamp(0, 1).float(), base
        return module

    def forward(self, output: Tensor, share: Tensor) -> Tensor:
        """Shrink outputs by their rows' `share`."""
        return output + share.clamp_max(1) * (self.base - output)

    def share(self, inputs: Tensor) -> Tensor:
        """Add up the shares of each row's new ids, in the shape (rows, 1)."""
        return (self._new(inputs) * self.shares).sum(1, keepdim=True)

    def _new(self, inputs: Tensor) -> Tensor:
        return (inputs.index_select(1, self.places) < self.limits).to(self.shares.dtype)


class Term(nn.Module):
    """Encoded rows lose what shifts, go through a learner, and are calibrated, for new ids apart."""

    def __init__(
        self, removal: Removal, learner: Learner, calibration: Calibration, cold_start: ColdStart | None = None
    ) -> None:
        super().__init__()
        self.removal, self.learner, self.calibration, self.cold_start = removal, learner, calibration, cold_start

    def forward(self, inputs: Tensor) -> Tensor:
        """Map (rows, width) to (rows, outputs)."""
        output = self.calibration(self.learner(self.removal(inputs)))
        return output if self.cold_start is None else self.cold_start(output, self.cold_start.share(inputs))

    def pairs(self, left: Tensor, right: Tensor, theirs: Tensor) -> Tensor:
        """Do as `crossed`. Unless a projection mixes them, the two sides reach the learner apart."""
        if len(self.removal.writes):
            return crossed(self, left, right, theirs)
        output, cold = (
            self.calibration(self.learner.pairs(self.removal(left), self.removal(right), theirs)),
            self.cold_start,
        )
        return output if cold is None else cold(output, crossed_additive(cold.share, left, right, theirs))

    def frozen(self) -> "Term":
        """Return a copy that is ready to predict."""
        term = deepcopy(self)
        return Term(
            term.removal.double(),
            term.learner.frozen(),
            term.calibration.double(),
            term.cold_start and term.cold_start.double(),
        )


class Predictor(nn.Module):
    """A weighted mean of terms that read the same encoded columns."""

    def __init__(self, terms: Sequence[Term], shares: Sequence[float]) -> None:
        super().__init__()
        self.layout, self.shares = terms[0].learner.layout, tuple(shares)
        self.encoding, self.terms = self.layout.encoding, nn.ModuleList(term.frozen() for term in terms)

    def __iter__(self) -> Iterator[tuple[float, Term]]:
        """Yield each term after its share."""
        return zip(self.shares, cast(Iterable[Term], self.terms), strict=True)

    @cached_property
    def used(self) -> FeatureEncoding:
        """The encoding of the columns that the fit did not drop."""
        read = torch.stack([term.removal.mask for _, term in self]).any(0)
        return self.encoding.select([name for name, where in self.encoding.slices.items() if read[where].any()])

    def forward(self, inputs: Tensor) -> Tensor:
        """Map encoded rows, (rows, width) in float64, to (rows, outputs)."""
        return weighted_sum((share, term(inputs)) for share, term in self)

    def pairs(self, left: Tensor, right: Tensor, theirs: Tensor) -> Tensor:
        """Do as `crossed`."""
        return weighted_sum((share, term.pairs(left, right, theirs)) for share, term in self)

    @torch.no_grad()
    def predict(self, table: Table) -> Tensor:
        """Return the output for a table, which need not hold the dropped columns."""
        return self(encoded(table, self.encoding, self.used))

    def to_dict(self, read: Container[str]) -> dict[str, Any]:
        """Describe, in plain JSON, all but the tensors. Only the columns that are `read` keep their values legible."""
        terms = [
            {
                "share": share,
                "directions": len(term.removal.writes),
                "learner": term.learner.kind,
                "sizes": term.learner.sizes,
                "cold_start": len(term.cold_start.places) if term.cold_start else 0,
            }
            for share, term in self
        ]
        return {
            "encoding": self.encoding.to_dict(read),
            "blocks": self.layout.constrained,
            "joint": self.layout.joint,
            "terms": terms,
        }

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any], task: Task, encoder: EncoderFactory | None) -> Self:
        """Undo `to_dict`. The tensors are then to be loaded."""
        encoding = FeatureEncoding.from_dict(saved["encoding"])
        layout = Layout(encoding, task, tuple(map(tuple, saved["blocks"])), saved["joint"])
        terms = [
            Term(
                Removal(encoding.width, term["directions"]),
                LEARNERS[term["learner"]](layout, encoder, **term["sizes"]),
                Calibration(task.outputs),
                ColdStart(term["cold_start"], task.outputs) if term.get("cold_start") else None,
            )
            for term in saved["terms"]
        ]
        return cls(terms, [term["share"] for term in saved["terms"]])


def encoded(table: Table, encoding: FeatureEncoding, used: FeatureEncoding) -> Tensor:
    """Encode a table in float64, reading only the `used` columns. The others are zeros."""
    inputs = torch.zeros(len(table), encoding.width, dtype=torch.float64)
    inputs[:, encoding.indices(used.columns)] = torch.from_numpy(used.transform(table)).double()
    return inputs
