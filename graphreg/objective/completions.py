"""The objective of a graph with unsure edges: the most that is valid in every completion, and what to ask."""

from collections.abc import Container, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import get_args

from graphreg.graph import CausalGraph, GraphPath, Role, Unsure
from graphreg.objective.adaptation import ONLY_LABELS
from graphreg.objective.cases import Case, find_cases, training_of
from graphreg.objective.derivation import derive_sure, derived_as, grouped_constraints, required_label
from graphreg.objective.integration import data_graph
from graphreg.objective.objective import Objective
from graphreg.objective.parts import Adaptation, Answer, Cut, Invariance, Question, Reason, Status
from graphreg.objective.targets import whole

_MOST_TOLD = 4  # features


def derive(graph: CausalGraph, *, environment: str | None = None, label: str | None = None) -> Objective:
    """Read off a graph which features to keep, penalize and drop, and which penalty is valid.

    This extends proposition 1 of Feder et al. from causal and anti-causal users to any graph. Where edges are
    unsure, the objective is the most that is valid in every completion, and has `questions`.

    Parameters
    ----------
    graph : CausalGraph
    environment, label : str, optional
        Nodes to take as the environment and the label, in place of those that the graph declares.

    Raises
    ------
    ObjectiveError
        If the graph has no label, or none of an environment, a nuisance and a known exposure. A graph with no valid
        objective raises nothing: see `status`. Also if the unsure edges that matter have over 2,000
        completions.

    Examples
    --------
    >>> derive(CausalGraph([("e", "x"), ("y", "x")], confounded=[("e", "y")])).invariance
    'conditional'
    """
    if not isinstance(graph, CausalGraph):
        raise TypeError(f"derive takes a CausalGraph, not {type(graph).__name__}. Get one from load_graph(path).")
    graph = graph.with_roles(environment=environment, label=label)
    if not graph.unsure:
        return derive_sure(graph)
    required_label(graph)
    return Doubts(graph, find_cases(graph)).objective


@dataclass(frozen=True, eq=False)
class Doubts:
    """A graph's cases, and what they have in common."""

    graph: CausalGraph
    cases: Sequence[Case]

    @cached_property
    def agree(self) -> bool:
        """Whether all ask for the same training."""
        return len({training_of(case.example) for case in self.cases}) == 1

    @cached_property
    def objective(self) -> Objective:
        """The objective that is valid in all."""
        covers = [case.cover for case in self.cases]
        found, covers = (covers[0], covers) if self.agree else _common(covers)
        held = (each for each in get_args(Invariance) if all(_holds(cover, found, each) for cover in covers))
        classes = {case.example.user_class for case in self.cases}
        return replace(
            found,
            invariance=next(held, None) if found.inputs and len(found.environments) <= 1 else None,
            graph=self.graph,
            data_graph=data_graph(self.graph._cover()),
            stable=not found.drifts
            and all(_apart(each, found.environments, found.label, found.inputs, found.penalize) for each in covers),
            user_class=classes.pop() if len(classes) == 1 else None,
            _witnesses=self.cases[0].example._witnesses,
            _doubts=self,
        )

    @cached_property
    def questions(self) -> tuple[Question, ...]:
        """The edges whose answer changes the objective, those that can win the most inputs first."""
        if self.agree:
            return ()
        found = []
        for edge in self._deciding_edges():
            among = {option: [case for case in self.cases if case.answers[edge] == option] for option in edge.options}
            outcomes = {option: Doubts(self.graph, cases).objective for option, cases in among.items() if cases}
            left = sum(len({training_of(case.example) for case in cases}) for cases in among.values()) / len(outcomes)
            gain = sum(len(each.inputs) * each.trainable for each in outcomes.values()) / len(outcomes)
            found.append((-gain, left, edge, _asked(edge, self.objective, outcomes)))
        return tuple(each[-1] for each in sorted(found, key=lambda each: each[:-1]))

    def _deciding_edges(self) -> list[Unsure]:
        """Those that change the objective alone. Where no edge can turn alone, those that narrow it down."""
        edges = list(self.cases[0].answers)
        known = {tuple(case.answers[edge] for edge in edges): training_of(case.example) for case in self.cases}

        def turns(at: int) -> bool:
            others: dict[Hashable, Hashable] = {}
            return any(others.setdefault(way[:at] + way[at + 1 :], own) != own for way, own in known.items())

        def narrows(at: int) -> bool:
            return len({frozenset(own for way, own in known.items() if way[at] == other[at]) for other in known}) > 1

        return [edges[at] for at in list(filter(turns, range(len(edges)))) or filter(narrows, range(len(edges)))]

    def reasons(self) -> Iterator[Reason]:
        """Take each node's reason from a completion that treats it as all must."""
        actions = self.objective.actions
        for name in (*self.graph.features, *self.graph.nuisances, *self.graph.with_role(Role.UNSEEN)):
            action, told = actions.get(name, "drop"), (case.example.reason(name) for case in self.cases)
            text = "what is right for it depends on how the unsure edges go"
            text = text if action == "drop" else "that is valid whichever way the unsure edges go"
            doubted = action == "drop" and any(name in case.example.inputs for case in self.cases)
            alike = (each for each in told if each and each.action == action and not doubted)
            yield next(alike, Reason(name, action, text, GraphPath((name,))))

    def adaptation(self) -> Adaptation:
        """Allow only what every case allows."""
        found = [case.cover.adaptation for case in self.cases]
        if self.agree and len({replace(each, reasons=()) for each in found}) == 1:
            example = self.cases[0].example.adaptation
            return example if example.anchor == found[0].anchor else found[0]
        return replace(ONLY_LABELS, reasons=("Adapting needs labels until the unsure edges are settled.",))


