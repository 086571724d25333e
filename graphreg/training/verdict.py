"""Putting the outcome of a search into a summary."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch

from graphreg.encoding import average
from graphreg.encoding.task import clearly_below
from graphreg.graph import CausalGraph
from graphreg.independence import refuted_assumptions
from graphreg.model.metrics import measure
from graphreg.model.summary import (
    ColumnSummary,
    ConstraintSummary,
    PartitionSummary,
    StressPoint,
    TrialSummary,
    break_even_of,
)
from graphreg.tables.numeric import resembles_numbers
from graphreg.tables.spelling import listed, shown
from graphreg.tables.times import DATE_FORMATS, likely_format
from graphreg.training.candidates import Blend, Recipe, held_out_output
from graphreg.training.columns import column_summaries
from graphreg.training.dependence import Leak, LeakTest
from graphreg.training.leaks import label_copies
from graphreg.training.plan import Member
from graphreg.training.sample import PartitionRows
from graphreg.training.search import Search

PLAIN_GAIN = 0.1  # of a constant's loss: one outlier can swamp a standard error, so a large gain needs no test
HIGH_PRICE = 0.4  # of what plain training gains over the base rate
SHIFT_SIZES = (0, 0.5, 1, 1.5, 2, 3, 4, 5, 7, 10, 15, 20)


@dataclass(frozen=True)
class Verdict:
    """A search, with the one that trained plainly on every feature if that was asked for. They may be the same."""

    rows: PartitionRows
    search: Search
    plain: Search | None

    def summary(self) -> PartitionSummary:
        """Describe the fit."""
        rows, search, blend = self.rows, self.search, Counter[Any]()
        for trained, share in search.chosen.items():
            blend[trained.recipe.learner.kind] += share  # type: ignore[assignment]
        shares = tuple((kind, round(share, 4)) for kind, share in blend.most_common())
        compared = self.plain is not None and rows.settings.forced != "none"
        theirs = self._metrics(self.plain.baseline) if self.plain and compared else {}
        used = {column.node for column in self._columns if column.fate != "dropped"}
        nodes = {node for member in rows.members for node in member.objective.graph.features}
        planned = {column.node for column in self._columns if column.name in rows.plan.inputs}
        unused = (column.name for column in self._columns if column.fate == "dropped" and column.node in planned)
        return PartitionSummary(
            name=rows.name,
            graphs=(),
            rows=len(rows.positions),
            trained_on=len(rows.positions),
            held_out=len(search.trainer.held_out),
            environments=len(rows.environments),
            model=next((kind for kind, _ in shares if kind != "constant"), "constant"),
            inputs=tuple(sorted(used)),
            dropped=tuple(dict.fromkeys([*sorted(nodes - planned), *unused])),
            constraints=tuple(self._constraints()),
            metric="r2" if rows.dataset.task.continuous else "accuracy",
            trials=tuple(self._trials()),
            notes=tuple(self._notes()),
            warnings=(
                *label_copies(search.trainer.layout, search.trainer.rows, search.group),
                *self._worries(),
                *self._graph_warnings(),
            ),
            validation=self._validation(),
            blend=shares,
            columns=self._columns,
            stress=self._stress,
            break_even=break_even_of(self._stress),
            **self._metrics(search.chosen),
            **{f"plain_{name}": value for name, value in theirs.items()},
        )

    @cached_property
    def _columns(self) -> tuple[ColumnSummary, ...]:
        return tuple(column_summaries(self.rows, self.search, self.plain))

    def _metrics(self, blend: Blend) -> dict[str, Any]:
        rows, task, output = self.search.trainer.held_out, self.rows.dataset.task, held_out_output(blend)
        found = {"score": task.score(output, rows.label, rows.weight)}
        if task.continuous:
            return found | {"rmse": self._told(self._loss(blend))}
        auc = measure(rows.label.numpy(), task.probabilities(output).numpy())["auc"]
        return found | {"log_loss": self._loss(blend), "auc": auc}

    def _told(self, loss: float) -> float:
        """Turn a loss into the log-loss or the RMSE."""
        return (2 * loss) ** 0.5 * self.rows.dataset.scaling[1] if self.rows.dataset.task.continuous else loss

    def _losses(self, blend: Blend) -> torch.Tensor:
        return self.rows.dataset.task.losses(held_out_output(blend), self.search.trainer.held_out.label)

    def _loss(self, blend: Blend) -> float:
        return float(average(self._losses(blend), self.search.trainer.held_out.weight))

    def _skill(self, blend: Blend) -> float:
        """Return how far a blend's loss is below a constant's, or 0 if that may be chance."""
        base, weight = self.search.constant, self.search.trainer.held_out.weight
        gain = self._loss(base) - self._loss(blend)
        real = gain > PLAIN_GAIN * self._loss(base) or clearly_below(
            self._losses(blend), self._losses(base), weight, 1.0
        )
        return gain if real else 0.0

    @cached_property
    def _tests(self) -> list[LeakTest]:
        return [LeakTest(probe.cells) for probe in self.search.probes]

    def _leaks(self, blend: Blend) -> list[Leak]:
        return [
            test(self.search.part(blend, probe.columns)[0])
            for test, probe in zip(self._tests, self.search.probes, strict=True)
        ]

    @cached_property
    def _left(self) -> list[Leak]:
        return self._leaks(self.search.chosen)

    @cached_property
    def _unconstrained(self) -> list[Leak] | None:
        return self._leaks(self.search.plain) if self.plain or not self.rows.settings.schedule else None

    def _constraints(self) -> Iterator[ConstraintSummary]:
        for at, (block, left) in enumerate(zip(self.rows.plan.blocks, self._left, strict=True)):
            ways = Counter[Any]()
            for trained, share in self.search.chosen.items():
                if trained.recipe.removal.mask.any():
                    ways[self._way(trained.recipe, self.search.trainer.layout.owners[at])] += share  # type: ignore[assignment]
            told = "; ".join(
                f"{way or 'nothing'} in {share / ways.total():.0%} of the model" for way, share in ways.most_common()
            )
            if len(ways) <= 1:
                told = next(iter(ways), "predicting the base rate") or self._why_idle(left)
            before = self._unconstrained[at] if self._unconstrained else None
            plain = (before.share, before.p_value) if before else (None, None)
            yield ConstraintSummary(block.text, told, left.share, left.p_value, left.violated, *plain)

    def _way(self, recipe: Recipe, at: int) -> str:
        settings, ways = (
            self.rows.settings,
            [str(removed) for removed in recipe.removal.removed[at : at + 1] if removed],
        )
        if recipe.schedule:
            weights = " then ".join(f"{weight:g}" for _, weight in recipe.schedule)
            ways.append(f"the {settings.distance.upper()} penalty on the {settings.penalize}, at weight {weights}")
        return ", then ".join(ways)

    def _why_idle(self, left: Leak) -> str:
        if self.rows.settings.schedule:
            return "nothing: the weight is 0"
        return "nothing: the shift costs less than removing it would" if left.violated else "plain training already"

    def _trials(self) -> Iterator[TrialSummary]:
        search, rows = self.search, self.search.trainer.held_out
        pairs = [
            (blend, share)
            for blend, share in zip(search.candidates, search.shares, strict=True)
            if blend is not search.constant
        ]
        largest = max(pairs, key=lambda pair: pair[1])[0]
        for blend, share in pairs:
            recipe, leaks = next(iter(blend)).recipe, self._leaks(blend)
            yield TrialSummary(
                model=" + ".join(dict.fromkeys(trained.recipe.learner.kind for trained in blend)),
                method=recipe.method,
                weight=max((weight for _, weight in recipe.schedule or ()), default=0.0),
                loss=self._loss(blend),
                score=self.rows.dataset.task.score(held_out_output(blend), rows.label, rows.weight),
                dependence=max((leak.share for leak in leaks), default=0.0),
                p_value=min((leak.p_value for leak in leaks), default=1.0),
                collapsed=not self._skill(blend),
                chosen=blend is largest,
                share=share,
                stressed_loss=search.losses(blend)[1],
                removed="; ".join(map(str, filter(None, recipe.removal.removed))),
            )

    @cached_property
    def _stress(self) -> tuple[StressPoint, ...]:
        if self.plain is None or not self.plain.probes:
            return ()
        tests = self.search.stress_test([self.search.chosen]), self.plain.stress_test([self.plain.baseline])
        return tuple(
            StressPoint(size, *(self._told(test(torch.ones(1), size)) for test in tests)) for size in SHIFT_SIZES
        )

    def _validation(self) -> str:
        split, together = self.search.trainer.split, self.search.group is not None
        if split.kind == "none":
            return "nothing"
        told = f"{split.environments} whole environment{'s' * (split.environments > 1)}"
        told += ", the latest" * (split.kind == "latest environments") + ", and a few rows of the others"
        return (
            told if split.by_environment else "rows of every environment"
        ) + "; rows that recur stay together" * together

    def _notes(self) -> Iterator[str]:
        rows, classes = self.rows, self.rows.dataset.encoding.classes
        if rows.settings.task == "auto" and classes is not None and len(classes) > 2 and classes.dtype.kind in "iuf":
            yield f"the label's {len(classes)} numbers are taken as classes. For amounts, use --task regression."
        if len(rows.positions) > len(rows.sample):
            told = f"the method was chosen on {len(rows.sample):,} rows, and training then went on over all of them"
            yield told + (f"; trees see {rows.refit_size:,}." if rows.refit_size < len(rows.positions) else ".")
        yield from rows.dataset.notes
        for name, kind in self.search.trainer.layout.encoding.kinds.items():
            undeclared = (
                kind in ("category", "codes") and not rows.sample.kind(name) and rows.sample.column(name).is_text
            )
            if undeclared and likely_format(rows.sample, name) in DATE_FORMATS:
                yield (
                    f"the dates of {shown(name)} are read as categories, so a new date says nothing. To read their "
                    f"trend and cycles, use --kind {shown(name + '=time')}."
                )
            elif undeclared and resembles_numbers(rows.sample, name):
                yield (
                    f"the column {shown(name)} seems to hold amounts with text around them, and is read as categories, "
                    f"so a new amount says nothing. Write plain numbers, or use --kind {shown(name + '=category')}."
                )
        if (weight := rows.dataset.weight[rows.positions].double()).min() < weight.max():
            worth = float(weight.sum() ** 2 / weight.square().sum())
            yield f"the rows' weights differ, so they are worth {worth:,.0f} of equal weight: the effective number."
        if self.search.trainer.drift:
            last = rows.dataset.environments[int(rows.environments[-1])]
            used = f'that of the latest, "{last}"' if rows.dataset.ordered else "their mean"
            yield f"each environment had an intercept of its own. Predictions use {used}; adapt finds a new one."
        if self.search.trainer.split.kind == "none":
            yield "there are too few rows to hold any out, so these figures come from the training rows."

    def _worries(self) -> Iterator[str]:
        """Yield a warning for each way in which the fit may not be what the user hopes."""
        settings, blocks = self.rows.settings, self.rows.plan.blocks
        for block, left in zip(blocks, self._left, strict=True):
            if left.violated and (settings.schedule or settings.method == "penalty" or settings.reach == torch.inf):
                mend = (
                    "Raise the weight or use auto"
                    if settings.schedule
                    else "The block may have no core that escapes the shift"
                )
                yield (
                    f"the constraint {block.text} is still violated (p = {left.p_value:.3f}), so the model may fail "
                    f"under shift. {mend}; graphreg evaluate shows whether it helps."
                )
        if loose := self._penalized_categories():
            yield (
                f"the penalty may not hold on {listed(loose)}. With more categories than environments, a model can "
                "give them effects that cancel in training's environments and in no other. Leave out --method and "
                "--weight, so that a column that shifts can be dropped."
            )
        if self.search.falls_short:
            yield (
                f"no weight of the penalty withstands shifts {settings.reach:g} times as large as those seen, so a "
                "very large one is used. Leave out --method to try removing what shifts, or lower --reach."
            )
        reference = (
            self.plain.baseline if self.plain else self.search.plain if self._unconstrained is not None else None
        )
        ours, theirs = self._skill(self.search.chosen), self._skill(reference) if reference else 0.0
        mend = (
            "Lower the weight."
            if settings.schedule
            else "If their tie to the label will last, say so in the graph, or lower --reach."
        )
        if not ours:
            cause = "These inputs say little about the label, or there are too few rows."
            if theirs:
                cause = f"All that predicts the label moves with the environment.{self._culprits()} {mend}"
            yield f"the model has collapsed to a constant: on held-out rows it is no better than that. {cause}"
        elif ours < (1 - HIGH_PRICE) * theirs:
            yield (
                f"robustness costs much here: before any shift, the model gives up {1 - ours / theirs:.0%} of what "
                f"plain training gains over the base rate.{self._culprits()} {mend}"
            )
        idle = all(trained.recipe.method == "none" for trained in self.search.chosen)
        if (
            blocks
            and theirs
            and idle
            and self._unconstrained
            and not any(leak.violated for leak in self._unconstrained)
        ):
            yield (
                "the training environments are too alike, or too small, to reveal a shift: even plain training meets "
                "the constraint, which cannot guard against what it has not seen. Add environments that differ more. "
                "If these do differ, it is in a way that this constraint cannot see: run graphreg check on the graph."
            )

    def _penalized_categories(self) -> list[str]:
        """Name the columns of many categories that only the penalty keeps to their constraint."""
        if not self.rows.settings.penalized:
            return []
        layout = self.search.trainer.layout
        sizes = {
            name: layout.encoding.shapes[name][0] for name, kind in layout.encoding.kinds.items() if kind == "category"
        }
        sizes |= layout.encoding.levels
        return [name for block in layout.blocks for name in block if sizes.get(name, 0) > len(self.rows.environments)]

    def _culprits(self) -> str:
        """Name the columns that plain training gets the most from, and this model does not."""
        lost = {
            column.name: (1.0 if column.plain_worth is None else column.plain_worth)
            - (column.worth or 0.0) * (column.plain_worth is not None)
            for column in self._columns
            if column.fate != "kept"
        }
        names = [
            name for name in sorted(lost, key=lambda name: -lost[name]) if lost[name] >= max(lost.values()) / 10 > 0
        ]
        return f" The columns that cost it are {listed(names)}." if names else ""

    def _graph_warnings(self) -> Iterator[str]:
        """Warn of forgotten edges, and of data that denies what an objective rests on."""
        holders: dict[CausalGraph, list[Member]] = {}
        for member in self.rows.members:
            holders.setdefault(member.objective.graph, []).append(member)
        graph = self.rows.dataset.graph[self.rows.sample.positions]
        for members in holders.values():
            objective = members[0].objective
            yield from objective.warnings
            own = torch.isin(graph, torch.tensor([member.index for member in members])).numpy()
            if self.rows.settings.forced is None and own.any():
                table, seed = self.rows.sample.take(own), self.rows.settings.seed
                groups = None if self.search.group is None else self.search.group.numpy()[own]
                yield from refuted_assumptions(objective, table, groups=groups, seed=seed)
