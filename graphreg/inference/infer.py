"""Finding which of some candidate graphs each user holds."""

from collections.abc import Callable, Mapping
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from graphreg.errors import DataError, GraphregError
from graphreg.formats import GraphSource, load_graphs
from graphreg.graph import CausalGraph, Dag, Role
from graphreg.independence import ConditionalTest, LoggedGraph, Variable, read_variable
from graphreg.independence.variables import Floats, Ints
from graphreg.inference.equivalence import Family, factorization, markov_equivalent, separating_intervention
from graphreg.inference.mixture import Candidates, posterior
from graphreg.inference.report import Indistinguishable, InferenceReport
from graphreg.tables import ReadOptions, Source, Table, bind, expected_columns, find_column, open_source, user_ids
from graphreg.tables.binding import declared_kinds
from graphreg.tables.categories import missing_error
from graphreg.tables.spelling import listed

MIN_PROBABILITY = 0.9
MIN_ROWS = 5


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

    Users who hold one graph are taken to share its mechanisms, so all of their rows go into estimating those. The
    probabilities assume that one of the candidates is right; `check` tests that.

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
    logged = {
        name: _in_shared_names(graph, {names[name]: names[first] for names in nodes.values()}, constant)
        for name, graph in candidates.items()
    }
    order = sorted(
        roles.keys() - constant, key=lambda n: (roles[n] is not Role.ENVIRONMENT, roles[n] is not Role.LABEL, n)
    )
    groups: dict[frozenset[Family], list[str]] = {}
    for name, graph in logged.items():
        groups.setdefault(factorization(graph, order), []).append(name)

    chances, counted = _group_chances(groups, logged, variables, users, seed, progress or (lambda *_: None))
    if left_out := len(rows) - counted.sum():
        notes.append(f"{left_out:,} rows were left out for a missing cell.")
    group_of = {name: (index, len(names)) for index, names in enumerate(groups.values()) for name in names}
    probabilities = np.stack([chances[:, group_of[name][0]] / group_of[name][1] for name in candidates], axis=1)
    sure = (probabilities.max(axis=1) >= min_probability) & (counted >= min_rows)
    named = np.where(sure, np.array(list(candidates), dtype=object)[probabilities.argmax(axis=1)], "")
    common = frozenset.intersection(*groups)
    for families, (name, *_) in groups.items():
        if unlike := _unlike_users(families - common, variables, users, np.flatnonzero(named == name), seed):
            notes.append(
                f"The users given {name} differ among themselves in {', '.join(unlike)}. Such differences act as a "
                "hidden common cause and can pass for an edge, so trust these graphs less."
            )
    return InferenceReport(
        graphs=tuple(candidates),
        assignments=dict(zip(ids, named.tolist(), strict=True)),
        probabilities=probabilities,
        rows=counted,
        min_probability=min_probability,
        min_rows=min_rows,
        indistinguishable=tuple(
            _indistinguishable({name: logged[name] for name in pair}, order)
            for names in groups.values()
            for pair in (combinations(names, 2) if len(names) <= 4 else ((names[0], other) for other in names[1:]))
        ),
        notes=tuple(notes),
    )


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


def _group_chances(
    groups: Mapping[frozenset[Family], list[str]],
    logged: Mapping[str, LoggedGraph],
    variables: Mapping[str, Variable],
    users: Ints,
    seed: int,
    progress: Callable[[str, int, int], None],
) -> tuple[Floats, Ints]:
    """Return each user's probability of each group of candidates, and the number of their rows that counted."""
    # A conditional that all candidates share says nothing of the graph, however much users differ in it.
    common = frozenset.intersection(*groups)
    families = [own - common for own in groups]
    needed = {name for own in families for node, given in own for name in (node, *given)}
    rows = np.flatnonzero(np.all([np.ones(len(users), bool), *(variables[name].complete for name in needed)], axis=0))
    counted = np.bincount(users[rows], minlength=users.max() + 1)
    chances = np.full((len(counted), len(groups)), 1 / len(groups))
    if len(groups) > 1 and len(rows):
        graphs = [logged[names[0]] for names in groups.values()]
        entails = np.array([[a.entails(b) for b in graphs] for a in graphs])
        present, members = np.unique(users[rows], return_inverse=True)
        taken = {name: variables[name].take(rows) for name in needed}
        found = posterior(Candidates(families, entails & ~entails.T), taken, members, seed=seed, progress=progress)
        chances[:] = found.mean(axis=0)
        chances[present] = found
    return chances, counted


def _unlike_users(
    families: frozenset[Family], variables: Mapping[str, Variable], users: Ints, holders: Ints, seed: int
) -> list[str]:
    """Return the nodes whose mechanism is not the same for all the `holders` of one graph, judging by some of them."""
    rng = np.random.default_rng(seed)
    rows = rng.permutation(np.flatnonzero(np.isin(users, rng.permutation(holders)[:40])))[:4000]
    ids = np.unique(users[rows], return_inverse=True)[1]
    who = Variable(np.empty((len(rows), 0)), ids[:, None], np.ones(len(rows), dtype=bool))
    unlike = []
    for node, given in sorted(families):
        test = ConditionalTest(Variable.join([variables[other].take(rows) for other in given], len(rows)))
        found = test.run(variables[node].take(rows), who)
        if found and found.p_value < 1e-4 and found.effect > 0.2:
            unlike.append(node)
    return unlike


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
