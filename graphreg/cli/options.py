"""The options that several commands share: whose graph is which, how a table is read, and how to train."""

import os
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import wraps
from inspect import signature
from typing import Any

import click

import graphreg
from graphreg.errors import GraphregError
from graphreg.graph.formats import load_graph, load_graphs
from graphreg.graph.nodes import KINDS
from graphreg.objective import GROUPINGS
from graphreg.settings import CHOICES, Settings

Command = Callable[..., Any]
Decorator = Callable[[Command], Command]
_DEFAULTS = Settings()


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


def read_options_of(
    encoding: str,
    decimal: str | None,
    missing: tuple[str, ...],
    categorical: tuple[str, ...],
    kind: tuple[str, ...],
    sheet: str | None,
) -> "graphreg.ReadOptions":
    """Return the `ReadOptions` that the values of `table_flags` stand for."""
    for entry in kind:
        if "=" not in entry:
            raise GraphregError(f'--kind "{entry}" needs a column and its kind. Write it as in --kind user=id.')
    kinds = dict(entry.rsplit("=", 1) for entry in kind)
    return graphreg.ReadOptions(
        encoding=encoding, decimal=decimal, missing=missing, categorical=categorical, kinds=kinds, sheet=sheet
    )


table_flags = stacked(
    click.option("--encoding", default="utf-8", metavar="NAME", help="The encoding of CSV files."),
    click.option("--sheet", metavar="NAME", help="The sheet to read, where a workbook has several like ones."),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark, where a table leaves it open."),
    click.option("--missing", multiple=True, metavar="TEXT", help="A cell that means missing. May be repeated."),
    click.option(
        "--categorical",
        multiple=True,
        metavar="COLUMN",
        help="A column of categories, taken as they are written. May be a pattern, and may be repeated.",
    ),
    click.option(
        "--kind",
        multiple=True,
        metavar="COLUMN=KIND",
        help=f"How to read a feature: {', '.join(KINDS)}. May be a pattern, and may be repeated.",
    ),
)
table_options = gathered("read_options", read_options_of, table_flags)


def _option(name: str, help: str, **details: Any) -> Any:
    choices = {"type": click.Choice(list(filter(None, CHOICES[name])))} if name in CHOICES else {}
    details = {"default": getattr(_DEFAULTS, name), **choices, **details}
    return click.option(f"--{name.replace('_', '-')}", help=help, **details)


def _weight(context: click.Context, parameter: click.Parameter, text: str) -> Any:
    return [tuple(part.split(":")) for part in text.split(",")] if ":" in text else text


def _widths(context: click.Context, parameter: click.Parameter, text: str) -> tuple[int, ...]:
    return tuple(click.IntRange(1)(part, parameter, context) for part in text.split(","))


training_options = stacked(
    click.option("--by", metavar="COLUMN", help="The column that names each row's graph or, with --users, its user."),
    population_options,
    loaded_graphs,
    _option("task", "Under auto, a label of fractions or of over 20 numbers is continuous."),
    _option("reach", "Withstand shifts this many times as large as those seen. 0 is plain, and inf exact.", type=float),
    _option("groups", "A user, item or text whose rows stay on one side of every split.", metavar="COLUMN"),
    _option("weight", "auto; a number, for the penalty alone; or a schedule such as 0:100,0.5:1.", callback=_weight),
    _option("method", "The ways of meeting a constraint that the automatic search may use."),
    _option("constraint", "To compare: this one constraint on all features, in place of the derived objective."),
    _option("distance", "The penalty's distance."),
    _option("penalize", "What the penalty sees of each encoder."),
    _option("plain_penalty", "The paper's equation 4 as written, with no safeguards.", is_flag=True),
    _option("model", "auto blends a linear model with boosted trees, and with a network where one suits."),
    _option("hidden", "The widths of the network's layers.", default="64,64", callback=_widths),
    _option("epochs", "Train this long, with no early stopping.", type=float),
    _option("batch_size", "Rows in a gradient step.", type=int),
    _option("learning_rate", "Of AdamW.", type=float),
    _option("min_rows", "A smaller partition borrows from users with the same objective."),
    _option("seed", "The same seed gives the same model."),
    _option("device", "Where networks train, such as cuda."),
    _option("autocast", "Run the networks in bfloat16.", is_flag=True),
)


@contextmanager
def launched(options: dict[str, Any]) -> Iterator[tuple[Settings, bool]]:
    """Yield the settings among the options, and whether this process leads. Under torchrun, join the others first."""
    options = {name: value for name, value in options.items() if name in vars(_DEFAULTS)}
    if int(os.environ.get("WORLD_SIZE", "1")) == 1:
        yield Settings(**options), True
        return
    import torch
    import torch.distributed as dist

    # While anything holds the group its threads run on, and can abort Python as it exits. This module would hold it in
    # its default arguments, if an optimizer imported it later.
    import torch.distributed.nn

    if options["device"].startswith("cuda:"):
        raise GraphregError(f"--device {options['device']} would put every rank on one GPU. Write --device cuda.")
    if options["device"] == "cuda" and torch.cuda.is_available():
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    settings = Settings(**options, distributed=True)
    # Ranks wait while rank 0 solves something alone. A rank that dies closes its sockets, which ends the wait at once.
    dist.init_process_group("nccl" if settings.device == "cuda" else "gloo", timeout=timedelta(minutes=30))
    try:
        yield settings, dist.get_rank() == 0
    except RuntimeError as error:
        if not (isinstance(error, dist.DistError) or "gloo" in str(error).lower()):
            raise
        traceback.clear_frames(error.__traceback__)  # they hold the group too
        raise GraphregError("another rank has stopped, so this one stops too. Nothing was saved.") from None
    finally:
        dist.destroy_process_group()
