"""Predicting each output at rows that were not run, and checking that on runs it has not seen."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from fewpoints.arrays import Floats, Integers, scattered_rows
from fewpoints.estimates.relevance import (
    LEAST_NOISE,
    RelevanceKernel,
    default_position,
    likeliest_position,
)
from fewpoints.estimates.warps import Warp, candidate_warps
from fewpoints.workers import Workers

_FOLDS = 4
_MOST_TRAINED, _MOST_TO_TUNE, _LEAST_TO_TUNE = 1024, 160, 12  # runs; the cost is cubic in them
_LEAST_TO_TRUST, _MOST_GAIN = 8, 4.0
_MOST_TUNED, _ALIKE = 16, 0.98  # outputs, and the correlation at which two share their kernels
_NOISES = np.logspace(-8, 3, 34)  # beside the kernel's curved part
_STRAIGHT_BONUS = 1.0  # in log likelihood, so that chance alone seldom picks a warp
_CACHED_VALUES, _SPECTRA_PER_OUTPUT = 2**26, 8  # with many runs, fewer outputs can be tuned


@dataclass(frozen=True, eq=False)
class Emulation:
    """One output's Gaussian process. Arrays have an entry for each run that succeeded."""

    runs: Integers
    values: Floats
    warp: Warp
    kernel: RelevanceKernel
    trained: Integers  # the runs that the coefficients belong to
    coefficients: Floats
    left_out: Floats  # each run's warped value, predicted from the others
    checked: Floats  # the same, by a kernel that was also tuned without it
    weights: Floats  # the coreset's, with those of failed runs passed to others like them
    failure_error: float  # what the failed runs leave unknown of the warped mean
    gain: float  # the squared error of predictions from half the runs, over that from all
    noise: float
    scale: float  # of the kernel, at which its errors are those that were seen

    @cached_property
    def latent(self) -> Floats:
        return self.warp(self.values)

    @property
    def left_out_within(self) -> Floats:
        return self.left_out.clip(self.latent.min(), self.latent.max())

    @property
    def miss(self) -> float:
        """The error on unseen runs, in standard deviations. A few runs can fit well by luck."""
        error = np.sqrt(np.square(self.latent - self.checked).mean())
        return min(float(error), 1.0) if len(self.runs) >= _LEAST_TO_TRUST else 1.0

    @property
    def runs_to_halve(self) -> int:
        """Doubling the runs halves a squared error, and cuts the emulator's by its `gain` too."""
        doublings = 2 / (1 + np.log2(np.clip(self.gain, 1, _MOST_GAIN)))
        return round(len(self.runs) * (2**doublings - 1))


class _Tuned(NamedTuple):
    pooled: RelevanceKernel
    by_fold: list[RelevanceKernel]  # each tuned without the runs of its fold


class _Choice(NamedTuple):
    likelihood: float
    warp: Warp
    noise: float


@dataclass(frozen=True)
class _Spectrum:
    """A Gram matrix, decomposed once for every output and level of noise."""

    values: Floats
    vectors: Floats

    def solve(self, right: Floats, noise: float) -> Floats:
        return self.vectors @ (right @ self.vectors / (self.values + noise))

    def precisions(self, noise: float) -> Floats:
        return np.einsum("ij,ij,j->i", self.vectors, self.vectors, 1 / (self.values + noise))

    def left_out(self, latent: Floats, noise: float) -> Floats:
        return latent - self.solve(latent, noise) / self.precisions(noise)

    def likeliest(self, warps: list[Warp], latents: Floats, stretches: Floats) -> _Choice:
        variances = self.values[:, None] + _NOISES
        misfits = np.square(latents @ self.vectors) @ (1 / variances) + 1e-12
        likelihoods = -(len(self.values) * np.log(misfits) + np.log(variances).sum(axis=0)) / 2
        likelihoods += stretches[:, None]
        likelihoods[0] += _STRAIGHT_BONUS
        warp, noise = np.unravel_index(likelihoods.argmax(), likelihoods.shape)
        return _Choice(likelihoods[warp, noise], warps[warp], float(_NOISES[noise]))


