"""All the rows that the runs stand for, and each output's predictions there."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple, Self

import numpy as np

from fewpoints.arrays import Floats, Integers, Points, float_chunks, scattered_rows, spans
from fewpoints.estimates.emulator import Emulation, Emulator
from fewpoints.estimates.predictors import Predictors
from fewpoints.report.autocorrelation import variance_of_mean
from fewpoints.workers import Workers

_EDGES = 128  # of bands: so many evenly spaced, and so many evenly filled
# A prediction beyond every run's value is drawn back toward them by so many standard errors: for
# an output on a straight scale, and for one whose scale will magnify any excess.
_CAUTIONS = (1.5, 4.0)
# It might instead lie so many outward, though by little more than one if they are large.
_BOLDNESS, _SMALL_STEP = 4.0, 0.5
# Logarithms of how many times larger it may be: than the last run's value, if the last runs were
# predicted to one standard deviation, and than the cautious value.
_TRUSTED, _MOST_MAGNIFIED = 0.15, 3.5
_PLAUSIBLE = 2  # runs' worth of rows beyond the last run; more are the emulator overshooting
_DOUBTS = 128  # are worked out for the farthest of those rows, and as many for the rest
_BATCHES = 512  # into which a chain is cut
_ROWS_PER_TASK, _ROWS_SORTED_AT_ONCE = 2**14, 2**17


@dataclass(frozen=True)
class Bands:
    """Rows grouped by their predictions, in ascending order."""

    centres: Floats
    shares: Floats
    sds: Floats

    @classmethod
    def of(cls, predictions: Floats, shares: Floats, workers: Workers) -> Self:
        some = np.sort(predictions[scattered_rows(len(predictions), _ROWS_SORTED_AT_ONCE)])
        evenly = np.linspace(predictions.min(), predictions.max(), _EDGES)
        edges = np.union1d(evenly, some[:: max(len(some) // _EDGES, 1)])

        def moments(span: slice) -> Floats:
            order = np.argsort(predictions[span])
            ascending, own = predictions[span][order], shares[span][order]
            starts, sums = np.searchsorted(ascending, edges), np.zeros((3, len(edges)))
            counts = np.diff(starts, append=len(ascending))
            offsets = ascending - np.repeat(edges, counts)
            for total, terms in zip(sums, (own, own * offsets, own * offsets**2), strict=True):
                total[counts > 0] = np.add.reduceat(terms, starts[counts > 0])
            return sums

        sums = np.sum(workers.map(moments, spans(len(predictions), _ROWS_SORTED_AT_ONCE)), axis=0)
        edges, (totals, first, second) = edges[sums[0] > 0], sums[:, sums[0] > 0]
        means = first / totals
        return cls(edges + means, totals, np.sqrt((second / totals - means**2).clip(0)))

    def spread(self, predictions: Floats, weights: Floats) -> Floats:
        """Each weight, shared between the two bands beside its prediction."""
        count = len(self.centres)
        places = np.interp(predictions, self.centres, np.arange(count))
        below, upper = places.astype(int), weights * (places % 1)
        totals = np.bincount(np.append(below, below + 1), np.append(weights - upper, upper), count)
        return np.asarray(totals[:count], float)


class Tail(NamedTuple):
    """Rows whose predictions lie beyond every run's value, as they are taken and as they may be."""

    cautious: Bands
    bold: Bands


@dataclass(frozen=True)
class Forecast:
    """One output's warped predictions at the rows that were not run."""

    emulation: Emulation
    known: Floats  # each run's own share of all rows, for which nothing need be predicted
    bands: Bands
    tails: list[Tail]
    squared_shares: float  # the sum over the bands' rows, each of which has noise of its own
    summary_error: float  # as a share of one row's variance
    input_worth: float  # in independent draws
    probed: Points  # the predictions at `Population.probes`

    @property
    def is_complete(self) -> bool:
        """Whether every row was run."""
        return bool(self.bands.shares.sum() < 1e-9) and not self.summary_error


