"""The names under which classes are stored. A file can build these classes and no others.

The names and the classes' fields are the format. A class may move, if its entry here follows it.
"""

from importlib import import_module

FORMAT = 3

_MODULES = {
    "coreset": "Coreset Receipt",
    "kernels.algebra": "Custom Sum Product Multiple OnColumns",
    "kernels.balanced": "Balanced BalancedFeatures",
    "kernels.bandwidth": "Rescale",
    "kernels.categories": "Agreement Mixed",
    "kernels.columnwise": "BSpline Sech Sobolev",
    "kernels.finite_rank": "Linear Moments Polynomial",
    "kernels.narrow": "WithNarrowDirections _Append",
    "kernels.radial": "Gaussian InverseMultiquadric Laplace Matern Wendland",
    "kernels.stein": "Stein",
    "kernels.views": "Ranks Standardised",
    "report.quality": "Origin",
    "samples.encoding": "Encoder",
    "samples.rows": "Named",
    "samples.selection": "Selection",
    "settings": "Settings",
    "streaming.stream": "Stream",
    "streaming.summary": "Summary",
    "supervised.expansion": "Expansion",
    "supervised.features": "Category Features",
    "supervised.ridge": "ThinnedKernelRidge ThinnedKernelRidgeClassifier",
    "supervised.smoothing": "ThinnedNadarayaWatson ThinnedNadarayaWatsonClassifier _Smoother",
    "supervised.space": "SoftLaplace Space",
    "supervised.uncertainty": "Link Spread",
}
HOMES = {
    name: f"fewpoints.{module}" for module, names in _MODULES.items() for name in names.split()
}


def name_of(kind: type) -> str | None:
    """None for a class from elsewhere, such as a user's own kernel."""
    return kind.__name__ if HOMES.get(kind.__name__) == kind.__module__ else None


def class_named(name: str) -> type:
    return getattr(import_module(HOMES[name]), name)
