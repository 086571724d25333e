"""Where Jupyter's display hooks get their markup. Pages lie above graphs, so the package's root plugs them in."""

from collections.abc import Callable
from typing import Any

markup: Callable[[Any], str | None]
