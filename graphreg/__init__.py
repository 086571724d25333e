"""Predict people's choices under distribution shift, with the objective that their causal graph implies.

>>> import graphreg
>>> graph = graphreg.parse_graph("edges: [e -> x, y -> x, e <-> y]")
>>> graphreg.derive(graph).invariance
'conditional'

Each name is imported when it is first used, so work on graphs never waits for torch or pandas.
"""

from typing import Any

import lazy_loader

from graphreg import notebook

__version__ = "0.2.0"

# The names, and where each comes from, are in __init__.pyi.
__getattr__, __dir__, _names = lazy_loader.attach_stub(__name__, __file__)
__all__ = [name for name in _names if name not in ("penalties", "scm")]


def _markup(subject: Any) -> str | None:
    from graphreg.render.pages.fragments import markup

    return markup(subject)


notebook.markup = _markup
