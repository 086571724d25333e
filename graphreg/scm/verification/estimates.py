"""The size of gaps between environments, as probabilities, estimated from samples.

The largest of many noisy differences is too large even where all are truly 0. So one half of the rows chooses where
to look, and the other half measures there: the estimate then has an honest standard error, and no upward bias.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from graphreg.scm.mechanisms import Array
from graphreg.scm.model import MAX_ENVIRONMENTS

EXACT_TOLERANCE = 1e-9
STANDARD_ERRORS = 4  # by which a sample must miss a claim to deny it
_MAX_CELLS = 256
_MAX_STRATA = 32
_REGRESSION_SLACK = 0.01  # for the bias that is left when two regressions stand in for exact conditioning


@dataclass(frozen=True)
class Estimate:
    """A figure, with its standard error if it was sampled.

    Attributes
    ----------
    value : float
    error : float or None
        None for an exact figure.
    tolerance : float
        The largest value that the method could have found were the truth 0. For a rate, one case seen is proof.
    """

    value: float
    error: float | None = None
    tolerance: float = EXACT_TOLERANCE

    @property
    def zero(self) -> bool:
        """Whether the figure agrees with 0."""
        return self.value <= self.tolerance

    @property
    def interval(self) -> tuple[float, float]:
        """The values that the figure does not rule out."""
        reach = STANDARD_ERRORS * (self.error or 0)
        return self.value - reach, self.value + reach

    @property
    def method(self) -> str:
        """``exact`` or ``sampling``."""
        return "exact" if self.error is None else "sampling"


UNKNOWN = Estimate(0.0, 1.0)  # where no two environments have rows to compare


def difference(value: float, error: float, slack: float = 0.0) -> Estimate:
    """Return a sampled difference of probabilities, which agrees with 0 up to `STANDARD_ERRORS`."""
    return Estimate(min(1.0, max(0.0, float(value))), float(error), STANDARD_ERRORS * float(error) + slack)


def mean(column: Array) -> Estimate:
    """Estimate an expectation."""
    return Estimate(float(column.mean()), float(column.std() / np.sqrt(len(column))))


def cells(columns: Sequence[Array], rows: int, most: int = _MAX_CELLS) -> Array | None:
    """Number the joint values of some columns; None if they have over `most`, or one is an amount."""
    from graphreg.stats.strata import exact_strata  # it loads torch, which drawing rows does not need

    codes, left_out = exact_strata(design(columns, rows), most)
    # A count of many values is an amount too: a shift of it shows in no single value.
    amounts = (exact_strata(design([one], rows), _MAX_STRATA)[1] for one in columns if one.dtype.kind in "fiu")
    return None if left_out or any(amounts) else codes


def discrete(column: Array) -> bool:
    """Whether a sampled column holds categories."""
    return column.dtype.kind not in "fiu" or cells([column], len(column)) is not None


def design(columns: Sequence[Array], rows: int) -> Array:
    """Return columns as one numeric matrix for a tree, never without a column."""
    numeric = [column if column.dtype.kind in "fiu" else _codes(column) for column in columns]
    return np.column_stack(numeric or [np.zeros(rows)]).astype(float)


def boosted(inputs: Array, target: Array, *, classify: bool) -> Callable[[Array], Array]:
    """Fit gradient-boosted trees, and return their prediction as a function: a mean, or each class's probability."""
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
    from threadpoolctl import ThreadpoolController

    learner = HistGradientBoostingClassifier if classify else HistGradientBoostingRegressor
    settings = {"max_iter": 80, "max_leaf_nodes": 12, "learning_rate": 0.15, "l2_regularization": 10.0}
    model = learner(**settings, early_stopping=False, random_state=0)
    # These fits are small, and on a busy machine OpenMP's threads wait for each other ten times longer than they work.
    one_thread = ThreadpoolController().wrap(limits=1, user_api="openmp")
    one_thread(model.fit)(inputs, target)
    return one_thread(model.predict_proba if classify else model.predict)


