"""What a graph's objective claims of an SCM, each claim with its figure."""

from collections.abc import Mapping, Sequence
from typing import Any

from graphreg.files import StrPath
from graphreg.graph import CausalGraph
from graphreg.graph.formats import load_graph
from graphreg.objective import Constraint, data_graph
from graphreg.scm.exact import NotEnumerable
from graphreg.scm.files.yaml_scm import load_scm
from graphreg.scm.model import SCM
from graphreg.scm.verification.cores import Binding, bind, shared_cause
from graphreg.scm.verification.counterfactuals import Predictor, as_rule, change_rate
from graphreg.scm.verification.cuts import cut_claim, set_at_random
from graphreg.scm.verification.evidence import DEFAULT_ROWS, Evidence, Method, weighed, with_environment
from graphreg.scm.verification.predictors import Rule, best_predictor, best_under_penalty
from graphreg.scm.verification.report import Claim, Performance, Verification
from graphreg.scm.verification.subclasses import compare

_SEVERAL = "with several environment nodes, each constraint is checked against its own"


def verify(
    scm: SCM | StrPath | Any,
    other: SCM | StrPath | Any | None = None,
    *,
    graph: CausalGraph | StrPath | None = None,
    predictor: Predictor | None = None,
    environment: str | None = None,
    label: str | None = None,
    method: Method = "auto",
    rows: int = DEFAULT_ROWS,
    seed: int = 0,
) -> Verification:
    """Check whether a graph's objective is right for an SCM, and what ignoring it would cost.

    Parameters
    ----------
    scm : SCM, or what `load_scm` takes
    other : SCM, or what `load_scm` takes, optional
        A second SCM, for proposition 2.
    graph : CausalGraph or path, optional
        A believed graph to check in place of the SCM's own. Its features name blocks, variables or their columns.
    predictor : callable, optional
        A function to check definition 1 on, such as ``model.predict``. It gets a DataFrame of the logged columns
        without the environment and the label, and returns one output a row.
    environment, label : str, optional
        Variables to take as the environment and the label.
    method : {"auto", "exact", "sampling"}
        By default each figure is exact if it can be enumerated, and otherwise sampled.
    rows, seed : int
        The size of each environment's sample, and its seed, for the figures that are sampled.

    Returns
    -------
    Verification
        Its `denied` lists the claims that the graph implies and the numbers deny.
    """
    believed = graph if graph is None or isinstance(graph, CausalGraph) else load_graph(graph)
    model = load_scm(scm, environment=environment, label=label)
    if believed is not None:
        model, believed = _share_roles(model, believed)
    declared = believed or model.graph
    model = weighed(with_environment(model, declared), declared)
    logged, binding = Evidence(model, method, rows, seed), bind(model, declared)
    evidence = set_at_random(logged, binding)
    own = binding if believed is None else bind(model, model.graph)

    claims = _Claims(evidence, binding)
    # The conditional claim comes first: it leaves a joint from which most later figures are sums.
    conditional, marginal = claims.independence(conditional=True), claims.independence(conditional=False)
    allowed = {"plain": (binding.features, logged), "invariant": (binding.inputs, evidence)}
    allowed |= {} if believed is None else {"true_invariant": (own.inputs, set_at_random(logged, own))}
    best = {name: best_predictor(logged, *each) for name, each in allowed.items()}
    rules = {name: best[name][0] for name in ("plain", "invariant")}
    rules |= {} if predictor is None else {"given": as_rule(model, predictor)}

    comparison = None
    if other is not None:
        rival = load_scm(other, environment=environment, label=label)
        second = Evidence(weighed(rival, rival.graph), method, rows, (seed, 1, 1))
        comparison = compare(logged, *best.get("true_invariant", best["invariant"]), second)
        evidence.obstacles += second.obstacles

    return Verification(
        scm=model.name,
        objective=binding.objective,
        inputs=binding.usable,
        independences={"marginal": marginal, "conditional": conditional},
        constraints=tuple(
            map(claims.constraint, () if binding.objective.invariance else binding.objective.constraints)
        ),
        stability=claims.stability(),
        lemma_1=claims.lemma_1(),
        definition_1={name: claims.definition_1(name, rule) for name, rule in rules.items()},
        predictors={name: performance for name, (_, performance) in best.items()} | claims.wrong_penalty(),
        proposition_2=comparison,
        adaptation=claims.adaptation(conditional),
        test_environments=model.test_environments,
        rows=rows,
        sampled_because=tuple(dict.fromkeys(evidence.obstacles)),
        cut=cut_claim(logged, evidence, binding) if binding.objective.cuts else None,
        impossible=tuple(level for level in model.environments if level not in evidence.environments),
    )


