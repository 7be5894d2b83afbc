"""`Stream`: thinning rows as they arrive."""

from dataclasses import replace
from numbers import Integral
from typing import Any, Self

import numpy as np

from fewpoints.arrays import Seed
from fewpoints.coreset import Coreset
from fewpoints.devices import as_device
from fewpoints.kernels import KernelLike, fit_kernel
from fewpoints.kernels.choice import unfitted_kernel
from fewpoints.samples import as_generator
from fewpoints.samples.conventions import roles_in
from fewpoints.samples.draws import as_taken, read_like
from fewpoints.samples.encoding import Encoder
from fewpoints.samples.kinds import as_rows, concatenate
from fewpoints.samples.selection import Names, Selection
from fewpoints.samples.weighting import Weights
from fewpoints.settings import Settings, Weighting
from fewpoints.stored import Savable, are_alike
from fewpoints.streaming.summary import Summariser, Summary
from fewpoints.workers import Workers

_SUMMARIES_PER_BUFFER = 4  # so that halving a full buffer twice leaves enough rows
_SURVIVING = 0.3  # of a full buffer at most, which two halvings meet with some slack
_MOST_GROWTH, _MOST_VALUES = 4, 2**23  # of the lowest buffer
_MOST_LOOSE_VALUES = 2**18  # in a chunk; with more, copying it twice costs more than reading it
_MOST_LOOSE_CHUNKS, _MOST_PARTS = 4096, 64  # before they are joined, to bound their overhead


