"""Telling a broken feed from a move. A fault is something that no training environment came near."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, combinations

import numpy as np
from scipy.special import bdtr

from graphreg.data.encoding import FeatureEncoding
from graphreg.data.tables import Table
from graphreg.errors import DataError
from graphreg.model.profile import ColumnProfile, Profile
from graphreg.model.sketch import chance, correlations, scale
from graphreg.stats import Floats
from graphreg.tuning import ALARM_LEVEL, LOST_CELLS, USUAL_MOVE, standard_errors

WILD_RANGES, WILD_SHARE = 3, 0.01  # so many times training's range away, in so many rows, is no long tail
# A scale this many times beyond training's is in other units. Less will do if dividing by it undoes the whole move.
OTHER_UNITS, UNDONE_UNITS = 4.0, 1.4
LEAST_STRAYS, SPREAD_POINTS = 5, 30  # rows; and different percentiles, with which a column is no count or year
NEW_ID_WAVE = 20  # growth thins the rows of known ids, and a changed spelling leaves so many times fewer
MOST_ODD = 30  # columns that are tried in pairs
# What the correlations must leave it by in all, and the share of that which swapping back may leave over.
LEAST_EXCESS, LEFT_OVER = 0.15, 0.1


@dataclass(frozen=True)
class Seen:
    """A column's new cells, beside its profile. `rows` is how many independent rows the comparison is worth."""

    profile: ColumnProfile
    values: Floats
    rows: float
    means: Floats
    noise: float

    @classmethod
    def of(cls, profile: ColumnProfile, values: Floats, rows: float) -> "Seen":
        features = profile.gauge(values)
        deviations = np.maximum(features.std(0), profile.deviations or 0)
        return cls(profile, values, rows, features.mean(0), chance(deviations, rows))

    def exceeds(self, limit: float, mixture: Floats | None = None) -> bool:
        """Tell whether it has moved farther than a limit, beyond chance and by more than a trifle."""
        return bool(self.profile.means) and self.profile.move(self.means, mixture) > limit + self.noise + USUAL_MOVE

    @property
    def usual(self) -> bool:
        """Whether it lies no farther out than a training environment."""
        return not self.exceeds(self.profile.farthest)

    @property
    def novel(self) -> float:
        """The share of its filled cells that training never showed."""
        present, gauge = self.values[~np.isnan(self.values)], self.profile.gauge
        new = present < 0 if gauge.deviation is None else gauge.is_outside(present)
        return float(new.mean()) if len(new) else 0.0


def fault(seen: Seen, ids: bool = False) -> str | None:
    """Say what is broken in a column that could be read, if anything. Among `ids`, new values are less of a sign."""
    known, present = seen.profile.extremes, seen.values[~np.isnan(seen.values)]
    filled = len(present) / len(seen.values)
    if _below(filled, (1 - LOST_CELLS) * known.filled, seen.rows):
        return f"{1 - filled:.0%} of its cells are blank, against at most {1 - known.filled:.0%} in training"
    if not len(present):
        return None
    rows = seen.rows * filled
    usual = (1 - known.novel) / (NEW_ID_WAVE if ids else 2)
    if seen.profile.gauge.deviation is None and _below(1 - seen.novel, usual, rows):
        return f"{seen.novel:.0%} of its cells hold values that training never saw"
    if present.min() == present.max() and _below(0, known.varied / 2, rows):
        return "it has one value in every row, as in no training environment"
    return None if seen.profile.gauge.deviation is None else _units(seen, present) or stray_numbers(seen)


def _below(share: float, least: float, rows: float) -> bool:
    return bool(bdtr(np.floor(share * np.ceil(rows)), int(np.ceil(rows)), least) < ALARM_LEVEL)