@dataclass(frozen=True)
class Population:
    points: Points
    rows: Integers  # those with weight, one chain after another
    shares: Floats
    features: Predictors
    run_places: Integers  # where in `rows` each run is; -1 if it is not, or was run again
    worth: int  # in independent draws
    is_chain: bool
    summary_error: float  # of a stream's summary, as a share of one row's variance
    n_probes: int

    @cached_property
    def probes(self) -> Integers:
        """Places in `rows` whose predictions are kept, to see how outputs vary together."""
        return scattered_rows(len(self.rows), self.n_probes)

    def forecasts(
        self, emulations: list[Emulation], emulator: Emulator, workers: Workers
    ) -> list[Forecast]:
        """For outputs that share a kernel, whose values are then computed once."""
        used = np.unique(np.concatenate([emulation.trained for emulation in emulations]))
        coefficients = np.zeros((len(emulations), len(used)))
        for own, emulation in zip(coefficients, emulations, strict=True):
            own[np.searchsorted(used, emulation.trained)] = emulation.coefficients
        kernel, centres = emulations[0].kernel, emulator.features[used]
        predictions = np.empty((len(emulations), len(self.rows)))

        def predict(span: slice) -> None:
            sums = partial(kernel.sums, coefficients, centres)
            predictions[:, span] = self._apply(sums, self.rows[span])

        workers.map(predict, spans(len(self.rows), _ROWS_PER_TASK))
        pairs = list(zip(emulations, predictions, strict=True))
        if len(self.rows) > len(pairs) * _ROWS_SORTED_AT_ONCE:  # then rows make the more tasks
            return [self._forecast(emulator, *pair, workers) for pair in pairs]
        alone = workers.alone()
        return workers.map(lambda pair: self._forecast(emulator, *pair, alone), pairs)

    def _apply(self, function: Callable[[Floats], Floats], rows: Integers) -> Floats:
        """A function of the features."""
        return np.hstack([function(self.features(x)) for _, x in float_chunks(self.points, rows)])

    def _forecast(
        self, emulator: Emulator, emulation: Emulation, predictions: Floats, workers: Workers
    ) -> Forecast:
        places, shares = self.run_places[emulation.runs], self.shares.copy()
        known = np.where(places < 0, 0, shares[places])
        shares[places[places >= 0]] *= 1e-12  # not to nothing, in case every row was run
        tails = [
            self._draw_back(emulator, emulation, predictions, shares, sign, workers)
            for sign in (-1, 1)
        ]
        bands = Bands.of(predictions, shares, workers)
        # A heavier row was run several times, and stands for its own mean.
        shares.clip(max=1 / len(known), out=shares)
        return Forecast(
            *(emulation, known, bands, [*filter(None, tails)]),
            squared_shares=float(np.einsum("i,i", shares, shares)),
            summary_error=self.summary_error,
            input_worth=self._worth_for(predictions) if self.is_chain else self.worth,
            probed=predictions[self.probes].astype(np.float32),
        )

    def _draw_back(
        self,
        emulator: Emulator,
        emulation: Emulation,
        predictions: Floats,
        shares: Floats,
        sign: int,
        workers: Workers,
    ) -> Tail | None:
        """Make the predictions beyond all the runs' values cautious, in place, on one side."""
        edge = (sign * emulation.latent).max()
        beyond = np.flatnonzero(predictions > edge if sign > 0 else predictions < -edge)
        if not len(beyond):
            return None
        beyond, ranks = beyond[np.argsort(-sign * predictions[beyond])], np.arange(len(beyond))
        read = np.union1d(ranks[:_DOUBTS], scattered_rows(len(beyond), _DOUBTS))
        measure = partial(emulator.doubt, emulation)
        doubts = self._apply(measure, self.rows[beyond[read]])
        doubt = np.interp(ranks, read, doubts)
        excesses = _excesses(sign * predictions[beyond] - edge, doubt, emulation, sign)
        cautious, bold = sign * (edge + excesses)
        predictions[beyond] = cautious
        most = 1 - (len(emulation.runs) - _PLAUSIBLE) / len(self.run_places)  # with any failed ones
        plausible = shares[beyond] * min(most / shares[beyond].sum(), 1)
        return Tail(*(Bands.of(values, plausible, workers) for values in (cautious, bold)))

    def _worth_for(self, predictions: Floats) -> float:
        """An output may follow a column that mixes more slowly than the rest."""
        deviations = predictions - self.shares @ predictions
        sums = np.add.reduceat(self.shares * deviations, self._batch_starts)
        variance = variance_of_mean(len(sums) * sums[:, None])
        own = float(self.shares @ np.square(deviations)) / variance if variance > 0 else np.inf
        return max(min(own, self.worth), 1)

    @cached_property
    def _batch_starts(self) -> Integers:
        return np.unique(np.searchsorted(np.cumsum(self.shares), np.arange(_BATCHES) / _BATCHES))


def _excesses(predicted: Floats, doubt: Floats, emulation: Emulation, sign: int) -> Floats:
    """How far some rows lie beyond the last run's value: cautiously, and boldly."""
    magnification = emulation.warp.sd  # about 0 on a straight scale, and 1 or more on a log one
    # Leaving out the last runs was a trial of just such predictions.
    last = np.argsort(sign * emulation.latent)[-2:]
    miss = max(np.abs(emulation.latent - emulation.checked)[last].mean(), emulation.miss, 1e-9)
    caution = np.interp(magnification, [0, 1], _CAUTIONS)
    cautious = (predicted - caution * doubt.clip(miss)).clip(0, _TRUSTED / miss / magnification)
    bold = predicted + np.minimum(_BOLDNESS * doubt, _SMALL_STEP + doubt)
    return np.array([cautious, np.minimum(bold, cautious + _MOST_MAGNIFIED / magnification)])
