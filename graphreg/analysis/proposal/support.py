"""How far the other columns vouch for a column.

A column that only echoes the label is independent of the rest of the table once the label and the environment are
known: that is what ``steady -> y -> shifting`` says. A real trait of the user or the item goes with other traits.
"""

from collections.abc import Collection, Mapping

import numpy as np
import torch
from scipy.sparse.csgraph import connected_components

from graphreg.analysis.proposal.sample import ProposalRows
from graphreg.stats import Floats

_ROWS_A_TERM = 20  # with fewer, a regression explains too much by chance
_MOST_TERMS = 200  # bounds the cost for a wide table
_RIDGE = 1e-3  # copies of one column make the correlations singular
_LINKED = 0.15  # a correlation
_APART = 0.07  # a multiple correlation that is as good as none
_MOST_KIN = 4  # more columns than this are a subject of the table, and no copies of one echo


class Support:
    """The correlations among some columns, within each environment and value of the label.

    Parameters
    ----------
    scores : mapping of names to arrays of shape (rows, terms)
        A column's first term is its tie to the label. The strongest columns come first.
    rows : ProposalRows
    """

    def __init__(self, scores: Mapping[str, Floats], rows: ProposalRows) -> None:
        self._names = list(scores)
        self._owner = np.repeat(np.arange(len(scores)), [terms.shape[1] for terms in scores.values()])
        self._free = max(len(rows.label) - len(rows.cells.code.unique()), 1)
        residuals = rows.cells.residuals(torch.from_numpy(np.hstack(list(scores.values()))))
        left = (residuals - rows.cells.means(residuals)).numpy()
        left /= np.linalg.norm(left, axis=0) + 1e-9
        self._correlation = left.T @ left
        self._first = np.searchsorted(self._owner, np.arange(len(scores)))

    def of(self, name: str, without: Collection[str] = ()) -> float:
        """Return the multiple correlation of a column with the others, less what chance would give."""
        silent = [self._names.index(each) for each in (name, *without)]
        terms = np.flatnonzero(~np.isin(self._owner, silent))[: int(min(self._free / _ROWS_A_TERM, _MOST_TERMS))]
        links = self._correlation[terms, self._first[silent[0]]]
        among = self._correlation[np.ix_(terms, terms)] + _RIDGE * np.eye(len(terms))
        chance = (len(terms) + 2 * np.sqrt(2 * len(terms))) / self._free  # its mean and two deviations
        return float(np.sqrt(max(0, links @ np.linalg.solve(among, links) - chance)))

    def kin(self, moving: Collection[str]) -> dict[str, list[str]]:
        """Find the few columns that go only with one another, and of which most are `moving`.

        They are copies of one thing, and cannot vouch for one another.
        """
        links = np.abs(self._correlation[np.ix_(self._first, self._first)]) > _LINKED + 2 / np.sqrt(self._free)
        count, island = connected_components(links)
        islands = ([self._names[at] for at in np.flatnonzero(island == each)] for each in range(count))
        small = (names for names in islands if len(names) <= min(_MOST_KIN, len(self._names) - 1))
        moved = (names for names in small if 2 * len({*names} & {*moving}) > len(names))
        apart = (names for names in moved if all(self.of(name, names) < _APART for name in names))
        return {name: names for names in apart for name in names}
