"""Writing a file so that a failure leaves the old one whole."""

import errno
import glob
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

StrPath = str | os.PathLike[str]
_TAG = 8  # hexadecimal digits, which keep the scratch files of two writers apart


@contextmanager
def replacing(path: StrPath, like: Path | None = None) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` once the block has ended without an error.

    It gets the permissions and the group of the file that it replaces, or else of `like`.
    """
    named = Path(path)
    if os.fspath(path).endswith(("/", os.sep)) or named.is_dir():
        raise IsADirectoryError(errno.EISDIR, "this names a folder, and a file is needed", os.fspath(path))
    if named.exists() and not named.is_file():  # a device or a pipe must be written to, not replaced
        yield named
        return
    target = named.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = target.with_name(f".{uuid4().hex[:_TAG]}.{target.name}")
    try:
        with sweeping(target.parent, glob.escape(target.name)):
            earlier = next((file.stat() for file in (target, like) if file and file.exists()), None)
            scratch.touch(0o600 if earlier else 0o666)
            yield scratch
            with scratch.open("r+b") as written:
                os.fsync(written.fileno())
            if earlier:
                _restrict(scratch, earlier)
            scratch.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(named)) from error
    finally:
        scratch.unlink(missing_ok=True)


def _restrict(file: Path, earlier: os.stat_result) -> None:
    """Give a file an earlier one's permissions. Those of a group are for that group alone."""
    if file.stat().st_gid != earlier.st_gid:
        with suppress(OSError):
            os.chown(file, -1, earlier.st_gid)
    file.chmod(earlier.st_mode & (0o777 if file.stat().st_gid == earlier.st_gid else 0o707))


@contextmanager
def sweeping(folder: Path, pattern: str) -> Iterator[None]:
    """After a block, remove the scratch files that killed writers left for the names that fit a pattern.

    A file that changes meanwhile still has its writer, and stays.
    """
    found = {}
    for file in folder.glob(f".{'[0-9a-f]' * _TAG}.{pattern}"):
        with suppress(OSError):
            found[file] = file.stat().st_mtime_ns
    yield
    for file, changed in found.items():
        with suppress(OSError):
            if file.stat().st_mtime_ns == changed:
                file.unlink()
