"""The `fewpoints` command."""

import gc
import os
import sys
from functools import cache
from importlib import import_module

import click

from fewpoints.cli.first_run import easing_first_run
from fewpoints.cli.parameters import as_command
from fewpoints.files.outputs import printable
from fewpoints.signals import tidy_ending
from fewpoints.version import __version__
from fewpoints.workers import Workers

_INTERRUPTED, _PIPE_CLOSED = 130, 141  # as a shell reports these signals
_COMMANDS = {  # each one's module, its class there, and its line in the help
    "thin": ("Thin", "Write the rows that best stand in for all the rows of some files."),
    "estimate": ("EstimateFromFiles", "Estimate a model's outputs from its runs on those rows."),
    "split": ("Split", "Split rows into parts that each resemble the whole."),
    "compare": ("Compare", "Test whether two samples come from the same distribution."),
}


@cache
def _command(name: str) -> click.Command:
    return as_command(name, getattr(import_module(f"fewpoints.cli.{name}"), _COMMANDS[name][0]))


class _Commands(click.Group):
    """Imports only the command that is asked for."""

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, line) for name, (_, line) in _COMMANDS.items()])

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        if cmd_name not in _COMMANDS:
            ctx.fail(f"No such command {cmd_name!r}; choose from {', '.join(_COMMANDS)}.")
        return _command(cmd_name)


@click.group(cls=_Commands)
@click.version_option(__version__, message="%(prog)s %(version)s")
def _fewpoints() -> None:
    """Pick the few rows that best stand in for many."""


def run(arguments: list[str] | None = None) -> int:
    """Run the command, turning each refusal into a short message and an exit status."""
    try:
        # On Windows, Click would expand names and patterns of columns as if they were files.
        command = _fewpoints.main(
            arguments, prog_name="fewpoints", standalone_mode=False, windows_expand_args=False
        )
        if isinstance(command, int):  # the status after --help or --version
            return command
        with tidy_ending(), Workers(command.jobs) as workers:
            head_start = workers.count > 1
            with easing_first_run(command.quiet, head_start):
                command.run()
    except click.ClickException as error:
        message = error.format_message()  # the whole help, if there were no arguments
        print(message if "\n" in message else f"{message} See --help.", file=sys.stderr)
        return 2
    except (KeyboardInterrupt, click.Abort):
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
