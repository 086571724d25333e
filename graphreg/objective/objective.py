"""The objective that a graph implies, and the words that explain it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from graphreg import notebook
from graphreg.errors import ObjectiveError
from graphreg.objective.findings import Findings
from graphreg.objective.notation import LATEX, TEXT, torch_code
from graphreg.objective.parts import Reason, Rejection


@dataclass(frozen=True)
class Objective(Findings):
    """What to train for one graph, and why. Two objectives are equal when they ask for the same training.

    Attributes
    ----------
    status : {"enforce", "none_needed", "none_valid", "no_signal"}
        There are constraints to meet; dropping and weighing are enough; a feature needs a penalty and no valid one
        exists, or a nuisance cannot be cut; or no feature is left.
    invariance : {"conditional", "marginal"} or None
        The independence from the environment that holds for all inputs together. None with several environment nodes.
    keep, penalize, drop : tuple of str
        Features used whole; features of which only the core may be used; nodes that are no input.
    constraints : tuple of Constraint
        Each is against one environment node, so a feature that two nodes move is in two.
    environment, label : str
        The names of those nodes; of several environment nodes, the first, and None if there is none.
    environments : tuple of str
        The names of all environment nodes.
    exposure : tuple of str
        The columns whose product is the chance that a row was logged. Rows are weighed by its inverse.
    drifts : bool
        Whether the model has an intercept for each environment.
    cuts : tuple of Cut
        The weights that set some nodes at random, in their order. All else holds in the rows so weighed.
    graph, data_graph : CausalGraph
        The graph as declared, and with the unseen nodes integrated out of the choice.
    stable : bool
        Whether the inputs separate the label from the environment.
    user_class : {"causal", "anti-causal", "mixed"} or None
        None where no feature causes the label or follows from it.
    """

    def formula(self) -> str:
        """Return what to minimize, as one line of text."""
        return TEXT.formula(self)

    def latex(self) -> str:
        """Return what to minimize, for LaTeX's math mode. A refusal has no formula, and raises `ObjectiveError`."""
        self._require_trainable()
        return LATEX.formula(self)

    def torch_code(self) -> str:
        """Return Python lines that define ``robust_loss`` for a torch loop. A refusal raises `ObjectiveError`."""
        self._require_trainable()
        return torch_code(self)

    def _require_trainable(self) -> None:
        if not self.trainable:
            raise ObjectiveError(self.explain())

    def _repr_latex_(self) -> str | None:
        return rf"$$\min\ {self.latex()}$$" if self.trainable else None

    def _repr_html_(self) -> str | None:
        return notebook.markup(self)

    def explain(self) -> str:
        """Return the formula, and the path behind each of its parts."""
        width, lines = max((len(reason.node) for reason in self.reasons), default=0), []
        for reason in by_action(self):
            path = f":  {reason.path}" if reason.path.arrows else ""
            lines.append(f"{reason.action:9} {reason.node:{width}}   {reason.text}{path}")
        return "\n  ".join([headline(self), *lines, *remarks(self)])

    def __str__(self) -> str:
        return self.explain()

    def to_dict(self) -> dict[str, Any]:
        """Return the objective and its reasons as plain JSON values, with names sorted."""
        why = {reason.node: reason.to_dict() for reason in self.reasons}
        return {
            "graph": self.graph.name,
            "status": self.status,
            "class": self.user_class,
            "invariance": self.invariance,
            "stable": self.stable,
            "environment": self.environment,
            "environments": list(self.environments),
            "label": self.label,
            "exposure": list(self.exposure),
            "drifts": self.drifts,
            "cut": list(self.cut),
            "weights": [{"node": each.node, "blanket": list(each.blanket), "weight": str(each)} for each in self.cuts],
            "formula": self.formula() if self.trainable else None,
            "keep": list(self.keep),
            "penalize": list(self.penalize),
            "drop": {name: why[name] for name in self.drop},
            "context": list(self.context),
            "constraints": [constraint.to_dict() for constraint in self.constraints],
            "reasons": {name: why[name] for name in sorted({*self.inputs, *self.graph.nuisances})},
            "rejected": [rejection.to_dict() for rejection in self.rejected],
            "adaptation": self.adaptation.to_dict(),
            "culprits": list(self.culprits),
            "mends": [mend.to_dict() for mend in self.mends],
            "questions": [question.to_dict() for question in self.questions],
            "warnings": list(self.warnings),
        }


def headline(objective: Objective) -> str:
    """Say in one sentence what the graph asks for, or why it gives nothing to train."""
    name, kind = objective.graph.name, objective.user_class
    opening = f"{name} is {kind}." if kind else f"{name}:"
    if objective.status == "no_signal":
        sure = "surely " if objective.questions else ""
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
    return f"{opening} {needless}Minimize  {objective.formula()}"


def by_action(objective: Objective) -> list[Reason]:
    """Return the reasons in the order in which they are told: cut, keep, penalize, drop."""
    return sorted(objective.reasons, key=lambda reason: ("cut", "keep", "penalize", "drop").index(reason.action))


def remarks(objective: Objective) -> Iterator[str]:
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
        if not objective.questions:
            yield "No way to settle the unsure edges mends it. Settle them to see what would."
    elif not objective.trainable:
        yield f"No single change mends it. Add a feature that bears on {objective.label} and does not shift."
    yield from (f"Warning: {warning}" for warning in objective.warnings)


def notes(objective: Objective) -> Iterator[str]:
    """Yield the sentences on weights, intercepts, limits and adapting."""
    if objective.exposure:
        yield (
            f"Each row is weighed by 1 / {' / '.join(objective.exposure)}, in the loss and in every penalty. "
            f"That undoes the selection {', '.join(node.name for node in objective.graph.nodes if node.probability)}, "
            "provided that every row had some chance of being logged."
        )
    if objective.cuts and objective.trainable:
        later = " Each P is that of the rows as the weights before it leave them." if len(objective.cuts) > 1 else ""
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


def refutation(rejection: Rejection, objective: Objective) -> str:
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
