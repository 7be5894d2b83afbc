"""The `fewpoints` command."""

import gc
import sys
from typing import Annotated

import typer

from fewpoints import __version__
from fewpoints.cli.thin import thin

app = typer.Typer(add_completion=False, no_args_is_help=True, rich_markup_mode=None)
app.command()(thin)


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"fewpoints {__version__}")
        raise typer.Exit


@app.callback()
def _fewpoints(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Pick the few rows that best stand in for many."""


def run(arguments: list[str] | None = None) -> int:
    """Run the command, turning each refusal into a short message and an exit status."""
    try:
        return app(arguments, prog_name="fewpoints", standalone_mode=False) or 0
    except typer.TyperException as error:
        print(error.format_message(), file=sys.stderr)
        return 2
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        print(f"fewpoints: {where}{error.strerror or error}", file=sys.stderr)
    except (ValueError, MemoryError) as error:
        print(f"fewpoints: {str(error) or 'out of memory.'}", file=sys.stderr)
    return 1


def main() -> int:
    # Sweeping the imported modules for garbage, while they load and again at exit, would take a
    # quarter of a short run. The process is the command's own, so it may tune the collector.
    gc.set_threshold(1_000_000)
    status = run()
    gc.freeze()
    return status
