"""What checking a graph against a table found."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from graphreg.analysis.checking.edges import MissingEdge, Narrowing
from graphreg.graph import CausalGraph
from graphreg.objective.implications import Independence
from graphreg.stats.independence import FEW_GROUPS, Dependence
from graphreg.training.assumptions import told_p_value

_SHOWN = 20


@dataclass(frozen=True)
class TestedClaim:
    """One implied independence, and what the data says of it.

    Attributes
    ----------
    claim : Independence
    dependence : Dependence or None
        None where the rows could not test it.
    adjusted_p_value : float or None
        Holm's adjustment over all the graph's claims.
    outcome : {"violated", "trifle", "not violated", "untested"}
        A trifle is a dependence that is significant but smaller than the least effect that matters.
    missing_edge : MissingEdge or None
    """

    claim: Independence
    dependence: Dependence | None
    adjusted_p_value: float | None
    outcome: str
    missing_edge: MissingEdge | None = None

    @property
    def violated(self) -> bool:
        return self.outcome == "violated"

    def to_dict(self) -> dict[str, Any]:
        found, edge = self.dependence, self.missing_edge
        return {
            "independence": str(self.claim),
            "node": self.claim.node,
            "others": list(self.claim.others),
            "given": list(self.claim.given),
            "outcome": self.outcome,
            "violated": self.violated,
            "effect": found.effect if found else None,
            "p_value": found.p_value if found else None,
            "adjusted_p_value": self.adjusted_p_value,
            "rows": found.rows if found else 0,
            "within_groups": found.within if found else 0,
            "missing_edge": edge.edge if edge else None,
            "changes_objective": edge.changes_objective if edge else None,
            "objective_change": edge.change if edge else None,
        }


@dataclass(frozen=True)
class CheckReport:
    """The result of `check`.

    Attributes
    ----------
    graph, table : str
        Their names. The table's is None if there was none.
    rows, rows_used : int
    level, min_effect : float
    tests : tuple of TestedClaim
        Of what every completion implies.
    narrowing : Narrowing
        The completions that are `refuted`, and the edges that this has `settled`.
    reversals : tuple of str
        Edges of the graph such that, with any one of them reversed, nothing is violated.
    groups : int or None
        How many the rows that were used fall into, if a column of groups was named.
    """

    graph: str
    table: str | None
    rows: int
    rows_used: int
    level: float
    min_effect: float
    tests: tuple[TestedClaim, ...]
    narrowing: Narrowing
    reversals: tuple[str, ...] = ()
    groups: int | None = None

    @property
    def violations(self) -> tuple[TestedClaim, ...]:
        return tuple(test for test in self.tests if test.violated)

    @property
    def narrowed(self) -> CausalGraph:
        """The graph without the options of its unsure edges that the table refutes."""
        return self.narrowing.after

    @property
    def refuted(self) -> bool:
        return bool(self.violations) or self.narrowing.hopeless

    @property
    def testable(self) -> bool:
        """Whether the graph implies anything that these rows could have refuted."""
        return any(test.dependence for test in self.tests) or bool(self.narrowing.refuted)

    @property
    def verdict(self) -> str:
        """``refuted``, ``not refuted`` or ``untestable``."""
        return "refuted" if self.refuted else "not refuted" if self.testable else "untestable"

    def to_dict(self) -> dict[str, Any]:
        """Return the report as plain JSON values."""
        return {
            "graph": self.graph,
            "verdict": self.verdict,
            "refuted": self.refuted,
            "testable": self.testable,
            "rows": self.rows,
            "rows_used": self.rows_used,
            "groups": self.groups,
            "level": self.level,
            "min_effect": self.min_effect,
            "tests": [test.to_dict() for test in self.tests],
            "reversals": list(self.reversals),
            **self.narrowing.to_dict(),
        }

    def __str__(self) -> str:
        doubts = list(self.narrowing.lines())
        if not self.tests and doubts:
            headline = f"{self.graph} is {self.verdict}: no independence holds in all its completions."
            return "\n".join([headline, *doubts])
        if not self.tests:
            return (
                f"{self.graph} implies nothing testable: no two of its logged nodes are independent, whatever else is "
                "given. No table can refute it, and none is evidence for it."
            )
        if self.table is None:
            claims = (str(test.claim) for test in self.tests)
            return "\n  ".join([f"{self.graph} implies, for a table to test:", *claims])
        paragraphs = [self._headline()], self._table(), self._mends(), doubts, list(self._notes())
        return "\n\n".join("\n".join(lines) for lines in paragraphs if lines)

    def _headline(self) -> str:
        rows = f"{self.rows:,} rows" if self.rows == self.rows_used else f"{self.rows_used:,} of {self.rows:,} rows"
        rows += f" in {self.groups:,} groups" if self.groups else ""
        run = sum(test.dependence is not None for test in self.tests)
        if not run:
            return f"{self.graph} is untestable on {self.table}: its {rows} can test nothing that the graph implies."
        if self.refuted and not self.violations:
            return f"{self.graph} is refuted by {self.table}: each of its completions fails a test ({rows})."
        return (
            f"{self.graph} is {self.verdict} by {self.table}: {len(self.violations)} of {run} tested independences "
            f"violated ({rows}, level {self.level:g} over all tests)."
        )

    def _table(self) -> list[str]:
        order = ("violated", "trifle", "not violated", "untested")
        tests = sorted(self.tests, key=lambda test: (order.index(test.outcome), _rank(test)))
        width = min(48, max(len(str(test.claim)) for test in tests[:_SHOWN]))
        lines = []
        for test in tests[:_SHOWN]:
            line = f"  {test.outcome:<12}  {test.claim!s:<{width}}"
            if test.dependence and test.adjusted_p_value is not None:
                line += f"  effect {test.dependence.effect:.2f}  {told_p_value(test.adjusted_p_value):<11}"
                if test.violated and test.dependence.varying:
                    line += f"  changes with {', '.join(test.claim.given)}"
                elif test.violated and test.dependence.curved:
                    line += "  in spread or shape"
            lines.append(line.rstrip())
        return lines + ([f"  and {len(tests) - _SHOWN} more, which --json lists"] if len(tests) > _SHOWN else [])

    def _mends(self) -> list[str]:
        explained: dict[MissingEdge, list[TestedClaim]] = {}
        for test in sorted(self.violations, key=_rank):
            if test.missing_edge:
                explained.setdefault(test.missing_edge, []).append(test)
        lines = []
        for edge, (first, *rest) in list(explained.items())[:_SHOWN]:
            others = f" and {len(rest)} more" if rest else ""
            lines.append(f"The missing edge {edge.edge} would explain {first.claim}{others}. {edge.change}".rstrip())
        return lines + [f"Or reverse {edge}: nothing is violated then." for edge in self.reversals]

    def _notes(self) -> Iterator[str]:
        outcomes = {test.outcome for test in self.tests}
        if "trifle" in outcomes and len(self.violations) < _SHOWN:
            yield f"A trifle is significant, with an effect below {self.min_effect:g}; it refutes nothing."
        if "untested" in outcomes:
            yield "Untested: too few complete rows, a node that does not vary, or a given block too wide to fit."
        yield from self._group_notes()
        if self.verdict == "not refuted":
            yield "This is no proof: other graphs imply the same, and a weak dependence needs many rows to show."

    def _group_notes(self) -> Iterator[str]:
        """Say which groups the tests rest on, and where a habit would pass for a dependence."""
        found = {test.claim: test.dependence for test in self.tests if test.dependence}
        if not self.groups:
            return
        repeating = max((one.within for one in found.values()), default=0)
        if 0 < repeating < self.groups / 2:
            yield f"Only {repeating:,} of the groups have several rows, and the tests within groups rest on those."
        if (repeating or self.groups) < FEW_GROUPS and not self.refuted:
            yield "So few groups can hardly refute anything. Make their column a node of the graph instead."
        violated = {test.claim for test in self.violations}
        across = [claim for claim, one in found.items() if not one.within]
        if across:
            first = min(across, key=lambda claim: claim not in violated)
            others = f" and {len(across) - 1} more" if across[1:] else ""
            yield (
                f"Habits could not be told apart from a dependence in {first}{others}: too few groups have several "
                "rows, or a node hardly varies within them, so rows were compared across groups."
            )


def _rank(test: TestedClaim) -> tuple[bool, float]:
    """Put pairs of nodes first, and then the larger effects."""
    return len(test.claim.others) > 1, -test.dependence.effect if test.dependence else 0.0
