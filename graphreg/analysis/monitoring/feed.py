"""One predictor's new rows, column by column: what is broken, what has moved, and what that costs.

A move is judged by its size, against what the graph and the reach allow, or by its correlations. A trace of the label
may keep its distribution while its tie to the label turns around. But traces are correlated by way of the label, and
no new base rate reverses that.
"""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from graphreg.analysis.adaptation.reading import present_columns
from graphreg.analysis.monitoring.report import PREDICTIONS, Change
from graphreg.data.encoding.kinds.base import ColumnEncoding
from graphreg.data.tables import Table
from graphreg.data.tables.spelling import SEAL
from graphreg.errors import DataError
from graphreg.model.faults import Seen, fault, swaps
from graphreg.model.model import Model
from graphreg.model.predictor import encoded
from graphreg.model.profile import ColumnProfile, new_mixture
from graphreg.model.sketch import correlations
from graphreg.stats import Floats
from graphreg.stats.repeats import copies
from graphreg.tuning import ALARM_LEVEL, LEEWAY, MATTERS, standard_errors

EFFECT_ROWS = 2_000  # a mean over so many is within a few percent
UNSEEN = 0.9  # with this share of its numbers outside training's range, a column is beyond any reach
_WITHSTOOD = "withstood", "it is within the model's reach"


def put_back(
    table: Table, own: ColumnEncoding, name: str, profile: ColumnProfile | None, values: Floats | None
) -> Table:
    """Give a column training's distribution, and keep the order of its `values`. Without those, the order is random."""
    order = np.lexsort([np.random.default_rng(0).random(len(table))] + ([] if values is None else [values]))
    restored = np.zeros(len(table)) if profile is None else profile.quantiles((np.argsort(order) + 0.5) / len(table))
    return table.with_column(name, own.cells_like(restored, None if values is None else table, name))


def cost(model: Model, right: Tensor, served: Tensor) -> float:
    """Return how much is lost by serving one output where another is right, as a share of a constant's loss."""
    task = model.label.task
    if task.continuous:
        return float((right - served).square().mean())
    base, true, given = map(task.probabilities, (torch.tensor([model.base_output]), right, served))
    lost = (torch.xlogy(true, true) - true * given.clamp_min(1e-9).log()).sum(1).mean()
    return max(0.0, float(lost / -torch.xlogy(base, base).sum()))


class Feed:
    """One predictor's new rows.

    Parameters
    ----------
    refused : mapping
        Why the model cannot read some columns, in rows of the source that need not be among these.

    Attributes
    ----------
    rows : float
        How many independent rows a comparison with training is worth.
    told : dict
        What the fit said of each column.
    sound : dict
        The columns that are not broken.
    """

    def __init__(self, model: Model, predictor: int, table: Table, refused: Mapping[str, str]) -> None:
        self.model, self.predictor, self.profile = model, predictor, model.profiles[predictor]
        layout, self._served = model.adaptation_states[predictor].layout, model.serving[predictor]
        self.encoding, known = layout.encoding, self.profile.columns
        self.told = {each.name: each for each in model.summary_of(predictor).columns}
        spelled = present_columns(table, self.encoding.columns)
        self._refused = {name: "it is missing" for name in self.encoding.columns if name not in spelled} | dict(refused)
        self._table, values = table.select([]), {}
        for name, column in spelled.items():
            try:
                # Adapting may have learned more ids.
                adapted = self.encoding[name].identifies and name in self._served.used.columns
                values[name] = (self._served.used if adapted else self.encoding).watched(table, name, column)
                self._table = self._table.with_column(name, table.column(column))
            except DataError as error:
                self._refused[name] = str(error)
        inputs = encoded(self._table, self.encoding, self.encoding.select(self._table.columns)).float()
        self.rows = 1 / (1 / copies(inputs, layout.coded).bound + 1 / (self.profile.rows or np.inf))
        self._seen = {name: Seen.of(known[name], values[name], self.rows) for name in known if name in values}
        self._partners = swaps(self.encoding, self.profile, table, spelled, self._seen, self.rows)
        faults = {name: fault(seen, self.encoding[name].identifies) for name, seen in self._seen.items()}
        self._broken = {name: told for name, told in faults.items() if told} | self._refused
        self._broken |= {name: f"it seems to be swapped with {other}" for name, other in self._partners.items()}
        self.sound = {name: seen for name, seen in self._seen.items() if name not in self._broken}

    @cached_property
    def mended(self) -> Table:
        """The rows with a stand-in for each broken column that the model reads, and without the other broken ones."""
        table = self._table.select(name for name in self._table.columns if name not in self._broken)
        for name in self._served.used.columns:
            if name in self._broken:
                table = put_back(table, self.encoding[name], name, self.profile.columns.get(name), None)
        return table

    def faults(self) -> list[Change]:
        """Return the broken columns."""
        return [self._fault(name, told) for name, told in self._broken.items()]

    def known(self, name: str) -> tuple[str, ...]:
        """Return the values that a column had in training. Of sealed ones, those among these rows are revealed."""
        return self.encoding[name].revealed(self._table.following(self.encoding.conventions), name).known

    def worth(self, name: str) -> float | None:
        """Return what a column was worth to the invariant model."""
        return self.told[name].worth if name in self.told else None

    def effect(self, name: str) -> float:
        """Return what it costs that a column is as it is, and not as training had it."""
        rows = np.arange(0, len(self._table), max(1, len(self._table) // EFFECT_ROWS))
        table = self.mended.with_column(name, self._table.column(name)).take(rows)
        restored = put_back(table, self.encoding[name], name, self.profile.columns[name], self._seen[name].values[rows])
        return cost(self.model, self._served.predict(restored), self._served.predict(table))

    def _fault(self, name: str, told: str) -> Change:
        worth = self.worth(name)
        if name not in self._served.used.columns:
            return Change(name, "broken", told, False, "the model does not read it", worth=worth)
        if name in self._refused:
            return Change(name, "broken", told, True, "the model cannot predict without it", worth=worth)
        effect = self.effect(name)
        matters = max(effect, worth or 0) > MATTERS
        why = "the model relies on it" if matters else "the model hardly uses it"
        # A swapped column that is put back by its ranks is still the wrong one, so its cost is not known.
        known = name not in self._partners
        return Change(name, "broken", told, matters, why, worth=worth, effect=effect if known else None)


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
            model = "invariant model" if feed.predictor in feed.model.adjustments else "model"
            why = f"the {model} does not read it"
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
