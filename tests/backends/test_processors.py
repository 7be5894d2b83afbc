import platform
from dataclasses import replace

import numpy as np
import pytest

import fewpoints as fp
from fewpoints.backends import kernel_matrix
from fewpoints.backends.cpu import native, tiles
from fewpoints.workers import Workers


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="names x86 features")
@pytest.mark.parametrize("allowed", [{"sse", "sse2", "64bit"}, {"sse", "sse2", "64bit", "avx"}])
@pytest.mark.parametrize("exact", [False, True])
def test_older_processors_get_the_same_values(monkeypatch, allowed, exact):
    x, rows = np.random.default_rng(0).normal(size=(70, 3)), np.arange(70)
    kernel = fp.Gaussian(1) + fp.Sech(1) + fp.InverseMultiquadric(1, exponent=0.3)
    expected, has = kernel(x, x), native.host().features.split(",")
    older = ",".join(feature for feature in has if feature[1:] in allowed)
    monkeypatch.setattr(
        tiles, "host", lambda: replace(native.host(), name="x86-64", features=older)
    )
    monkeypatch.setattr(tiles, "kept", lambda name, variant, source, build: build())
    monkeypatch.setattr(tiles, "_compile", tiles._compile.__wrapped__)
    values = kernel_matrix(kernel, x, Workers(1), exact=exact).block(rows, rows)
    np.testing.assert_allclose(values, expected, 1e-14 if exact else 2e-6)
