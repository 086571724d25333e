import json
import pickle
from collections import Counter
from dataclasses import replace

import pytest

import graphreg
from graphreg.graph.formats import parse_graph
from graphreg.objective import derive
from tests.graph.oracles import is_declared, is_open, random_graph
from tests.objective.transcription import naive_objective


@pytest.fixture(scope="module")
def objectives():
    """Those that cut or drift are checked against arithmetic, in test_cuts."""
    return list(filter(is_transcribed, (graphreg.derive(random_graph(seed)) for seed in range(1000))))


def is_transcribed(objective):
    return not (objective.cuts or objective.drifts)


def test_derive_agrees_with_a_transcription_of_the_steps(objectives):
    for objective in objectives:
        expected, told = naive_objective(objective.graph), json.loads(json.dumps(objective.to_dict()))
        told["drop"] = list(told["drop"])
        assert {key: told[key] for key in expected} == expected, graphreg.dump_graph(objective.graph)
    statuses = Counter(objective.status for objective in objectives)
    assert len(statuses) == 4 and min(statuses.values()) > 10
    assert any(objective.context for objective in objectives)


def test_each_node_has_one_reason_whose_path_the_user_wrote(objectives):
    for objective in objectives:
        actions = {name: action for action in ("keep", "penalize", "drop") for name in getattr(objective, action)}
        assert sorted((reason.node, reason.action) for reason in objective.reasons) == sorted(actions.items())
        for reason in objective.reasons:
            assert is_declared(objective.graph, reason.path), (objective.graph, reason)
            assert reason.path.nodes[-1] == reason.node or reason.action != "penalize"
            assert reason.node in objective.explain()


def test_a_rejection_runs_from_its_features_to_the_environment(objectives):
    for objective in objectives:
        for rejection in objective.rejected:
            path, link = rejection.path, rejection.opened_by
            assert path.nodes[0] in rejection.constraint.features and path.nodes[-1] == "e"
            assert is_declared(objective.graph, path) and (link is None or is_declared(objective.graph, link))
            assert rejection.constraint not in objective.constraints


def test_a_rejection_is_open_where_every_node_is_seen_and_whole(objectives):
    checked = 0
    for objective in objectives:
        graph = objective.graph.replace(*(replace(node, atomic=True) for node in objective.graph.nodes))
        if not graph.with_role("unseen"):
            for rejection in graphreg.derive(graph).rejected:
                assert is_open(graph, rejection.path, {*rejection.constraint.given, *graph.with_role("selection")})
                checked += 1
    assert checked > 200


def test_every_mend_derives_a_valid_objective(objectives):
    refusals = [objective for objective in objectives if not objective.trainable]
    for objective in refusals:
        for mend in (each for each in objective.mends if is_transcribed(derive(each.graph))):
            # A latent with no children selects nothing.
            weighed = [node.name for node in mend.graph.nodes if node.probability]
            unselected = mend.graph.replace(*(graphreg.Node(name, "latent") for name in weighed))
            assert naive_objective(unselected)["status"] == mend.status and mend.status in ("enforce", "none_needed")
            assert mend.change in objective.explain()
    assert sum(bool(objective.mends) for objective in refusals) > 50


def test_a_log_of_recommended_items_names_its_culprit_and_its_mends():
    objective = graphreg.derive(graphreg.parse_graph("dag { s [selected]; e -> {x r}; y -> x -> r -> s; e <-> y }"))
    assert objective.status == "none_valid" and "x" in objective.culprits
    assert "remove the edge r -> s" in [mend.change for mend in objective.mends]


def test_a_graph_without_roles_asks_for_them():
    graph = graphreg.parse_graph("edges: [year -> price -> bought]")
    with pytest.raises(graphreg.ObjectiveError, match="--environment NODE --label NODE"):
        graphreg.derive(graph)
    assert graphreg.derive(graph, environment="year", label="bought").keep == ("price",)


def test_a_feature_without_edges_draws_a_warning_with_its_line():
    [warning] = graphreg.derive(graphreg.parse_graph("dag {\n e -> x -> y\n price\n}")).warnings
    assert ":3: price has no edges" in warning


def test_an_objective_is_a_value(graphs):
    objective = graphreg.derive(graphreg.load_graph(graphs / "shopper.yaml"))
    copy = pickle.loads(pickle.dumps(objective))
    assert {copy} == {objective} and copy.explain() == objective.explain()


@pytest.mark.parametrize("text", ["edges: [e -> x -> y, x <-> y]", "nodes: {h: unseen}\nedges: [e -> h -> c, h -> y]"])
def test_a_path_that_is_told_visits_no_node_twice(text):
    objective = derive(parse_graph(text))
    assert objective.rejected
    assert not any(each.path.has_loop for each in (*objective.rejected, *objective.reasons))
