"""Finding which of some candidate graphs each user holds."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from graphreg.analysis.inference.confirmation import confirm, habitual_nodes, personal_nodes
from graphreg.analysis.inference.equivalence import Candidates, covering
from graphreg.analysis.inference.mixture import Posterior, posterior
from graphreg.analysis.inference.report import InferenceReport
from graphreg.data.tables import ReadOptions, Source, Table, bind, expected_columns, find_column, open_source, user_ids
from graphreg.data.tables.binding import declared_kinds
from graphreg.data.tables.categories import missing_error
from graphreg.data.tables.spelling import listed
from graphreg.data.variables import read_variable
from graphreg.errors import DataError, GraphregError, counted
from graphreg.graph import CausalGraph, Dag, Role
from graphreg.graph.formats import GraphSource, load_graphs
from graphreg.objective.implications import LoggedGraph
from graphreg.stats import Ints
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
        idle = ", ".join(sorted(constant))
        notes.append(f"{idle} has one value in every row, so nothing that rests on it can be seen.")
    order = sorted(roles, key=lambda n: (roles[n] is not Role.ENVIRONMENT, roles[n] is not Role.LABEL, n))

    def estimate(fixed: set[str], habits: bool) -> tuple[Candidates, Posterior]:
        logged = {
            name: _in_shared_names(graph, {names[name]: names[first] for names in nodes.values()}, fixed)
            for name, graph in candidates.items()
        }
        models = Candidates(logged, [node for node in order if node not in fixed])
        return models, posterior(models, variables, users, habits, seed, progress or (lambda *_: None))

    models, found = estimate(constant, habits=False)
    if habitual := habitual_nodes(models, variables, users, found, seed):
        personal = personal_nodes(variables, users) - constant
        models, found = estimate(constant | personal, habits=True)
        notes.append(
            f"Users who hold one graph differ among themselves in {', '.join(sorted(habitual))}. Such habits can pass "
            "for an edge, so only what varies within a user's own rows counted."
            + (f" That leaves out {', '.join(sorted(personal))}." if personal else "")
        )
    if left_out := len(rows) - found.counted.sum():
        notes.append(f"{left_out:,} rows were left out for a missing cell.")
    fitting, differ = confirm(models, variables, users, found, bool(habitual))

    # The candidates of one model share its chances.
    model_of = [next(at for at, names in enumerate(models.names) if name in names) for name in candidates]
    probabilities, fitting = (found.chances / np.bincount(model_of))[:, model_of], fitting[:, model_of]
    if not differ and fitting.any() and found.counted.sum() >= _ENOUGH_ROWS:
        # The tests may only lack power, so the population's graph goes to no user whose own rows speak against it.
        agreeing = (probabilities * fitting).sum(1, keepdims=True) > 0.5
        probabilities = np.where(agreeing, fitting / fitting.sum(1, keepdims=True), probabilities)
    best = probabilities.argmax(axis=1)
    alone = fitting[np.arange(len(best)), best] & (fitting.sum(1) == 1)
    sure = alone & (probabilities.max(axis=1) >= min_probability) & (found.counted >= min_rows)
    named = np.where(sure, np.array(list(candidates), dtype=object)[best], "")
    notes[:0] = _findings(list(candidates), fitting, differ) if len(models.names) > 1 else ()
    # Where the rows leave a user's graph open, it may be any that they do not rule out.
    possible = (fitting | (probabilities > 1 - min_probability))[~sure].any(0)
    return InferenceReport(
        graphs=tuple(candidates),
        assignments=dict(zip(ids, named.tolist(), strict=True)),
        probabilities=probabilities,
        rows=found.counted,
        min_probability=min_probability,
        min_rows=min_rows,
        indistinguishable=tuple(models.indistinguishable()),
        notes=tuple(notes),
        differ=differ,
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
        yield f"The rows of {counted(refuted, 'user')} refute their nearest graph. Is a candidate missing?"
    if level := int((fitting.sum(1) > 1).sum()):
        yield f"For {counted(level, 'user')}, the rows refute too few of the candidates to leave just one."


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
    note = f"The columns {listed(unused)} were not used: the candidates do not make the same nodes of them."
    return shared, [note] if unused else []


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
