"""How well each user's own rows are put in order, which is what a list of recommendations depends on."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from graphreg.analysis.evaluation.standing import figure
from graphreg.data.encoding import LabelEncoding
from graphreg.data.tables import Source, find_column, user_ids
from graphreg.data.tables.spelling import listed, shown
from graphreg.errors import DataError
from graphreg.render.pages.text import aligned
from graphreg.stats.metrics import Metrics, Scores

TOP = 10  # ranks that NDCG counts, as is usual for recommenders
Codes = NDArray[np.int64]


@dataclass(frozen=True)
class WithinUsers:
    """Each model's ``ndcg`` at 10 and ``auc``, averaged over the users' lists.

    Attributes
    ----------
    column : str
    lists : int
        A list is one user's test rows in one environment. Only those whose labels differ count.
    models : dict
        The figures of "graphreg", "plain" and any others, and of a "random order".
    """

    column: str
    lists: int
    models: dict[str, Metrics]

    def to_dict(self) -> dict[str, Any]:
        """Return the figures as plain JSON values."""
        return asdict(self)

    def __str__(self) -> str:
        if not self.lists:
            return f"No {shown(self.column)} has test rows with different labels in one environment, so none is ranked."
        table = [[name, *map(figure, metrics.values())] for name, metrics in self.models.items()]
        title = f"Ranking the rows of each {shown(self.column)} within an environment, over {self.lists:,} such lists:"
        return "\n".join([title, *aligned([["", f"ndcg@{TOP}", "auc"], *table])])


@dataclass(frozen=True)
class Users:
    """Each row's user, -1 where it has none, and what each class is worth to one."""

    column: str
    codes: Codes
    worth: NDArray[np.float64] | None

    @classmethod
    def read(cls, source: Source, name: str, label: LabelEncoding) -> "Users":
        """Read the column, and refuse a label that has no order."""
        column, classes = find_column(source, name, "rows are ranked within its users"), label.classes
        if classes is not None and label.positive is None and classes.dtype.kind not in "iuf":
            raise DataError(
                f"the classes of {shown(label.column)}, {listed(map(str, classes))}, have no order to rank by. Write "
                "them as numbers or as yes and no, or leave out --user."
            )
        rows, ids = user_ids(source.take(np.arange(source.rows), [column]), column)
        worth = None
        if classes is not None:
            worth = classes.astype(float) if len(classes) > 2 else 1.0 * (np.arange(2) == label.positive)
        return cls(column, np.where(np.array(ids) == "", -1, np.arange(len(ids)))[rows], worth)

    def judge(self, rows: Codes, environment: Codes, truth: NDArray[Any], scores: Mapping[str, Scores]) -> WithinUsers:
        """Score some rows. Different environments were predicted by different fits, so no list spans two."""
        gain = truth if self.worth is None else self.worth[truth]
        lists = _numbered(self.codes[rows], environment)
        kept = (pd.Series(gain).groupby(lists).transform("nunique").to_numpy() > 1) & (self.codes[rows] >= 0)
        values = {name: each if self.worth is None else (each * self.worth).sum(1) for name, each in scores.items()}
        values["random order"] = np.zeros(len(gain))
        if not kept.any():
            return WithinUsers(self.column, 0, {name: {"ndcg": None, "auc": None} for name in values})
        lists, gain = _numbered(lists[kept]), gain[kept] - min(gain.min(), 0)
        ideal = _discounted(lists, gain, gain)
        models: dict[str, Metrics] = {
            name: {
                "ndcg": float(np.mean(_discounted(lists, gain, each[kept]) / ideal)),
                "auc": float(np.mean(_concordance(lists, gain, each[kept]))),
            }
            for name, each in values.items()
        }
        return WithinUsers(self.column, len(ideal), models)


def _numbered(first: Codes, second: Codes | None = None) -> Codes:
    """Number the different values, or pairs of them, from 0."""
    return pd.factorize(first if second is None else first * (int(second.max()) + 1) + second)[0]


def _discounted(lists: Codes, gain: Scores, score: Scores) -> NDArray[Any]:
    """Return each list's discounted gain. Rows that tie share the discounts of their ranks."""
    grouped = pd.Series(score).groupby(lists)
    first, last = (grouped.rank(end, ascending=False).to_numpy(np.int64) for end in ("min", "max"))
    total = np.cumsum([0, *1 / np.log2(np.arange(2, TOP + 2))])
    discount = (total[last.clip(max=TOP)] - total[(first - 1).clip(max=TOP)]) / (last - first + 1)
    return np.bincount(lists, gain * discount)


def _concordance(lists: Codes, gain: Scores, score: Scores) -> Scores:
    """Return each list's share of pairs with different gains that are in the right order. A tie is half right.

    Each such pair's levels first differ in one bit. So for each bit, the sums of ranks count those pairs all at once.
    """
    level = pd.Series(gain).groupby(lists).rank("dense").to_numpy(np.int64) - 1
    right, pairs = np.zeros((2, lists.max() + 1))
    for bit in range(int(level.max()).bit_length()):
        group, higher = _numbered(lists, level >> (bit + 1)), (level >> bit) & 1
        above, size = np.bincount(group, higher)[group], np.bincount(group)[group]
        right += np.bincount(lists, higher * (pd.Series(score).groupby(group).rank().to_numpy() - (above + 1) / 2))
        pairs += np.bincount(lists, higher * (size - above))
    return right / pairs
