"""Runs the manual. A page's blocks run in order, in an empty folder that holds a copy of graphs/.

A block that opens with a comment holding only a file name is saved as that file. Python blocks are executed, and so
are the graphreg commands in sh blocks. Blocks marked text or console are only shown.
"""

import gzip
import re
import shlex
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

import graphreg
from graphreg.cli import COMMANDS, main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXACT = ("graph-format.md", "objectives.md", "real-systems.md", "scms.md")  # each text block is the output above it
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.M | re.S)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run_and_links_lead_somewhere(page, tmp_path, monkeypatch, capsys):
    text, names, printed = page.read_text(encoding="utf-8"), {}, ""
    for link in re.findall(r"\]\(([^):#]+)(?:#[^)]*)?\)", BLOCK.sub("", text)):
        assert (page.parent / link).exists()
    shutil.copytree(ROOT / "graphs", tmp_path / "graphs")
    monkeypatch.chdir(tmp_path)
    for language, code in BLOCK.findall(text):
        if named := re.match(r"(?:#|//) ([\w/-]+\.\w+)\n", code):
            Path(named[1]).parent.mkdir(exist_ok=True)
            Path(named[1]).write_text(code, encoding="utf-8")
        elif language == "python":
            exec(compile(code, page.name, "exec"), names)
            printed = capsys.readouterr().out
        elif language == "text" and page.name in EXACT:
            assert code.strip() == printed.strip()
        elif language == "sh":
            for line in re.findall(r"^graphreg (.*)", code.replace("\\\n", " "), re.M):
                result = CliRunner().invoke(main, shlex.split(line, comments=True), catch_exceptions=False)
                assert result.exit_code == ("status 1" in line), f"{line}\n{result.output}"
                printed = result.stdout


@pytest.mark.slow
def test_the_real_table_gives_what_its_page_says(shared, tmp_path, monkeypatch):
    text = (ROOT / "docs" / "real-table.md").read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    Path("coupons.csv").write_bytes(gzip.decompress((shared / "data" / "coupon.csv.gz").read_bytes()))
    Path("wary.yaml").write_text(next(code for kind, code in BLOCK.findall(text) if kind == "yaml"), encoding="utf-8")
    for line in re.findall(r"^\$ graphreg (.*)", text, re.M):
        result = CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)
        assert result.exit_code == 0, f"{line}\n{result.output}"
    assert re.search(r"^graphreg \(coupons\) .* same\nplain .*\nwary .* loses$", result.stdout, re.M)
    assert Path("report.html").exists()


def test_the_reference_names_everything_public():
    text = (ROOT / "docs" / "reference.md").read_text(encoding="utf-8")
    assert [name for name in graphreg.__all__ if f"`{name}" not in text or not getattr(graphreg, name)] == []
    assert [name for name in COMMANDS if f"graphreg {name}" not in text] == []


def test_the_readme_shows_todays_objective():
    explained = graphreg.derive(graphreg.load_graph(ROOT / "graphs" / "shopper.yaml")).explain()
    assert explained in (ROOT / "README.md").read_text(encoding="utf-8")
