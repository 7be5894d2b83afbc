"""One column of a user's data, as numbers, times or categories."""

import hashlib
import unicodedata
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np

from fewpoints.arrays import Floats, Integers, Points
from fewpoints.samples.conversion import plain_array

if TYPE_CHECKING:
    from fewpoints.samples.labels import SpelledLabels

Kind = Literal["number", "time", "category"]

CODE_STEP = 2.0**-24  # categories are numbered by its multiples below 1, all exact in float32
_LEAST_UNIQUE_ROWS = 10  # fewer may all differ by chance
_BLANKS = frozenset(["", "nan", "NaN", "NaT", "<NA>", "None"])


@dataclass(frozen=True)
class Numbers:
    """Numbers, or times in seconds since 1970. NaN is a blank."""

    values: Points
    kind: Kind = "number"

    @cached_property
    def has_blanks(self) -> bool:
        return bool(np.isnan(self.values.min()))

    @property
    def is_identifier(self) -> bool:
        """Whether it numbers the rows, from 0 or from 1."""
        first, count = self.values[0], len(self.values)
        if count < 3 or first not in (0, 1) or self.values[-1] != first + count - 1:
            return False
        return bool((self.values[1:] - self.values[:-1] == 1).all())

    def cells(self, rows: Integers) -> Points:
        return self.values[rows]

    def as_numbers(self, name: str) -> Self:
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
    def spellings(self) -> list[str]:
        """Each label as text, the same whichever library held it. A blank is empty."""
        return [_spelling(label) for label in self.labels]

    @cached_property
    def distinct(self) -> tuple[list[str], Integers]:
        """The spellings in order, each once, and each row's place among them."""
        places = {text: place for place, text in enumerate(sorted(set(self.spellings)))}
        return list(places), np.array([places[text] for text in self.spellings])[self.codes]

    @cached_property
    def kind(self) -> Kind:
        if self.is_declared or self._spelled.are_categories:
            return "category"
        return "time" if self._spelled.are_times else "number"

    @property
    def is_identifier(self) -> bool:
        """Whether it is text that differs in every row."""
        is_unique = len(self.codes) >= _LEAST_UNIQUE_ROWS and np.bincount(self.codes).max() == 1
        return bool(is_unique and self.kind == "category")

    @property
    def hashes(self) -> Floats:
        """Each row's category as a number that depends on its label alone."""
        codes = [stable_code(text) for text in self.spellings]
        return np.array(codes)[self.codes]

    def cells(self, rows: Integers) -> Points:
        return plain_array([self.labels[code] for code in self.codes[rows]])

    def as_numbers(self, name: str) -> Numbers:
        return Numbers(self._spelled.numbers(name), "time" if self._spelled.are_times else "number")

    def as_labels(self) -> Self:
        return self

    @cached_property
    def _spelled(self) -> "SpelledLabels":
        from fewpoints.samples.labels import SpelledLabels  # Plain arrays need no PyArrow.

        pairs = zip(self.labels, self.spellings, strict=True)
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


def stable_code(text: str) -> float:
    data = text.encode(errors="replace")
    return int.from_bytes(hashlib.blake2s(data, digest_size=3).digest()) * CODE_STEP


def _spelling(label: object) -> str:
    if isinstance(label, str):
        return unicodedata.normalize("NFC", label.strip())
    text = str(int(label) if isinstance(label, float) and label.is_integer() else label)
    return "" if text in _BLANKS else text
