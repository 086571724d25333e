"""Programs, command lines and saved models of release 0.1.0 keep working.

The cases were written by that release, and are never regenerated. A later release records its own names beside them,
with ``python tests/test_released.py > tests/cases/released-VERSION.json``.
"""

import functools
import inspect
import json
import pickle
import re
import warnings
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import graphreg
from graphreg.cli import main

ROOT = Path(__file__).parents[1]
CASES, SCMS = ROOT / "tests" / "cases", ROOT / "graphs" / "scms"
FIRST = "[0]"  # in a dotted name, the first item of a tuple or the first value of a mapping


@functools.cache
def roots():
    """The public modules, and one result of each public call, made so that no part of it is empty."""
    scm, graph = graphreg.load_scm(SCMS / "fig7b_anticausal.yaml"), graphreg.load_graph(SCMS / "fig7b_anticausal.yaml")
    rows = scm.sample(1000).assign(user=np.arange(1000) % 4)
    # `evaluate` takes these as **options, so its signature does not show them.
    options = {"grouping": "graph", "min_rows": 200, "constraint": None, "method": "projection", "weight": "auto"}
    options |= {"distance": "mmd", "penalize": "output", "plain_penalty": False, "model": "linear", "hidden": (4,)}
    options |= {"encoder": None, "epochs": None, "batch_size": None, "learning_rate": None, "baseline": True}
    options |= {"seed": 0, "device": "cpu", "autocast": False, "distributed": False}
    chain = rows.assign(y=rows.index % 2, e=rows.index % 2, x=rows.index // 2 % 2)  # it refutes the next two graphs
    forward, backward = (graphreg.parse_graph(f"edges: [{edges}]") for edges in ("e -> x -> y", "y -> x -> e"))
    refused = graphreg.parse_graph("{nodes: {s: selection}, edges: [e -> x -> r -> s, e -> r, y -> x, e <-> y]}")
    with warnings.catch_warnings(action="ignore"):
        model = graphreg.GraphRegClassifier(graph, **options).fit(rows)
        return {
            "graphreg": graphreg,
            "penalties": graphreg.penalties,
            "scm": graphreg.scm,
            "load_graph()": graph,
            "d_separated()": graph.d_separated("e", "y"),
            "derive()": graphreg.derive(graph),
            "mends": graphreg.derive(refused).mends,
            "partition()": graphreg.partition([graph]),
            "draw()": graphreg.draw(graph),
            "ReadOptions()": graphreg.ReadOptions(),
            "InvariancePenalty()": graphreg.InvariancePenalty(graphreg.derive(graph)),
            "GraphFileError()": graphreg.GraphFileError("cause", "a.yaml", 1),
            "GraphRegClassifier()": model,
            "explain()": model.explain(),
            "monitor()": model.monitor(rows),
            "signature()": model.signature(),
            "GraphRegTransformer()": graphreg.GraphRegTransformer(graph).fit(rows),
            "AutoPenalty()": graphreg.AutoPenalty(graphreg.derive(graph)),
            "propose_graph()": graphreg.propose_graph(rows, environment="e", label="y"),
            "GraphRegRegressor()": graphreg.GraphRegRegressor(graph, **options).fit(rows),
            "evaluate()": graphreg.evaluate(graph, rows, test=rows, task="auto", **options),
            "check()": graphreg.check(forward, chain),
            "infer_graphs()": graphreg.infer_graphs({"forward": forward, "backward": backward}, chain, by="user"),
            "load_scm()": scm,
            "verify()": graphreg.verify(scm, scm),
        }


def first(items):
    return next(iter(items.values() if isinstance(items, Mapping) else items))


def find(name):
    root, *steps = name.split(".")
    return functools.reduce(lambda at, step: first(at) if step == FIRST else getattr(at, step), steps, roots()[root])


def parameters(function):
    found = inspect.signature(function).parameters.values()
    return [[each.name, each.kind.name, None if each.default is each.empty else repr(each.default)] for each in found]


def flags(command):
    """Describe each argument by its place, and each option under each of its spellings."""
    told, places = {}, iter(range(len(command.params)))
    for each in (parameter.to_info_dict() for parameter in command.params):
        names = [f"argument {next(places)}"] if each["param_type_name"] == "argument" else each["opts"]
        facts = {key: each.get(key) for key in ("required", "nargs", "multiple", "is_flag", "default")}
        facts = json.loads(json.dumps(facts | {"choices": each["type"].get("choices")}))
        told |= dict.fromkeys(names + each["secondary_opts"], facts)
    return told


def commands():
    return {"": main} | {name: main.get_command(None, name) for name in main.list_commands(None)}


def record():
    """Describe what the manual shows: the parameters of what can be called, the bases of classes, and the flags."""
    names, bases, seen = {}, {}, set()
    manual = "\n".join(page.read_text(encoding="utf-8") for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")])
    code = " ".join(re.findall(r"```.*?```|`[^`]+`", manual, re.S))
    shown = {*re.findall(r"\w+", code), *re.findall(r"--?[a-z][\w-]*", code)}

    def ours(thing):
        return str(getattr(thing, "__module__", "")).startswith("graphreg")

    def walk(name, value):
        if inspect.isclass(value):
            public = [base for base in value.__mro__[1:] if not ours(base) or base.__name__ in graphreg.__all__]
            bases[name] = [base.__name__ for base in public if issubclass(base, Exception | torch.nn.Module | str)]
        called = ours(value.__init__) if inspect.isclass(value) else inspect.isroutine(value) and ours(value)
        names[name] = parameters(value) if called else None
        if inspect.ismodule(value):
            members = value.__all__
        elif inspect.isclass(value):
            members = getattr(value, "__members__", ())
        elif (
            ours(type(value))
            and type(value) not in seen
            and not name.endswith((".dag", ").model", f".mechanisms.{FIRST}"))
        ):
            seen.add(type(value))
            members = {*getattr(value, "__dict__", ())}
            members |= {member for kind in filter(ours, type(value).__mro__) for member in vars(kind)}
        else:
            members = ()
        for member in sorted(members):
            if (member in shown and member[0] != "_") or member.startswith("_repr_"):
                walk(f"{name}.{member}", getattr(value, member))
        if isinstance(value, tuple | Mapping) and value and ours(type(first(value))):
            walk(f"{name}.{FIRST}", first(value))

    for name, value in roots().items():
        walk(name, value)
    told = {f"{name} {flag}": facts for name, each in commands().items() for flag, facts in flags(each).items()}
    told = {flag: facts for flag, facts in told.items() if " argument " in flag or flag.split(" ")[-1] in shown}
    return {"names": names, "bases": bases, "flags": told}


@pytest.fixture(scope="module", params=sorted(CASES.glob("released-*.json")), ids=lambda path: path.stem)
def released(request):
    return json.loads(request.param.read_text(encoding="utf-8"))


def test_every_name_is_there_and_takes_the_calls_that_it_took(released):
    for name, before in released["names"].items():
        found = find(name)
        if before is None:
            continue
        now = parameters(found)
        positional = [each for each in before if "POSITIONAL" in each[1]]
        assert [each[:2] for each in now[: len(positional)]] == [each[:2] for each in positional], name
        defaults = {each: default for each, _, default in now}
        for each, kind, default in before:
            assert each in defaults or kind.startswith("VAR"), (name, each)
            assert default is None or defaults[each] == default, (name, each)
        required = {each for each, kind, default in now if default is None and not kind.startswith("VAR")}
        assert required <= {each for each, _, default in before if default is None}, name


def test_classes_keep_their_bases(released):
    for name, bases in released["bases"].items():
        assert set(bases) <= {base.__name__ for base in find(name).__mro__}, name


def test_every_command_takes_the_flags_that_it_took(released):
    today = {f"{name} {flag}": facts for name, each in commands().items() for flag, facts in flags(each).items()}
    for flag, before in released["flags"].items():
        now = today[flag]
        assert now["choices"] is None or set(before["choices"] or [None]) <= set(now["choices"]), flag
        assert now["required"] <= before["required"], flag
        assert now | {"choices": before["choices"], "required": before["required"]} == before, flag
    old_commands = {flag.partition(" ")[0] for flag in released["flags"]}
    added = [flag for flag in today.keys() - released["flags"].keys() if flag.partition(" ")[0] in old_commands]
    assert [flag for flag in added if today[flag]["required"]] == []


class PhotoEncoder(torch.nn.Module):
    """The module that the model `own_encoder` was fitted with."""

    def __init__(self, shapes):
        super().__init__()
        self.photo = torch.nn.Conv1d(shapes["photo"][0], 2, 2)
        self.others = [name for name in shapes if name != "photo"]

    def forward(self, batch):
        return torch.cat([self.photo(batch["photo"]).tanh().flatten(1), *(batch[name] for name in self.others)], 1)


@pytest.mark.parametrize(
    "name",
    ["own_encoder", "users_table", "network_regressor", "constraints_linear", "constraints_mlp", "three_classes"],
)
def test_a_saved_model_predicts_as_it_did_and_can_be_saved_again(name, tmp_path):
    folder, encoder = CASES / "format1" / name, PhotoEncoder if name == "own_encoder" else None
    case = json.loads(folder.with_suffix(".json").read_text(encoding="utf-8"))
    rows = {
        column: np.array(cells) if column == "photo" else pd.Series(cells) for column, cells in case["rows"].items()
    }
    opened = graphreg.load_model(folder, encoder=encoder)
    opened.save(tmp_path / "again")
    for model in (opened, graphreg.load_model(tmp_path / "again", encoder=encoder)):
        assert model.predict_partition(rows).tolist() == case["partitions"]
        if "classes" in case:
            assert (model.classes_.tolist(), model.predict(rows).tolist()) == (case["classes"], case["predictions"])
            np.testing.assert_allclose(model.predict_proba(rows), case["probabilities"], atol=1e-6)
        else:
            np.testing.assert_allclose(model.predict(rows), case["predictions"], atol=1e-5)
        assert f"{model.summary_}\n" == (folder / "summary.txt").read_text(encoding="utf-8")


class IdEncoder(torch.nn.Module):
    """The module that format 2's `own_encoder` was fitted with."""

    def __init__(self, shapes):
        super().__init__()
        self.user = torch.nn.Embedding(shapes["user"][0], 2)

    def forward(self, batch):
        return torch.cat([self.user(batch["user"]), batch["price"]], 1)


KINDS = CASES / "format2" / "kinds"


def assert_as_released(model, name):
    call = next(getattr(model, each) for each in ("predict_proba", "transform", "predict") if hasattr(model, each))
    expected = json.loads((KINDS / "expected.json").read_text(encoding="utf-8"))[name]
    np.testing.assert_allclose(call(pd.read_csv(KINDS / "rows.csv")), expected, atol=1e-6)


@pytest.mark.parametrize("name", sorted(folder.name for folder in KINDS.iterdir() if folder.is_dir()))
def test_each_kind_of_format_2_predicts_as_it_did_and_can_be_saved_again(name, tmp_path):
    encoder = IdEncoder if name == "own_encoder" else None
    opened = graphreg.load_model(KINDS / name, encoder=encoder)
    opened.save(tmp_path / "again")
    for model in (opened, graphreg.load_model(tmp_path / "again", encoder=encoder)):
        assert_as_released(model, name)
        assert f"{model.summary_}\n" == (KINDS / name / "summary.txt").read_text(encoding="utf-8")
    rows = pd.read_csv(KINDS / "rows.csv")
    assert opened.monitor(rows).latest.rows == len(opened.adapt(rows).predict(rows)) == len(rows)


@pytest.mark.parametrize("name", ["adapted", "drifting_regressor", "transformer"])
def test_a_released_pickle_gives_what_it_gave(name):
    assert_as_released(pickle.loads((KINDS / f"{name}.pickle").read_bytes()), name)


def test_a_checkpoint_that_holds_a_released_automatic_penalty_opens():
    penalty = torch.load(KINDS / "auto_penalty.pt", weights_only=False)
    fresh = graphreg.AutoPenalty(graphreg.derive(graphreg.parse_graph("edges: [e -> x, y -> x, e <-> y]")))
    batch = torch.arange(64.0).sin(), [0, 1] * 32, [0, 0, 1, 1] * 16
    assert penalty(*batch) == fresh(*batch) != 0


def test_a_checkpoint_that_holds_a_released_penalty_opens():
    """Release 0.1.0 made it, with torch.save of the penalty of an anti-causal graph."""
    penalty = torch.load(Path(__file__).parent / "cases" / "released_penalty.pt", weights_only=False)
    fresh = graphreg.InvariancePenalty(graphreg.derive(graphreg.parse_graph("edges: [e -> x, y -> x, e <-> y]")))
    batch = torch.arange(64.0).sin(), [0, 1] * 32, [0, 0, 1, 1] * 16
    assert penalty(*batch) == fresh(*batch) != 0


if __name__ == "__main__":
    sections = (
        f'"{title}": {{\n' + ",\n".join(f"{json.dumps(key)}: {json.dumps(told)}" for key, told in part.items()) + "\n}"
        for title, part in record().items()
    )
    print("{\n" + ",\n".join(sections) + "\n}")