class Stream(Savable):
    """Thins rows as they arrive, in memory that grows with size x log(n).

    Add chunks of rows with `update`, and call `coreset` at any time for rows that stand in for all
    that have arrived.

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

    _is_weighted = False
    _reserved: tuple[str, ...] = ()  # the column of weights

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
        selection = Selection(columns, exclude, group, var_names)
        settings = Settings(
            size=size, kernel=kernel, effort=effort, selection=selection, n_jobs=n_jobs
        )
        self._start(settings, rng)

    @classmethod
    def of(cls, settings: Settings, rng: Seed) -> Self:
        """For the routes that feed a stream themselves."""
        stream = cls.__new__(cls)
        stream._start(settings, rng)
        return stream

    def _start(self, settings: Settings, rng: Seed) -> None:
        self._settings, self.n_rows = Summariser(settings).settings, 0
        self._seed = int(as_generator(rng).integers(2**63))
        self._given_seed = int(rng) if isinstance(rng, Integral) else None
        self._first_row: Any = None
        self._encoder: Encoder | None = None
        self._loose: list[Any] = []  # the latest chunks, as they came
        self._n_loose, self._room = 0, 0
        self._levels: list[list[Summary]] = [[]]

    def update(self, chunk: Any, *, sample_weight: Any = None, log_weight: Any = None) -> Self:
        """Add rows, in any form that `thin` takes. If they are refused, nothing has changed.

        A flat array is one column, as in `thin`, so give a single row as ``x[i : i + 1]``.
        Weights are as in `thin`, and on one scale for all chunks.
        """
        is_plain = not self._is_weighted and sample_weight is None and log_weight is None
        if is_plain and self._is_short_and_like_the_first(chunk) and self._has_room_for(len(chunk)):
            self._loose.append(chunk.copy())
            self._n_loose, self.n_rows = self._n_loose + len(chunk), self.n_rows + len(chunk)
            return self
        if self._is_empty(chunk):
            return self
        chunk = read_like(chunk, as_taken(self._first_row), "chunk")
        rows = as_rows(chunk, "chunk", self._settings.selection.group)
        weights = Weights.of(rows, sample_weight, log_weight)
        self._check_weighting(weights.values is not None, "This chunk")
        reserved = self._reserved or weights.columns
        first_row, encoder = self._checked(rows, reserved=reserved)
        # The rows that are taken from a sampler's object no longer show what to leave out.
        usual = roles_in(rows.names if rows.has_names else (), are_variables=True)
        is_special = bool(reserved) or rows.roles != usual
        levels, width, done = self._tidy_levels(), len(rows.names), 0
        while done < len(rows):
            room = max(self._first_capacity(levels, width) - sum(map(len, levels[0])), 1)
            piece = np.arange(done, min(done + room, len(rows)))
            part = _whole(rows.take(piece), self.n_rows + done, len(piece))
            if weights.values is not None:
                part = replace(
                    part,
                    weights=weights.values[piece],
                    log_scale=weights.log_scale,
                    notes=weights.notes,
                )
            levels[0].append(replace(part, columns=encoder.names) if is_special else part)
            done += len(piece)
            self._settle(levels, width, encoder)
        self._commit(levels, width, len(rows), first_row, encoder)
        self._is_weighted, self._reserved = weights.values is not None, reserved
        return self

    def merge(self, other: "Stream") -> Self:
        """Add another stream's rows after this one's. The other stream is left as it was."""
        if not isinstance(other, Stream):
            raise TypeError(f"merge takes another Stream, not {type(other).__name__}.")
        if other._summariser.size < self._summariser.size:
            raise ValueError(
                f"The other stream was summarised for {other._summariser.size} rows, too few for "
                f"this one's {self._summariser.size}; merge this one into it instead."
            )
        kernels = [unfitted_kernel(stream._settings.kernel) for stream in (self, other)]
        if not are_alike(*kernels):
            raise ValueError("The other stream has another kernel; give both the same one.")
        if other._encoder is None:
            return self
        self._check_weighting(other._is_weighted, "The other stream")
        reserved = self._reserved or other._reserved
        rows = as_rows(as_taken(other._first_row), "The other stream", self._summariser.group)
        chooses_alike = are_alike(self._settings.selection, other._settings.selection)
        first_row, encoder = self._checked(
            rows, other._encoder if chooses_alike else None, reserved
        )
        # Choosing alike, they may still differ on row numbers, which only the first starts at 0.
        unshared = sorted(set(encoder.names) ^ set(other._encoder.names))
        if unshared and not chooses_alike:
            raise ValueError(
                f"Only one of the streams is thinned on column {unshared[0]!r}; give both the "
                "same columns."
            )
        levels = self._tidy_levels()
        for height, parts in enumerate(other._tidy_levels()):
            levels += [[]] * (height == len(levels))
            levels[height] += [part.shifted(self.n_rows) for part in parts]
        encoder = encoder.knowing(other._encoder.decided)
        self._settle(levels, len(rows.names), encoder)
        self._commit(levels, len(rows.names), other.n_rows, first_row, encoder)
        self._is_weighted, self._reserved = other._is_weighted, reserved
        return self

    def coreset(self, *, weights: Weighting = "equal") -> Coreset:
        """The best rows so far, with indices that count arrivals. The stream is not disturbed."""
        if self._encoder is None:
            raise ValueError("The stream has no rows yet; call update first.")
        summariser = Summariser(replace(self._settings, weights=weights))
        summary = summariser.joined([p for parts in self._tidy_levels()[::-1] for p in parts])
        summary = replace(summary, decided=self._encoder.decided)
        return summariser.coreset(summary, self._seed).noting(self._given_seed, "a stream")

    def __repr__(self) -> str:
        return f"<Stream of {self.n_rows:,} rows, for a coreset of {self._summariser.size:,}>"

    def stored_fields(self) -> dict[str, Any]:
        """With the loose chunks joined, since there may be thousands."""
        return vars(self) | {
            "_levels": self._tidy_levels(),
            "_loose": [],
            "_n_loose": 0,
            "_room": self._room - self._n_loose,
        }

    @property
    def _summariser(self) -> Summariser:
        return Summariser(self._settings)

    @property
    def _capacity(self) -> int:
        return _SUMMARIES_PER_BUFFER * self._summariser.enough

    def _first_capacity(self, levels: list[list[Summary]], width: int) -> int:
        """The lowest buffer grows with a long, narrow stream, to spread a halving's fixed cost."""
        n_halved = sum(part.n_rows for parts in levels[1:] for part in parts)
        most = min(_MOST_GROWTH * self._capacity, _MOST_VALUES // width)
        return max(min(n_halved // 2, most), self._capacity)

    def _is_short_and_like_the_first(self, chunk: Any) -> bool:
        """A check of plain arrays that is quick enough for one row at a time."""
        first = self._first_row
        return (
            type(chunk) is type(first) is np.ndarray
            and (chunk.dtype, chunk.shape[1:], chunk.ndim)
            == (first.dtype, first.shape[1:], first.ndim)
            and 0 < chunk.size <= _MOST_LOOSE_VALUES
            and bool(np.isfinite(chunk).all())
        )

    def _has_room_for(self, n_rows: int) -> bool:
        return len(self._loose) < _MOST_LOOSE_CHUNKS and self._n_loose + n_rows < self._room

    @staticmethod
    def _is_empty(chunk: Any) -> bool:
        return getattr(chunk, "shape", (1,))[:1] == (0,) or (isinstance(chunk, list) and not chunk)

    def _check_weighting(self, is_weighted: bool, what: str) -> None:
        if self.n_rows and is_weighted != self._is_weighted:
            raise ValueError(
                f"{what} has {'weights' if is_weighted else 'no weights'}, unlike the earlier "
                "rows; give weights for all chunks, or sample_weight=False."
            )

    def _checked(
        self, rows: Any, encoder: Encoder | None = None, reserved: tuple[str, ...] = ()
    ) -> tuple[Any, Encoder]:
        """Refuse rows that could not be thinned with the earlier ones."""
        selection = self._settings.selection
        encoder = self._encoder or encoder
        encoder = encoder or Encoder.fit(rows, selection, reserved=reserved, more_to_come=True)
        if self._first_row is not None:
            held = (part.rows for parts in self._levels[::-1] for part in parts)
            encoder = encoder.revised(rows, held)
        with Workers(self._settings.n_jobs) as workers:
            points = encoder.encode(rows, n_jobs=workers.count)
        first_row = rows.take(np.arange(1))
        if self._first_row is None:
            kernel = fit_kernel(self._settings.kernel, points[:2], encoder.n_categories)
            kernel.formula_for(points[:2])
            return first_row, encoder
        concatenate([self._first_row, first_row], selection.group)
        return self._first_row, encoder

    def _tidy_levels(self) -> list[list[Summary]]:
        """A copy of the buffers, with the loose chunks in the lowest."""
        levels = [list(parts) for parts in self._levels]
        if self._loose:
            rows = np.concatenate(self._loose)
            levels[0].append(_whole(rows, self.n_rows - len(rows), len(rows)))
        if len(levels[0]) > _MOST_PARTS:
            levels[0] = [self._summariser.joined(levels[0])]
        return levels

    def _settle(self, levels: list[list[Summary]], width: int, encoder: Encoder) -> None:
        first_capacity = self._first_capacity(levels, width)
        n_rows = sum(part.n_rows for parts in levels for part in parts)
        for height, parts in enumerate(levels):  # the list may grow meanwhile
            if sum(map(len, parts)) >= (self._capacity if height else first_capacity):
                full = replace(self._summariser.joined(parts), decided=encoder.decided)
                rng = np.random.default_rng([self._seed, height, full.indices[-1]])
                most, device = int(_SURVIVING * self._capacity), as_device(self._settings.device)
                with Workers(self._settings.n_jobs, device=device) as workers:
                    survivors = self._summariser.condensed(
                        full, most, full.n_rows / n_rows, workers, rng
                    )
                levels[height] = []
                levels += [[]] * (height + 1 == len(levels))
                levels[height + 1].append(survivors)

    def _commit(
        self,
        levels: list[list[Summary]],
        width: int,
        n_added: int,
        first_row: Any,
        encoder: Encoder,
    ) -> None:
        self._levels, self._loose, self._n_loose = levels, [], 0
        self._room = self._first_capacity(levels, width) - sum(map(len, levels[0]))
        self._first_row, self._encoder, self.n_rows = first_row, encoder, self.n_rows + n_added


def _whole(rows: Any, start: int, count: int) -> Summary:
    return Summary(rows, np.arange(start, start + count), np.ones(count), count)
