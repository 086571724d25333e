"""The kinds of model that can follow a removal. A new one is a subclass of `Learner`, and an entry here."""

from graphreg.model.learners.learner import Constant, Job, Learner, Progress
from graphreg.model.learners.linear import Linear
from graphreg.model.learners.neural.networks import EncoderNetwork, Network
from graphreg.model.learners.trees import SmallTrees, Trees
from graphreg.model.learners.workers import Workers

#: The class that reopens each kind.
LEARNERS: dict[str, type[Learner]] = {each.kind: each for each in (Constant, Linear, Trees, Network, EncoderNetwork)}

__all__ = [
    "LEARNERS",
    "Constant",
    "EncoderNetwork",
    "Job",
    "Learner",
    "Linear",
    "Network",
    "Progress",
    "SmallTrees",
    "Trees",
    "Workers",
]
