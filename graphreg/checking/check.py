"""Holding a graph to the independences that it implies."""

from collections.abc import Callable
from dataclasses import replace
from itertools import islice
from typing import Any

from graphreg.checking.edges import missing_edges, reversed_edges
from graphreg.checking.report import CheckReport, TestedClaim
from graphreg.errors import GraphregError
from graphreg.files import StrPath
from graphreg.formats import load_graph
from graphreg.graph import CausalGraph
from graphreg.independence import MIN_EFFECT, Dependence, Independence, LoggedGraph, Sample
from graphreg.tables import ReadOptions, bind, expected_columns, open_source

MAX_ROWS = 20_000
#: With more claims than this, a node is tested against single others only where it fails against all together.
_MAX_EAGER_CLAIMS = 100
_MAX_REVERSALS = 3


def check(
    graph: CausalGraph | StrPath,
    table: Any,
    *,
    level: float = 0.05,
    min_effect: float = MIN_EFFECT,
    max_rows: int = MAX_ROWS,
    seed: int = 0,
    options: ReadOptions | None = None,
    progress: Callable[[str, int, int], None] | None = None,
) -> CheckReport:
    """Test the independences that a graph implies among a table's columns.

    Parameters
    ----------
    graph : CausalGraph or path
        It needs no environment or label. Its unseen nodes are tested where the table holds them.
    table : DataFrame, mapping of arrays, or path
        Its rows are taken to be independent draws.
    level : float
        The chance of refuting a true graph, over all tests together.
    min_effect : float
        A dependence with a smaller effect size refutes nothing, however significant it is.
    max_rows : int
        A larger table is sampled.
    seed : int
        Chooses that sample.
    options : ReadOptions, optional
    progress : callable, optional
        Called with a task's name, the steps done, and their total.
    """
    if not (0 < level < 1 and min_effect >= 0 and max_rows >= 1):
        raise GraphregError("level must lie between 0 and 1, min_effect be at least 0, and max_rows at least 1.")
    graph = graph if isinstance(graph, CausalGraph) else load_graph(graph)
    source = open_source(table, expected=expected_columns(graph), options=options)
    bound = bind(graph, source, [node.name for node in graph.nodes if node.role.logged])
    columns = {node: names for node, names in bound.items() if names}
    rows = source.sample(max_rows, seed, [name for names in columns.values() for name in names])
    sample, logged = Sample(graph, rows, columns, min_effect), columns.keys()

    tests = _test(LoggedGraph.of(graph, logged), sample, level, min_effect, progress)
    violated = [test.claim for test in tests if test.violated]
    reversals: tuple[str, ...] = ()
    if violated:
        effects = {test.claim: test.dependence.effect for test in tests if test.dependence}
        edges = missing_edges(graph, logged, effects, violated)
        tests = [replace(test, missing_edge=edges.get(test.claim)) for test in tests]
        reversals = tuple(  # a suggestion must clear a higher bar than the user's own graph
            edge
            for edge, turned in islice(reversed_edges(graph, logged, violated), _MAX_REVERSALS)
            if not any(test.violated for test in _test(turned, sample, level, min_effect / 2, None))
        )
    return CheckReport(graph.name, source.name, source.rows, len(rows), level, min_effect, tuple(tests), reversals)


def _test(
    graph: LoggedGraph,
    sample: Sample,
    level: float,
    min_effect: float,
    progress: Callable[[str, int, int], None] | None,
) -> list[TestedClaim]:
    """Test each claim whole, which sees an interaction, and against each single node, which says where it fails."""
    claims = graph.local_claims()
    total = sum(len(claim.others) + (len(claim.others) > 1) for claim in claims)
    found: dict[Independence, Dependence | None] = {}
    for done, claim in enumerate(claims):
        if progress:
            progress("testing independences", done, len(claims))
        found[claim] = whole = sample.test(claim)
        if total <= _MAX_EAGER_CLAIMS or whole is None or whole.p_value <= level:
            for other in claim.others:
                single = replace(claim, others=(other,))
                found[single] = sample.test(single)
    p_values = {claim: dependence.p_value for claim, dependence in found.items() if dependence}
    adjusted = _holm(p_values, total - (len(found) - len(p_values)))
    tests = []
    for claim, dependence in found.items():
        outcome = "untested" if dependence is None else "not violated"
        if dependence and adjusted[claim] <= level:
            outcome = "violated" if dependence.effect >= min_effect else "trifle"
        tests.append(TestedClaim(claim, dependence, adjusted.get(claim), outcome))
    return tests


def _holm(p_values: dict[Independence, float], family: int) -> dict[Independence, float]:
    """Adjust p-values for a family of tests, of which those that were not run count as 1."""
    adjusted, highest = {}, 0.0
    for rank, claim in enumerate(sorted(p_values, key=p_values.__getitem__)):
        adjusted[claim] = highest = max(highest, min(1.0, (family - rank) * p_values[claim]))
    return adjusted
