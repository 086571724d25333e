"""How strongly a column is tied to the label, and how far that tie moves between environments.

A tie is the slope of the label's log-odds on a score, with an intercept for each environment. So it stays put where
only the label's rate moves, or only the distribution of a cause.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special, stats

from graphreg.analysis.proposal.groups import Codes, centered
from graphreg.analysis.proposal.sample import Sample
from graphreg.stats import Floats

_STEPS, _SETTLED = 15, 0.01  # of Newton's method
_TINY = 1e-9
_SLICES = 100  # of the label, each too thin to hold a tie of its own
_POOLED = 5  # slices to a mean, so that its own noise is small
_SURE = 0.2  # a p-value; lenient, since to overlook an innocent move costs a good column
_LEAST_SPREAD = 0.05  # of a score's variance; keeps its logarithm finite where it is constant in an environment


@dataclass(frozen=True)
class Move:
    """How far a tie moves.

    Attributes
    ----------
    size : float
        From 0 to 1, beside the tie itself.
    p_value : float
        The chance of such evidence if it does not move at all.
    variance : float
        Of the slopes, for a score of unit variance.
    """

    size: float = 0.0
    p_value: float = 1.0
    variance: float = 0.0


def strength(score: Floats, surprise: Floats, sample: Sample) -> float:
    """Return the share of the label's variance that a score explains, with a slope for each environment."""
    environment = sample.environment
    score = centered(score, environment)
    products = score * surprise
    squares = np.bincount(environment, products) ** 2 - sample.copies * np.bincount(environment, products**2)
    return float((squares / (np.bincount(environment, score**2) + _TINY)).sum() / (surprise @ surprise + _TINY))


def move(score: Floats, answer: Codes, sample: Sample, levels: Codes | None = None) -> Move:
    """Measure how far a score's tie to an answer moves.

    The size is the slopes' deviation over their root mean square, beyond what noise explains. `levels` are a
    category's codes, whose order by the label may move too.
    """
    found = _heterogeneity(score, answer, sample, levels)
    if sample.answers.shape[1] == 1 or not found.size:
        return found
    # An answer that lumps several labels means something else in each environment, which moves even a steady tie.
    # Scores that are swapped between rows of nearly the same label show by how much.
    alike = stats.rankdata(sample.label, method="min") * _SLICES // len(score)
    donor, draw = np.empty(len(score), dtype=int), np.random.default_rng(0).random(len(score))
    donor[alike.argsort(kind="stable")] = np.argsort(alike + draw)
    innocent = _heterogeneity(score[donor], answer, sample, None if levels is None else levels[donor])
    share = max(0.0, 1 - (innocent.variance / found.variance) ** 0.5) if innocent.p_value < _SURE else 1.0
    beyond = Move(found.size * share, found.p_value ** (share**2), found.variance * share**2)
    if not sample.continuous or found.p_value > _SURE:
        return beyond
    # Cutting a number in two loses evidence. The score's slope on the whole label has it, and needs no such allowance.
    echo = _echo(score, alike, sample)
    both = Move(min(found.size, echo.size), max(found.p_value**2, echo.p_value), found.variance)
    return min(beyond, both, key=lambda each: each.p_value)


