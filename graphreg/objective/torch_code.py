"""An objective as the Python lines that add it to a torch training loop."""

from collections.abc import Sized
from itertools import starmap

from graphreg.objective.findings import Findings
from graphreg.objective.parts import Constraint


def torch_code(objective: Findings) -> str:
    """Write a module that defines ``robust_loss``. Names appear only through `repr`, so none can end a line."""
    notes = [f"# The objective of {objective.graph.name!r}. The network reads {list(objective.inputs)!r}."]
    if objective.drop:
        notes.append(f"# It must not read {list(objective.drop)!r}.")
    if objective.drifts:
        notes.append(f"# Add to its output a learned intercept for each value of {list(objective.environments)!r}.")
    if objective.exposure:
        notes.append(f"# row_weight is 1 over the product of the columns {list(objective.exposure)!r}.")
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
    if objective.exposure:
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
    against = f", environment={constraint.environment!r}" * constraint.one_of_several
    return f"Constraint({constraint.features!r}, given={constraint.given!r}, label={constraint.label!r}{against})"
