"""What the views share: cards, the page around them, and the node that ``why`` names."""

import math
from collections.abc import Iterable
from dataclasses import replace

from graphreg.errors import GraphregError, did_you_mean
from graphreg.graph import Link, clean_name
from graphreg.graph.paths import display_name
from graphreg.objective import Objective, Reason
from graphreg.render.drawing import captions
from graphreg.render.drawing.blocks import Block, Curve, centred, column, flow, framed
from graphreg.render.drawing.panels import Panel
from graphreg.render.drawing.picture import Picture, picture_of
from graphreg.render.drawing.style import RULE

DECIDING_PATH = "the deciding path"
_CARD = {"style": "rounded", "color": RULE}
_GAP = 14
_SIGNS = {"->": "→", "<->": "↔"}


def sheet(title: Block, body: Block, words: list[Block], panels: list[Panel], strong: str) -> Block:
    """Stack a page, with the legend of `panels` at its foot."""
    width = max(420, *(block.width for block in (title, body, *words)))
    rule = Block(width, 0, curves=(Curve((0j, 0j, width, width), {}, {"dir": "none", "color": RULE}),))
    beneath = [column(words, 6)] if words else []
    return column([title, centred(body, width), *beneath, rule, captions.legend(panels, width, strong)], _GAP)


def cards_of(headings: list[Block], graphs: list[Block], words: list[list[Block]], across: int) -> Block:
    """Frame each graph on a card. Cards are alike in size, so a node's place on its card is the same on all."""
    width = max(block.width for blocks in (headings, graphs, *words) for block in blocks)
    top = max(heading.height for heading in headings)
    contents = [
        column([Block(width, top, heading.shapes), centred(graph, width), *([column(below, 4)] if below else [])], 12)
        for heading, graph, below in zip(headings, graphs, words, strict=True)
    ]
    height = max(content.height for content in contents)
    cards = [framed(Block(width, height, content.shapes, content.curves), 14, _CARD) for content in contents]
    return flow(cards, across * (cards[0].width + _GAP) - 1, _GAP, _GAP)


def finished(block: Block, name: str) -> Picture:
    """Give a page its margin."""
    whole_points = replace(block, width=math.ceil(block.width), height=math.ceil(block.height))
    return picture_of(framed(whole_points, 18, {"style": "invis"}), name)


def reason_for(objective: Objective, why: str) -> Reason | None:
    """Find a node's reason by its name, or by the way that pictures spell it."""
    name = clean_name(why)
    matches = [reason for reason in objective.reasons if name in (reason.node, display_name(reason.node))]
    return min(matches, key=lambda reason: reason.node != name, default=None)


def undecided(why: str, objectives: Iterable[Objective]) -> GraphregError:
    """Return the error for a node that none of the objectives gives a reason for."""
    decided = sorted({reason.node for objective in objectives for reason in objective.reasons})
    hint = did_you_mean(why, decided) or f" Choose from {captions.listed(decided, 120) or 'none'}."
    return GraphregError(f'"{why}" is not a feature or an unseen node, so no path decides it.{hint}')


def spelt(links: Iterable[Link]) -> str:
    """List edges for a reader."""
    shown = [
        f"{'maybe ' * maybe}{display_name(tail)} {_SIGNS.get(arrow, arrow)} {display_name(head)}"
        for tail, arrow, head, maybe in links
    ]
    return captions.listed(shown, 44)
