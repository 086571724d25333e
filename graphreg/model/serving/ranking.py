"""Each user's best items from a catalogue. Users and items are encoded apart, and meet only inside the learners."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from scipy import sparse
from torch import Tensor

from graphreg.data.encoding import LabelEncoding
from graphreg.data.schema import names_ids
from graphreg.data.tables import Source, Table, as_table, find_column, find_columns, user_ids
from graphreg.data.tables.categories import distinct_cells
from graphreg.data.tables.ids import IdIndex, id_key
from graphreg.data.tables.spelling import NameIndex, listed, shown
from graphreg.errors import DataError, GraphregError, warn
from graphreg.model.input_check import InputCheck
from graphreg.model.learners.learner import PAIR_CELLS, crossed
from graphreg.model.model import Model
from graphreg.model.predictor import Predictor, encoded

_OWN_COLUMNS = ("rank", "score", "partition")


@dataclass(frozen=True)
class Criterion:
    """What items are ranked by: a weighted sum of the classes' probabilities, or the predicted number."""

    words: str
    weights: NDArray[np.float64] | None = None
    lowest: bool = False

    @classmethod
    def of(cls, label: LabelEncoding, best: Any) -> "Criterion":
        """Read the user's choice of the best class or classes, or of "highest" or "lowest"."""
        name, chosen = shown(label.column), [] if best is None else list(map(str, np.atleast_1d(best)))
        if label.classes is None:
            if chosen not in ([], ["highest"], ["lowest"]):
                raise GraphregError(f'{name} is a number, so best is "highest" or "lowest", not {listed(chosen)}.')
            return cls(f"the predicted {name}, {(chosen or ['highest'])[0]} first", lowest=chosen == ["lowest"])
        classes = list(map(str, label.classes))
        if not chosen and label.positive is None:
            if label.classes.dtype.kind not in "iuf":
                raise GraphregError(f"{name} has the classes {listed(classes)}. Say which is best, with --best.")
            return cls(f"the expected {name}, highest first", label.classes.astype(np.float64))
        places = label.places(chosen) or [label.positive or 0]
        told = " or ".join(shown(classes[at]) for at in sorted(set(places)))
        return cls(f"the probability that {name} is {told}", np.isin(np.arange(len(classes)), places).astype(float))

    def score(self, scores: NDArray[np.float64]) -> NDArray[np.float64]:
        """Turn a model's scores into one number a row."""
        return scores if self.weights is None else (scores * self.weights).sum(1)


