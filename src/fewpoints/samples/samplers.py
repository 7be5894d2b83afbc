"""Samplers' own objects, known by their class's name so that none of them is imported."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from fewpoints.arrays import Floats, Integers
from fewpoints.samples.conventions import Roles, roles_in
from fewpoints.samples.draws import DictRows
from fewpoints.samples.rows import ArrayRows, Rows


def sampler_rows(data: Any, label: str) -> Rows | None:
    for kind in type(data).__mro__:
        if read := _READERS.get(f"{kind.__module__.partition('.')[0]}.{kind.__name__}"):
            return read(data, label)
    return None


def _dynesty(results: Any, label: str) -> Rows:
    rows = ArrayRows(results.samples, label)
    rows.weights, rows.is_nested = results.importance_weights(), True
    return rows


def _emcee(sampler: Any, label: str) -> Rows:
    """In the order of ``flat=True``, which is every walker's first draw, then their second."""
    backend = getattr(sampler, "backend", sampler)
    if not (backend.initialized and backend.iteration):
        raise ValueError(f"{label} holds no draws; run the sampler, and let it store them.")
    draws, n_walkers = backend.get_chain(flat=True), int(backend.shape[0])
    names = getattr(sampler, "parameter_names", None)
    rows = _flat({name: draws[:, at] for name, at in names.items()} if names else draws, label)
    rows.members = {str(w): np.arange(w, len(draws), n_walkers) for w in range(n_walkers)}
    return rows


def _getdist(samples: Any, label: str) -> Rows:
    names = samples.getParamNames().list()
    rows = _flat(dict(zip(names, samples.samples.T, strict=True)), label)
    rows.roles = Roles(_bookkeeping_of_getdist(names))
    rows.weights, rows.is_nested = _unless_all_one(samples.weights), samples.sampler == "nested"
    if samples.chain_offsets is not None and samples.sampler == "mcmc":
        rows.members = _end_to_end(samples.chain_offsets)
    return rows


def _numpyro(mcmc: Any, label: str) -> Rows:
    if mcmc.last_state is None:
        raise ValueError(f"{label} holds no draws; run the sampler first.")
    rows = _flat(mcmc.get_samples(), label)
    rows.members = _end_to_end(range(0, len(rows) + 1, len(rows) // mcmc.num_chains))
    rows.n_divergent = int(np.sum(mcmc.get_extra_fields().get("diverging", 0)))
    return rows


def _cmdstanpy(fit: Any, label: str) -> Rows:
    """Its frame has Stan's names, which count from 1, with the chains and the divergences."""
    from fewpoints.samples.frames import FrameRows

    return FrameRows(fit.draws_pd(), label)


def _anesthetic(samples: Any, label: str) -> Rows:
    """The weights are a level of the index, and TeX labels a level of the columns."""
    import pandas as pd

    from fewpoints.samples.frames import FrameRows

    class WeightedRows(FrameRows):
        def chosen(self, indices: Integers, weights: Floats) -> Any:
            return samples.iloc[indices].set_weights(weights)

    plain = pd.DataFrame(samples).reset_index(drop=True)
    rows = WeightedRows(plain.set_axis(plain.columns.get_level_values(0), axis=1), label)
    own = {"logL", "logL_birth", "nlive", "logP"}
    rows.roles = Roles(_bookkeeping_of_getdist(rows.names) | own)
    rows.weights, rows.is_nested = _unless_all_one(samples.get_weights()), "nlive" in rows.names
    return rows


def _bookkeeping_of_getdist(names: Sequence[str]) -> frozenset[str]:
    """Objects keep the weights and log densities of such files apart, but not Cobaya's chi2."""
    return roles_in(["weight", "minuslogpost", *names]).bookkeeping - {"weight"}


def _flat(draws: Any, label: str) -> Rows:
    if isinstance(draws, dict):
        return DictRows(draws, label, lead=1)
    return ArrayRows(np.reshape(draws, (len(draws), -1)), label)


def _end_to_end(edges: Sequence[int]) -> dict[str, Integers]:
    return {str(i): np.arange(*ends) for i, ends in enumerate(pairwise(edges))}


def _unless_all_one(weights: Any) -> Floats | None:
    return None if np.all(weights == 1) else np.asarray(weights, np.float64)


_READERS: dict[str, Callable[[Any, str], Rows]] = {
    "anesthetic.WeightedDataFrame": _anesthetic,
    "cmdstanpy.CmdStanMCMC": _cmdstanpy,
    "dynesty.Results": _dynesty,
    "emcee.Backend": _emcee,
    "emcee.EnsembleSampler": _emcee,
    "getdist.MCSamples": _getdist,
    "numpyro.MCMC": _numpyro,
}
