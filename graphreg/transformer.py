"""The inputs less what shifts, for any scikit-learn model."""

from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_is_fitted

from graphreg.data.tables import ReadOptions, Routing, Table, as_table, find_columns
from graphreg.data.tables.spelling import listed
from graphreg.errors import DataError, GraphregError, ObjectiveError, warn
from graphreg.graph.formats import GraphSource
from graphreg.model.input_check import InputCheck
from graphreg.model.learners import Progress
from graphreg.model.predictor import Predictor
from graphreg.model.removal import Removal
from graphreg.model.summary import PartitionSummary
from graphreg.objective import partition_graphs
from graphreg.scikit import TableEstimator
from graphreg.settings import Settings
from graphreg.torch_state import isolated
from graphreg.tuning import HARMLESS

_NOTHING = "nothing_left"  # the one output, of zeros, where every column is dropped: no estimator takes none


@dataclass(eq=False, repr=False)
class GraphRegTransformer(TransformerMixin, TableEstimator):
    """Takes what shifts out of the inputs, so that any scikit-learn model can be trained on the rest.

    `fit` runs the estimators' search without the penalty, and takes the removal that has the largest share of the
    model which that chooses. A column is never scaled down, since the next model would scale it up again: one that the
    search only shrank is passed whole, projected or dropped, as that removal has it.

    Parameters
    ----------
    graphs : CausalGraph or path
        One graph, or several that are equivalent.
    task : {"auto", "classification", "regression"}
        Under "auto", a label of fractions or of over 20 numbers is continuous.
    reach, groups, seed, feature_names, read_options, progress
        As for `GraphRegClassifier`.

    Attributes
    ----------
    summary_ : FitSummary
        That of the search. Its scores are those of graphreg's own learners.
    """

    graphs: GraphSource | None = None
    _: KW_ONLY
    reach: float = 10.0
    groups: str | None = None
    task: str = "auto"
    seed: int = 0
    feature_names: Sequence[str] | None = None
    read_options: ReadOptions | None = None
    progress: Progress | None = None

    def fit(
        self, X: Any, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None, groups: Any = None
    ) -> Self:
        """Find what shifts. The arguments are those of `GraphRegClassifier.fit`, so `X` holds the environment too."""
        graphs = self._load_graphs()
        if len(partitions := partition_graphs(graphs)) > 1:
            raise GraphregError(
                f"these graphs make {len(partitions)} partitions ({listed(part.name for part in partitions)}), and a "
                "transformer has one set of outputs. Fit one to each partition's rows, or use GraphRegClassifier or "
                "GraphRegRegressor with by=."
            )
        objective = partitions[0].objectives[0]
        if self.reach and objective.cut:
            raise ObjectiveError(
                f"this graph weighs the rows to cut {', '.join(objective.cut)}, and a transformer cannot pass weights "
                "on. Give your model graphreg.row_weights(graph, table) as its sample_weight, or use "
                "GraphRegClassifier or GraphRegRegressor."
            )
        if self.reach and (objective.exposure or objective.drifts):
            warn(
                "objective-partial",
                f"the objective is {objective.formula()}, and a transformer passes on no weights or intercepts. "
                "Give the next model graphreg.row_weights(graph, table) for an exposure, and the environment as an "
                "input for a drift; or use GraphRegClassifier or GraphRegRegressor.",
            )
        settings = Settings(
            task=self.task, reach=self.reach, groups=self.groups, seed=self.seed, method="projection", min_rows=0
        )
        routing = Routing(tuple(graphs), default=next(iter(graphs)))
        model = self._train(graphs, routing, settings, X, y, sample_weight, groups)
        (predictor,), (summary,) = model.predictors, model.summary.partitions
        removal, encoding = _largest_share(predictor), predictor.encoding
        left = [name for name, where in encoding.slices.items() if removal.mask[where].any()]
        left = left or list(_harmless(predictor, summary, settings.reach))
        columns = [name for name in self.feature_names_in_ if name in left and encoding[name].varies]
        places = encoding.indices(columns)
        with isolated():
            projection = removal.center[places], *_exact(removal.reads[places], removal.writes[:, places])
        if any(removed.balanced for removed in removal.removed):
            raise ObjectiveError(
                "no projection takes out all that shifts here: a model could read it from the traces that are left. "
                "Weighing the rows cancels those, but a transformer cannot pass weights on. Use GraphRegClassifier or "
                "GraphRegRegressor, or leave the shifting columns out."
            )
        self._projection = tuple(tensor.numpy() for tensor in projection)
        self._encoding, self.summary_ = encoding.select(columns), model.summary
        self._profile = model.profiles[0]
        return self

    def transform(self, X: Any) -> NDArray[np.float64]:
        """Return finite numbers, of shape (rows, outputs). It needs no environment, label or dropped column."""
        check_is_fitted(self)
        columns = self._encoding.columns
        source = self._open_new(X, columns)
        if not columns:
            return np.zeros((source.rows, 1))
        input_check, parts = InputCheck(self._encoding, self._profile), []
        for chunk in source.chunks(find_columns(source, columns, "the transformer reads it")):
            parts.append(self._transformed(chunk))
            input_check.add(chunk)
        input_check.warn(source.name)
        return np.concatenate(parts or [self._transformed(as_table(source))])

    def get_feature_names_out(self, input_features: Sequence[str] | None = None) -> NDArray[Any]:
        """Name the outputs, as in ``price``, ``price_missing``, ``size_XL`` and ``photo_0``."""
        check_is_fitted(self)
        if input_features is not None and list(input_features) != list(self.feature_names_in_):
            raise DataError("input_features is not equal to feature_names_in_. Leave it out.")
        return np.array(self._encoding.export_names() or [_NOTHING], dtype=object)

    @isolated()
    def _transformed(self, table: Table) -> NDArray[np.float64]:
        center, reads, writes = self._projection
        encoded = self._encoding.transform(table)
        return self._encoding.exported(table, encoded, taken=(encoded - center) @ reads @ writes)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "summary_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


def _largest_share(predictor: Predictor) -> Removal:
    """Return the removal behind most of a model; of two with equal shares, the one that leaves less."""

    def rank(removal: Removal) -> tuple[float, int]:
        alike = (
            share
            for share, term in predictor
            if torch.equal(term.removal.mask, removal.mask) and torch.equal(term.removal.writes, removal.writes)
        )
        return round(sum(alike), 6), len(removal.writes) - int(removal.mask.sum())

    return max((term.removal for _, term in predictor), key=rank)


def _exact(reads: torch.Tensor, writes: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Make a projection exact in float64. Least squares would find what float32 leaves, and scale it up again."""
    overlap = writes @ reads
    whole = torch.allclose(overlap, torch.eye(len(writes), dtype=overlap.dtype), atol=1e-3)
    return reads, torch.linalg.solve(overlap, writes) if whole else writes


def _harmless(predictor: Predictor, summary: PartitionSummary, reach: float) -> Iterator[str]:
    """Name the columns that are safe to pass on where the search fell back on the base rate.

    The next model may find a signal in them that graphreg's learners missed.
    """
    for column in summary.columns:
        steady = column.shift is not None and (not column.shift or column.shift * reach <= HARMLESS)
        if column.name in predictor.layout.kept or (steady and column.name in predictor.encoding.columns):
            yield column.name
