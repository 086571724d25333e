"""Testing claims about a graph's nodes on the rows of a table."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from graphreg.data.tables import Table
from graphreg.data.variables import read_variable
from graphreg.graph import CausalGraph
from graphreg.objective.implications import Independence
from graphreg.stats import Ints
from graphreg.stats.independence.dependence import MIN_EFFECT, ConditionalTest, Dependence
from graphreg.stats.independence.variables import Variable


def read_nodes(graph: CausalGraph, table: Table, columns: Mapping[str, Sequence[str]]) -> dict[str, Variable]:
    """Read some nodes from their columns."""
    table = table.with_kinds(graph.kinds)
    return {node: read_variable(table, names, graph.role(node)) for node, names in columns.items()}


class ClaimTester:
    """A table's rows, read as a graph's nodes. Each claim is tested once, however often it is asked about.

    Parameters
    ----------
    variables : mapping
        Those of some nodes, in the same rows.
    min_effect : float
        The least effect that matters.
    groups
        As for `ConditionalTest`.
    """

    def __init__(
        self, variables: Mapping[str, Variable], min_effect: float = MIN_EFFECT, groups: Ints | None = None
    ) -> None:
        self.variables, self.rows = variables, max((len(each.complete) for each in variables.values()), default=0)
        self._min_effect, self._groups = min_effect, groups
        self._found: dict[Independence, Dependence | None] = {}
        self._confirmed: dict[Independence, Dependence | None] = {}
        self._last: tuple[tuple[str, ...], ConditionalTest] | None = None

    def test(self, claim: Independence) -> Dependence | None:
        """Take a first look at a claim, or return None where these rows cannot."""
        if claim not in self._found:
            self._found[claim] = self._given(claim).run(*self._sides(claim), min_effect=self._min_effect)
        return self._found[claim]

    def judge(
        self, claims: Iterable[Independence], family: int, level: float
    ) -> dict[Independence, tuple[Dependence, float]]:
        """Return the outcome of each claim that can be tested, and its p-value adjusted for a `family` of so many.

        What is significant at `level` must be so among neighbours too. Only these findings get a second chance to
        err, so the second p-values are adjusted for their number alone.
        """
        tried = {claim: self.test(claim) for claim in claims}
        first = {claim: found for claim, found in tried.items() if found}
        adjusted = _holm(first, family - (len(tried) - len(first)))
        doubted = [claim for claim in first if adjusted[claim] <= level]
        for claim in doubted:
            if claim not in self._confirmed:
                self._confirmed[claim] = self._given(claim).confirm(*self._sides(claim), first[claim])
        second = {claim: found for claim in doubted if (found := self._confirmed[claim])}
        judged = {claim: (found, adjusted[claim]) for claim, found in first.items() if adjusted[claim] > level}
        for claim, again in _holm(second, len(second)).items():
            p_value = max(first[claim].p_value, second[claim].p_value)
            judged[claim] = replace(second[claim], p_value=p_value), max(adjusted[claim], again)
        return judged

    def _given(self, claim: Independence) -> ConditionalTest:
        if self._last is None or self._last[0] != claim.given:
            self._last = claim.given, ConditionalTest(self._block(claim.given), self._groups)
        return self._last[1]

    def _sides(self, claim: Independence) -> tuple[Variable, Variable]:
        return self.variables[claim.node], self._block(claim.others)

    def _block(self, nodes: Sequence[str]) -> Variable:
        return Variable.join([self.variables[node] for node in nodes], self.rows)


def _holm(found: Mapping[Independence, Dependence], family: int) -> dict[Independence, float]:
    """Adjust p-values for a family of tests, of which those that were not run count as 1."""
    adjusted, highest = {}, 0.0
    for rank, claim in enumerate(sorted(found, key=lambda claim: found[claim].p_value)):
        adjusted[claim] = highest = max(highest, min(1.0, (family - rank) * found[claim].p_value))
    return adjusted
