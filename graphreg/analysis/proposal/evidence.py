"""What the rows say of each column, and the one rule that sorts the columns by it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import torch
from scipy import special

from graphreg.analysis.proposal.columns import Reading
from graphreg.analysis.proposal.drift import DriftEvidence, find_drift
from graphreg.analysis.proposal.joint import jointly_shifting
from graphreg.analysis.proposal.mixtures import find_mixture
from graphreg.analysis.proposal.sample import ProposalRows
from graphreg.analysis.proposal.support import Support
from graphreg.analysis.proposal.ties import Move, move, strength
from graphreg.data.encoding import Layout
from graphreg.stats import Floats, Rows
from graphreg.stats.cells import centered
from graphreg.stats.gaps import gaps
from graphreg.stats.leakage import label_copies
from graphreg.training.shifts import column_shift
from graphreg.tuning import INEXCUSABLE, LEVEL, REVERSIBLE, SUPPORT_EXCUSE, WEAK_TIE

_STANDS_OUT = 2  # times the next column's moving part; where a trait's tie moves much, those of other traits move too

Verdict = Literal["steady", "shifting", "left out"]


@dataclass(frozen=True)
class ColumnEvidence:
    """Where a column was put, and why. A figure that was not measured is None.

    Attributes
    ----------
    verdict : "steady", "shifting" or "left out"
    reason : str
    strength : float or None
        The share of the label's variance that the column explains alone, within environments.
    move : float or None
        How far its tie to the label moves between environments, from 0 to 1.
    p_value : float or None
        The chance of such evidence of a move, if there were none.
    support : float or None
        Its multiple correlation with the other columns, given the label and the environment.
    """

    verdict: Verdict
    reason: str
    strength: float | None = None
    move: float | None = None
    p_value: float | None = None
    support: float | None = None


@dataclass(frozen=True)
class Findings:
    """Each column's evidence and the label's. `proxies` is whether the shifting ones stand in for the environment."""

    evidence: dict[str, ColumnEvidence]
    drift: DriftEvidence
    proxies: bool


@dataclass(frozen=True)
class _Tie:
    strength: float
    move: Move
    scores: Floats


def weigh(rows: ProposalRows, seed: int) -> Findings:
    """Sort the columns. One is shifting if its tie surely moves, by more than its support excuses."""
    simple = {name: each.inputs for name, each in rows.columns.items() if each.kind in ("number", "category")}
    leaks = label_copies(simple, rows.label, rows.group)
    honest = {name: each for name, each in rows.columns.items() if name not in leaks} or rows.columns
    measured = {name: _measure(each, rows) for name, each in honest.items()}
    measured = {name: measured[name] for name in sorted(measured, key=lambda name: -measured[name].strength)}
    leak = ColumnEvidence("left out", "it all but copies the label, so it is probably known only after the choice")
    found, proxies = dict.fromkeys(rows.columns, leak) | _judge(measured, rows), False
    if mixture := find_mixture(honest, rows, seed):
        others = {name: tie.scores for name, tie in measured.items() if name not in mixture.columns}
        support = Support({"": mixture.output[:, None], **others}, rows).of("")
        # The mixture's steady part dilutes its move, and a fit can keep that part.
        bar = _bar(support, strength(mixture.output, rows.questions[0], rows)) - REVERSIBLE / 2
        if (moves := mixture.move.size > bar) or mixture.proxy > bar:
            how = f"whose tie moves by {mixture.move.size:.0%}" if moves else "that stands in for the label's rate"
            for name in mixture.columns:
                found[name] = replace(found[name], verdict="shifting", reason=f"part of a mixture {how}")
            proxies = not moves and all(found[name].verdict == "steady" for name in others)
    trusted = {name: tie.scores for name, tie in measured.items() if found[name].verdict == "steady"}
    for name, fall in jointly_shifting(trusted, rows):
        reason = f"beside the other columns its tie moves, which costs {fall:.1%} of a constant's loss"
        found[name] = replace(found[name], verdict="shifting", reason=reason)
    steady = [name for name in measured if found[name].verdict == "steady"]
    quiet = {name for name in steady if measured[name].strength <= _trifle(rows)}
    return Findings(found, find_drift(steady, quiet, len(steady) < len(measured), rows), proxies)


def _bar(support: float, strength: float, others: float = math.inf) -> float:
    """Return how far a tie may move and still be trusted. `others` is the most that another tie's move explains."""
    limit = min(INEXCUSABLE, INEXCUSABLE / 2 + _STANDS_OUT * others)
    return min(REVERSIBLE + SUPPORT_EXCUSE * support, math.sqrt(limit / max(strength, limit)))


