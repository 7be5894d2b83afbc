"""Read CmdStan and plain delimited files with one strict parser."""

import re
from functools import cache, reduce
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from . import cmdstan
from .cells import TextSource, spelled
from .layout import Hints, Layout, cmdstan_layout, find_layout, is_filler
from .text import Text

# Keeps quoted text; drops spaces at either end of a line and all but one between values.
_ALIGNMENT = re.compile(rb'("[^"\n]*")|(?<![^\r\n ]) +| +(?![^\r\n])')


def read_delimited(path: Path, hints: Hints, encoding: str | None) -> TextSource:
    text = Text.open(path)
    with text.file:
        from_stan = text.head.startswith(b"# stan_version") and b"__," in text.head
        encoding = encoding or ("utf_8" if from_stan else text.guess_encoding())
        text = text.decoded(encoding)
        lines = text.first_lines((hints.skip or 0) + 1000)
        settings = cmdstan.read_settings(lines)
        layout = cmdstan_layout(lines) if from_stan else find_layout(lines, hints)
        if layout.delimiter == " " and re.search(rb"(?m)^ |  | \r?$", text.head):
            text = Text.of(_ALIGNMENT.sub(rb"\1", text.contents()))
        end, notes = _end_of_whole_lines(text, layout, always_ends_lines=bool(settings))
        cells = _without_empty_rows(_parse(text, layout, end))

    left_out, description = cmdstan.rows_before_draws(settings)
    if len(cells) <= left_out:
        reason = ": the run stopped before its first draw" if len(cells) else ""
        raise ValueError(f"the file has no {'draws' if settings else 'rows'}{reason}.")
    if left_out:
        notes.append(f"left out {description}")
    notes.extend(layout.notes)
    if encoding == "cp1252":
        notes.append("read the text as Windows-1252")
    return TextSource(path, cells.slice(left_out), layout.decimal, left_out, notes)


def _end_of_whole_lines(
    text: Text, layout: Layout, always_ends_lines: bool
) -> tuple[int, list[str]]:
    line = text.unended_line()
    if is_filler(line.decode(errors="replace")):
        return text.size, []
    # With a quotation mark, it may only be the end of a row that spans several lines.
    short = b'"' not in line and line.count(layout.delimiter.encode()) + 1 < len(layout.names)
    if short or always_ends_lines:
        return text.size - len(line), ["left out a last line that was cut short"]
    return text.size, ["kept a last line that has no line end"]


def _parse(text: Text, layout: Layout, end: int) -> pa.Table:
    """Split the rows into cells, all left as text so that no digit changes."""
    start = text.offset_after(layout.lines_before_data)
    if start >= end:
        return pa.Table.from_batches([], pa.schema([]))
    try:
        cells = pyarrow.csv.read_csv(
            text.file.get_stream(start, end - start),
            pyarrow.csv.ReadOptions(
                column_names=layout.names, block_size=min(4 * len(text.head), 1 << 30)
            ),
            _parse_options(layout.delimiter, quoted=b'"' in text.head),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(layout.names, pa.string())),
        )
    except pa.ArrowInvalid as error:
        raise ValueError(_explain(str(error), text, start)) from error
    if len(cells) and cells.columns[-1][-1].as_py().endswith(("\n", "\r")):
        raise ValueError(f"a quotation mark in row {len(cells)} is never closed.")
    return cells


# Cached to outlive PyArrow's threads: one that frees the handler as Python exits aborts it.
@cache
def _parse_options(delimiter: str, quoted: bool) -> pyarrow.csv.ParseOptions:
    return pyarrow.csv.ParseOptions(
        delimiter=delimiter,
        newlines_in_values=quoted,
        invalid_row_handler=lambda row: "skip" if is_filler(row.text) else "error",
    )


def _explain(error: str, text: Text, start: int) -> str:
    """Reword the parser's error, and find the line, which it does not count."""
    ragged = re.search(r"Expected (\d+) columns, got (\d+): (.*?)( \.\.\.)?$", error, re.MULTILINE)
    if not ragged:
        return f"{error.splitlines()[0][:120]}; check --encoding and --delimiter."
    expected, actual, row, shortened = ragged.groups()
    contents = text.contents()
    pattern = rb"(?<![^\r\n])" + re.escape(row.encode()) + (b"" if shortened else rb"(?![^\r\n])")
    place = re.compile(pattern).search(contents, start)
    line = f"line {len(contents[: place.start()].splitlines()) + 1}" if place else "a line"
    return (
        f"{line} ({row[:30]!r}) has {actual} values where {expected} are expected. "
        "Correct it, or check --delimiter and --skip."
    )


def _without_empty_rows(cells: pa.Table) -> pa.Table:
    """Drop rows of delimiters alone, which spreadsheets save for empty rows."""
    if not len(cells) or not pc.any(spelled("", cells.column(0))).as_py():
        return cells
    empty = reduce(pc.and_, (spelled("", column) for column in cells.columns))
    return cells.filter(pc.invert(empty))
