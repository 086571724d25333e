"""An objective in words."""

from collections.abc import Iterator

from graphreg.objective.findings import Findings
from graphreg.objective.notation import TEXT
from graphreg.objective.parts import Reason, Rejection


def headline(objective: Findings) -> str:
    """Say in one sentence what the graph asks for, or why it gives nothing to train."""
    name, kind = objective.graph.name, objective.user_class
    opening = f"{name} is {kind}." if kind else f"{name}:"
    if objective.status == "no_signal":
        sure = "surely " * bool(objective.questions)
        cause = f"no feature {sure}keeps a lasting tie to {objective.label}"
        return f"{opening} There is nothing to train (no_signal): {cause}."
    if objective.uncut:
        return f"{opening} There is no valid weight (none_valid): {', '.join(objective.uncut)} cannot be cut."
    if objective.status == "none_valid":
        return (
            f"{opening} There is no valid penalty (none_valid): the environment moves {', '.join(objective.culprits)}, "
            "and no conditioning set makes the rest independent of it."
        )
    needless = "No penalty is needed. " if objective.status == "none_needed" else ""
    return f"{opening} {needless}Minimize  {TEXT.formula(objective)}"


def explain(objective: Findings) -> str:
    """Write the headline, a line per node, and what would be wrong."""
    return "\n  ".join([headline(objective), *_node_lines(objective), *remarks(objective)])


def by_action(objective: Findings) -> list[Reason]:
    """Return the reasons in the order in which they are told: cut, keep, penalize, drop."""
    return sorted(objective.reasons, key=lambda reason: ("cut", "keep", "penalize", "drop").index(reason.action))


def _node_lines(objective: Findings) -> Iterator[str]:
    width = max((len(reason.node) for reason in objective.reasons), default=0)
    for reason in by_action(objective):
        path = f":  {reason.path}" if reason.path.arrows else ""
        yield f"{reason.action:9} {reason.node:{width}}   {reason.text}{path}"


def remarks(objective: Findings) -> Iterator[str]:
    """Yield the sentences that follow the nodes: wrong penalties, limits, adapting, mends and warnings."""
    if objective.questions:
        yield "This is what holds however the unsure edges go. The answers to these questions would change it:"
        yield from (f"  - {question}" for question in objective.questions)
    yield from (refutation(rejection, objective) for rejection in objective.rejected)
    yield from notes(objective)
    if objective.mends:
        yield "Any one of these changes gives a valid objective. Make one only if it is true of your users:"
        yield from (f"  - {mend.change}" for mend in objective.mends)
    elif not objective.trainable and objective.graph.unsure:
        yield from ["No way to settle the unsure edges mends it. Settle them to see what would."] * (
            not objective.questions
        )
    elif not objective.trainable:
        yield f"No single change mends it. Add a feature that bears on {objective.label} and does not shift."
    yield from (f"Warning: {warning}" for warning in objective.warnings)


def notes(objective: Findings) -> Iterator[str]:
    """Yield the sentences on weights, intercepts, limits and adapting."""
    if objective.exposure:
        yield (
            f"Each row is weighed by 1 / {' / '.join(objective.exposure)}, in the loss and in every penalty. "
            f"That undoes the selection {', '.join(node.name for node in objective.graph.nodes if node.probability)}, "
            "provided that every row had some chance of being logged."
        )
    if objective.cuts and objective.trainable:
        later = " Each P is that of the rows as the weights before it leave them." * (len(objective.cuts) > 1)
        yield (
            f"Each row is weighed by {' · '.join(map(str, objective.cuts))}, where q is over all rows.{later} "
            f"No edge then points into {', '.join(objective.cut)}, provided that any value can occur in any row."
        )
    if objective.drifts and objective.trainable:
        why = "drifts" if objective.graph.drifts else "and the environment alone decide what is logged"
        yield f"{objective.label} {why}, so an intercept b is fitted for each environment."
        if not objective._witnesses.targets.stable:
            yield f"The graph also ties {objective.label} to the environment in a way that no intercept takes up."
    if objective.context:
        yield f"Training conditions on {', '.join(objective.context)}, so it needs those columns."
    if objective.stable and objective.keep and objective.invariance is None and objective.environments:
        yield f"P({objective.label} | inputs) is the same in every environment, though the inputs themselves may move."
    if (
        objective.status == "none_needed"
        and not (objective.stable or objective.drifts)
        and objective.invariance is None
    ):
        yield f"No penalty applies to these inputs, but P({objective.label} | inputs) may still shift."
    if objective.trainable and objective.environments:
        yield from objective.adaptation.reasons[:2]  # the base rate, and the first word on the shifting parts
    if objective.status == "none_valid":
        yield from (f"Still valid:  {constraint}" for constraint in objective.constraints)


def refutation(rejection: Rejection, objective: Findings) -> str:
    """Say which path makes a penalty wrong."""
    constraint = rejection.constraint
    kind = "label-conditional" if constraint.given else "marginal"
    on = "" if constraint.features == objective.inputs else f" on {', '.join(constraint.features)}"
    on += f" against {constraint.environment}" if constraint.one_of_several else ""
    given = f" given {objective.label}" if constraint.given else ""
    because = ""
    if link := rejection.opened_by:
        because = f", since fixing {link.nodes[-1]} ties the causes of {link.nodes[0]} together ({link})"
    return f"A {kind} penalty{on} would be wrong:  {rejection.path}  is open{given}{because}."
