"""Which unsure edges matter to a graph's objective, and the cases that their answers make."""

import math
from bisect import bisect_left
from collections.abc import Hashable
from dataclasses import dataclass
from itertools import islice

from graphreg.errors import ObjectiveError
from graphreg.graph import CausalGraph, Unsure
from graphreg.graph.unsure import Answers
from graphreg.objective.derivation import derive_sure
from graphreg.objective.objective import Objective

MOST_COMPLETIONS = 2_000
_EXACT_EFFORT = 15_000  # completions, times the size of the graph: up to here, no edge is set aside


@dataclass(frozen=True)
class Case:
    """Answers for the edges that matter, with the objective of one completion, and of the cover of them all."""

    answers: Answers
    example: Objective
    cover: Objective


def find_cases(graph: CausalGraph) -> list[Case]:
    """Settle only the edges that matter.

    The others stand in the *cover*, with all their options at once, so what it separates is separated in each
    completion. An edge is found to matter where the cover's objective is not that of the first and the last completion.
    """
    completer, size = graph._completer, len(graph.nodes) + len(graph.all_edges)
    few = math.prod(len(edge.options) for edge in graph.unsure) * size <= _EXACT_EFFORT
    matter = [edge for edge in graph.unsure if few or _may_set_environment(graph, edge)]
    while True:
        cases = []
        if len(ways := list(islice(completer.answers(matter), MOST_COMPLETIONS + 1))) > MOST_COMPLETIONS:
            raise ObjectiveError(
                f"{graph.source or graph.name}: the unsure edges that may matter have over {MOST_COMPLETIONS:,} "
                f"completions, which is the limit. Settle some of these first: {', '.join(map(str, matter))}."
            )
        for answers in ways:
            ends = [
                each for last in (False, True) for each in islice(completer.answers(graph.unsure, answers, last), 1)
            ]
            examples = [derive_sure(graph.settled(each)) for each in ends[: 1 + (ends[:1] != ends[1:])]]
            cover = derive_sure(graph._cover(answers)) if len(examples) > 1 else next(iter(examples), None)
            odd = [end for end, each in zip(ends, examples, strict=False) if training_of(each) != training_of(cover)]
            if odd:
                matter.append(_deciding(graph, answers, odd[0]))
                break
            if cover and (shaping := _shaping_cores(graph, answers, cover)):
                matter.append(shaping[0])
                break
            cases += [Case(answers, examples[0], cover)] if cover else []
        else:
            return cases


def _may_set_environment(graph: CausalGraph, edge: Unsure) -> bool:
    """No cover stands for such an edge, since a weight cannot be given an environment that its own node causes."""
    heads = {"->": edge.b, "<-": edge.a}
    return any(heads.get(option) in graph.environments for option in edge.options)


def _shaping_cores(graph: CausalGraph, answers: Answers, cover: Objective) -> list[Unsure]:
    """List the open edges on which it depends whether a cause of a penalized feature shifts.

    No cover stands for those. It leaves such a cause out of the feature's core, and some completion puts it in.
    """
    if not (edges := [edge for edge in graph.unsure if edge not in answers]) or not cover.penalize:
        return []
    least, data = derive_sure(graph.replace(unsure=answers).settled(answers)), cover.data_graph.dag
    without, within = least._witnesses.targets, cover._witnesses.targets
    # Where only some completions have a stable set, the shift may stop at any feature.
    surely = without.sources if without.stable and not within.stable else without.shifted
    causes = data.ancestors(parent for name in cover.penalize for parent in data.parents[name])
    doubtful = (within.shifted.keys() & causes.keys()) - surely.keys()
    return [edge for edge in edges if not doubtful.isdisjoint((edge.a, edge.b))]


def _deciding(graph: CausalGraph, fixed: Answers, completion: Answers) -> Unsure:
    """Unsettle a completion's other edges one by one, and return the first at which its objective changes."""
    others = [edge for edge in graph.unsure if edge not in fixed]

    def with_open(count: int) -> Hashable:
        return training_of(
            derive_sure(graph._cover({e: each for e, each in completion.items() if e not in others[:count]}))
        )

    start = with_open(0)
    return others[bisect_left(range(1, len(others)), True, key=lambda count: with_open(count) != start)]


def training_of(objective: Objective | None) -> Hashable:
    """Return a value that is equal where two objectives of the same nodes ask for the same training."""
    if objective is None:
        return None
    constraints = tuple((each.features, each.given, each.environment) for each in objective.constraints)
    return objective.status, objective.keep, objective.penalize, constraints, objective.drifts, objective.cuts
