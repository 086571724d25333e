"""What the rows say of each column, and the one rule that sorts the columns by it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy import special

from graphreg.analysis.proposal import ties
from graphreg.analysis.proposal.columns import Reading
from graphreg.analysis.proposal.drift import DriftEvidence, find_drift
from graphreg.analysis.proposal.flaws import leaks
from graphreg.analysis.proposal.groups import Codes
from graphreg.analysis.proposal.mixtures import find_mixture
from graphreg.analysis.proposal.repeats import originals
from graphreg.analysis.proposal.sample import Sample
from graphreg.analysis.proposal.support import Support
from graphreg.stats import Floats

_REVERSIBLE = 0.1  # ten times such a move, a fit's default reach, would reverse the tie
_EXCUSE = 3  # in real tables the ties of valuable traits move by up to about this many times their support
_LEVEL = 0.05  # the chance of distrusting any column of a table in which no tie moves
_TRIFLE = 0.015  # of the label's variance; a weaker tie does little harm even when reversed
_INEXCUSABLE = 0.06  # of the label's variance; a trait's moving part explains less, in real tables of some size
_STANDS_OUT = 2  # times the next column's moving part; where a trait's tie moves much, those of other traits move too
_LEAST_LEFT = 0.01  # so that even a table's only column can be distrusted
_STRONG = 0.25  # no weaker column can be a leak
_FOLDS = 5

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
    distinct_rows: int


@dataclass(frozen=True)
class _Tie:
    strength: float
    move: ties.Move
    scores: Floats


def weigh(columns: Mapping[str, Reading], sample: Sample, seed: int) -> Findings:
    """Sort the columns. One is shifting if its tie surely moves, by more than its support excuses."""
    label = np.unique(sample.label, return_inverse=True)[1]
    original = originals([sample.environment, label, *(column.codes for column in columns.values())])
    copies = np.bincount(sample.environment, np.bincount(original)[original]) / np.bincount(sample.environment)
    sample = replace(sample, copies=copies)
    # A stream of its own: a made-up table's column may be the first draw from the same seed.
    fold = np.random.default_rng(seed).spawn(1)[0].permutation(len(original))[original] % _FOLDS
    measured = {name: _measure(column, sample, fold) for name, column in columns.items()}
    honest = {
        name: column
        for name, column in columns.items()
        if measured[name].strength < _STRONG or not leaks(column, sample, fold)
    } or columns
    measured = {name: measured[name] for name in sorted(honest, key=lambda name: -measured[name].strength)}
    leak = ColumnEvidence("left out", "it all but copies the label, so it is probably known only after the choice")
    found, proxies = dict.fromkeys(columns, leak) | _judge(measured, sample), False
    if mixture := find_mixture(honest, sample):
        others = {name: tie.scores for name, tie in measured.items() if name not in mixture.columns}
        strength = ties.strength(mixture.output, sample.surprises[:, 0], sample)
        bar = _bar(Support({"": mixture.output[:, None], **others}, sample).of(""), strength)
        bar -= _REVERSIBLE / 2  # the mixture's steady part dilutes its move, and a fit can keep that part
        sure = mixture.move.p_value < _LEVEL or any(found[name].verdict == "shifting" for name in mixture.columns)
        moves, guesses = sure and mixture.move.size > bar, mixture.proxy.p_value < _LEVEL and mixture.proxy.size > bar
        if moves or guesses:
            how = f"whose tie moves by {mixture.move.size:.0%}" if moves else "that stands in for the label's rate"
            for name in mixture.columns:
                found[name] = replace(found[name], verdict="shifting", reason=f"part of a mixture {how}")
            proxies = not moves and all(found[name].verdict == "steady" for name in others)
    steady = {name: honest[name] for name in measured if found[name].verdict == "steady"}
    quiet = {name for name in steady if measured[name].strength <= _trifle(sample)}
    drift = find_drift(steady, quiet, len(steady) < len(measured), sample, fold)
    return Findings(found, drift, proxies, len(np.unique(original)))


def _bar(support: float, strength: float, others: float = math.inf) -> float:
    """Return how far a tie may move and still be trusted. `others` is the most that another tie's move explains."""
    limit = min(_INEXCUSABLE, _INEXCUSABLE / 2 + _STANDS_OUT * others)
    return min(_REVERSIBLE + _EXCUSE * support, math.sqrt(limit / max(strength, limit)))


def _trifle(sample: Sample) -> float:
    """A column explains less of a rare answer's variance for the same worth, by about the answer's entropy."""
    rate = sample.answers[:, 0].mean()
    return _TRIFLE * float(special.entr([rate, 1 - rate]).sum() / math.log(2))


def _measure(column: Reading, sample: Sample, fold: Codes) -> _Tie:
    """Measure a column's tie to each answer that it tells much of, and keep the one that most surely moves."""
    plain, fitted = column.plain, column.predictions(sample.surprises, fold)
    views = []
    for answer, surprise, shaped in zip(sample.answers.T, sample.surprises.T, fitted.T, strict=True):
        # A tie that changes its sign cancels in the fitted shape, and shows in the plain values.
        strengths = [ties.strength(score, surprise, sample) for score in (plain, shaped)]
        views.append((max(0.0, *strengths), (plain, shaped)[np.argmax(strengths)], answer))
    best = max(view[0] for view in views)
    tried = [
        (ties.move(score, answer, sample, column.levels) if best > _trifle(sample) else ties.Move(), score)
        for strength, score, answer in views
        if strength >= best / 2
    ]
    move, score = min(tried, key=lambda each: each[0].p_value)
    return _Tie(best, replace(move, p_value=min(1.0, move.p_value * len(tried))), np.c_[score, plain])


def _judge(measured: Mapping[str, _Tie], sample: Sample) -> dict[str, ColumnEvidence]:
    found = {name: ColumnEvidence("steady", "says little alone", tie.strength) for name, tie in measured.items()}
    telling = {name: tie for name, tie in measured.items() if tie.strength > _trifle(sample)}
    if sample.environments == 1:
        return found | {name: replace(found[name], reason=f"explains {telling[name].strength:.1%}") for name in telling}
    links = Support({name: tie.scores for name, tie in measured.items()}, sample)
    kin = links.kin([name for name, tie in telling.items() if tie.move.p_value < _LEVEL])
    supports = {name: links.of(name, kin.get(name, ())) for name in telling}
    parts = {name: tie.strength * tie.move.size**2 for name, tie in telling.items()}
    others = {name: max((part for other, part in parts.items() if other != name), default=0.0) for name in parts}
    bars = {name: _bar(supports[name], tie.strength, others[name]) for name, tie in telling.items()}
    suspicion, total = sum(bar**-2 for bar in bars.values()), sum(tie.strength for tie in telling.values())
    for name, tie in telling.items():
        # The level is spent mostly on the columns that could fail. A mistake costs the column's worth, so the level
        # also shrinks with the share of the signal that would be left.
        left = max(1 - tie.strength / total, _LEAST_LEFT)
        sure = tie.move.p_value < _LEVEL * bars[name] ** -2 / suspicion * left
        size, support = tie.move.size, supports[name]
        verdict: Verdict = "steady"
        if size <= _REVERSIBLE:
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
