"""From a dataclass whose fields are annotated with `Option` or `Argument` to Click's command."""

import inspect
from dataclasses import MISSING, Field, fields
from pathlib import Path
from types import UnionType
from typing import Any, get_args, get_origin

import click


class Option:
    """Its flags are those of the field's name unless given, and its type is the field's."""

    def __init__(
        self, *flags: str, help: str, metavar: str | None = None, min: int | None = None
    ) -> None:
        self.flags, self.help, self.metavar, self.min = flags, help, metavar, min


class Argument:
    """One or more paths."""

    def __init__(self, *, help: str, metavar: str = "FILES...") -> None:
        self.help, self.metavar = help, metavar


def as_command(name: str, options: type) -> click.Command:
    """A command that returns an instance of `options`."""

    def collect(**values: Any) -> object:
        source = click.get_current_context().get_parameter_source
        given = {
            key: list(value) if isinstance(value, tuple) else value
            for key, value in values.items()
            if source(key) is click.core.ParameterSource.COMMANDLINE
        }
        return options(**given)

    paragraphs, parameters = [inspect.getdoc(options) or ""], list[click.Parameter]()
    for field in sorted(fields(options), key=lambda field: field.kw_only is True):
        kind, about = get_args(field.type)
        if isinstance(about, Option):
            parameters.append(_option(field, kind, about))
            continue
        paragraphs.append(f"{about.metavar.rstrip('.')}: {about.help}")
        parameters.append(
            click.Argument([field.name], True, nargs=-1, type=Path, metavar=about.metavar)
        )
    return click.Command(name, callback=collect, params=parameters, help="\n\n".join(paragraphs))


def _option(field: Field[Any], kind: Any, about: Option) -> click.Option:
    kind = get_args(kind)[0] if isinstance(kind, UnionType) else kind  # drops `| None`
    word, repeats = field.name.replace("_", "-"), get_origin(kind) is list
    flags = about.flags or [f"--{word}/--no-{word}" if kind is bool else f"--{word}"]
    settings: dict[str, Any] = {"help": about.help, "metavar": about.metavar}
    if kind is bool:
        return click.Option([field.name, *flags], is_flag=True, **settings)
    if field.default is MISSING:
        settings["required"] = True
    elif field.default is not None:
        settings |= {"default": field.default, "show_default": True}
    if repeats:
        (kind,) = get_args(kind)
    elif choices := get_args(kind):
        kind = click.Choice(choices)
    elif about.min is not None:
        kind = click.IntRange(about.min)
    return click.Option([field.name, *flags], type=kind, multiple=repeats, **settings)
