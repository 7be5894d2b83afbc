import numpy as np
import pytest
from scipy import integrate, special

import fewpoints as fp


@pytest.mark.parametrize(
    "family",
    [
        fp.Gaussian,
        lambda h: 3 * fp.Gaussian(h),
        lambda h: fp.Matern(h, smoothness=3.5),
        lambda h: fp.Matern(h, smoothness=4.2),
        lambda h: fp.BSpline(h, degree=3),
        lambda h: fp.BSpline(h, degree=7),
    ],
)
@pytest.mark.parametrize("widths", [[0.7], [0.5, 1.25]])
def test_a_square_root_integrates_to_its_kernel(family, widths):
    d, kernel = len(widths), family(widths)
    axis = np.linspace(-9, 9, 721)
    grid = np.stack(np.meshgrid(*[axis] * d), axis=-1).reshape(-1, d)
    x = np.random.default_rng(0).uniform(-0.6, 0.6, size=(4, d))
    root = kernel.sqrt(d)(x, grid)
    np.testing.assert_allclose(root @ root.T * (axis[1] - axis[0]) ** d, kernel(x, x), atol=2e-3)


def spectrum(kernel, frequencies):
    x = np.linspace(0, 60, 240_001)
    return integrate.simpson(np.cos(np.outer(frequencies, x)) * kernel([0], x), x=x)


@pytest.mark.parametrize(
    ("kernel", "alpha"),
    [
        (fp.Gaussian(1), 0.7),
        (fp.Laplace(1), 0.8),
        (fp.Matern(1, smoothness=2.5), 0.6),
        (fp.BSpline(1, degree=5), 2 / 3),
    ],
)
def test_a_power_kernel_has_that_power_of_the_spectrum(kernel, alpha):
    frequencies = np.linspace(0, 4, 9)
    ratio = (
        spectrum(kernel.power(1, alpha=alpha), frequencies) / spectrum(kernel, frequencies) ** alpha
    )
    np.testing.assert_allclose(ratio, ratio[0], rtol=1e-3)


@pytest.mark.parametrize(
    "kernel",
    [
        fp.Sech(1),
        fp.Wendland(3, smoothness=1),
        fp.Wendland(6, smoothness=3),
        fp.BSpline(1, degree=5),
    ],
)
def test_a_dominating_kernel_bounds_the_spectrum_at_high_frequencies(kernel):
    frequencies = np.linspace(0.1, 12, 40)
    ratio = spectrum(kernel, frequencies) / spectrum(kernel.dominating(1), frequencies) ** 2
    assert ratio[20:].max() < 1.2 * ratio[:20].max()


def test_kt_plus_adds_two_kernels_of_peak_one():
    x = np.random.default_rng(0).random((5, 2))
    smooth, rough = (fp.Sobolev(smoothness=q)(x, x) for q in (2, 1))
    expected = smooth / smooth[0, 0] + rough / rough[0, 0]
    np.testing.assert_allclose(fp.Sobolev(smoothness=2).plus(2)(x, x), expected)


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda: fp.Laplace(1).sqrt(2), "smoothness above 1"),
        (lambda: fp.Laplace(1).power(4, alpha=0.8), "alpha above 0.8"),
        (lambda: fp.Gaussian(1).power(2, alpha=0.3), "0.5 <= alpha <= 1"),
        (lambda: fp.BSpline(1, degree=5).sqrt(1), "no exact square root"),
        (lambda: fp.BSpline(1, degree=5).power(1, alpha=0.5), "multiple of 1/3"),
        (lambda: fp.Sech(1).sqrt(1), "dominating"),
        (lambda: fp.Wendland(1).dominating(2), "below smoothness 2"),
        (lambda: fp.Linear().dominating(2), "no known dominating"),
        (lambda: fp.Gaussian(50).sqrt(1000), "beyond float64"),
    ],
)
def test_a_missing_split_kernel_is_explained(ask, message):
    with pytest.raises(ValueError, match=message):
        ask()


def test_the_dominating_inverse_multiquadric_by_its_closed_spectrum():
    def log_spectrum(kernel, d, frequencies):
        order, w = kernel.exponent - d / 2, kernel.bandwidth * frequencies
        return order * np.log(w) + np.log(special.kve(order, w)) - w

    kernel, frequencies = fp.InverseMultiquadric(2), np.logspace(0, 4, 50)
    excess = log_spectrum(kernel, 3, frequencies) - 2 * log_spectrum(
        kernel.dominating(3), 3, frequencies
    )
    assert excess[-1] < excess.max() - 100