def _echo(score: Floats, alike: Codes, sample: Sample) -> Move:
    """Measure how far a score's slope on its own mean for each label moves. A cause's does, if its spread moves."""
    place = sample.environment
    expected, left = centered(score - centered(score, alike // _POOLED), place), centered(score, place)
    slope = left @ expected / (expected @ expected + _TINY)
    residual = left - slope * expected
    noise = (np.bincount(place, residual**2) + residual.var()) / (np.bincount(place) + 1) * sample.copies + _TINY
    pull, information = (
        np.bincount(place, expected * terms)[:, None] / noise[:, None] for terms in (residual, expected)
    )
    variance, p = _scatter(pull, information, 0 * information)
    return Move(float(np.sqrt(variance / (variance + slope**2 + _TINY))), float(p))


def _heterogeneity(score: Floats, answer: Codes, sample: Sample, levels: Codes | None) -> Move:
    place, rows, copies = sample.environment, np.bincount(sample.environment), sample.copies
    within = centered(score, place)
    if within.std() < _TINY:
        return Move()
    slope, score_left, residual, weight = _logistic(within / within.std(), answer, place)
    pull, information, kurtosis = (
        np.bincount(place, terms) / copies
        for terms in (residual * score_left, weight * score_left**2, weight * score_left**4)
    )
    if np.count_nonzero(information > _TINY) < 2:
        return Move()
    # With rare positives or small environments each slope is noisy. But a tie that moves shows in the score's level
    # or spread, which every row measures, or follows time. One contrast along each of these has far more power.
    level = np.bincount(place, centered(score, answer)) / rows
    spread = np.log(np.bincount(place, within**2) / rows + _LEAST_SPREAD * within.var())
    tests = [
        _along(pull, information, guide)
        for guide in [level, spread, *[np.arange(len(rows), dtype=float)] * sample.ordered]
    ]
    tests.append(_scatter(pull[:, None], information[:, None], kurtosis[:, None]))
    found = [Move(np.sqrt(variance / (variance + slope**2 + _TINY)), p, variance) for variance, p in tests]
    if levels is not None:
        cell, shape = place * (levels.max() + 1) + levels, (len(rows), levels.max() + 1)
        pull, information = (
            np.bincount(cell, terms, np.prod(shape)).reshape(shape) / copies[:, None] for terms in (residual, weight)
        )
        # The part of the levels' effects that is each environment's own is the part of the tie that a new one loses.
        variance, p = _scatter(pull, information, information)
        found.append(Move(variance / (variance + slope**2 + _TINY), p, variance))
    p_value = min(1.0, len(found) * min(each.p_value for each in found))
    # A size counts only with evidence of its own: at least half the best, on a log scale.
    largest = max((each for each in found if each.p_value**2 <= p_value), key=lambda each: each.size)
    return Move(float(largest.size), float(p_value), float(largest.variance))


def _logistic(score: Floats, answer: Codes, place: Codes) -> tuple[float, Floats, Floats, Floats]:
    """Fit one slope. Return it, and for each row the score less its intercept's share, the residual and the weight."""
    rate = np.bincount(place, answer) / np.bincount(place)
    mixed = ((rate > 0) & (rate < 1))[place]
    slope, intercept = 0.0, special.logit(rate.clip(_TINY, 1 - _TINY))
    for _ in range(_STEPS):
        chance = special.expit(intercept[place] + slope * score)
        residual, weight = (answer - chance) * mixed, chance * (1 - chance) * mixed
        total = np.bincount(place, weight) + _TINY
        mean = np.bincount(place, weight * score) / total
        left = score - mean[place]
        step = np.clip(residual @ left / (weight @ left**2 + _TINY), -1, 1)
        steps = np.clip(np.bincount(place, residual) / total - mean * step, -1, 1)
        slope, intercept = slope + step, intercept + steps
        if max(abs(step), np.abs(steps).max()) < _SETTLED:
            break
    return slope, left, residual, weight


def _along(pull: Floats, information: Floats, guide: Floats) -> tuple[float, float]:
    """Return the variance of the slopes along one pattern of the environments, and its p-value."""
    guide = guide - np.average(guide, weights=information)
    square = (guide @ pull) ** 2 / (information @ guide**2 + _TINY)
    return max(0.0, square - 1) / information.sum(), stats.chi2.sf(square, 1)


def _scatter(pull: Floats, information: Floats, kurtosis: Floats) -> tuple[float, float]:
    """Return the variance of some effects between environments, and its p-value.

    Each array has the shape (environments, effects). This is Cochran's Q with DerSimonian and Laird's estimate, damped
    where an environment has little information.
    """
    share = information / (information.sum(0) + _TINY)
    pull, weight = pull - share * pull.sum(0), 1 / (information + 1)
    found, part = (weight * pull**2).sum(), weight * information
    expected = (part * (1 - share)).sum()
    noise = (part**2 * (1 - 2 * share)).sum() + ((part * share).sum(0) ** 2).sum()
    noise += (weight**2 * kurtosis * (1 - share) ** 2).sum() / 2
    gain = (part * information * (1 - 2 * share + (share**2).sum(0))).sum()
    if min(expected, noise, gain) < _TINY:
        return 0.0, 1.0
    return max(0.0, found - expected) / gain, stats.chi2.sf(found * expected / noise, expected**2 / noise)
