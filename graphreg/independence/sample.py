"""Testing claims about a graph's nodes on the rows of a table."""

from collections.abc import Mapping, Sequence

from graphreg.graph import CausalGraph
from graphreg.independence.dependence import MIN_EFFECT, ConditionalTest, Dependence
from graphreg.independence.implications import Independence
from graphreg.independence.variables import Variable, read_variable
from graphreg.tables import Table


class Sample:
    """A table's rows, read as a graph's nodes. Each claim is tested once, however often it is asked about.

    Parameters
    ----------
    graph : CausalGraph
    table : Table
    columns : mapping
        The columns of each node to read.
    min_effect : float
        The least effect that matters.
    """

    def __init__(
        self, graph: CausalGraph, table: Table, columns: Mapping[str, Sequence[str]], min_effect: float = MIN_EFFECT
    ) -> None:
        self.rows, table = len(table), table.with_kinds(graph.kinds)
        self.variables = {node: read_variable(table, names, graph.role(node)) for node, names in columns.items()}
        self._min_effect = min_effect
        self._found: dict[Independence, Dependence | None] = {}
        self._last: tuple[tuple[str, ...], ConditionalTest] | None = None

    def test(self, claim: Independence) -> Dependence | None:
        """Test a claim, or return None where these rows cannot."""
        if claim not in self._found:
            if self._last is None or self._last[0] != claim.given:
                self._last = claim.given, ConditionalTest(self._block(claim.given))
            node, others = self.variables[claim.node], self._block(claim.others)
            self._found[claim] = self._last[1].run(node, others, min_effect=self._min_effect)
        return self._found[claim]

    def _block(self, nodes: Sequence[str]) -> Variable:
        return Variable.join([self.variables[node] for node in nodes], self.rows)
