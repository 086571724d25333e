"""The SCM that logged rows follow once they are weighed by their inverse chances."""

import numpy as np

from graphreg.graph import CausalGraph
from graphreg.objective.integration import reweighed
from graphreg.scm.exposure import chance
from graphreg.scm.model import SCM

_TRIAL_ROWS = 1 << 16  # shows any case that is commoner than one in ten thousand


def weighed(scm: SCM, graph: CausalGraph) -> SCM:
    """Take out the selections whose probabilities `graph` names. That is right only if every row can be logged."""
    if not graph.exposure:
        return scm
    if graph.exposure != scm.variables.exposure:
        raise scm._error(
            f"{graph.name} weighs rows by {', '.join(graph.exposure)}, and the SCM's selections have the probability "
            f"{', '.join(scm.variables.exposure) or 'of no column'}. Make the two agree."
        )
    variables = reweighed(scm.variables)
    mechanisms = {name: mechanism for name, mechanism in scm.mechanisms.items() if name in variables}
    whole = SCM(variables, mechanisms, blocks=scm.blocks, test_environments=scm.test_environments)
    rows = whole._sampler.draw(_TRIAL_ROWS, 0, None)[0]
    for column, selection in scm._chances.items():
        if share := np.mean(chance(selection, rows) == 0):
            raise scm._error(
                f'"{column}" is 0 for {share:.2%} of rows. They are never logged, so no weight brings them back. '
                "Give every row some chance, or remove `probability`."
            )
    return whole
