"""Judging what has moved: by its size, against what the graph and the reach allow, or by its correlations.

A trace of the label may keep its distribution while its tie to the label turns around. But traces are correlated by
way of the label, and no new base rate reverses that.
"""

import numpy as np

from graphreg.analysis.monitoring.feed import Feed
from graphreg.analysis.monitoring.report import PREDICTIONS, Change
from graphreg.data.tables.spelling import SEAL
from graphreg.model.faults import Seen
from graphreg.model.profile import new_mixture
from graphreg.model.sketch import correlations
from graphreg.stats import Floats
from graphreg.tuning import ALARM_LEVEL, LEEWAY, MATTERS, standard_errors

UNSEEN = 0.9  # with this share of its numbers outside training's range, a column is beyond any reach
_WITHSTOOD = "withstood", "it is within the model's reach"


class Moves:
    """What lies farther out than any training environment did, in a feed's sound columns and in the predictions."""

    def __init__(self, feed: Feed) -> None:
        self._feed, model = feed, feed.model
        invariant, self._reach = model.predictors[feed.predictor], float(model.settings.get("reach", np.inf))
        expected, self._read = model.label.task.expected(invariant.predict(feed.mended)).numpy(), invariant.used.columns
        self._outputs = [Seen.of(known, expected[:, at], feed.rows) for at, known in enumerate(feed.profile.outputs)]
        voters = [(seen.profile, seen.means) for seen in (*feed.sound.values(), *self._outputs)]
        self._mixture = new_mixture(voters, len(self._outputs))

    def columns(self) -> list[Change]:
        """Judge each column that is out."""
        return [self._column(name, seen) for name, seen in self._feed.sound.items() if self._is_out(seen)]

    def predictions(self, columns: list[Change]) -> list[Change]:
        """Judge the output that has moved most. Unless it is fixed, it may follow an input that is withstood."""
        out = [(self._fails(seen), self._size(seen), at) for at, seen in enumerate(self._outputs) if self._is_out(seen)]
        if not out:
            return []
        (fails, size, at), (kind, why), model = max(out), _WITHSTOOD, self._feed.model
        known, values = self._outputs[at].profile, self._outputs[at].values
        if fails and known.fixed:
            kind, why = "against the graph", "by the graph, they should stay put"
        elif fails and not any(change.name in self._read and change.kind == "withstood" for change in columns):
            kind, why = "beyond reach", "no shift within the model's reach moves them so far"
        told = _spread(*(model.center + model.scale * np.array(each) for each in (known.gauge.points, values)))
        if (classes := model.label.classes) is not None:
            told = f"for the probability of {classes[at - len(self._outputs)]}, {told}"
        # Moving a standardized number by d adds d² to the squared error. A probability's d costs more than that.
        effect = None if kind == "withstood" else (size * (known.gauge.deviation or 0)) ** 2
        return [Change(PREDICTIONS, kind, told, (effect or 0) > MATTERS, why, size, known.farthest, None, effect)]

    def _size(self, seen: Seen) -> float:
        return seen.profile.move(seen.means, self._mixture)

    def _is_out(self, seen: Seen) -> bool:
        return seen.exceeds(seen.profile.farthest, self._mixture)

    def _reached(self, seen: Seen) -> float:
        """Return the largest move that the model was fitted to withstand."""
        return max(seen.profile.farthest, self._reach * seen.profile.shown if seen.profile.shown else 0)

    def _fails(self, output: Seen) -> bool:
        """Tell whether the predictions have moved more than they should. Under exact constraints they stay put."""
        reached = 0 if output.profile.fixed and self._reach == np.inf else self._reached(output)
        return output.exceeds(max(LEEWAY * output.profile.farthest, reached), self._mixture)

    def _kind(self, seen: Seen) -> tuple[str, str]:
        known = seen.profile
        if known.fixed and seen.exceeds(LEEWAY * known.farthest, self._mixture):
            unexplained = ", and no new base rate explains the move" if known.by_label else ""
            return "against the graph", f"the graph says that the environment leaves it alone{unexplained}"
        if known.gauge.deviation is not None and seen.novel > max(UNSEEN, known.extremes.novel):
            return "beyond reach", f"{seen.novel:.0%} of its numbers lie outside training's range"
        if not known.fixed and seen.exceeds(self._reached(seen), self._mixture):
            return "beyond reach", f"the model was fitted to withstand a move of {self._reached(seen):.2f}"
        return ("withstood", "it is not much farther out than in training") if known.fixed else _WITHSTOOD

    def _column(self, name: str, seen: Seen) -> Change:
        feed, (kind, why), effect = self._feed, self._kind(seen), None
        shrunk = name in feed.told and feed.told[name].fate == "shrunk"
        if name not in self._read:
            kind = kind.replace("beyond reach", "withstood")
            why = f"the {'invariant ' * (feed.predictor in feed.model.adjustments)}model does not read it"
        elif kind == "beyond reach" and shrunk and not any(map(self._fails, self._outputs)):
            kind, why = "withstood", "the model takes out its shifting part, and the predictions have held"
        elif kind != "withstood":
            effect = feed.effect(name)
            why += ", but the predictions hardly depend on it" if effect <= MATTERS else ""
        figures = self._size(seen), seen.profile.farthest, feed.worth(name), effect
        return Change(name, kind, self._described(name, seen), (effect or 0) > MATTERS, why, *figures)

    def _described(self, name: str, seen: Seen) -> str:
        known, own = seen.profile, self._feed.encoding[name]
        change = np.abs(seen.means - known.means)
        if known.gauge.deviation is None:
            names = np.array(self._feed.known(name), dtype=object)[np.array(known.gauge.points, dtype=int)]
            values = ["a value that these rows lack" if each.startswith(SEAL) else f'"{each}"' for each in names]
            what = [*values, "rare and new values", "blanks"][at := int(change.argmax())]
            return f"the share of {what} went from {known.means[at]:.0%} to {seen.means[at]:.0%}"
        if change[-1] > change[:-1].sum() or np.isnan(seen.values).all():
            return f"the share of blanks went from {known.means[-1] / 2:.0%} to {seen.means[-1] / 2:.0%}"
        told = _spread(np.array(known.gauge.points), seen.values)
        return f"for {own.watched_as}, {told}" if own.watched_as else told


def _spread(percentiles: Floats, values: Floats) -> str:
    before, after = percentiles[[10, 90]], np.nanquantile(values, [0.1, 0.9], method="nearest")
    if np.array_equal(before, after):
        return f"the mean went from {percentiles[1:-1].mean():.4g} to {np.nanmean(values):.4g}"
    return "most rows lay between {:.4g} and {:.4g}, and now lie between {:.4g} and {:.4g}".format(*before, *after)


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
        if along[at] < -standard_errors(level=ALARM_LEVEL) / np.sqrt(feed.rows)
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
