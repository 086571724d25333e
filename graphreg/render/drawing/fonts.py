"""Fonts for the Graphviz in pygraphviz's wheel, which brings none."""

import html
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

# Text is measured in DejaVu, the widest of these, so an SVG's labels fit whichever one its viewer has.
FONTS = "DejaVu Sans,Verdana,Helvetica,Arial,sans-serif"
_CONFIGURATION = """<fontconfig>
  <dir>{bundled}</dir>
  <dir>/usr/share/fonts</dir> <dir>/usr/local/share/fonts</dir> <dir prefix="xdg">fonts</dir>
  <cachedir prefix="xdg">fontconfig</cachedir>
  <match target="pattern"><edit name="hinting" mode="assign"><bool>false</bool></edit></match>
</fontconfig>"""


@contextmanager
def bundled_fonts() -> Iterator[None]:
    """Point fontconfig, which starts within this block, at matplotlib's DejaVu as well as the machine's fonts.

    Standard error is muted meanwhile: the wheel's fontconfig complains of the samples that newer systems carry.
    """
    matplotlib = find_spec("matplotlib")
    assert matplotlib is not None and matplotlib.origin is not None, "matplotlib is a dependency"
    bundled = Path(matplotlib.origin).parent / "mpl-data" / "fonts" / "ttf"
    own = "FONTCONFIG_FILE" not in os.environ
    with tempfile.TemporaryDirectory() as folder, Path(os.devnull).open("wb") as nowhere:
        file = Path(folder, "fonts.conf")
        file.write_text(_CONFIGURATION.format(bundled=html.escape(str(bundled))), encoding="utf-8")
        os.environ.setdefault("FONTCONFIG_FILE", str(file))
        standard_error = os.dup(2)
        os.dup2(nowhere.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(standard_error, 2)
            os.close(standard_error)
            if own:
                del os.environ["FONTCONFIG_FILE"]
