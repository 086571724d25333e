"""What the paper's experiments share: their flags, a progress line, tables and plots."""

import argparse
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np
from matplotlib.figure import Figure

GRAPHS = Path(__file__).resolve().parents[2] / "graphs"
Step = TypeVar("Step")


def positive(text: str) -> int:
    """Read a flag that counts something."""
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"give a whole number above 0, not {text!r}")
    return int(text)


def make_parser(description: str | None) -> argparse.ArgumentParser:
    """Return a parser with the common flags.

    It sets ``size`` to "default", "paper" or "quick", ``seeds`` to a count or None, and ``output`` to a path.
    """
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    sizes = parser.add_mutually_exclusive_group()
    for size, meaning in (("paper", "the paper's own settings"), ("quick", "a tiny run, to see that it works")):
        sizes.add_argument(f"--{size}", dest="size", action="store_const", const=size, help=meaning)
    parser.set_defaults(size="default")
    parser.add_argument("--seeds", type=positive, metavar="N", help="run the seeds 0 to N - 1")
    parser.add_argument(
        "--output", type=Path, default=Path("results"), help="folder for the results (default: results)"
    )
    return parser


def progress(steps: Iterable[Step], name: str) -> Iterator[Step]:
    """Yield each step, after a line on standard error that says how far the run has come."""
    listed, start = list(steps), time.monotonic()
    for done, step in enumerate(listed):
        print(f"{name} {done + 1}/{len(listed)} at {time.monotonic() - start:.0f} s: {step}", file=sys.stderr)
        yield step


def percent(shares: Iterable[float]) -> str:
    """Write the mean of some runs in percent, with their standard deviation if there are several."""
    values = 100 * np.fromiter(shares, float)
    return f"{values.mean():.1f}" + (f" ± {values.std(ddof=1):.1f}" if len(values) > 1 else "")


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Lay out a table in Markdown."""
    first, *others = ("| " + " | ".join(map(str, row)) + " |" for row in (header, *rows))
    return "\n".join([first, "|" + "---|" * len(header), *others])


def publish(name: str, text: str, figure: Figure, folder: Path) -> None:
    """Print an experiment's tables, and save them and its plot as NAME.md and NAME.png."""
    print(text)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{name}.md").write_text(text + "\n", encoding="utf-8")
    figure.savefig(folder / f"{name}.png", dpi=100, bbox_inches="tight")
    print(f"Saved {name}.md and {name}.png in {folder}", file=sys.stderr)
