"""What a fit did, what it cost, and what to worry about."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import pairwise, repeat
from typing import Any

from graphreg.errors import Notice, counted


@dataclass(frozen=True)
class ConstraintSummary:
    """How one constraint was met, and the dependence on the environment that is left.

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
    """One candidate model on the held-out rows.

    Attributes
    ----------
    dependence, p_value : float
        Those of its worst constraint.
    chosen : bool
        Whether it has the largest `share` of the model.
    stressed_loss : float or None
        Its loss under the worst shift within the reach.
    """

    model: str
    method: str
    weight: float
    loss: float
    score: float
    dependence: float
    p_value: float
    collapsed: bool
    chosen: bool
    share: float | None = None
    stressed_loss: float | None = None
    removed: str = ""


@dataclass(frozen=True)
class ColumnSummary:
    """What became of one column. Figures that a model of format 1 did not record are None.

    Attributes
    ----------
    read_as : str
    fate : {"kept", "shrunk", "dropped"}
    worth, plain_worth : float or None
        How much the held-out loss rises when the column is shuffled, as a share of a constant's loss: in this model,
        and in plain training.
    shift : float or None
        How far it lies from the other environments in the farthest one, in its own deviations.
    """

    name: str
    node: str
    read_as: str
    fate: str
    reason: str
    worth: float | None = None
    plain_worth: float | None = None
    shift: float | None = None


@dataclass(frozen=True)
class StressPoint:
    """Both models' held-out log-loss, or RMSE, under a shift `size` times as large as those that training showed."""

    size: float
    graphreg: float
    plain: float


def break_even_of(curve: Sequence[StressPoint]) -> float | None:
    """Find the size of shift beyond which plain training stays the worse; None if the curve ends before that."""
    leads = [(point.size, point.plain - point.graphreg) for point in curve]
    if not leads or leads[-1][1] <= 0:
        return None
    crossings = (
        low + (high - low) * behind / (behind - ahead)
        for (low, behind), (high, ahead) in pairwise(leads)
        if behind <= 0 < ahead
    )
    return max(crossings, default=0.0)


@dataclass(frozen=True)
class AdaptationSummary:
    """What adapting did to one partition.

    Attributes
    ----------
    rows, labelled : int
        The new rows that it used, and how many of them had a label.
    restored, relearned, left : dict
        The columns or directions that the fit had set aside, each with the reason for its fate.
    base_rate : str
        What became of the base rate.
    """

    rows: int
    labelled: int
    restored: dict[str, str]
    relearned: dict[str, str]
    left: dict[str, str]
    base_rate: str
    notes: tuple[str, ...] = ()

    def lines(self) -> Iterator[tuple[str, str]]:
        """Yield the text, each line after its heading."""
        yield "adapted", f"to {self.rows:,} new rows, {self.labelled or 'none'} of them with labels"
        yield "base rate", self.base_rate
        for fate in ("restored", "relearned", "left"):
            for name, reason in (getattr(self, fate) or {"nothing": ""}).items():
                yield fate, name + (f": {reason}" if reason else "")
        yield from (("note", note) for note in self.notes)


