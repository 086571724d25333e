from pathlib import Path

import pytest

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
