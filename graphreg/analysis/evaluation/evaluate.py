"""Testing graphreg, beside plain training, on environments that the fit did not see."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from graphreg.analysis.adaptation.adapt import adapt_model
from graphreg.analysis.adaptation.reading import MOST_CELLS, MOST_ROWS, present_columns
from graphreg.analysis.evaluation.comparison import Evaluation
from graphreg.analysis.evaluation.designs import Design, Round, on_other_table, on_own_rows
from graphreg.analysis.evaluation.groups import Groups
from graphreg.analysis.evaluation.rivals import Rivals, load_rivals
from graphreg.analysis.evaluation.standing import MODELS, Contestant, Fold
from graphreg.analysis.evaluation.within_users import Users
from graphreg.data.cutting import Mechanisms, cut_rows, nuisance_causes
from graphreg.data.tables import ReadOptions, Routing, Source, expected_columns, make_routing, open_source
from graphreg.data.tables.spelling import listed, shown
from graphreg.data.weights import exposure_weights
from graphreg.errors import DataError, GraphregError
from graphreg.graph.formats import GraphSource, load_graphs
from graphreg.model.learners import Progress
from graphreg.model.model import Model
from graphreg.objective import Objective
from graphreg.settings import Settings
from graphreg.stats.metrics import Scores
from graphreg.torch_state import isolated
from graphreg.training.dataset import Dataset
from graphreg.training.fit import fit_dataset


@isolated()
def evaluate(
    graphs: GraphSource,
    data: Any,
    *,
    test: Any = None,
    folds: int = 10,
    compare: Rivals = (),
    baselines: bool = False,
    adapt: bool = False,
    user: str | None = None,
    by: str | None = None,
    users: Any = None,
    default_graph: str | None = None,
    feature_names: Sequence[str] | None = None,
    read_options: ReadOptions | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> Evaluation:
    """Leave each environment out in turn, and compare graphreg there with plain training on every feature.

    Where the environments are ordered it goes forward in time: each is predicted from those before it alone. With
    one environment and a cut or a known exposure, it leaves out folds of rows, and weighs them as the objective does.

    Parameters
    ----------
    graphs : CausalGraph, path, or a mapping or list of them
    data : DataFrame, mapping of names to arrays, or path
        With the label and the environment among its columns.
    test : the same kinds, optional
        Train once on all of `data`, and test on this instead.
    folds : int
        With more environments than this, several are tested at a time.
    compare : a list of graphs or paths, or a mapping of names to them
        Other candidates, to be tested on the same rows. Each graph of a folder is one; with `by`, the folder is.
    baselines : bool
        Also test ``balanced`` training and ``groupdro``, which weigh the groups of label and nuisance or environment.
    adapt : bool
        Also test graphreg's model once it is adapted to each test environment's rows, without their labels.
    user : str, optional
        The column of users' ids. With it, `within_users` tells how well each user's own test rows are ranked.
    by, users, default_graph, feature_names, read_options, progress, **options
        As for `GraphRegClassifier`; `task` may also say "classification" or "regression". The rows of one of `groups`
        stay on one side of each fold.

    Returns
    -------
    Evaluation
        It prints, and has `mean`, `worst`, `verdict`, `stress`, `break_even`, `standings` and `to_dict`.
    """
    loaded, settings = load_graphs(graphs), replace(Settings(**options), baseline=True)
    if len(loaded) > 1 and by is None and default_graph is None and users is None:
        raise DataError(
            f"there are {len(loaded)} graphs ({listed(loaded)}). Name the column that says which one a row follows, "
            "with --by. If they are candidates for the same rows, name one, and give the others to --compare."
        )
    rivals = load_rivals(compare, loaded, populations=by is not None)
    if baselines and (taken := rivals.keys() & {"balanced", "groupdro"}):
        raise GraphregError(f'a compared graph is called "{min(taken)}", as one of the baselines is. Rename it.')
    routing = make_routing(loaded, by, users, default_graph, read_options)
    opened = partial(open_source, feature_names=feature_names, expected=expected_columns(loaded), options=read_options)
    source = opened(data)
    entries = {"graphreg": Dataset.read(loaded, source, routing, settings)}
    for name, own in rivals.items():
        with _naming(name):
            routed = replace(routing, graphs=tuple(own)) if len(own) > 1 else Routing(tuple(own))
            entries[name] = Dataset.read(own, source, routed, settings)
            if not np.array_equal(entries[name].values, entries["graphreg"].values):
                raise DataError("it predicts another label, so its loss cannot be compared. Give it the same one.")
    if test is None:
        design = on_own_rows(entries["graphreg"], folds, _least_past(entries.values(), settings), settings)
    else:
        design = on_other_table(entries["graphreg"], opened(test))
    return _CrossValidation(entries, settings, progress, baselines).run(design, adapt, user)


def _least_past(entries: Iterable[Dataset], settings: Settings) -> int:
    """Return the fewest environments to train on: a constraint compares two."""
    if settings.forced is not None:
        return 1 + (settings.forced != "none")
    return 1 + any(member.objective.constraints for entry in entries for member in entry.members.values())


class _Prediction(NamedTuple):
    """One model on some test rows, in their source's order."""

    partition: NDArray[np.int64]
    scores: Scores


