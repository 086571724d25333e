"""An objective's formula: as text, as LaTeX, in any other notation, or as the lines for a torch training loop."""

import re
from collections.abc import Callable, Sequence, Sized
from dataclasses import dataclass
from itertools import starmap

from graphreg.graph.paths import display_name
from graphreg.objective.findings import Findings
from graphreg.objective.parts import Constraint


@dataclass(frozen=True)
class Notation:
    """Templates for the parts of equation 4 of Feder et al. `names` spells a list of nodes, and escapes them."""

    names: Callable[[Sequence[str]], str] = ", ".join
    comma: str = ", "
    plus: str = " + "
    loss: str = "loss(f({inputs}){intercept}, {label})"
    intercept: str = " + b[{names}]"
    weighed: str = " / {name}"
    cut: str = " · q({name}) / P({name}{given})"
    index: str = "k"
    member: str = "k∈{name}"
    encoder: str = "φ({features})"
    numbered_encoder: str = "φ{number}({features})"
    total: str = "Σ_{name} "
    given: str = " | {names}"
    penalty: str = "λ · {totals}Σ_{k} MMD²({encoder} in k, {encoder} elsewhere{given})"

    def terms(self, objective: Findings) -> list[str]:
        """Return the loss, and then a term for each constraint. Constraints on the same features share an encoder."""
        template = self.numbered_encoder if len(objective.encoders) > 1 else self.encoder
        encoders = {
            features: template.format(number=number, features=self.names(features))
            for number, features in enumerate(objective.encoders, 1)
        }
        kept = [self.names(objective.keep)] if objective.keep else []
        inputs = self.comma.join([*kept, *encoders.values()])
        intercept = self.intercept.format(names=self.names(objective.environments)) if objective.drifts else ""
        loss = self.loss.format(inputs=inputs, intercept=intercept, label=self.names([objective.label]))
        terms = [loss + "".join(self.weighed.format(name=self.names([column])) for column in objective.exposure)]
        for cut in objective.cuts:
            given = self.given.format(names=self.names(cut.blanket)) if cut.blanket else ""
            terms[0] += self.cut.format(name=self.names([cut.node]), given=given)
        for constraint in objective.constraints:
            totals = "".join(self.total.format(name=self.names([name])) for name in constraint.given)
            given = self.given.format(names=self.names(constraint.given)) if constraint.given else ""
            member = self.member.format(name=self.names([constraint.environment]))
            k = member if constraint.one_of_several else self.index
            terms.append(self.penalty.format(totals=totals, k=k, encoder=encoders[constraint.features], given=given))
        return terms

    def formula(self, objective: Findings) -> str:
        """Return the sum of the terms."""
        return self.plus.join(self.terms(objective))


# TeX's special characters are escaped in math mode, where LaTeX, MathJax and KaTeX agree on how.
_MATH_ESCAPES = {character: "\\" + character for character in "_&%#${} "} | {
    "\\": r"\backslash{}",
    "^": r"{}^{\wedge}",
    "~": r"{\sim}",
    "<": "{<}",
    ">": "{>}",
    "|": "{|}",
}
_NOT_LETTERS = re.compile(r"([_&%#${} \\^~<>|])|[^A-Za-z0-9_&%#${} \\^~<>|]+")


def _latex_name(name: str) -> str:
    if display_name(name) == "x̄":
        return r"\bar{x}"
    if re.fullmatch("[A-Za-z]", name):
        return name
    escaped = _NOT_LETTERS.sub(lambda found: _MATH_ESCAPES[found[1]] if found[1] else rf"\text{{{found[0]}}}", name)
    return rf"\mathrm{{{escaped}}}"


TEXT = Notation()
LATEX = Notation(
    names=lambda names: ", ".join(map(_latex_name, names)),
    loss=r"\mathcal{{L}}\big(f({inputs}){intercept}, {label}\big)",
    intercept=r" + b_{{{names}}}",
    cut=r" \cdot \frac{{q({name})}}{{P({name}{given})}}",
    member=r"k \in {name}",
    encoder=r"\phi({features})",
    numbered_encoder=r"\phi_{{{number}}}({features})",
    total=r"\sum_{{{name}}} ",
    given=r" \mid {names}",
    penalty=r"\lambda {totals}\sum_{{{k}}} \mathrm{{MMD}}^2\big({encoder}_{{k}},\ {encoder}_{{\neg k}}{given}\big)",
)


def torch_code(objective: Findings) -> str:
    """Write a module that defines ``robust_loss``. Names appear only through `repr`, so none can end a line."""
    notes = [f"# The objective of {objective.graph.name!r}. The network reads {list(objective.inputs)!r}."]
    if unread := [*objective.drop, *objective.graph.nuisances]:
        notes.append(f"# It must not read {unread!r}.")
    if objective.drifts:
        notes.append(f"# Add to its output a learned intercept for each value of {list(objective.environments)!r}.")
    if objective.exposure:
        notes.append(f"# row_weight is 1 over the product of the columns {list(objective.exposure)!r}.")
    if objective.cuts:
        weights = " · ".join(map(str, objective.cuts))
        notes.append(f"# row_weight is {'that times ' if objective.exposure else ''}{weights!r}.")
    if weighed := bool(objective.exposure or objective.cuts):
        notes.append("# graphreg.row_weights(graph, table) gives it.")
        notes.append("# risk is (row_weight * loss).sum() / row_weight.sum(), from each row's loss.")
    if not objective.constraints:
        return "\n".join([*notes, "def robust_loss(risk):", "    return risk  # no penalty is needed"])

    representations = dict(zip(objective.encoders, _numbered("representation", objective.encoders), strict=True))
    penalties = dict(zip(_numbered("penalty", objective.constraints), objective.constraints, strict=True))
    arguments = {"environment": "environment"}  # the penalty's keyword, and the function's parameter
    if any(objective.label in constraint.given for constraint in objective.constraints):
        arguments["label"] = "label"
    if objective.context:
        arguments["given"] = "given"
    if weighed:
        arguments["weight"] = "row_weight"

    def term(name: str, constraint: Constraint) -> str:
        own = {"environment": f"environment[{constraint.environment!r}]"} if constraint.one_of_several else {}
        passed = ", ".join(f"{keyword}={value}" for keyword, value in (arguments | own).items())
        return f"{name}({representations[constraint.features]}, {passed})"

    terms = " + ".join(starmap(term, penalties.items()))
    dicts = {"environment": objective.environments * (len(objective.environments) > 1), "given": objective.context}
    return "\n".join(
        [
            *notes,
            "from graphreg import Constraint, InvariancePenalty",
            "",
            *(f"{name} = InvariancePenalty({_call(constraint)})" for name, constraint in penalties.items()),
            "",
            "",
            f"def robust_loss({', '.join(['risk', *representations.values(), *arguments.values(), 'weight'])}):",
            *(
                f"    # {name}: a layer, or logits, computed from {list(features)!r} alone"
                for features, name in representations.items()
            ),
            *(f"    # {name}: a dict of the batch's values of {list(keys)!r}" for name, keys in dicts.items() if keys),
            f"    return risk + weight * {f'({terms})' if len(penalties) > 1 else terms}",
        ]
    )


def _numbered(name: str, things: Sized) -> list[str]:
    return [f"{name}_{number}" for number in range(1, len(things) + 1)] if len(things) > 1 else [name]


def _call(constraint: Constraint) -> str:
    against = f", environment={constraint.environment!r}" if constraint.one_of_several else ""
    return f"Constraint({constraint.features!r}, given={constraint.given!r}, label={constraint.label!r}{against})"
