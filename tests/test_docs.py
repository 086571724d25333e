"""Runs the manual. A page's blocks run in order, in an empty folder that holds a copy of graphs/.

    python      is executed
    sh          holds commands: graphreg, cat or head. One whose comment says "status 1" must exit with that
    text        is what the block above it prints on standard output. A line ... stands for any lines
    console     holds commands that are only shown. With a text block below, they need other people's data: a slow test

A block that opens with a comment holding only a file name is saved as that file. Any other block is only shown.

To write today's outputs into the pages, run this with GRAPHREG_REWRITE_DOCS=1, and read the diff.
"""

import gzip
import os
import re
import shlex
import shutil
from difflib import SequenceMatcher
from itertools import groupby, pairwise
from pathlib import Path

import pytest
from click.testing import CliRunner

import graphreg
from graphreg.cli import COMMANDS, main
from graphreg.errors import WARNING_CODES

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
EXACT = ("README.md", "graphs.md", "objectives.md", "scms.md")  # they show nothing that was trained
REAL_DATA = {"tutorial.md": {"coupons.csv": "coupon.csv.gz"}, "shortcuts.md": {"posts.csv": "shortcuts/posts.csv.gz"}}
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.M | re.S)
NUMBER = re.compile(r"((?<![\w.])[-+]?\d+(?:\.\d+)?%?)")
TOLERANCE = 0.02  # of a figure, besides one unit of its last digit
SKIP = "..."

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def close(shown, printed):
    """Two counts must be equal. A fraction or a percentage may differ a little, as it does between machines."""
    if not {*shown, *printed} & {".", "%"} or shown.endswith("%") != printed.endswith("%"):
        return shown == printed
    numbers = shown.rstrip("%"), printed.rstrip("%")
    ours, theirs = map(float, numbers)
    return abs(ours - theirs) <= TOLERANCE * abs(ours) + 10 ** -max(len(each.partition(".")[2]) for each in numbers)


def same_line(shown, printed):
    """Words must be equal, and numbers close. Spaces do not count, since a number's width moves them."""
    ours, theirs = (NUMBER.split(" ".join(line.split())) for line in (shown, printed))
    return ours[::2] == theirs[::2] and all(map(close, ours[1::2], theirs[1::2]))


def matches(shown, printed, same=same_line):
    ends = {0}  # how many of the printed lines those shown so far may stand for
    for line in shown:
        if line.strip() == SKIP:
            ends = set(range(min(ends, default=len(printed) + 1), len(printed) + 1))
        else:
            ends = {end + 1 for end in ends if end < len(printed) and same(line, printed[end])}
    return len(printed) in ends


def rewritten(shown, printed):
    """Put the most similar printed lines in the place of each run of shown ones, and keep the skips between them."""
    runs = [list(lines) for _, lines in groupby(shown, lambda line: line.strip() == SKIP)]
    if all(line.strip() != SKIP for line in shown):
        return printed
    new, start = [], 0
    for at, run in enumerate(runs):
        if run[0].strip() != SKIP:
            last = max(start, len(printed) - len(run))
            places = [0] if at == 0 else [last] if at == len(runs) - 1 else range(start, last + 1)
            likeness = {
                place: SequenceMatcher(
                    None, "\n".join(run), "\n".join(printed[place : place + len(run)]), False
                ).ratio()
                for place in places
            }
            place = max(likeness, key=likeness.get)
            run, start = printed[place : place + len(run)], place + len(run)
        new += run
    return new


def run_command(line):
    program, *arguments = shlex.split(line.removeprefix("$ "), comments=True)
    if program in ("cat", "head"):
        lines = Path(arguments[-1]).read_text(encoding="utf-8").splitlines(keepends=True)
        return "".join(lines if program == "cat" else lines[: int(arguments[1])])
    assert program == "graphreg", f"{line}\nThis cannot be run here. Put it in a console block."
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code == ("status 1" in line), f"{line}\n{result.output}"
    return result.stdout


