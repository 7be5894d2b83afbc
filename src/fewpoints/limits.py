"""Refusing work that cannot finish, before it starts."""

MOST_QUADRATIC_ROWS = 5_000_000
_ALWAYS_FITS = 2**28


class TooLargeError(MemoryError, ValueError):
    """The work would need more memory than the machine has."""


def require_memory(n_bytes: int, work: str) -> None:
    if n_bytes < _ALWAYS_FITS:
        return
    import psutil

    available = psutil.virtual_memory().available + psutil.swap_memory().free
    if n_bytes > available:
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
