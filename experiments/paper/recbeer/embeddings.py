"""Review texts as vectors of a pretrained encoder, cached on disk."""

import json
import os
from collections.abc import Callable, Sequence
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from experiments.support.reporting import progress
from graphreg import GraphregError

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
BERT = "google-bert/bert-base-uncased"
TOKENS, BATCH, SHARD = 256, 16, 512

Vectors = NDArray[np.float32]
Encode = Callable[[str, Sequence[str]], Vectors]


def encode_pretrained(model: str, texts: Sequence[str]) -> Vectors:
    """Average a Hugging Face model's last layer over the first `TOKENS` tokens of each text."""
    tokenizer, network = _load(model)
    order = np.argsort([len(text) for text in texts])  # texts of like length waste little on padding
    vectors = np.empty((len(texts), network.config.hidden_size), np.float32)
    for start in range(0, len(texts), BATCH):
        batch = order[start : start + BATCH]
        tokens = tokenizer(
            [texts[at] for at in batch], padding=True, truncation=True, max_length=TOKENS, return_tensors="pt"
        )
        with torch.inference_mode():
            states = network(**tokens).last_hidden_state  # (texts, tokens, width)
        mask = tokens["attention_mask"].unsqueeze(-1)
        vectors[batch] = ((states * mask).sum(1) / mask.sum(1)).float().numpy()
    return vectors


def embed(model: str, texts: Sequence[str], folder: Path, encode: Encode = encode_pretrained) -> Vectors:
    """Return one vector a text. Each shard is kept in `folder` once it is done, so a stopped run resumes."""
    shards = []
    for start in progress(range(0, len(texts), SHARD), f"embedding {len(texts):,} texts, shard"):
        shard = list(texts[start : start + SHARD])
        file = folder / f"{sha256(json.dumps([model, TOKENS, shard]).encode()).hexdigest()[:32]}.npy"
        if not file.exists():
            folder.mkdir(parents=True, exist_ok=True)
            np.save(scratch := file.with_suffix(f".{os.getpid()}.npy"), encode(model, shard))
            scratch.replace(file)
        shards.append(np.load(file))
    return np.concatenate(shards)


@cache
def _load(model: str) -> tuple[Any, Any]:
    try:
        from transformers import AutoModel, AutoTokenizer
    except ModuleNotFoundError as error:
        raise GraphregError("embedding the reviews needs transformers. Run: pip install '.[text]'") from error
    try:
        return AutoTokenizer.from_pretrained(model), AutoModel.from_pretrained(model).eval()
    except (OSError, ValueError) as error:
        raise GraphregError(
            f"the encoder {model} cannot be loaded. Give --encoder a Hugging Face model or its folder.\n{error}"
        ) from error
