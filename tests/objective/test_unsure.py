"""Unsure edges against brute force: every completion is listed with networkx, and checked by enumeration."""

import itertools
import random
from collections import Counter

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import graphreg
from graphreg import CausalGraph, GraphFileError, Node, ObjectiveError, Unsure, derive, parse_graph, random_scm
from graphreg.cli import main
from tests.objective.test_cuts import States

PHOTO = "edges: [e -> photo, photo -- y, e <-> y]"
WAYS = {"->": [">"], "<->": ["="], "--": [">", "<"], "o->": [">", "="], "o-o": [">", "<", "="]}


def random_graph(seed, most_unsure=4):
    rng = random.Random(seed)
    others = (
        [f"x{at}" for at in range(rng.randint(1, 4))] + ["h"] * (rng.random() < 0.3) + ["z"] * (rng.random() < 0.15)
    )
    order = ["e", *rng.sample(["y", *others], len(others) + 1)]
    pairs = rng.sample(list(itertools.combinations(order, 2)), len(order) * (len(order) - 1) // 2)
    doubted = pairs[: rng.randint(1, most_unsure)]
    kinds = [("--", False), ("o->", False), ("o-o", False), ("->", True), ("<->", True), ("--", True)]
    unsure = [Unsure(a, arrow, b, maybe) for a, b in doubted for arrow, maybe in [rng.choice(kinds)]]
    roles = {"h": "latent", "z": "nuisance"}
    nodes = [Node(name, roles.get(name, "feature"), atomic=name[0] == "x" and rng.random() < 0.2) for name in others]
    edges = [pair for pair in pairs[len(doubted) :] if rng.random() < 0.45]
    return CausalGraph(edges, confounded=[("e", "y")] * (rng.random() < 0.3), nodes=[*nodes, "e", "y"], unsure=unsure)


def brute_completions(graph):
    found = set()
    for ways in itertools.product(*(WAYS[each.arrow] + [""] * each.maybe for each in graph.unsure)):
        chosen = list(zip(graph.unsure, ways, strict=True))
        edges = [*graph.edges, *((u.a, u.b) if way == ">" else (u.b, u.a) for u, way in chosen if way in ("<", ">"))]
        confounded = [*graph.confounded, *((u.a, u.b) for u, way in chosen if way == "=")]
        if nx.is_directed_acyclic_graph(nx.DiGraph(edges)):
            found.add(CausalGraph(edges, confounded=confounded, nodes=graph.nodes))
    return found


def training(objective):
    return objective.status, objective.keep, objective.penalize, objective.constraints, objective.cuts, objective.drifts


def assert_valid(objective, completion, seed):
    scm = random_scm(completion, seed=seed)
    if len(scm.mechanisms) > 14:
        return
    states = States(scm)

    def whole(nodes):
        return [name for node in nodes for name in scm.blocks.get(node, [node])]

    def cores(nodes):
        return [scm.blocks.get(node, [node])[0] for node in nodes]

    mass = logged = states.mass({})
    for cut in objective.cuts:
        given = states.chance(mass, [cut.node, *whole(cut.blanket)]) / states.chance(mass, whole(cut.blanket))
        mass = mass * states.chance(logged, [cut.node]) / given
    inputs = [*whole(objective.keep), *cores(objective.penalize)]
    claims = [(cores(each.features), whole(each.given)) for each in objective.constraints]
    claims += [(inputs, ["y"] * (objective.invariance == "conditional"))] * bool(objective.invariance)
    claims += [(["y"], inputs)] * objective.stable
    for names, given in claims:
        assert states.dependence(mass, names, ["e"], given) < 1e-12, (objective.graph, completion, names, given)


def check(graph, seed, tally):
    completions = brute_completions(graph)
    assert set(graph.completions()) == completions
    objective, own = derive(graph), {training(derive(each)) for each in completions}
    assert bool(objective.questions) == (len(own) > 1), graph
    assert len(own) > 1 or training(objective) in own
    assert objective.explain() and objective.to_dict()
    for completion in sorted(completions, key=repr) if objective.trainable else ():
        assert_valid(objective, completion, seed)
    tally.update(asks=len(own) > 1, both=len(own) > 1 and objective.trainable, quiet=len(own) == 1)


@pytest.mark.parametrize("graphs", [120, pytest.param(2_000, marks=pytest.mark.slow)])
def test_the_objective_holds_in_every_completion(graphs):
    tally = Counter()
    for seed in range(graphs):
        check(random_graph(seed), seed, tally)
    assert min(tally.values()) > graphs / 10


@pytest.mark.parametrize("graphs", [60, pytest.param(1_000, marks=pytest.mark.slow)])
def test_setting_edges_aside_keeps_the_objective_valid(graphs, monkeypatch):
    monkeypatch.setattr("graphreg.objective.cases._EXACT_EFFORT", 0)
    for seed in (*range(graphs), 232, 2229, 3003, 4304, 8170, 10410):  # those have doubts that no cover stands for
        objective = derive(graph := random_graph(seed))
        for completion in graph.completions() if objective.trainable else ():
            if random_scm(completion).blocks.keys() >= set(objective.penalize):  # else the SCM has no core to test
                assert_valid(objective, completion, seed)


def test_a_question_says_what_each_answer_would_win():
    objective = derive(parse_graph(PHOTO))
    [question] = objective.questions
    assert objective.status == "no_signal" and question.nodes == ("photo", "y")
    assert str(question) == (
        "Do people choose by photo, or does their choice shape photo? If photo -> y, photo would be penalized "
        "marginally. If y -> photo, photo would be penalized given y. Until then, photo is dropped."
    )
    assert [derive(answer.graph).invariance for answer in question.answers] == ["marginal", "conditional"]
    assert all(answer.gains == ("photo",) for answer in question.answers)


def test_a_feature_whose_tie_would_not_last_in_one_completion_is_not_kept():
    text = "nodes: {s: selection}\nedges: [promoted -> s, y -> s, y -> review]\nmaybe: [e -> s]"
    objective = derive(parse_graph(text))
    assert (objective.keep, objective.drop) == (("review",), ("promoted",))


def test_the_safe_treatment_of_a_doubt_is_kept():
    assert derive(parse_graph("edges: [y -> x]\nmaybe: [e -> x]")).penalize == ("x",)
    assert derive(parse_graph("edges: [e -> x -> y]\nmaybe: [w -> y]")).keep == ("w", "x")


@pytest.mark.parametrize(
    "idle",
    [
        [f"u{n} -- v{n}" for n in range(29)],
        ["y -> f0", "f0 -> f1", *(f"f{n} -- f{n + 1}" for n in range(2, 31)), "f1 -> f2"],
        [f"a{n}, b{n} -> y; a{n} o-o b{n}" for n in range(29)],
    ],
)
def test_doubts_that_do_not_matter_are_not_enumerated(idle):
    graph = parse_graph("edges:\n" + "".join(f'  - "{edge}"\n' for edge in ["e -> x", "x -- y", *idle]))
    assert [question.nodes for question in derive(graph).questions] == [("x", "y")]


def test_too_many_doubts_that_matter_are_refused_by_name():
    graph = parse_graph("edges: [e <-> y, " + ", ".join(f"e -> x{n} -- y" for n in range(30)) + "]")
    with pytest.raises(ObjectiveError, match=r"over 2,000 completions.*Settle some of these first: x0 -- y"):
        derive(graph)


def test_the_output_of_pc_or_fci_is_completed_within_its_class():
    text = "Graph Nodes:\na;b;c\n\nGraph Edges:\n1. a {0} b\n2. b {0} c\n"
    assert [len(list(parse_graph(text.format(arrow)).completions())) for arrow in ("---", "o-o")] == [3, 5]
    assert len(list(parse_graph("edges: [a -- b -- c]").completions())) == 4
    assert len(list(parse_graph("pdag { a -- b -- c }").completions())) == 3


@pytest.mark.parametrize("search", ["PC", "FCI"])
@pytest.mark.filterwarnings("ignore")
def test_what_causal_learn_finds_loads_draws_and_derives(search, shared, tmp_path):
    module = pytest.importorskip(f"causallearn.search.ConstraintBased.{search}")
    rows = pd.read_csv(shared / "data" / "sachs.csv").drop(columns="condition")
    found = getattr(module, search.lower())(np.log(rows.to_numpy()), node_names=list(rows), show_progress=False)
    found = found.G if search == "PC" else found[0]
    graph = parse_graph(str(found), environment="pkc", label="erk")
    drawn = pytest.importorskip("causallearn.utils.GraphUtils").GraphUtils.to_pydot(found, labels=list(rows))
    assert graph == parse_graph(drawn.to_string(), environment="pkc", label="erk")
    assert len(graph.all_edges) == len(found.get_graph_edges()) and derive(graph).explain()
    assert graphreg.draw(graph, tmp_path / "graph.svg") and (tmp_path / "graph.svg").stat().st_size


@pytest.mark.parametrize("text", ["edges: [a {} b]", "digraph {{ a {} b }}", "dag {{ a {} b }}"])
def test_every_arrow_is_read_in_every_syntax(text):
    spellings = {"--": "--", "o->": "o->", "@->": "o->", "<-o": "<-o", "<-@": "<-o", "o-o": "o-o", "@-@": "o-o"}
    for written, arrow in spellings.items():
        assert parse_graph(text.format(written)) == CausalGraph(unsure=[Unsure("a", arrow, "b")])
    assert parse_graph(text.format("-> o ->")).edges == (("a", "o"), ("o", "b"))


def test_a_format_carries_the_doubts_or_refuses():
    graph = parse_graph("edges: [a -- b, b o-> c, c o-o d]\nmaybe: [a -> d, a <-> c, b -- d]")
    pattern = parse_graph("pag { a @-> b; b @-@ c }")
    for each, formats in ((graph, ("yaml", "dot")), (pattern, ("yaml", "dot", "dagitty"))):
        assert all(parse_graph(graphreg.dump_graph(each, format)) == each for format in formats)
    for write in (graphreg.to_networkx, graphreg.to_pgmpy, random_scm):
        with pytest.raises(GraphFileError, match="without unsure edges"):
            write(graph)
    for format in ("gml", "graphml", "dagitty"):
        with pytest.raises(GraphFileError, match="ettle"):
            graphreg.dump_graph(graph, format)


def test_separation_must_hold_in_every_completion():
    assert not parse_graph("edges: [a -- b -- c]").d_separated("a", "c", given="b")
    assert parse_graph("edges: [a -- b -> c]").d_separated("a", "c", given="b")


def test_users_whose_doubts_do_not_matter_share_a_model():
    texts = {"sure": "a -> b", "idle": "a -- b", "other": "a o-o b", "asks": "a -> b, x -- w"}
    graphs = {name: parse_graph(f"edges: [e -> x, y -> x, a -> y, b -> y, {edges}]") for name, edges in texts.items()}
    assert [part.members for part in graphreg.partition(graphs)] == [("sure", "idle", "other"), ("asks",)]


@pytest.fixture
def rows():
    generator = np.random.default_rng(0)
    e, y = generator.integers(2, size=(2, 3000))
    return pd.DataFrame({"e": e, "y": y, "x": generator.normal(y * (1 + 2 * e)), "w": generator.normal(2 * y)})


def test_check_settles_what_the_table_can_and_writes_the_rest(rows, tmp_path):
    (file := tmp_path / "graph.yaml").write_text("edges: [e -> x, x -- y, y -- w]")
    rows.to_csv(tmp_path / "rows.csv", index=False)
    line = ["check", str(file), str(tmp_path / "rows.csv"), "-o", str(tmp_path / "narrowed.yaml")]
    result = CliRunner().invoke(main, line)
    assert result.exit_code == 0 and "x -- y  is now  y -> x" in result.output
    assert graphreg.load_graph(tmp_path / "narrowed.yaml") == parse_graph("edges: [e -> x, y -> x, y -- w]")
    assert graphreg.check(parse_graph("edges: [e -- y, x -- y, y -- w]"), rows).refuted


def test_check_lists_the_independences_without_a_table():
    assert str(graphreg.check(parse_graph("edges: [e -> x -> y]"))).endswith("y ⊥ e | x")


def test_an_unsure_graph_is_fitted_saved_and_monitored(rows, tmp_path):
    graph = parse_graph("edges: [e -> x, x -- y, y -> w, e <-> y]")
    graphreg.GraphRegClassifier(graph, model="linear").fit(rows).save(tmp_path / "model")
    model = graphreg.load_model(tmp_path / "model")
    assert model.score(rows[["w"]], rows.y) > 0.8 and model.monitor(rows).batches


def test_features_that_are_stable_together_in_every_completion_are_kept():
    graph = parse_graph("edges: [e -> tax, y -> price, price -- tax]")
    assert derive(graph).keep == ("price", "tax")
    for completion in graph.completions():
        assert_valid(derive(graph), completion, 0)
        assert not graphreg.verify(random_scm(completion), graph=graph).denied


def test_no_user_shares_a_model_with_a_graph_that_they_ruled_out():
    sure = "e -> x, e -> r, y -> x, y -> r, e <-> y"
    texts = {"believer": f"edges: [{sure}, x -> r]", "skeptic": f"edges: [{sure}, r -> x]"}
    texts["maybe"] = f"edges: [{sure}]\nmaybe: [r -> x]"
    parts = graphreg.partition({name: parse_graph(text) for name, text in texts.items()})
    assert [part.members for part in parts] == [("believer",), ("skeptic", "maybe")]
