"""Adapting one predictor without labels, as far as its graph allows."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import torch
from torch import Tensor

from graphreg.analysis.adaptation.base_rate import BaseRate, estimate_base_rate
from graphreg.analysis.adaptation.reading import present_columns
from graphreg.analysis.adaptation.ties import Tie, TieTest
from graphreg.data.cutting import nuisance_causes
from graphreg.data.tables import Table, as_table, bind_optional
from graphreg.model.adaptation_state import Adjustment, Views
from graphreg.model.faults import Seen, stray_numbers
from graphreg.model.model import Model
from graphreg.model.predictor import encoded
from graphreg.model.removed_features import Piece
from graphreg.objective import Objective, derive
from graphreg.stats.arrays import whitened
from graphreg.stats.repeats import copies
from graphreg.stats.solvers import fit_head, fit_offset
from graphreg.tuning import NEGLIGIBLE

LEAST_ROWS = 30
WILD = 10.0  # deviations: a column whose typical value lies this far out is in other units
RIDGE = 1e-3
# Logits for each deviation of the features. A head that wants more has been told of ties that no labels could have.
STEEPEST, RETREAT = 6.0, 0.8
ANCHORS_GAP = 0.5  # of what the anchor explains of a piece: its inputs may explain this much more, by way of the label


@dataclass(frozen=True)
class Identifiability:
    """What all the graphs behind a predictor allow it to learn from unlabelled rows, in terms of columns.

    Attributes
    ----------
    base_rate : bool
        Whether a new base rate alone can correct the invariant model.
    carries : {"posterior", "likelihood"} or None
        What carries over: the label's distribution given the anchor, the anchor's given the label, or neither.
    judged, relearned : frozenset of str
        The columns whose tie can be compared with training's, and those of them that can be relearned.
    reasons : tuple of str
    intercept : bool
        Whether the label drifts, and unlabelled rows give the new intercept.
    averaged : tuple of str
        The nuisances whose effect on the label the predictions average out. New labels would bring it back.
    drifts : bool
        Whether the label drifts, and labels may give the new intercept.
    """

    base_rate: bool = False
    carries: str | None = None
    judged: frozenset[str] = frozenset()
    relearned: frozenset[str] = frozenset()
    reasons: tuple[str, ...] = ()
    intercept: bool = False
    averaged: tuple[str, ...] = ()
    drifts: bool = False

    @classmethod
    def of(cls, model: Model, predictor: int) -> Self:
        """Read the graphs of the partitions that a predictor serves."""
        if model.settings.get("constraint") or not model.settings.get("reach", 1):
            return cls(reasons=("The model was not trained on its graph's objective, so only labels can adapt it.",))
        names = (name for part in model.partitions if part.predictor == predictor for name in part.graphs)
        objectives = [derive(graph) for graph in {model.graphs[name] for name in names}]
        table = as_table(dict.fromkeys(model.adaptation_states[predictor].layout.encoding.columns, ()))

        def columns(objective: Objective, nodes: Iterable[str]) -> frozenset[str]:
            return frozenset(column for node in nodes for column in bind_optional(objective.graph, table, node))

        carries = {each.adaptation.carries for each in objectives}
        anchors = {columns(each, each.adaptation.anchor) for each in objectives}
        judged = [columns(each, {*each.adaptation.relearn, *_traces(each)}) for each in objectives]
        relearned = [columns(each, each.adaptation.relearn) for each in objectives]
        return cls(
            all(each.adaptation.base_rate for each in objectives),
            carries.pop() if len(carries) == len(anchors) == 1 else None,
            frozenset.intersection(*judged),
            frozenset.intersection(*relearned),
            tuple(sorted({reason for each in objectives for reason in each.adaptation.reasons})),
            all(each.adaptation.intercept == "unlabelled" for each in objectives),
            tuple(sorted({name for each in objectives for name in nuisance_causes(each)})),
            all(each.drifts and not nuisance_causes(each) for each in objectives),
        )


def _traces(objective: Objective) -> set[str]:
    """Return the features that the label causes. Whatever else causes them, their tie to it can be seen to hold."""
    return {name for name in objective.graph.features if (objective.label, name) in objective.graph.edges}


class Finding(NamedTuple):
    """An adjustment, and the fate of each piece: a word, and its reason."""

    adjustment: Adjustment
    fates: dict[str, tuple[str, str]]


class Unlabelled:
    """What a predictor's new rows say by themselves. They may lack the columns that the fit set aside.

    Attributes
    ----------
    views : Views
    independent : float
        How many rows they are worth, once copies are counted once.
    unusable : dict
        The columns that the fit set aside, and that these rows lack or hold broken, each with which it is.
    wild : str or None
        A trusted column that is far from anything in training, as in a broken feed.
    base_rate : BaseRate
        The new one, where the anchor's distribution given the label carries over.
    """

    @torch.no_grad()
    def __init__(self, model: Model, predictor: int, table: Table) -> None:
        self.state, self.identifiability = model.adaptation_states[predictor], Identifiability.of(model, predictor)
        encoding, needed = self.state.layout.encoding, self.state.invariant.used.columns
        absent = frozenset(encoding.columns) - {*needed, *present_columns(table, encoding.columns)}
        present = encoding.select([name for name in encoding.columns if name not in absent])
        self.inputs = encoded(table, encoding, present)
        self.independent = copies(self.inputs.float(), self.state.layout.coded).bound
        cells = {name: self.inputs[:, span] for name, span in encoding.slices.items()}

        self._worth = {column.name: column.plain_worth for column in model.summary_of(predictor).columns}
        numbers = (name for name in needed if encoding[name].scale and self._worth.get(name) != 0)
        self.wild = next((name for name in numbers if cells[name][:, 0].abs().median() > WILD), None)

        aside = {*encoding.columns} - {*needed}
        # Plain training's weight on a column that is blank here would go untested, and act once the column is back.
        self._plain_testable = all(cells[name].ne(cells[name][0]).any() for name in aside if encoding[name].varies)
        self.unusable = {name: f"the new rows have no column {name}" for name in absent}
        doubted = aside.union(*(piece.columns for piece in self.state.pieces.pieces)) - absent
        for name in doubted & model.profiles[predictor].columns.keys():
            seen = Seen.of(model.profiles[predictor].columns[name], encoding.watched(table, name), self.independent)
            if told := stray_numbers(seen):
                self.unusable[name], self._plain_testable = f"the column {name} seems broken: {told}", False

        self.views: Views = self.state(self.inputs, plain=self._plain_testable)
        base = torch.tensor(model.base_output, dtype=torch.float64)
        self.base_rate = BaseRate(torch.zeros_like(base), "not asked")
        if self.identifiability.carries == "likelihood" and not self.wild and self.independent >= LEAST_ROWS:
            drifts = self.identifiability.drifts
            self.base_rate = estimate_base_rate(self.state, base, self.views.anchor, self.independent, drifts)
        self._anchor = self.views.anchor + self.base_rate.offset
        self._target = self.state.layout.task.expected(self._anchor)

    @cached_property
    def ties(self) -> dict[Piece, Tie | str]:
        """Each piece's tie to the label now, or why it cannot be judged."""
        state, features, pieces = self.state, self.views.features, self.state.pieces
        obstacles = list(map(self._obstacle, pieces.pieces))
        if all(obstacles):
            return {piece: str(obstacle) for piece, obstacle in zip(pieces.pieces, obstacles, strict=True)}
        expected = whitened(self._target)
        now = state.entanglement(self.inputs, features, expected)
        # An imperfect anchor leaves its inputs something to say of the label, and so of a piece that follows the label.
        through_label = [(whitened(features[:, span]).T @ expected).square().sum() for span in pieces.spans]
        entangled = torch.maximum(state.entangled, now - ANCHORS_GAP * torch.stack(through_label) / len(expected) ** 2)
        return {
            piece: obstacle or self._test(span, float(share))
            for piece, obstacle, span, share in zip(pieces.pieces, obstacles, pieces.spans, entangled, strict=True)
        }

    def finding(self) -> Finding:
        """Restore plain training if all that was set aside has held. Otherwise relearn what can be, piece by piece."""
        adjustment, views = Adjustment(*self.state.ties.shape), self.views
        fates = {piece.name: self._fate(piece, tie) for piece, tie in self.ties.items()}
        valuable = [name for name in fates if name not in self._worth or (self._worth[name] or 0) > NEGLIGIBLE]
        whole = bool(valuable) and all(fates[name][0] == "restored" for name in valuable)
        if (
            whole
            and self.state.plain
            and self._plain_testable
            and all(fate != "relearned" for fate, _ in fates.values())
        ):
            adjustment.mix = adjustment.mix.flip(0)
            # A restored column may have moved as a whole, and the anchor knows the base rate better.
            adjustment.offset = self._offset(views.plain)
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
            adjustment.offset = self._offset(views.invariant)
        return Finding(adjustment, fates)

    @cached_property
    def _test(self) -> TieTest:
        return TieTest(self.state, self.views.features, self._target, self.independent)

    def _obstacle(self, piece: Piece) -> str | None:
        if self.wild:
            return f"{self.wild} is far from anything in training. Mend the feed, or fit again"
        if unusable := self.unusable.keys() & set(piece.columns):
            return self.unusable[min(unusable)]
        if not self.identifiability.carries or not self.identifiability.judged.issuperset(piece.columns):
            return "by the graph, only labels can tell how it is tied to the label now"
        if self.independent < LEAST_ROWS:
            return f"{self.independent:.0f} different rows are too few to tell"
        if self.base_rate.status == "not fit":
            return "the trusted inputs have moved in a way that the graph rules out, so they cannot stand in for labels"
        return None

    def _fate(self, piece: Piece, tie: Tie | str) -> tuple[str, str]:
        if isinstance(tie, str):
            return "left", tie
        size = "" if tie.ratio is None else f" ({tie.ratio:.2f} ± {2 * (tie.error or 0):.2f} times what it was)"
        if tie.status == "held":
            return "restored", f"its tie to the label has held{size}"
        moved = f"its tie to the label has moved{size}"
        if tie.status == "moved" and self.identifiability.relearned.issuperset(piece.columns):
            return "relearned", moved if self.state.rows else "the new rows show a tie"
        signal = self._test.signal
        weak = f"; the trusted inputs explain {signal:.0%} of the label, so more rows or some labels would help"
        return "left", {
            "moved": f"{moved}, and by the graph only labels can say how",
            "impossible": "it follows the trusted inputs more closely than the label could explain, against the graph",
            "entangled": f"against the graph it depends on the trusted inputs, which blurs its tie to the label{size}",
            "constant": "it has one value in the new rows",
            "unclear": f"no tie to the label stands out from the noise{size}" + weak * ((tie.error or 0) > 0.25),
        }[tie.status]

    def _relearn(self, adjustment: Adjustment, taken: list[Piece]) -> None:
        pieces, features = self.state.pieces, self.views.features
        rest = slice(pieces.width, features.shape[1])  # what the invariant model knows beyond its anchor
        spans = [*(pieces.spans[pieces.pieces.index(piece)] for piece in taken), rest]
        places = torch.cat([torch.arange(span.start, span.stop) for span in spans])
        ties = [tie for tie in (*map(self.ties.get, taken), self._test(rest)) if isinstance(tie, Tie)]
        white, pull = self._test.pull(places, torch.cat([tie.covariance for tie in ties]))
        center = features[:, places].mean(0)
        task, inputs = self.state.layout.task, (features[:, places] - center) @ white
        while True:
            gain, weights, offset = fit_head(task, self._anchor, self._anchor[None], inputs, self._target, RIDGE, pull)
            if not (weights.norm(dim=0) > STEEPEST).any():
                break
            pull = pull * RETREAT
        adjustment.mix, adjustment.weights[places] = torch.cat([gain * 0, 1 + gain, gain * 0]), white @ weights
        adjustment.offset = offset + (1 + gain) * self.base_rate.offset - center @ white @ weights

    def _offset(self, output: Tensor) -> Tensor:
        """Return what to add to an output, so that it has the anchor's base rate."""
        return fit_offset(self.state.layout.task, output, self._target, RIDGE)