class Recommender:
    """Ranks a catalogue for some users. The parameters are those of the estimators' `recommend`."""

    def __init__(
        self,
        model: Model,
        users: Source,
        items: Source,
        k: int,
        seen: Source | None = None,
        user: str | None = None,
        item: str | None = None,
        best: Any = None,
    ) -> None:
        if not isinstance(k, int | np.integer) or k < 1:
            raise GraphregError(f"k is {k!r}. Give a whole number, 1 or more.")
        if not items.rows:
            raise DataError("the catalogue has no items. Give it one row for each.")
        self.model, self.users, self.items, self.k = model, users, as_table(items), int(k)
        self.criterion = Criterion.of(model.label, best)
        self.user, self.item = _id_column(model, users, user, "user"), _id_column(model, items, item, "item")
        if len({self.user, self.item, *_OWN_COLUMNS}) < 2 + len(_OWN_COLUMNS):
            raise DataError(
                f"the users' ids are in {shown(self.user)} and the items' in {shown(self.item)}. These must differ "
                f"from each other and from {listed(_OWN_COLUMNS)}: name other columns with --user and --item."
            )
        self.item_columns = self._item_columns()
        self.seen = _Seen(seen, users, self.user, self.items, self.item)
        self._catalogues: dict[int, Tensor] = {}
        self._input_checks: dict[int, InputCheck] = {}

    def frames(self) -> Iterator[pd.DataFrame]:
        """Yield the recommendations in the users' order, some users at a time."""
        widest = max((each.encoding.width for each in self.model.serving), default=1)
        size = max(1, PAIR_CELLS // max(len(self.items) * self.model.label.task.outputs, widest))
        for chunk in self.users.chunks() if self.users.rows else [as_table(self.users)]:
            for start in range(0, max(len(chunk), 1), size):
                yield self._best(chunk.take(np.arange(start, min(start + size, len(chunk)))))
        for input_check in self._input_checks.values():
            input_check.warn(self.users.name)

    def _item_columns(self) -> set[str]:
        """Find which of the model's columns the catalogue supplies."""
        users, items = NameIndex(self.users.columns), NameIndex(self.items.columns)
        own = {name for name in self.model.columns if items.candidates(name)}
        if both := [name for name in self.model.columns if name in own and users.candidates(name)]:
            raise DataError(
                f"the model reads {listed(both)}, which both the users and the items have. Keep each column on the "
                "side that it describes, and remove it from the other."
            )
        lacking = [name for name in self.model.columns if name not in own and not users.candidates(name)]
        if lacking and len(self.model.predictors) == 1:
            raise DataError(
                f"the model reads {listed(lacking)}, which neither the users nor the items have. Add what describes "
                "an item to the items, and the rest, such as the time of the visit, to the users."
            )
        if not own:
            raise DataError(
                f"the model reads {listed(self.model.columns) or 'no column'}, and nothing of the items, so they would "
                "all score alike. explain says what it dropped, and why."
            )
        return own

    def _best(self, users: Table) -> pd.DataFrame:
        routed = self.model.served(users)
        serving, scores = self.model.predictor_of(routed), np.empty((len(users), len(self.items)))
        for at in np.unique(serving):
            scores[serving == at] = self._pairs(int(at), users.take(serving == at))
        hidden = self.seen.mask(users)
        order = _least(np.where(hidden, np.inf, scores if self.criterion.lowest else -scores), self.k)
        user, rank = np.nonzero(~np.take_along_axis(hidden, order, 1))
        item, names = order[user, rank], np.array([part.name for part in self.model.partitions], dtype=object)
        return pd.DataFrame(
            {
                self.user: _cells(users, self.user, user),
                "rank": rank + 1,
                self.item: _cells(self.items, self.item, item),
                "score": scores[user, item],
                "partition": pd.array(names[routed[user]], dtype="string"),
            }
        )

    @torch.no_grad()
    def _pairs(self, at: int, users: Table) -> NDArray[np.float64]:
        """Score every item for users of one predictor, as (users, items)."""
        predictor = self.model.serving[at]
        encoding, used = predictor.encoding, predictor.used
        theirs = used.select([name for name in used.columns if name in self.item_columns])
        ours = used.select([name for name in used.columns if name not in self.item_columns])
        if at not in self._catalogues:
            self._catalogues[at] = encoded(self.items, encoding, theirs)
            stock, self._input_checks[at] = (InputCheck(each, self.model.profiles[at]) for each in (theirs, ours))
            stock.add(self.items)
            stock.warn(self.items.name)
        own = encoded(users, encoding, ours)
        self._input_checks[at].add(users)
        of_items = torch.zeros(encoding.width, dtype=torch.bool)
        of_items[encoding.indices(theirs.columns)] = True
        pairs = predictor.pairs if isinstance(predictor, Predictor) else partial(crossed, predictor)
        output = pairs(own, self._catalogues[at], of_items).flatten(0, 1)
        return self.criterion.score(self.model.scores_of(output)).reshape(len(own), -1)


class _Seen:
    """Which items each of some users has seen. Of a long log, only their own pairs are kept."""

    def __init__(self, log: Source | None, users: Source, user: str, items: Table, item: str) -> None:
        catalogue = pd.Index(_keys(items, item))
        if catalogue.has_duplicates:
            row = int(catalogue.duplicated().argmax())
            raise DataError(
                f"{items.place(row)}: the item {shown(catalogue[row])} is in the catalogue twice. Keep one row, or if "
                f"{shown(item)} is not the items' id, name that with --item."
            )
        self.user_of, known = pd.factorize(_keys(users.take(np.arange(users.rows), [user]), user))
        pairs = [np.zeros((2, 0), dtype=np.int64)]
        if log is not None:
            columns = find_columns(log, [user, item], "what was seen is listed by the user's and the item's id")
            indices, any_item = (
                (IdIndex(list(known), "the table of users"), IdIndex(list(catalogue), "the catalogue")),
                False,
            )
            for chunk in log.chunks(columns):
                found = np.stack([ids.find(chunk, column) for ids, column in zip(indices, columns, strict=True)])
                pairs.append(found[:, (found >= 0).all(0)])
                any_item |= (found[1] >= 0).any()
            if log.rows and not any_item:
                warn(
                    "seen-unmatched",
                    f"no {shown(item)} of {log.name} is in the catalogue, so nothing was left out as seen. Spell the "
                    "ids alike in both.",
                    stacklevel=4,
                )
        rows, places = np.concatenate(pairs, 1)
        self.matrix = sparse.csr_array((np.ones(len(rows), dtype=bool), (rows, places)), (len(known), len(items)))

    def mask(self, users: Table) -> NDArray[np.bool_]:
        """Return (users, items), true where the item was seen."""
        return self.matrix[self.user_of[users.positions]].toarray()


def _least(costs: NDArray[np.float64], count: int) -> NDArray[np.int64]:
    """Return the places of each row's least costs, in order. Of equal ones the earlier comes first."""
    last = min(count, costs.shape[1]) - 1
    beyond = costs > np.partition(costs, last)[:, last, None]
    return np.where(beyond, np.inf, costs).argsort(1, kind="stable")[:, :count]  # equal values sort at once


def _id_column(model: Model, source: Source, name: str | None, whose: str) -> str:
    """By default it is the first column, unless the model reads that as something else."""
    if name is not None:
        return find_column(source, name, f"it holds the {whose}s' ids")
    if not source.columns:
        raise DataError(f"the {whose}s have no columns. Give them one of ids.")
    index, encodings = NameIndex(source.columns), (predictor.encoding for predictor in model.serving)
    is_id = {index.find(name): each[name].identifies for each in encodings for name in each.columns}
    likely = [name for at, name in enumerate(source.columns) if is_id.get(at, at == 0) or names_ids(name)]
    # A city's id is a feature of the user. So one that repeats must say whose it is, or be the model's own and first.
    ids = [name for name in likely if whose in name.lower() and names_ids(name)] or [
        name
        for name in likely
        if (name == source.columns[0] and is_id.get(0))
        or len(distinct_cells(source.take(np.arange(source.rows), [name]).scalars(name))[1]) == source.rows
    ]
    if not ids:
        raise DataError(
            f"the {whose}s' first column, {shown(source.columns[0])}, is a feature or has a value twice, and no other "
            f"holds ids. Add one, or give the index a name, or name the column with --{whose}."
        )
    return ids[0]


def _keys(table: Table, column: str) -> NDArray[Any]:
    """Spell each row's id so that 7 in one table is 7.0 in another, and 007 in none."""
    rows, ids = user_ids(table, column)
    return np.array([id_key(text) for text in ids], dtype=object)[rows]


def _cells(table: Table, column: str, rows: NDArray[np.int64]) -> Sequence[Any]:
    taken = table.scalars(column).take(rows)
    return taken.cells.to_pandas() if taken.is_text else taken.cells
