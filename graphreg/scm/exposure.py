"""The column that holds the chance of a selection."""

from collections.abc import Mapping

import numpy as np

from graphreg.graph import CausalGraph
from graphreg.scm.mechanisms import Array, Columns, Discrete, Mechanism
from graphreg.scm.sampling import model_error


def known_chances(
    variables: CausalGraph, mechanisms: Mapping[str, Mechanism], taken: Mapping[str, str]
) -> dict[str, Discrete]:
    """Map each column of probabilities to the mechanism of its selection. `taken` has the owners of other columns."""
    found = {}
    for node in variables.nodes:
        if not node.probability:
            continue
        if not isinstance(mechanism := mechanisms[node.name], Discrete):
            cause = f"a Python function does not tell the probability of {node.name}. Give it a Table."
            raise model_error(variables, cause, node.name)
        if node.probability in taken:
            cause = f'{taken[node.probability]} and {node.name} both have the column "{node.probability}". Rename one.'
            raise model_error(variables, cause, node.name)
        found[node.probability] = mechanism
    return found


def chance(selection: Discrete, columns: Columns) -> Array:
    """Return each row's probability of being logged by a selection."""
    rows = len(next(iter(columns.values())))
    return np.broadcast_to(selection.probabilities(columns) @ (np.asarray(selection.values) == 1), rows)
