"""Free text, read by a pretrained sentence encoder beside its words. Of that, only weights and settings are read."""

import json
from collections import OrderedDict, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from importlib.util import find_spec
from pathlib import Path
from threading import Lock
from typing import ClassVar

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import sparse

from graphreg.data.encoding.kinds.base import Matrix, packed, unpacked
from graphreg.data.encoding.kinds.text import TOPIC_ROWS, Text, distinct_texts, topics_of
from graphreg.data.tables.spelling import listed, shown
from graphreg.data.tables.table import Table
from graphreg.errors import GraphregError

MOST_TOKENS = 256  # of a text: sentence encoders are trained on no more, and the cost grows with the square
BATCH_TOKENS = 4_096  # bounds the memory of one pass
REMEMBERED = 150_000  # texts: a fit reads its 100,000 rows several times
_PROBE = "The quick brown fox jumps over the lazy dog."
SAME = 0.999  # the cosine between two runs of one encoder: other processors and precisions stay above it


class SentenceEncoder:
    """A text's vector is the mean of the last layer over its tokens, with a length of 1. A blank's is zeros.

    Attributes
    ----------
    place : str
        Its folder, or its name on the hub with the revision that was opened, as in ``owner/model@REVISION``.
    probe : ndarray of shape (width,)
        The vector of one fixed sentence, by which an encoder is known again under any name.
    """

    def __init__(self, name: str) -> None:
        if not find_spec("transformers"):
            raise GraphregError(f'the sentence encoder "{name}" needs further packages. Run: pip install transformers')
        if Path(name).is_absolute() and not Path(name).is_dir():
            raise GraphregError(
                f'the sentence encoder "{name}" cannot be opened: there is no such folder. Say where it is now, as in '
                '--kind "COLUMN=text:FOLDER".'
            )
        from transformers import AutoModel, AutoTokenizer

        self._memory: OrderedDict[str, Matrix] = OrderedDict()
        self._lock = Lock()
        try:
            folder, self.place = _fetched(name)
            local = {"trust_remote_code": False, "local_files_only": True}
            with torch.random.fork_rng([]):  # a layer that the file lacks draws its weights
                # A model's own settings may name code to fetch for its attention, unless the caller chooses.
                network, loaded = AutoModel.from_pretrained(
                    folder, use_safetensors=True, attn_implementation="eager", output_loading_info=True, **local
                )
            if lacking := sorted(key for key in loaded["missing_keys"] if "pooler" not in key):  # that is never run
                raise ValueError(f"Its weights lack {listed(lacking, 2)}.")
            self._network, self._tokenizer = network.float().eval(), AutoTokenizer.from_pretrained(folder, **local)
            self.probe = self._encoded([_PROBE])[0]
        except Exception as error:  # the hub, the tokenizers and safetensors each have errors of their own
            raise GraphregError(
                f'the sentence encoder "{name}" cannot be opened. Name a Hugging Face model or its folder, with '
                f'safetensors weights and no code of its own, as in --kind "COLUMN=text:FOLDER". {error}'
            ) from error

    def __call__(self, texts: Sequence[str]) -> Matrix:
        """Return an array of shape (texts, width)."""
        with self._lock:
            if fresh := [text for text in dict.fromkeys(texts) if text not in self._memory]:
                self._memory.update(zip(fresh, map(np.copy, self._encoded(fresh)), strict=True))
            vectors = np.array([self._memory[text] for text in texts], dtype=np.float32)
            while len(self._memory) > REMEMBERED:
                self._memory.popitem(last=False)
        return vectors.reshape(len(texts), len(self.probe))

    @torch.inference_mode()
    def _encoded(self, texts: list[str]) -> Matrix:
        config, alike = self._network.config, defaultdict(list)
        longest = min(MOST_TOKENS, self._tokenizer.model_max_length, getattr(config, "max_position_embeddings", np.inf))
        tokens = self._tokenizer(texts, truncation=True, max_length=longest)["input_ids"]
        for at, (text, own) in enumerate(zip(texts, tokens, strict=True)):
            if text and own:
                alike[len(own)].append(at)  # so nothing is padded
        vectors = torch.zeros(len(texts), config.hidden_size)
        for length, places in alike.items():
            for batch in torch.tensor(places).split(BATCH_TOKENS // length):
                states = self._network(input_ids=torch.tensor([tokens[at] for at in batch])).last_hidden_state
                vectors[batch] = torch.nn.functional.normalize(states.mean(1))
        return vectors.numpy()


def _fetched(name: str) -> tuple[Path, str]:
    """Return a model's folder, and a name that always means it.

    From the hub, only settings and safetensors are fetched. Asked by name, transformers would have other weights
    converted by a service, and load the result.
    """
    from huggingface_hub import snapshot_download

    folder, place = Path(name), str(Path(name).resolve())
    if not folder.is_dir():
        model, _, revision = name.partition("@")
        files = ["*.json", "*.txt", "*.model", "*.safetensors"]
        folder = Path(snapshot_download(model, revision=revision or None, allow_patterns=files, ignore_patterns="*/*"))
        place = f"{model}@{folder.name}"
    settings = (
        json.loads(file.read_bytes())
        for file in (*folder.glob("*safetensors*.index.json"), *folder.glob("config.json"))
    )
    named = {
        file for each in settings for file in (*each.get("weight_map", {}).values(), each.get("transformers_weights"))
    }
    if others := sorted(file for file in named if file and not file.endswith((".safetensors", ".index.json"))):
        raise ValueError(f"It keeps weights in {listed(others, 2)}.")
    return folder, place


#: Each is opened once, and shared by the columns, partitions and models that name it.
sentence_encoder = lru_cache(maxsize=4)(SentenceEncoder)


@dataclass(frozen=True)
class Sentences(Text):
    """The encoder's vector follows the terms as further tokens, and the topics are its leading components.

    The encoder is not saved, and is opened when a cell is first read.

    Attributes
    ----------
    encoder : str
        As `SentenceEncoder.place` gives it.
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
        return f"{super().describe()}, with {Path(self.encoder).name.partition('@')[0]}"

    @cached_property
    def _vectors(self) -> Matrix:
        return unpacked(self.vectors, 2)

    @cached_property
    def _topics(self) -> Matrix:
        return unpacked(self.topics, self._vectors.shape[1] + 1)


def fit_sentences(text: Text, table: Table, name: str) -> Sentences:
    """Add the encoder that a column's kind names to the encoding of its words."""
    encoder, (rows, texts) = sentence_encoder(table.detail(name)), distinct_texts(table, name)
    filled = rows[~text.blanks(table, name)]
    vectors = encoder([texts[row] for row in filled[:: 1 + len(filled) // TOPIC_ROWS]])
    mean = vectors.mean(0)
    spread = max(float(np.sqrt(vectors.var(0).sum())), 1e-3)  # less is rounding
    topics, probes = topics_of((vectors - mean) / spread), packed([encoder.probe, mean])
    return Sentences("", text.terms, topics, encoder.place, probes, spread, revised=text.revised)
