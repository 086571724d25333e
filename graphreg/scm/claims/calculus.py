"""Derivations that hold in every SCM of a graph: d-separation, the rules of do-calculus, and algebra.

The three rules are Pearl's (*Causal Diagrams for Empirical Research*, 1995), each asked as one d-separation. A
further parent of a variable stands for whether it is set: where that parent is separated from what is asked about,
setting the variable makes no difference. The rules take every row to have some chance.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from graphreg.graph import Dag, GraphPath
from graphreg.scm.claims.terms import (
    SIGNS,
    Condition,
    Conditions,
    Expectation,
    Independence,
    Inequality,
    Score,
    Term,
    value_of,
)

_SWITCH = " switch"  # no user's name starts with a space
_MOST_BOUNDED = 8  # probabilities in an inequality: the algebra doubles with each


def open_path(dag: Dag, claim: Independence, switched: str | None = None) -> GraphPath | None:
    """Return a path that keeps an independence from following; None if it follows."""
    fixed = {each.name for each in claim.do}
    edges = [*(edge for edge in dag.edges if edge[1] not in fixed), *([(_SWITCH, switched)] if switched else [])]
    given = {each.name for each in claim.conditions}
    return Dag([*dag.parents, _SWITCH], edges).open_path(claim.left, claim.right, given)


def separation(dag: Dag, claim: Independence) -> list[str] | None:
    """Return the one step that proves an independence, if it follows."""
    if open_path(dag, claim):
        return None
    cut = f", once the edges into {_names(claim.do)} are cut" if claim.do else ""
    given = f"given {_names(claim.conditions)}" if claim.conditions else "with nothing given"
    left, right = (", ".join(side) or "nothing" for side in (claim.left, claim.right))
    return [f"d-separation: no path between {left} and {right} is open {given}{cut}"]


def derivation(dag: Dag, claim: Inequality, weighed: bool) -> list[str] | None:
    """Return the steps that prove a comparison, if any are found. The invariant predictor may be `weighed`."""
    import sympy

    chain_rules: list[str] = []
    routes: dict[Term, dict[Term, str]] = {}  # from each term to its simplest form, with the step that leaves each
    symbols: dict[Term, Any] = {}
    order = {name: place for place, name in enumerate(dag.order())}

    def symbol(term: Term) -> Any:
        if isinstance(term, Score):
            return symbols.setdefault(term if weighed else replace(term, predictor=""), sympy.Dummy())
        route = routes[term] = {}
        while move := next(_moves(dag, term), None):
            route[_sorted(term)] = f"{term} = {move[0]}, by {move[1]}"
            term = move[0]
        route[_sorted(term)] = ""
        return symbols.setdefault(_sorted(term), sympy.Dummy())

    def ending(words: str) -> list[str]:
        """Tell a step only while some route to the same end has yet to join."""
        steps = (
            step
            for route in routes.values()
            for term, step in route.items()
            if any(term not in other for other in routes.values() if [*route][-1] in other)
        )
        return [*dict.fromkeys([*chain_rules, *steps]), words]

    def factorized(term: Term) -> Any:
        if isinstance(term, Score) or len(term.event) < 2:
            return symbol(term)
        event = sorted(term.event, key=lambda each: order[each.name])
        factors = [replace(term, event=(each,), given=(*term.given, *event[:at])) for at, each in enumerate(event)]
        chain_rules.append(f"{term} = {' '.join(map(str, factors))}, by the chain rule")
        return math.prod(map(symbol, factors))

    left, right = (value_of(side, factorized, sympy.Rational) for side in (claim.left, claim.right))
    room = sympy.cancel(right - left if "<" in claim.sign else left - right)
    if room.is_Rational:
        words = "the two sides are the same" if room == 0 else f"the two sides differ by {abs(room)}"
        return ending(words) if SIGNS[claim.sign.replace("<", ">")](room, 0) else None
    if claim.sign in "<>":
        return None
    if _is_identity(claim):
        return ["the two sides are the same once each conditional probability is written as a ratio"]
    if claim.sign == "=" or len(symbols) > _MOST_BOUNDED:
        return None
    chances = (each for term, each in symbols.items() if isinstance(term, Expectation) and term.event)
    if sympy.cancel(room.subs({each: 1 / (1 + sympy.Dummy(positive=True)) for each in chances})).is_nonnegative:
        return ending("every probability lies between 0 and 1")
    return _more_inputs(claim, weighed)


def _moves(dag: Dag, term: Expectation) -> Iterator[tuple[Expectation, str]]:
    """Yield the terms that one rule makes of this one: a condition less, or a `do` for a condition."""
    named = [*(each.name for each in term.event + term.given + term.do), *filter(None, [term.mean_of])]
    if len(set(named)) < len(named) or any(each.sign != "=" for each in term.given):
        return  # a bound on a variable blocks no path
    asked = (term.mean_of,) if term.mean_of else tuple(each.name for each in term.event)

    def less(conditions: Conditions, one: Condition) -> Conditions:
        return tuple(each for each in conditions if each != one)

    for each in term.given:
        if not open_path(dag, Independence(asked, (each.name,), less(term.given, each), term.do)):
            yield replace(term, given=less(term.given, each)), f"rule 1: {each.name} is d-separated, given the rest"
    for each in term.do:
        if not open_path(dag, Independence(asked, (_SWITCH,), term.given, less(term.do, each)), each.name):
            yield replace(term, do=less(term.do, each)), f"rule 3: setting {each.name} has no effect here"
    for each in term.given:
        if not open_path(dag, Independence(asked, (_SWITCH,), term.given, term.do), each.name):
            moved = replace(term, given=less(term.given, each), do=(*term.do, each))
            yield moved, f"rule 2: no back-door path from {each.name} is open"


def _is_identity(claim: Inequality) -> bool:
    """Say whether two sides are equal by the definition of conditional probability alone, as in Bayes' rule."""
    import sympy

    joints: defaultdict[object, Any] = defaultdict(sympy.Dummy)

    def joint(conditions: Conditions, do: Conditions) -> Any:
        uncertain = frozenset(conditions) - set(do)
        return joints[uncertain, frozenset(do)] if uncertain else sympy.Integer(1)

    def ratio(term: Term) -> Any:
        if isinstance(term, Score) or term.mean_of:
            return joints[term]
        return joint(term.event + term.given, term.do) / joint(term.given, term.do)

    return bool(sympy.cancel(value_of((*claim.left, *claim.right, "-"), ratio, sympy.Rational)) == 0)


def _sorted(term: Expectation) -> Expectation:
    return replace(term, given=tuple(sorted(term.given, key=str)), do=tuple(sorted(term.do, key=str)))


def _more_inputs(claim: Inequality, weighed: bool) -> list[str] | None:
    """On its own training rows, the best predictor from more inputs is no worse."""
    match (claim.left, claim.right) if ">" in claim.sign else (claim.right, claim.left):
        case [(Score(split="train") as high,), (Score(split="train") as low,)] if high.metric == low.metric:
            better, worse = (high, low) if high.metric == "accuracy" else (low, high)
            if set(worse.inputs) <= set(better.inputs) and not (weighed and better.predictor == "invariant"):
                return ["Bayes optimality: in training, the best predictor does no worse than any that reads less"]
    return None


def _names(conditions: Conditions) -> str:
    return ", ".join(each.name for each in conditions)
