"""`Stream`: thinning rows as they arrive."""

from typing import Any, Self

import numpy as np

from fewpoints.arrays import Seed
from fewpoints.coreset import Coreset
from fewpoints.kernels import KernelLike, resolve_kernel
from fewpoints.kernels.categories import with_categories
from fewpoints.kernels.choice import unfitted_kernel
from fewpoints.samples import as_count, as_generator, as_positive
from fewpoints.samples.encoding import Encoder
from fewpoints.samples.kinds import as_rows, concatenate
from fewpoints.samples.selection import Names, Selection
from fewpoints.streaming.summary import Recipe, Summary
from fewpoints.thinning.methods import Weighting
from fewpoints.workers import Workers

_FORMAT = 1  # of a pickled stream
_MOST_LOOSE_CHUNKS = 4096


class Stream:
    """Thins rows as they arrive, in memory that grows with size x log(n).

    Rows wait in a buffer. When that is full it is halved twice, and the survivors move up to
    another buffer that does the same.

    Parameters
    ----------
    size
        The rows that `coreset` returns, once that many have arrived.
    kernel, rng, effort, columns, exclude, group, var_names, n_jobs
        As in `thin`.

    Attributes
    ----------
    n_rows
        How many rows have arrived.
    """

    _given_seed: int | None = None

    def __init__(
        self,
        size: int,
        kernel: KernelLike = None,
        rng: Seed = None,
        *,
        effort: float = 1.0,
        columns: Names = None,
        exclude: Names = None,
        group: str = "posterior",
        var_names: Names = None,
        n_jobs: int | None = None,
    ) -> None:
        unfitted_kernel(kernel)  # refuse a bad one now, not after hours of sampling
        selection = Selection(columns, exclude, group, var_names)
        self._recipe = Recipe(
            as_count(size, "size", 1), kernel, selection, as_positive(effort, "effort")
        )
        self._capacity = 4 * self._recipe.enough
        self._seed, self._n_jobs = int(as_generator(rng).integers(2**63)), n_jobs
        self._given_seed = rng if isinstance(rng, int) else None
        self._format, self.n_rows = _FORMAT, 0
        self._first_row: Any = None
        self._encoder: Encoder | None = None
        self._loose: list[Any] = []  # the latest chunks, as they came
        self._n_loose, self._room = 0, 0
        self._levels: list[list[Summary]] = [[]]

    def update(self, chunk: Any) -> Self:
        """Add rows, in any form that `thin` takes. If they are refused, nothing has changed.

        A flat array is one column, as in `thin`, so give a single row as ``x[i : i + 1]``.
        """
        if self._is_like_the_first(chunk) and self._has_room_for(len(chunk)):
            self._loose.append(chunk.copy())
            self._n_loose, self.n_rows = self._n_loose + len(chunk), self.n_rows + len(chunk)
            return self
        if self._is_empty(chunk):
            return self
        rows = as_rows(chunk, "chunk", self._recipe.selection.group)
        first_row, encoder = self._checked(rows)
        levels, done = self._tidy_levels(), 0
        while done < len(rows):
            room = self._capacity - sum(map(len, levels[0]))
            piece = np.arange(done, min(done + room, len(rows)))
            levels[0].append(_whole(rows.take(piece), self.n_rows + done, len(piece)))
            done += len(piece)
            self._settle(levels)
        self._commit(levels, len(rows), first_row, encoder)
        return self

    def merge(self, other: "Stream") -> Self:
        """Add another stream's rows after this one's. The other stream is left as it was."""
        if not isinstance(other, Stream):
            raise TypeError(f"merge takes another Stream, not {type(other).__name__}.")
        if other._recipe.size < self._recipe.size:
            raise ValueError(
                f"The other stream was summarised for {other._recipe.size} rows, too few for this "
                f"one's {self._recipe.size}; merge this one into it instead."
            )
        if not other.n_rows:
            return self
        group = self._recipe.selection.group
        first_row, encoder = self._checked(
            as_rows(other._first_row, "The other stream", group), other._encoder
        )
        levels = self._tidy_levels()
        for height, parts in enumerate(other._tidy_levels()):
            levels += [[]] * (height == len(levels))
            levels[height] += [part.shifted(self.n_rows) for part in parts]
        self._settle(levels)
        self._commit(levels, other.n_rows, first_row, encoder)
        return self

    def coreset(self, *, weights: Weighting = "equal") -> Coreset:
        """The best rows so far, with indices that count arrivals. The stream is not disturbed."""
        if not self.n_rows:
            raise ValueError("The stream has no rows yet; call update first.")
        summary = self._recipe.joined(
            [part for parts in self._tidy_levels()[::-1] for part in parts]
        )
        core = self._recipe.coreset(summary, weights=weights, n_jobs=self._n_jobs, rng=self._seed)
        return core._noting(self._given_seed, source="a stream")

    def __repr__(self) -> str:
        return f"<Stream of {self.n_rows:,} rows, for a coreset of {self._recipe.size:,}>"

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["_format"] > _FORMAT:
            raise ValueError("This stream was stored by a later fewpoints; upgrade to open it.")
        vars(self).update(state)

    def _is_like_the_first(self, chunk: Any) -> bool:
        """A check of plain arrays that is quick enough for one row at a time."""
        first = self._first_row
        return (
            type(chunk) is type(first) is np.ndarray
            and (chunk.dtype, chunk.shape[1:], chunk.ndim)
            == (first.dtype, first.shape[1:], first.ndim)
            and chunk.size > 0
            and bool(np.isfinite(chunk).all())
        )

    def _has_room_for(self, n_rows: int) -> bool:
        return len(self._loose) < _MOST_LOOSE_CHUNKS and self._n_loose + n_rows < self._room

    @staticmethod
    def _is_empty(chunk: Any) -> bool:
        return getattr(chunk, "shape", (1,))[:1] == (0,) or (isinstance(chunk, list) and not chunk)

    def _checked(self, rows: Any, encoder: Encoder | None = None) -> tuple[Any, Encoder]:
        """Refuse rows that could not be thinned with the earlier ones."""
        selection = self._recipe.selection
        encoder = self._encoder or encoder or Encoder.fit(rows, selection, more_to_come=True)
        if self._first_row is not None:
            held = (part.rows for parts in self._levels[::-1] for part in parts)
            encoder = encoder.revised(rows, held, selection)
        points, first_row = encoder.encode(rows, n_jobs=self._n_jobs), rows.take(np.arange(1))
        if self._first_row is None:
            kernel = with_categories(self._recipe.kernel, encoder.n_categories)
            resolve_kernel(kernel, points[:2]).formula_for(points[:2])
            return first_row, encoder
        concatenate([self._first_row, first_row], selection.group)
        return self._first_row, encoder

    def _tidy_levels(self) -> list[list[Summary]]:
        """A copy of the buffers, with the loose chunks in the lowest."""
        levels = [list(parts) for parts in self._levels]
        if self._loose:
            rows = np.concatenate(self._loose)
            levels[0].append(_whole(rows, self.n_rows - len(rows), len(rows)))
        if len(levels[0]) > 64:
            levels[0] = [self._recipe.joined(levels[0])]
        return levels

    def _settle(self, levels: list[list[Summary]]) -> None:
        for height, parts in enumerate(levels):  # the list may grow meanwhile
            if sum(map(len, parts)) >= self._capacity:
                full = self._recipe.joined(parts)
                rng = np.random.default_rng([self._seed, height, full.indices[-1]])
                with Workers(self._n_jobs) as workers:
                    survivors = self._recipe.condensed(full, int(0.3 * len(full)), workers, rng)
                levels[height] = []
                levels += [[]] * (height + 1 == len(levels))
                levels[height + 1].append(survivors)

    def _commit(
        self, levels: list[list[Summary]], n_added: int, first_row: Any, encoder: Encoder
    ) -> None:
        self._levels, self._loose, self._n_loose = levels, [], 0
        self._room = self._capacity - sum(map(len, levels[0]))
        self._first_row, self._encoder, self.n_rows = first_row, encoder, self.n_rows + n_added


def _whole(rows: Any, start: int, count: int) -> Summary:
    return Summary(rows, np.arange(start, start + count), np.ones(count), count)
