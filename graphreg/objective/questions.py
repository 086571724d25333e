"""How two objectives differ, and the question that an unsure edge puts to a user."""

from collections.abc import Hashable, Mapping

from graphreg.graph import Unsure
from graphreg.objective.findings import Findings
from graphreg.objective.parts import Answer, Question

_MOST_TOLD = 4  # features


def training_of(objective: Findings | None) -> Hashable:
    """Return a value that is equal where two objectives of the same nodes ask for the same training."""
    if objective is None:
        return None
    constraints = tuple((each.features, each.given, each.environment) for each in objective.constraints)
    return objective.status, objective.keep, objective.penalize, constraints, objective.drifts, objective.cuts


def difference(before: Findings, after: Findings, contrast: bool = True) -> str:
    """Say what becomes of each node that two objectives treat differently, and with `contrast` what did before."""
    if not after.trainable and after.status != before.status:
        return f"none could be trained ({after.status})"
    changes = [
        f"{name} would be {treatment(after, name)}" + f", not {treatment(before, name)}" * contrast
        for name in (*before.graph.features, *before.graph.nuisances)
        if treatment(before, name) != treatment(after, name)
    ]
    more = f"; and {len(changes) - _MOST_TOLD} more" * (len(changes) > _MOST_TOLD)
    return "; ".join(changes[:_MOST_TOLD]) + more


def treatment(objective: Findings, name: str) -> str:
    """Say in a few words what an objective does with a feature or a nuisance."""
    penalties = [
        (f"against {each.environment} " if each.one_of_several else "")
        + (f"given {', '.join(each.given)}" if each.given else "marginally")
        for each in objective.constraints
        if name in each.features
    ]
    if name in objective.culprits:
        return "without a valid weight" if name in objective.uncut else "without a valid penalty"
    if cut := next((each for each in objective.cuts if each.node == name), None):
        return f"cut by the weight {cut}"
    return f"penalized {' and '.join(penalties)}" if penalties else "kept" if name in objective.keep else "dropped"


def asked(edge: Unsure, now: Findings, outcomes: Mapping[str, Findings]) -> Question:
    """Put an edge as a question, with what each of its options would make of the objective."""
    graph = now.graph

    def clause(option: str) -> str:
        cause, effect = (edge.b, edge.a) if option == "<-" else (edge.a, edge.b)
        if option not in ("->", "<-"):
            return f"do {cause} and {effect} have a hidden common cause" if option else "is there no such tie"
        if cause in graph.environments:
            return f"does {cause} move {effect}"
        if graph.label in (cause, effect):
            return f"do people choose by {cause}" if effect == graph.label else f"does their choice shape {effect}"
        return f"does {cause} affect {effect}"

    text = ", or ".join(map(clause, outcomes))
    answers = tuple(
        Answer(
            edge.spelled(option),
            difference(now, each, contrast=False) or "nothing would change yet",
            tuple(name for name in each.inputs if name not in now.inputs),
            tuple(name for name in now.inputs if name not in each.inputs),
            graph.settled({edge: option}),
        )
        for option, each in outcomes.items()
    )
    names = (*graph.features, *graph.nuisances)
    touched = [
        name for name in names if any(treatment(each, name) != treatment(now, name) for each in outcomes.values())
    ]
    meanwhile = "; ".join(f"{name} is {treatment(now, name)}" for name in touched[:_MOST_TOLD])
    return Question((edge.a, edge.b), str(edge), f"{text[0].upper()}{text[1:]}?", answers, meanwhile)
