"""Penalties on how much a representation depends on the environment.

`mmd` and `coral` are the distances of Feder et al. as written. `InvariancePenalty` takes its strata from a derived
objective, and is standardized. `AutoPenalty` is the one to train a network with: it sets its own weight.
"""

from graphreg.penalties.automatic import AutoPenalty
from graphreg.penalties.distances import coral, mmd
from graphreg.penalties.invariance import InvariancePenalty

__all__ = ["AutoPenalty", "InvariancePenalty", "coral", "mmd"]
