from importlib.util import find_spec
from pathlib import Path

import pytest

from graphreg.scm import load_scm


@pytest.fixture(scope="session")
def shipped(graphs):
    """Load a shipped SCM by its name."""
    return lambda name: load_scm(graphs / "scms" / f"{name}.yaml")


@pytest.fixture
def written(tmp_path):
    """Load an SCM from text, by way of the file m.yaml."""

    def load(text):
        (tmp_path / "m.yaml").write_text(text, encoding="utf-8")
        return load_scm(tmp_path / "m.yaml")

    return load


@pytest.fixture(scope="session")
def networks():
    """The folder of networks in pgmpy's wheel."""
    return Path(find_spec("pgmpy").origin).parent / "utils" / "example_models"