def sampled_gap(against: Sequence[Array], targets: Sequence[Array], given: Sequence[Array]) -> Estimate:
    """Estimate the largest difference between the values of `against` in the probability of an event of `targets`.

    The event is one value where the targets have few, and otherwise a region that a decision tree finds.
    """
    rows = len(against[0])
    choosing = np.arange(rows) % 2 == 0
    environment, strata = cells(against, rows, MAX_ENVIRONMENTS), cells(given, rows, _MAX_STRATA)
    if environment is None and len(against) == 1 and len(np.unique(against[0])) <= MAX_ENVIRONMENTS:
        environment = _codes(against[0])  # numbered environments are no amount
    if environment is None and cells(targets, rows, _MAX_STRATA) is not None:
        return sampled_gap(targets, against, given)
    if environment is None or strata is None:
        return _residual_gap(against, targets, design(given, rows), choosing)
    values, inputs = cells(targets, rows), design(targets, rows)
    best, found = -np.inf, UNKNOWN
    for stratum in range(strata.max() + 1):
        inside = strata == stratum
        half, group = choosing[inside], environment[inside]
        sizes = np.stack([np.bincount(group[part], minlength=environment.max() + 1) for part in (half, ~half)])
        if len(present := np.flatnonzero(sizes.min(axis=0))) < 2:
            continue
        events = _regions(inputs[inside], group, half) if values is None else values[inside, None] == np.unique(values)
        counts = np.stack([[events[part & (group == k)].sum(axis=0) for k in present] for part in (half, ~half)])
        sizes = sizes[:, present, None]
        shares, smoothed = counts / sizes, (counts + 2) / (sizes + 4)  # (half, environment, event)
        variances = smoothed * (1 - smoothed) / sizes
        gaps = shares[:, :, None] - shares[:, None]  # (half, environment, environment, event)
        errors = np.sqrt(variances[:, :, None] + variances[:, None])
        promise = gaps[0] - 2 * errors[0]
        promise[np.diag_indices(len(present))] = -np.inf
        at = np.unravel_index(promise.argmax(), promise.shape)
        if promise[at] > best:
            best, found = promise[at], difference(gaps[1][at], errors[1][at])
    return found


def _regions(inputs: Array, environment: Array, choosing: Array) -> Array:
    """Mark, for each environment, the rows in the leaves of a tree where that environment is over-represented."""
    from sklearn.tree import DecisionTreeClassifier

    tree = DecisionTreeClassifier(max_leaf_nodes=24, min_samples_leaf=100, class_weight="balanced", random_state=0)
    tree.fit(inputs[choosing], environment[choosing])
    return np.asarray(tree.predict_proba(inputs) > 1 / len(tree.classes_))


def _residual_gap(against: Sequence[Array], targets: Sequence[Array], given: Array, choosing: Array) -> Estimate:
    """Given continuous variables, relate what they leave unexplained of an event and of one of `against`.

    This is the generalised covariance measure of Shah and Peters, with signs that a small tree chooses, and scaled
    to a difference in probability between one environment and the rest.
    """
    from sklearn.tree import DecisionTreeRegressor

    def residual(event: Array) -> Array:
        return np.asarray(event - boosted(given[choosing], event[choosing], classify=False)(given))

    where = [residual(event) for column in against for event in _events(column)]
    best, found = -np.inf, UNKNOWN
    for what in (residual(event) for target in targets for event in _events(target)):
        for place in where:
            tree = DecisionTreeRegressor(max_leaf_nodes=4, min_samples_leaf=200, random_state=0)
            signed = what * place * np.sign(tree.fit(given[choosing], (what * place)[choosing]).predict(given))
            # The floor holds where the given variables all but tell the environment, and nothing can be compared.
            scale = max(float((place[~choosing] ** 2).mean()), 0.01)
            chosen, measured = mean(signed[choosing] / scale), mean(signed[~choosing] / scale)
            if (promise := chosen.value - 2 * (chosen.error or 0)) > best:
                best, found = promise, difference(measured.value, measured.error or 0, _REGRESSION_SLACK)
    return found


def _events(column: Array) -> list[Array]:
    """Return indicators of a column's commonest values, or of being above its quartiles and between them."""
    if not discrete(column):
        low, middle, high = (column > cut for cut in np.quantile(column, [0.25, 0.5, 0.75]))
        return [event.astype(float) for event in (low, middle, high, low & ~high)]
    codes = _codes(column)
    common = np.argsort(-np.bincount(codes), kind="stable")
    return [(codes == code).astype(float) for code in common[: 1 if len(common) == 2 else 8]]


def _codes(column: Array) -> Array:
    return np.unique(column, return_inverse=True)[1]
