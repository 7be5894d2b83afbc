"""The `fewpoints` command."""

import gc
import os
import sys
from functools import cache
from typing import Annotated, Any

import typer

from fewpoints.cli.compare import Compare
from fewpoints.cli.estimate import EstimateFromFiles
from fewpoints.cli.options import Command
from fewpoints.cli.split import Split
from fewpoints.cli.thin import Thin
from fewpoints.cli.waits import explaining_waits
from fewpoints.files.outputs import printable
from fewpoints.signals import tidy_ending
from fewpoints.workers import Workers

_INTERRUPTED, _PIPE_CLOSED = 130, 141  # as a shell reports these signals

app = typer.Typer(add_completion=False, no_args_is_help=True, rich_markup_mode=None)
app.command("thin")(Thin)
app.command("estimate")(EstimateFromFiles)
app.command("split")(Split)
app.command("compare")(Compare)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"fewpoints {version('fewpoints')}")
        raise typer.Exit


@app.callback()
def _fewpoints(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Pick the few rows that best stand in for many."""


@cache
def _parser() -> Any:
    return typer.main.get_command(app)


def run(arguments: list[str] | None = None) -> int:
    """Run the command, turning each refusal into a short message and an exit status."""
    try:
        # On Windows, Typer would expand names and patterns of columns as if they were files.
        command = _parser().main(
            arguments, prog_name="fewpoints", standalone_mode=False, windows_expand_args=False
        )
        if not isinstance(command, Command):
            return command or 0
        with tidy_ending(), explaining_waits(command.quiet), Workers(command.jobs):
            command.run()
    except typer.TyperException as error:
        message = error.format_message()  # the whole help, if there were no arguments
        print(message if "\n" in message else f"{message} See --help.", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return _refuse("interrupted.", _INTERRUPTED)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes at exit.
        return _PIPE_CLOSED
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        return _refuse(f"{where}{error.strerror or error}.")
    except (ValueError, MemoryError, ImportError) as error:
        return _refuse(str(error) or "out of memory.")
    return 0


def _refuse(reason: str, status: int = 1) -> int:
    print(printable(f"fewpoints: {reason}"), file=sys.stderr)
    return status


def main() -> int:
    # Sweeping the imported modules for garbage, while they load and again at exit, would take a
    # quarter of a short run. The process is the command's own, so it may tune the collector.
    gc.set_threshold(1_000_000)
    status = run()
    gc.freeze()
    return status
