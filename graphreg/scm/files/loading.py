"""Loading and saving SCMs."""

import os
from pathlib import Path
from typing import Any

from graphreg.errors import GraphFileError
from graphreg.files import StrPath, replacing
from graphreg.graph.formats.graph_files import SUFFIXES, read_text
from graphreg.scm.files.pgmpy_models import from_network, read_bif
from graphreg.scm.files.yaml_scm import read_scm, write_scm
from graphreg.scm.model import SCM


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
