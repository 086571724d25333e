"""What the estimators and the transformer share: scikit-learn's X and y become a table, and that a model."""

import os
from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import issparse
from sklearn.base import BaseEstimator
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_array, column_or_1d

from graphreg.data.tables import ReadOptions, Routing, Source, as_table, bind_optional, expected_columns, open_source
from graphreg.data.tables.column import unmasked
from graphreg.data.tables.reading import is_list_of_tables
from graphreg.errors import DataError, GraphregError, warn
from graphreg.graph import CausalGraph
from graphreg.graph.formats import GraphSource, load_graphs
from graphreg.model.learners import Progress
from graphreg.model.model import Model
from graphreg.model.serving.pickling import restored, stored
from graphreg.model.serving.records import from_records
from graphreg.settings import Settings
from graphreg.training.fit import fit_model

_GROUPS = "(groups)"  # the column that an array of groups is put in


class TableEstimator(BaseEstimator):
    """An estimator whose X is a table with named columns."""

    graphs: GraphSource | None
    feature_names: Sequence[str] | None
    read_options: ReadOptions | None
    progress: Progress | None

    def _load_graphs(self) -> dict[str, CausalGraph]:
        if self.graphs is None:
            raise GraphregError(f'{type(self).__name__} needs a graph, as in {type(self).__name__}("shopper.yaml").')
        return load_graphs(self.graphs)

    def _train(
        self,
        graphs: Mapping[str, CausalGraph],
        routing: Routing,
        settings: Settings,
        X: Any,
        y: ArrayLike | None,
        sample_weight: ArrayLike | None,
        groups: Any,
    ) -> Model:
        source = self._open(X, self.feature_names, expected_columns(graphs))
        columns = source.columns
        if y is not None:
            source = _labelled(source, y, list(graphs.values()), settings.task)
        elif not any(graph.label is None or bind_optional(graph, source, graph.label) for graph in graphs.values()):
            raise DataError(
                f"{type(self).__name__} requires y to be passed, but the target y is None, and {source.name} has no "
                "column for the graph's label. Pass y, or add that column."
            )
        own = settings.groups
        if groups is not None:
            if not isinstance(groups, str):
                source, groups = open_source(as_table(source).with_column(_GROUPS, groups)), _GROUPS
            settings = replace(settings, groups=groups)
        model = fit_model(graphs, source, routing, settings, sample_weight=sample_weight, progress=self.progress)
        for warning in model.summary.warnings:
            warn(warning.code, warning, stacklevel=3)
        self._name_features(columns)  # last, so that a fit that fails leaves the earlier one whole
        return replace(model, settings={**model.settings, "groups": own}, table_columns=columns)

    def _name_features(self, columns: Sequence[str]) -> None:
        self.n_features_in_, self.feature_names_in_ = len(columns), np.array(columns, dtype=object)

    def _open(self, X: Any, names: Sequence[str] | None, expected: Sequence[str]) -> Source:
        named = hasattr(type(X), "columns") or any(hasattr(X, sign) for sign in ("columns", "keys", "schema"))
        if issparse(X) or not (named or isinstance(X, str | os.PathLike) or is_list_of_tables(X)):
            X = check_array(unmasked(X), dtype=None, ensure_all_finite=False, estimator=self)
            if names is not None and X.shape[1] != len(names):
                raise DataError(
                    f"X has {X.shape[1]} features, but {type(self).__name__} is expecting {len(names)} features as "
                    "input. A bare array needs every column of feature_names, in order; a DataFrame needs no order."
                )
        return open_source(X, feature_names=names, expected=expected, options=self.read_options)

    def _open_new(self, X: Any, expected: Sequence[str]) -> Source:
        """Open rows that come after the fit. A bare array has the fit's columns."""
        names = self.feature_names
        if names is None and hasattr(self, "feature_names_in_"):
            names = list(self.feature_names_in_)
        return self._open(from_records(X), names, expected)

    def __getstate__(self) -> dict[str, Any]:
        return stored(super().__getstate__())

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(restored(state))

    def __copy__(self) -> Self:
        """Copy as any object does, without the detour through the saved format."""
        twin = object.__new__(type(self))
        twin.__dict__ = dict(vars(self))
        return twin

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        twin = memo[id(self)] = object.__new__(type(self))
        twin.__dict__ = deepcopy(dict(vars(self)), memo)
        return twin

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags


def _labelled(source: Source, y: ArrayLike, graphs: list[CausalGraph], task: str) -> Source:
    values = y if hasattr(y, "iloc") and np.ndim(y) == 1 else column_or_1d(unmasked(y), warn=True)
    array = np.asarray(values)
    fractions = array.dtype.kind == "f" and np.isfinite(array).all() and type_of_target(array) == "continuous"
    if task == "classification" and fractions:
        at = int((array % 1 != 0).argmax())
        raise DataError(
            f"Unknown label type: y is continuous, with {array[at]} at position {at}. Correct that, cut y into "
            "classes, or use GraphRegRegressor."
        )
    table = as_table(source)
    for node in {graph.node(graph.label) for graph in graphs if graph.label}:
        table = table.with_column(node.columns[0] if node.columns else node.name, values)
    return open_source(table)
