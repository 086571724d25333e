"""How soon the editor starts and answers, in a real Chromium. It also takes the README's picture.

python -m experiments.benchmarks.editor [--picture docs/img/editor.png]
"""

import argparse
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

from graphreg import CausalGraph, dump_graph

PICTURED = """# Who buys a vintage coat?
nodes:
  e: {columns: [year]}
  y: {columns: [bought]}
  photo: {columns: ["photo_*"]}
  position: nuisance
edges:
  - price -> y
  - y -> photo, review
  - e -> photo   # styles change
  - e <-> y
  - e -> badge
  - badge -- y   # which way?
  - price -> position -> y
positions:
  e: [0, 0]
  photo: [220, -110]
  badge: [0, 190]
  y: [220, 90]
  review: [430, 10]
  price: [200, 290]
  position: [420, 200]
"""
# From a key's press to the frame after the answer is drawn.
TIMED = """async (key) => {
  const answered = new Promise((done) =>
    new MutationObserver(done).observe(document.querySelector("header"), { childList: true }));
  const start = performance.now();
  document.activeElement.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
  await answered;
  await new Promise(requestAnimationFrame);
  return performance.now() - start;
}"""


def random_graph(size: int) -> CausalGraph:
    """Return features that cause the label or follow from it, of which the environment moves a third."""
    rng, names = random.Random(0), [f"x{number}" for number in range(size - 2)]
    edges = [(name, "y") if at < size // 2 else ("y", name) for at, name in enumerate(names)]
    edges += [("e", name) for name in names[size // 2 :] if rng.random() < 2 / 3]
    edges += [
        (names[max(0, at - rng.randint(1, 5))], name) for at, name in enumerate(names) if at and rng.random() < 0.6
    ]
    return CausalGraph(edges)


@contextmanager
def opened(page: Page, name: str, text: str) -> Iterator[float]:
    """Open a graph, and yield the seconds from the command to its objective on the page."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, name).write_text(text, encoding="utf-8")
        start, command = time.perf_counter(), [sys.executable, "-m", "graphreg", "edit", name, "--no-browser"]
        with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as server:
            try:
                assert server.stdout
                page.goto(server.stdout.readline().strip())
                page.wait_for_selector(".gr-verdict")
                yield time.perf_counter() - start
            finally:
                server.kill()


def main() -> None:
    """Print a row for each size of graph."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--picture", type=Path, help="Only take the picture, and write it here.")
    picture = parser.parse_args().picture
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1280, "height": 720}, device_scale_factor=1.5 if picture else 1)
        if picture:
            with opened(page, "coats.yaml", PICTURED):
                page.wait_for_selector(".gr-choice")
                page.screenshot(path=picture)
            return
        print("| Nodes | Start, s | Delete an edge: median, ms | Slowest of 15, ms |\n|--:|--:|--:|--:|")
        for size in (30, 300):
            with opened(page, "graph.yaml", dump_graph(random_graph(size))) as seconds:
                times = []
                for number in range(15):
                    page.wait_for_timeout(400)
                    page.locator(".gr-canvas .gr-edge").nth(2 * number).focus()
                    times.append(page.evaluate(TIMED, "Delete"))
            print(f"| {size} | {seconds:.1f} | {statistics.median(times):.0f} | {max(times):.0f} |")


if __name__ == "__main__":
    main()
