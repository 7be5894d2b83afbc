"""Options that say how to read files, for every command that does."""

import re
from typing import Annotated

from typer import Option

Columns = Annotated[
    list[str] | None,
    Option(metavar="NAMES", help="Use only these columns: names or patterns, with commas between."),
]
Exclude = Annotated[list[str] | None, Option(metavar="NAMES", help="Do not use these columns.")]
Delimiter = Annotated[str | None, Option(help="The separator in text files, or 'tab'.")]
Decimal = Annotated[str | None, Option(help="The decimal mark in text files.")]
Header = Annotated[bool | None, Option(help="Whether text files start with column names.")]
Skip = Annotated[int | None, Option(min=0, help="Lines to skip above the table in text files.")]
Encoding = Annotated[str | None, Option(help="The encoding of text files.")]
Jobs = Annotated[int | None, Option(help="Threads. [default: all cores]")]
Seed = Annotated[int, Option(min=0, help="The same seed gives the same result.")]


def split_names(given: list[str] | None, names: list[str]) -> list[str]:
    """Split at commas, except within a column's own name, such as ``Z[1,2]``."""
    return [
        part.strip()
        for text in given or ()
        for part in ([text] if text in names else re.split(r",(?![^\[]*\])", text))
    ]
