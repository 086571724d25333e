import json
import re
import shutil
import subprocess

import pytest
import torch
from click.testing import CliRunner

import graphreg
from graphreg.cli import main
from tests.graph.oracles import AWKWARD_NAMES, awkward_graph, random_graph


def derive_command(*arguments):
    return CliRunner().invoke(main, ["derive", *map(str, arguments)])


def robust_loss(code):
    namespace = {}
    exec(code, namespace)
    return namespace["robust_loss"]


def test_latex_of_the_shopper(graphs):
    assert derive_command(graphs / "shopper.yaml", "--latex").stdout == (
        r"\mathcal{L}\big(f(\phi(r, x)), y\big) + \lambda \sum_{y} \sum_{k} "
        r"\mathrm{MMD}^2\big(\phi(r, x)_{k},\ \phi(r, x)_{\neg k} \mid y\big)"
        "\n"
    )
    assert r"\bar{x}" in derive_command(graphs / "fig2_model_b.dot", "--latex").stdout
    told = json.loads(derive_command(graphs / "shopper.yaml", "--latex", "--json").stdout)
    assert told["latex"].startswith(r"\mathcal{L}") and told["status"] == "enforce"


def test_names_add_no_command_to_latex():
    formula = graphreg.derive(awkward_graph()).latex()
    ours = {"mathcal", "big", "phi", "lambda", "sum", "mathrm", "neg", "mid", "text", "backslash", "wedge", "sim"}
    assert set(re.findall(r"\\([A-Za-z]+)", formula)) == ours
    bare = re.sub(r"\\.", "", formula)
    assert not set(bare) & set("$%#&~") and bare.count("{") == bare.count("}")


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_compiles(tmp_path):
    formula = graphreg.derive(awkward_graph([name for name in AWKWARD_NAMES if name.isascii()] + ["é"])).latex()
    (tmp_path / "a.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{amsmath}}\begin{{document}}${formula}$\end{{document}}"
    )
    run = subprocess.run(
        ["pdflatex", "-halt-on-error", "a.tex"], cwd=tmp_path, capture_output=True, stdin=subprocess.DEVNULL
    )
    assert run.returncode == 0, run.stdout


@pytest.mark.slow
def test_the_torch_lines_train_a_network_that_ignores_the_shifting_feature(graphs):
    loss_of = robust_loss(derive_command(graphs / "shopper.yaml", "--torch").stdout)
    torch.manual_seed(0)
    environment, label = torch.randint(2, (2, 400))
    features = torch.stack([label + torch.randn(400), label * (1 + 3 * environment) + torch.randn(400)], 1)

    def reliance(weight):
        network = torch.nn.Linear(2, 1)
        optimizer = torch.optim.Adam(network.parameters(), lr=0.1)
        for _ in range(80):
            logits = network(features)
            risk = torch.nn.functional.binary_cross_entropy_with_logits(logits[:, 0], label.float())
            optimizer.zero_grad()
            loss_of(risk, logits, environment, label, weight).backward()
            optimizer.step()
        return abs(network.weight[0, 1] / network.weight[0, 0]).item()

    assert reliance(30.0) < 0.2 < 0.6 < reliance(0.0)


def test_the_torch_lines_of_every_kind_of_objective_add_its_penalties():
    kinds = {}
    for objective in (graphreg.derive(random_graph(seed, largest=10)) for seed in range(4000)):
        if objective.trainable and not objective.cuts:
            conditional = any("y" in constraint.given for constraint in objective.constraints)
            kinds[min(len(objective.constraints), 2), conditional, bool(objective.context)] = objective
    assert {count for count, _, _ in kinds} == {0, 1, 2} and any(context for _, _, context in kinds)
    torch.manual_seed(0)
    for (count, conditional, context), objective in [
        *kinds.items(),
        ((1, True, False), graphreg.derive(awkward_graph())),
    ]:
        batch = {"environment": torch.randint(2, (200,))}
        batch |= {"label": torch.randint(2, (200,))} if conditional else {}
        batch |= {"given": {name: torch.randint(2, (200,)) for name in objective.context}} if context else {}
        layers = [torch.randn(200, 2) + batch["environment"][:, None] for _ in objective.constraints]
        penalties = map(graphreg.InvariancePenalty, objective.constraints)
        expected = 1 + 2 * sum(penalty(layer, **batch) for penalty, layer in zip(penalties, layers, strict=True))
        options = {**batch, "weight": 2} if count else {}
        assert robust_loss(objective.torch_code())(1, *layers, **options) == pytest.approx(float(expected))


def test_the_torch_lines_give_each_penalty_its_node_and_the_weights():
    nodes = "nodes: {month: environment, region: environment, s: {role: selection, probability: chance}}"
    objective = graphreg.derive(graphreg.parse_graph(f"{nodes}\nedges: [month -> x, region -> x, y -> x -> s]"))
    torch.manual_seed(0)
    month, region, y = torch.randint(2, (3, 200))
    layer, weights = torch.randn(200) + month + 2 * region, torch.rand(200)
    penalty = graphreg.InvariancePenalty(objective.constraints[0])
    expected = 1 + 2 * sum(penalty(layer, node, y, weight=weights) for node in (month, region))
    assert robust_loss(objective.torch_code())(1, layer, {"month": month, "region": region}, y, weights, 2) == expected


@pytest.mark.parametrize("flag", ["--latex", "--torch"])
def test_a_refusal_has_no_snippet(tmp_path, flag):
    (tmp_path / "a.dot").write_text("dag { s [selected]; e -> x -> y; {e x y} -> s }")
    result = derive_command(tmp_path / "a.dot", flag)
    assert result.exit_code == 2 and "none_valid" in result.stderr and not result.stdout
