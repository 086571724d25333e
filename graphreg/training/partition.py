"""Fitting the model of one partition."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import torch
from torch import Tensor

from graphreg.encoding import Cells, FeatureEncoding, Layout, Rows
from graphreg.encoding.task import clearly_below
from graphreg.errors import DataError
from graphreg.graph import CausalGraph
from graphreg.independence import refuted_assumptions
from graphreg.learners import Workers
from graphreg.model.predictor import Predictor
from graphreg.model.summary import PartitionSummary
from graphreg.settings import Settings
from graphreg.tables import Table
from graphreg.training.candidates import Candidate, Progress, Trainer
from graphreg.training.dataset import Dataset
from graphreg.training.placement import place
from graphreg.training.plan import Member, Plan, make_plan
from graphreg.training.search import Search
from graphreg.training.selection import Figures
from graphreg.training.streaming import shuffled_batches
from graphreg.training.validation import held_out_rows
from graphreg.training.verdict import constraint_summaries, trial_summaries, worries

# The search holds this many rows in memory, or fewer of a wide table; the rest are streamed afterwards.
SEARCH_ROWS, LEAST_SEARCH_ROWS, SEARCH_CELLS = 100_000, 20_000, 30_000_000
SMALL_LAYER = 64 * 256


class NothingToCompareError(DataError):
    """A partition's rows give its constraint nothing to compare."""


@contextmanager
def _threads_for(width: int, settings: Settings) -> Iterator[None]:
    """Keep a small network to one thread: it gains nothing from more, and crawls if their cores are busy."""
    threads = torch.get_num_threads()
    if settings.encoder is None and max(a * b for a, b in pairwise([width, *settings.hidden])) <= SMALL_LAYER:
        torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


@dataclass(frozen=True)
class Outcome:
    """A partition's predictor and summary, and plain training's predictor if that was asked for."""

    predictor: Predictor
    summary: PartitionSummary
    plain: Predictor | None


