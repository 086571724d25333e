from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import graphreg
from graphreg.data.encoding import FeatureEncoding, Layout
from graphreg.data.schema import infer_schema
from graphreg.data.tables import ReadOptions, as_table
from graphreg.stats import Cells, Rows, Task

ROOT = Path(__file__).resolve().parent.parent
BLOCK = 'nodes:\n  x: {columns: ["x_*"]}\n'


@pytest.fixture(scope="session")
def shared():
    """Other people's data, which is kept beside the checkout and never in it."""
    folder = ROOT.parent / "shared"
    if not folder.is_dir():
        pytest.skip("the third-party data is not beside this checkout")
    return folder


@pytest.fixture(scope="session")
def graphs():
    """The folder of shipped graph files."""
    return ROOT / "graphs"


@pytest.fixture
def read(tmp_path):
    """Save a text as clicks.csv and read it."""

    def read(text, expected=(), **options):
        path = tmp_path / "clicks.csv"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return as_table(path, expected=expected, options=ReadOptions(**options))

    return read


@pytest.fixture(scope="session")
def anticausal():
    return graphreg.parse_graph(BLOCK + "edges: [e -> x, y -> x, e <-> y]")


@pytest.fixture(scope="session")
def traces():
    """A stable trace of the label and one of shifting strength, rotated together. `core` is for the oracle."""

    def draw(strengths, rows=1500, priors=None, seed=0, width=5, continuous=False):
        generator = np.random.default_rng(seed)
        mix = np.linalg.qr(np.random.default_rng(7).normal(size=(width, width)))[0]
        priors = np.full(len(strengths), 0.5) if priors is None else priors
        e = np.repeat(np.arange(len(strengths)), rows)
        y = (generator.random(len(e)) < np.asarray(priors)[e]).astype(int)
        sign = generator.normal(size=len(e)) + 4 * (np.asarray(priors)[e] - 0.5) if continuous else 2 * y - 1
        z = generator.normal(size=(len(e), width))
        z[:, 0] += sign
        z[:, 1] += sign * np.asarray(strengths)[e]
        table = pd.DataFrame(z @ mix).add_prefix("x_")
        return table.assign(e=e, y=sign if continuous else y, core=z[:, 0])

    return draw


@pytest.fixture(scope="session")
def encoded():
    """Encode a table's x_ columns as one block, constrained given its label y, against its environment e."""

    def encode(table, classes=2):
        columns = tuple(table.filter(like="x_"))
        encoding = FeatureEncoding.fit(as_table(table), infer_schema(as_table(table), columns), coded=True)
        label, environment = torch.tensor(table.y.to_numpy()), torch.tensor(table.e.to_numpy())
        stratum = label if classes else torch.zeros_like(environment)
        cells = Cells(environment, stratum, torch.zeros(len(table), 0), table.e.max() + 1, max(classes, 1))
        inputs = torch.from_numpy(encoding.transform(as_table(table)))
        rows = Rows(inputs, label if classes else label.float(), torch.ones(len(table)), environment, (cells,))
        return Layout(encoding, Task(classes), (columns,)), rows

    return encode


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """The experiments train many models, so they are left to make test-all."""
    for item in items:
        if item.path.is_relative_to(ROOT / "tests" / "experiments"):
            item.add_marker(pytest.mark.slow)
