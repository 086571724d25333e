"""The kinds of model that can follow a removal. A new one is a subclass of `Learner`, and an entry here."""

from graphreg.learners.learner import Job, Learner
from graphreg.learners.linear import Linear
from graphreg.learners.neural.encoders import EncoderNetwork
from graphreg.learners.neural.networks import Network
from graphreg.learners.workers import Workers

LEARNERS: dict[str, type[Learner]] = {learner.kind: learner for learner in (Linear, Network, EncoderNetwork)}

__all__ = ["LEARNERS", "EncoderNetwork", "Job", "Learner", "Linear", "Network", "Workers"]
