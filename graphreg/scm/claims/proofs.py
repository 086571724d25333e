"""Whether a claim holds in every SCM of a graph: a derivation, a counterexample, or neither."""

import math
import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any, Literal

import numpy as np

from graphreg.errors import GraphregError
from graphreg.files import StrPath
from graphreg.graph import CausalGraph, Node, Role
from graphreg.graph.causal_graph import as_graph
from graphreg.graph.formats import load_graph
from graphreg.graph.formats.blocks import DIVISIBLE_ROLES
from graphreg.graph.formats.graph_files import SUFFIXES, read_text
from graphreg.graph.formats.yaml_graph import GRAPH_KEYS, SCM_KEYS, read_sections
from graphreg.objective import derive
from graphreg.scm.claims import calculus
from graphreg.scm.claims.checking import Checker
from graphreg.scm.claims.reading import parse
from graphreg.scm.claims.terms import Condition, Independence, Inequality, Score, Statement
from graphreg.scm.files.yaml_scm import load_scm, write_scm
from graphreg.scm.mechanisms import BINARY, Array, Columns, Discrete, Level, Levels
from graphreg.scm.model import SCM
from graphreg.scm.random_models import variables_of
from graphreg.scm.verification.report import Claim

MAX_VARIABLES, MAX_CELLS, MAX_COMPLETIONS = 40, 1 << 16, 64


@dataclass(frozen=True)
class Proof:
    """What `prove` found. It prints as a report.

    Attributes
    ----------
    claim, graph : str
    verdict : {"proved", "refuted", "open"}
    steps : tuple of str
        The derivation; or what the counterexample shows; or what was tried.
    counterexample : SCM or None
        It holds the claim among its `claims`, so `verify` denies it.
    denial : Claim or None
        The claim's exact figures on the counterexample.
    """

    claim: str
    graph: str
    verdict: Literal["proved", "refuted", "open"]
    steps: tuple[str, ...]
    counterexample: SCM | None = None
    denial: Claim | None = None

    @property
    def reason(self) -> str:
        """The steps, a line each."""
        return "\n".join(self.steps)

    def to_dict(self) -> dict[str, Any]:
        """Return the result as plain JSON values. The counterexample is the text of its file."""
        told = {"claim": self.claim, "graph": self.graph, "verdict": self.verdict, "reason": self.reason}
        found = self.counterexample and write_scm(self.counterexample)
        denial = self.denial and self.denial.to_dict()
        return told | {"steps": list(self.steps), "counterexample": found, "denial": denial}

    def __str__(self) -> str:
        return "\n  ".join([f"{self.verdict}, for {self.graph}: {self.claim}", *self.steps])


def prove(
    graph: CausalGraph | SCM | StrPath,
    claim: str,
    *,
    environment: str | None = None,
    label: str | None = None,
    seed: int = 0,
) -> Proof:
    """Find out whether a claim holds in every SCM of a graph.

    Parameters
    ----------
    graph : CausalGraph, SCM or path
        Of an SCM, only the variables, the edges and the blocks count. An unsure graph stands for all its completions.
    claim : str
        Such as ``"x ⊥ e | y"``, or ``"accuracy(invariant, worst) >= accuracy(plain, worst)"``.
    environment, label : str, optional
        Nodes to take as the environment and the label.
    seed : int
        Where the search for a counterexample starts.

    Raises
    ------
    GraphregError
        If the claim is malformed; or if it does not follow, and the graph is too large to search.

    Examples
    --------
    >>> prove(CausalGraph([("e", "x"), ("x", "y")]), "P(y | do(x)) = P(y | x, e)").verdict
    'proved'
    """
    written, given = parse(claim), _loaded(graph).with_roles(environment=environment, label=label)
    whole, blocks = (given._data, given.blocks) if isinstance(given, SCM) else (given, None)
    completions = list(islice(whole.completions(), MAX_COMPLETIONS + 1))
    if len(completions) > MAX_COMPLETIONS:
        raise GraphregError(
            f"{whole.name} has over {MAX_COMPLETIONS} completions. Settle edges such as {whole.unsure[0]}."
        )
    checkers = [Checker(_template(each, blocks, written), method="exact") for each in completions]
    if whole.unsure and "invariant" in _names(written) and "invariant" not in whole:
        for question in derive(whole).questions[:1]:
            raise GraphregError(
                f"{whole.name}: what the invariant predictor reads depends on the unsure edge {question.edge}. Settle "
                "that, or list the predictor's variables."
            )
    unseen = [name for name in whole.with_role(Role.UNSEEN) if (name, whole.label) in whole.edges]
    first = []
    if unseen:
        first.append(f"in the data graph: the choice follows beliefs about {', '.join(unseen)}, which is unseen")
    derived = {checker: _derivation(checker, claim) for checker in checkers}
    for checker in (checker for checker, steps in derived.items() if steps is None):
        if refutation := _refutation(checker, claim, seed):
            return replace(refutation, steps=(*first, *refutation.steps))
    if all(derived.values()):
        steps = dict.fromkeys(step for each in derived.values() for step in each or ())
        if whole.unsure:
            first.append("in each completion, by these steps:")
        return Proof(claim, whole.name, "proved", (*first, *steps))
    tried = "no derivation was found, and no counterexample among variables of few values. That proves nothing"
    return Proof(claim, whole.name, "open", (tried,))


