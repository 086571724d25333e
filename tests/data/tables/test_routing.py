import gzip
import json
import warnings

import numpy as np
import pandas as pd
import pytest

from graphreg.data.tables import ReadOptions, Routing, as_table, read_users, write_table
from graphreg.errors import DataError
from tests.codes import warned

GRAPHS = ("believer", "skeptic")
IDS = [
    "007",
    "7",
    "7.0",
    "NA",
    "ana",
    "Ana",
    " ana",
    "1" * 23,
    "1" * 22 + "2",
    "=1+1",
    "'=1+1",
    "-5",
    "'-5",
    "@x",
    "a\rb",
]


def test_a_value_names_its_graph():
    table = as_table({"Kind": ["Skeptic ", "believer", None, "other"]})
    assert Routing(GRAPHS, "kind", None, "skeptic").assign(table).tolist() == [1, 0, 1, 1]
    assert Routing(("1", "2"), "k").assign(as_table({"k": ["2.0", "1"]})).tolist() == [1, 0]


@pytest.mark.parametrize("name", ["users.csv", "users.csv.gz", "users.tsv", "users.parquet"])
def test_ids_come_back_exactly_and_are_never_folded(tmp_path, name):
    users = {user: GRAPHS[index % 2] for index, user in enumerate(IDS)} | {"new": ""}
    write_table(pd.DataFrame({"user": list(users), "graph": list(users.values())}), tmp_path / name)
    assert read_users(tmp_path / name) == users
    routing = Routing(GRAPHS, "user", users, None)
    routing = Routing.from_dict(json.loads(json.dumps(routing.to_dict())))
    assert routing.assign(as_table({"user": IDS})).tolist() == [index % 2 for index in range(len(IDS))]


def test_numbered_users_match_their_text():
    routing = Routing(GRAPHS, "user", read_users({7: "skeptic", 10**15: "believer", 8: None}), "believer")
    assert routing.assign(as_table({"user": [7.0, 1e15, np.nan, 8]})).tolist() == [1, 0, 0, 0]


@pytest.mark.parametrize(
    ("users", "message"),
    [
        ({"a": "skeptic", "8": "skeptic"}, 'csv:3: user "7" has no graph.*--default-graph'),
        ({"a": "skeptic", "7": ""}, 'csv:3: user "7" has an empty graph'),
        ({"a": "sceptic"}, 'Did you mean "skeptic"'),
        (None, 'csv:2: "a" in the column "user" is not the name of a graph'),
    ],
)
def test_a_user_with_no_graph(read, users, message):
    with pytest.raises(DataError, match=message):
        Routing(GRAPHS, "user", users, None).assign(read("user\na\n7\n"))


def test_a_user_with_two_graphs():
    with pytest.raises(DataError, match="listed twice"):
        read_users(pd.DataFrame({"User": ["a", "a"], "graph": GRAPHS}))


def test_formulas_stay_text_and_negative_numbers_stay_numbers(tmp_path):
    frame = pd.DataFrame({"=h": ["=1", " +a", "-2.5", None], "n": [-1, -2, 3, 4], "c": pd.Categorical(["@a"] * 4)})
    write_table([frame[:2], frame[2:]], tmp_path / "out.csv.gz")
    text = gzip.decompress((tmp_path / "out.csv.gz").read_bytes()).decode()
    assert text == "'=h,n,c\n'=1,-1,'@a\n' +a,-2,'@a\n-2.5,3,'@a\n,4,'@a\n"


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_a_failed_write_leaves_the_old_file(tmp_path, name):
    def frames():
        yield pd.DataFrame({"a": [1]})
        raise DataError("a bad row")

    (tmp_path / name).write_text("old")
    with pytest.raises(DataError):
        write_table(frames(), tmp_path / name)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(
    ("listed", "given", "message"),
    [
        (["007", "120"], [7, 120, 55], 'has the id "7", and the users table has "007"'),
        (["7"], ["007"], 'has the id "007"'),
        (["Ana@x.org"], ["ana@x.org "], 'the users table has "Ana@x.org"'),
        (["100000000000001"], ["1.0000E+14"], "rounded"),
        (["16777217"], np.array([16777217 * 2], dtype=np.float32), "rounded"),
    ],
    ids=["zeros lost", "zeros gained", "case", "spreadsheet", "float32"],
)
def test_respelled_users_are_refused(listed, given, message):
    routing = Routing(GRAPHS, "user", dict.fromkeys(listed, "skeptic"), "believer")
    with pytest.raises(DataError, match=message):
        routing.assign(as_table({"user": given}))
    with warnings.catch_warnings(action="error"):
        routing.assign(as_table({"user": [*listed, *(f"new{n}" for n in range(500))]}))


def test_ids_that_are_declared_exact_are_new_users():
    routing = Routing(GRAPHS, "user", {"007": "skeptic"}, "believer")
    table = as_table({"user": ["7", "007"]}, options=ReadOptions(kinds={"user": "id:exact"}))
    assert [GRAPHS[at] for at in routing.assign(table)] == ["believer", "skeptic"]


def test_a_table_of_which_no_user_is_listed_is_remarked_on():
    routing = Routing(GRAPHS, "user", {f"u{n}": "skeptic" for n in range(30)}, "believer")
    with warned("default-graph", match="30 of 30 users"):
        routing.assign(as_table({"user": list(range(30))}))
