"""Finding which of some candidate graphs each user holds."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from graphreg import errors
from graphreg.analysis.inference.confirmation import Confirmation, confirm
from graphreg.analysis.inference.equivalence import (
    Family,
    covering,
    factorization,
    markov_equivalent,
    nesting,
    separating_intervention,
)
from graphreg.analysis.inference.habits import habitual_nodes, personal_nodes
from graphreg.analysis.inference.mixture import Candidates, Posterior, posterior
from graphreg.analysis.inference.report import Indistinguishable, InferenceReport
from graphreg.data.tables import ReadOptions, Source, Table, bind, expected_columns, find_column, open_source, user_ids
from graphreg.data.tables.binding import declared_kinds
from graphreg.data.tables.categories import missing_error
from graphreg.data.tables.spelling import listed
from graphreg.data.variables import read_variable
from graphreg.errors import DataError, GraphregError
from graphreg.graph import CausalGraph, Dag, Role
from graphreg.graph.formats import GraphSource, load_graphs
from graphreg.objective.implications import LoggedGraph
from graphreg.stats import Ints
from graphreg.stats.independence import Variable
from graphreg.torch_state import isolated

MIN_PROBABILITY = 0.9
MIN_ROWS = 5
_ENOUGH_ROWS = 2_000  # with fewer, that no difference between users shows does not outweigh their own rows


@isolated()
def infer_graphs(
    graphs: GraphSource,
    table: Any,
    *,
    by: str,
    min_probability: float = MIN_PROBABILITY,
    min_rows: int = MIN_ROWS,
    seed: int = 0,
    options: ReadOptions | None = None,
    progress: Callable[[str, int, int], None] | None = None,
) -> InferenceReport:
    """Estimate each user's probability of holding each candidate graph.

    Users who hold one graph are taken to share its mechanisms, so all of their rows go into estimating those. Where
    they turn out to have habits of their own, only what varies within a user counts. Held-out rows then say
    whether the users differ at all. A user gets a graph only if the rows of those like them refute its rivals alone.

    Parameters
    ----------
    graphs : mapping, folder or list
        Two or more candidates. They are compared on the nodes for which they all name the same columns.
    table : DataFrame, mapping of arrays, or path
    by : str
        The column of users' ids.
    min_probability : float
        A user gets a graph only if it is this probable. It must exceed one half.
    min_rows : int
        A user with fewer rows gets no graph, since their probabilities mostly repeat the population's.
    seed : int
    options : ReadOptions, optional
    progress : callable, optional
        Called with a task's name, the steps done, and their total.
    """
    if not 0.5 < min_probability <= 1:
        raise GraphregError(f"min_probability must be above 0.5 and at most 1, not {min_probability}.")
    candidates = load_graphs(graphs)
    if len(candidates) < 2:
        raise GraphregError(
            f"there is only one candidate graph, {listed(candidates)}. Give a folder of two or more, "
            "or test this one with `graphreg check`."
        )
    source = open_source(table, expected=[by, *expected_columns(candidates)], options=options)
    by = find_column(source, by, "the users' ids")
    nodes, notes = _shared_nodes(candidates, source)
    rows = source.take(np.arange(source.rows), list(dict.fromkeys([by, *(name for key in nodes for name in key)])))
    users, ids = _users(rows, by)
    rows = rows.with_kinds(declared_kinds(candidates.values(), source))

    first = next(iter(candidates))
    roles = {names[first]: candidates[first].role(names[first]) for names in nodes.values()}
    variables = {names[first]: read_variable(rows, key, roles[names[first]]) for key, names in nodes.items()}
    constant = {node for node, variable in variables.items() if variable.constant}
    if constant:
        notes.append(
            f"{', '.join(sorted(constant))} has one value in every row, so nothing that rests on it can be seen."
        )
    order = sorted(roles, key=lambda n: (roles[n] is not Role.ENVIRONMENT, roles[n] is not Role.LABEL, n))

    def estimate(fixed: set[str], habits: bool) -> _Estimate:
        logged = {
            name: _in_shared_names(graph, {names[name]: names[first] for names in nodes.values()}, fixed)
            for name, graph in candidates.items()
        }
        varying = [node for node in order if node not in fixed]
        return _estimate(logged, varying, variables, users, habits, seed, progress or (lambda *_: None))

    found = estimate(constant, habits=False)
    if habitual := found.habitual(variables, users, seed):
        personal = personal_nodes(variables, users) - constant
        found = estimate(constant | personal, habits=True)
        notes.append(
            f"Users who hold one graph differ among themselves in {', '.join(sorted(habitual))}. Such habits can pass "
            "for an edge, so only what varies within a user's own rows counted."
            + (f" That leaves out {', '.join(sorted(personal))}." if personal else "")
        )
    groups, counted = found.groups, found.counted
    if left_out := len(rows) - counted.sum():
        notes.append(f"{left_out:,} rows were left out for a missing cell.")
    group_of = {name: (index, len(names)) for index, names in enumerate(groups.values()) for name in names}
    probabilities = np.stack(
        [found.posterior.chances[:, group_of[name][0]] / group_of[name][1] for name in candidates], axis=1
    )
    confirmed = found.confirmed(variables, users, bool(habitual))
    fitting = confirmed.fitting[:, [group_of[name][0] for name in candidates]]
    if not confirmed.differ and fitting.any() and counted.sum() >= _ENOUGH_ROWS:
        # The tests may only lack power, so the population's graph goes to no user whose own rows speak against it.
        agreeing = (probabilities * fitting).sum(1, keepdims=True) > 0.5
        probabilities = np.where(agreeing, fitting / fitting.sum(1, keepdims=True), probabilities)
    best = probabilities.argmax(axis=1)
    alone = fitting[np.arange(len(best)), best] & (fitting.sum(1) == 1)
    sure = alone & (probabilities.max(axis=1) >= min_probability) & (counted >= min_rows)
    named = np.where(sure, np.array(list(candidates), dtype=object)[best], "")
    notes[:0] = _findings(list(candidates), fitting, confirmed.differ) if len(groups) > 1 else ()
    # Where the rows leave a user's graph open, it may be any that they do not rule out.
    possible = (fitting | (probabilities > 1 - min_probability))[~sure].any(0)
    return InferenceReport(
        graphs=tuple(candidates),
        assignments=dict(zip(ids, named.tolist(), strict=True)),
        probabilities=probabilities,
        rows=counted,
        min_probability=min_probability,
        min_rows=min_rows,
        indistinguishable=tuple(
            _indistinguishable({name: found.logged[name] for name in pair}, found.order)
            for names in groups.values()
            for pair in (combinations(names, 2) if len(names) <= 4 else ((names[0], other) for other in names[1:]))
        ),
        notes=tuple(notes),
        differ=confirmed.differ,
        undecided=covering([graph for graph, may in zip(candidates.values(), possible, strict=True) if may]),
    )


def _findings(names: list[str], fitting: NDArray[np.bool_], differ: bool) -> Iterator[str]:
    """Say whether the users differ, and which of them the tests leave without a graph."""
    left = [name for name, fits in zip(names, fitting[0], strict=True) if fits]
    if not differ and left:
        whole = f"{' and '.join(left)} {'each fit' if left[1:] else 'fits'} them all"
        yield f"On held-out rows, these users show no difference in their graphs: {whole}, as far as the tests see."
        return
    if refuted := int((~fitting.any(1)).sum()):
        yield f"The rows of {errors.counted(refuted, 'user')} refute their nearest graph. Is a candidate missing?"
    if level := int((fitting.sum(1) > 1).sum()):
        yield f"For {errors.counted(level, 'user')}, the rows refute too few of the candidates to leave just one."


def _shared_nodes(
    graphs: Mapping[str, CausalGraph], source: Source
) -> tuple[dict[tuple[str, ...], dict[str, str]], list[str]]:
    """Map each set of columns that is a node in every graph to its name in each, and note the columns left out."""
    nodes: dict[tuple[str, ...], dict[str, str]] = {}
    for name, graph in graphs.items():
        for node, columns in bind(graph, source, [node.name for node in graph.nodes if node.role.logged]).items():
            if columns:
                nodes.setdefault(tuple(sorted(columns)), {})[name] = node
    shared = {columns: names for columns, names in nodes.items() if len(names) == len(graphs)}
    if len(shared) < 2:
        raise DataError("the candidates share fewer than two nodes. Give their nodes the same columns in every graph.")
    unused = sorted({column for columns in nodes.keys() - shared.keys() for column in columns})
    return shared, [
        f"The columns {listed(unused)} were not used: the candidates do not make the same nodes of them."
    ] * bool(unused)


def _users(table: Table, by: str) -> tuple[Ints, list[str]]:
    """Number the users in the order in which they first appear."""
    users, ids = user_ids(table, by)
    if "" in ids:
        raise missing_error(table, by, int((users == ids.index("")).argmax()), "user's id")
    users, first = pd.factorize(users)
    return users, [ids[index] for index in first]


def _in_shared_names(graph: CausalGraph, names: Mapping[str, str], constant: set[str]) -> LoggedGraph:
    """Rename the logged nodes as all candidates call them, and the others so that no name can clash."""
    own = LoggedGraph.of(graph, names)
    renamed = {node: names.get(node, f" hidden {node}") for node in own.dag.parents}
    dag = Dag(renamed.values(), ((renamed[a], renamed[b]) for a, b in own.dag.edges))
    fixed = frozenset(renamed[node] for node in own.fixed) | constant
    return LoggedGraph(dag, frozenset(names.values()) - constant, fixed)


@dataclass(frozen=True, eq=False)
class _Estimate:
    """The candidates grouped by their likelihood, each user's probability of each group, and the rows that counted."""

    logged: Mapping[str, LoggedGraph]
    order: list[str]
    groups: Mapping[frozenset[Family], list[str]]
    posterior: Posterior
    guessing: NDArray[np.bool_]
    counted: Ints

    def confirmed(self, variables: Mapping[str, Variable], users: Ints, habits: bool) -> Confirmation:
        """Test the groups that the mixture found."""
        graphs = [self.logged[names[0]] for names in self.groups.values()]
        return confirm(graphs, variables, users, self.posterior, ~self.guessing, habits)

    def habitual(self, variables: Mapping[str, Variable], users: Ints, seed: int) -> set[str]:
        """Return the nodes in which the users who lean to one graph differ among themselves."""
        common, leaning, nodes = frozenset.intersection(*self.groups), self.posterior.chances.argmax(axis=1), set()
        for index, families in enumerate(self.groups):
            nodes |= habitual_nodes(families - common, variables, users, np.flatnonzero(leaning == index), seed)
        return nodes


