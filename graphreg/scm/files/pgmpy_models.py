"""Graphs to and from pgmpy, and SCMs from its networks and from BIF files."""

import gzip
import re
import warnings
import zlib
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from graphreg.errors import GraphFileError, GraphregError
from graphreg.graph import CausalGraph, Node, Role, clean_name, default_role
from graphreg.graph.causal_graph import as_graph
from graphreg.graph.formats import from_networkx, to_networkx
from graphreg.scm.mechanisms import Levels, Linear, Lookup, Mechanism, Score, Table
from graphreg.scm.model import SCM

_MAX_BIF_CHARACTERS = 20_000_000
_ROUNDING = 0.01  # published networks round their probabilities, and pgmpy allows this much


@cache
def pgmpy(module: str) -> Any:
    """Import a module of pgmpy, which takes seconds and warns about its own deprecations."""
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        return import_module(f"pgmpy.{module}")


def to_pgmpy(graph: CausalGraph) -> Any:
    """Return a graph as a ``pgmpy.base.DAG``, with its latents and with its label as the outcome.

    Nodes carry the attributes of `to_networkx`, so `from_pgmpy` gives the same graph back.
    """
    converted = to_networkx(graph := as_graph(graph))
    dag = pgmpy("base").DAG(converted.edges)
    dag.name = graph.name
    for name, attributes in converted.nodes(data=True):
        dag.add_node(name)
        dag.nodes[name].update(attributes)
    dag.latents = {name for name, role in converted.nodes(data="role") if role == Role.LATENT}
    dag.outcomes = set(graph.with_role(Role.LABEL))
    return dag


def from_pgmpy(model: Any, *, environment: str | None = None, label: str | None = None) -> CausalGraph:
    """Return the graph of a pgmpy DAG, ADMG or Bayesian network. `load_scm` keeps a network's mechanisms too.

    Parameters
    ----------
    model : pgmpy.base.DAG or pgmpy.base.ADMG
    environment, label : str, optional
        Nodes to take as the environment and the label.
    """
    return from_networkx(model, environment=environment, label=label)


def read_bif(file: Path) -> SCM:
    """Read a BIF file, which may be gzipped."""
    opener = gzip.open if file.suffix.lower() == ".gz" else open
    try:
        with opener(file, "rt", encoding="utf-8-sig") as stream:
            text = stream.read(_MAX_BIF_CHARACTERS + 1)
    except (OSError, EOFError, UnicodeDecodeError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise GraphFileError(f"the file cannot be read: {cause}. Check that it is UTF-8 BIF.", str(file)) from None
    if len(text) > _MAX_BIF_CHARACTERS:
        raise GraphFileError("the network is over 20 MB of text, the limit. Is this the right file?", str(file))
    # pgmpy finds the end of a block only where a newline follows its brace.
    text = "".join(f"{line.rstrip()}\n" for line in text.splitlines()) + "\n"
    if row := re.search(r"[{;]\s*default\s+[\d.]", text):
        cause = "this is valid BIF, but pgmpy does not read a default row. Write a row for each value of the parents."
        raise GraphFileError(cause, str(file), text.count("\n", 0, row.end()) + 1)
    reader = pgmpy("readwrite").BIFReader
    try:
        network = reader(string=text).get_model()
    except (ValueError, LookupError, AttributeError, TypeError) as error:
        cause = f"pgmpy cannot read this as BIF ({type(error).__name__}: {error})."
        raise GraphFileError(f"{cause} Check that each variable has its values and its table.", str(file)) from None
    return from_network(network, file.name[: file.name.lower().rindex(".bif")], str(file))


def from_network(network: Any, name: str | None = None, source: str | None = None) -> SCM:
    """Convert a discrete or a linear-Gaussian Bayesian network. Its latents stay latent."""
    name = name or network.name or "network"
    if not len(network):
        raise GraphFileError("the network has no variables. Is this the right file?", source or name)

    def role(node: object) -> Role:
        usual = default_role(str(node))
        return Role.LATENT if node in network.latents else Role.FEATURE if usual is Role.UNSEEN else usual

    nodes = [Node(str(node), role(node)) for node in network.nodes]
    variables = CausalGraph(((str(a), str(b)) for a, b in network.edges), nodes=nodes, name=name, source=source)
    mechanisms = {}
    for cpd in network.cpds:
        try:
            mechanisms[clean_name(str(cpd.variable))] = _mechanism(cpd)
        except GraphregError as error:
            raise GraphFileError(f"for {cpd.variable}, {error}", source or name) from None
    return SCM(variables, mechanisms)


def _mechanism(cpd: Any) -> Mechanism:
    parents = {clean_name(str(parent)): parent for parent in cpd.variables[1:]}
    if hasattr(cpd, "beta"):
        return Linear(Score(tuple(zip(map(Lookup, cpd.beta), [None, *parents], strict=True))), Lookup(cpd.std))
    if not hasattr(cpd, "state_names"):
        raise GraphregError(f"a {type(cpd).__name__} cannot be converted. Write it as function(parents, noise).")

    def levels(variable: object) -> Levels:
        states = np.asarray(cpd.state_names[variable])
        return tuple((states.astype(int) if states.dtype == bool else states).tolist())

    table = np.moveaxis(np.asarray(cpd.values, dtype=float), 0, -1)
    sums = table.sum(axis=-1, keepdims=True)
    table = table / np.where(np.abs(sums - 1) <= _ROUNDING, sums, 1)
    return Table(table, given={name: levels(parent) for name, parent in parents.items()}, values=levels(cpd.variable))
