"""What a fit did, what it cost, and what to worry about."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from typing import Any


@dataclass(frozen=True)
class ConstraintSummary:
    """How one constraint was met, and the dependence on the environment that is left on held-out rows.

    Attributes
    ----------
    dependence, plain_dependence : float
        The share of the output's variation that the environment explains, with the constraint enforced and without.
    """

    constraint: str
    how: str
    dependence: float
    p_value: float
    violated: bool
    plain_dependence: float | None
    plain_p_value: float | None


@dataclass(frozen=True)
class TrialSummary:
    """One candidate model on the held-out rows. `dependence` and `p_value` are those of its worst constraint."""

    model: str
    method: str
    weight: float
    loss: float
    score: float
    dependence: float
    p_value: float
    collapsed: bool
    chosen: bool


@dataclass(frozen=True)
class PartitionSummary:
    """The fit of one partition.

    Attributes
    ----------
    rows, trained_on, held_out : int
        Its own rows; the rows behind its model, with any that it borrowed; and those of them that judged the model.
    metric : {"accuracy", "r2"}
    score, plain_score : float or None
        The metric on held-out training rows, for this model and for plain training on every feature.
    """

    name: str
    graphs: tuple[str, ...]
    rows: int
    trained_on: int = 0
    held_out: int = 0
    environments: int = 0
    model: str = "constant"
    inputs: tuple[str, ...] = ()
    dropped: tuple[str, ...] = ()
    constraints: tuple[ConstraintSummary, ...] = ()
    metric: str = "accuracy"
    score: float | None = None
    plain_score: float | None = None
    trials: tuple[TrialSummary, ...] = ()
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()

    @property
    def given_up(self) -> float | None:
        """How much of the metric the constraints cost in the training environments."""
        return None if self.score is None or self.plain_score is None else self.plain_score - self.score

    def to_dict(self) -> dict[str, Any]:
        """Return the summary as plain JSON values."""
        told = {key: list(value) if isinstance(value, tuple) else value for key, value in asdict(self).items()}
        return told | {"given_up": self.given_up}

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> "PartitionSummary":
        """Undo `to_dict`."""
        told: dict[str, Any] = {key: tuple(value) if isinstance(value, list) else value for key, value in saved.items()}
        del told["given_up"]
        told["constraints"] = tuple(ConstraintSummary(**entry) for entry in saved["constraints"])
        told["trials"] = tuple(TrialSummary(**entry) for entry in saved["trials"])
        return cls(**told)

    def _lines(self) -> Iterator[tuple[str, str]]:
        if self.inputs:
            yield "inputs", ", ".join(self.inputs) + f"; dropped {', '.join(self.dropped)}" * bool(self.dropped)
            if not self.constraints:
                yield "constraint", "none, so it was trained plainly on these inputs"
        for each in self.constraints:
            yield "constraint", each.constraint
            yield "met by", each.how
            plain = ""
            if each.plain_dependence is not None:
                plain = f"; unconstrained {each.plain_dependence:.2%} (p = {each.plain_p_value:.3f})"
            yield "dependence", f"{each.dependence:.2%} left on held-out rows (p = {each.p_value:.3f}){plain}"
        if self.score is not None:
            told = f"{self.score:.3f} on {self.held_out:,} held-out rows"
            if self.given_up is not None:
                change = "given up" if self.given_up >= 0 else "gained"
                told += (
                    f"; plain training {self.plain_score:.3f}, so {abs(self.given_up):.3f} {change} before any shift"
                )
            yield self.metric, told
        yield from (("note", note) for note in self.notes)
        yield from (("WARNING", warning) for warning in self.warnings)

    def __str__(self) -> str:
        where = f" in {self.environments} environment{'s' * (self.environments != 1)}" if self.environments else ""
        lines = (f"  {key:11} {text}" for key, text in self._lines())
        return "\n".join([f"{self.name}: {self.rows:,} rows{where}, {self.model} model", *lines])


@dataclass(frozen=True)
class FitSummary:
    """The fit of every partition. It prints, and is saved with the model."""

    partitions: tuple[PartitionSummary, ...]

    @property
    def warnings(self) -> tuple[str, ...]:
        """Every warning, after its partition's name."""
        return tuple(f"{part.name}: {warning}" for part in self.partitions for warning in part.warnings)

    def to_dict(self) -> dict[str, Any]:
        """Return the summary as plain JSON values."""
        return {"partitions": [part.to_dict() for part in self.partitions], "warnings": list(self.warnings)}

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> "FitSummary":
        """Undo `to_dict`."""
        return cls(tuple(map(PartitionSummary.from_dict, saved["partitions"])))

    def __str__(self) -> str:
        return "\n\n".join(map(str, self.partitions))
