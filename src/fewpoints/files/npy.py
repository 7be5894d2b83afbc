"""NumPy's ``.npy`` files, mapped into memory instead of copied."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from .names import positional_names
from .table import Numbers, Rows

_CELLS_PER_CHECK = 1 << 20


class ArraySource:
    """An array of rows, rows x columns, or chain x draw x parameter."""

    rows_left_out = 0

    def __init__(self, path: Path, array: Numbers) -> None:
        self.path = path
        self.notes: list[str] = []
        self._values = array.reshape(-1, array.shape[-1] if array.ndim > 1 else 1)
        self._stored = positional_names(self._values.shape[1])
        self._positions = {name: position for position, name in enumerate(self._stored)}
        self._draws_per_chain = array.shape[1] if array.ndim == 3 else len(array)
        self.names = ["chain", "draw", *self._stored] if array.ndim == 3 else self._stored

    def __len__(self) -> int:
        return len(self._values)

    def is_numeric(self, name: str) -> bool:
        return True

    def numbers(self, names: Sequence[str], rows: Rows | None = None) -> Numbers:
        if list(names) == self._stored:
            values = self._values if rows is None else self._values[rows]
        else:
            values = np.column_stack([self._column(name, rows) for name in names])
        step = _CELLS_PER_CHECK // len(names) + 1
        for start in range(0, len(values), step):
            finite = np.isfinite(values[start : start + step])
            if not finite.all():
                row, column = np.argwhere(~finite)[0] + (start, 0)
                raise ValueError(
                    f"{self.path}: row {row + 1}, column {names[column]!r} is "
                    f"{values[row, column]}. Correct it, or leave the column out with --exclude."
                )
        return values

    def cells(self, names: Sequence[str], rows: Rows) -> Iterable[Sequence[str]]:
        return zip(*(map(str, self._column(name, rows)) for name in names), strict=True)

    def _column(self, name: str, rows: Rows | None) -> Numbers:
        if name in self._positions:
            return self._values[slice(None) if rows is None else rows, self._positions[name]]
        chain, draw = np.divmod(
            np.arange(len(self)) if rows is None else rows, self._draws_per_chain
        )
        return {"chain": chain, "draw": draw}[name] + 1


def read_npy(path: Path) -> ArraySource:
    try:
        # Mapping never unpickles, and mode "c" never writes back.
        array = np.asarray(np.lib.format.open_memmap(path, mode="c"))
    except ValueError as error:
        raise ValueError(f"not a complete .npy file of numbers ({error})") from error
    if array.dtype.kind not in "biuf":
        raise ValueError(f"the array holds {array.dtype}; save real numbers instead.")
    if array.ndim not in (1, 2, 3) or array.size == 0:
        raise ValueError(
            f"the array has shape {array.shape}; save at least one row, as rows, "
            "rows x columns or chain x draw x parameter."
        )
    stored_as = np.uint8 if array.dtype == bool else array.dtype.newbyteorder("=")
    return ArraySource(path, array.astype(stored_as, copy=False))
