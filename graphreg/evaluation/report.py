"""An evaluation as one HTML page that needs no network and runs no script."""

from collections.abc import Iterable, Iterator
from html import escape
from importlib.resources import files

import numpy as np
from numpy.typing import NDArray

from graphreg import __version__
from graphreg.drawing.captions import listed
from graphreg.drawing.fragments import objective_html, population_html
from graphreg.evaluation import report_charts as charts, report_tables as tables
from graphreg.evaluation.comparison import MODELS, Evaluation
from graphreg.files import StrPath, replacing

_PAGE = """<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{title}</title>
<style>
{style}</style>
</head>
<body>
<h1>{title}</h1>
{body}
</body>
</html>
"""
_TITLES = {"plain": "before: plain training", "graphreg": "after: graphreg"}
_MOST_CHARTED = 12  # partitions, the largest first; the others get their objectives and tables
_MOST_CLASSES = 4


def write_report(evaluation: Evaluation, path: StrPath) -> None:
    """Write an evaluation as one self-contained page, to hand to a colleague.

    It holds the verdict and the warnings, plain training against graphreg in each environment, and for each partition
    its graph and objective, the scores before and after, and the candidates that the fit chose among.
    """
    sizes = np.bincount(evaluation.partition, minlength=len(evaluation.partitions))
    sections = [*_overview(evaluation)]
    for rank, at in enumerate(np.argsort(-sizes, kind="stable")):
        sections += _partition(evaluation, int(at), charted=rank < _MOST_CHARTED)
    page = _PAGE.format(
        title=escape(f"{listed([part.name for part in evaluation.partitions])}: graphreg beside plain training"),
        style=files(__package__).joinpath("report.css").read_text(encoding="utf-8"),
        body="\n".join([*sections, _quiet(f"Written by graphreg {__version__}, with seed {evaluation.seed}.")]),
    )
    with replacing(path) as scratch:
        scratch.write_text(page, encoding="utf-8", errors="replace")


def _each(tag: str, texts: Iterable[str]) -> str:
    return "".join(f"<{tag}>{escape(text)}</{tag}>" for text in texts)


def _quiet(text: str) -> str:
    return f'<p class="quiet">{escape(text)}</p>'


def _overview(evaluation: Evaluation) -> Iterator[str]:
    headline = evaluation.headline
    yield _quiet(f"{evaluation.design} {len(evaluation.truth):,} test rows.")
    yield f'<div class="verdict">{_each("p", evaluation.verdict)}</div>'
    if evaluation.warnings:
        yield f'<div class="warnings"><p><b>Warnings</b></p><ul>{_each("li", evaluation.warnings)}</ul></div>'
    else:
        yield _quiet("The fits gave no warnings.")

    yield "<h2>In each test environment</h2>"
    totals = {"mean": evaluation.mean, "worst": evaluation.worst} if len(evaluation.by_environment) > 1 else {}
    yield tables.comparisons(evaluation.by_environment, totals, headline)
    spans = ("{} {:.3f} to {:.3f}".format(model, *evaluation.interval[model][headline]) for model in MODELS[::-1])
    yield _quiet(
        "Plain training uses every feature, with no constraint. ▾ marks where graphreg is worse. "
        f"95% interval of the mean {tables.metric_name(headline)}: {', '.join(spans)}. "
        "It says how well these environments were measured, and nothing about the next one."
    )
    if len(evaluation.partitions) > 1:
        yield f"<h2>Who shares a model</h2>{population_html(evaluation.partitions, 'graph')}"


def _partition(evaluation: Evaluation, at: int, charted: bool) -> Iterator[str]:
    partition, several = evaluation.partitions[at], len(evaluation.partitions) > 1
    yield _each("h2", [f"Partition {partition.name}" if several else "The graph and its objective"])
    if len(partition.graphs) > 1:
        yield _quiet(f"It holds the graphs {listed(partition.graphs, 200)}.")
    yield from (objective_html(objective, picture=charted) for objective in partition.distinct_objectives)
    own = [row for row in evaluation.by_both if row.partition == partition.name]
    if not own:
        yield _quiet("No test row belongs to this partition.")
    elif several:
        yield f"<h3>Its users in each test environment</h3>{tables.comparisons(own, {}, evaluation.headline)}"
    if own and charted:
        yield from _distributions(evaluation, at)
    yield from _search(evaluation, partition.name, charted)


