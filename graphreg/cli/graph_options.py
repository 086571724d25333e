"""Options that say which graph is whose."""

from collections.abc import Callable
from functools import wraps
from inspect import signature
from typing import Any

import click

from graphreg.graph.formats import load_graph, load_graphs
from graphreg.objective import GROUPINGS

Command = Callable[..., Any]
Decorator = Callable[[Command], Command]


def stacked(*options: Decorator) -> Decorator:
    """Join several options into one decorator, in the order given."""

    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def gathered(name: str, build: Callable[..., Any], *options: Decorator) -> Decorator:
    """Add options to a command. In place of the values that `build` takes, it receives the result as `name`."""

    def decorate(command: Command) -> Command:
        @wraps(command)
        def with_result(**values: Any) -> Any:
            result = build(**{key: values.pop(key) for key in signature(build).parameters})
            return command(**values, **{name: result})

        return stacked(*options)(with_result)

    return decorate


role_options = stacked(
    click.option("--environment", metavar="NODE", help="Take this node as the environment."),
    click.option("--label", metavar="NODE", help="Take this node as the label."),
)
loaded_graph = gathered(
    "graph", lambda graph, environment, label: load_graph(graph, environment=environment, label=label), role_options
)
loaded_graphs = gathered(
    "graphs", lambda graphs, environment, label: load_graphs(graphs, environment=environment, label=label), role_options
)
default_graph_option = click.option("--default-graph", metavar="NAME", help="The graph of users who have none.")
population_options = stacked(
    click.option("--users", metavar="FILE", help="A table of the columns user and graph."),
    default_graph_option,
    click.option(
        "--grouping",
        type=click.Choice(list(GROUPINGS)),
        default="graph",
        help="Share a model among users of an equivalent graph, or more coarsely.",
    ),
)
