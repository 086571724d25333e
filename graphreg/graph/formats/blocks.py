"""The graph of an SCM as its learner sees it: each variable atomic, and each block of variables one node."""

import glob
from collections.abc import Mapping, Sequence
from dataclasses import replace

from graphreg.errors import GraphFileError, did_you_mean
from graphreg.graph import CausalGraph, CycleError, Node, Role, clean_name
from graphreg.graph.formats.yaml_tree import Value

Blocks = Mapping[str, Sequence[str]]
DIVISIBLE_ROLES = (Role.FEATURE, Role.UNSEEN, Role.LATENT)


def read_blocks(section: Value | None) -> tuple[dict[str, tuple[str, ...]], dict[str, int]]:
    """Return the members and the line of each block in the entry `blocks`."""
    entries = section.mapping("blocks") if section else {}
    members = {
        name: tuple(clean_name(member.text("a variable")) for member in entry.items(f"block {name}"))
        for name, entry in entries.items()
    }
    return members, {name: entry.line for name, entry in entries.items()}


def group_blocks(variables: CausalGraph, blocks: Blocks, lines: Mapping[str, int] | None = None) -> CausalGraph:
    """Merge the members of each block into one node that has their columns, and make every other node atomic.

    >>> parts = CausalGraph([("e", "x_sp"), ("y", "x_sp"), ("y", "x_core")])
    >>> group_blocks(parts, {"x": ["x_core", "x_sp"]}).edges
    (('e', 'x'), ('y', 'x'))
    """
    variables.require_sure("an SCM")
    lines = lines or {}
    owners: dict[str, str] = {}
    nodes = [_block_node(variables, name, members, owners, lines.get(name)) for name, members in blocks.items()]
    nodes += [replace(node, atomic=node.role in DIVISIBLE_ROLES) for node in variables.nodes if node.name not in owners]

    def merged(edges: Sequence[tuple[str, str]]) -> list[tuple[str, str]]:
        renamed = ((owners.get(a, a), owners.get(b, b)) for a, b in edges)
        return [(a, b) for a, b in renamed if a != b]

    try:
        return variables.replace(edges=merged(variables.edges), confounded=merged(variables.confounded), nodes=nodes)
    except CycleError as cycle:
        block = next(start for start, _ in cycle.edges if start in blocks)
        cause = f"the block {block} makes a cycle: {cycle.told}. Put the causes and the effects in blocks of their own."
        raise GraphFileError(cause, variables.source, lines.get(block)) from None


def _block_node(
    variables: CausalGraph, name: str, members: Sequence[str], owners: dict[str, str], line: int | None
) -> Node:
    def refuse(cause: str) -> GraphFileError:
        return GraphFileError(f"the block {name} {cause}", variables.source, line)

    if not members:
        raise refuse(f"is empty. List its variables, as in {name}: [a, b].")
    if name in variables and name not in members:
        raise refuse("has the name of a variable. Rename it, and write edges between variables, never blocks.")
    for member in members:
        if member not in variables:
            hint = did_you_mean(member, (node.name for node in variables.nodes)) or " Give it an edge, or remove it."
            raise refuse(f'holds "{member}", which is no variable.{hint}')
        if member in owners:
            raise refuse(f"holds {member}, which the block {owners[member]} already has. List it once.")
        owners[member] = name
        role = variables.role(member)
        if role not in DIVISIBLE_ROLES:
            raise refuse(f"holds {member}, which has the role {role}. Take it out of the block.")
        if role is not variables.role(members[0]):
            raise refuse(f"mixes roles: {members[0]} is {variables.role(members[0])} and {member} is {role}. Split it.")
    columns = [column for member in members for column in variables.node(member).columns or [glob.escape(member)]]
    return Node(name, role, tuple(columns) if role.logged else (), line=line)
