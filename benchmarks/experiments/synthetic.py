"""Kernel thinning of independent points, whose true distribution is known."""

import math

import numpy as np
from matplotlib.figure import Figure
from workloads import MIXTURE_MEANS, mixture, normal

import fewpoints as fp
from experiments import COLOURS, Curves, draw, slopes


def coresets(x, kernel, rng):
    """The square root of the rows, by the talk's two methods and by the default."""
    k = math.isqrt(len(x))
    return {
        "Every k-th": x[k - 1 :: k],
        "KT": fp.thin(x, k, kernel=kernel, method="kt", split_kernel="root", rng=rng).points,
        "Default": fp.thin(x, k, kernel=kernel, rng=rng).points,
    }


def points(settings):
    """Independent points above chosen ones, on the mixture of 8 Gaussians."""
    rng, sizes = np.random.default_rng(0), (16, 32) if settings.quick else (16, 32, 64, 128)
    grid = np.stack(np.meshgrid(*[np.linspace(-9.5, 9.5, 150)] * 2), axis=-1)
    density = np.exp(-np.square(grid[:, :, None] - MIXTURE_MEANS).sum(axis=3) / 2).sum(axis=2)
    figure = Figure((2.6 * len(sizes), 5.6), layout="constrained")
    for column, size in zip(figure.subplots(2, len(sizes)).T, sizes, strict=True):
        x = mixture(size**2, rng).points
        chosen = fp.thin(x, size, kernel=fp.Gaussian(2), rng=rng).points
        kinds = {"independent": x[:size], "chosen": chosen}
        for axes, (kind, rows), colour in zip(column, kinds.items(), COLOURS, strict=False):
            error = fp.mmd_to_mixture(rows, MIXTURE_MEANS, 1, fp.Gaussian(2))
            axes.contourf(*grid.T, density.T, 8, cmap="Greys", vmin=0.07, vmax=3)
            axes.scatter(*rows.T, s=14, color=colour)
            axes.set(title=f"{size} {kind}: error {error:.3f}", aspect=1)
            axes.title.set_fontsize("medium")
            axes.set_axis_off()
    settings.save(figure, "points")
    return []


def error_to_truth(settings, sample, means):
    rng = np.random.default_rng(0)

    def trial(n):
        workload = sample(n, rng)
        kernel = fp.Gaussian(workload.bandwidth)
        kept = coresets(workload.points, kernel, rng)
        return {name: fp.mmd_to_mixture(rows, means, 1, kernel) for name, rows in kept.items()}

    return Curves.of(settings.lengths, trial, settings.repetitions)


def mixtures(settings):
    """MMD to the true mixture. Each cell is the slope against n, and the MMD at the largest n."""
    panels = {
        f"{m} components": error_to_truth(
            settings, lambda n, rng, m=m: mixture(n, rng, m), MIXTURE_MEANS[:m]
        )
        for m in (4, 6, 8)
    }
    settings.save(draw(panels), "mixtures")
    return [slopes("Mixture", panels)]


def gaussians(settings):
    """The same for N(0, I), with a squared bandwidth of 2d."""
    panels = {
        f"d = {d}": error_to_truth(
            settings, lambda n, rng, d=d: normal(n, d, rng), np.zeros((1, d))
        )
        for d in (2, 4, 10, 100)
    }
    settings.save(draw(panels), "gaussians")
    return [slopes("Gaussian", panels)]


def integration(settings):
    """Errors against the input, on the mixture of 8 Gaussians: single functions, and the KDE.

    The density estimate uses the square-root kernel, and its largest error is taken over a grid.
    """
    rng, kernel = np.random.default_rng(0), fp.Gaussian(2)
    grid = np.stack(np.meshgrid(*[np.linspace(-10, 10, 41)] * 2), axis=-1).reshape(-1, 2)
    root = fp.Gaussian(2 / math.sqrt(2))
    measures = {
        "k(z, ·), in the RKHS": lambda x: kernel(x, [[1.0, 2.0]]).mean(),
        "x₁², outside it": lambda x: np.square(x[:, 0]).mean(),
        "exp(-|x|₁ / 4), not smooth": lambda x: np.exp(-np.abs(x).sum(axis=1) / 4).mean(),
        "Density estimate, largest": lambda x: root(x, grid).mean(axis=0) / (4 * math.pi),
    }

    def trial(n):
        x = mixture(n, rng).points
        kept = coresets(x, kernel, rng)
        kept["KT, target split"] = fp.thin(x, kernel=kernel, method="kt", rng=rng).points
        truths = [(measure, measure(x)) for measure in measures.values()]
        return {
            name: [np.abs(measure(rows) - truth).max() for measure, truth in truths]
            for name, rows in kept.items()
        }

    curves = Curves.of(settings.lengths, trial, 2 * settings.repetitions)
    panels = {title: curves.part(i, "Absolute error") for i, title in enumerate(measures)}
    settings.save(draw(panels), "integration")
    return [slopes("Function", {title.replace("|", r"\|"): c for title, c in panels.items()})]
