"""What the page shows of a graph, as plain JSON values."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from graphreg.editor.document import Document
from graphreg.editor.layout import Places
from graphreg.errors import GraphregError
from graphreg.graph import CausalGraph, GraphPath, Role
from graphreg.graph.formats.draft import FLAG_KEYS
from graphreg.objective import Objective, derive, partition_graphs
from graphreg.objective.derivation import missing_roles
from graphreg.objective.objective import by_action, headline, notes, refutation
from graphreg.render.drawing.captions import summary

Json = dict[str, Any]
_MOST_SKETCHES = 60  # of users' graphs; the rest are listed by name


def objective_of(graph: CausalGraph) -> Objective | str:
    """Return a graph's objective, or why it has none. Moving a node derives nothing anew."""
    return _derived(graph, graph.name)


@lru_cache(maxsize=256)
def _derived(graph: CausalGraph, name: str) -> Objective | str:
    if missing := missing_roles(graph):
        lacking = ("a label" if role is Role.LABEL else "an environment" for role in missing)
        return f"To have an objective, the graph needs {' and '.join(lacking)}."
    try:
        return derive(graph)
    except GraphregError as error:
        return str(error)


def sketch(graph: CausalGraph, places: Places) -> Json:
    """Return the nodes, each with its place and its fate, and the edges."""
    objective = objective_of(graph)
    fates = {} if isinstance(objective, str) else {reason.node: reason.action for reason in objective.reasons}
    keys = ("name", "role", "columns", "probability", *FLAG_KEYS)
    nodes = [
        {key: getattr(node, key) for key in keys} | {"at": places[node.name], "fate": fates.get(node.name)}
        for node in graph.nodes
    ]
    return {"nodes": nodes, "edges": graph.all_edges}


def state(document: Document) -> Json:
    """Return all that must follow an edit at once."""
    now, objective = document.now, objective_of(document.now.graph)
    return sketch(now.graph, document.places) | {
        "file": document.path.name,
        "exists": document.path.is_file(),
        "revision": document.revision,
        "text": now.text,
        "error": now.error and {"line": now.error.line, "cause": now.error.cause},
        "unsaved": document.unsaved,
        "canUndo": document.at > 0,
        "canRedo": document.at < len(document.history) - 1,
        "notice": document.notice,
        "lack": objective if isinstance(objective, str) else "",
        "objective": None if isinstance(objective, str) else _objective(objective),
    }


def _objective(objective: Objective) -> Json:
    reasons = [
        {"node": reason.node, "fate": reason.action, "text": reason.text, "path": _path(reason.path)}
        for reason in by_action(objective)
    ]
    return {
        "status": objective.status,
        "summary": summary(objective),
        "formula": objective.formula() if objective.trainable else "",
        "refusal": "" if objective.trainable else headline(objective),
        "reasons": reasons,
        "rejected": [{"text": refutation(each, objective), "path": _path(each.path)} for each in objective.rejected],
    }


def advice(graph: CausalGraph) -> Json:
    """Return what takes longer to work out. The page picks a mend or an answer by its `choice` among `choices`."""
    if isinstance(objective := objective_of(graph), str):
        return {"mends": [], "questions": [], "notes": [], "torch": "", "latex": ""}
    numbers = iter(range(len(choices(objective))))
    return {
        "mends": [{"text": mend.change, "choice": next(numbers)} for mend in objective.mends],
        "questions": [
            {
                "text": question.text,
                "meanwhile": question.meanwhile,
                "path": {"text": "", "nodes": question.nodes, "links": [[question.nodes[0], "", question.nodes[1]]]},
                "answers": [{"edge": a.edge, "text": a.change, "choice": next(numbers)} for a in question.answers],
            }
            for question in objective.questions
        ],
        "notes": [*notes(objective), *(warning.partition(": ")[2] for warning in objective.warnings)],
        "torch": objective.torch_code() if objective.trainable else "",
        "latex": objective.latex() if objective.trainable else "",
    }


def choices(objective: Objective) -> list[CausalGraph]:
    """Return the graphs that an objective offers: its mends, then the answers to its questions."""
    answers = (answer.graph for question in objective.questions for answer in question.answers)
    return [*(mend.graph for mend in objective.mends), *answers]


def population(documents: Mapping[str, Document]) -> list[Json]:
    """Group the users' graphs into partitions. Those without an objective come last."""
    graphs = {key: document.now.graph for key, document in documents.items()}
    derived = {key: graph for key, graph in graphs.items() if not isinstance(objective_of(graph), str)}
    groups = [(summary(part.objectives[0]), part.graphs) for part in partition_graphs(derived)] if derived else []
    groups += [("no objective yet", rest)] if (rest := tuple(key for key in graphs if key not in derived)) else []
    drawn = set(list(documents)[:_MOST_SKETCHES])

    def member(key: str) -> Json:
        shown = sketch(graphs[key], documents[key].places) if key in drawn else {"nodes": [], "edges": []}
        return shown | {"key": key, "name": documents[key].path.name, "unsaved": documents[key].unsaved}

    return [{"summary": words, "members": list(map(member, keys))} for words, keys in groups]


def _path(path: GraphPath) -> Json:
    return {"text": str(path) if path.arrows else "", "nodes": path.nodes, "links": [x[:3] for x in path.links]}
