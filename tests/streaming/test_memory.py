import pickle

import numpy as np

import fewpoints as fp


def test_four_times_the_rows_add_a_fixed_amount_of_memory():
    chunks = np.random.default_rng(0).normal(size=(1024, 1000, 4))
    stream = fp.Stream(20, "gaussian", rng=0, effort=0.01)  # small buffers soon fill many levels
    held = [len(pickle.dumps(stream.update(chunk))) for chunk in chunks]
    # The lowest buffer stops growing within 64 chunks.
    first, _, *later = np.diff([max(held[:n_chunks]) for n_chunks in (4, 16, 64, 256, 1024)])
    # Growth as the fourth root of the rows would make the last step 2.8 times the first.
    assert max(later) < 1.5 * first
    assert max(held) < chunks.nbytes / 25


def test_a_buffer_that_grows_gives_the_same_rows_for_any_chunks():
    x = np.random.default_rng(0).normal(size=(150_000, 2))
    results = []
    for count in 1, 7, 400:
        stream = fp.Stream(20, rng=0, effort=0.01)
        for chunk in np.array_split(x, count):
            stream.update(chunk)
        results.append(stream.coreset().indices.tolist())
    assert results[0] == results[1] == results[2]
