"""Holding the mixture's groups of users to the tests of `check`, and looking for habits among them.

The mixture's likelihoods have a fixed form. So where users differ in their mechanisms alone, one graph can still fit
some of them better than another, although no independence sets the two apart. A group keeps its graph only if its rows
refute the rivals, and not that graph.

A habit that moves two nodes is a hidden common cause, and so passes for an edge. It is the same in all of a user's
rows, so it goes away once each row is compared with that user's other rows alone.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from graphreg.analysis.checking.check import MAX_ROWS, refutes
from graphreg.analysis.inference.equivalence import Candidates
from graphreg.analysis.inference.mixture import Posterior
from graphreg.data.claims import ClaimTester
from graphreg.stats import Ints
from graphreg.stats.independence import MIN_EFFECT, ConditionalTest, Variable
from graphreg.stats.independence.variables import Levels, crossed, draw_groups
from graphreg.tuning import LEVEL

TESTS = 10  # about as many as a few candidates make, in a few groups or with a few conditionals each
SURE_GUESS = 0.75  # a lower bar would mix the groups, and a higher one leave few users with few rows in any
_USERS, _ROWS = 100, 4000  # enough to see a habit that is more than a trifle


def confirm(
    candidates: Candidates, variables: Mapping[str, Variable], users: Ints, found: Posterior, habits: bool
) -> tuple[NDArray[np.bool_], bool]:
    """First ask whether the users differ at all, on the rows that did not group them. Then test each group's graph.

    Returns
    -------
    fitting : ndarray of bool, shape (users, models)
        The sparsest models that the rows of a user's group do not refute.
    differ : bool
        Whether held-out rows show that no one model is the sparsest to fit every group.
    """
    graphs, every, held_out = candidates.graphs, range(len(candidates.graphs)), ~found.guessing

    def fit(rows: NDArray[np.bool_], among: Sequence[int] = every, tests: int = TESTS) -> NDArray[np.bool_]:
        drawn = np.flatnonzero(rows)[draw_groups(crossed(users[rows]), MAX_ROWS, np.random.default_rng(0))]
        taken = {node: variable.take(drawn) for node, variable in variables.items()}
        tester = ClaimTester(taken, groups=crossed(users[drawn]) if habits else None)
        fits = np.array([at in among and not refutes(tester, graphs[at], LEVEL / tests) for at in every])
        return fits & ~(candidates.nested & fits[:, None]).any(0)

    guessed = np.where(found.guess.max(1) >= SURE_GUESS, found.guess.argmax(1), -1)[users]
    # A false alarm needs the users' one graph to be refuted in some group, so only the groups count as tests.
    groups = [fit(rows, tests=len(graphs)) for model in every if (rows := held_out & (guessed == model)).any()]
    if len(groups) < 2 or np.all(groups, 0).any():
        return np.tile(fit(np.ones_like(held_out)), (len(found.chances), 1)), False
    leaning, fitting = found.chances.argmax(1), np.zeros(found.chances.shape, dtype=bool)
    for model in np.unique(leaning).tolist():
        # Users of a kind that no candidate describes mostly make a component of their own.
        holders = leaning == model
        parts = [holders & (found.component == each) for each in np.unique(found.component[holders])]
        if (members := np.any([part & fit(part[users], [model])[model] for part in parts], 0)).any():
            fitting[members] = fit(members[users])
    return fitting, True


def habitual_nodes(
    candidates: Candidates, variables: Mapping[str, Variable], users: Ints, found: Posterior, seed: int
) -> set[str]:
    """Return the nodes whose mechanism is not the same for all who lean to one model, judging by some of them."""
    unlike = set()
    for model, families in enumerate(candidates.families):
        holders, rng = np.flatnonzero(found.chances.argmax(axis=1) == model), np.random.default_rng(seed)
        if len(holders) < 2:
            continue
        rows = rng.permutation(np.flatnonzero(np.isin(users, rng.permutation(holders)[:_USERS])))[:_ROWS]
        who = Variable(np.empty((len(rows), 0)), crossed(users[rows])[:, None], np.ones(len(rows), dtype=bool))
        for node, given in families:
            test = ConditionalTest(Variable.join([variables[other].take(rows) for other in given], len(rows)))
            habit = test.run(variables[node].take(rows), who)
            # Two nodes that share a habit are correlated by the product of its effects on them.
            if habit and habit.p_value < LEVEL / TESTS and habit.effect**2 > MIN_EFFECT / 2:
                unlike.add(node)
    return unlike


def personal_nodes(variables: Mapping[str, Variable], users: Ints) -> set[str]:
    """Return the nodes that hardly vary within a user. What they do cannot be told from a habit."""
    levels = Levels(users)
    return {node for node, variable in variables.items() if (levels.share_within(variable.columns) < 0.05).all()}