@dataclass(frozen=True)
class PartitionFit:
    """Trains one model on the rows of some graphs."""

    name: str
    members: Sequence[Member]
    dataset: Dataset
    settings: Settings
    workers: Workers
    progress: Progress

    def run(self, keep_plain: bool) -> Outcome:
        """Search, compare with plain training, and train the chosen model on every row."""
        with _threads_for(self._sample.cells_per_row, self.settings):
            return self._run(keep_plain)

    def _run(self, keep_plain: bool) -> Outcome:
        self._check()
        plan, settings = self._plan, self.settings
        search = plain_search = self._search(plan, self.name)
        chosen = search.choose()
        unconstrained = search.plain[0] if settings.baseline or not settings.schedule or not plan.blocks else None
        if set(plan.inputs) != set(plan.features) and (settings.baseline or keep_plain):
            plain_search = self._search(plan.plain, f"{self.name}, plain")
        baseline = plain_search.plain[0] if settings.baseline and settings.constraint != "none" else None

        notes = []
        classes = self.dataset.encoding.classes
        if settings.task == "auto" and classes is not None and len(classes) > 2 and classes.dtype.kind in "iuf":
            notes.append(
                f"the label's {len(classes)} numbers are taken as classes. For amounts, use --task regression."
            )
        is_plain = keep_plain and chosen is plain_search.plain[0]
        chosen, final = self._finished(search, chosen, notes)
        predictor, plain = final.predictor(), None
        if keep_plain:
            plain = predictor if is_plain else self._finished(plain_search, plain_search.plain[0], [])[1].predictor()
        if not self._held_out.any():
            notes.append("there are too few rows to hold any out, so these figures come from the training rows.")
        used = {node for member in self.members for node in self._input_nodes(member)}
        features = {node for member in self.members for node in member.objective.graph.features}
        summary = PartitionSummary(
            name=self.name,
            graphs=(),
            rows=len(self._positions),
            trained_on=len(self._positions),
            held_out=len(search.trainer.held_out),
            environments=len(self._environments),
            model=final.recipe.kind,
            inputs=tuple(sorted(used)),
            dropped=tuple(sorted(features - used)),
            constraints=tuple(constraint_summaries(search, plan, chosen, unconstrained)),
            metric="r2" if self.dataset.task.continuous else "accuracy",
            score=chosen.score,
            plain_score=baseline.score if baseline else None,
            trials=tuple(trial_summaries(search, chosen)),
            notes=tuple(notes),
            warnings=(*worries(search, plan, chosen, unconstrained), *self._graph_warnings()),
        )
        return Outcome(predictor, summary, plain)

    def _input_nodes(self, member: Member) -> tuple[str, ...]:
        return member.objective.graph.features if self.settings.constraint else member.objective.inputs

    @cached_property
    def _plan(self) -> Plan:
        return make_plan(self.members, self.settings.constraint)

    @cached_property
    def _positions(self) -> Tensor:
        return self.dataset.positions(self.members)

    @cached_property
    def _environments(self) -> Tensor:
        return self.dataset.environment[self._positions].unique()

    @cached_property
    def _columns(self) -> list[str]:
        first = self.members[0]
        keys = (first.binding.get(node, ()) for node in (first.objective.label, first.objective.environment))
        return list(dict.fromkeys([*self._plan.features, *(column for columns in keys for column in columns)]))

    @cached_property
    def _sample(self) -> Table:
        positions, source = self._positions, self.dataset.source
        if len(positions) > LEAST_SEARCH_ROWS:
            width = source.take(positions[:1].numpy(), self._columns).cells_per_row
            limit = min(SEARCH_ROWS, max(LEAST_SEARCH_ROWS, SEARCH_CELLS // width))
            generator = torch.Generator().manual_seed(self.settings.seed)
            positions = positions[torch.randperm(len(positions), generator=generator)[:limit]].sort().values
        return source.take(positions.numpy(), self._columns)

    @cached_property
    def _held_out(self) -> Tensor:
        positions, dataset = torch.tensor(self._sample.positions), self.dataset
        keys = Rows(positions, dataset.label[positions], dataset.weight[positions], dataset.environment[positions])
        return held_out_rows(keys, dataset.task, self.settings.seed)

    @cached_property
    def _cells(self) -> list[tuple[Cells, Tensor]]:
        return [place(block, self.dataset, self._positions, self._sample) for block in self._plan.blocks]

    def _rows(self, table: Table, layout: Layout) -> Rows:
        dataset, positions = self.dataset, torch.tensor(table.positions)
        environment = torch.searchsorted(self._environments, dataset.environment[positions])
        cells = []
        for whole, covariates in self._cells[: len(layout.blocks)]:
            own = whole.take(torch.searchsorted(self._positions, positions))
            cells.append(replace(own, covariates=covariates) if table is self._sample else own)
        inputs = torch.from_numpy(layout.encoding.transform(table))
        return Rows(inputs, dataset.label[positions], dataset.weight[positions], environment, tuple(cells))

    def _search(self, plan: Plan, name: str) -> Search:
        blocks = tuple(block.columns for block in plan.blocks)
        layout = Layout(FeatureEncoding.fit(self._sample, plan.inputs), self.dataset.task, blocks, plan.joint)
        rows = self._rows(self._sample, layout)
        training = rows.take(~self._held_out)
        held_out = rows.take(self._held_out) if self._held_out.any() else training
        return Search(Trainer(name, layout, training, held_out, self.settings, self.workers, self.progress))

    def _check(self) -> None:
        """Refuse a partition in which a constraint has nothing to compare."""
        dataset, schedule = self.dataset, self.settings.schedule
        if not self._plan.blocks or (schedule and not any(weight for _, weight in schedule)):
            return
        where = f"{dataset.source.name}: partition {self.name}"
        plainly = "or train plainly with --constraint none"
        if len(self._environments) < 2:
            raise NothingToCompareError(
                f'{where} has rows of one environment, "{dataset.environments[int(self._environments[0])]}", and its '
                f"penalty compares environments. Add rows of another, {plainly}."
            )
        label = dataset.label[self._positions]
        if label.min() == label.max():
            classes = dataset.encoding.classes
            only = "one value" if classes is None else f"one class, {classes[int(label[0])]}"
            raise NothingToCompareError(
                f"{where} has {only}, so no penalty can help. Add rows of another choice, {plainly}."
            )
        for block, (cells, _) in zip(self._plan.blocks, self._cells, strict=True):
            code, sizes = cells.code.unique(return_counts=True)
            if not (torch.bincount(code[sizes > 1] // cells.environments) > 1).any():
                raise NothingToCompareError(
                    f"{where} cannot be held to {block.text}: no two environments have two rows each that are alike "
                    f"in what is given. Group the environment into fewer values, add rows, {plainly}."
                )

    def _graph_warnings(self) -> Iterator[str]:
        """Warn of forgotten edges, and of data that denies what an objective rests on."""
        holders: dict[CausalGraph, list[Member]] = {}
        for member in self.members:
            holders.setdefault(member.objective.graph, []).append(member)
        graph = self.dataset.graph[self._sample.positions]
        for members in holders.values():
            objective = members[0].objective
            yield from objective.warnings
            own = torch.isin(graph, torch.tensor([member.index for member in members])).numpy()
            if self.settings.constraint is None and own.any():
                yield from refuted_assumptions(objective, self._sample.take(own), seed=self.settings.seed)

    def _finished(self, search: Search, chosen: Figures, notes: list[str]) -> tuple[Figures, Candidate]:
        """Give the chosen candidate the rows that it has not seen, where its learner can take them."""
        candidate, trainer = search.tried[chosen], search.trainer
        if len(self._positions) > len(self._sample):
            return self._streamed(search, chosen, notes)
        rows, recipe = self._rows(self._sample, trainer.layout), candidate.recipe
        if any(recipe.removal.removed) and candidate.learner.calibrated:
            alike = (found for found in search.removals(rows) if found.removed == recipe.removal.removed)
            recipe = replace(recipe, removal=next(alike, recipe.removal))
        learner = candidate.learner.refit(recipe.cleaned(rows), trainer.job(recipe))
        return chosen, replace(candidate, recipe=recipe, learner=learner) if learner else candidate

    def _streamed(self, search: Search, chosen: Figures, notes: list[str]) -> tuple[Figures, Candidate]:
        candidate, trainer, source = search.tried[chosen], search.trainer, self.dataset.source
        wanted = torch.zeros(source.rows, dtype=torch.bool)
        wanted[self._positions] = True
        wanted[torch.tensor(self._sample.positions)[self._held_out]] = False

        def chunks() -> Iterator[Rows]:
            for chunk in source.chunks(self._columns, shard=(self.workers.rank, self.workers.size)):
                if (mine := wanted.numpy()[chunk.positions]).any():
                    yield candidate.recipe.cleaned(self._rows(chunk.take(mine), trainer.layout))

        stream = shuffled_batches(trainer, chunks, int(wanted.sum()))
        learner = candidate.learner.resume(stream, trainer.job(candidate.recipe)) or candidate.learner
        continued = search.judge(replace(candidate, learner=learner).calibrated(trainer.held_out, self.workers))
        note = f"the method was chosen on {len(self._sample):,} rows"
        if (
            clearly_below(chosen.losses, continued.losses, trainer.held_out.weight)
            or continued.violated > chosen.violated
        ):
            notes.append(f"{note}, and that model was kept: training on all rows did worse on the held-out ones.")
            return chosen, candidate
        notes.append(f"{note}, and training then went on over all of them.")
        return continued, search.tried[continued]
