"""The other kernel ridge fits of the second talk, in NumPy and SciPy.

Each takes rows, targets, a kernel, a size, a penalty and a generator, and returns a predictor.
All take their kernel values from fewpoints, so that times compare the algorithms.
"""

import numpy as np
from scipy import linalg
from scipy.sparse.linalg import LinearOperator, cg

import fewpoints as fp

_PIVOTS_AT_ONCE = 128


def predictor(kernel, centres, coefficients):
    def predict(x):
        parts = np.array_split(x, -(-len(x) // 4096))
        return np.concatenate([kernel(part, centres) @ coefficients for part in parts])

    return predict


def full(x, y, kernel, size, alpha, rng):
    gram = kernel(x, x)
    gram[np.diag_indices(len(x))] += alpha
    return predictor(kernel, x, linalg.cho_solve(linalg.cho_factor(gram.T, overwrite_a=True), y))


def subsampled(x, y, kernel, size, alpha, rng):
    rows = rng.choice(len(x), size, replace=False)
    return full(x[rows], y[rows], kernel, size, alpha, rng)


def thinned(x, y, kernel, size, alpha, rng):
    """The talk's estimator: the same fit as `subsampled`, on a supervised coreset."""
    rows = fp.thin_supervised(x, y, size, kernel=kernel, task="regression", rng=rng).indices
    return full(x[rows], y[rows], kernel, size, alpha, rng)


def thinned_centres(x, y, kernel, size, alpha, rng):
    """The default of `ThinnedKernelRidge`: thinned centres, fitted to all rows."""
    model = fp.ThinnedKernelRidge(size, kernel, alpha, fit_intercept=False, random_state=rng)
    return model.fit(x, y).predict


def pivoted_cholesky(x, y, kernel, size, alpha, rng):
    """Centres by randomly pivoted Cholesky, in blocks, and the ridge fit of their span."""
    factor, residual, pivots = np.empty((size, len(x))), np.ones(len(x)), []
    block = min(max(size // 10, 1), _PIVOTS_AT_ONCE)
    while len(pivots) < size and residual.sum() > 1e-10 * len(x):
        done = len(pivots)
        new = np.unique(rng.choice(len(x), min(block, size - done), p=residual / residual.sum()))
        rows = kernel(x[new], x)
        rows -= factor[:done, new].T @ factor[:done]
        lower = np.linalg.cholesky(rows[:, new] + 1e-12 * np.eye(len(new)))
        rows = np.matmul(np.linalg.inv(lower), rows, out=factor[done : done + len(new)])
        residual = (residual - np.einsum("ij,ij->j", rows, rows)).clip(0)
        pivots += new.tolist()
    factor = factor[: len(pivots)]
    weights = np.linalg.solve(factor @ factor.T + alpha * np.eye(len(pivots)), factor @ y)
    return predictor(kernel, x[pivots], linalg.solve_triangular(factor[:, pivots], weights))


def conjugate_gradients(x, y, kernel, size, alpha, rng):
    """FALKON's algorithm: random centres, and 20 steps preconditioned by their Gram matrix."""
    centres = x[rng.choice(len(x), size, replace=False)]
    values, gram = kernel(x, centres), kernel(centres, centres) + 1e-8 * np.eye(size)
    spectrum, vectors = np.linalg.eigh(gram)
    inverse = vectors / (spectrum * (len(x) / size * spectrum + alpha)) @ vectors.T
    normal = LinearOperator(
        gram.shape, lambda c: values @ c @ values + alpha * gram @ c, dtype=float
    )
    return predictor(kernel, centres, cg(normal, y @ values, M=inverse, maxiter=20)[0])


FITS = {
    "Full": full,
    "Subsampled": subsampled,
    "Thinned": thinned,
    "Thinned centres": thinned_centres,
    "RPCholesky": pivoted_cholesky,
    "CG": conjugate_gradients,
}
