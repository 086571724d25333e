"""What a graph's objective claims of an SCM, each claim with its figure."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from graphreg.files import StrPath
from graphreg.graph import CausalGraph
from graphreg.graph.formats import load_graph
from graphreg.objective import Constraint, is_derivable
from graphreg.scm.claims.checking import Checker
from graphreg.scm.claims.terms import Condition, Independence, named
from graphreg.scm.exact import NotEnumerable
from graphreg.scm.files.yaml_scm import load_scm
from graphreg.scm.mechanisms import Array
from graphreg.scm.model import DEFAULT_ROWS, SCM
from graphreg.scm.verification.cores import Binding, bind, shared_cause
from graphreg.scm.verification.counterfactuals import Predictor, as_rule, change_rate
from graphreg.scm.verification.estimates import Estimate
from graphreg.scm.verification.evidence import Evidence, Method, NotExact
from graphreg.scm.verification.predictors import Rule, best_predictor, best_under_penalty, performance_of
from graphreg.scm.verification.report import Claim, Performance, Verification
from graphreg.scm.verification.subclasses import compare

_SEVERAL = "with several environment nodes, each constraint is checked against its own"


def verify(
    scm: SCM | StrPath | Any,
    other: SCM | StrPath | Any | None = None,
    *,
    claims: Iterable[str] | str = (),
    graph: CausalGraph | StrPath | None = None,
    predictor: Predictor | None = None,
    environment: str | None = None,
    label: str | None = None,
    method: Method = "auto",
    rows: int = DEFAULT_ROWS,
    seed: int = 0,
) -> Verification:
    """Check your own claims on an SCM, whether a graph's objective is right for it, and what ignoring that costs.

    Parameters
    ----------
    scm : SCM, or what `load_scm` takes
    other : SCM, or what `load_scm` takes, optional
        A second SCM, for proposition 2.
    claims : iterable of str
        Such as ``"x ⊥ e | y"`` or ``"P(y=1 | do(r=0)) < 0.5"``, to check after those that the SCM holds.
    graph : CausalGraph or path, optional
        A believed graph to check in place of the SCM's own. Its features name blocks, variables or their columns.
    predictor : callable, optional
        A function to score and to check definition 1 on, such as ``model.predict``. It gets a DataFrame of the logged
        columns without the environment and the label, and returns one output a row.
    environment, label : str, optional
        Variables to take as the environment and the label.
    method : {"auto", "exact", "sampling"}
        By default each figure is exact if it can be enumerated, and otherwise sampled.
    rows, seed : int
        The size of each environment's sample, and its seed, for the figures that are sampled.

    Returns
    -------
    Verification
        Its `denied` lists the claims that the numbers deny, of yours and of those that the graph implies.
    """
    believed = graph if graph is None or isinstance(graph, CausalGraph) else load_graph(graph)
    model = load_scm(scm, environment=environment, label=label)
    if believed is not None:
        model, believed = _share_roles(model, believed)
    checker = Checker(model, believed, method, rows, seed)
    texts = dict.fromkeys([*model.claims, *([claims] if isinstance(claims, str) else claims)])
    stated, obstacles = tuple(map(checker.check, texts)), checker.everything.obstacles
    if stated and not (is_derivable(checker.graph) or other or predictor or believed):
        return Verification(model.name, rows, tuple(dict.fromkeys(obstacles)), stated)

    binding, logged, evidence = checker.binding, checker.logged, checker.cut
    objective, implied = binding.objective, _Implied(evidence, binding)
    # The conditional claim comes first: it leaves a joint from which most later figures are sums.
    conditional, marginal = implied.independence(conditional=True), implied.independence(conditional=False)
    best = {"plain": checker.predictor(binding.features, False), "invariant": checker.predictor(binding.inputs, True)}
    rules = {name: rule for name, (rule, _) in best.items()}
    if believed is not None:
        own = bind(logged.scm, logged.scm.graph)
        best["true_invariant"] = best_predictor(logged, own.inputs, logged.set_at_random(own.cut))
    scores = {name: performance for name, (_, performance) in best.items()} | implied.wrong_penalty()
    if predictor is not None:
        rules["given"] = as_rule(logged.scm, predictor)
        scores |= {"given": given} if (given := performance_of(logged, rules["given"])) else {}

    comparison = None
    if other is not None:
        rival = Checker(load_scm(other, environment=environment, label=label), None, method, rows, (seed, 1, 1))
        comparison = compare(logged, *best.get("true_invariant", best["invariant"]), rival)
        obstacles += rival.everything.obstacles

    return Verification(
        scm=model.name,
        claims=stated,
        objective=objective,
        inputs=binding.usable,
        independences={"marginal": marginal, "conditional": conditional},
        constraints=() if objective.invariance else tuple(map(implied.constraint, objective.constraints)),
        stability=implied.stability(),
        lemma_1=implied.lemma_1(),
        definition_1={name: implied.definition_1(name, rule) for name, rule in rules.items()},
        predictors=scores,
        proposition_2=comparison,
        adaptation=implied.adaptation(conditional),
        test_environments=model.test_environments,
        rows=rows,
        sampled_because=tuple(dict.fromkeys(obstacles)),
        cut=implied.cut(logged) if objective.cuts else None,
        impossible=tuple(level for level in model.environments if level not in evidence.environments),
    )


def _share_roles(scm: SCM, graph: CausalGraph) -> tuple[SCM, CausalGraph]:
    """Let an SCM and a believed graph each take the environment and the label that only the other names."""

    def lacking(taker: CausalGraph, giver: CausalGraph) -> Mapping[str, str]:
        named = {role: getattr(giver, role) for role in ("environment", "label") if getattr(taker, role) is None}
        return {role: name for role, name in named.items() if name in taker}

    return scm.with_roles(**lacking(scm.variables, graph)), graph.with_roles(**lacking(graph, scm.variables))


class _Implied:
    """What one objective says about one SCM."""

    def __init__(self, evidence: Evidence, binding: Binding) -> None:
        self.evidence, self.binding, self.objective = evidence, binding, binding.objective
        self.inputs, self.environment, self.label = binding.inputs, evidence.environment, evidence.label
        self.several = len(self.objective.environments) > 1

    def cut(self, logged: Evidence) -> Claim:
        """Weigh the joint of the `logged` rows as the objective says, and compare it with that of the SCM once cut."""
        objective, variables = self.objective, self.binding.variables
        cut = ", ".join(objective.cut)
        statement = f"in every environment, the weighed rows are those in which {cut} is set at random"
        nodes = (*objective.environments, objective.label, *objective.graph.features, *objective.graph.nuisances)
        names = list(dict.fromkeys([self.environment, *variables(nodes)]))
        try:
            joint, wanted = logged.network.joint(names), self.evidence.network.joint(names)
        except NotEnumerable as obstacle:
            return Claim(statement, None, reason=f"not checked, since {obstacle}")
        joint, wanted = joint / joint.sum(), wanted / wanted.sum()

        def margin(table: Array, kept: Sequence[str]) -> Array:
            return table.sum(tuple(at for at, name in enumerate(names) if name not in kept), keepdims=True)

        for each in objective.cuts:
            own, blanket = variables([each.node]), variables(each.blanket)
            together, apart = margin(joint, [*own, *blanket]), margin(joint, blanket)
            at_random = math.prod(margin(wanted, [name]) for name in own)
            joint = joint * apart * at_random / np.where(together > 0, together, 1)
        mass = margin(wanted, [self.environment])
        gap = np.abs(joint - wanted) / np.where(mass > 0, mass, 1)
        no_overlap = "there is no overlap: some value never occurs with some of its blanket's"
        return Claim(statement, True, Estimate(float(gap.max())), "" if np.isclose(joint.sum(), 1) else no_overlap)

    def independence(self, conditional: bool) -> Claim:
        void = _SEVERAL if self.several else self._void(self.inputs)
        claim = self._apart(self.inputs, [self.label] if conditional else [])
        return self._claim(claim, void, self._objection(conditional))

    def constraint(self, constraint: Constraint) -> Claim:
        cores = [name for node in constraint.features for name in self.binding.usable[node]]
        against = constraint.environment if self.several else None
        claim = self._apart(cores, self.binding.variables(constraint.given), against)
        return self._claim(claim, self._void(cores, against))

    def stability(self) -> Claim:
        environments = ", ".join(self.evidence.scm.variables.environments)
        unstable = "" if self.objective.stable else f"no features separate {self.label} from {environments}"
        return self._claim(self._apart([self.label], self.inputs), self._void(self.inputs) or unstable)

    def lemma_1(self) -> Claim:
        statement = f"P({self.label} | {named(self.inputs)}) is the same wherever P({self.label}) is"
        reason = _SEVERAL if self.several else self._void(self.inputs)
        if not reason and self._objection(True):
            reason = "it needs the conditional independence, which the graph does not imply"
        if not reason and not self.evidence.discrete_label:
            reason = "it needs a discrete label"
        if reason:
            return Claim(statement, None, reason=reason)
        return Claim(statement, True, self.evidence.gap(self._apart([self.label], self.inputs), same_prior=True))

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
        claims["anchor"] = self._claim(self._apart(*sides), self._void(anchor))
        if adaptation.relearn:
            causes = (
                (node, shared_cause(self.evidence.scm, self.binding, node))
                for node in adaptation.anchor
                if node in adaptation.relearn
            )
            unmet = (
                f"adapting assumes that {node} has independent parts, but {by} ties them" for node, by in causes if by
            )
            claims["relearn"] = self._beside(adaptation.relearn, anchor, next(unmet, ""))
        if adaptation.blocked:
            objection = f"relearning {named(adaptation.blocked)} needs labels"
            claims["blocked"] = self._beside(adaptation.blocked, anchor, objection)
        return claims

    def _beside(self, nodes: Sequence[str], anchor: Sequence[str], objection: str) -> Claim:
        """Check that what some nodes hold beside the anchor is independent of it, given label and environment."""
        rest = sorted({name for node in nodes for name in self.binding.members[node]}.difference(anchor))
        claim = Independence(tuple(rest), tuple(anchor), (Condition(self.label), Condition(self.environment)))
        void = self._void(anchor) or ("" if rest else "the shift reaches none of those variables")
        try:
            return self._claim(claim, void, objection)
        except NotExact as obstacle:
            return Claim(str(claim), None, reason=f"not checked, since {obstacle.__cause__}")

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

    def _void(self, variables: Sequence[str], against: str | None = None) -> str:
        """Say why a claim about some variables has nothing to be about; nothing if it has."""
        if against in (None, self.environment) and len(self.evidence.environments) < 2:
            return "there is only one environment"
        if variables:
            return ""
        return "no penalized feature has a true core" if self.objective.penalize else "no feature is left"

    def _apart(self, names: Sequence[str], given: Sequence[str], against: str | None = None) -> Independence:
        return Independence(tuple(names), (against or self.environment,), tuple(map(Condition, given)))

    def _claim(self, claim: Independence, void: str, objection: str = "") -> Claim:
        if void:
            return Claim(str(claim), None, reason=void)
        return Claim(str(claim), not objection, self.evidence.gap(claim), objection)