def _units(seen: Seen, present: Floats) -> str | None:
    profile, known = seen.profile, seen.profile.extremes
    # Format 1 recorded the deviation alone.
    now = scale(present) if profile.means else float(present.std())
    if not (now and known.narrowest and known.widest):
        return None
    beyond = max(now / known.widest, known.narrowest / now)
    before = np.array(profile.gauge.points[1:-1])
    after = np.quantile(present, np.linspace(0, 1, len(before) + 2)[1:-1], method="nearest")
    factor = np.abs(after).sum() / np.abs(before).sum() if before.any() and after.any() else now / known.widest
    undone = beyond > UNDONE_UNITS and before[0] >= 0 and Seen.of(profile, seen.values / factor, seen.rows).usual
    # Other units change the numbers' size, and not their spread alone.
    if (seen.usual and profile.means) or 1 / UNDONE_UNITS < factor < UNDONE_UNITS:
        return None
    if beyond > OTHER_UNITS or (undone and profile.means):
        return f"its numbers are about {float(f'{factor:.2g}'):g} times training's, as if in other units"
    return None


def stray_numbers(seen: Seen) -> str | None:
    """Say if some of a column's numbers are no measurements: they lie far off, or are one value outside a spread."""
    gauge, present = seen.profile.gauge, seen.values[~np.isnan(seen.values)]
    if gauge.deviation is None or not seen.profile.means or not len(present):
        return None
    (low, *_, high), outside = gauge.points, present[gauge.is_outside(present)]
    stray, where = present[np.abs(present - (low + high) / 2) > (WILD_RANGES + 0.5) * (high - low)], "far outside"
    if not len(stray) and len(outside) and len(set(gauge.points)) > SPREAD_POINTS:
        values, counts = np.unique(outside, return_counts=True)
        stray, where = outside[(outside == values[counts.argmax()]) & (counts.max() > 0.8 * len(outside))], "outside"
    share = len(stray) / len(present)
    if share < WILD_SHARE or share * seen.rows * len(present) / len(seen.values) < LEAST_STRAYS:
        return None
    return f"{share:.0%} of its numbers, such as {stray[0]:g}, lie {where} training's {low:g} to {high:g}"


def swaps(
    encoding: FeatureEncoding,
    profile: Profile,
    table: Table,
    spelled: Mapping[str, str],
    seen: Mapping[str, Seen],
    rows: float,
) -> dict[str, str]:
    """Give each swapped column its partner. `spelled` has the table's names, and `seen` the columns that were read."""

    def sound(cells: Seen) -> bool:
        return cells.usual and not fault(cells)

    def passes_for(column: str, name: str) -> bool:
        with suppress(DataError):
            return sound(Seen.of(profile.columns[name], encoding.watched(table, name, spelled[column]), rows))
        return False

    odd = [name for name in profile.columns if name in spelled and not (name in seen and sound(seen[name]))]
    partner: dict[str, str] = {}
    for first, second in chain(combinations(odd[:MOST_ODD], 2), _by_correlations(profile, seen, rows)):
        if partner.keys().isdisjoint((first, second)) and passes_for(first, second) and passes_for(second, first):
            partner |= {first: second, second: first}
    return partner


def _by_correlations(profile: Profile, seen: Mapping[str, Seen], rows: float) -> Iterator[tuple[str, str]]:
    """Two numbers that look alike by themselves give each other away by their correlations with the rest."""
    links = profile.links
    if links is None or not seen.keys() >= set(links.columns):
        return
    now, noise = correlations([seen[name].values for name in links.columns]), standard_errors(2) / np.sqrt(rows)
    low, high = np.array(links.low) - noise, np.array(links.high) + noise

    def excess(first: int, second: int) -> float:
        order = np.arange(len(now))
        order[[first, second]] = second, first
        swapped = now[order][:, order]
        return float(np.abs(swapped - swapped.clip(low, high)).sum() / 2)

    if (before := excess(0, 0)) > LEAST_EXCESS:
        first, second = min(combinations(range(len(now)), 2), key=lambda pair: excess(*pair))
        if excess(first, second) < LEFT_OVER * before:
            yield links.columns[first], links.columns[second]
