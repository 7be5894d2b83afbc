"""Refusing work that cannot finish, before it starts."""

MOST_QUADRATIC_ROWS = 5_000_000
_ALWAYS_FITS = 2**28


class TooLargeError(MemoryError, ValueError):
    """The work would need more memory than the machine has."""


def fits_comfortably(n_bytes: int) -> bool:
    """Whether data of this size leaves most of the free memory for working on it."""
    return n_bytes < _ALWAYS_FITS or 4 * n_bytes < _free_memory()


def require_memory(n_bytes: int, work: str) -> None:
    if n_bytes >= _ALWAYS_FITS and n_bytes > (available := _free_memory()):
        raise TooLargeError(
            f"{work} needs about {n_bytes / 1e9:,.1f} GB of memory and {available / 1e9:,.1f} GB "
            "is free; work on fewer rows at a time."
        )


def require_quadratic_time(n_rows: int, work: str, advice: str) -> None:
    if n_rows > MOST_QUADRATIC_ROWS:
        raise ValueError(
            f"{work} takes time quadratic in its {n_rows:,} rows, and is limited to "
            f"{MOST_QUADRATIC_ROWS:,}; {advice}."
        )


def _free_memory() -> int:
    import psutil

    return int(psutil.virtual_memory().available + psutil.swap_memory().free)