@dataclass(frozen=True)
class _CrossValidation:
    entries: Mapping[str, Dataset]
    settings: Settings
    progress: Progress | None
    baselines: bool

    @property
    def dataset(self) -> Dataset:
        """The table as the first graph sees it. Its environments make the folds."""
        return self.entries["graphreg"]

    @property
    def objective(self) -> Objective:
        """That of the first partition."""
        return self.dataset.partitions[0].objectives[0]

    def run(self, design: Design, adapt: bool, user: str | None) -> Evaluation:
        dataset, source, words = self.dataset, design.source, design.words
        users = None if user is None else Users.read(source, user, dataset.encoding)
        weight = self._weight(source)
        if weight is not None:
            words += " Each test row counts by the inverse of its chance of being logged."
        if (cut := self._cut_weight(source, weight)) is not None:
            weight, told = cut, ", ".join(self.objective.cut) or "what is cut"
            words += f" Test rows are weighed so that {told} is set at random."
        groups = self._groups(source, design.environment, design.names)

        folds, parts, base = defaultdict(list), defaultdict(list), []
        for each in design.rounds:
            models = self._models(each)
            for name in self.entries:
                folds[name].append(Fold(each.environments, models[name].summary, each.past_only))
            for name, model in models.items():
                with _naming(name):
                    parts[name].append(_predicted(model, source, each.tested))
            if adapt:
                parts["adapted"].append(_adapted(models["graphreg"], design, each.tested, parts["graphreg"][-1]))
            base.append(np.repeat(_base_rate(models["graphreg"]), each.tested.sum(), axis=0))

        found = {name: _joined(own) for name, own in parts.items()}
        scores = {name: prediction.scores for name, prediction in found.items()}
        others = {
            name: Contestant(self.entries.get(name, dataset).partitions, prediction.partition, tuple(folds[name]))
            for name, prediction in found.items()
            if name not in MODELS
        }
        rows = np.concatenate([np.flatnonzero(each.tested) for each in design.rounds])
        environment, truth, classes = design.environment[rows], design.truth[rows], dataset.encoding.classes
        return Evaluation(
            words,
            dataset.partitions,
            tuple(folds["graphreg"]),
            None if classes is None else tuple(map(str, classes)),
            design.names,
            environment,
            found["graphreg"].partition,
            truth,
            scores,
            np.concatenate(base),
            self.settings.seed,
            self.settings.reach,
            others,
            users.judge(rows, environment, truth, scores) if users else None,
            None if weight is None else weight[rows],
            Groups(groups.codes[rows], groups.names),
        )

    def _groups(self, source: Source, environment: NDArray[np.int64], names: tuple[str, ...]) -> Groups:
        """Group the rows by the nuisances, if the table has them."""
        with suppress(DataError):
            if self.objective.cuts:
                return Groups.of_nuisances(self.objective, source)
        return Groups.of_environments(environment, names)

    def _cut_weight(self, source: Source, logged: Scores | None) -> Scores | None:
        """Cut the test rows as training's are. Another table stands for itself, unless nuisances cause its labels."""
        dataset, own = self.dataset, source is self.dataset.source
        cutting = [each for each in dataset.members.values() if each.objective.cuts]
        if not own:
            cutting = [each for each in cutting if nuisance_causes(each.objective) and _holds(source, each.objective)]
        if not cutting:
            return None
        by = present_columns(source, list(filter(None, [dataset.routing.by]))).values()
        graph = dataset.routing.assign(source.take(np.arange(source.rows), list(by) or source.columns[:1]))
        weight = torch.ones(source.rows) if logged is None else torch.from_numpy(logged).float()
        for member in cutting:
            if len(rows := np.flatnonzero(graph == member.index)):
                weight[rows] *= cut_rows(member.objective, source, rows, weight[rows], self.settings.seed)[0]
        return weight.double().numpy()

    def _weight(self, source: Source) -> Scores | None:
        """Weigh rows as training does, if they come with their chances. A table without them stands for itself."""
        routing, graphs = self.dataset.routing, self.dataset.graphs
        exposure = [list(present_columns(source, graphs[name].exposure).values()) for name in routing.graphs]
        if not any(exposure):
            return None
        columns = chain(*exposure, present_columns(source, list(filter(None, [routing.by]))).values())
        keys = source.take(np.arange(source.rows), list(dict.fromkeys(columns)))
        return exposure_weights(keys, None, routing.assign(keys), exposure)[0].double().numpy()

    def _models(self, fold: Round) -> dict[str, Model]:
        """Fit every contestant. Plain training's model comes from graphreg's own search, and serves them all."""
        models = {}
        for name, dataset in self.entries.items():
            first = name == "graphreg"
            training = replace(dataset, weight=dataset.weight * torch.from_numpy(fold.training))
            progress = _prefixed(self.progress, fold.title, "" if first or name == dataset.partitions[0].name else name)
            try:
                with _naming(name):
                    models[name] = fit_dataset(training, self.settings, progress, finish_plain=first)
            except DataError as error:
                if not fold.title:
                    raise
                raise DataError(f"{fold.title}: {error} To train on every environment, pass --test FILE.") from None
            if first:
                predictors = tuple(each.plain or each.invariant for each in models[name].adaptation_states)
                models["plain"] = replace(models[name], predictors=predictors)
        dataset = self.dataset
        # The search's plain model has undone any exposure, and is not kept where it learned ids or words otherwise.
        lacking = (
            each
            for each in models["graphreg"].adaptation_states
            if not each.plain and each.layout is not each.invariant.layout
        )
        if any(graph.exposure for graph in dataset.graphs.values()) or any(lacking):
            models["plain"] = self._plainly(fold.training)
        if self.baselines:
            groups = self._groups(dataset.source, dataset.environment.numpy(), dataset.environments)
            models["balanced"] = self._plainly(groups.balanced(dataset.values, fold.training))
            robust = groups.robust(dataset.values, fold.training, self._trial, self.settings.seed)
            models["groupdro"] = self._plainly(robust)
        return models

    def _plainly(self, weight: NDArray[Any]) -> Model:
        """Train on every feature, with these weights and nothing from the graph."""
        dataset = replace(self.dataset, weight=torch.tensor(weight).float())
        return fit_dataset(dataset, replace(self.settings, constraint="none", baseline=False), self.progress)

    def _trial(self, weight: Scores, judges: NDArray[np.bool_]) -> Scores:
        model, truth = self._plainly(weight), self.dataset.values[judges]
        scores = _predicted(model, self.dataset.source, judges).scores
        if scores.ndim == 1:
            return ((scores - truth) / model.scale) ** 2 / 2
        return -np.log(scores[np.arange(len(truth)), truth.astype(int)].clip(1e-15))