@dataclass(frozen=True)
class PartitionSummary:
    """The fit of one partition.

    Attributes
    ----------
    rows, trained_on, held_out : int
        Its own rows; the rows behind its model, with any that it borrowed; and those of them that judged the model.
    model : str
        The kind of learner that has the largest share.
    metric : {"accuracy", "r2"}
    score, plain_score : float or None
        The metric on held-out training rows, for this model and for plain training on every feature.
    log_loss, auc, rmse, plain_log_loss, plain_auc, plain_rmse : float or None
        Further metrics on those rows, as far as they suit the label.
    dropped : tuple of str
        The nodes that the graph drops, and the columns that the fit does.
    validation : str
        Which rows were held out.
    blend : tuple of (str, float)
        Each kind of learner's share of the model.
    break_even : float or None
        The size of shift from which this model's loss is below plain training's; None if no shift gets there.
    adaptation : AdaptationSummary or None
        What adapting did. The other figures are those of the fit.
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
    warnings: tuple[Notice, ...] = ()
    validation: str = ""
    blend: tuple[tuple[str, float], ...] = ()
    log_loss: float | None = None
    auc: float | None = None
    rmse: float | None = None
    plain_log_loss: float | None = None
    plain_auc: float | None = None
    plain_rmse: float | None = None
    columns: tuple[ColumnSummary, ...] = ()
    stress: tuple[StressPoint, ...] = ()
    break_even: float | None = None
    adaptation: AdaptationSummary | None = None

    @property
    def given_up(self) -> float | None:
        """How much of the metric the constraints cost in the training environments."""
        return None if self.score is None or self.plain_score is None else self.plain_score - self.score

    def to_dict(self) -> dict[str, Any]:
        """Return the summary as plain JSON values."""
        told = {key: list(value) if isinstance(value, tuple) else value for key, value in asdict(self).items()}
        codes = [warning.code for warning in self.warnings]
        return told | {"given_up": self.given_up, "blend": dict(self.blend), "warning_codes": codes}

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> "PartitionSummary":
        """Undo `to_dict`."""
        told: dict[str, Any] = {key: tuple(value) if isinstance(value, list) else value for key, value in saved.items()}
        del told["given_up"]
        told["warnings"] = tuple(map(Notice, told["warnings"], told.pop("warning_codes", repeat(""))))
        kinds = {
            "constraints": ConstraintSummary,
            "trials": TrialSummary,
            "columns": ColumnSummary,
            "stress": StressPoint,
        }
        told |= {key: tuple(kind(**entry) for entry in saved.get(key, ())) for key, kind in kinds.items()}
        told["blend"] = tuple(saved.get("blend", {}).items())
        if adaptation := saved.get("adaptation"):
            told["adaptation"] = AdaptationSummary(**adaptation | {"notes": tuple(adaptation["notes"])})
        return cls(**told)

    def _lines(self) -> Iterator[tuple[str, str]]:
        if len(self.blend) > 1:
            yield "blend", ", ".join(f"{share:.0%} {kind}" for kind, share in self.blend)
        if self.inputs or self.dropped:
            dropped = f"; dropped {shortened(self.dropped, 20)}" if self.dropped else ""
            yield "inputs", (", ".join(self.inputs) or "none") + dropped
            if not self.constraints:
                yield "constraint", "none, so it was trained plainly on these inputs"
        for each in self.constraints:
            yield "constraint", each.constraint
            yield "met by", each.how
            plain = ""
            if each.plain_dependence is not None:
                plain = f"; unconstrained {each.plain_dependence:.2%} (p = {each.plain_p_value:.3f})"
            where = "" if self.validation else " on held-out rows"  # as format 1 measured it
            yield "dependence", f"{each.dependence:.2%} left{where} (p = {each.p_value:.3f}){plain}"
        if self.validation:
            yield "held out", self.validation
        if self.score is not None:
            told = f"{self.score:.3f} on {self.held_out:,} held-out rows"
            if self.given_up is not None:
                change = f"{abs(self.given_up):.3f} {'given up' if self.given_up >= 0 else 'gained'}"
                told += f"; plain training {self.plain_score:.3f}, so {change} before any shift"
            yield self.metric, told
        for name in ("log_loss", "auc", "rmse"):
            if (value := getattr(self, name)) is not None:
                theirs = getattr(self, f"plain_{name}")
                plain = "" if theirs is None else f"; plain training {theirs:.4g}"
                yield name.replace("_", "-"), f"{value:.4g}{plain}"
        if self.break_even:
            size = f"{self.break_even:.2g} times as large as those between these environments"
            yield "pays off", f"once a shift is {size}"
        yield from (("note", note) for note in self.notes)
        yield from (("WARNING", warning) for warning in self.warnings)
        yield from self.adaptation.lines() if self.adaptation else ()

    def __str__(self) -> str:
        where = f" in {counted(self.environments, 'environment')}" if self.environments else ""
        lines = (f"  {key:11} {text}" for key, text in self._lines())
        model = "blended" if len(self.blend) > 1 else self.model
        return "\n".join([f"{self.name}: {self.rows:,} rows{where}, {model} model", *lines])


def shortened(names: Sequence[str], most: int) -> str:
    """List the first few of some names, and count the rest."""
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


@dataclass(frozen=True)
class FitSummary:
    """The fit of every partition. It prints, and is saved with the model."""

    partitions: tuple[PartitionSummary, ...]

    @property
    def warnings(self) -> tuple[Notice, ...]:
        """Every warning, after its partition's name."""
        return tuple(
            Notice(f"{part.name}: {warning}", warning.code) for part in self.partitions for warning in part.warnings
        )

    def to_dict(self) -> dict[str, Any]:
        """Return the summary as plain JSON values."""
        warnings = {"warnings": list(self.warnings), "warning_codes": [each.code for each in self.warnings]}
        return {"partitions": [part.to_dict() for part in self.partitions], **warnings}

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> "FitSummary":
        """Undo `to_dict`."""
        return cls(tuple(map(PartitionSummary.from_dict, saved["partitions"])))

    def __str__(self) -> str:
        return "\n\n".join(map(str, self.partitions))
