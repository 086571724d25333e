"""Keeping the names and cells that a command prints from steering the terminal."""

import io
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import TextIO

# Control characters but for tabs and line ends, those that reverse the text, and halves of a character.
_STEERING = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]|\r(?!\n)")


def escaped(text: str) -> str:
    r"""Spell those characters as JSON does, so that JSON keeps its meaning.

    >>> print(escaped("a\x1b[2Jb"))
    a\u001b[2Jb
    """
    return _STEERING.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


class Escaping(io.TextIOBase):
    """A stream that passes text on to another, `escaped`."""

    encoding, errors = "utf-8", "strict"

    def __init__(self, stream: TextIO) -> None:
        self.stream = stream

    def write(self, text: str) -> int:
        self.stream.write(escaped(text))
        return len(text)

    def flush(self) -> None:
        self.stream.flush()

    def __del__(self) -> None:
        """Leave the other stream to its owner."""

    def isatty(self) -> bool:
        return self.stream.isatty()

    def fileno(self) -> int:
        return self.stream.fileno()


@contextmanager
def escaping() -> Iterator[None]:
    """Escape all that is written to standard output and standard error."""
    with redirect_stdout(Escaping(sys.stdout)), redirect_stderr(Escaping(sys.stderr)):
        yield
