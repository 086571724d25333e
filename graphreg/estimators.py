"""The scikit-learn face of graphreg."""

import math
from collections.abc import Sequence
from copy import copy
from dataclasses import KW_ONLY, dataclass, fields, replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted
from torch import nn

from graphreg.analysis.adaptation.adapt import adapt_model
from graphreg.analysis.monitoring.monitor import monitor_model
from graphreg.analysis.monitoring.report import MonitorReport
from graphreg.data.tables import ReadOptions, Source, as_table, make_routing, open_source
from graphreg.errors import DataError
from graphreg.files import StrPath
from graphreg.graph.formats import GraphSource
from graphreg.model.explanation import Explanation, explain
from graphreg.model.learners import Progress
from graphreg.model.model import Model
from graphreg.model.serving.module import ServedModel
from graphreg.model.serving.onnx_file import write_onnx
from graphreg.model.serving.ranking import Recommender
from graphreg.model.serving.records import from_records, quick_scores
from graphreg.model.serving.signature import Signature
from graphreg.model.storage import read_model, save_model
from graphreg.model.summary import FitSummary
from graphreg.scikit import TableEstimator
from graphreg.settings import EncoderFactory, Schedule, Settings
from graphreg.torch_state import isolated


@dataclass(eq=False, repr=False)
class _GraphReg(TableEstimator):
    _task: ClassVar[str]

    graphs: GraphSource | None = None
    by: str | None = None
    _: KW_ONLY
    users: Any = None
    default_graph: str | None = None
    grouping: str = "graph"
    min_rows: int = 200
    groups: str | None = None
    reach: float = 10.0
    constraint: str | None = None
    method: str = "auto"
    weight: str | float | Schedule = "auto"
    distance: str = "mmd"
    penalize: str = "output"
    plain_penalty: bool = False
    model: str = "auto"
    hidden: Sequence[int] = (64, 64)
    encoder: EncoderFactory | None = None
    epochs: float | None = None
    batch_size: int | None = None
    learning_rate: float | None = None
    baseline: bool = True
    seed: int = 0
    device: str = "cpu"
    autocast: bool = False
    distributed: bool = False
    feature_names: Sequence[str] | None = None
    read_options: ReadOptions | None = None
    progress: Progress | None = None

    def fit(
        self, X: Any, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None, groups: Any = None
    ) -> Self:
        """Train one model for each partition. Each warning of the summary is also raised as a `GraphregWarning`.

        Parameters
        ----------
        X : DataFrame, mapping of names to arrays, 2-d array, or path
            The features, the environment and the `by` column. Parquet files and folders are streamed.
        y : array of shape (rows,), optional
            By default, the label's column in `X`.
        sample_weight : array of shape (rows,), optional
            How much each row counts, in the loss and in the constraints. A row of weight 0 is left out.
        groups : str, or array of shape (rows,), optional
            In place of the estimator's own `groups`: a column's name, or each row's group.
        """
        graphs = self._load_graphs()
        shared = {field.name: getattr(self, field.name) for field in fields(Settings) if field.name != "task"}
        settings = Settings(task=self._task, **shared)
        routing = make_routing(graphs, self.by, self.users, self.default_graph, self.read_options)
        self._model = self._train(graphs, routing, settings, X, y, sample_weight, groups)
        self._encoder = self.encoder  # a pickle needs it, whatever set_params does later
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    @property
    def _fitted(self) -> Model:
        if not self.__sklearn_is_fitted__():  # asked first, since scikit-learn's check is slow beside one record
            check_is_fitted(self)
        return self._model

    def _source(self, X: Any) -> Source:
        return self._open_new(X, self._fitted.columns)

    @isolated()
    def _scores(self, X: Any) -> NDArray[np.float64]:
        X, model = from_records(X), self._fitted
        if (scores := quick_scores(model, X, self.read_options or ReadOptions())) is not None:
            return scores
        source = self._source(X)
        parts = [part.scores for part in model.scored(source)]
        return np.concatenate(parts) if parts else model.scores(as_table(source))

    def predict(self, X: Any) -> NDArray[Any]:
        """Predict each row with its partition's model. It needs no environment, label or dropped column.

        `X` is a table as for `fit`, one record as a dict, or a list of records. The result has one entry a row.
        """
        return self._fitted.decide(self._scores(X))

    @isolated()
    def recommend(
        self,
        users: Any,
        items: Any,
        k: int = 10,
        *,
        seen: Any = None,
        user: str | None = None,
        item: str | None = None,
        best: Any = None,
    ) -> pd.DataFrame:
        """List each user's best items from a catalogue, by the model of that user's partition.

        Parameters
        ----------
        users, items : DataFrame, mapping of names to arrays, records, or path
            A row for each. Every column that the model reads must be in one of the two, and in one only.
        k : int
            How many items each user gets.
        seen : the same kinds, optional
            Pairs to leave out, such as the training log. It has the columns `user` and `item`.
        user, item : str, optional
            The columns of ids. By default, a named index or else the first column, unless the model reads that as
            something else.
        best : a class or a list of them, or {"highest", "lowest"} for a regressor
            Items are ranked by the probability of these classes. The default is 1 or yes, or for several numbers such
            as stars the expected value. Other classes have no default.

        Returns
        -------
        DataFrame
            The user's id, ``rank`` from 1, the item's id, ``score`` and ``partition``. ``attrs["score"]`` says in words
            what the score is.
        """

        def opened(table: Any) -> Source:
            if isinstance(table, pd.DataFrame) and any(table.index.names):  # the ids may be its index
                table = table.reset_index([name for name in table.index.names if name and name not in table])
            return open_source(from_records(table), expected=self._fitted.columns, options=self.read_options)

        log = None if seen is None else opened(seen)
        recommender = Recommender(self._fitted, opened(users), opened(items), k, log, user, item, best)
        frame = pd.concat(recommender.frames(), ignore_index=True)
        frame.attrs["score"] = recommender.criterion.words
        return frame

    @isolated()
    def adapt(self, X: Any, y: ArrayLike | None = None) -> Self:
        """Return a new model for the environment that `X` comes from, as far as the graph allows.

        What the fit set aside is restored where it is shown to have held, and relearned where it has moved. Whatever
        cannot be told stays as it was. The new model's `summary_` says which. It always starts from the invariant
        model, even if this one was adapted before.

        Parameters
        ----------
        X : DataFrame, mapping of names to arrays, 2-d array, or path
            New rows, with the columns that the fit dropped too.
        y : array of shape (rows,), optional
            Their labels, with None or NaN for a row that has none. A label's column in `X` is not read.
        """
        source, labels = self._source(X), None
        if y is not None:
            labels = as_table({self._fitted.label.column: y}, options=self.read_options)
            if len(labels) != source.rows:
                raise DataError(
                    f"y has {len(labels)} values, but X has {source.rows} rows. Give None for a row with no label."
                )
        adapted = copy(self)
        adapted._model = adapt_model(self._fitted, source, labels)
        return adapted

    @isolated()
    def monitor(self, X: Any, by: str | None = None) -> MonitorReport:
        """Say what moved in some new rows, whether it matters, and what to do. They need no labels.

        The report prints, and its `action` is "nothing", "adapt", "retrain" or "mend the feed". A column that is
        missing or cannot be read is reported, not raised.

        Parameters
        ----------
        X : DataFrame, mapping of names to arrays, 2-d array, or path
            New rows, with the columns that the fit dropped too. Parquet files and folders are streamed.
        by : str, optional
            A column of periods. Each is judged by itself, in time order, and the action is that of the latest.
        """
        return monitor_model(self._fitted, self._source(X), by)

    def predict_partition(self, X: Any) -> NDArray[Any]:
        """Return the name of each row's partition."""
        names = np.array([part.name for part in self._fitted.partitions], dtype=object)
        return names[self._fitted.route(as_table(self._source(X)))]

    @property
    def summary_(self) -> FitSummary:
        """What the fit did, what it cost, and what to worry about."""
        return self._fitted.summary

    @isolated()
    def explain(self) -> Explanation:
        """Tell how each column was read, whether it was kept, shrunk or dropped, its worth, and how far it shifts."""
        return explain(self._fitted)

    def signature(self) -> Signature:
        """Say what `to_torch` and `to_onnx` are given. Its `torch_inputs` and `onnx_inputs` make that from a table."""
        return Signature(self._fitted, self.read_options or ReadOptions())

    @isolated()
    def to_torch(self) -> nn.Module:
        """Return the whole model as a module that ``torch.export`` takes, with any number of rows.

        It maps a dict of tensors, one for each input of `signature`, to what `predict_proba` returns, or a regressor's
        `predict`. It shares nothing with this model.
        """
        return ServedModel(self.signature())

    @isolated()
    def to_onnx(self, path: StrPath) -> None:
        """Write the whole model as one ONNX file, whose inputs `signature` lists. It needs onnx and onnxscript."""
        write_onnx(self.signature(), path)

    def save(self, path: StrPath) -> None:
        """Write the model to a folder. An earlier model there is replaced in one step, or else left whole."""
        model, names = self._fitted, self.feature_names
        named = {} if names is None else {"feature_names": list(map(str, names))}
        save_model(replace(model, settings={**model.settings, **named}), path)


