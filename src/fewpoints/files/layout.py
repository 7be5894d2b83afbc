"""Work out from its first lines how a delimited file is laid out, or say what is unclear."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import mode

from fewpoints.names import positional_names
from fewpoints.samples.spelling import (
    AMOUNT,
    COMMA_NUMBER,
    MISSING,
    NUMBER,
    NUMBER_LIKE,
    is_spelled,
)

Row = list[str]
FILLER = ',;|" \t\x1a'  # All that an empty row holds.
_LINES_TO_INSPECT, _CHARACTERS_TO_INSPECT = 60, 20_000
_UNSPLIT = re.compile(r"[\t;,|]|^\d+ -?\d+$")  # a sign of another delimiter in a cell
# A row can start with # too: a spreadsheet's error, or a label followed by a number.
_COMMENT = re.compile(r"\s*#(?!N/A|[A-Z/0]+[!?]|\w+[,;\t][-+.]?\d)")


@dataclass(frozen=True)
class Hints:
    """What the user said about the layout."""

    delimiter: str | None = None
    decimal: str | None = None
    header: bool | None = None
    skip: int | None = None
    encoding: str | None = None
    date_format: str | None = None

    def __post_init__(self) -> None:
        if self.delimiter in ("tab", r"\t"):
            object.__setattr__(self, "delimiter", "\t")
        if self.delimiter is not None and not re.fullmatch(r"[\t !#-~]", self.delimiter):
            raise ValueError(f"--delimiter is {self.delimiter!r}; give one character, or 'tab'.")
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"--decimal is {self.decimal!r}; give '.' or ','.")
        if self.skip is not None and self.skip < 0:
            raise ValueError(f"--skip is {self.skip}; give a number of lines, 0 or more.")


@dataclass(frozen=True)
class TextLayout:
    names: list[str]
    lines_before_data: int
    delimiter: str = ","
    decimal: str = "."
    notes: Sequence[str] = ()
    is_bare: bool = False  # numbers between blanks, of which the user has said nothing


def cmdstan_layout(lines: Sequence[str]) -> TextLayout | None:
    """Take the layout that CmdStan writes, unless the file has been saved in another since."""
    header = _content_lines(lines, 0)[0]
    if not re.match(r"\w+__,", lines[header]):
        return None
    return TextLayout(tidy_names(split_line(lines[header], ",")), header + 1)


def find_layout(lines: Sequence[str], hints: Hints) -> TextLayout:
    content = _content_lines(lines, hints.skip or 0)
    delimiter = hints.delimiter or _find_delimiter([lines[i] for i in content], hints.decimal)
    rows = [split_line(lines[i], delimiter) for i in content]
    width = mode(map(len, reversed(rows)))
    titles = _count_titles(rows, width) or int(width == 1 and _is_set_apart(rows, content))
    titles = titles if hints.skip is None else 0
    start, (first, *body) = content[titles], rows[titles:]

    if len(body) > 2 and [*first[:2], *map(str.lower, body[1][:2])] == ["", "", "", "weights"]:
        return TextLayout(_anesthetic_names(first), content[titles + 2] + 1, delimiter)
    if _is_header(first, body) if hints.header is None else hints.header:
        names = tidy_names(_pad_header(first, body))
        notes = ["left out the text above the header"] if titles else []
        if len(names) > len(first) and not names[0]:
            notes.append("took the first column for row names, as the header is one name short")
        if _starts_with_units(body):
            start = content[titles + 1]
            notes.append("left out a row of units below the header")
        return TextLayout(names, start + 1, delimiter, hints.decimal or _find_decimal(body), notes)

    body = [first, *body]
    if not (hints.delimiter or hints.decimal) and all(
        is_spelled(r"-?\d+,\d+", lines[i]) for i in content[titles:]
    ):
        raise ValueError(
            f"{lines[start]!r} on line {start + 1} may be one number or two. "
            "Give --decimal , for one or --delimiter , for two."
        )
    if titles:
        raise ValueError(
            f"line {content[0] + 1} is neither a header nor a row of {width} values. "
            f"Give --skip {start} to leave it out, or check --delimiter."
        )
    # numpy.savetxt writes its header as a comment.
    above = lines[start - 1].replace("\u00a0", " ").lstrip("# ")
    comment = split_line(above, delimiter) if start > (hints.skip or 0) else []
    named = hints.header is None and len(set(comment)) == len(comment) == width
    names = tidy_names(comment) if named else positional_names(width)
    is_bare = hints.header is None and delimiter in " \t"
    return TextLayout(names, start, delimiter, hints.decimal or _find_decimal(body), (), is_bare)


def _anesthetic_names(header: Row) -> list[str]:
    """Its frames have a row of TeX labels, and below that the name of their column of weights."""
    if "logl" not in map(str.lower, header):
        raise ValueError(
            "this is anesthetic's layout, with TeX labels and no logL. Save the frame after "
            "drop_labels(), and give --sample-weight weights."
        )
    return tidy_names(["", "weights", *header[2:]])


def is_filler(line: str) -> bool:
    """Tell whether a line is a comment or an empty row."""
    return bool(_COMMENT.match(line)) or not line.strip(FILLER)


def _content_lines(lines: Sequence[str], skip: int) -> list[int]:
    content = [i for i in range(skip, len(lines)) if not is_filler(lines[i])]
    if not content:
        raise ValueError("the file has no rows.")
    return content[:_LINES_TO_INSPECT]


def _find_delimiter(lines: Sequence[str], decimal: str | None) -> str:
    """Choose the one that cuts most lines equally, into cells that hold no other."""
    if _has_mixed_blanks(lines):
        return " "
    # The last lines are the furthest from any title; wide rows are slow and few are enough.
    sample = lines[-max(5, _CHARACTERS_TO_INSPECT // max(map(len, lines))) :]
    unquoted = [re.sub(" +", " ", re.sub(r'"[^"]*"', "0", line)).strip(" ") for line in sample]

    def fit(delimiter: str) -> float:
        rows = [line.split(delimiter) for line in unquoted]
        width = mode([len(row) for row in reversed(rows) if len(row) > 1] or [0])
        cells = [cell for row in rows if len(row) == width for cell in row]
        if not cells or 2 * len(cells) < width * len(rows):
            return 0
        return sum(not _UNSPLIT.search(c) or is_spelled(COMMA_NUMBER, c) for c in cells) / width

    fits = {delimiter: fit(delimiter) for delimiter in "\t;,| " if delimiter != decimal}
    best = max(fits, key=fits.__getitem__)
    return best if fits[best] else ";" if decimal == "," else ","


def _has_mixed_blanks(lines: Sequence[str]) -> bool:
    """Whether spaces and tabs both part the numbers, and every row is then as wide as the first."""
    if not any("\t" in line for line in lines):
        return False
    if not any(" " in cell.strip() for line in lines[-5:] for cell in line.split("\t")):
        return False  # which spares wide tables the rest
    rows = [line.split() for line in lines]
    header = max((i for i, row in enumerate(rows) if _has_words(row)), default=0)
    cells = (cell.strip() for line in lines[header + 1 :] for cell in line.split("\t"))
    is_parted = any(" " in cell and not is_spelled(AMOUNT, cell) for cell in cells)  # not 1 234
    widths = set(map(len, rows[header : max(len(rows) - 1, header + 2)]))  # the last may be cut
    return is_parted and len(widths) == 1


def split_line(line: str, delimiter: str) -> Row:
    line = line.replace("\t", " ").strip() if delimiter == " " else line
    try:
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    except csv.Error as error:
        raise ValueError(f"cannot split a line ({error}); check --delimiter.") from error
    return [cell.strip() for cell in cells]


def _count_titles(rows: Sequence[Row], width: int) -> int:
    """Count the lines above the header, which a spreadsheet pads with empty cells."""
    for count, row in enumerate(rows):
        if len(row) == width:
            is_title = not row[-1] and sum(map(bool, row)) <= width // 2 and _has_words(row)
        else:
            is_title = len(_pad_header(row, rows[count + 1 :])) != width
        if not is_title:
            return count
    return 0


def _is_set_apart(rows: Sequence[Row], places: Sequence[int]) -> bool:
    """Above a single column of numbers, a title has several words or an empty line below it."""
    gaps = [below > above + 1 for above, below in pairwise(places[:3])]
    stands_out = gaps == [True, False] or (gaps == [False, False] and " " in rows[0][0])
    return stands_out and _has_words(rows[1]) and not _has_words(rows[2])


def _has_words(row: Row) -> bool:
    return any(not is_spelled(f"{NUMBER_LIKE}|{MISSING}", cell) for cell in row)


def _pad_header(header: Row, body: Sequence[Row]) -> Row:
    """Allow for the name missing over R's row names or after a trailing delimiter."""
    if len(header) < 2 or not body or len(body[0]) != len(header) + 1:
        return header
    if not any(row[-1] for row in body):
        return [*header, ""]
    row_names = {row[0] for row in body if not re.search(r"\d[.,]\d", row[0])}
    is_above_data = any(is_spelled(NUMBER_LIKE, cell) for cell in body[0][1:])
    return ["", *header] if len(row_names) == len(body) and is_above_data else header


