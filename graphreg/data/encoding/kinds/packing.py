"""Tables of numbers as text, so that an encoding stays plain JSON and is still small."""

import base64

import numpy as np
from numpy.typing import ArrayLike

from graphreg.data.encoding.kinds.base import Matrix


def packed(values: ArrayLike) -> str:
    """Spell numbers as little-endian float32 in base 64, row by row."""
    return base64.b64encode(np.asarray(values, dtype="<f4").tobytes()).decode("ascii")


def unpacked(text: str, rows: int) -> Matrix:
    """Undo `packed`.

    >>> unpacked(packed([[1, 2], [3, 4]]), 2).tolist()
    [[1.0, 2.0], [3.0, 4.0]]
    """
    values = np.frombuffer(base64.b64decode(text), dtype="<f4")
    return values.reshape(rows, len(values) // max(rows, 1))
