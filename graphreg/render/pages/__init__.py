"""What HTML pages share: a base template, a style and charts. A page needs no network and runs no script."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from graphreg import __version__
from graphreg.files import StrPath, replacing

_TEMPLATES = Environment(
    loader=PackageLoader("graphreg", "."),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def fill(template: str, **context: object) -> str:
    """Fill a template, named by its path in the package. Whatever is not a ``Markup`` stays text."""
    return _TEMPLATES.get_template(template).render(context)


def write_page(template: str, path: StrPath, **context: object) -> None:
    """Write a whole page, from a template that extends ``pages/base.html``."""
    with replacing(path) as scratch:
        scratch.write_text(fill(template, version=__version__, **context), encoding="utf-8", errors="replace")
