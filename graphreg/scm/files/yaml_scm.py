"""Loading and saving SCMs. In YAML, one is a graph file with further entries for its mechanisms and environments."""

import os
from io import StringIO
from pathlib import Path
from typing import Any

import numpy as np
from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq

from graphreg.errors import GraphFileError, GraphregError
from graphreg.files import StrPath, replacing
from graphreg.graph import CausalGraph
from graphreg.graph.formats.blocks import group_blocks, read_blocks
from graphreg.graph.formats.graph_files import SUFFIXES, read_text
from graphreg.graph.formats.yaml_graph import GRAPH_KEYS, SCM_KEYS, graph_from_sections, read_sections, write_yaml
from graphreg.graph.formats.yaml_tree import Value
from graphreg.scm.claims.reading import Reader, parse
from graphreg.scm.claims.terms import Expectation, Independence
from graphreg.scm.exact import NotEnumerable
from graphreg.scm.files.pgmpy_models import from_network, read_bif
from graphreg.scm.files.yaml_mechanisms import MechanismReader, read_levels
from graphreg.scm.mechanisms import Array, Levels, Mechanism, Table
from graphreg.scm.model import SCM, check_variables


def read_scm(text: str, source: str | None, default_name: str, environment: str | None = None) -> SCM:
    """Read an SCM from YAML text. `environment` names that variable, if the text does not."""
    sections = read_sections(text, source, GRAPH_KEYS + SCM_KEYS)
    variables = graph_from_sections(sections, source, default_name)
    if variables.environment is None:
        variables = variables.with_roles(environment=environment)
    blocks, lines = read_blocks(sections.get("blocks"))
    group_blocks(variables, blocks, lines)  # here a fault in a block is told with its line
    environments, tests = _read_environments(sections.get("environments"), variables)
    entries = sections["mechanisms"].mapping("mechanisms") if "mechanisms" in sections else {}

    mechanisms: dict[str, Mechanism] = {}
    name = variables.environment
    if name and environments and name not in entries and not variables.dag.parents[name]:
        mechanisms[name] = Table(np.full(len(environments), 1 / len(environments)), values=environments)
    check_variables(variables, [*mechanisms, *entries], {name: entry.line for name, entry in entries.items()})
    reader = MechanismReader(variables, entries, environments)
    mechanisms |= {name: reader.read(name) for name in entries}
    claims = sections["claims"].items("claims") if "claims" in sections else []
    scm = SCM(variables, mechanisms, blocks=blocks, test_environments=tests, claims=[c.text("a claim") for c in claims])
    for claim, text in zip(claims, scm.claims, strict=True):
        try:  # the roles may still change, so what rests on them waits for `verify`
            statement = parse(text)
            if isinstance(statement, Independence) or all(isinstance(term, Expectation) for term in statement.terms):
                Reader(text, scm, tuple).statement()
        except GraphregError as error:
            raise claim.error(str(error)) from None
    return scm


def _read_environments(section: Value | None, variables: CausalGraph) -> tuple[Levels | None, Levels]:
    """Return all environments, and those for testing."""
    if section is None:
        return None, ()
    if variables.environment is None:
        raise section.error("no variable is the environment. Call one e, or give it `role: environment`.")
    splits = (
        section.mapping("environments", ("train", "test")) if isinstance(section.content, dict) else {"train": section}
    )
    train, test = (
        [entry.text("an environment") for entry in splits[split].items(split)] if split in splits else []
        for split in ("train", "test")
    )
    levels = read_levels(train + test, section, "`environments`")
    return levels, levels[len(train) :]


def write_scm(scm: SCM) -> str:
    """Write a discrete SCM as YAML text, with each mechanism as a table."""
    network, document = scm._network(), dict[str, Any]()
    if scm.blocks:
        document["blocks"] = {name: _inline(members) for name, members in scm.blocks.items()}
    if scm.test_environments:
        document["environments"] = {"train": _inline(scm.train_environments), "test": _inline(scm.test_environments)}
    document["mechanisms"] = {}
    for name, parents in scm._dag.parents.items():
        try:
            given, table = network.conditional(name)
        except NotEnumerable as reason:
            raise scm._error(f"only an SCM of tables can be written, and {reason}.") from None
        fields = {"values": _inline(network.levels[name])} if network.levels[name] != (0, 1) else {}
        fields |= {"given": _inline(given)} if parents else {}
        document["mechanisms"][name] = fields | {"table": _rows(table, [network.levels[parent] for parent in given])}
    document |= {"claims": list(scm.claims)} if scm.claims else {}
    writer, text = YAML(), StringIO()
    writer.width = 1 << 30
    writer.dump(document, text)
    # The edges that the mechanisms use: a choice, as a table, reads what informs its beliefs.
    return write_yaml(scm.variables.replace(edges=scm._dag.edges)) + text.getvalue()


def _rows(table: Array, given: list[Levels]) -> Any:
    if given:
        rows = CommentedMap((level, _rows(part, given[1:])) for level, part in zip(given[0], table, strict=True))
        if len(given) == 1:
            rows.fa.set_flow_style()
        return rows
    row = [float(f"{probability:.15g}") for probability in table]
    return row[1] if len(row) == 2 else _inline(row)


def _inline(entries: Any) -> CommentedSeq:
    listed = CommentedSeq(entries)
    listed.fa.set_flow_style()
    return listed


def load_scm(source: StrPath | SCM | Any, *, environment: str | None = None, label: str | None = None) -> SCM:
    """Read an SCM from a YAML file, a BIF file (``.bif`` or ``.bif.gz``), or a Bayesian network of pgmpy.

    Parameters
    ----------
    source : path or pgmpy network
    environment, label : str, optional
        Variables to take as the environment and the label, in place of those that the source declares.

    Raises
    ------
    GraphFileError
        With the file, the line, the cause and the mend.
    """
    if isinstance(source, SCM):
        scm = source
    elif hasattr(source, "cpds"):
        scm = from_network(source)
    elif not isinstance(source, str | os.PathLike):
        raise TypeError(f"load_scm takes a path or a pgmpy network with its CPDs, not {type(source).__name__}.")
    elif (file := Path(source)).name.lower().endswith((".bif", ".bif.gz")):
        scm = read_bif(file)
    elif SUFFIXES.get(file.suffix.lower(), "yaml") != "yaml":
        raise GraphFileError("this is a graph without mechanisms. Write the SCM in YAML, or in BIF.", str(file))
    else:
        scm = read_scm(read_text(file), str(file), file.stem, environment)
    return scm.with_roles(environment=environment, label=label)


def save_scm(scm: SCM, path: StrPath) -> None:
    """Write a discrete SCM to a YAML file, with each mechanism as a table."""
    if SUFFIXES.get(Path(path).suffix.lower()) != "yaml":
        raise GraphFileError("an SCM is written as YAML. End the name in .yaml.", str(path))
    with replacing(path) as scratch:
        scratch.write_text(write_scm(scm), encoding="utf-8")
