"""Where Jupyter's display hooks get their markup. Drawing lies above graphs, so the package's root plugs it in."""

from collections.abc import Callable
from typing import Any

markup: Callable[[Any], str | None]
