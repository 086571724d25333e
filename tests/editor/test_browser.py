"""The page, in a real Chromium."""

import json
import re

import numpy as np
import pandas as pd
import pytest

import graphreg

expect = pytest.importorskip("playwright.sync_api").expect
expect.set_options(timeout=15_000)
CAUSAL = "# Mine.\nedges:\n  - e -> x   # the season\n  - x -> y   # or the other way?\n  - e <-> y\n"


@pytest.fixture
def opened(page, served, tmp_path):
    def open_text(text, *arguments):
        (tmp_path / "g.yaml").write_text(text, encoding="utf-8")
        page.goto(served("g.yaml", *arguments))
        expect(page.get_by_label("YAML")).to_have_value(text)
        return tmp_path / "g.yaml"

    return open_text


def item(page, **which):
    identity = json.dumps(which, separators=(",", ":"), ensure_ascii=False)
    return page.locator(f".gr-canvas [data-id={json.dumps(identity, ensure_ascii=False)}]")


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def centre(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def drag(page, start, end):
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*end, steps=3)
    page.mouse.up()


def join(page, a, b):
    drag(page, centre(item(page, node=a).locator(".gr-handle")), centre(item(page, node=b).locator(".gr-outline")))


def verdict(page):
    return page.locator(".gr-verdict h2")


def save(page):
    press(page, "Save")
    expect(page.locator(".gr-file span")).to_have_text("Saved")


def test_from_an_empty_canvas_to_a_file_whose_objective_the_page_showed(page, served, tmp_path):
    page.goto(served())
    press(page, "Keep the canvas as it is")
    for name, x, y in (("e", 150, 150), ("y", 550, 150), ("x", 350, 330)):
        page.get_by_label("Canvas").dblclick(position={"x": x, "y": y})
        expect(page.get_by_label("Name", exact=True)).to_have_value(name)
    page.keyboard.type("photo\n")
    expect(item(page, node="photo")).to_be_focused()
    for a, b in (("e", "photo"), ("y", "photo"), ("e", "y")):
        join(page, a, b)
        expect(item(page, edge=[a, "->", b, False])).to_be_focused()
    page.get_by_label("Kind").select_option("<->")
    expect(item(page, edge=["e", "<->", "y", False])).to_be_attached()
    x, y = centre(item(page, node="photo"))
    drag(page, (x, y), (x + 40, y + 30))
    save(page)
    graph = graphreg.load_graph(tmp_path / "graph.yaml")
    objective = graphreg.derive(graph)
    assert graph == graphreg.parse_graph("edges: [e -> photo <- y, e <-> y]")
    assert np.subtract(graph.positions["photo"], graph.positions["e"]) == pytest.approx([240, 210], abs=2)
    assert page.locator(".gr-formula").get_attribute("aria-label") == objective.formula()
    press(page, "Copy torch code")
    assert page.evaluate("navigator.clipboard.readText()") == objective.torch_code()
    assert [file.name for file in tmp_path.iterdir()] == ["graph.yaml"]


def test_a_reversed_edge_changes_the_penalty_and_can_be_undone(page, opened):
    file = opened(CAUSAL)
    expect(verdict(page)).to_have_text("causal · marginal penalty")
    page.mouse.click(*centre(item(page, edge=["x", "->", "y", False])))
    press(page, "Reverse")
    expect(verdict(page)).to_have_text("anti-causal · label-conditional penalty")
    page.locator('[data-id="reason x"]').hover()
    expect(item(page, edge=["e", "->", "x", False])).to_have_class(re.compile("gr-lit"))
    press(page, "Undo")
    expect(page.get_by_label("YAML")).to_have_value(CAUSAL)
    page.keyboard.press("Control+Shift+Z")
    save(page)
    assert file.read_text() == CAUSAL.replace("x -> y", "y -> x")
    press(page, "Download")
    with page.expect_download() as download:
        press(page, "PNG")
    assert download.value.path().read_bytes().startswith(b"\x89PNG")


def test_the_keyboard_draws_a_graph_and_a_cycle_is_refused_and_shown(page, opened):
    opened("edges: [e -> x]\n")
    page.get_by_label("Canvas").focus()
    page.keyboard.press("n")
    expect(page.get_by_label("Name", exact=True)).to_be_focused()
    for key in ("Escape", "[", "c", "]", "c"):
        page.keyboard.press(key)
    expect(item(page, edge=["x", "->", "y", False])).to_be_focused()
    for key in "[c]c":
        page.keyboard.press(key)
    expect(page.locator(".gr-message")).to_contain_text("would close the cycle e → x → y → e")
    assert page.locator(".gr-edge.gr-lit").count() == 2
    assert page.locator(".gr-overlay .gr-edge").count() == 1
    page.keyboard.press("Delete")
    expect(item(page, node="e")).not_to_be_attached()