def _is_header(first: Row, body: Sequence[Row]) -> bool:
    numbers = [cell for cell in first if is_spelled(NUMBER_LIKE, cell)]
    if not numbers:
        return _has_words(first)
    below = [row for row in body[:10] if len(row) == len(first)]
    words_above_numbers = any(
        _has_words([cell]) and column and all(is_spelled(NUMBER_LIKE, value) for value in column)
        for cell, *column in zip(first, *below, strict=True)
    )
    # pandas numbers unnamed columns from 0, and years make names too.
    numbered = all(map(str.isdecimal, numbers)) and all(
        int(right) == int(left) + 1 for left, right in pairwise(numbers)
    )
    if numbered and first[:2] == ["", "0"]:
        return True
    above_fractions = any(re.search(r"\d[.,]\d", row[-1]) for row in below)
    if words_above_numbers or (
        numbered and above_fractions and (len(numbers) > 1 or first == ["0"])
    ):
        raise ValueError(
            f"the first row ({', '.join(first[:4])}) may be names or values. "
            "Give --header or --no-header, or --skip to leave it out."
        )
    return False


def _starts_with_units(body: Sequence[Row]) -> bool:
    """Units such as kg, $ or - stand above every one of several columns of numbers."""
    pairs = zip(*body[:2], strict=False) if len(body) > 2 else ()
    above = [unit for unit, cell in pairs if is_spelled(NUMBER_LIKE, cell)]
    has_units = "-" in above or _has_words(above)
    return (
        len(above) > 1
        and all(above)
        and has_units
        and not any(is_spelled(NUMBER_LIKE, unit) for unit in above)
    )


def tidy_names(header: Row) -> list[str]:
    """Name blank columns by position, except a leading index."""
    fallbacks = ["", *positional_names(len(header))[1:]]
    names = [name or fallback for name, fallback in zip(header, fallbacks, strict=True)]
    name, uses = Counter(names).most_common(1)[0]
    if uses > 1:
        raise ValueError(f"{uses} columns are named {name!r}; give each its own name.")
    return names


def _find_decimal(body: Sequence[Row]) -> str:
    cells = [cell for row in body for cell in row]
    commas = [cell for cell in cells if "," in cell and is_spelled(COMMA_NUMBER, cell)]
    if not commas or len(commas) < sum("." in cell and is_spelled(NUMBER, cell) for cell in cells):
        return "."
    if all(is_spelled(r"[-+]?[1-9]\d{0,2},\d{3}", cell) for cell in commas):
        raise ValueError(
            f"the comma in {commas[0]!r} may mark decimals or thousands. "
            "Give --decimal , or save the file without thousands separators."
        )
    return ","