def _trifle(rows: ProposalRows) -> float:
    """A column explains less of a rare answer's variance for the same worth, by about the answer's entropy."""
    rate = rows.questions[0].answer.mean()
    return WEAK_TIE * float(special.entr([rate, 1 - rate]).sum() / math.log(2))


def _measure(column: Reading, rows: ProposalRows) -> _Tie:
    """Measure a column's tie to each answer that it tells much of, and keep the one that moves most."""
    surprises = np.zeros((len(rows.label), len(rows.questions)))
    for at, (asked, answer) in enumerate(rows.questions):
        surprises[asked, at] = centered(answer[asked], rows.environment[asked])
    (plain, *fitted), views = column.scores(surprises, rows.fold).T, []
    for question, shaped in zip(rows.questions, fitted, strict=True):
        # A tie that changes its sign cancels in the fitted shape, and shows in the plain values.
        strengths = [strength(score, question, rows) for score in (plain, shaped)]
        views.append((max(0.0, *strengths), (plain, shaped)[np.argmax(strengths)], question))
    best, score, _ = max(views, key=lambda view: view[0])
    found, levels = Move(), column.inputs[:, 0].long() if column.own.levels else None
    if best > _trifle(rows) and _shifts_given_label(column, score, rows):
        tried = [(move(score, question, rows, levels), score) for own, score, question in views if own >= best / 2]
        found, score = max(tried, key=lambda each: each[0].size)
    return _Tie(best, found, np.c_[score, plain])


def _shifts_given_label(column: Reading, score: Floats, rows: ProposalRows) -> bool:
    """Ask what a fit would: a column that is alike in every environment, given the label, has nothing to give up."""
    # The score has no heavy tails, in which the column's own means may drown.
    moves = bool(gaps(rows.cells.residuals(torch.from_numpy(score)[:, None]), rows.cells, rows.group).any())
    if moves or column.own.opaque:
        return moves
    layout, encoded = Layout(column.encoding, rows.task), Rows(column.inputs, rows.label, rows.label, rows.label)
    return column_shift(layout, encoded, column.encoding.columns[0], rows.cells, rows.group) > 0


def _judge(measured: Mapping[str, _Tie], rows: ProposalRows) -> dict[str, ColumnEvidence]:
    found = {name: ColumnEvidence("steady", "says little alone", tie.strength) for name, tie in measured.items()}
    telling = {name: tie for name, tie in measured.items() if tie.strength > _trifle(rows)}
    if rows.environments == 1:
        return found | {name: replace(found[name], reason=f"explains {telling[name].strength:.1%}") for name in telling}
    links = Support({name: tie.scores for name, tie in measured.items()}, rows)
    kin = links.kin([name for name, tie in telling.items() if tie.move.p_value < LEVEL])
    supports = {name: links.of(name, kin.get(name, ())) for name in telling}
    parts = {name: tie.strength * tie.move.size**2 for name, tie in telling.items()}
    others = {name: max((part for other, part in parts.items() if other != name), default=0.0) for name in parts}
    bars = {name: _bar(supports[name], tie.strength, others[name]) for name, tie in telling.items()}
    for name, tie in telling.items():
        sure = tie.move.p_value * len(telling) < LEVEL
        size, support = tie.move.size, supports[name]
        verdict: Verdict = "steady"
        if size <= REVERSIBLE:
            how = "no move seen"
        elif not sure:
            how = f"its tie may move by {size:.0%}, or that is noise"
        elif size <= bars[name]:
            how = f"its tie moves by {size:.0%}, but it has support {support:.0%}"
        else:
            verdict, how = "shifting", f"its tie moves by {size:.0%}, with support {support:.0%}"
        reason = f"explains {tie.strength:.1%}; {how}"
        found[name] = ColumnEvidence(verdict, reason, tie.strength, size, tie.move.p_value, support)
    return found
