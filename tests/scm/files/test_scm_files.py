import gzip
import subprocess
import sys

import numpy as np
import pytest
from scipy.special import expit, ndtr

from graphreg import GraphFileError, Node, load_graph
from graphreg.scm import load_scm, save_scm, verify
from graphreg.scm.files.pgmpy_models import pgmpy

VALID = """\
edges: [e -> x, y -> x]
environments: [a, b]
mechanisms:
  y: 0.5
  x:
    given: [e, y]
    table:
      a: {0: 0.1, 1: 0.9}
      b: {0: 0.3, 1: [0.3, 0.7]}
"""


def test_as_a_graph_an_scm_is_what_its_learner_sees(graphs, shipped):
    graph = load_graph(graphs / "scms" / "fig2_user.yaml")
    assert graph.node("x") == Node("x", columns=("x_cloth", "x_style"))
    assert graph.node("r").atomic
    assert {("e", "x"), ("x", "y")} <= set(graph.edges)
    for file in (graphs / "scms").iterdir():
        assert load_graph(file) == shipped(file.stem).graph


def test_reading_imports_nothing_heavy(graphs):
    program = """
import sys, graphreg
graphreg.derive(graphreg.load_graph(sys.argv[1]))
print(sorted({"numpy", "pandas"} & sys.modules.keys()))
import graphreg.scm
graphreg.scm.load_scm(sys.argv[1]).sample(5)
print(sorted({"torch", "pgmpy", "sklearn"} & sys.modules.keys()))
"""
    command = [sys.executable, "-c", program, graphs / "scms" / "fig7a_causal.yaml"]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout.split() == ["[]", "[]"]


@pytest.mark.parametrize(
    "rows",
    [
        "a, 0: 0.1\n      a, 1: 9/10\n      b, 0: 0.3\n      b, 1: 0.7",
        "b: {1: {0: 0.3, 1: 0.7}, 0: 3e-1}\n      a: {0: [0.9, 0.1], 1: 0.9}",
    ],
)
def test_a_table_has_several_spellings(written, rows):
    spelled = written(VALID[: VALID.index("a: {")] + rows)
    np.testing.assert_allclose(*(scm._network().conditional("x")[1] for scm in (spelled, written(VALID))))


def test_values_stay_as_they_are_written(written):
    scm = written("nodes: [e, a, b]\nenvironments: [007, no]\nmechanisms: {a: {values: [-1, 2.5], table: 1}, b: 1}")
    assert scm.environments == ("007", "no")
    assert scm.sample(1).iloc[0, 1:].tolist() == [2.5, 1]


def test_a_file_may_leave_its_roles_to_the_caller(tmp_path):
    (tmp_path / "m.yaml").write_text("edges: [shop -> sale]\nenvironments: [a, b]\nmechanisms: {sale: 0.5}")
    assert load_scm(tmp_path / "m.yaml", environment="shop", label="sale").environments == ("a", "b")


def test_each_kind_of_mechanism_follows_its_formula(written):
    rows = written("""
    edges: ["e, a -> line", "a, e -> coin", a -> step]
    environments: [2019, 2020]
    mechanisms:
      a: 1
      line: {linear: {intercept: 1, weights: {a: {2019: 2, 2020: -2}}, noise: {2019: 1, 2020: 3}}}
      coin: {logistic: {weights: {a: 1, e: {2019: 0, 2020: -2}}}}
      step: {values: [low, mid, high], threshold: {weights: {a: 1}, noise: 2, at: [0, 3]}}
    """).sample(60_000)
    by_year = rows.groupby("e")
    assert by_year.line.mean().tolist() == pytest.approx([3, -1], abs=0.06)
    assert by_year.line.std().tolist() == pytest.approx([1, 3], abs=0.06)
    assert by_year.coin.mean().tolist() == pytest.approx(expit([1, -1]), abs=0.01)
    assert [(rows.step == name).mean() for name in ("low", "high")] == pytest.approx(ndtr([-0.5, -1]), abs=0.01)


def test_a_value_function_may_be_a_table(written):
    rows = written("""
    edges: [e -> x_bar -> y, x -> y]
    mechanisms:
      e: 0.5
      x: 0.5
      x_bar: {table: {0: 0.5, 1: 0.5}}
      y:
        choice:
          value: {given: [x, x_bar], table: {0: -1, 1: {0: -1, 1: 1}}}
          beliefs: {x_bar: {table: {0: 0.5, 1: 0.6}}}
    """).sample(500)
    assert (rows.y == rows.e * rows.x).all()


