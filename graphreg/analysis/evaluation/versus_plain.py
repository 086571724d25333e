"""How one model stands against plain training: what it costs now, and from which size of shift it pays."""

from dataclasses import asdict, dataclass
from typing import Any

from graphreg.model.summary import StressPoint, break_even_of

RUINOUS = 0.5  # a higher price is most of the signal
TRIFLE = 0.01  # a lower price is none: with enough rows, any difference stands out from the noise


@dataclass(frozen=True)
class VersusPlain:
    """One model against plain training. Losses are log-losses or RMSEs, averaged over the test environments.

    Attributes
    ----------
    difference : (float, float)
        The 95% interval of `loss` - `plain_loss`.
    price : float or None
        The share of plain training's gain over the base rate that the model gives up. It is below 0 where the model
        wins, and None where plain training gains nothing.
    stress : tuple of StressPoint
        Both losses as a further shift grows. It is empty where the fits measured no shift.
    same : bool
        Whether the two predict alike on every row.
    reach : float
    """

    loss: float
    plain_loss: float
    difference: tuple[float, float]
    price: float | None
    stress: tuple[StressPoint, ...]
    same: bool
    reach: float

    @property
    def break_even(self) -> float | None:
        """The size of shift beyond which plain training stays the worse; None if the curve ends before that."""
        return None if self.same else break_even_of(self.stress)

    @property
    def gives_up_most(self) -> bool:
        """Whether a model that loses keeps under half of what plain training gains, or is behind the base rate."""
        return self.price is None or self.price > RUINOUS

    @property
    def outcome(self) -> str:
        """One of "same", "wins", "level", "loses" and "ruined".

        A model that loses is ruined if it gives up most of the signal, or if no shift within its reach would repay it.
        """
        if self.same:
            return "same"
        if self.difference[0] <= 0 <= self.difference[1] or (self.price is not None and abs(self.price) < TRIFLE):
            return "level"
        if self.loss < self.plain_loss:
            return "wins"
        unpaid = self.stress and (self.break_even is None or self.break_even > self.reach)
        return "ruined" if self.gives_up_most or unpaid else "loses"

    def to_dict(self) -> dict[str, Any]:
        """Return the standing as plain JSON values."""
        told = {name: getattr(self, name) for name in ("outcome", "loss", "plain_loss", "price", "break_even")}
        return told | {"difference": list(self.difference), "stress": list(map(asdict, self.stress))}