@contextmanager
def _naming(contestant: str) -> Iterator[None]:
    """Say which of the compared graphs an error is about."""
    try:
        yield
    except GraphregError as error:
        if contestant not in ("graphreg", "plain"):
            error.args = (f"the compared graph {shown(contestant)}: {error}",)
        raise


def _prefixed(progress: Progress | None, *titles: str) -> Progress | None:
    prefix = "".join(f"{title}, " for title in titles if title)
    return progress and (lambda task, done, total: progress(prefix + task, done, total))


def _base_rate(model: Model) -> Scores:
    """Return the scores of one row of which nothing is known."""
    return model.scores_of(torch.tensor([model.base_output], dtype=torch.float64))


def _holds(source: Source, objective: Objective) -> bool:
    """Tell whether a table has all that an objective's cuts read, and more than one value of what they cut."""
    with suppress(DataError):
        found = Mechanisms.read(objective, source, np.arange(source.rows))
        return not any(found.variables[name].constant for name in objective.cut)
    return False


def _joined(parts: Sequence[_Prediction]) -> _Prediction:
    return _Prediction(*map(np.concatenate, zip(*parts, strict=True)))


def _adapted(model: Model, design: Design, tested: NDArray[np.bool_], before: _Prediction) -> _Prediction:
    """Adapt to each environment's tested rows by themselves, and predict them again."""
    source, scores = design.source, np.empty_like(before.scores)
    for code in np.unique(design.environment[tested]):
        own = tested & (design.environment == code)
        drawn = np.random.default_rng(0).permutation(np.flatnonzero(own))
        rows = source.take(np.sort(drawn[: min(MOST_ROWS, MOST_CELLS // len(source.columns))]))
        scores[own[tested]] = _predicted(adapt_model(model, open_source(rows)), source, own).scores
    return _Prediction(before.partition, scores)


def _predicted(model: Model, source: Source, wanted: NDArray[np.bool_]) -> _Prediction:
    parts = []
    for chunk in source.chunks(model.needed(source)):
        if (mine := wanted[chunk.positions]).any():
            rows = chunk.take(mine)
            routed = model.route(rows)
            parts.append(_Prediction(routed, model.scores(rows, routed)))
    return _joined(parts)
