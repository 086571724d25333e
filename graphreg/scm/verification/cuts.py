"""Checking an objective's cuts: an SCM's weighed rows against the SCM in which those variables are set at random."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from graphreg.scm.exact import NotEnumerable
from graphreg.scm.mechanisms import Array, Columns, Function, Mechanism, Table
from graphreg.scm.verification.cores import Binding
from graphreg.scm.verification.estimates import Estimate
from graphreg.scm.verification.evidence import Evidence
from graphreg.scm.verification.report import Claim


def set_at_random(evidence: Evidence, binding: Binding) -> Evidence:
    """Return the evidence of the SCM in which each variable that is cut is drawn by itself, from its distribution."""
    if not (names := binding.variables(binding.objective.cut)):
        return evidence
    scm = evidence.scm

    def exact(name: str) -> Mechanism:
        mass = evidence.network.joint([name])
        return Table(mass / mass.sum(), values=evidence.network.levels[name])

    def sampled(name: str) -> Mechanism:
        values = np.sort(evidence.sample(scm.environments)[name])

        def drawn(parents: Columns, noise: Array) -> Array:
            return np.asarray(values[(noise * len(values)).astype(int)])

        return Function(drawn, noise="uniform")

    mechanisms = {name: evidence.either(partial(exact, name), partial(sampled, name)) for name in names}
    return evidence.of(scm._drawing(mechanisms))


def cut_claim(evidence: Evidence, cut: Evidence, binding: Binding) -> Claim:
    """Weigh the joint of the logged variables as the objective says, and compare it with that of the `cut` SCM."""
    objective = binding.objective
    statement = f"in every environment, the weighed rows are those in which {', '.join(objective.cut)} is set at random"
    logged = (*objective.environments, objective.label, *objective.graph.features, *objective.graph.nuisances)
    names = list(dict.fromkeys([evidence.environment, *binding.variables(logged)]))
    try:
        joint, wanted = (table / table.sum() for table in (each.network.joint(names) for each in (evidence, cut)))
    except NotEnumerable as obstacle:
        return Claim(statement, None, reason=f"not checked, since {obstacle}")

    def margin(table: Array, kept: Sequence[str]) -> Array:
        return np.asarray(table.sum(tuple(at for at, name in enumerate(names) if name not in kept), keepdims=True))

    for each in objective.cuts:
        own, blanket = binding.variables([each.node]), binding.variables(each.blanket)
        together, apart = margin(joint, [*own, *blanket]), margin(joint, blanket)
        joint = joint * apart * math.prod(margin(wanted, [name]) for name in own) / np.where(together > 0, together, 1)
    mass = margin(wanted, [evidence.environment])
    gap = np.abs(joint - wanted) / np.where(mass > 0, mass, 1)
    reason = (
        "" if np.isclose(joint.sum(), 1) else "there is no overlap: some value never occurs with some of its blanket's"
    )
    return Claim(statement, True, Estimate(float(gap.max())), reason)