def test_a_mend_and_an_answer_are_buttons(page, opened):
    opened("nodes: {s: selection}\nedges: [e -> x -> y, e <-> y, x -> s, e -> s]\n")
    expect(verdict(page)).to_contain_text("no valid penalty")
    page.locator("button.gr-choice").first.click()
    expect(page.locator(".gr-formula")).to_be_visible()
    page.get_by_label("YAML").fill("edges: [e -> x, x -- y, e <-> y]\n")
    page.get_by_role("button", name="y -> x").click()
    expect(page.get_by_label("YAML")).to_have_value("edges: [e -> x, y -> x, e <-> y]\n")
    expect(verdict(page)).to_contain_text("label-conditional")


def test_an_error_shows_at_its_line_and_no_edit_is_lost(page, opened, served):
    file = opened(CAUSAL)
    page.get_by_label("YAML").fill(CAUSAL + "  - r -> y\n")
    expect(item(page, node="r")).to_be_visible()
    page.get_by_label("YAML").fill(broken := CAUSAL + "  - r -> y\n  - r =>\n")
    expect(page.locator(".gr-wrong")).to_have_text("7")
    page.reload()
    expect(item(page, node="r")).to_be_visible()
    served.stop()
    press(page, "Undo")
    expect(page.locator(".gr-message")).to_contain_text("has stopped")
    page.goto(served("g.yaml"))
    expect(page.get_by_label("YAML")).to_have_value(broken)
    assert file.read_text() == CAUSAL


def test_a_file_that_changed_on_disk_is_not_overwritten_unasked(page, opened):
    file = opened(CAUSAL)
    page.get_by_label("YAML").fill(mine := CAUSAL + "  - r -> y\n")
    file.write_text(theirs := "edges: [e -> z -> y]\n")
    press(page, "Save")
    expect(page.get_by_role("dialog")).to_contain_text("changed on disk")
    press(page, "Save as a new file")
    page.keyboard.press("Enter")
    expect(page.locator(".gr-file")).to_have_text("g_edited.yamlSaved")
    assert (file.read_text(), file.with_name("g_edited.yaml").read_text()) == (theirs, mine)


def test_a_name_full_of_markup_stays_text(page, opened):
    file, name = opened(CAUSAL), "<img src=x onerror=alert(1)>&amp;\"'</text><b>"
    item(page, node="x").dblclick()
    page.keyboard.type(f"{name}\n")
    expect(page.locator("aside li strong")).to_have_text(name)
    save(page)
    assert page.locator("img, b").count() == 0
    assert graphreg.load_graph(file).features == (name,)


def test_a_folder_is_regrouped_as_it_is_edited(page, served, tmp_path):
    for user in ("ann", "bo"):
        (tmp_path / f"{user}.yaml").write_text(CAUSAL)
    page.goto(served("."))
    expect(page.locator(".gr-users section")).to_have_count(1)
    press(page, "bo.yaml")
    expect(page.locator(".gr-file strong")).to_have_text("bo.yaml")
    page.get_by_label("YAML").fill(CAUSAL.replace("x -> y", "y -> x"))
    expect(page.locator(".gr-users section")).to_have_count(2)
    save(page)
    assert (tmp_path / "ann.yaml").read_text() == CAUSAL != (tmp_path / "bo.yaml").read_text()


def test_a_table_gives_columns_a_missing_edge_and_a_proposal(page, opened, tmp_path):
    rng = np.random.default_rng(0)
    e, y = rng.integers(0, 2, (2, 1200))
    pd.DataFrame({"e": e, "y": y, "price": rng.normal(y * (1 + 2 * e))}).to_csv(tmp_path / "t.csv", index=False)
    opened("nodes: [e]\nedges: [y -> x]\n", "--data", "t.csv")
    item(page, node="x").click()
    page.get_by_label("From the table").select_option("price")
    press(page, "Check this graph")
    press(page, "Cancel")
    press(page, "Check this graph")
    expect(page.locator(".gr-canvas .gr-missing")).to_have_count(1, timeout=60_000)
    page.get_by_role("button", name=re.compile("^Add e . x")).first.click()
    expect(page.get_by_label("YAML")).to_have_value(re.compile("e <?-> x"))
    page.get_by_label("Environment", exact=True).select_option("e")
    page.get_by_label("Label", exact=True).select_option("y")
    press(page, "Propose a graph")
    expect(item(page, node="shifting")).to_be_visible(timeout=60_000)


def test_nothing_is_lost_by_adding_a_column_or_by_saving_while_typing(page, opened, tmp_path):
    (tmp_path / "t.csv").write_text("e,y,price,tax\n0,0,1,2\n1,1,3,4\n", encoding="utf-8")
    file = opened("edges: [e -> price -> y]\n", "--data", "t.csv")
    item(page, node="price").click()
    page.get_by_label("From the table").select_option("tax")
    expect(page.get_by_label("YAML")).to_have_value(re.compile("price, tax"))
    page.get_by_label("Name", exact=True).fill("cost")
    page.keyboard.press("Control+s")
    expect(page.locator(".gr-file span")).to_have_text("Saved")
    assert graphreg.load_graph(file).node("cost").columns == ("price", "tax")
