"""Learning a `Space`, by Adam steps on the cross-validated error of small kernel fits."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from fewpoints.arrays import Floats, Integers, Points
from fewpoints.pools import repeatable
from fewpoints.supervised.curves import MOST_KNOTS, PIECES, first_curve
from fewpoints.supervised.features import Features
from fewpoints.supervised.objective import cross_validation
from fewpoints.supervised.space import SoftLaplace, Space
from fewpoints.supervised.training import Training

# Each step fits as many centres as the model will have, within these bounds; its cost is cubic.
_LEAST_CENTRES, _MOST_CENTRES, _BATCH_PER_CENTRE = 64, 256, 8
_NARROWING = 0.15  # more centres suit a narrower kernel, by this power of their number
_LEAST_ROWS = 30  # fewer say nothing of the space
_MOST_ROWS, _MOST_VALUES, _MOST_OUTPUTS = 2**17, 2**24, 16  # to learn from, which bounds memory
_ENOUGH_HELD_OUT, _MOST_HELD_OUT = 1000, 4096  # 1,000 set an interval's coverage to 1%
_STEPS_PER_ROOT_ROW, _LEAST_STEPS, _MOST_STEPS = 0.8, 30, 250
_UNMIXED_STEPS = 0.1  # this share comes first, and shows which features matter most
_MOST_MIXED = 32  # coordinates, those of the leading features; any feature may join them
_NEGLIGIBLE = 1e-3  # share of the space's variance, in the coordinates that are dropped
_FIRST_KERNEL = np.log([0.3, 1])  # the penalty and the softness
_KERNEL_BOUNDS = np.log([[1e-3, 0.03], [1e3, 3]])

# Each kind of parameter has a step length, and a normal prior whose say fades as rows are added.
_RATES = {"scales": 0.15, "bends": 0.1, "mixing": 0.025, "kernel": 0.15}
_PRIOR_SPREADS = {"scales": 2.0, "bends": 0.6, "mixing": 0.1, "kernel": math.inf}
_ROWS_FOR_FULL_SPREADS, _TIGHTENING = 5000, 0.4  # fewer rows tighten the priors, by this power
_MOMENTUM, _MEMORY = 0.8, 0.95

# A curve's log slopes are a sum of slow waves, which many rows inform, and a term for each piece.
_WAVES = np.arange(1, 5)[:, None]
_SHAPES = 0.7 * np.vstack(
    [np.cos(np.pi * _WAVES * np.linspace(0, 1, PIECES)) / np.sqrt(_WAVES), np.eye(PIECES)]
)

Parameters = dict[str, Floats]


def rows_to_hold_out(n: int, rng: np.random.Generator) -> Integers:
    """Rows that the space is learned without, so that errors on them are honest."""
    if n < _LEAST_ROWS:  # then nothing is learned, and all of them are
        return np.arange(n)
    count = min(n // 5, max(n // 10, _ENOUGH_HELD_OUT), _MOST_HELD_OUT)
    return rng.choice(n, count, replace=False)


def learn_from(
    table: Training, held_out: Integers, features: Features, size: int, rng: np.random.Generator
) -> tuple[Space, SoftLaplace]:
    """A space in which the targets are smooth, and a kernel that suits it for `size` centres."""
    table = replace(table, y=table.sketch(_MOST_OUTPUTS), whole=None)
    width = features.expand(table.x[:1]).shape[1]
    most = max(min(_MOST_ROWS, _MOST_VALUES // width), 2 * _BATCH_PER_CENTRE * _MOST_CENTRES)
    rows, n_steps = table, 0
    if len(held_out) < len(table):
        rows = table.sampled(most, rng).without(table.take(held_out))
        n_steps = int(np.clip(_STEPS_PER_ROOT_ROW * len(rows) ** 0.5, _LEAST_STEPS, _MOST_STEPS))
    learner = Learner.of(features.expand(rows.x), rows.y, rows.row_weights)
    n_centres = min(max(size, _LEAST_CENTRES), _MOST_CENTRES)
    parameters = optimise(learner, n_steps, n_centres, rng)
    bandwidth, softness = (n_centres / size) ** _NARROWING, math.exp(parameters["kernel"][1])
    return learner.space(parameters), SoftLaplace(bandwidth, softness)


@repeatable
def optimise(
    learner: "Learner", n_steps: int, n_centres: int, rng: np.random.Generator
) -> Parameters:
    parameters, adam = learner.first_parameters(), _Adam()
    for step in range(n_steps):
        if step == int(_UNMIXED_STEPS * n_steps):
            learner.start_mixing(parameters)
        centres, batch = learner.draw(parameters, n_centres, rng)
        pace = min(1, 2 * (1 - step / n_steps))  # the slow steps at the end average out the noise
        for name, gradient in learner.loss(parameters, centres, batch)[1].items():
            parameters[name] -= pace * _RATES[name] * adam.direction(name, gradient)
        parameters["kernel"] = parameters["kernel"].clip(*_KERNEL_BOUNDS)
    return parameters


@dataclass
class Learner:
    """Rows, by where they lie among the pieces of each feature's curve."""

    knots: Floats
    places: Floats  # of the knots, counted in pieces
    first_rises: Floats  # features x pieces
    pieces: Points
    fractions: Points
    y: Floats
    weights: Floats
    # The features whose coordinates take in the others.
    mixed: Integers = field(default_factory=lambda: np.arange(0))

    @classmethod
    def of(cls, features: Points, y: Floats, weights: Floats) -> "Learner":
        n, d = features.shape
        (knots, places), rises = np.empty((2, d, MOST_KNOTS)), np.zeros((d, PIECES))
        pieces, fractions = np.empty((d, n), np.uint8), np.empty((d, n), np.float32)
        for j, column in enumerate(features.T):
            curve = first_curve(np.sort(column).astype(np.float64))
            padded = np.minimum(np.arange(MOST_KNOTS), len(curve.knots) - 1)
            knots[j], places[j] = curve.knots[padded], curve.places[padded]
            rises[j, : len(curve.rises)] = curve.rises
            own = np.interp(column, curve.knots, curve.places)
            pieces[j] = np.minimum(own, PIECES - 1)
            fractions[j] = own - pieces[j]
        weights = weights / weights.mean()
        self = cls(knots, places, rises, pieces.T.copy(), fractions.T.copy(), y, weights)
        variance = self._variances(self.first_parameters()).sum()
        self.first_rises /= math.sqrt(2 * max(variance, 0.1))  # so that rows are about 1 apart
        return self

    def first_parameters(self) -> Parameters:
        d = len(self.knots)
        zeros = {"scales": np.zeros(d), "bends": np.zeros((d, len(_SHAPES)))}
        return zeros | {"kernel": _FIRST_KERNEL.copy()}

    def start_mixing(self, parameters: Parameters) -> None:
        variances = self._variances(parameters)
        self.mixed = np.argsort(-variances, kind="stable")[:_MOST_MIXED]
        parameters["mixing"] = np.zeros((len(variances), len(self.mixed)))

    def draw(
        self, parameters: Parameters, n_centres: int, rng: np.random.Generator
    ) -> tuple[Integers, Integers]:
        """Fresh centres, and fresh rows to fit and judge them on."""
        n = len(self.y)
        centres = rng.choice(n, min(n_centres, n // 2), replace=False)
        return centres, rng.choice(n, min(_BATCH_PER_CENTRE * n_centres, n), replace=False)

    def loss(
        self, parameters: Parameters, centres: Integers, batch: Integers
    ) -> tuple[float, Parameters]:
        """The log error on a batch plus the priors' share, and its gradient."""
        rows, rises = np.concatenate([centres, batch]), self._rises(parameters)
        curves, pieces, fractions = self._curves(rises, rows)
        mixing = self._mixing(parameters).astype(curves.dtype)
        points = curves.copy()
        points[:, self.mixed] += curves @ mixing
        penalty, softness = np.exp(parameters["kernel"]).tolist()
        fit = cross_validation(
            points, len(centres), self.y[batch], self.weights[batch], penalty, softness
        )

        by_mixed = fit.points[:, self.mixed]
        by_curves = fit.points + by_mixed @ mixing.T
        whole, partly = (
            np.bincount(pieces.ravel(), terms.ravel(), rises.size).reshape(rises.shape)
            for terms in (by_curves, by_curves * fractions)
        )
        # A piece lifts the rows within it partly, and all those beyond it wholly.
        by_log_rises = rises * (whole.sum(axis=1, keepdims=True) - whole.cumsum(axis=1) + partly)
        gradients = {
            "scales": by_log_rises.sum(axis=1),
            "bends": by_log_rises @ _SHAPES.T,
            "mixing": curves.T @ by_mixed,
            "kernel": np.array([fit.log_penalty, fit.log_softness]),
        }
        loss, effective_rows = fit.loss, len(self.y) / np.mean(self.weights**2)
        freedom = min(effective_rows / _ROWS_FOR_FULL_SPREADS, 1) ** _TIGHTENING
        for name, values in parameters.items():
            strength = 1 / (effective_rows * (freedom * _PRIOR_SPREADS[name]) ** 2)
            offsets = values - values.mean() if name == "scales" else values
            loss += strength * np.square(offsets).sum()
            gradients[name] = gradients[name] + 2 * strength * offsets
        return loss, {name: gradients[name] for name in parameters}

    def space(self, parameters: Parameters) -> Space:
        rises, mixing = self._rises(parameters), self._mixing(parameters).copy()
        mixing[self.mixed, np.arange(len(self.mixed))] += 1
        ends = np.pad(rises, ((0, 0), (1, 0))).cumsum(axis=1)
        pairs = zip(self.places, ends - ends[:, PIECES // 2, None], strict=True)
        heights = np.array([np.interp(places, np.arange(PIECES + 1), own) for places, own in pairs])
        variances = self._variances(parameters)
        ascending = np.argsort(variances, kind="stable")
        matter = ascending[variances[ascending].cumsum() >= _NEGLIGIBLE * variances.sum()]
        return Space(self.knots, heights, mixing, np.setdiff1d(matter, self.mixed))

    def _variances(self, parameters: Parameters) -> Floats:
        return self._curves(self._rises(parameters), np.arange(len(self.y)))[0].var(axis=0)

    def _rises(self, parameters: Parameters) -> Floats:
        logs = parameters["scales"][:, None] + parameters["bends"] @ _SHAPES
        return self.first_rises * np.exp(logs)

    def _mixing(self, parameters: Parameters) -> Floats:
        return parameters.get("mixing", np.zeros((len(self.knots), 0)))

    def _curves(self, rises: Floats, rows: Integers) -> tuple[Points, Integers, Points]:
        """The rows' centred heights, and their places among all the pieces and within them."""
        pieces = self.pieces[rows] + np.arange(0, rises.size, rises.shape[1])
        fractions = self.fractions[rows]
        starts, rises = (a.astype(fractions.dtype) for a in (rises.cumsum(axis=1) - rises, rises))
        curves = starts.take(pieces) + fractions * rises.take(pieces)
        return curves - curves.mean(axis=0), pieces, fractions


class _Adam:
    def __init__(self) -> None:
        self._moments: dict[str, tuple[int, Floats | float, Floats | float]] = {}

    def direction(self, name: str, gradient: Floats) -> Floats:
        count, mean, square = self._moments.get(name, (0, 0.0, 0.0))
        # A curve's bends share one step length, so those with nothing to learn hardly wander.
        new = np.mean(gradient**2, axis=1, keepdims=True) if name == "bends" else gradient**2
        count += 1
        mean = _MOMENTUM * mean + (1 - _MOMENTUM) * gradient
        square = _MEMORY * square + (1 - _MEMORY) * new
        self._moments[name] = count, mean, square
        return mean / (1 - _MOMENTUM**count) / (np.sqrt(square / (1 - _MEMORY**count)) + 1e-9)