def _common(objectives: Sequence[Objective]) -> tuple[Objective, list[Objective]]:
    """Leave out each feature that has no one valid treatment, until none is left. Also return what all is judged by."""
    unused, narrower = set[str](), (cases := [derived_as(each.graph, each.graph, ()) for each in objectives])
    while True:
        offered = [{whole(target): target for target in _harmless(each)} for each in narrower]
        wanted = {name for each in narrower for name in each.inputs}
        if all(each.stable and _apart(each, each.environments, each.label, sorted(wanted), ()) for each in narrower):
            offered = [{name: name for name in wanted}]  # together they are stable in all, so each is used whole
        usable = {name for name in wanted if all(name in each for each in offered)}
        split = {name for name in usable if any(each[name] != name for each in offered)}
        givens = {name: _givens(cases, name) for name in split}
        if not (doubtful := (wanted - usable) | {name for name in split if None in givens[name].values()}):
            break
        unused |= doubtful
        narrower = [derived_as(each.graph, each.graph, (), unused) for each in objectives]
    first, cuts = cases[0], _common_cuts(cases)
    status: Status = "none_valid" if cuts is None else "enforce" if split else "none_needed" if usable else "no_signal"
    return replace(
        first,
        status=status,
        keep=tuple(sorted(usable - split)),
        penalize=tuple(sorted(split)),
        drop=tuple(sorted({*first.drop, *first.inputs} - usable)),
        constraints=grouped_constraints(givens, first.label, several=len(first.environments) > 1),
        cuts=cuts or (),
    ), cases


def _harmless(case: Objective) -> list[str]:
    """List the targets that a case uses, or that say nothing there. One whose tie would not last is neither."""
    targets, selection = case._witnesses.targets, case._witnesses.fixing.graph.with_role(Role.SELECTION)
    tied = () if targets.stable else targets.split.connected([case.label], {*targets.admitted, *selection})
    return [target for target in targets.admitted if target in targets.chosen or target not in tied]


def _givens(cases: Sequence[Objective], name: str) -> dict[str, tuple[str, ...] | None]:
    """For each environment node that may move a feature, find what separates it from the core in every case."""
    tried = [(cases[0].label,), (), *(each.given for case in cases for each in case.constraints)]
    below = (case._witnesses.fixing.graph.dag.connected([name], {case.label}) for case in cases)
    movers = sorted(set().union(*below).intersection(cases[0].environments)) or cases[0].environments
    valid = (
        (
            given
            for given in dict.fromkeys(tried)
            if not {name, mover} & {*given} and all(_apart(case, [name], mover, given, [name]) for case in cases)
        )
        for mover in movers
    )
    return {mover: next(each, None) for mover, each in zip(movers, valid, strict=True)}


