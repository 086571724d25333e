"""Proposition 2 of Feder et al.: two users with the same pooled data, and different best invariant predictors."""

import numpy as np

from graphreg.graph import Role
from graphreg.scm.claims.checking import Checker
from graphreg.scm.exact import NotEnumerable, normalized
from graphreg.scm.mechanisms import Array, Columns, Table
from graphreg.scm.model import DEFAULT_ROWS, SCM
from graphreg.scm.verification import estimates
from graphreg.scm.verification.counterfactuals import differs
from graphreg.scm.verification.estimates import Estimate
from graphreg.scm.verification.evidence import Evidence
from graphreg.scm.verification.predictors import Rule
from graphreg.scm.verification.report import Comparison, Performance


def believer_from_skeptic(skeptic: SCM, *, r: str = "r", x: str = "x_sp") -> SCM:
    """Reverse the edge ``r -> x`` so that the pooled training distribution stays the same.

    This is equations 5 and 6 in appendix A of Feder et al. In each environment x keeps the distribution that it had
    given the other parents of the two, and r follows x as it does in the pooled training data.

    Parameters
    ----------
    skeptic : SCM
        A discrete SCM with the edges ``r -> x`` and ``e -> x``.
    r, x : str
        The recommendation, and the feature that the environment moves.

    Raises
    ------
    GraphFileError
        If the SCM is not of that form, or the reversal would change the pooled distribution.
    """
    evidence = Evidence(skeptic, "auto", DEFAULT_ROWS, 0)
    r, x, environment = skeptic.variables.node(r).name, skeptic.variables.node(x).name, evidence.environment
    dag, levels = skeptic._dag, evidence.network.levels
    shifted = dag.descendants([environment], lambda name: name != evidence.label)
    if not {r, environment} <= set(dag.parents[x]) or r in shifted:
        cause = f"a skeptic has the edges {r} -> {x} and {environment} -> {x}, and {r} does not shift."
        raise skeptic._error(f"{cause} Name the two variables with r= and x=.")
    shared = sorted({*dag.parents[r], *dag.parents[x]} - {r, environment})
    if between := set(shared) & dag.descendants([r]).keys():
        raise skeptic._error(f"{x} -> {r} would make a cycle through {min(between)}. Remove that other path.")
    try:
        joint = evidence.joint([*shared, x, r])
    except NotEnumerable as obstacle:
        raise skeptic._error(f"the construction needs tables, and {obstacle}.") from None

    def table(name: str, given: list[str], mass: Array) -> Table:
        rows = np.where(mass.any(axis=-1, keepdims=True), normalized(mass), 1 / mass.shape[-1])
        return Table(rows, given={parent: levels[parent] for parent in given}, values=levels[name])

    tables = {
        x: table(x, [environment, *shared], joint.sum(axis=-1)),
        r: table(r, [*shared, x], evidence.pooled(joint, skeptic.train_environments)),
    }
    edges = [edge for edge in dag.edges if edge[1] not in tables]
    edges += [(parent, name) for name, mechanism in tables.items() for parent in mechanism.parents]
    name = skeptic.name.replace("skeptic", "believer") if "skeptic" in skeptic.name else f"{skeptic.name}_believer"
    believer = SCM(
        skeptic.variables.replace(edges=edges, name=name),
        skeptic.mechanisms | tables,
        blocks=skeptic.blocks,
        test_environments=skeptic.test_environments,
    )
    if not (gap := _pooled_gap(evidence, Evidence(believer, "auto", DEFAULT_ROWS, 1), _observed(skeptic))).zero:
        cause = f"reversing {r} -> {x} would move the pooled distribution by {gap.value:.2g}."
        raise skeptic._error(f"{cause} No feature but {x} may shift, and no selection may depend on {x} or {r}.")
    return believer


def compare(first: Evidence, invariant: Rule, performance: Performance, rival: Checker) -> Comparison:
    """Say whether an SCM with its best `invariant` predictor, and a second SCM, are an instance of proposition 2."""
    names, second, other = _observed(first.scm), rival.logged, rival.scm.name
    if names != _observed(second.scm):
        apart = ", ".join(sorted(set(names) ^ set(_observed(second.scm)))) or "the label"
        return Comparison(other, "not applicable", f"the two differ in their features or label: {apart}")
    rule, scores = rival.predictor(rival.binding.inputs, cut=True)
    gap = _pooled_gap(first, second, names)
    if not gap.zero:
        return Comparison(other, "not applicable", "their pooled training distributions differ", gap, None, scores)

    def disagree(columns: Columns, rows: int) -> Array:
        return differs(invariant.predict(columns, rows), rule.predict(columns, rows))

    disagreement = first.mean(disagree, sorted({*invariant.inputs, *rule.inputs}), first.scm.train_environments)
    # Two fits of one predictor disagree by chance, so a fitted pair must also differ in how well it does.
    error = float(np.hypot(performance.train.error or 0, scores.train.error or 0))
    if disagreement.zero or abs(performance.train.value - scores.train.value) < 4 * error:
        reason = f"their best invariant predictors {'cannot be told apart' if error else 'are the same'}"
        return Comparison(other, "not applicable", reason, gap, disagreement, scores, False)
    reason = "their pooled training distributions are equal, and their best invariant predictors differ"
    return Comparison(other, "holds", reason, gap, disagreement, scores, True)


def _observed(scm: SCM) -> list[str]:
    return [*scm.variables.features, scm._role(Role.LABEL)]


def _pooled_gap(first: Evidence, second: Evidence, names: list[str]) -> Estimate:
    """Return the largest difference between two SCMs in the pooled probability of a row."""
    pair = (first, second)

    def exact() -> Estimate:
        tables = [side.pooled(side.joint(names), side.scm.train_environments) for side in pair]
        for axis, name in enumerate(names):  # the two may list a variable's values in different orders
            union = list(dict.fromkeys(first.network.levels[name] + second.network.levels[name]))
            for number, side in enumerate(pair):
                placing = np.eye(len(union))[[union.index(level) for level in side.network.levels[name]]]
                tables[number] = np.moveaxis(np.tensordot(tables[number], placing, (axis, 0)), -1, axis)
        return Estimate(float(np.abs(tables[0] - tables[1]).max()))

    def sampled() -> Estimate:
        parts = [side.sample(side.scm.train_environments) for side in pair]
        columns = [np.concatenate([part[name] for part in parts]) for name in names]
        return estimates.sampled_gap([np.repeat([0, 1], first.rows)], columns, [])

    return first.either(exact, sampled)
