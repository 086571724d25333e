"""The objective that a graph implies."""

from dataclasses import dataclass
from typing import Any

from graphreg import notebook
from graphreg.errors import ObjectiveError
from graphreg.objective import explanation
from graphreg.objective.findings import Findings
from graphreg.objective.notation import LATEX, TEXT, torch_code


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
        return explanation.explain(self)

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