def _estimate(
    logged: Mapping[str, LoggedGraph],
    order: list[str],
    variables: Mapping[str, Variable],
    users: Ints,
    habits: bool,
    seed: int,
    progress: Callable[[str, int, int], None],
) -> _Estimate:
    groups: dict[frozenset[Family], list[str]] = {}
    for name, graph in logged.items():
        groups.setdefault(factorization(graph, order), []).append(name)
    # A conditional that all candidates share says nothing of the graph, however much users differ in it.
    common = frozenset.intersection(*groups)
    families = [own - common for own in groups]
    needed = {name for own in families for node, given in own for name in (node, *given)}
    rows = np.flatnonzero(np.all([np.ones(len(users), bool), *(variables[name].complete for name in needed)], axis=0))
    counted = np.bincount(users[rows], minlength=users.max() + 1)
    chances = np.full((len(counted), len(groups)), 1 / len(groups))
    everyone = Posterior(chances, np.zeros(len(counted), dtype=np.int64), chances.copy())
    guessing = np.random.default_rng(seed).random(len(users)) < 0.5
    if len(groups) > 1 and len(rows):
        candidates = Candidates(families, nesting([logged[names[0]] for names in groups.values()]), habits)
        present, members = np.unique(users[rows], return_inverse=True)
        taken = {name: variables[name].take(rows) for name in needed}
        found = posterior(candidates, taken, members, guessing[rows], seed=seed, progress=progress)
        chances[:] = found.chances.mean(axis=0)
        for whole, own in zip(everyone, found, strict=True):
            whole[present] = own
    return _Estimate(logged, order, groups, everyone, guessing, counted)


def _indistinguishable(pair: dict[str, LoggedGraph], order: list[str]) -> Indistinguishable:
    a, b = pair
    equivalent = markov_equivalent(pair[a], pair[b])
    why = (
        f"{a} and {b} are Markov equivalent: no table of these columns can tell them apart, so neither is assigned."
        if equivalent
        else f"{a} and {b} differ only through latents or selection, in a way that only `graphreg check` tests."
    )
    node, outlook = separating_intervention(pair, order) or (None, "Nor would setting one node at random. Keep one.")
    return Indistinguishable((a, b), equivalent, node, f"{why} {outlook}")
