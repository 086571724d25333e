"""An objective as the Python lines that add it to a torch training loop."""

from graphreg.objective.findings import Findings
from graphreg.objective.parts import Constraint


def torch_code(objective: Findings) -> str:
    """Write a module that defines ``robust_loss``. Names appear only through `repr`, so none can end a line."""
    notes = [f"# The objective of {objective.graph.name!r}. The network reads {list(objective.inputs)!r}."]
    if objective.drop:
        notes.append(f"# It must not read {list(objective.drop)!r}.")
    if not objective.constraints:
        return "\n".join([*notes, "def robust_loss(risk):", "    return risk  # no penalty is needed"])

    suffixes = [f"_{number}" for number in range(1, len(objective.constraints) + 1)]
    suffixed = dict(zip(suffixes if len(suffixes) > 1 else [""], objective.constraints, strict=True))
    arguments = ["environment"]
    if any(objective.label in constraint.given for constraint in objective.constraints):
        arguments.append("label")
    if objective.context:
        arguments.append("given")
    passed = ", ".join(f"{argument}={argument}" for argument in arguments)
    terms = " + ".join(f"penalty{suffix}(representation{suffix}, {passed})" for suffix in suffixed)
    parameters = ["risk", *(f"representation{suffix}" for suffix in suffixed), *arguments, "weight"]
    return "\n".join(
        [
            *notes,
            "from graphreg import Constraint, InvariancePenalty",
            "",
            *(f"penalty{suffix} = InvariancePenalty({_call(constraint)})" for suffix, constraint in suffixed.items()),
            "",
            "",
            f"def robust_loss({', '.join(parameters)}):",
            *(
                f"    # representation{suffix}: a layer, or logits, computed from {list(constraint.features)!r} alone"
                for suffix, constraint in suffixed.items()
            ),
            *([f"    # given: a dict of the batch's values of {list(objective.context)!r}"] * bool(objective.context)),
            f"    return risk + weight * {f'({terms})' if len(suffixed) > 1 else terms}",
        ]
    )


def _call(constraint: Constraint) -> str:
    return f"Constraint({constraint.features!r}, given={constraint.given!r}, label={constraint.label!r})"
