"""Penalties on how much a representation depends on the environment.

`mmd` and `coral` are the distances of Feder et al. as written. `InvariancePenalty` is the one to train with: it takes
its strata from a derived objective, and has defaults under which a network cannot dodge it.
"""

from graphreg.penalties.distances import coral, mmd
from graphreg.penalties.invariance import InvariancePenalty

__all__ = ["InvariancePenalty", "coral", "mmd"]
