"""The testable independences on which an objective rests."""

from contextlib import suppress
from itertools import product

import numpy as np

from graphreg.data.claims import ClaimTester, read_nodes
from graphreg.data.tables import Table, bind, open_source
from graphreg.errors import DataError
from graphreg.objective import Objective
from graphreg.objective.implications import Independence, LoggedGraph
from graphreg.stats import Ints
from graphreg.stats.independence import Variable
from graphreg.stats.independence.dependence import MIN_EFFECT, MIN_ROWS, Dependence
from graphreg.stats.independence.variables import crossed, draw_groups
from graphreg.tuning import LEVEL

_MAX_ROWS = 4_000
_MAX_CELLS = 300_000
_MAX_SINGLE_FEATURES = 4


def refuted_assumptions(objective: Objective, table: Table, *, groups: Ints | None = None, seed: int = 0) -> list[str]:
    """Describe each independence that the objective rests on and that the table refutes by more than a trifle.

    This is `check`'s test on a few thousand rows, with their `groups`, such as users or copies. Where there are too
    few to tell, the list is empty.
    """
    graph = objective.graph
    columns: dict[str, tuple[str, ...]] = {}
    for node in (*objective.environments, objective.label, *graph.features, *graph.nuisances):
        with suppress(DataError):  # the table need not hold what training does not read
            columns |= bind(graph, table, [node])
    claims = _assumptions(objective, LoggedGraph.of(graph, columns))
    if not claims or len(table) < MIN_ROWS:
        return []
    needed = {node: columns[node] for claim in claims for node in (claim.node, *claim.others, *claim.given)}
    table = table.select(column for names in needed.values() for column in names)
    limit = min(_MAX_ROWS, max(500, _MAX_CELLS // table.cells_per_row))
    if groups is None:
        table = open_source(table).sample(limit, seed)
    else:  # among rows that are drawn one by one, few users would repeat
        drawn = draw_groups(crossed(groups), limit, np.random.default_rng(seed))
        table, groups = open_source(table).take(drawn), groups[drawn]
    variables: dict[str, Variable] = {}
    for node, names in needed.items():
        with suppress(DataError):
            variables |= read_nodes(graph, table, {node: names})
    tester = ClaimTester(variables, groups=groups)
    readable = [claim for claim in claims if variables.keys() >= {claim.node, *claim.others, *claim.given}]
    suspects = [claim for claim in readable if (found := tester.test(claim)) and _matters(found, len(claims))]
    judged = tester.judge(suspects, len(claims), LEVEL)
    return [
        f"The data refutes {claim} (effect {found.effect:.2f}, {told_p_value(found.p_value)}), which "
        f"{graph.name} implies and its objective rests on: {claims[claim]}. Run `graphreg check` to see which "
        "edge may be missing."
        for claim, (found, adjusted) in judged.items()
        if adjusted <= LEVEL and found.effect >= MIN_EFFECT
    ]


def _matters(found: Dependence, claims: int) -> bool:
    return found.p_value * claims <= LEVEL and found.effect >= MIN_EFFECT


def told_p_value(p_value: float) -> str:
    """Write a p-value with no more precision than the tests have."""
    return "p < 1e-6" if p_value < 1e-6 else f"p = {p_value:.2g}"


def _assumptions(objective: Objective, graph: LoggedGraph) -> dict[Independence, str]:
    """Map each assumption that the logged nodes can test to what its failure would mean."""
    environments, label = objective.environments, objective.label
    if not graph.logged >= {*environments, label, *objective.inputs}:
        return {}
    claims = {}
    unshifted: dict[tuple[str, tuple[str, ...]], list[str]] = {}
    for feature, environment in product(objective.keep, environments):
        givens = ((label,), (), graph.separator(feature, environment))
        for given in givens:
            if given is not None and graph.implies(Independence(environment, (feature,), given)):
                unshifted.setdefault((environment, given), []).append(feature)
                break
    singly = len(objective.keep) <= _MAX_SINGLE_FEATURES
    simplest = sorted(unshifted.items(), key=lambda entry: len(entry[0][1]))[:_MAX_SINGLE_FEATURES]
    for (environment, given), features in simplest:
        for group in [(feature,) for feature in features] if singly else [tuple(features)]:
            consequence = f"the environment moves {', '.join(group)}, which is kept with no penalty"
            claims[Independence(environment, group, given)] = consequence
    if objective.stable and environments:
        consequence = "the same inputs lead to different labels in different environments"
        claims[Independence(label, environments, objective.inputs)] = consequence
    for cut in objective.cuts:
        others = (name for name in (label, *objective.inputs) if name != cut.node and name not in cut.blanket)
        if graph.logged >= {cut.node, *cut.blanket} and (
            apart := tuple(name for name in others if graph.implies(Independence(cut.node, (name,), cut.blanket)))
        ):
            claims[Independence(cut.node, apart, cut.blanket)] = f"the weights leave a tie of {cut.node} uncut"
    dropped = (Independence(label, (name,), objective.inputs) for name in objective.drop if name in graph.logged)
    if idle := tuple(claim.others[0] for claim in dropped if graph.implies(claim)):
        consequence = f"{', '.join(idle)} is dropped, yet tells of the label"
        claims[Independence(label, idle, objective.inputs)] = consequence
    return {claim: consequence for claim, consequence in claims.items() if graph.implies(claim)}
