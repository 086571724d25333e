"""The values that an objective is made of."""

from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from graphreg.graph import CausalGraph, GraphPath

Status = Literal["enforce", "none_needed", "none_valid", "no_signal"]
TRAINABLE: tuple[Status, ...] = ("enforce", "none_needed")
Invariance = Literal["conditional", "marginal"]
UserClass = Literal["causal", "anti-causal", "mixed"]
Action = Literal["keep", "penalize", "drop", "cut"]
Adaptable = Literal["base_rate", "shifting_part", "both", "nothing", "not_needed"]


@dataclass(frozen=True, eq=False)
class Constraint:
    """What the model takes from `features` must be independent of the environment, given `given`.

    Attributes
    ----------
    features : tuple of str
    given : tuple of str
        Empty for a marginal constraint.
    label : str
        The name of the graph's label node, which `given` may hold.
    environment : str
        The environment node that it is against. One written by hand may name none, and then equals the same
        constraint against any node.
    one_of_several : bool
        Whether the graph has other environment nodes, so that this one is told by its name.
    """

    features: tuple[str, ...]
    given: tuple[str, ...] = ()
    label: str = "y"
    environment: str = ""
    one_of_several: bool = field(default=False, repr=False, kw_only=True)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Constraint):
            return NotImplemented
        named = {self.environment, other.environment} - {""}
        return (self.features, self.given, self.label) == (other.features, other.given, other.label) and len(named) < 2

    def __hash__(self) -> int:
        return hash((self.features, self.given, self.label))

    def to_dict(self) -> dict[str, Any]:
        """Return the constraint as plain JSON values."""
        against = {"environment": self.environment} if self.one_of_several else {}
        return {"features": list(self.features), "given": list(self.given), **against}

    def __str__(self) -> str:
        against = self.environment if self.one_of_several else "environment"
        return f"φ({', '.join(self.features)}) ⊥ {against}" + (f" | {', '.join(self.given)}" if self.given else "")


@dataclass(frozen=True)
class Cut:
    """Weighing each row by q(node) / P(node | blanket), where q is the node's distribution over all rows."""

    node: str
    blanket: tuple[str, ...]

    def __str__(self) -> str:
        return f"q({self.node}) / P({self.node}{' | ' if self.blanket else ''}{', '.join(self.blanket)})"


@dataclass(frozen=True)
class Reason:
    """Why a node is kept, penalized, dropped or cut, with the path that decides it."""

    node: str
    action: Action
    text: str
    path: GraphPath

    def to_dict(self) -> dict[str, Any]:
        """Return the reason and its path as text."""
        return {"reason": self.text, "path": str(self.path)}


@dataclass(frozen=True)
class Rejection:
    """A constraint that the graph does not imply.

    Attributes
    ----------
    constraint : Constraint
    path : GraphPath
        The open path, from one of its features to the environment, that refutes it.
    opened_by : GraphPath or None
        Where arrows meet at a node that is not itself given: the path from that node to one that is.
    """

    constraint: Constraint
    path: GraphPath
    opened_by: GraphPath | None = None

    def to_dict(self) -> dict[str, Any]:
        """Return the rejection as plain JSON values."""
        opened_by = self.opened_by and str(self.opened_by)
        return {**self.constraint.to_dict(), "path": str(self.path), "opened_by": opened_by}


@dataclass(frozen=True)
class Mend:
    """A change that turns a refusal into an objective, with the changed graph and the status that it derives."""

    change: str
    graph: CausalGraph
    status: Status

    def to_dict(self) -> dict[str, Any]:
        """Return the change and its status."""
        return {"change": self.change, "status": self.status}


@dataclass(frozen=True)
class Answer:
    """One way to settle an unsure edge.

    Attributes
    ----------
    edge : str
        As a graph file writes it, or after "no".
    change : str
        What would become of the objective, in words.
    gains, costs : tuple of str
        The features that would become inputs, and those that would cease to be.
    graph : CausalGraph
        The graph with that answer.
    """

    edge: str
    change: str
    gains: tuple[str, ...]
    costs: tuple[str, ...]
    graph: CausalGraph = field(repr=False)


@dataclass(frozen=True)
class Question:
    """An unsure edge between two `nodes` whose answer changes the objective. It prints in plain words."""

    nodes: tuple[str, str]
    edge: str
    text: str
    answers: tuple[Answer, ...]
    meanwhile: str

    def to_dict(self) -> dict[str, Any]:
        """Return the question as plain JSON values."""
        answers = [
            {"edge": a.edge, "change": a.change, "gains": list(a.gains), "costs": list(a.costs)} for a in self.answers
        ]
        return {
            "nodes": list(self.nodes),
            "edge": self.edge,
            "text": self.text,
            "answers": answers,
            "meanwhile": self.meanwhile,
        }

    def __str__(self) -> str:
        outcomes = (f"If {each.edge}, {each.change}." for each in self.answers)
        text = " ".join([self.text, *outcomes])
        return f"{text} Until then, {self.meanwhile}." if self.meanwhile else text


@dataclass(frozen=True)
class Adaptation:
    """What unlabelled rows of a new environment can teach the invariant model.

    Attributes
    ----------
    status : {"base_rate", "shifting_part", "both", "nothing", "not_needed"}
        It is ``not_needed`` where the invariant model is already the best in every environment.
    base_rate : bool
        Whether the label's base rate shifts, and a new one is all that the invariant model needs to stay right.
    relearn : tuple of str
        Features whose tie to the label can be relearned, together: the shifting part of one that is in `anchor`, and
        all of any other. Where there is an anchor, each input outside it is among them.
    blocked : tuple of str
        Features with an unused part that bears on the label, and that only labels can bring into use.
    anchor : tuple of str
        The inputs whose prediction stands in for the label; of a penalized one, its core.
    carries : {"posterior", "likelihood"} or None
        What is the same in every environment: P(label | anchor), or else P(anchor | label). None without an anchor.
    reasons : tuple of str
        Sentences with the separation or the open path: on the base rate, on `relearn`, and then on `blocked`.
    intercept : {"unlabelled", "labels"} or None
        Where the label drifts, the least that gives a new intercept. Unlabelled rows do so where the anchor carries
        its likelihood: it gives the base rate, and the intercept is the one at which the mean prediction equals that.
    """

    status: Adaptable
    base_rate: bool = False
    relearn: tuple[str, ...] = ()
    blocked: tuple[str, ...] = ()
    anchor: tuple[str, ...] = ()
    carries: Literal["posterior", "likelihood"] | None = None
    reasons: tuple[str, ...] = ()
    intercept: Literal["unlabelled", "labels"] | None = None

    def to_dict(self) -> dict[str, Any]:
        """Return the adaptation as plain JSON values."""
        return {key: list(value) if isinstance(value, tuple) else value for key, value in asdict(self).items()}