@pytest.fixture
def run_page(tmp_path, monkeypatch, capsys):
    shutil.copytree(ROOT / "graphs", tmp_path / "graphs")
    monkeypatch.chdir(tmp_path)

    def run(page, real_data=False):
        text, names, printed, outputs = page.read_text(encoding="utf-8"), {}, None, []
        for block, below in pairwise([*BLOCK.finditer(text), None]):
            language, code = block.groups()
            if language == "text":
                outputs += [] if printed is None else [(block, printed.rstrip().splitlines())]
            elif named := re.match(r"(?:#|//) ([\w/-]+\.\w+)\n", code):
                Path(named[1]).parent.mkdir(exist_ok=True)
                Path(named[1]).write_text(code, encoding="utf-8")
                printed = ""
            elif language == "python":
                exec(compile(code, page.name, "exec"), names)
                printed = capsys.readouterr().out
            elif language == "sh" or (language == "console" and real_data and below and below[1] == "text"):
                printed = "".join(map(run_command, code.replace("\\\n", " ").splitlines()))
            else:
                printed = None
        if os.environ.get("GRAPHREG_REWRITE_DOCS"):
            for block, lines in reversed(outputs):
                new = "".join(f"{line}\n" for line in rewritten(block[2].splitlines(), lines))
                text = text[: block.start(2)] + new + text[block.end(2) :]
            page.write_text(text, encoding="utf-8")
            return
        faults = [
            "\n".join([f"{page.name}:{len(text[: block.end(1)].splitlines())} shows", block[2], "but got", *lines])
            for block, lines in outputs
            if not matches(block[2].splitlines(), lines, str.__eq__ if page.name in EXACT else same_line)
        ]
        if faults:
            pytest.fail("\n\n".join([*faults, "GRAPHREG_REWRITE_DOCS=1 writes the new outputs in."]), pytrace=False)

    return run


@pytest.mark.filterwarnings("ignore::UserWarning")
@each_page
def test_examples_print_what_is_shown(page, run_page):
    run_page(page)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", REAL_DATA)
def test_examples_on_real_data_print_what_is_shown(name, shared, run_page):
    for file, source in REAL_DATA[name].items():
        Path(file).write_bytes(gzip.decompress((shared / "data" / source).read_bytes()))
    run_page(ROOT / "docs" / name, real_data=True)


@each_page
def test_no_output_escapes_the_comparison(page):
    blocks = [("", ""), *BLOCK.findall(page.read_text(encoding="utf-8"))]
    for (above, _), (language, code) in pairwise(blocks):
        assert language, code
        if language == "text":
            assert above in ("python", "sh") or (above == "console" and page.name in REAL_DATA), code
            assert code.replace(SKIP, "").strip(), "a block of skips alone checks nothing"
        if language == "console":
            assert all(line.startswith("$ ") for line in code.splitlines()), code


@each_page
def test_links_lead_somewhere(page):
    def prose(file):
        return BLOCK.sub("", file.read_text(encoding="utf-8"))

    def anchors(file):
        titles = re.findall(r"^#+ (.*)", prose(file), re.M)
        return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}

    links = re.findall(r"\]\(([^):#]*)#?([^):]*)\)", prose(page))
    targets = [(page.parent / (file or page.name), anchor) for file, anchor in links]
    assert [(file, at) for file, at in targets if not file.exists() or (at and at not in anchors(file))] == []


@pytest.mark.parametrize(
    ("shown", "expected"),
    [
        ("rows 1,200\naccuracy 0.850, 40% kept\ndone", True),
        ("rows 1,200\naccuracy   0.861, 41% kept\ndone", True),
        ("...\ndone", True),
        ("rows 1,200\n  ...", True),
        ("rows 1,200\naccuracy 0.880, 40% kept\ndone", False),
        ("rows 1,200\naccuracy -0.850, 40% kept\ndone", False),
        ("rows 1,200\naccuracy 0.850, 43% kept\ndone", False),
        ("rows 1,200\naccuracy 0.850, 40% dropped\ndone", False),
        ("rows 1,201\n...", False),
        ("rows 1,200\ndone", False),
        ("...\nrows 1,200", False),
        ("...\ndone\n...\nrows 1,200\n...", False),
    ],
)
def test_the_comparison_forgives_only_skips_and_close_figures(shown, expected):
    printed = ["rows 1,200", "accuracy 0.850, 40% kept", "done"]
    assert matches(shown.splitlines(), printed) == expected


def test_the_reference_names_everything_public():
    text = (ROOT / "docs" / "reference.md").read_text(encoding="utf-8")
    assert [name for name in graphreg.__all__ if f"`{name}" not in text or not getattr(graphreg, name)] == []
    assert [name for name in COMMANDS if f"graphreg {name}" not in text] == []
    assert [code for code in WARNING_CODES if f"`{code}`" not in text] == []
