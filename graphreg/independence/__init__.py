"""What a graph implies about a table, and tests of conditional independence to hold it to that."""

from graphreg.independence.assumptions import refuted_assumptions, told_p_value
from graphreg.independence.dependence import FEW_GROUPS, MIN_EFFECT, ConditionalTest, Dependence
from graphreg.independence.implications import Independence, LoggedGraph
from graphreg.independence.sample import Sample
from graphreg.independence.variables import Variable, read_variable
