"""What users have of their own, beside the graph that they hold.

A habit that moves two nodes is a hidden common cause, and so passes for an edge. It is the same in all of a user's
rows, so it goes away once each row is compared with that user's other rows alone.
"""

from collections.abc import Iterable, Mapping

import numpy as np
import torch

from graphreg.analysis.inference.equivalence import Family
from graphreg.stats import Ints
from graphreg.stats.independence import MIN_EFFECT, ConditionalTest, Variable
from graphreg.stats.independence.variables import Levels, crossed
from graphreg.stats.strata import Codes, stratify
from graphreg.tuning import LEVEL

_TESTS = 10  # about as many as a few candidates make, with a few conditionals each
_USERS, _ROWS = 100, 4000  # enough to see a habit that is more than a trifle
_ROWS_PER_HABIT = 4  # with fewer, the habits would use up most of a user's rows


def habitual_nodes(
    families: Iterable[Family], variables: Mapping[str, Variable], users: Ints, holders: Ints, seed: int
) -> set[str]:
    """Return the nodes whose mechanism is not the same for all the `holders` of one graph, judging by some of them."""
    if len(holders) < 2:
        return set()
    rng = np.random.default_rng(seed)
    rows = rng.permutation(np.flatnonzero(np.isin(users, rng.permutation(holders)[:_USERS])))[:_ROWS]
    who = Variable(np.empty((len(rows), 0)), crossed(users[rows])[:, None], np.ones(len(rows), dtype=bool))
    unlike = set()
    for node, given in families:
        test = ConditionalTest(Variable.join([variables[other].take(rows) for other in given], len(rows)))
        found = test.run(variables[node].take(rows), who)
        # Two nodes that share a habit are correlated by the product of its effects on them.
        if found and found.p_value < LEVEL / _TESTS and found.effect**2 > MIN_EFFECT / 2:
            unlike.add(node)
    return unlike


def personal_nodes(variables: Mapping[str, Variable], users: Ints) -> set[str]:
    """Return the nodes that hardly vary within a user. What they do cannot be told from a habit."""
    levels = Levels(users)
    return {node for node, variable in variables.items() if (levels.share_within(variable.columns) < 0.05).all()}


def own_levels(users: Ints, causes: Variable) -> Levels:
    """Give each user a level of their own, and as far as their rows allow, their own response to some causes."""
    users, most = crossed(users), len(users) / _ROWS_PER_HABIT
    cells = stratify(torch.tensor(causes.discrete).unbind(1), Codes.of(torch.tensor(users)), most).codes
    room = cells.bound + (users.max() + 1) * causes.continuous.shape[1] <= 2 * most
    return Levels(cells.values.numpy(), causes.continuous if room else None, users)
