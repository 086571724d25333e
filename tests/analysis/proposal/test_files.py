"""What is left out, and the file that is written."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.base import clone

from graphreg import DataError, GraphRegClassifier, ReadOptions, derive, load_graph, parse_graph, propose_graph
from graphreg.cli import main
from graphreg.data.tables import as_table, bind


def propose(table, **options):
    return propose_graph(table, environment="e", label="y", **options)


@pytest.fixture
def log(shop):
    table, level, generator = shop(rows=3000)
    return table.assign(echo=table.y ^ (generator.random(len(table)) > 0.65 + 0.3 * level))


def test_what_cannot_serve_new_rows_is_left_out_and_its_lookalikes_stay(shop):
    table, _, generator = shop()
    rows, wrong = len(table), generator.random(len(table))
    flawed = {
        "row": (np.arange(rows), "numbers the rows"),
        "shuffled": (generator.permutation(3 * rows)[:rows], "numbers the rows"),
        "order": ([f"o{at}" for at in range(rows)], "an id"),
        "constant": (7, "one value"),
        "blank": (np.nan, "one value"),
        "year": (2000 + table.e, "copy of the environment"),
        "clerk": (table.e.astype(str) + table["size"], "one environment"),
        "refund": (np.where(table.y ^ (wrong < 0.005), "paid", None), "copies the label"),
        "amount": (table.y * generator.lognormal(size=rows), "copies the label"),
        "weight": (["12 kg", *map(str, generator.random(rows - 1))], "cannot be read"),
    }
    honest = {
        "strong": table.y ^ (wrong < 0.05),
        "item": generator.integers(1500, size=rows).astype(str) + "i",
        "cents": generator.choice(10**9, rows),
    }
    evidence = propose(table.assign(**{name: cells for name, (cells, _) in flawed.items()}, **honest)).evidence
    assert {name for name, found in evidence.items() if found.verdict == "left out"} == set(flawed)
    assert [name for name, (_, reason) in flawed.items() if reason not in evidence[name].reason] == []


def test_a_number_leaks_through_any_rising_function(shop):
    table, _, generator = shop(task="number")
    evidence = propose(
        table.assign(leak=np.exp(table.y), close=table.y + generator.normal(0, 0.6, len(table)))
    ).evidence
    assert (evidence["leak"].verdict, evidence["close"].verdict) == ("left out", "steady")


def test_a_large_table_is_sampled_but_its_rare_users_are_still_ids(shop):
    table, _, generator = shop(rows=120_000)
    users = np.where(generator.random(len(table)) < 0.085, np.arange(len(table)), 0).astype(str) + "u"
    graph = propose(table.assign(user=users))
    assert "100,000 rows of 120,000" in graph.notes[0]
    assert graph.kinds == {"user": "id"}


@pytest.mark.parametrize("name", ["a\nb: [c", "# x", "x*", "[x]", "null", "1e3", " pad ", "é'\"\\", "a\rb", "a\u2028b"])
def test_any_name_stays_text_and_finds_only_its_column(log, name):
    table = log.rename(columns={"echo": name, "price": "xx"}).assign(**{name + "2": 1})
    graph = propose(table)
    assert parse_graph(str(graph)) == graph
    assert bind(graph, as_table(table), ["shifting"]) == {"shifting": (name,)}


def test_the_edits_that_the_file_describes_work(log):
    lines = str(propose(log.drop(columns="echo").assign(row=range(len(log))))).splitlines()
    price, row = (next(line for line in lines if f"- {name} " in line) for name in ("price", "row"))
    text = "\n".join(line for line in lines if line != row).replace(price, row[1:])
    text = text.replace("# shifting:\n  #   columns:", f"shifting:\n    columns:\n{price}").replace("# - ", "- ")
    graph = parse_graph(text)
    assert (graph.node("steady").columns, graph.node("shifting").columns) == (("row", "brand", "size"), ("price",))
    assert graph.edges == propose(log).edges


def test_the_objective_keeps_the_steady_and_constrains_the_shifting_given_the_label(log):
    objective = derive(propose(log))
    assert (objective.keep, objective.penalize, objective.constraints[0].given) == (("steady",), ("shifting",), ("y",))
    assert derive(propose(log[["e", "y", "echo"]])).invariance == "conditional"
    assert derive(propose(log.drop(columns="echo"))).status == "none_needed"


def test_the_graph_goes_wherever_another_would(log):
    graph = propose(log)
    assert {graph} == {graph.replace()}
    assert graph != propose(log, ordered=True)
    assert pickle.loads(pickle.dumps(graph)).evidence == graph.evidence
    assert clone(GraphRegClassifier(graph)).graphs == graph


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(("environments", "words"), [(1, "no shift can be seen"), (2, "one difference")])
def test_few_environments_get_a_caveat_and_a_graph_that_trains(shop, environments, words):
    table, _, _ = shop(rows=600, environments=environments)
    graph = propose(table)
    assert words in " ".join(graph.notes)
    assert GraphRegClassifier(graph).fit(table.drop(columns="y"), table.y).score(table, table.y) > 0.6


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("rows", [2, 3, 8, 40])
@pytest.mark.parametrize("task", ["binary", "number"])
def test_a_tiny_table_trusts_its_columns(shop, rows, task):
    table = shop(rows=rows, task=task)[0]
    graph = propose(table.assign(y=np.arange(rows) % 2) if task == "binary" else table)
    assert graph.features == ("steady",)
    json.dumps(graph.to_dict(), allow_nan=False)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda table: table[:0], {}, "has no rows"),
        (lambda table: table.assign(y=1), {}, "has one class"),
        (lambda table: table[["e", "y"]], {}, "no usable column"),
        (lambda table: table, {"environment": "y"}, "named twice"),
        (lambda table: table, {"environment": []}, "no environment"),
        (lambda table: table, {"label": "prize"}, 'Did you mean "price"'),
    ],
)
def test_bad_input_is_refused_with_its_mend(log, change, options, message):
    with pytest.raises(DataError, match=message):
        propose_graph(change(log), **{"environment": "e", "label": "y"} | options)


@pytest.mark.parametrize("suffix", ["yaml", "dot", "gml"])
def test_init_writes_the_same_graph_in_each_format(log, tmp_path, suffix):
    data, output = tmp_path / "log.csv", tmp_path / f"shop.{suffix}"
    log.assign(site=pd.Series(["a", "b"] * 1500)).to_csv(data, index=False, sep=";", decimal=",")
    line = ["init", str(data), "--environment", "e", "--environment", "site", "--label", "y", "--ordered"]
    result = CliRunner().invoke(
        main, [*line, "--decimal", ",", "--kind", "site=time:row-order", "--json", "-o", str(output)]
    )
    graph = propose_graph(
        data,
        environment=["e", "site"],
        label="y",
        ordered=True,
        read_options=ReadOptions(decimal=",", kinds={"site": "time:row-order"}),
    )
    assert graph.kinds == {"site": "time:row-order"}
    assert load_graph(output) == graph
    assert graph.node("e").ordered
    assert "Shifting 'echo'" in result.stderr
    verdicts = {found["column"]: found["verdict"] for found in json.loads(result.stdout)["columns"]}
    assert verdicts == {"price": "steady", "brand": "steady", "size": "steady", "echo": "shifting"}
