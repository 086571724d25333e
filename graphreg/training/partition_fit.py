"""Fitting the model of one partition."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import torch
from torch import Tensor

from graphreg.encoding import FeatureEncoding
from graphreg.errors import DataError
from graphreg.graph import CausalGraph
from graphreg.independence import refuted_assumptions
from graphreg.tables import Table
from graphreg.training.dataset import Dataset
from graphreg.training.networks import Network
from graphreg.training.plan import Member, Plan, make_plan
from graphreg.training.predictor import Predictor
from graphreg.training.rows import Rows, held_out_mask
from graphreg.training.search import Search
from graphreg.training.settings import Settings
from graphreg.training.strata import Stratifier
from graphreg.training.streaming import train_on_stream
from graphreg.training.summary import PartitionSummary
from graphreg.training.trials import Bench, Progress, Trial
from graphreg.training.verdict import constraint_summaries, trial_summaries, worries
from graphreg.training.workers import Workers

# The search holds this many rows in memory, or fewer of a wide table; the rest are streamed afterwards.
SEARCH_ROWS, LEAST_SEARCH_ROWS, SEARCH_CELLS = 100_000, 20_000, 30_000_000
HELD_OUT_SHARE, LEAST_HELD_OUT = 0.2, 4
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
class PartitionFit:
    """Trains one model on the rows of some graphs."""

    name: str
    members: Sequence[Member]
    dataset: Dataset
    settings: Settings
    workers: Workers
    progress: Progress

    def run(self) -> tuple[Predictor, PartitionSummary]:
        """Search, compare with plain training, and train the chosen model on every row."""
        with _threads_for(self._sample.cells_per_row, self.settings):
            return self._run()

    def _run(self) -> tuple[Predictor, PartitionSummary]:
        self._check()
        bench = self._bench(self._plan, self.name)
        search = Search(bench)
        chosen = search.choose()
        compared = self.settings.baseline or not self.settings.schedule or not self._plan.blocks
        unconstrained = search.plain[0] if compared else None
        baseline = unconstrained if self.settings.baseline and self.settings.constraint != "none" else None
        if baseline is not None and set(self._plan.inputs) != set(self._plan.features):
            baseline = Search(self._bench(self._plan.plain, f"{self.name}, plain")).choose()

        notes = []
        classes = self.dataset.encoder.classes
        if self.settings.task == "auto" and classes is not None and len(classes) > 2 and classes.dtype.kind in "iuf":
            notes.append(
                f"the label's {len(classes)} numbers are taken as classes. For amounts, use --task regression."
            )
        if len(self._positions) > len(self._sample):
            chosen, note = self._streamed(search, chosen)
            notes.append(note)
        network = self._refitted(bench, chosen)
        if not self._held_out.any():
            notes.append("there are too few rows to hold any out, so these figures come from the training rows.")
        used = {node for member in self.members for node in self._input_nodes(member)}
        features = {node for member in self.members for node in member.objective.graph.features}
        return Predictor(bench.encoder, network), PartitionSummary(
            name=self.name,
            graphs=(),
            rows=len(self._positions),
            trained_on=len(self._positions),
            held_out=len(bench.held_out),
            environments=len(self._environments),
            model=chosen.recipe.kind,
            inputs=tuple(sorted(used)),
            dropped=tuple(sorted(features - used)),
            constraints=tuple(constraint_summaries(search, chosen, unconstrained)),
            metric="r2" if self.dataset.encoder.classes is None else "accuracy",
            score=chosen.score,
            plain_score=baseline.score if baseline else None,
            trials=tuple(trial_summaries(search, chosen)),
            notes=tuple(notes),
            warnings=(*worries(search, chosen, unconstrained), *self._graph_warnings()),
        )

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
        positions = torch.tensor(self._sample.positions)
        keys = self.dataset.label[positions], self.dataset.weight[positions], self.dataset.environment[positions]
        generator = torch.Generator().manual_seed(self.settings.seed)
        mask = held_out_mask(Rows(positions, *keys).group, HELD_OUT_SHARE, generator)
        return mask & (mask.sum() >= LEAST_HELD_OUT)

    @cached_property
    def _stratifiers(self) -> list[Stratifier]:
        label = self.dataset.label[self._sample.positions]
        return [
            Stratifier.fit(block.rules, self._sample, label, len(self._environments)) for block in self._plan.blocks
        ]

    def _rows(self, table: Table, encoder: FeatureEncoding, plan: Plan) -> Rows:
        dataset, positions = self.dataset, torch.tensor(table.positions)
        label, graph = dataset.label[positions], dataset.graph[positions]
        environment = torch.searchsorted(self._environments, dataset.environment[positions])
        cells = tuple(each.cells(table, label, environment, graph) for each in self._stratifiers) if plan.blocks else ()
        return Rows(torch.from_numpy(encoder.transform(table)), label, dataset.weight[positions], environment, cells)

    def _bench(self, plan: Plan, name: str) -> Bench:
        encoder = FeatureEncoding.fit(self._sample, plan.inputs)
        rows = self._rows(self._sample, encoder, plan)
        training = rows.take(~self._held_out)
        held_out = rows.take(self._held_out) if self._held_out.any() else training
        shared = self.dataset.outputs, self.settings, self.workers, self.progress
        return Bench(name, plan, encoder, training, held_out, *shared)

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
            classes = dataset.encoder.classes
            only = "one value" if classes is None else f"one class, {classes[int(label[0])]}"
            raise NothingToCompareError(
                f"{where} has {only}, so no penalty can help. Add rows of another choice, {plainly}."
            )
        environment, graph = dataset.environment[self._sample.positions], dataset.graph[self._sample.positions]
        for block, stratifier in zip(self._plan.blocks, self._stratifiers, strict=True):
            coded = torch.searchsorted(self._environments, environment)
            cells = stratifier.cells(self._sample, dataset.label[self._sample.positions], coded, graph)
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

    def _streamed(self, search: Search, chosen: Trial) -> tuple[Trial, str]:
        bench, source = search.bench, self.dataset.source
        wanted = torch.zeros(source.rows, dtype=torch.bool)
        wanted[self._positions] = True
        wanted[torch.tensor(self._sample.positions)[self._held_out]] = False

        def chunks() -> Iterator[Rows]:
            for chunk in source.chunks(self._columns, shard=(self.workers.rank, self.workers.size)):
                if (mine := wanted.numpy()[chunk.positions]).any():
                    yield self._rows(chunk.take(mine), bench.encoder, bench.plan)

        continued = train_on_stream(bench, chosen, chunks, int(wanted.sum()))
        search.trials.append(continued)
        note = f"the method was chosen on {len(self._sample):,} rows"
        if bench.clearly_below(chosen.losses, continued.losses) or continued.violated > chosen.violated:
            return chosen, f"{note}, and that model was kept: training on all rows did worse on the held-out ones."
        return continued, f"{note}, and training then went on over all of them."

    def _refitted(self, bench: Bench, chosen: Trial) -> Network:
        """Give a linear model the held-out rows too. A network is kept as it was judged: a rerun could differ."""
        recipe = chosen.recipe
        if not bench.is_convex(recipe) or len(self._positions) > len(self._sample):
            return chosen.network
        rows = self._rows(self._sample, bench.encoder, bench.plan)
        if any(recipe.removals):
            told = list(map(str, recipe.removals))
            alike = (found for found in bench.removals(rows) if list(map(str, found)) == told)
            recipe = replace(recipe, removals=next(alike, recipe.removals))
        return self.workers.agree(lambda: bench.solve(recipe, rows))
