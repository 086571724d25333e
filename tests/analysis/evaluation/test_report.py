import re
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import graphreg
from graphreg.analysis.evaluation.comparison import Evaluation
from graphreg.analysis.evaluation.report import write_report
from graphreg.analysis.evaluation.standing import Contestant, Fold
from graphreg.cli import main
from graphreg.errors import Notice
from graphreg.model.summary import (
    ColumnSummary,
    ConstraintSummary,
    FitSummary,
    PartitionSummary,
    StressPoint,
    TrialSummary,
)
from tests.graph.oracles import awkward_graph

AWKWARD = '<script>$a$ & \\N "年"</script>'


class Page(HTMLParser):
    def __init__(self, file):
        super().__init__()
        self.tags, self.attributes, self.texts = [], [], []
        self.source = file.read_text(encoding="utf-8")
        self.feed(self.source)
        self.text = " ".join(self.texts)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes += attributes

    def handle_data(self, text):
        self.texts.append(text.replace("\u00a0", " "))


def made_up(graphs, classes, environments, rows=120):
    """An evaluation without the wait for training, in which plain scores are noisier."""
    rng, partitions = np.random.default_rng(0), graphreg.partition(graphs)
    truth = rng.integers(len(classes), size=rows) if classes else rng.normal(size=rows)

    def scores(noise):
        if not classes:
            return truth + noise * rng.normal(size=rows)
        odds = np.exp(np.eye(len(classes))[truth] + noise * rng.normal(size=(rows, len(classes))))
        return odds / odds.sum(1, keepdims=True)

    trials = (
        TrialSummary("mlp", "none", 0, 0.25, 0.9, 0.2, 0.01, False, False, 0.0, 7.125),
        TrialSummary(
            "mlp", "projection and penalty", 3, 0.5, 0.8, 0, 0.5, False, True, 0.7, 0.625, f"dropped {AWKWARD}"
        ),
    )
    found = {
        "constraints": (ConstraintSummary(AWKWARD, "penalty", 0.05, 0.5, False, 0.2, 0.01),),
        "columns": (ColumnSummary(AWKWARD, "x", "number", "dropped", "it shifts", 0.0, 0.425, 1.25),),
        "stress": tuple(StressPoint(size, 0.5, 0.25 + size / 8) for size in (0, 1, 20)),
    }
    fits = (
        PartitionSummary(part.name, part.graphs, rows, trials=trials, warnings=(Notice(AWKWARD),), **found)
        for part in partitions
    )
    return Evaluation(
        design="Made up.",
        partitions=partitions,
        folds=(Fold(environments, FitSummary(tuple(fits))),),
        classes=classes,
        environment_names=environments,
        environment=np.arange(rows) % len(environments),
        partition=np.zeros(rows, dtype=int),
        truth=truth,
        scores={"graphreg": scores(0.5), "plain": scores(2)},
        base=np.full((rows, len(classes)), 1 / len(classes)) if classes else np.zeros(rows),
    )


def page_of(evaluation, tmp_path):
    write_report(evaluation, tmp_path / "report.html")
    return Page(tmp_path / "report.html")


def test_the_page_has_every_part_with_the_evaluation_s_figures(graphs, tmp_path):
    evaluation = made_up(graphs / "shopper.yaml", ("no", "yes"), ("2019", "2020"))
    page = page_of(evaluation, tmp_path)
    for row in evaluation.by_environment:
        cells = rf"{row.environment} 60 {row.plain['accuracy']:.3f} {row.graphreg['accuracy']:.3f}"
        assert cells in page.text
    assert {*evaluation.verdict, *evaluation.warnings, "e → x̄ → y", "rows whose label is yes"} <= set(page.texts)
    assert {"before: plain training", f"dropped {AWKWARD}; penalty at weight 3", "7.125", "70%", "30%"} <= set(
        page.texts
    )
    assert "42.5%" in page.text and "size of a further shift" in page.text
    assert "math" in page.tags and "▾ 0" not in page.text


def test_a_loss_is_marked(graphs, tmp_path):
    evaluation = made_up(graphs / "shopper.yaml", None, ("2019",))
    evaluation.scores.update(graphreg=evaluation.scores["plain"], plain=evaluation.scores["graphreg"])
    page = page_of(evaluation, tmp_path)
    assert "loses to plain training" in page.text
    assert f"graphreg wins from {evaluation.break_even:.2g}" in page.text
    assert f"▾ {evaluation.mean['graphreg']['rmse']:.3f}" in page.texts


def test_names_stay_text_and_nothing_is_fetched(graphs, tmp_path):
    users = {AWKWARD: awkward_graph([AWKWARD]), "<img src=x>": graphs / "heart.yaml"}
    page = page_of(made_up(users, (AWKWARD, "<b>", "c"), (AWKWARD, *"abcdefghij")), tmp_path)
    assert AWKWARD in page.texts and "Partition <img src=x>" in page.texts
    assert not {"script", "img", "link", "iframe", "image", "object", "a"} & set(page.tags)
    assert all(value.startswith("#") for name, value in page.attributes if name.endswith(("href", "src")))
    assert not re.search(r"url\((?!#)|@import", page.source)
    assert "8 largest of 11 environments" in page.text and "No test row belongs to this partition." in page.texts


def test_a_contestant_with_no_fits_of_its_own_has_a_price_and_no_curve(graphs, tmp_path):
    evaluation = made_up(graphs / "shopper.yaml", ("no", "yes"), ("2019", "2020"))
    scores = evaluation.scores | {AWKWARD: evaluation.base}
    evaluation = replace(
        evaluation, scores=scores, others={AWKWARD: Contestant(evaluation.partitions, evaluation.partition)}
    )
    told = evaluation.to_dict()["others"][AWKWARD]
    assert (told["loss"], told["stress"], told["fits"]) == (pytest.approx(np.log(2)), [], [])
    page = page_of(evaluation, tmp_path)
    assert "Side by side" in page.texts and "0.693" in page.texts and "script" not in page.tags


def test_the_same_evaluation_gives_the_same_page(graphs, tmp_path):
    evaluation = made_up(graphs / "fig1a_causal.yaml", ("0", "1"), ("a", "b"))
    assert page_of(evaluation, tmp_path).source == page_of(evaluation, tmp_path).source


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_command_writes_the_report(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    x = rng.normal(size=300)
    pd.DataFrame({"e": np.arange(300) % 2, "x": x, "y": x > rng.normal(size=300)}).to_csv("data.csv", index=False)
    (tmp_path / "a.yaml").write_text("edges: [e -> x -> y]")
    result = CliRunner().invoke(main, ["evaluate", "a.yaml", "data.csv", "--model", "linear", "--report", "a.html"])
    assert result.exit_code == 0, result.output
    page = Page(tmp_path / "a.html")
    assert "no penalty needed" in page.text and "There was nothing to choose" in page.text


@pytest.mark.parametrize("tested", [[0], [2], [0, 2]])
def test_each_curve_has_the_colour_of_its_key(graphs, tested, tmp_path):
    evaluation = made_up(graphs / "shopper.yaml", ("no", "yes"), ("north", "south", "west"))
    source = page_of(replace(evaluation, environment=np.resize(tested, 120)), tmp_path).source
    section = source.partition("Scores in each environment")[2].partition("<h3>")[0]
    keys = re.findall(r'stroke="(#\w+)".*?</svg>(\w+)</span>', section)
    assert [name for _, name in keys] == [evaluation.environment_names[code] for code in tested]
    curves = re.findall(r"stroke: (#\w+); stroke-width: 1.8", section)
    assert curves == [colour for colour, _ in keys] * 4  # two labels, before and after
