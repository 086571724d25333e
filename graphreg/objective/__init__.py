"""From a graph to its objective, and from users' graphs to partitions."""

from graphreg.objective.derivation import derive, is_derivable
from graphreg.objective.integration import data_graph
from graphreg.objective.objective import Objective
from graphreg.objective.partitions import GROUPINGS, Partition, Partitions, partition_graphs
from graphreg.objective.parts import Adaptation, Constraint, Cut, Mend, Reason, Rejection