def _loaded(source: CausalGraph | SCM | StrPath) -> CausalGraph | SCM:
    if not isinstance(source, str | os.PathLike):
        return source if isinstance(source, SCM) else as_graph(source)
    file = Path(source)
    is_yaml = SUFFIXES.get(file.suffix.lower()) == "yaml"
    if is_yaml and "mechanisms" in read_sections(read_text(file), str(file), GRAPH_KEYS + SCM_KEYS):
        return load_scm(file)
    return load_graph(file)


class _Even(Discrete):
    """A mechanism that has parents and values, and no numbers yet."""

    def __init__(self, parents: Iterable[str], values: Levels) -> None:
        self.parents, self.values = tuple(parents), values

    def probabilities(self, parents: Columns) -> Array:
        return np.full(len(self.values), 1 / len(self.values))


def _template(graph: CausalGraph, blocks: dict[str, tuple[str, ...]] | None, claim: Statement) -> SCM:
    """Return an SCM of the graph that has the variables and values which a claim speaks of.

    Shifted nodes are split into their core and the rest only if the claim names such parts, and then all of them are.
    """
    scores = [term for term in (claim.terms if isinstance(claim, Inequality) else ()) if isinstance(term, Score)]
    if blocks is not None or all(name in graph for name in _names(claim)):
        graph = graph.replace(*(replace(node, atomic=True) for node in graph.nodes if node.role in DIVISIBLE_ROLES))
    variables, parts = variables_of(graph)
    if scores and not variables.environments:
        variables = variables.replace(Node("(environment)", Role.ENVIRONMENT))

    named = [Condition(variables.environment or "", score.environment) for score in scores if not score.split]
    levels = {name: _levels([*claim.conditions, *named], name) for name in variables.dag.parents}
    levels |= dict.fromkeys(variables.with_role(Role.SELECTION), BINARY)
    tests: Levels = ()
    if scores and (environment := graph.environment):
        last = levels[environment][-1]
        tests = (f"{''.join(map(str, levels[environment]))}_new" if isinstance(last, str) else last + 1,)
        levels[environment] += tests
    mechanisms = {name: _Even(parents, levels[name]) for name, parents in variables.dag.parents.items()}
    return SCM(variables, mechanisms, blocks=blocks or parts, test_environments=tests)


def _names(claim: Statement) -> list[str]:
    """List the variables and the predictors that a claim names, but for the plain one."""
    names = [*claim.left, *claim.right, *claim.strata] if isinstance(claim, Independence) else []
    for term in claim.terms if isinstance(claim, Inequality) else ():
        names += (term.predictor, *term.inputs) if isinstance(term, Score) else (term.mean_of or "",)
    return [name for name in names if name not in ("", "plain")] + [each.name for each in claim.conditions]


def _levels(conditions: Iterable[Condition], name: str) -> Levels:
    """Return 0 and 1, with the numbers that a claim names and those beyond its bounds; or else its names for values."""
    own = [each for each in conditions if each.name == name and each.value is not None]
    numbers: set[Level] = set(BINARY)
    with suppress(ValueError, OverflowError):
        for each in own:
            number = float(each.value or 0)
            steps = (0,) if each.sign == "=" else (0, 1) if each.sign in (">", "<=") else (-1, 0)
            numbers |= {(int(number) if number == int(number) else number) + step for step in steps}
        return tuple(sorted(numbers))
    names = tuple(dict.fromkeys(str(each.value) for each in own))
    return (*names, f"not_{names[0]}") if len(names) < 2 else names


def _derivation(checker: Checker, claim: str) -> list[str] | None:
    statement, dag = checker.read(claim), checker.scm._dag
    if isinstance(statement, Independence):
        return calculus.separation(dag, statement)
    invariant = any(isinstance(term, Score) and term.predictor == "invariant" for term in statement.terms)
    return calculus.derivation(dag, statement, invariant and bool(checker.binding.objective.cut))


def _refutation(checker: Checker, claim: str, seed: int) -> Proof | None:
    template, statement = checker.scm, checker.read(claim)
    cells = _search_size(checker, statement)
    from graphreg.scm.claims.search import candidates  # it loads torch, which a proof does not need

    for found in candidates(checker, statement, cells, seed):
        if (denial := Checker(found, method="exact").check(claim)).verdict != "denied":
            continue
        steps = [f"in the counterexample, exactly: {denial.figures}"]
        if isinstance(statement, Independence):
            path = calculus.open_path(template._dag, statement)
            steps = [f"{path} is open", f"in the counterexample, a probability differs by {denial.figures}"]
        found.claims = (claim,)
        return Proof(claim, template.name, "refuted", (*steps, *filter(None, [denial.reason])), found, denial)
    return None


def _search_size(checker: Checker, statement: Statement) -> int:
    """Return the cells of the tables, or of the largest joint, and refuse more than can be searched."""
    scm, network = checker.scm, checker.everything.network
    if isinstance(statement, Independence):
        asked = [[*statement.left, *statement.right, *statement.strata]]
    else:
        asked = [[*t.inputs, checker.logged.label] if isinstance(t, Score) else t.names for t in statement.terms]
    cells = sum(network._cells([*parents, name]) for name, parents in network.parents.items())
    if len(scm.mechanisms) <= MAX_VARIABLES and cells <= MAX_CELLS:
        cells = max([cells, *(network.largest_step(names) for names in asked)])
        if cells <= MAX_CELLS:
            return cells
    raise GraphregError(
        f"the claim does not follow by the rules, and {scm.name} is too large to search for a counterexample: it has "
        f"{len(scm.mechanisms):,} variables and needs about 10^{math.log10(cells):.0f} cells, and the limits are "
        f"{MAX_VARIABLES} and {MAX_CELLS:,}. Leave out the nodes that the claim does not need."
    )
