"""Holding a graph to the independences that it implies."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from itertools import chain, islice
from typing import Any

import numpy as np

from graphreg.analysis.checking.edges import Narrowing, missing_edges, narrowed, reversed_edges
from graphreg.analysis.checking.report import CheckReport, TestedClaim
from graphreg.data.claims import ClaimTester, read_nodes
from graphreg.data.identity import logged_ids, table_copies
from graphreg.data.schema import infer_schema
from graphreg.data.tables import ReadOptions, Source, Table, bind, expected_columns, find_column, open_source
from graphreg.data.tables.routing import group_codes
from graphreg.errors import GraphregError
from graphreg.files import StrPath
from graphreg.graph import CausalGraph
from graphreg.graph.formats import load_graph
from graphreg.objective.implications import Independence, LoggedGraph
from graphreg.stats import Ints
from graphreg.stats.independence import MIN_EFFECT
from graphreg.stats.independence.variables import crossed, draw_groups
from graphreg.torch_state import isolated
from graphreg.tuning import RECURRING

MAX_ROWS = 20_000
#: With more claims than this, a node is tested against single others only where it fails against all together.
_MAX_EAGER_CLAIMS = 100
_MAX_REVERSALS = 3


@isolated()
def check(
    graph: CausalGraph | StrPath,
    table: Any = None,
    *,
    groups: str | None = None,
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
        It needs no environment or label. Its unseen nodes are tested where the table holds them. If edges are
        unsure, each completion is tested too, and the report has the graph that they are `narrowed` to.
    table : DataFrame, mapping of arrays, or path, optional
        Without one, the report only lists the independences.
    groups : str, optional
        The column of users' ids, where a user has many rows. A user's own habits are then no dependence. By default
        it is a column that is named as ids are, and is no node, if the table has one. Copies of a row count once.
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
    if not isinstance(groups, str | None):
        raise GraphregError('groups names a column. Put the ids in the table, and pass its name, as groups="user".')
    graph = graph if isinstance(graph, CausalGraph) else load_graph(graph)
    if table is None:
        claims = LoggedGraph.of(graph, (node.name for node in graph.nodes if node.role.logged)).local_claims()
        listed = tuple(TestedClaim(claim, None, None, "untested") for claim in claims)
        return CheckReport(graph.name, None, 0, 0, level, min_effect, listed, Narrowing(graph, graph))
    source = open_source(table, expected=[*filter(None, [groups]), *expected_columns(graph)], options=options)
    bound = bind(graph, source, [node.name for node in graph.nodes if node.role.logged])
    columns = {node: names for node, names in bound.items() if names}
    rows, group = _draw(source, list(chain(*columns.values())), graph.kinds, groups, max_rows, seed)
    tester, logged = ClaimTester(read_nodes(graph, rows, columns), min_effect, group), columns.keys()

    tests = _test(LoggedGraph.of(graph, logged), tester, level, min_effect, progress)
    violated = [test.claim for test in tests if test.violated]
    reversals: tuple[str, ...] = ()
    if violated:
        effects = {test.claim: test.dependence.effect for test in tests if test.dependence}
        edges = missing_edges(graph, logged, effects, violated)
        tests = [replace(test, missing_edge=edges.get(test.claim)) for test in tests]
        reversals = tuple(  # a suggestion must clear a higher bar than the user's own graph
            edge
            for edge, turned in islice(reversed_edges(graph, logged, violated), _MAX_REVERSALS)
            if not refutes(tester, turned, level, min_effect / 2)
        )
    narrowing = narrowed(graph, logged, lambda each: refutes(tester, each, level, min_effect))
    sizes = source.rows, len(rows)
    count = None if group is None else int(group.max(initial=-1)) + 1
    return CheckReport(graph.name, source.name, *sizes, level, min_effect, tuple(tests), narrowing, reversals, count)


def refutes(tester: ClaimTester, graph: LoggedGraph, level: float, min_effect: float = MIN_EFFECT) -> bool:
    """Tell whether some rows violate an independence of a graph."""
    return any(test.violated for test in _test(graph, tester, level, min_effect, None))


def _draw(
    source: Source, columns: list[str], kinds: Mapping[str, str], groups: str | None, limit: int, seed: int
) -> tuple[Table, Ints | None]:
    """Return the rows to test on, without copies, and the group of each. A group's rows are drawn together."""
    group = None
    if groups is None:
        rows = source.sample(limit, seed, columns)
        ids = logged_ids(source, rows.positions, without=columns)
        recurring = [name for name, codes in ids.items() if codes.bound < (1 - RECURRING) * len(rows)]
        groups = min(recurring, key=lambda name: ids[name].bound, default=None)
    if groups is not None:
        column = find_column(source, groups, "its rows belong together")
        codes = crossed(group_codes(source.take(np.arange(source.rows), [column]), column))
        drawn = draw_groups(codes, limit, np.random.default_rng(seed))
        rows, group = source.take(drawn, columns), codes[drawn]
    if not columns or not len(rows):
        return rows, group
    copy = table_copies(rows, infer_schema(rows.with_kinds(kinds), columns))
    firsts = np.sort(np.unique(copy.values, return_index=True)[1])
    return rows.take(firsts), None if group is None else crossed(group[firsts])


def _test(
    graph: LoggedGraph,
    tester: ClaimTester,
    level: float,
    min_effect: float,
    progress: Callable[[str, int, int], None] | None,
) -> list[TestedClaim]:
    """Test each claim whole, which sees an interaction, and against each single node, which says where it fails."""
    claims = graph.local_claims()
    total = sum(len(claim.others) + (len(claim.others) > 1) for claim in claims)
    tried: list[Independence] = []
    for done, claim in enumerate(claims):
        if progress:
            progress("testing independences", done, len(claims))
        whole = tester.test(claim)
        tried.append(claim)
        if total <= _MAX_EAGER_CLAIMS or whole is None or whole.p_value <= level:
            for other in claim.others:
                tried.append(single := replace(claim, others=(other,)))
                tester.test(single)  # now, while the regression on the given is at hand
    judged, tests = tester.judge(tried, total, level), []
    for claim in dict.fromkeys(tried):
        dependence, adjusted = judged.get(claim, (None, None))
        outcome = "untested" if dependence is None else "not violated"
        if dependence and adjusted is not None and adjusted <= level:
            outcome = "violated" if dependence.effect >= min_effect else "trifle"
        tests.append(TestedClaim(claim, dependence, adjusted, outcome))
    return tests
