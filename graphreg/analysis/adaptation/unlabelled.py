"""Adapting one predictor without labels, as far as its graph allows."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import torch
from torch import Tensor

from graphreg.analysis.adaptation.base_rate import BaseRate, estimate_base_rate
from graphreg.analysis.adaptation.identifiability import Identifiability
from graphreg.analysis.adaptation.ties import Tie, TieTest
from graphreg.model.adaptation_state import AdaptationState, Adjustment, Views
from graphreg.model.removed_features import Piece
from graphreg.stats.arrays import whitened
from graphreg.stats.solvers import fit_head
from graphreg.tuning import NEGLIGIBLE

LEAST_ROWS = 30
RIDGE = 1e-3
# Logits for each deviation of the features. A head that wants more has been told of ties that no labels could have.
STEEPEST, RETREAT = 6.0, 0.8
ANCHORS_GAP = 0.5  # of what the anchor explains of a piece: its inputs may explain this much more, by way of the label


@dataclass(frozen=True)
class NewRows:
    """An adaptation state's views of some new rows.

    Attributes
    ----------
    independent : float
        How many rows they are worth, once copies are counted once.
    unusable : mapping
        The columns that the fit set aside, and that these rows lack or hold broken, each with which it is.
    whole : bool
        Whether all such columns are there and vary, so that plain training can be judged.
    wild : str or None
        A trusted column that is far from anything in training, as in a broken feed.
    """

    inputs: Tensor
    views: Views
    independent: float
    unusable: Mapping[str, str]
    whole: bool
    wild: str | None


@dataclass
class Finding:
    """An adjustment, and the fate of each piece: a word, and its reason."""

    adjustment: Adjustment
    fates: dict[str, tuple[str, str]] = field(default_factory=dict)


@dataclass(frozen=True)
class Unlabelled:
    """What some new rows say by themselves.

    Attributes
    ----------
    base : Tensor of shape (outputs,)
        The base rate's output in training.
    worth : mapping
        What each column was worth to plain training.
    """

    state: AdaptationState
    identifiability: Identifiability
    rows: NewRows
    base: Tensor
    worth: Mapping[str, float | None]

    @cached_property
    def base_rate(self) -> BaseRate:
        """The new base rate, where the anchor's distribution given the label carries over."""
        state, task = self.state, self.state.layout.task
        if self.identifiability.carries != "likelihood" or self.rows.wild or self.rows.independent < LEAST_ROWS:
            return BaseRate(torch.zeros_like(self.base), "not asked")
        sketch, known = (state.sketch, float(state.rows)) if state.rows else (self.base[None], torch.inf)
        return estimate_base_rate(
            task, self.rows.views.anchor, sketch, self.rows.independent, known, float(state.noise)
        )

    @cached_property
    def ties(self) -> dict[Piece, Tie | str]:
        """Each piece's tie to the label now, or why it cannot be judged."""
        state, rows, pieces = self.state, self.rows, self.state.pieces
        obstacles = list(map(self._obstacle, pieces.pieces))
        if all(obstacles):
            return {piece: str(obstacle) for piece, obstacle in zip(pieces.pieces, obstacles, strict=True)}
        expected = whitened(state.layout.task.expected(self._anchor))
        now = state.entanglement(rows.inputs, rows.views.features, expected)
        # An imperfect anchor leaves its inputs something to say of the label, and so of a piece that follows the label.
        through_label = [(whitened(rows.views.features[:, span]).T @ expected).square().sum() for span in pieces.spans]
        entangled = torch.maximum(state.entangled, now - ANCHORS_GAP * torch.stack(through_label) / len(expected) ** 2)
        return {
            piece: obstacle or self._test(span, float(share))
            for piece, obstacle, span, share in zip(pieces.pieces, obstacles, pieces.spans, entangled, strict=True)
        }

    def finding(self) -> Finding:
        """Restore plain training if all that was set aside has held. Otherwise relearn what can be, piece by piece."""
        adjustment, views = Adjustment(*self.state.ties.shape), self.rows.views
        fates = {piece.name: self._fate(piece, tie) for piece, tie in self.ties.items()}
        valuable = [
            piece
            for piece in self.ties
            if (self.worth.get(piece.name) or 0) > NEGLIGIBLE or piece.name not in self.worth
        ]
        whole = bool(valuable) and all(fates[piece.name][0] == "restored" for piece in valuable)
        if whole and self.state.plain and self.rows.whole and all(fate != "relearned" for fate, _ in fates.values()):
            adjustment.mix = adjustment.mix.flip(0)
            # A restored column may have moved as a whole, and the anchor knows the base rate better.
            adjustment.offset = self._head(views.plain, views.outputs[:0], views.features[:, :0])[2]
            idle = ("restored", "it comes back with the rest of plain training, and has little worth")
            return Finding(adjustment, {name: told if told[0] == "restored" else idle for name, told in fates.items()})
        for piece, tie in self.ties.items():
            if isinstance(tie, Tie) and tie.status == "held" and not tie.covariance.any():
                fates[piece.name] = "left", f"{fates[piece.name][1]}, but it needs all of plain training back"
        if taken := [piece for piece in self.ties if fates[piece.name][0] != "left"]:
            self._relearn(adjustment, taken)
        elif self.identifiability.base_rate:
            adjustment.offset = self.base_rate.offset
        elif self.identifiability.intercept and self.base_rate.status == "moved":
            adjustment.offset = self._head(views.invariant, views.outputs[:0], views.features[:, :0])[2]
        return Finding(adjustment, fates)

    @cached_property
    def _anchor(self) -> Tensor:
        return self.rows.views.anchor + self.base_rate.offset

    @cached_property
    def _test(self) -> TieTest:
        expected = self.state.layout.task.expected(self._anchor)
        return TieTest(self.state, self.rows.views.features, expected, self.rows.independent)

    def _obstacle(self, piece: Piece) -> str | None:
        if self.rows.wild:
            return f"{self.rows.wild} is far from anything in training. Mend the feed, or fit again"
        if unusable := self.rows.unusable.keys() & set(piece.columns):
            return self.rows.unusable[min(unusable)]
        if not self.identifiability.carries or not self.identifiability.judged.issuperset(piece.columns):
            return "by the graph, only labels can tell how it is tied to the label now"
        if self.rows.independent < LEAST_ROWS:
            return f"{self.rows.independent:.0f} different rows are too few to tell"
        if self.base_rate.status == "not fit":
            return "the trusted inputs have moved in a way that the graph rules out, so they cannot stand in for labels"
        return None

    def _fate(self, piece: Piece, tie: Tie | str) -> tuple[str, str]:
        if isinstance(tie, str):
            return "left", tie
        size = "" if tie.ratio is None else f" ({tie.ratio:.2f} ± {2 * (tie.error or 0):.2f} times what it was)"
        if tie.status == "held":
            return "restored", f"its tie to the label has held{size}"
        if tie.status == "moved" and self.identifiability.relearned.issuperset(piece.columns):
            return (
                "relearned",
                f"its tie to the label has moved{size}" if self.state.rows else "the new rows show a tie",
            )
        weak = (
            f"; the trusted inputs explain {self._test.signal:.0%} of the label, so more rows or some labels would help"
        )
        return "left", {
            "moved": f"its tie to the label has moved{size}, and by the graph only labels can say how",
            "impossible": "it follows the trusted inputs more closely than the label could explain, against the graph",
            "entangled": f"against the graph it depends on the trusted inputs, which blurs its tie to the label{size}",
            "constant": "it has one value in the new rows",
            "unclear": f"no tie to the label stands out from the noise{size}" + weak * ((tie.error or 0) > 0.25),
        }[tie.status]

    def _relearn(self, adjustment: Adjustment, taken: list[Piece]) -> None:
        pieces, features = self.state.pieces, self.rows.views.features
        rest = slice(pieces.width, features.shape[1])  # what the invariant model knows beyond its anchor
        spans = [*(pieces.spans[pieces.pieces.index(piece)] for piece in taken), rest]
        places = torch.cat([torch.arange(span.start, span.stop) for span in spans])
        ties = [tie for tie in (*map(self.ties.get, taken), self._test(rest)) if isinstance(tie, Tie)]
        white, pull = self._test.pull(places, torch.cat([tie.covariance for tie in ties]))
        center = features[:, places].mean(0)
        while True:
            gain, weights, offset = self._head(
                self._anchor, self._anchor[None], (features[:, places] - center) @ white, pull
            )
            if not (weights.norm(dim=0) > STEEPEST).any():
                break
            pull = pull * RETREAT
        adjustment.mix, adjustment.weights[places] = torch.cat([gain * 0, 1 + gain, gain * 0]), white @ weights
        adjustment.offset = offset + (1 + gain) * self.base_rate.offset - center @ white @ weights

    def _head(
        self, start: Tensor, outputs: Tensor, features: Tensor, pull: Tensor | None = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        task = self.state.layout.task
        return fit_head(task, start, outputs, features, task.expected(self._anchor), RIDGE, pull)
