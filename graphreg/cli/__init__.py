"""The ``graphreg`` command. Each subcommand does its heavy imports inside, so that the help comes at once."""

import io
import os
import sys
import warnings
from importlib import import_module
from typing import Any, NoReturn

import click

from graphreg import __version__
from graphreg.cli.output import escaping
from graphreg.errors import GraphregError

#: Each module's commands, in the order of the help.
_MODULES = {
    "demo": ("demo",),
    "graphs": ("edit", "derive", "partition", "draw", "convert"),
    "tables": ("init", "fit", "evaluate", "check", "infer"),
    "models": ("predict", "recommend", "explain", "export", "adapt", "monitor"),
    "scms": ("simulate", "verify", "prove"),
}
COMMANDS = {command: module for module, commands in _MODULES.items() for command in commands}
_HELP = {"help_option_names": ["-h", "--help"], "max_content_width": 120, "show_default": True}


def _stop(message: str, status: int) -> NoReturn:
    click.echo(message, err=True)
    raise click.exceptions.Exit(status)


class _Program(click.Group):
    """Loads a command when it is asked for, and turns each expected failure into one message."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        return getattr(import_module(f"graphreg.cli.{COMMANDS[cmd_name]}"), f"{cmd_name}_command")

    def main(self, *args: Any, **options: Any) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8")  # formulas and JSON, whatever the locale
        with escaping():
            return super().main(*args, **options)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with warnings.catch_warnings():
                warnings.showwarning = lambda message, *_, **__: click.echo(f"warning: {message}", err=True)
                return super().invoke(ctx)
        except GraphregError as error:
            _stop(f"error: {error}", 2)
        except KeyboardInterrupt:
            _stop("interrupted: no unfinished file was kept.", 130)
        except BrokenPipeError:
            # Python flushes standard output again as it exits.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            _stop("stopped: the program that was reading the output closed it.", 141)
        except MemoryError:
            _stop("error: out of memory. Save a large table as Parquet, which is streamed.", 2)
        except OSError as error:
            where = f"{error.filename}: " if error.filename else ""
            _stop(f"error: {where}{error.strerror or error}. Any earlier file of that name is unchanged.", 2)


@click.group(cls=_Program, context_settings=_HELP)
@click.version_option(__version__, prog_name="graphreg")
def main() -> None:
    """Predict people's choices under distribution shift, with the objective that their causal graph implies.

    Start with `graphreg demo`. The exit status is 1 for a claim that fails or a feed that needs action, and 2 for bad
    input.
    """
