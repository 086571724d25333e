"""Expecting a warning by its code."""

from contextlib import contextmanager

import pytest

from graphreg.errors import WARNING_CODES


@contextmanager
def warned(code, match=None):
    """`match` is for what the message must name, such as a column."""
    with pytest.warns(WARNING_CODES[code], match=match) as caught:
        yield caught
    assert code in [getattr(each.message, "code", None) for each in caught]
