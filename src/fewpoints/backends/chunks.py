"""How a long input is cut up for its early rounds, to suit the device."""

from typing import NamedTuple

from fewpoints.workers import Workers

CHUNK = 2**15  # rows whose features are held at once
_VALUES_PER_CHUNK, _LEAST_CHUNK = 2**19, 2048  # wide rows come in shorter chunks, to stay in cache
_MOST_VALUES, _LEAST_WIDE_CHUNK = 2**23, 512  # and very wide ones, to stay in memory
_VALUES_ON_A_GPU = 2**26


class Chunking(NamedTuple):
    threshold: int  # the most rows that are taken together
    length: int
    workers: Workers  # among which the chunks are shared out


def chunking(d: int, has_many_features: bool, workers: Workers) -> Chunking:
    if workers.device is not None:  # one chunk fills the device
        return Chunking(_VALUES_ON_A_GPU // d, _VALUES_ON_A_GPU // d, workers.alone())
    most = min(CHUNK, max(_MOST_VALUES // d, _LEAST_WIDE_CHUNK))
    length = min(most, max(_VALUES_PER_CHUNK // d, _LEAST_CHUNK))
    return Chunking(most, length // 2 if has_many_features else length, workers)