class GraphRegClassifier(ClassifierMixin, _GraphReg):
    """Predicts a choice among classes, with one invariant model for each partition of users.

    Parameters
    ----------
    graphs : CausalGraph, path, or a mapping or list of them
        A path is a graph file or a folder of them.
    by : str, optional
        The column that names each row's graph or, with `users`, its user.
    users : mapping, DataFrame or path, optional
        Each user's graph. A table has the columns ``user`` and ``graph``.
    default_graph : str, optional
        The graph of rows that get no other.
    grouping : {"graph", "objective", "class", "pooled"}
        Which users share a model.
    min_rows : int
        A smaller partition is served by a model of all the users who share its objective.
    groups : str, optional
        The column of a user, an item or a text that recurs. Its rows stay on one side of every split.
    reach : float
        Withstand shifts this many times as large as those between the training environments. 0 is plain training,
        and ``inf`` asks for exact constraints.
    constraint : {"marginal", "conditional", "none"}, optional
        For comparisons: this one constraint on all feature nodes, in place of the derived objective.
    method : {"auto", "projection", "penalty"}
        The ways of meeting a constraint among which the automatic search may choose.
    weight : "auto", float, or list of (float, float)
        A number trains with the penalty alone, at that weight. A schedule pairs shares of the training with the
        weights that start there, as in ``[(0, 100), (0.5, 1)]``.
    distance : {"mmd", "coral"}
    penalize : {"output", "representation"}
        Whether the penalty sees an encoder's output or its last hidden layer.
    plain_penalty : bool
        Use equation 4 of Feder et al. as written, without the safeguards of `InvariancePenalty`.
    model : {"auto", "linear", "trees", "mlp"}
        "auto" blends a linear model with boosted trees, and with a network where the inputs suit one.
    hidden : sequence of int
        The widths of the network's layers.
    encoder : callable, optional
        Takes ``{column: shape}`` and returns a new ``nn.Module``. That gets a dict of tensors, or one tensor if it
        takes no dict, and returns a tensor of shape (rows, ...). A linear layer follows it.
    epochs, batch_size, learning_rate : optional
        For gradient descent. Setting `epochs` turns early stopping off.
    baseline : bool
        Also train plainly on every feature, so that the summary can say what the constraints cost.
    seed : int
    device : str
        Where networks train, such as "cuda". The fitted model predicts on the CPU.
    autocast : bool
        Run the networks in bfloat16. The penalty stays in float32.
    distributed : bool
        Share the fit among the ranks of torch.distributed's default group. Every rank passes the same data.
    feature_names : sequence of str, optional
        The columns of a bare array.
    read_options : ReadOptions, optional
    progress : callable, optional
        Called as ``progress(task, done, total)``.

    Attributes
    ----------
    classes_ : ndarray
    summary_ : FitSummary
    """

    _task = "classification"

    @property
    def _classes(self) -> NDArray[Any]:
        classes = self._fitted.label.classes
        assert classes is not None
        return classes

    @property
    def classes_(self) -> NDArray[Any]:
        """The classes, in the order of `predict_proba`'s columns: sorted, as scikit-learn's metrics assume."""
        return np.sort(self._classes)

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Return each class's probability, of shape (rows, classes)."""
        return self._scores(X)[:, np.argsort(self._classes)]


class GraphRegRegressor(RegressorMixin, _GraphReg):
    """Predicts a number, with one invariant model for each partition. Its parameters are `GraphRegClassifier`'s."""

    _task = "regression"


def load_model(path: StrPath, *, encoder: EncoderFactory | None = None) -> GraphRegClassifier | GraphRegRegressor:
    """Open a model that `save` or ``graphreg fit`` wrote.

    Parameters
    ----------
    path : path
    encoder : callable, optional
        The function that the model was fitted with, if it had one. A model folder holds weights, and no code.
    """
    model = read_model(path, encoder)
    kind = GraphRegRegressor if model.label.classes is None else GraphRegClassifier
    options = {name: value for name, value in model.settings.items() if name != "task"}
    options["reach"] = float(options.get("reach", math.inf))  # format 1 held its constraints exactly
    routing = model.routing
    estimator = kind(
        dict(model.graphs), routing.by, users=routing.users, default_graph=routing.default, encoder=encoder, **options
    )
    estimator._model, estimator._encoder = model, encoder
    if columns := model.table_columns or estimator.feature_names:
        estimator._name_features(columns)
    return estimator