def _apart(case: Objective, names: Sequence[str], other: str, given: Sequence[str], cored: Container[str]) -> bool:
    """Tell whether one case separates some nodes from another. Those that are `cored` count by their cores."""
    split, selection = case._witnesses.targets.split, case._witnesses.fixing.graph.with_role(Role.SELECTION)
    cores = {whole(node): node for node in split.parents if node != whole(node) and whole(node) in cored}
    known = {*(cores.get(name, name) for name in given), *selection}
    return split.connected([other], known).isdisjoint(cores.get(name, name) for name in names)


def _holds(case: Objective, objective: Objective, invariance: str) -> bool:
    """Tell whether all inputs have an invariance in one case, which is also what the constraints ask."""
    given = (objective.label,) if invariance == "conditional" else ()
    asked_for = all(each.given == given for each in objective.constraints)
    return asked_for and all(
        _apart(case, objective.inputs, each, given, objective.penalize) for each in objective.environments
    )


def _common_cuts(cases: Sequence[Objective]) -> tuple[Cut, ...] | None:
    """A larger blanket gives the same weights, unless it holds a descendant. Return None where no cuts serve all."""
    if any(case.uncut for case in cases) or len({tuple(cut.node for cut in case.cuts) for case in cases}) > 1:
        return None
    cuts = []
    for alike in zip(*(case.cuts for case in cases), strict=True):
        cuts.append(cut := Cut(alike[0].node, tuple(sorted({name for each in alike for name in each.blanket}))))
        for case, own in zip(cases, alike, strict=True):
            if case.data_graph.dag.descendants([cut.node]).keys() & set(cut.blanket).difference(own.blanket):
                return None
    return tuple(cuts)


def difference(before: Objective, after: Objective, contrast: bool = True) -> str:
    """Say what becomes of each node that two objectives treat differently, and with `contrast` what did before."""
    if not after.trainable and after.status != before.status:
        return f"none could be trained ({after.status})"
    changes = [
        f"{name} would be {_treatment(after, name)}" + (f", not {_treatment(before, name)}" if contrast else "")
        for name in (*before.graph.features, *before.graph.nuisances)
        if _treatment(before, name) != _treatment(after, name)
    ]
    more = f"; and {len(changes) - _MOST_TOLD} more" if len(changes) > _MOST_TOLD else ""
    return "; ".join(changes[:_MOST_TOLD]) + more


def _treatment(objective: Objective, name: str) -> str:
    """Say in a few words what an objective does with a feature or a nuisance."""
    penalties = [
        (f"against {each.environment} " if each.one_of_several else "")
        + (f"given {', '.join(each.given)}" if each.given else "marginally")
        for each in objective.constraints
        if name in each.features
    ]
    if name in objective.culprits:
        return "without a valid weight" if name in objective.uncut else "without a valid penalty"
    if cut := next((each for each in objective.cuts if each.node == name), None):
        return f"cut by the weight {cut}"
    return f"penalized {' and '.join(penalties)}" if penalties else "kept" if name in objective.keep else "dropped"


def _asked(edge: Unsure, now: Objective, outcomes: Mapping[str, Objective]) -> Question:
    """Put an edge as a question, with what each of its options would make of the objective."""
    graph = now.graph

    def clause(option: str) -> str:
        cause, effect = (edge.b, edge.a) if option == "<-" else (edge.a, edge.b)
        if option not in ("->", "<-"):
            return f"do {cause} and {effect} have a hidden common cause" if option else "is there no such tie"
        if cause in graph.environments:
            return f"does {cause} move {effect}"
        if graph.label in (cause, effect):
            return f"do people choose by {cause}" if effect == graph.label else f"does their choice shape {effect}"
        return f"does {cause} affect {effect}"

    text = ", or ".join(map(clause, outcomes))
    answers = tuple(
        Answer(
            edge.spelled(option),
            difference(now, each, contrast=False) or "nothing would change yet",
            tuple(name for name in each.inputs if name not in now.inputs),
            tuple(name for name in now.inputs if name not in each.inputs),
            graph.settled({edge: option}),
        )
        for option, each in outcomes.items()
    )
    names = (*graph.features, *graph.nuisances)
    touched = [
        name for name in names if any(_treatment(each, name) != _treatment(now, name) for each in outcomes.values())
    ]
    meanwhile = "; ".join(f"{name} is {_treatment(now, name)}" for name in touched[:_MOST_TOLD])
    return Question((edge.a, edge.b), str(edge), f"{text[0].upper()}{text[1:]}?", answers, meanwhile)
