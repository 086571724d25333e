"""Rows that were logged more than once."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from graphreg.analysis.proposal.groups import Codes

_CHANCE = 0.01  # a row that is expected less often than this in the whole table does not come twice by chance


def originals(columns: Sequence[Codes]) -> Codes:
    """Number the rows, so that the copies of one row share its number.

    Equal rows are copies only if their values are too rare to meet by chance, as those of a few flags would.

    >>> originals([np.array([0, 0, 1, 1])])
    array([0, 1, 2, 3])
    """
    rows = len(columns[0])
    hashes = pd.util.hash_pandas_object(pd.DataFrame(dict(enumerate(columns))), index=False).to_numpy()
    _, first, kind = np.unique(hashes, return_index=True, return_inverse=True)
    expected = rows * np.exp(sum(np.log(np.bincount(codes)[codes] / rows) for codes in columns))
    return np.where(expected < _CHANCE, first[kind], np.arange(rows))
