"""Free text, read by a pretrained sentence encoder beside its words."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from graphreg.data.encoding.kinds.base import Matrix
from graphreg.data.encoding.kinds.packing import packed, unpacked
from graphreg.data.encoding.kinds.pretrained import sentence_encoder
from graphreg.data.encoding.kinds.text import TOPIC_ROWS, Text, distinct_texts, topics_of
from graphreg.data.tables.spelling import shown
from graphreg.data.tables.table import Table
from graphreg.errors import GraphregError

SAME = 0.999  # the cosine between two runs of one encoder: other processors and precisions stay above it


@dataclass(frozen=True)
class Sentences(Text):
    """The encoder's vector follows the terms as further tokens, and the topics are its leading components.

    The encoder is not saved, and is opened when a cell is first read.

    Attributes
    ----------
    encoder : str
        A model's name on the hub, or a folder.
    vectors : str
        Two packed rows: the encoder's probe, and the mean vector of training.
    spread : float
        How far training's vectors lay from their mean. Dividing by it gives them the same say as the terms.
    """

    kind: ClassVar[str] = "sentences"
    encoder: str
    vectors: str
    spread: float

    @property
    def size(self) -> int:
        return self.vocabulary + int(self._vectors.shape[1])

    def tokens(self, table: Table, name: str) -> sparse.csr_array:
        # The reading options can say where the encoder is now.
        encoder, (probe, mean) = sentence_encoder(place := table.detail(name) or self.encoder), self._vectors
        if encoder.probe.shape != probe.shape or encoder.probe @ probe < SAME:
            raise GraphregError(
                f'the sentence encoder "{place}" is not the one that the column {shown(name)} was fitted with. '
                f"Name a copy of that with --kind {shown(name + '=text:FOLDER')}, or fit anew."
            )
        rows, texts = distinct_texts(table, name)
        vectors = encoder(texts)
        vectors = (vectors - mean) / np.float32(self.spread) * vectors.any(1, keepdims=True)
        return sparse.hstack([super().tokens(table, name), sparse.csr_array(vectors)[rows]], format="csr")

    def plain(self, tokens: sparse.csr_array) -> NDArray[np.floating]:
        topics = tokens[:, self.vocabulary :] @ self._topics[:-1] + self._topics[-1]
        return np.column_stack([topics, np.log1p(np.diff(tokens[:, : self.vocabulary].indptr))])

    def describe(self) -> str:
        return f"{super().describe()}, with {Path(self.encoder).name}"

    @cached_property
    def _vectors(self) -> Matrix:
        return unpacked(self.vectors, 2)

    @cached_property
    def _topics(self) -> Matrix:
        return unpacked(self.topics, self._vectors.shape[1] + 1)


def fit_sentences(text: Text, table: Table, name: str) -> Sentences:
    """Add the encoder that a column's kind names to the encoding of its words."""
    place = table.detail(name)
    encoder, (rows, texts) = sentence_encoder(place), distinct_texts(table, name)
    filled = rows[~text.blanks(table, name)]
    vectors = encoder([texts[row] for row in filled[:: 1 + len(filled) // TOPIC_ROWS]])
    mean = vectors.mean(0)
    spread = max(float(np.sqrt(vectors.var(0).sum())), 1e-3)  # less is rounding
    place = str(Path(place).resolve()) if Path(place).is_dir() else place
    return Sentences("", text.terms, topics_of((vectors - mean) / spread), place, packed([encoder.probe, mean]), spread)
