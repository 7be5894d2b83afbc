"""One column of a user's data, as numbers, times or categories."""

import re
import unicodedata
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np

from fewpoints.arrays import Floats, Integers, Points
from fewpoints.samples.codes import distinct_codes
from fewpoints.samples.conversion import plain_array

if TYPE_CHECKING:
    from fewpoints.samples.labels import SpelledLabels

Kind = Literal["number", "time", "category"]

_LEAST_UNIQUE_ROWS = 10  # fewer may all differ by chance
_BLANKS = frozenset(["", "nan", "NaN", "NaT", "<NA>", "None"])
_BOOLEANS = {"true": "True", "TRUE": "True", "false": "False", "FALSE": "False"}
_NO_BREAK_SPACE = re.compile(r"[\u00a0\u2007\u202f]")
_GUARDED_FORMULA = ("'=", "'+", "'-", "'@")  # as our own CSV output writes it


@dataclass(frozen=True)
class Numbers:
    """Numbers, or times in seconds since 1970. NaN is a blank."""

    values: Points
    kind: Kind = "number"
    date_format = None

    @cached_property
    def has_blanks(self) -> bool:
        return bool(np.isnan(self.values.min()))

    @property
    def is_blank(self) -> bool:
        return bool(np.isnan(self.values[0]) and np.isnan(self.values).all())

    @property
    def is_identifier(self) -> bool:
        """Whether it numbers the rows, from 0 or from 1."""
        first, count = self.values[0], len(self.values)
        if count < 3 or first not in (0, 1) or self.values[-1] != first + count - 1:
            return False
        return bool((self.values[1:] - self.values[:-1] == 1).all())

    def cells(self, rows: Integers) -> Points:
        return self.values[rows]

    def as_numbers(self, name: str, date_format: str | None = None) -> Self:
        return self

    def as_labels(self) -> "Labels":
        labels, codes = np.unique(self.values, return_inverse=True)
        return Labels(codes, labels.tolist())


@dataclass(frozen=True)
class Labels:
    """Each row's place in a list of labels. Unless `is_declared`, they may spell values."""

    codes: Integers
    labels: list[Any]
    is_declared: bool = False

    @cached_property
    def texts(self) -> list[str]:
        """Each label as text, the same whichever library held it. A blank is empty."""
        return [_as_text(label) for label in self.labels]

    @cached_property
    def spellings(self) -> list[str]:
        """The texts, with one spelling for those that a reader takes for the same."""
        return [_standard(text) for text in self.texts]

    @cached_property
    def distinct(self) -> tuple[list[str], Integers]:
        """The spellings in order, each once, and each row's place among them."""
        places = {text: place for place, text in enumerate(sorted(set(self.spellings)))}
        return list(places), np.array([places[text] for text in self.spellings])[self.codes]

    @cached_property
    def kind(self) -> Kind:
        if self.is_declared or self._spelled.are_categories:
            return "category"
        return "time" if self.date_format else "number"

    @property
    def date_format(self) -> str | None:
        return None if self.is_declared else self._spelled.date_format

    @property
    def is_blank(self) -> bool:
        return not any(self.in_use) if self.kind == "category" else self._spelled.are_blank

    @property
    def is_identifier(self) -> bool:
        """Whether it is text that differs in every row."""
        is_unique = len(self.codes) >= _LEAST_UNIQUE_ROWS and np.bincount(self.codes).max() == 1
        return bool(is_unique and self.kind == "category")

    @cached_property
    def in_use(self) -> set[str]:
        """The spellings that some row has, since libraries differ in which others they keep."""
        return set(compress(self.spellings, np.bincount(self.codes).tolist()))

    def hashes(self, beside: "Labels | None" = None) -> Floats:
        """Each row's category as a number, on which another sample's column agrees."""
        codes = distinct_codes(self.in_use | beside.in_use if beside else self.in_use)
        return np.array([codes.get(text, 0.0) for text in self.spellings])[self.codes]

    def cells(self, rows: Integers) -> Points:
        return plain_array([self.labels[code] for code in self.codes[rows]])

    def as_numbers(self, name: str, date_format: str | None = None) -> Numbers:
        """Dates are read in the format that other rows have settled, or else in their own."""
        date_format = date_format or self._spelled.date_format
        return Numbers(
            self._spelled.numbers(name, date_format), "time" if date_format else "number"
        )

    def as_labels(self) -> Self:
        return self

    @cached_property
    def _spelled(self) -> "SpelledLabels":
        from fewpoints.samples.labels import SpelledLabels  # Plain arrays need no PyArrow.

        pairs = zip(self.labels, self.texts, strict=True)
        texts = [raw.decode("latin-1") if isinstance(raw, bytes) else text for raw, text in pairs]
        return SpelledLabels(texts, self.codes)


Column = Numbers | Labels


def array_column(values: Points, name: str) -> Column:
    if values.dtype.kind in "iuf":
        return Numbers(values)
    if values.dtype.kind == "b":
        return Labels(values.astype(np.int64), [False, True], is_declared=True)
    if values.dtype.kind in "mM":
        is_time = values.dtype.kind == "M"
        elapsed = values - np.datetime64(0, "s") if is_time else values
        return Numbers(elapsed / np.timedelta64(1, "s"), "time" if is_time else "number")
    cells = values.tolist()
    if values.dtype.kind == "c" or not all(issubclass(t, Hashable) for t in set(map(type, cells))):
        raise not_scalars(name)
    places = {label: place for place, label in enumerate(dict.fromkeys(cells))}
    return Labels(np.fromiter(map(places.__getitem__, cells), np.int64, len(cells)), list(places))


def not_scalars(name: str) -> TypeError:
    return TypeError(
        f"Column {name!r} holds lists, records or complex numbers; split or exclude it."
    )


def _standard(text: str) -> str:
    if not text.isascii():
        text = _NO_BREAK_SPACE.sub(" ", text)
    return text[1:] if text.startswith(_GUARDED_FORMULA) else _BOOLEANS.get(text, text)


def _as_text(label: object) -> str:
    if isinstance(label, str):
        return unicodedata.normalize("NFC", label.strip())
    text = str(int(label) if isinstance(label, float) and label.is_integer() else label)
    return "" if text in _BLANKS else text
