"""CmdStan and plain delimited files, read in blocks of rows."""

import math
import re
from collections import deque
from collections.abc import Collection, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, pairwise
from typing import Self

import numpy as np
import pyarrow as pa

from fewpoints.arrays import Integers, Points
from fewpoints.files import cmdstan, source
from fewpoints.files.layout import (
    FILLER,
    Hints,
    TextLayout,
    cmdstan_layout,
    find_layout,
    is_filler,
    split_line,
)
from fewpoints.files.paramnames import with_paramnames
from fewpoints.files.parsing import as_written, parse_cells, parse_values, width_of
from fewpoints.files.quotes import refuse_stray_quotes
from fewpoints.files.source import Kinds, rows_per_batch, rows_within
from fewpoints.files.text import Lines, Text
from fewpoints.samples.conventions import roles_in

_IS_FILLER = np.isin(np.arange(256), list(f"{FILLER}\r\n".encode()))
_TOTAL = re.compile(r"(?i)(grand )?(total|sum)s?:?")
_MOST_THREADS = 8
_LONGEST_NOTE = 100_000  # characters; the csv module splits no cell that is much longer


@dataclass
class TextSource:
    label: str
    text: Text
    layout: TextLayout
    notes: list[str]
    is_stan: bool
    is_chain: bool
    rows_left_out: int
    expected_rows: int
    block_size: int
    row_count: int | None = None
    names: list[str] = field(init=False)
    allows_blanks: bool = field(init=False)
    has_types = False
    n_divergent = 0
    _places: Integers | None = None  # of the rows once read whole, which saves a second pass

    def __post_init__(self) -> None:
        self.names, self.allows_blanks = self.layout.names, not self.is_stan

    def __len__(self) -> int:
        return self.row_count or sum(len(lines) for _, lines in self._blocks())

    def cells(self, names: Collection[str]) -> Iterator[pa.Table]:
        return (parse_cells(self.layout, lines, list(names)) for _, lines in self._blocks())

    def batches(self, kinds: Kinds, whole: bool) -> Iterator[pa.Table]:
        threads = min(pa.cpu_count(), _MOST_THREADS)
        waiting: deque[Future[pa.Table]] = deque()
        places = []
        with ThreadPoolExecutor(threads) as pool:
            for start, lines in self._blocks():
                row = self.rows_left_out + start
                waiting.append(pool.submit(parse_values, self.layout, lines, kinds, row))
                places += [lines.places()] if whole and self.text.is_seekable else []
                if len(waiting) > threads:
                    yield waiting.popleft().result()
            yield from (batch.result() for batch in waiting)
        self._places = np.concatenate(places) if places else None

    def take(self, rows: Integers) -> pa.Table:
        if self._places is not None:
            chosen = list(self.text.read_at(self._places[rows]))
        else:
            blocks = (
                lines[rows_within(rows, start, len(lines))] for start, lines in self._blocks()
            )
            chosen = [line for lines in blocks for line in lines.raw()]
        columns = parse_cells(self.layout, Lines.of(chosen), self.names).columns
        # As one array, since each call compiles its patterns anew.
        cells = pa.concat_arrays([chunk for column in columns for chunk in column.chunks])
        cells, starts = as_written(cells, self.layout.decimal), range(0, len(cells), len(rows))
        return pa.table([cells.slice(start, len(rows)) for start in starts], names=self.names)

    def parts(self) -> list[Self]:
        if not self.text.is_seekable:
            return [self]
        parts: list[Self] = []
        for start, lines in self._blocks():
            if not parts or len(parts[-1]) * len(self.names) >= source.CELLS_PER_PART:
                first, before = lines.offset + int(lines.starts[0]), int(lines.numbers[0]) - 1
                left_out = self.rows_left_out + start
                text = replace(self.text, start=first, lines_before=before)
                parts.append(replace(self, text=text, rows_left_out=left_out, _places=None))
                parts[-1].row_count = 0
            part = parts[-1]
            part.text = replace(part.text, stop=lines.offset + int(lines.ends[-1]))
            part.row_count = part.expected_rows = (part.row_count or 0) + len(lines)
        return parts

    def filled_rows(self) -> list[bool]:
        """True for each row and False for each blank one, less the empty lines at the end."""
        flags: list[bool] = []
        rows = set(chain.from_iterable(lines.numbers.tolist() for _, lines in self._blocks()))
        n_empty = 0
        for block in self.text.blocks(self.block_size):
            for number, line in zip(block.numbers.tolist(), block, strict=True):
                if number in rows or not line.strip(FILLER):
                    flags.append(number in rows)
                    n_empty = 0 if line.strip() else n_empty + 1
                elif number <= self.layout.lines_before_data:
                    flags, n_empty = [], 0  # what lies above a header is no row
        return flags[: len(flags) - n_empty]

    def _blocks(self) -> Iterator[tuple[int, Lines]]:
        """Give the lines that are rows, with the count of those before each block."""
        start = first = -self.rows_left_out if self.text.start == 0 else 0
        for lines in self._rows():
            if start + len(lines) > 0 and len(lines):
                yield max(start, 0), lines[max(-start, 0) :]
            start += len(lines)
        if start <= 0:
            reason = ": the run stopped before its first draw" if start > first else ""
            raise ValueError(f"the file has no {'draws' if self.is_stan else 'rows'}{reason}.")
        self.row_count = start

    def _rows(self) -> Iterator[Lines]:
        """Give the lines below the header, less a last one that is cut short or holds totals."""
        nothing = earlier = Lines.of([])
        for lines, following in pairwise(chain(filter(len, self._filled_blocks()), [nothing])):
            ends_file = following is nothing and self.text.stop == math.inf
            if ends_file and (self._is_cut_short(lines) or self._ends_in_totals(earlier, lines)):
                yield lines[:-1]
            else:
                yield lines
            earlier = lines

    def _filled_blocks(self) -> Iterator[Lines]:
        n_blank = 0
        for block in self.text.blocks(self.block_size):
            lines = block[block.numbers > self.layout.lines_before_data]
            is_row = self._are_rows(lines)
            n_blank += sum(not line.strip(FILLER) for line in lines[~is_row])
            refuse_stray_quotes(self.layout, rows := lines[is_row])
            yield rows
        if n_blank and not self.is_stan and self.text.stop == math.inf:
            self.notes.append(f"left out {n_blank:,} blank row{'s' * (n_blank > 1)}")

    def _are_rows(self, lines: Lines) -> Points:
        codes = np.frombuffer(lines.block, np.uint8)
        first, second = codes[lines.starts], codes[np.minimum(lines.starts + 1, lines.ends - 1)]
        suspect = _IS_FILLER[first] & _IS_FILLER[second] | (first == ord("#"))
        suspect |= np.isin(first, [ord(" "), ord("\t")]) & (second == ord("#"))
        is_row = np.ones(len(lines), bool)
        is_row[suspect] = [not is_filler(line) or self._is_tag(line) for line in lines[suspect]]
        return is_row

    def _is_tag(self, line: str) -> bool:
        """Tell a row that starts with a tag or a colour, such as #ff0000, from a comment."""
        if self.is_stan or "#" not in line:
            return False
        is_as_wide = width_of(self.layout, line) == len(self.names) > 1
        return is_as_wide and not self._is_from_sampler

    @cached_property
    def _is_from_sampler(self) -> bool:
        return roles_in(self.names).convention.is_chain

    def _is_cut_short(self, lines: Lines) -> bool:
        if not lines.is_unended:
            return False
        is_cut = self.is_stan or width_of(self.layout, *lines) < len(self.names)
        note = "left out a last line that was cut short"
        self.notes.append(note if is_cut else "kept a last line that has no line end")
        return is_cut

    def _ends_in_totals(self, earlier: Lines, lines: Lines) -> bool:
        """A spreadsheet's totals, unless other rows have that label too and it is a category."""

        def is_labelled_total(line: str) -> bool:
            label = next(filter(None, split_line(line, self.layout.delimiter)), "")
            return bool(_TOTAL.fullmatch(label))

        others = chain(earlier, lines[:-1])
        if not is_labelled_total(*lines[-1:]) or any(map(is_labelled_total, others)):
            return False
        self.notes.append("left out a last row of totals")
        return True


