"""Free text, with no pretrained model."""

import unicodedata
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.utils.extmath import randomized_svd

from graphreg.data.encoding.kinds.bags import Bag, commonest, flags
from graphreg.data.encoding.kinds.base import Constant, Matrix, packed, unpacked
from graphreg.data.tables.categories import distinct_cells
from graphreg.data.tables.table import Table

SLOTS = 2**20
MOST_TERMS, TOPIC_TERMS, TOPICS = 50_000, 4_000, 24  # these bound the model's size, and the matrix's width
TOPIC_ROWS = 20_000  # more would hardly turn the topics
# A word, or one sign of a script that is written without spaces, or a mark or a picture that carries a mood.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_WORD = f"[{_UNSPACED}!?\u2600-\u27bf\U0001f300-\U0001faff]|(?:[^\\W{_UNSPACED}]|[\u0900-\u0dff])+"
_SIGN = r"[^\w\s.,'\"]"  # with the pairs, these tell :) from :(, and C++ from C#
_HASHERS = [
    HashingVectorizer(n_features=SLOTS, token_pattern=pattern, ngram_range=(1, 2), alternate_sign=False, norm=None)
    for pattern in (_WORD, f"{_WORD}|{_SIGN}")
]


@dataclass(frozen=True)
class Text(Bag):
    """Words and pairs of words, hashed and weighed by their rarity (tf-idf), then summed up as a few topics.

    The topics are the leading singular vectors. They let a constraint take out one part of what a text says.

    Attributes
    ----------
    terms : str
        Two packed rows: each known term's hash, the commonest first, and its weight for being rare.
    topics : str
        A packed row for each of the commonest terms, and a last one that is added.
    signs : bool
        Whether signs are words too, and accents are composed first. Models of format 2 were fitted without.
    """

    kind: ClassVar[str] = "text"
    watched_as: ClassVar[str] = "the number of common words"
    terms: str
    topics: str
    signs: bool = field(default=False, kw_only=True)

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
        rows, hashed = _hashed(table, name, self.signs)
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
        """Keep the known terms, and give each row a length of 1."""
        tokens = flags(hashed.row, self._places[hashed.col], (hashed.shape[0], self.vocabulary))
        tokens.data = self._terms[1, tokens.indices]
        tokens.data /= np.repeat(np.sqrt((tokens * tokens).sum(1)), np.diff(tokens.indptr))
        return tokens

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
    text = Text("", packed([slots, 1 + np.log(len(rows) / np.bincount(used)[slots])]), "", signs=True)
    tokens = text._weighed(hashed)[rows[:: 1 + len(rows) // TOPIC_ROWS]][:, :TOPIC_TERMS]
    return replace(text, topics=topics_of(tokens))


def topics_of(tokens: sparse.csr_array | Matrix) -> str:
    """Pack the map from some rows' tokens to their standardized topics."""
    axes = randomized_svd(tokens, min(TOPICS, *tokens.shape), n_iter=4, random_state=0)[2].T
    topics = tokens @ axes
    scale = np.where(topics.std(0) > 1e-4, topics.std(0), np.inf)
    return packed(np.vstack([axes, -topics.mean(0)]) / scale)


def distinct_texts(table: Table, name: str) -> tuple[NDArray[np.int64], list[str]]:
    """Return each row's index among a column's different cells, and their text, which is empty for a blank."""
    rows, cells = distinct_cells(table.scalars(name))
    return rows, ["" if text in table.options.missing else text for text in map(str.strip, cells.to_pylist())]


def _hashed(table: Table, name: str, signs: bool) -> tuple[NDArray[np.int64], sparse.coo_array]:
    """Return each row's index among a column's different cells, and the hashes of their terms."""
    rows, texts = distinct_texts(table, name)
    composed = [unicodedata.normalize("NFKC", text).replace("’", "'") for text in texts] if signs else texts
    return rows, sparse.coo_array(_HASHERS[signs].transform(composed or [""]))
