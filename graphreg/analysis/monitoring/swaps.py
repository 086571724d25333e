"""Finding two columns that have changed places."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import chain, combinations

import numpy as np

from graphreg.analysis.monitoring.faults import Seen, fault
from graphreg.data.encoding import FeatureEncoding
from graphreg.data.tables import Table
from graphreg.errors import DataError
from graphreg.model.profile import Profile
from graphreg.model.sketch import correlations

MOST_ODD = 30  # columns that are tried in pairs
ERRORS = 2.5  # by which a correlation must leave training's range to count
# What the correlations must leave it by in all, and the share of that which swapping back may leave over.
LEAST_EXCESS, LEFT_OVER = 0.15, 0.1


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
    now, noise = correlations([seen[name].values for name in links.columns]), ERRORS / np.sqrt(rows)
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
