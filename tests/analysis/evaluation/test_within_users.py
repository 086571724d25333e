import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy.stats import somersd
from sklearn.metrics import ndcg_score, roc_auc_score

import graphreg
from graphreg.analysis.evaluation.within_users import Users
from graphreg.cli import main


@pytest.mark.parametrize("levels", [2, 5, 40])
def test_the_figures_are_those_of_scikit_learn_and_scipy(levels):
    generator = np.random.default_rng(levels)
    user, place, truth = (generator.integers(size, size=600) for size in (30, 2, levels))
    score = np.round(truth / levels + generator.normal(size=600), 1)  # with ties
    found = Users("user", user - 1, None).judge(np.arange(600), place, truth.astype(float), {"model": score})
    rows = pd.DataFrame({"truth": truth, "score": score})[user > 0].groupby((2 * user + place)[user > 0])
    lists = [each for _, each in rows if each.truth.nunique() > 1]
    assert found.lists == len(lists)
    assert found.models["model"] == {
        "ndcg": pytest.approx(np.mean([ndcg_score([each.truth], [each.score], k=10) for each in lists])),
        "auc": pytest.approx(np.mean([(somersd(each.truth, each.score).statistic + 1) / 2 for each in lists])),
    }
    assert found.models["random order"]["auc"] == 0.5


def test_evaluate_ranks_within_users(anticausal, traces, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    log, test = traces([2, 1], rows=300), traces([-1], rows=300, seed=1).assign(who=np.arange(300) % 20)
    found = graphreg.evaluate(anticausal, log, test=test, user="who", model="linear")
    areas = [roc_auc_score(test.y[at::20], found.scores["plain"][at::20, 1]) for at in range(20)]
    assert found.within_users.models["plain"]["auc"] == pytest.approx(np.mean(areas))
    assert "ndcg@10" in str(found)
    graphreg.save_graph(anticausal, "graph.yaml")
    log.assign(who=np.arange(600)).to_csv("log.csv", index=False)
    test.to_csv("test.csv", index=False)
    command = "evaluate graph.yaml log.csv --model linear --user who --test"
    told = json.loads(CliRunner().invoke(main, f"{command} test.csv --json --report page.html").stdout)
    assert told["within_users"]["models"]["plain"]["auc"] == pytest.approx(np.mean(areas))
    assert (
        f"<td>{np.mean(areas):.3f}</td></tr>"
        in (tmp_path / "page.html").read_text("utf-8").partition("Within users")[2]
    )
    assert "none is ranked" in CliRunner().invoke(main, f"{command} log.csv").stdout
    with pytest.raises(graphreg.DataError, match="no order to rank by"):
        graphreg.evaluate(anticausal, log.assign(y=list("abc") * 200), user="e")
