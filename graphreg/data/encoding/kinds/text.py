"""Free text, with no pretrained model."""

import re
import unicodedata
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import pairwise
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.utils.extmath import randomized_svd

from graphreg.data.encoding.kinds.bags import Bag, commonest
from graphreg.data.encoding.kinds.base import Constant, Matrix, packed, unpacked
from graphreg.data.tables.categories import distinct_cells
from graphreg.data.tables.table import Table
from graphreg.tuning import TOPIC_SCALE

SLOTS = 2**20
MOST_TERMS, TOPIC_TERMS, TOPICS = 50_000, 4_000, 24  # these bound the model's size, and the matrix's width
TOPIC_ROWS = 20_000  # more would hardly turn the topics
# A word, or one sign of a script that is written without spaces, or a mark or a picture that carries a mood.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_WORD = f"[{_UNSPACED}!?\u2600-\u27bf\U0001f300-\U0001faff]|(?:[^\\W{_UNSPACED}]|[\u0900-\u0dff])+"
_SIGN = r"[^\w\s.,'\"]"  # with the pairs, these tell :) from :(, and C++ from C#
_WORDS = re.compile(f"{_WORD}|{_SIGN}")
STEM = 5  # letters: in any language with endings, the forms of a word mostly share so many


def _terms(text: str) -> list[str]:
    """Return a text's words, their stems, and the pairs of stems.

    >>> _terms("Friendly staff!")
    ['friendly', 'staff', '!', 'frien', 'staff', '!', 'frien staff', 'staff !']
    """
    words = _WORDS.findall(unicodedata.normalize("NFKC", text).replace("’", "'").lower())
    stems = [word[:STEM] for word in words]
    return [*words, *stems, *map(" ".join, pairwise(stems))]


_hasher = partial(HashingVectorizer, n_features=SLOTS, alternate_sign=False, norm=None)
_HASHERS = _hasher(token_pattern=_WORD, ngram_range=(1, 2)), _hasher(analyzer=_terms)


@dataclass(frozen=True)
class Text(Bag):
    """Words, stems and pairs of those, hashed and weighed by their rarity (tf-idf), then summed up as a few topics.

    The topics are the leading singular vectors. They let a constraint take out one part of what a text says.

    Attributes
    ----------
    terms : str
        Two packed rows: each known term's hash, the commonest first, and its weight for being rare.
    topics : str
        A packed row for each of the commonest terms, and a last one that is added.
    revised : bool
        Models of format 2 were fitted without: they know no stems or signs, compose no accents, count a term once, and
        measure a row's length by its known terms alone.
    """

    kind: ClassVar[str] = "text"
    watched_as: ClassVar[str] = "the number of common words"
    terms: str
    topics: str
    revised: bool = field(default=False, kw_only=True)

    @property
    def vocabulary(self) -> int:
        return int(self._terms.shape[1])

    @property
    def plain_width(self) -> int:
        return int(self._topics.shape[1]) + 1

    @property
    def wants_weights(self) -> bool:
        return True

    def tokens(self, table: Table, name: str) -> sparse.csr_array:
        rows, hashed = _hashed(table, name, self.revised)
        return self._weighed(hashed)[rows]

    def blanks(self, table: Table, name: str) -> NDArray[np.bool_]:
        rows, texts = distinct_texts(table, name)
        return np.array([not text for text in texts], dtype=bool)[rows]

    def plain(self, tokens: sparse.csr_array) -> NDArray[np.floating]:
        topics = tokens[:, :TOPIC_TERMS] @ self._topics[:-1] + self._topics[-1]
        return np.column_stack([topics, np.log1p(np.diff(tokens.indptr))])

    def names(self) -> list[str]:
        return [*(f"topic_{at}" for at in range(self.plain_width - 1)), "length"]

    def describe(self) -> str:
        return f"text of {self.vocabulary:,} terms"

    def _weighed(self, hashed: sparse.coo_array) -> sparse.csr_array:
        """Give each row a length of 1, and then keep its known terms.

        New rows have fewer known terms than those that made them known, and must not weigh each the more for that.
        """
        known = (places := self._places[hashed.col]) >= 0
        values = np.append(self._terms[1], self._terms[1].max() * self.revised)[places]
        values *= 1 + np.log(hashed.data) * self.revised
        values /= np.sqrt(np.bincount(hashed.row, values**2)).clip(1e-9)[hashed.row]
        shape = hashed.shape[0], self.vocabulary
        return sparse.csr_array((values[known], (hashed.row[known], places[known])), shape, dtype=np.float32)

    @cached_property
    def _terms(self) -> Matrix:
        return unpacked(self.terms, 2)

    @cached_property
    def _topics(self) -> Matrix:
        return unpacked(self.topics, min(self.size, TOPIC_TERMS) + 1)

    @cached_property
    def _places(self) -> NDArray[np.int32]:
        places = np.full(SLOTS, -1, dtype=np.int32)
        places[self._terms[0].astype(int)] = np.arange(self.vocabulary)
        return places


def fit_text(table: Table, name: str) -> Text | Constant:
    """Learn a column's terms and topics."""
    rows, hashed = _hashed(table, name, True)
    used = hashed.tocsr()[rows].indices
    if hashed.shape[0] < 2 or not len(slots := commonest(used, MOST_TERMS)):
        return Constant()
    text = Text("", packed([slots, 1 + np.log(len(rows) / np.bincount(used)[slots])]), "", revised=True)
    tokens = text._weighed(hashed)[rows[:: 1 + len(rows) // TOPIC_ROWS]][:, :TOPIC_TERMS]
    return replace(text, topics=topics_of(tokens, TOPIC_SCALE))


def topics_of(tokens: sparse.csr_array | Matrix, deviation: float = 1.0) -> str:
    """Pack the map from some rows' tokens to their centered topics."""
    axes = randomized_svd(tokens, min(TOPICS, *tokens.shape), n_iter=4, random_state=0)[2].T
    topics = tokens @ axes
    scale = np.where(topics.std(0) > 1e-4, topics.std(0), np.inf)
    return packed(np.vstack([axes, -topics.mean(0)]) / scale * deviation)


def distinct_texts(table: Table, name: str) -> tuple[NDArray[np.int64], list[str]]:
    """Return each row's index among a column's different cells, and their text, which is empty for a blank."""
    rows, cells = distinct_cells(table.scalars(name))
    return rows, ["" if text in table.options.missing else text for text in map(str.strip, cells.to_pylist())]


def _hashed(table: Table, name: str, revised: bool) -> tuple[NDArray[np.int64], sparse.coo_array]:
    """Return each row's index among a column's different cells, and the hashes of their terms."""
    rows, texts = distinct_texts(table, name)
    return rows, sparse.coo_array(table.column(name).read_once(_HASHERS[revised].transform, texts or [""]))
