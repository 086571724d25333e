"""A test of conditional independence."""

from graphreg.stats.independence.dependence import FEW_GROUPS, MIN_EFFECT, ConditionalTest, Dependence
from graphreg.stats.independence.variables import Variable