def read_delimited(label: str, text: Text, hints: Hints) -> TextSource:
    head = _first_lines(text, (hints.skip or 0) + 1000)
    # Rows between stray quotation marks say nothing of the layout, and are refused later.
    head = ["" if len(line) > _LONGEST_NOTE and "\n" in line else line for line in head]
    settings = cmdstan.read_settings(head)
    layout = (settings and cmdstan_layout(head)) or find_layout(head, hints)
    layout = with_paramnames(layout, text.path, head)
    left_out, description = cmdstan.rows_before_draws(settings)
    notes = [f"left out {description}"] * (left_out > 0) + list(layout.notes)
    if text.encoding == "cp1252":
        notes.append("read the text as Windows-1252")

    sample = "\n".join(last := head[layout.lines_before_data :][-200:]).encode() + b"\n"
    line_length = len(sample) / max(len(last), 1)
    return TextSource(
        label,
        text,
        layout,
        notes,
        is_stan=bool(settings),
        is_chain=bool(settings) and settings.get("method") not in cmdstan.APPROXIMATIONS,
        rows_left_out=left_out,
        expected_rows=math.ceil(text.expected_bytes() / line_length),
        block_size=math.ceil(line_length * rows_per_batch(layout.names)),
    )


def _first_lines(text: Text, count: int) -> list[str]:
    """Comments at the top do not count: BEAST writes its whole model there."""
    head: list[str] = []
    n_comments = 0
    for block in text.blocks(1 << 16):
        for line in block:
            n_comments += n_comments == len(head) and line.startswith("#")
            head.append(line)
            if len(head) == count + n_comments:
                return head
        if len(head) > 200 and block.offset > 1 << 22:
            break
    return head
