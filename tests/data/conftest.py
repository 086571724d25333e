import pytest

from graphreg.data import ReadOptions, as_table


@pytest.fixture
def read(tmp_path):
    """Save a text as clicks.csv and read it."""

    def read(text, expected=(), **options):
        path = tmp_path / "clicks.csv"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return as_table(path, expected=expected, options=ReadOptions(**options))

    return read