def _distributions(evaluation: Evaluation, at: int) -> Iterator[str]:
    rows, classes = evaluation.partition == at, evaluation.classes
    environment, truth = evaluation.environment[rows], evaluation.truth[rows]
    scores = {title: _one_score(evaluation.scores[model][rows]) for model, title in _TITLES.items()}
    present, counts = np.unique(environment, return_counts=True)
    shown = np.sort(present[np.argsort(-counts, kind="stable")[: len(charts.STROKES)]])

    objectives = evaluation.partitions[at].distinct_objectives
    conditional = any(
        objective.invariance == "conditional" or any(objective.label in each.given for each in objective.constraints)
        for objective in objectives
    )
    strata = {"all rows": np.ones(len(truth), dtype=bool)}
    if classes is None:
        low, high = np.quantile(np.concatenate(list(scores.values())), [0.005, 0.995])
        what, span = "predicted value", (low, high) if low < high else (low - 0.5, high + 0.5)
    else:
        what = f"predicted probability of {classes[1]}" if len(classes) == 2 else "probability of the predicted class"
        span = 0.0, 1.0
        if conditional:
            commonest = np.argsort(-np.bincount(truth), kind="stable")[:_MOST_CLASSES]
            strata = {
                f"rows whose label is {classes[code]}": truth == code for code in np.intersect1d(commonest, truth)
            }

    notes = [f"The {what}, on test rows."]
    if all(objective.invariance for objective in objectives) and (classes is not None or not conditional):
        notes.append("Where the constraint holds, the environments' curves lie on one another.")
    else:
        notes.append("The objective does not ask these curves to agree.")
    if len(evaluation.folds) > 1:
        notes.append("Each curve comes from the fit that left its environment out, which adds some scatter.")
    if len(shown) < len(present):
        notes.append(f"These are the {len(shown)} largest of {len(present)} environments.")
    yield f"<h3>Scores in each environment, before and after</h3>{_quiet(' '.join(notes))}"
    yield charts.key([evaluation.environment_names[code] for code in shown])
    for title, stratum in strata.items():
        chart = charts.distributions(scores, [stratum & (environment == code) for code in shown], span)
        yield f"<figure>{_each('figcaption', [title] * (len(strata) > 1 or conditional))}{chart}</figure>"


def _one_score(scores: NDArray[np.float64]) -> NDArray[np.float64]:
    if scores.ndim == 1:
        return scores
    return scores[:, 1] if scores.shape[1] == 2 else np.asarray(scores.max(1))


def _search(evaluation: Evaluation, name: str, charted: bool) -> Iterator[str]:
    """Show the candidates of the fit that tried most, and fold the details of every fit away."""
    fits = [(fold, fit) for fold in evaluation.folds for fit in fold.summary.partitions if fit.name == name]

    def which(environments: tuple[str, ...]) -> str:
        return "the fit" + f" without {listed(environments)}" * (len(evaluation.folds) > 1)

    yield "<h3>Fit against dependence, along the weights tried</h3>"
    searches = [(fold, fit) for fold, fit in fits if fit.constraints and len(fit.trials) > 1]
    searched = max(searches, key=lambda search: len(search[1].trials), default=None)
    if searched is None:
        yield _quiet("There was no weight to choose: no fit had both a constraint and several candidates.")
    else:
        fold, fit = searched
        yield _quiet(
            f"The candidates of {which(fold.environments)}, on rows held out from its training environments. "
            "Dependence is the share of a model's output that the environment explains. The test rows played no part."
        )
        if charted:
            yield f"<figure>{charts.trade_off(fit.trials, tables.metric_name(fit.metric))}</figure>"
        yield tables.candidates(fit.trials, fit.metric)
    for fold, fit in fits:
        listing = tables.candidates(fit.trials, fit.metric) if fit.trials and (fold, fit) != searched else ""
        title = escape(f"Details of {which(fold.environments)}")
        yield f"<details><summary>{title}</summary><pre>{escape(str(fit))}</pre>{listing}</details>"
