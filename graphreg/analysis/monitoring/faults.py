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
        new = present < 0 if gauge.deviation is None else (present < gauge.points[0]) | (present > gauge.points[-1])
        return float(new.mean()) if len(new) else 0.0


def fault(seen: Seen) -> str | None:
    """Say what is broken in a column that could be read, if anything."""
    known, present = seen.profile.extremes, seen.values[~np.isnan(seen.values)]
    filled = len(present) / len(seen.values)
    if _below(filled, (1 - LOST_CELLS) * known.filled, seen.rows):
        return f"{1 - filled:.0%} of its cells are blank, against at most {1 - known.filled:.0%} in training"
    if not len(present):
        return None
    rows = seen.rows * filled
    if seen.profile.gauge.deviation is None and _below(1 - seen.novel, (1 - known.novel) / 2, rows):
        return f"{seen.novel:.0%} of its cells hold values that training never saw"
    if present.min() == present.max() and _below(0, known.varied / 2, rows):
        return "it has one value in every row, as in no training environment"
    return None if seen.profile.gauge.deviation is None else _units(seen, present) or _wild(seen, present, rows)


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


def _wild(seen: Seen, present: Floats, rows: float) -> str | None:
    low, high = seen.profile.gauge.points[0], seen.profile.gauge.points[-1]
    wild = present[np.abs(present - (low + high) / 2) > (WILD_RANGES + 0.5) * (high - low)]
    share = len(wild) / len(present)
    if not seen.profile.means or share < WILD_SHARE or share * rows < 5:
        return None
    return f"{share:.0%} of its numbers, such as {wild[0]:g}, lie far outside training's {low:g} to {high:g}"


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
