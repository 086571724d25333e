"""The objective that a graph implies."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from graphreg import notebook
from graphreg.errors import ObjectiveError
from graphreg.graph import CausalGraph
from graphreg.objective import explanation
from graphreg.objective.mends import find_mends
from graphreg.objective.notation import LATEX, TEXT
from graphreg.objective.parts import Constraint, Invariance, Mend, Reason, Rejection, Status, UserClass
from graphreg.objective.torch_code import torch_code
from graphreg.objective.witnesses import Witnesses


@dataclass(frozen=True)
class Objective:
    """What to train for one graph, and why. Two objectives are equal when they ask for the same training.

    Attributes
    ----------
    status : {"enforce", "none_needed", "none_valid", "no_signal"}
        There are constraints to meet; dropping is enough; a feature needs a penalty and no valid one exists; or no
        feature is left.
    invariance : {"conditional", "marginal"} or None
        The independence from the environment that holds for all inputs together.
    keep, penalize, drop : tuple of str
        Features used whole; features of which only the core may be used; nodes that are no input.
    constraints : tuple of Constraint
    environment, label : str
        The names of those nodes.
    graph, data_graph : CausalGraph
        The graph as declared, and with the unseen nodes integrated out of the choice.
    stable : bool
        Whether the inputs separate the label from the environment.
    user_class : {"causal", "anti-causal", "mixed"} or None
        None where no feature causes the label or follows from it.
    """

    status: Status
    invariance: Invariance | None
    keep: tuple[str, ...]
    penalize: tuple[str, ...]
    drop: tuple[str, ...]
    constraints: tuple[Constraint, ...]
    environment: str
    label: str
    graph: CausalGraph = field(compare=False, repr=False)
    data_graph: CausalGraph = field(compare=False, repr=False)
    stable: bool = field(compare=False, repr=False)
    user_class: UserClass | None = field(compare=False, repr=False)
    _witnesses: Witnesses = field(compare=False, repr=False)

    @property
    def trainable(self) -> bool:
        """Whether the status is ``enforce`` or ``none_needed``."""
        return self.status in ("enforce", "none_needed")

    @property
    def inputs(self) -> tuple[str, ...]:
        """The features that the predictor reads."""
        return tuple(sorted(self.keep + self.penalize))

    @property
    def context(self) -> tuple[str, ...]:
        """The features that a constraint is given. Training needs their columns even where they are dropped."""
        return tuple(sorted({name for constraint in self.constraints for name in constraint.given} - {self.label}))

    @property
    def culprits(self) -> tuple[str, ...]:
        """The features that need a penalty and have no valid one."""
        covered = {name for constraint in self.constraints for name in constraint.features}
        return tuple(name for name in self.penalize if name not in covered)

    @cached_property
    def reasons(self) -> tuple[Reason, ...]:
        """Why each feature and unseen node is kept, penalized or dropped."""
        return tuple(self._witnesses.reasons())

    def reason(self, node: str) -> Reason | None:
        """Return the reason for one node; None if it is no feature and not unseen."""
        name = self.graph.node(node).name
        return next((reason for reason in self.reasons if reason.node == name), None)

    @cached_property
    def rejected(self) -> tuple[Rejection, ...]:
        """The marginal and label-conditional constraints that would be wrong, each with its open path."""
        groups = [self.inputs] if self.inputs else []
        if self.invariance is None and self.penalize:
            groups = [*((name,) for name in self.culprits), *(constraint.features for constraint in self.constraints)]
        found = (self._witnesses.rejection(group, given) for group in groups for given in ((self.label,), ()))
        return tuple(rejection for rejection in found if rejection)

    @cached_property
    def mends(self) -> tuple[Mend, ...]:
        """For a refusal, the changes to the graph that would give a valid objective."""
        return () if self.trainable else find_mends(self, self._witnesses.derive)

    @property
    def warnings(self) -> tuple[str, ...]:
        """Signs of a forgotten edge."""
        dag = self.graph.dag
        return tuple(
            f"{self.graph.place(name)}: {name} has no edges, so {consequence}. Is an edge missing?"
            for names, consequence in ((self.graph.features, "it is dropped"), ([self.environment], "nothing shifts"))
            for name in names
            if not dag.parents[name] and not dag.children[name]
        )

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
            "label": self.label,
            "formula": self.formula() if self.trainable else None,
            "keep": list(self.keep),
            "penalize": list(self.penalize),
            "drop": {name: why[name] for name in self.drop},
            "context": list(self.context),
            "constraints": [constraint.to_dict() for constraint in self.constraints],
            "reasons": {name: why[name] for name in self.inputs},
            "rejected": [rejection.to_dict() for rejection in self.rejected],
            "culprits": list(self.culprits),
            "mends": [mend.to_dict() for mend in self.mends],
            "warnings": list(self.warnings),
        }
