"""Finding a trace of the label that the model reads whole, and whose tie to the label has turned around.

Its distribution may be as it was. But traces are correlated by way of the label, and no new base rate reverses that.
"""

import numpy as np

from graphreg.analysis.monitoring.effects import MATTERS
from graphreg.analysis.monitoring.feed import Feed
from graphreg.analysis.monitoring.report import Change
from graphreg.model.sketch import correlations

ERRORS = 4.0  # by which a correlation must lie on the other side of 0, in one column of many


def reversal(feed: Feed) -> list[Change]:
    """Return the one column that has turned, if any. Where several may have, one that may shift is blamed first."""
    links = feed.profile.links
    traces = {
        name: at
        for at, name in enumerate(links.columns if links else ())
        if name in feed.sound and feed.sound[name].profile.by_label and feed.told[name].fate == "kept"
    }
    if links is None or len(traces) < 2:
        return []
    among = np.ix_(*[list(traces.values())] * 2)
    # The correlation that was nearest to 0 in any training environment.
    before = np.clip(0, np.array(links.low)[among], np.array(links.high)[among]) * (1 - np.eye(len(traces)))
    now, size = correlations([feed.sound[name].values for name in traces]), np.linalg.norm(before, axis=1).clip(1e-9)
    along = (now * before).sum(1) / size
    turned = [
        (feed.sound[name].profile.fixed, along[at] / size[at], at, name)
        for at, name in enumerate(traces)
        if along[at] < -ERRORS / np.sqrt(feed.rows)
    ]
    if not turned:
        return []
    fixed, _, at, name = min(turned)
    other, worth = int((now[at] * before[at]).argmin()), feed.worth(name)
    told = f"its correlation with {list(traces)[other]} is {now[at, other]:.2f}, against {before[at, other]:.2f}"
    matters = (worth or 0) > MATTERS
    why = "the model relies on its old tie to the label" if matters else "the model hardly uses it"
    kind = "against the graph" if fixed else "beyond reach"
    return [Change(name, kind, f"{told} in training", matters, why, worth=worth)]
