"""From a graph to its objective, and from users' graphs to partitions."""

from graphreg.objective.completions import derive
from graphreg.objective.derivation import is_derivable
from graphreg.objective.integration import data_graph
from graphreg.objective.objective import Objective
from graphreg.objective.partitions import GROUPINGS, Partition, Partitions, partition_graphs
from graphreg.objective.parts import Adaptation, Answer, Constraint, Cut, Mend, Question, Reason, Rejection
