"""Changes of scale under which a skewed or heavy-tailed output may be smooth."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fewpoints.arrays import Floats

_STRAIGHT, _LOGARITHMIC = 1e3, 1e-3  # widths, beside the distances from the centre
_GAPS = np.array([4.0, 0.8, 0.12])  # from the extreme value to a logarithm's pole, in spreads
_MOSTLY = 0.85  # of the values must differ, for any warp to be tried
_FARTHEST = 50.0  # the hyperbolic sine of more is no plausible output, and its square may overflow


@dataclass(frozen=True)
class Warp:
    """``asinh((y - centre) / width)``, standardised: a line near the centre, a logarithm beyond."""

    centre: float
    width: float
    mean: float = 0.0
    sd: float = 1.0

    def fitted_to(self, values: Floats) -> Self:
        latent = self(values)
        return type(self)(self.centre, self.width, latent.mean(), latent.std() or 1.0)

    def __call__(self, values: Floats) -> Floats:
        return (np.arcsinh((values - self.centre) / self.width) - self.mean) / self.sd

    def inverse(self, latent: Floats) -> Floats:
        angles = (latent * self.sd + self.mean).clip(-_FARTHEST, _FARTHEST)
        return self.centre + self.width * np.sinh(angles)


def candidate_warps(values: Floats) -> tuple[list[Warp], Floats]:
    """Warps to try, and the logarithm of how far each stretches the values, all told."""
    low, middle, high = np.quantile(values, [0, 0.5, 1])
    warps = [Warp(middle, _STRAIGHT * (high - low or 1))]
    # Stretching a repeated value would raise the likelihood without limit.
    if len(np.unique(values)) > max(_MOSTLY * len(values), 3):
        spread = np.median(np.abs(values - middle))
        poles = [
            *(low - spread * _GAPS),
            *(high + spread * _GAPS),
            *[0.0] * int(low > 0 or high < 0),
        ]
        warps += [Warp(pole, _LOGARITHMIC * np.abs(values - pole).min()) for pole in poles]
        warps += [Warp(middle, spread), Warp(middle, 3 * spread)]
    warps = [warp.fitted_to(values) for warp in warps if warp.width > 0]
    # Others would only pull one mode apart, and magnify every error at the next.
    straight = _abnormality(warps[0](values))
    warps[1:] = [w for w in warps[1:] if not w.centre or _abnormality(w(values)) < straight]
    squeezes = [warp.sd * np.hypot(values - warp.centre, warp.width) for warp in warps]
    return warps, -np.log(squeezes).sum(axis=1)


def _abnormality(standardised: Floats) -> float:
    """Skewness and heavy tails, combined as Jarque and Bera do."""
    squares = np.square(standardised)
    return np.mean(squares * standardised) ** 2 + max(np.mean(squares * squares) - 3, 0) ** 2 / 4
