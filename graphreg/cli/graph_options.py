"""Options that say which graph is whose."""

from collections.abc import Callable
from typing import Any

import click

from graphreg.objective import GROUPINGS

Command = Callable[..., Any]


def stacked(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    """Join several options into one decorator, in the order given."""

    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


role_options = stacked(
    click.option("--environment", metavar="NODE", help="Take this node as the environment."),
    click.option("--label", metavar="NODE", help="Take this node as the label."),
)
users_option = click.option("--users", metavar="FILE", help="A table of the columns user and graph.")
default_graph_option = click.option("--default-graph", metavar="NAME", help="The graph of users who have none.")
population_options = stacked(
    users_option,
    default_graph_option,
    click.option(
        "--grouping",
        type=click.Choice(list(GROUPINGS)),
        default="graph",
        show_default=True,
        help="Share a model among users of an equivalent graph, or more coarsely.",
    ),
)
