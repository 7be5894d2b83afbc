"""Refusing work that cannot finish, before it starts."""

from fewpoints.machine import free_memory

MOST_QUADRATIC_ROWS = 5_000_000
BOOKKEEPING_BYTES_PER_ROW = 40  # hashes, counts and row numbers, however narrow the row is
_ALWAYS_FITS = 2**24  # too little to be worth asking the system


class TooLargeError(MemoryError, ValueError):
    """The work would need more memory than the process may have."""


def fits_comfortably(n_bytes: int) -> bool:
    """Whether data of this size leaves most of the free memory for working on it."""
    return n_bytes < _ALWAYS_FITS or 4 * n_bytes < free_memory()


def require_memory(n_bytes: int, work: str) -> None:
    if n_bytes >= _ALWAYS_FITS and n_bytes > (available := free_memory(with_swap=True)):
        raise TooLargeError(
            f"{work} needs about {_amount(n_bytes)} of memory and {_amount(available)} is free; "
            "work on fewer rows at a time."
        )


def require_quadratic_time(n_rows: int, work: str, advice: str) -> None:
    if n_rows > MOST_QUADRATIC_ROWS:
        raise ValueError(
            f"{work} takes time quadratic in its {n_rows:,} rows, and is limited to "
            f"{MOST_QUADRATIC_ROWS:,}; {advice}."
        )


def _amount(n_bytes: int) -> str:
    return f"{n_bytes / 1e9:,.1f} GB" if n_bytes >= 1e9 else f"{n_bytes / 1e6:,.0f} MB"
