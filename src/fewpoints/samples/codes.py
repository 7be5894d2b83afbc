"""Categories as the numbers that a kernel compares."""

import hashlib
from collections.abc import Collection

CODE_STEP = 2.0**-24  # categories are numbered by its multiples below 1, all exact in float32
_MOST_LABELS = 2**23  # half of all codes, so that a free one is soon found


def stable_code(text: str) -> float:
    data = text.encode(errors="replace")
    return int.from_bytes(hashlib.blake2s(data, digest_size=3).digest()) * CODE_STEP


def distinct_codes(labels: Collection[str]) -> dict[str, float]:
    """Each label's hash, or the next free code if a label that sorts before it has the same."""
    if len(labels) > _MOST_LABELS:
        raise ValueError(f"A column has over {_MOST_LABELS:,} different labels; exclude it.")
    codes = {label: stable_code(label) for label in labels}
    if len(set(codes.values())) == len(codes):
        return codes
    taken = set()
    for label in sorted(labels):
        while codes[label] in taken:
            codes[label] = (codes[label] + CODE_STEP) % 1
        taken.add(codes[label])
    return codes
