from pathlib import Path

import pytest

from graphreg.tables import ReadOptions, as_table

ROOT = Path(__file__).resolve().parent.parent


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
