"""Several environment nodes, known exposure, and a label that drifts."""

import pytest

from graphreg import Constraint, derive, parse_graph, partition

TWO = "month: environment, region: environment"
DRIFTS = "y: {drifts: true}"
LOGGED = "s: {role: selection, probability: chance}"


def graph(nodes, edges):
    return parse_graph(f"nodes: {{{nodes}}}\nedges: [{edges}]")


def constraints(objective):
    return [str(constraint) for constraint in objective.constraints]


def test_each_feature_is_held_against_the_node_that_reaches_it():
    objective = derive(graph(TWO, "month -> x, y -> x, region -> r -> y, region <-> y"))
    assert constraints(objective) == ["φ(x) ⊥ month | y", "φ(r) ⊥ region"]
    assert (objective.environments, objective.environment, objective.invariance) == (("month", "region"), "month", None)
    assert (
        "Σ_y Σ_k∈month MMD²(φ1(x) in k" in objective.formula() and r"\sum_{k \in \mathrm{region}}" in objective.latex()
    )
    assert "region moves part of it:  region → r" in objective.explain()
    assert "A label-conditional penalty on r against region would be wrong" in objective.explain()


def test_a_feature_that_two_nodes_reach_is_in_two_constraints_with_one_encoder():
    objective = derive(graph(TWO, "month -> x, region -> x, month -> z, y -> x, y -> z"))
    assert constraints(objective) == ["φ(z) ⊥ month | y", "φ(x) ⊥ month | y", "φ(x) ⊥ region | y"]
    assert len(set(objective.constraints)) == 3 and objective.formula().startswith("loss(f(φ1(z), φ2(x)), y)")


def test_environments_that_go_together_do_not_share_their_constraints():
    for tie in ("month <-> region", "month -> region"):
        objective = derive(graph(TWO, f"{tie}, month -> x, region -> z, y -> x, y -> z"))
        assert constraints(objective) == ["φ(x) ⊥ month | y", "φ(z) ⊥ region | y"]


def test_a_feature_is_a_culprit_if_one_of_its_nodes_has_no_valid_constraint():
    objective = derive(graph(f"{TWO}, s: selection", "month -> r, region -> r -> y -> s, region -> s, r -> s"))
    assert (objective.status, objective.culprits) == ("none_valid", ("r",))


def test_a_constraint_by_hand_equals_the_derived_one_whatever_the_environment_is_called():
    [derived] = derive(graph("site: environment", "site -> x, y -> x")).constraints
    assert derived.environment == "site" and str(derived) == "φ(x) ⊥ environment | y"
    assert {derived} == {Constraint(("x",), ("y",))} and derived != Constraint(("x",), ("y",), "y", "month")


def test_known_exposure_derives_as_if_there_were_no_selection_and_is_offered_as_a_mend():
    edges = "e -> x, y -> x, x -> s, e -> s"
    weighed, refused = derive(graph(LOGGED, edges)), derive(graph("s: selection", edges))
    assert (constraints(weighed), weighed.exposure) == (["φ(x) ⊥ environment | y"], ("chance",))
    assert "weighed by 1 / chance" in weighed.explain() and "s" in weighed.data_graph
    assert refused.status == "none_valid" and "probability: COLUMN on s" in refused.mends[0].change
    assert derive(refused.mends[0].graph).constraints == weighed.constraints


@pytest.mark.parametrize("route", ["", ", e -> y", ", e <-> y", ", e -> x_bar -> y"])
def test_a_drift_keeps_a_cause_that_moves_and_holds_a_symptom_given_the_label(route):
    cause = derive(graph(DRIFTS, f"e -> c -> y, e -> follower{route}"))
    assert (cause.status, cause.keep, cause.drifts, cause.stable) == ("none_needed", ("c",), True, False)
    assert "an intercept b is fitted for each environment" in cause.explain()
    assert (cause.adaptation.intercept, cause.adaptation.status) == ("labels", "nothing")

    both = derive(graph(DRIFTS, f"e -> c -> y -> x, e -> x{route}"))
    assert (both.keep, constraints(both)) == (("c",), ["φ(x) ⊥ environment | y"])
    adaptation = both.adaptation
    assert (adaptation.intercept, adaptation.anchor, adaptation.carries) == ("unlabelled", ("x",), "likelihood")
    assert not adaptation.base_rate  # the ratio of base rates would count the move of c twice

    symptom = derive(graph(DRIFTS, f"y -> x, e -> x{route}"))
    assert [rejection.constraint.given for rejection in symptom.rejected] == [()] and symptom.adaptation.base_rate


def test_a_drift_takes_up_a_selection_on_the_label_but_not_a_hidden_cause_of_a_feature():
    assert derive(graph(f"{DRIFTS}, s: selection", "e -> c -> y -> s, e -> s")).status == "none_needed"
    confounded = derive(graph(f"{DRIFTS}, h: latent", "e -> h -> y, h -> c -> y"))
    assert confounded.penalize == ("c",) and "no intercept takes up" in confounded.explain()


def test_the_new_keys_part_users_and_an_implied_edge_does_not():
    edges = "e -> x -> y, x -> s"
    graphs = {
        "plain": graph("s: selection", f"{edges}, e -> y"),
        "weighed": graph(LOGGED, f"{edges}, e -> y"),
        "drifting": graph(f"s: selection, {DRIFTS}", f"{edges}, e -> y"),
        "implied": graph(f"s: selection, {DRIFTS}", edges),
    }
    for grouping in ("graph", "objective"):
        found = [part.graphs for part in partition(graphs, grouping=grouping)]
        assert found == [("plain",), ("weighed",), ("drifting", "implied")]
