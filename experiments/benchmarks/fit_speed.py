"""Time ``graphreg fit``, with its defaults, on Parquet folders of 50 columns.

python -m experiments.benchmarks.fit_speed
"""

import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import numpy as np
import pandas as pd

import graphreg

GRAPH = 'nodes: {x: {columns: "x_*"}}\nedges: [e -> x, y -> x, e <-> y]\n'
WIDTH, FILE_ROWS, STRENGTHS = 50, 50_000, (2.0, 1.0, 1.5, 0.5)


def draw(rows: int, strength: float, seed: int, curved: bool) -> pd.DataFrame:
    """Rotate a stable trace of the label, and one of the given strength, into the block x.

    With `curved`, two of its columns tell of the label only together, which takes trees or a network.
    """
    generator = np.random.default_rng(seed)
    label, latent = generator.integers(2, size=rows), generator.standard_normal((rows, WIDTH), dtype=np.float32)
    latent[:, :2] += np.outer(2 * label - 1, [1, strength])
    mixed = WIDTH - 2 * curved
    rotation = np.linalg.qr(np.random.default_rng(0).normal(size=(mixed, mixed)))[0].astype(np.float32)
    latent[:, :mixed] = latent[:, :mixed] @ rotation
    if curved:
        latent[:, -1] += np.sign(latent[:, -2]) * (2 * label - 1)
    return pd.DataFrame(latent).add_prefix("x_").assign(y=label)


def measure(rows: int, curved: bool, folder: Path) -> str:
    """Fit on a log that is sorted by environment, and return a row of the table."""
    (folder / "graph.yaml").write_text(GRAPH, encoding="utf-8")
    (folder / "log").mkdir()
    files = max(len(STRENGTHS), rows // FILE_ROWS)
    for number in range(files):
        environment = number * len(STRENGTHS) // files
        part = draw(rows // files, STRENGTHS[environment], number + 1, curved).assign(e=environment)
        part.to_parquet(folder / "log" / f"{number:04}.parquet", use_dictionary=False)
    start = time.perf_counter()
    command = [sys.executable, "-m", "graphreg", "fit", "graph.yaml", "log", "-o", "model"]
    _, status, usage = os.wait4(subprocess.Popen(command, cwd=folder, stdout=sys.stderr).pid, 0)
    if status:
        raise click.ClickException("graphreg fit failed.")
    seconds, test = time.perf_counter() - start, draw(20_000, -1.5, 0, curved)
    accuracy = graphreg.load_model(folder / "model").score(test, test.y)
    cpu = usage.ru_utime + usage.ru_stime
    return f"| {rows:,} | {seconds:.0f} | {cpu:.0f} | {usage.ru_maxrss / 1e6:.2f} | {accuracy:.3f} |"


@click.command()
@click.argument("sizes", type=int, nargs=-1)
@click.option("--curved", is_flag=True, help="Add a signal that no line can read.")
def main(sizes: tuple[int, ...], curved: bool) -> None:
    """Print the time, peak memory and shifted accuracy of a fit at each of SIZES rows (default: 1M and 10M)."""
    click.echo("| Rows | Seconds | CPU seconds | Peak memory, GB | Accuracy after a flip |\n|--:|--:|--:|--:|--:|")
    for rows in sizes or (1_000_000, 10_000_000):
        with TemporaryDirectory() as folder:
            click.echo(measure(rows, curved, Path(folder)))


if __name__ == "__main__":
    main()