class Emulator:
    """Tunes kernels on a few unlike outputs. Each output then takes the likeliest of them."""

    def __init__(
        self, features: Floats, views: Integers, weights: Floats, values: Floats, workers: Workers
    ) -> None:
        self.features, self._views, self._weights = features, views, weights
        self._folds = np.random.default_rng(0).permutation(len(features)) % _FOLDS
        n_cached = min(_CACHED_VALUES // min(len(features), _MOST_TRAINED) ** 2, 1024)
        self._cached_spectrum = lru_cache(n_cached)(self._decompose)
        self._default = RelevanceKernel.at(default_position(views), views)
        unlike = _unlike(values, min(_MOST_TUNED, n_cached // _SPECTRA_PER_OUTPUT))
        tuned = workers.map(self._tune, [values[:, output] for output in unlike])
        self._library = tuned or [_Tuned(self._default, [self._default] * _FOLDS)]

    def emulate(self, values: Floats) -> Emulation:
        runs = np.flatnonzero(~np.isnan(values))
        places = scattered_rows(len(runs), _MOST_TRAINED)
        trained = runs[places]
        choices = self._choose([tuned.pooled for tuned in self._library], values, trained)
        best = int(np.argmax([choice.likelihood for choice in choices]))
        (kernel, by_fold), (_, warp, noise) = self._library[best], choices[best]

        latent, spectrum = warp(values[trained]), self._spectrum(kernel, trained)
        coefficients = spectrum.solve(latent, noise)
        left_out, is_untrained = np.empty(len(runs)), ~np.isin(runs, trained)
        gram = kernel(self.features[runs[is_untrained]], self.features[trained])
        left_out[is_untrained] = gram @ coefficients
        left_out[places] = spectrum.left_out(latent, noise)
        checked = left_out.copy()
        for fold, own in enumerate(by_fold):
            unseen = self._folds[trained] == fold
            checked[places[unseen]] = self._spectrum(own, trained).left_out(latent, noise)[unseen]

        weights, unknown = self._reweighted(kernel, runs, places, noise)
        scale = np.square(checked[places] - latent).mean() / (1 / spectrum.precisions(noise)).mean()
        halved = self._spectrum(kernel, trained[::2]).left_out(latent[::2], noise) - latent[::2]
        misses = np.square(halved).mean(), np.square(left_out[places] - latent)[::2].mean()
        return Emulation(
            *(runs, values[runs], warp, kernel, trained, coefficients, left_out, checked, weights),
            failure_error=float(np.sqrt(max(scale * unknown, 0))),
            gain=float(misses[0] / misses[1]) if misses[1] else 1.0,
            noise=noise,
            scale=float(scale),
        )

    def doubt(self, emulation: Emulation, rows: Floats) -> Floats:
        """The standard errors of its predictions for these features."""
        kernel, spectrum = emulation.kernel, self._spectrum(emulation.kernel, emulation.trained)
        projected = kernel(rows, self.features[emulation.trained]) @ spectrum.vectors
        explained = np.square(projected) @ (1 / (spectrum.values + emulation.noise))
        return np.sqrt(emulation.scale * (kernel.diagonal(rows) - explained).clip(0))

    def _tune(self, values: Floats) -> _Tuned:
        runs = np.flatnonzero(~np.isnan(values))
        runs = runs[scattered_rows(len(runs), _MOST_TO_TUNE)]
        (choice,) = self._choose([self._default], values, runs)
        positions = [
            likeliest_position(self.features[seen], self._views, choice.warp(values[seen]))
            for seen in (runs[self._folds[runs] != fold] for fold in range(_FOLDS))
        ]
        by_fold = [RelevanceKernel.at(position, self._views) for position in positions]
        return _Tuned(RelevanceKernel.at(np.mean(positions, axis=0), self._views), by_fold)

    def _choose(
        self, kernels: list[RelevanceKernel], values: Floats, runs: Integers
    ) -> list[_Choice]:
        warps, stretches = candidate_warps(values[runs])
        latents = np.array([warp(values[runs]) for warp in warps])
        return [self._spectrum(k, runs).likeliest(warps, latents, stretches) for k in kernels]

    def _reweighted(
        self, kernel: RelevanceKernel, runs: Integers, places: Integers, noise: float
    ) -> tuple[Floats, float]:
        """Weights for the runs that succeeded, and the variance of what they cannot make up."""
        weights, trained = self._weights[runs], runs[places]
        failed = np.setdiff1d(np.arange(len(self.features)), runs, assume_unique=True)
        if not len(failed):
            return weights, 0.0
        failed = failed[scattered_rows(len(failed), _MOST_TRAINED)]
        unread = 1 - weights.sum() - self._weights[failed].sum()
        lost = self._weights[failed] + unread / len(failed)
        reach = kernel(self.features[trained], self.features[failed]) @ lost
        passed = self._spectrum(kernel, trained).solve(reach, noise)
        weights[places] += passed
        whole = lost @ kernel(self.features[failed], self.features[failed]) @ lost
        return weights + (1 - weights.sum()) / len(weights), whole - reach @ passed

    def _spectrum(self, kernel: RelevanceKernel, runs: Integers) -> _Spectrum:
        return self._cached_spectrum(kernel, runs.tobytes())

    def _decompose(self, kernel: RelevanceKernel, runs: bytes) -> _Spectrum:
        features = self.features[np.frombuffer(runs, np.int64)]
        gram = kernel(features, features)
        values, vectors = np.linalg.eigh(gram)
        return _Spectrum(values.clip(0) + LEAST_NOISE * gram.diagonal().max(), vectors)


def _unlike(values: Floats, most: int) -> list[int]:
    """Outputs with enough runs to tune on, each the least like those before it, by rank."""
    present = ~np.isnan(values)
    ranks = present * values.argsort(axis=0).argsort(axis=0)
    ranks = present * (ranks - ranks.sum(axis=0) / present.sum(axis=0))
    ranks /= np.linalg.norm(ranks, axis=0).clip(1e-12)
    varies = np.nanmax(values, axis=0) > np.nanmin(values, axis=0)
    likeness = np.where(varies & (present.sum(axis=0) >= _LEAST_TO_TUNE), 0.0, 1.0)
    chosen: list[int] = []
    while len(chosen) < most and likeness.min() < _ALIKE:
        chosen.append(int(likeness.argmin()))
        likeness = np.maximum(likeness, np.abs(ranks[:, chosen[-1]] @ ranks))
    return chosen
