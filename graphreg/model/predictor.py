"""The torch module of one partition."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import deepcopy
from functools import cached_property
from typing import Any, Self, cast

import torch
from torch import Tensor, nn

from graphreg.data.encoding import FeatureEncoding, Layout
from graphreg.data.tables import Table
from graphreg.model.calibration import Calibration, ColdStart
from graphreg.model.learners import LEARNERS, Learner
from graphreg.model.removal import Removal
from graphreg.settings import EncoderFactory
from graphreg.stats import Task, weighted_sum


class Term(nn.Module):
    """Encoded rows lose what shifts, go through a learner, and are calibrated."""

    def __init__(
        self, removal: Removal, learner: Learner, calibration: Calibration, cold_start: ColdStart | None = None
    ) -> None:
        super().__init__()
        self.removal, self.learner, self.calibration, self.cold_start = removal, learner, calibration, cold_start

    def forward(self, inputs: Tensor) -> Tensor:
        """Map (rows, width) to (rows, outputs)."""
        output = self.calibration(self.learner(self.removal(inputs)))
        return output if self.cold_start is None else self.cold_start(output, inputs)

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

    @torch.no_grad()
    def predict(self, table: Table) -> Tensor:
        """Return the output for a table, which need not hold the dropped columns."""
        return self(encoded(table, self.encoding, self.used))

    def to_dict(self) -> dict[str, Any]:
        """Describe, in plain JSON, all but the tensors."""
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
            "encoding": self.encoding.to_dict(),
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
