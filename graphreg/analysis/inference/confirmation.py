"""Holding the mixture's groups of users to the tests of `check`.

The mixture's likelihoods have a fixed form. So where users differ in their mechanisms alone, one graph can still fit
some of them better than another, although no independence sets the two apart. A group keeps its graph only if its rows
refute the rivals, and not that graph.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from graphreg.analysis.checking.check import MAX_ROWS, refutes
from graphreg.analysis.inference.equivalence import nesting
from graphreg.analysis.inference.mixture import Posterior
from graphreg.data.claims import ClaimTester
from graphreg.objective.implications import LoggedGraph
from graphreg.stats import Ints
from graphreg.stats.independence import Variable
from graphreg.stats.independence.variables import crossed, draw_groups
from graphreg.tuning import LEVEL

TESTS = 10  # about as many as a few candidates make, in a few groups
SURE_GUESS = 0.75  # a lower bar would mix the groups, and a higher one leave few users with few rows in any


@dataclass(frozen=True)
class Confirmation:
    """What the tests leave.

    Attributes
    ----------
    fitting : ndarray of bool, shape (users, models)
        The sparsest models that the rows of a user's group do not refute.
    differ : bool
        Whether held-out rows show that no one model is the sparsest to fit every group.
    """

    fitting: NDArray[np.bool_]
    differ: bool


def confirm(
    graphs: Sequence[LoggedGraph],
    variables: Mapping[str, Variable],
    users: Ints,
    found: Posterior,
    held_out: NDArray[np.bool_],
    habits: bool,
) -> Confirmation:
    """First ask whether the users differ at all, on the rows that did not group them. Then test each group's graph."""
    nested, every = nesting(graphs), range(len(graphs))

    def fit(rows: NDArray[np.bool_], among: Sequence[int] = every, tests: int = TESTS) -> NDArray[np.bool_]:
        drawn = np.flatnonzero(rows)[draw_groups(crossed(users[rows]), MAX_ROWS, np.random.default_rng(0))]
        taken = {node: variable.take(drawn) for node, variable in variables.items()}
        tester = ClaimTester(taken, groups=crossed(users[drawn]) if habits else None)
        fits = np.array([at in among and not refutes(tester, graphs[at], LEVEL / tests) for at in every])
        return np.asarray(fits & ~(nested & fits[:, None]).any(0))

    guessed = np.where(found.guess.max(1) >= SURE_GUESS, found.guess.argmax(1), -1)[users]
    # A false alarm needs the users' one graph to be refuted in some group, so only the groups count as tests.
    groups = [fit(rows, tests=len(graphs)) for model in every if (rows := held_out & (guessed == model)).any()]
    if len(groups) < 2 or np.all(groups, 0).any():
        return Confirmation(np.tile(fit(np.ones_like(held_out)), (len(found.chances), 1)), False)
    leaning, fitting = found.chances.argmax(1), np.zeros(found.chances.shape, dtype=bool)
    for model in np.unique(leaning).tolist():
        # Users of a kind that no candidate describes mostly make a component of their own.
        parts = [
            (leaning == model) & (found.component == each) for each in np.unique(found.component[leaning == model])
        ]
        if (members := np.any([part & fit(part[users], [model])[model] for part in parts], 0)).any():
            fitting[members] = fit(members[users])
    return Confirmation(fitting, True)