def _share_roles(scm: SCM, graph: CausalGraph) -> tuple[SCM, CausalGraph]:
    """Let an SCM and a believed graph each take the environment and the label that only the other names."""

    def lacking(taker: CausalGraph, giver: CausalGraph) -> Mapping[str, str]:
        named = {role: getattr(giver, role) for role in ("environment", "label") if getattr(taker, role) is None}
        return {role: name for role, name in named.items() if name in taker}

    return scm.with_roles(**lacking(scm.variables, graph)), graph.with_roles(**lacking(graph, scm.variables))


class _Claims:
    """What one objective says about one SCM."""

    def __init__(self, evidence: Evidence, binding: Binding) -> None:
        self.evidence, self.binding, self.objective = evidence, binding, binding.objective
        self.inputs, self.environment, self.label = binding.inputs, evidence.environment, evidence.label
        self.several = len(self.objective.environments) > 1

    def independence(self, conditional: bool) -> Claim:
        given = [self.label] if conditional else []
        statement = self._statement(self.inputs, given)
        if reason := _SEVERAL * self.several or self._void(self.inputs):
            return Claim(statement, None, reason=reason)
        objection = self._objection(conditional)
        return Claim(statement, not objection, self.evidence.gap(self.inputs, given), objection)

    def constraint(self, constraint: Constraint) -> Claim:
        cores = [name for node in constraint.features for name in self.binding.usable[node]]
        given = self.binding.variables(constraint.given)
        against = self._against(constraint.environment) if self.several else self
        statement = against._statement(cores, given)
        if reason := against._void(cores):
            return Claim(statement, None, reason=reason)
        return Claim(statement, True, against.evidence.gap(cores, given))

    def _against(self, environment: str) -> "_Claims":
        """Return the claims on the same SCM, with the rows compared across one of its environment variables."""
        own = self.evidence
        scm = SCM(data_graph(own.scm.variables).with_roles(environment=environment), own.scm.mechanisms)
        return _Claims(own.of(scm), self.binding)

    def stability(self) -> Claim:
        statement = self._statement([self.label], self.inputs)
        if reason := self._void(self.inputs):
            return Claim(statement, None, reason=reason)
        if not self.objective.stable:
            environments = ", ".join(self.evidence.scm.variables.environments)
            return Claim(statement, None, reason=f"no features separate {self.label} from {environments}")
        return Claim(statement, True, self.evidence.gap([self.label], self.inputs))

    def lemma_1(self) -> Claim:
        statement = f"P({self.label} | {_named(self.inputs)}) is the same wherever P({self.label}) is"
        reason = _SEVERAL * self.several or self._void(self.inputs)
        if not reason and self._objection(True):
            reason = "it needs the conditional independence, which the graph does not imply"
        if not reason and not self.evidence.discrete_label:
            reason = "it needs a discrete label"
        if reason:
            return Claim(statement, None, reason=reason)
        return Claim(statement, True, self.evidence.gap([self.label], self.inputs, same_prior=True))

    def definition_1(self, name: str, rule: Rule) -> Claim:
        statement = f"the {name} predictor is counterfactually invariant"
        if reason := self._void({"plain": self.binding.features, "invariant": self.inputs}.get(name, rule.inputs)):
            return Claim(statement, None, reason=reason)
        implied = name == "invariant" and self.binding.counterfactually_invariant
        reason = "a stable graph keeps features that shift" if name == "invariant" and not implied else ""
        return Claim(statement, implied, change_rate(self.evidence, rule), reason)

    def adaptation(self, conditional: Claim) -> dict[str, Claim]:
        """Check what adapting without labels rests on. The base rate rests on the `conditional` independence."""
        if self.several:
            return {}
        adaptation, usable = self.objective.adaptation, self.binding.usable
        claims = {"base_rate": conditional} if adaptation.base_rate else {}
        if not adaptation.anchor or adaptation.status == "not_needed":
            return claims
        anchor = sorted(name for node in adaptation.anchor for name in usable[node])
        sides = ([self.label], anchor) if adaptation.carries == "posterior" else (anchor, [self.label])
        void = self._void(anchor)
        gap = None if void else self.evidence.gap(*sides)
        claims["anchor"] = Claim(self._statement(*sides), None if void else True, gap, void)
        if adaptation.relearn:
            causes = (
                (node, shared_cause(self.evidence.scm, self.binding, node))
                for node in adaptation.anchor
                if node in adaptation.relearn
            )
            unmet = (
                f"adapting assumes that {node} has independent parts, but {by} ties them" for node, by in causes if by
            )
            claims["relearn"] = self._apart(adaptation.relearn, anchor, next(unmet, ""))
        if adaptation.blocked:
            objection = f"relearning {_named(adaptation.blocked)} needs labels"
            claims["blocked"] = self._apart(adaptation.blocked, anchor, objection)
        return claims

    def _apart(self, nodes: Sequence[str], anchor: Sequence[str], objection: str) -> Claim:
        """Check that what some nodes hold beside the anchor is independent of it, given label and environment."""
        rest = sorted({name for node in nodes for name in self.binding.members[node]}.difference(anchor))
        statement = f"{_named(rest)} ⊥ {_named(anchor)} | {self.label}, {self.environment}"
        if reason := self._void(anchor) or ("" if rest else "the shift reaches none of those variables"):
            return Claim(statement, None, reason=reason)
        try:
            return Claim(statement, not objection, self.evidence.dependence(rest, anchor), objection)
        except NotEnumerable as obstacle:
            return Claim(statement, None, reason=f"not checked, since {obstacle}")

    def wrong_penalty(self) -> dict[str, Performance]:
        """Where one of the two penalties is derived and the other rejected, score training with the other."""
        conditional, evidence = self.objective.invariance == "marginal", self.evidence
        if not (self.objective.invariance and self.objective.penalize and self._objection(conditional)):
            return {}
        if evidence.method == "sampling" or len(set(evidence.environments) - set(evidence.scm.test_environments)) < 2:
            return {}
        whole = sorted(name for node in self.objective.inputs for name in self.binding.members[node])
        performance = best_under_penalty(evidence, whole, conditional=conditional)
        return {f"{'conditional' if conditional else 'marginal'}_penalty": performance} if performance else {}

    def _objection(self, conditional: bool) -> str:
        """Say why the graph does not imply an independence of all inputs; nothing if it does."""
        given = (self.objective.label,) if conditional else ()
        for rejection in self.objective.rejected:
            if rejection.constraint.given == given:
                return f"{rejection.path} is open"
        return "" if self.objective.invariance else "a path from a kept feature is open"

    def _void(self, variables: Sequence[str]) -> str:
        """Say why a claim about some variables has nothing to be about; nothing if it has."""
        if len(self.evidence.environments) < 2:
            return "there is only one environment"
        if variables:
            return ""
        return "no penalized feature has a true core" if self.objective.penalize else "no feature is left"

    def _statement(self, names: Sequence[str], given: Sequence[str]) -> str:
        return f"{_named(names)} ⊥ {self.environment}" + (f" | {_named(given)}" if given else "")


def _named(names: Sequence[str]) -> str:
    return ", ".join(names) if 0 < len(names) <= 4 else f"{len(names)} inputs" if names else "inputs"
