"""The beliefs of a user who reasons by a graph of their own, which may be wrong.

In each environment they know the true distribution of every variable given its parents in *their* graph, and take
the product of those for the world (Spiegler, *Bayesian Networks and Boundedly Rational Expectations*, 2016).
"""

from collections.abc import Mapping
from functools import partial
from itertools import combinations

import numpy as np

from graphreg.errors import did_you_mean
from graphreg.graph import CausalGraph, Role
from graphreg.graph.formats.blocks import Blocks
from graphreg.scm.exact import Network, NotEnumerable, normalized
from graphreg.scm.mechanisms import Array, Choice, Mechanism, Table
from graphreg.scm.sampling import model_error


def with_beliefs(
    variables: CausalGraph, blocks: Blocks, mechanisms: Mapping[str, Mechanism]
) -> tuple[dict[str, Mechanism], tuple[CausalGraph, CausalGraph] | None]:
    """Give each choice that `believes` a graph its beliefs. Also return the last such graph, with the true one."""
    settled, worldview = dict(mechanisms), None
    for name, choice in mechanisms.items():
        if not isinstance(choice, Choice) or choice.believes is None:
            continue
        if not choice.beliefs:
            try:
                beliefs = _beliefs(variables, name, _own_graph(variables, blocks, name, choice.believes), settled)
            except NotEnumerable as obstacle:
                cause = f"`believes` needs tables, and {obstacle}. Write the beliefs of {name} under `beliefs`."
                raise model_error(variables, cause, name) from None
            settled[name] = Choice(
                choice.value,
                beliefs,
                believes=choice.believes,
                sees=choice.sees,
                noise=choice.noise,
                values=choice.values,
            )
        worldview = _own_graph(variables, blocks, name, choice.believes, drawn=True), variables
    return settled, worldview


def as_read(variables: CausalGraph, mechanisms: Mapping[str, Mechanism]) -> CausalGraph:
    """Return the graph in which the edges into each choice come from what it reads."""
    choices = {name: each for name, each in mechanisms.items() if isinstance(each, Choice) and each.beliefs}
    read = [(parent, name) for name, choice in choices.items() for parent in choice.parents]
    return variables.replace(edges=[*(edge for edge in variables.edges if edge[1] not in choices), *read])


def _own_graph(
    variables: CausalGraph, blocks: Blocks, choice: str, believes: CausalGraph, *, drawn: bool = False
) -> CausalGraph:
    """Return the user's graph over the SCM's variables. One to be `drawn` has the true edges that they cannot doubt."""
    believes.require_sure("`believes`")
    members = {node.name: blocks.get(node.name, [node.name]) for node in believes.nodes}
    for name in (name for group in members.values() for name in group if name not in variables and not drawn):
        hint = did_you_mean(name, [*variables.dag.parents, *blocks]) or " Use the names of the SCM."
        raise model_error(variables, f'{choice} believes in "{name}", which is no variable.{hint}', choice)
    edges = {(a, b) for tail, head in believes.edges for a in members[tail] for b in members[head]}
    edges |= {pair for group in members.values() for pair in combinations(group, 2)}
    after = variables.dag.descendants([choice])
    own = {edge for edge in edges if all(end in variables and end not in variables.environments for end in edge)}
    if drawn:
        own = {edge for edge in own if after.keys().isdisjoint(edge)}
        own |= {(a, b) for a, b in variables.edges if a in variables.environments or b in after}
    for a, b in believes.confounded:
        if {a, b}.isdisjoint([*variables.environments, *after]):
            cause = f"{choice} believes in {a} <-> {b}, which gives no factorization. Draw it as an arrow."
            raise model_error(variables, cause, choice)
    return variables.replace(edges=own)


def _beliefs(
    variables: CausalGraph, choice: str, believed: CausalGraph, mechanisms: Mapping[str, Mechanism]
) -> dict[str, Table]:
    """Return the belief about each unseen parent, given what the user sees and the unseen parents before it."""
    unseen = [name for name in variables.dag.parents[choice] if variables.role(name) is Role.UNSEEN]
    if not unseen:
        cause = f"{choice} has `believes`, and no unseen parent to have beliefs about. Declare one, such as x_bar."
        raise model_error(variables, cause, choice)
    after = variables.dag.descendants([choice])
    environments = [name for name in variables.environments if name not in after]
    seen = [name for name in variables.features if name not in after]
    dag = believed.dag
    if circular := sorted(dag.ancestors([*unseen, *seen]).keys() & after.keys()):
        cause = f"{choice} believes that {circular[0]} causes what comes before the choice, so it would rest on itself."
        raise model_error(variables, f"{cause} Remove the edges out of {circular[0]} from `believes`.", choice)
    seen = [name for name in seen if name in dag.connected(unseen, set(seen))]

    true = Network.of(mechanisms)
    parents = {name: (*environments, *dag.parents[name]) for name in dag.ancestors([*unseen, *seen])}
    parents |= {name: tuple(environments[:at]) for at, name in enumerate(environments)}
    tables = {name: partial(_conditional, true, [*given, name]) for name, given in parents.items()}
    own, beliefs = Network(parents, true.levels, {**tables}, {}), {}
    for at, name in enumerate(unseen):
        given = [*environments, *seen, *unseen[:at]]
        beliefs[name] = _table(own.joint([*given, name]), given, name, true)
    return beliefs


def _conditional(network: Network, names: list[str]) -> Array:
    """Return P(the last name | the others). In a case that never occurs, it is that name's own distribution."""
    joint = network.joint(names)
    return np.where(joint.any(axis=-1, keepdims=True), normalized(joint), network.joint(names[-1:]))


def _table(joint: Array, given: list[str], name: str, network: Network) -> Table:
    """Turn a joint into a table, less each variable that changes nothing in it."""
    for axis in reversed(range(len(given))):
        pooled = joint.sum(axis=axis, keepdims=True)
        if np.allclose(normalized(joint), normalized(pooled) * joint.any(axis=-1, keepdims=True), rtol=0, atol=1e-12):
            joint, given = pooled.squeeze(axis), given[:axis] + given[axis + 1 :]
    prior = normalized(joint.reshape(-1, joint.shape[-1]).sum(axis=0))
    rows = np.where(joint.any(axis=-1, keepdims=True), normalized(joint), prior)
    return Table(rows, given={parent: network.levels[parent] for parent in given}, values=network.levels[name])