@pytest.mark.parametrize(
    ("old", "new", "line", "message"),
    [
        ("[0.3, 0.7]", "[0.3, 0.6]", 9, "sum to 0.9"),
        ("[0.3, 0.7]", "[0.3, 0.3, 0.4]", 9, "this row has 3"),
        ("1: 0.9", "1: 90", 8, "between 0 and 1"),
        ("1: 0.9", "1: nan", 8, "no number"),
        ("1: 0.9", "1: \"__import__('os')\"", 8, "no number"),
        (", 1: 0.9", "", 7, "no row for e = a, y = 1"),
        ("      b:", "      a, 1: 0.2\n      b:", 9, "two rows for e = a, y = 1"),
        ("      b:", "      c:", 9, 'e has no value "c"'),
        ("  y: 0.5\n", "", 1, "no mechanism for y"),
        ("  y: 0.5", "  y: 0.5\n  xx: 0.5", 5, 'Did you mean "x"'),
        ("  y: 0.5", "  y: {tabel: 0.5}", 4, 'Did you mean "table"'),
        ("  y: 0.5", "  y:", 4, "exactly one of"),
        ("  y: 0.5", "  y: {linear: {}}", 6, "y, which is continuous"),
        ("  y: 0.5", "  y: {logistic: {intercept: {a: 0, b: 1}}}", 4, "no edge e -> y"),
        ("    given: [e, y]\n", "", 6, "Add `given: [e, y]`"),
        ("y -> x]", "y -> x, e <-> y]", 1, "Name it"),
        ("[a, b]", "[a, a]", 2, "different values"),
        ("[a, b]", "{test: [a, b]}", None, "Leave some for training"),
        ("mechanisms:", "blocks: {z: [x, y]}\nmechanisms:", 3, "has the role label"),
        ("mechanisms:", "blocks: {z: [w]}\nmechanisms:", 3, "no variable"),
        ("edges:", "nodes: {x: {columns: [p, q]}}\nedges:", 1, "one column"),
    ],
)
def test_a_fault_is_told_with_its_line(written, old, new, line, message):
    with pytest.raises(GraphFileError) as raised:
        written(VALID.replace(old, new))
    assert message in str(raised.value) and raised.value.line == line


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("edges: [a -> b]\nmechanisms: {a: 1, b: {logistic: {}}}", "leaves out its parent a"),
        ("edges: [x_bar -> y]\nmechanisms: {x_bar: 1, y: 1}", "Give y a `choice`"),
        ("edges: [a -> y -> b]\nblocks: {x: [a, b]}", "makes a cycle: x -> y -> x"),
        ("edges: [e -> a]\nenvironments: [u, v]\nmechanisms: {a: {linear: {weights: {e: 1}}}}", "e is no number"),
    ],
)
def test_mechanisms_must_agree_with_the_graph(written, text, message):
    with pytest.raises(GraphFileError, match=message):
        written(text)


@pytest.mark.parametrize("name", ["fig2_user", "fig5_believer", "fig7a_causal"])
def test_a_saved_scm_draws_the_same_rows(shipped, tmp_path, name):
    save_scm(shipped(name), tmp_path / "copy.yaml")
    assert load_scm(tmp_path / "copy.yaml").sample(2000, split="all").equals(shipped(name).sample(2000, split="all"))


def test_a_continuous_scm_is_not_saved_as_tables(shipped, tmp_path):
    with pytest.raises(GraphFileError, match="c is continuous"):
        save_scm(shipped("gaussian"), tmp_path / "copy.yaml")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("name", "environment", "label"),
    [("asia", "smoke", "lung"), ("sachs", "PKA", "Erk"), ("alarm", "HYPOVOLEMIA", "CO")],
)
def test_the_networks_of_pgmpy_verify_exactly(networks, name, environment, label):
    report = verify(networks / f"{name}.bif.gz", environment=environment, label=label)
    assert not report.denied and report.predictors["plain"].train.method == "exact"
    assert all(claim.estimate.method == "exact" for claim in report.independences.values() if claim.estimate)


def test_a_pgmpy_network_keeps_its_distribution_and_its_latents(networks):
    text = gzip.decompress((networks / "asia.bif.gz").read_bytes()).decode()
    network = pgmpy("readwrite").BIFReader(string=text).get_model()
    expected = pgmpy("inference").VariableElimination(network).query(["dysp"], {"smoke": "yes"}).get_value(dysp="yes")
    network.latents = {"either"}
    rows = load_scm(network, environment="smoke").sample(40_000, environments="yes")
    assert (rows.dysp == "yes").mean() == pytest.approx(expected, abs=0.01)
    assert "either" not in rows


def test_a_linear_gaussian_network_is_sampled():
    network, cpd = (
        pgmpy("models").LinearGaussianBayesianNetwork([("a", "b")]),
        pgmpy("factors.continuous").LinearGaussianCPD,
    )
    network.add_cpds(cpd("a", [1], 2), cpd("b", [3, -1], 0.5, ["a"]))
    rows = load_scm(network).sample(20_000)
    assert [rows.b.mean(), (rows.b + rows.a).std()] == pytest.approx([2, 0.5], abs=0.05)


def test_a_bif_file_as_an_editor_saves_it(networks, tmp_path):
    text = gzip.decompress((networks / "asia.bif.gz").read_bytes()).decode()
    (tmp_path / "asia.BIF").write_bytes(("\ufeff" + text.replace("\n", " \r\n").rstrip()).encode())
    assert load_scm(tmp_path / "asia.BIF").sample(500).equals(load_scm(networks / "asia.bif.gz").sample(500))
    for faulty, message in ((text.replace("0.01, 0.99", "0.2, 0.99", 1), "sum to 1"), ("hello", "no variables")):
        (tmp_path / "faulty.bif").write_text(faulty)
        with pytest.raises(GraphFileError, match=message):
            load_scm(tmp_path / "faulty.bif")


def test_an_scm_pasted_with_its_code_fence_is_told_so(graphs, tmp_path):
    (tmp_path / "pasted.yaml").write_text("```yaml\n" + (graphs / "scms" / "gaussian.yaml").read_text(encoding="utf-8"))
    with pytest.raises(GraphFileError, match=r"pasted.yaml:1: .* code fence"):
        load_scm(tmp_path / "pasted.yaml")
