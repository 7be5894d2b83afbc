"""The HDF5 files of emcee's back end."""

from importlib.util import find_spec
from pathlib import Path

import numpy as np

from fewpoints.arrays import Points


def walkers_in(path: Path, group: str | None) -> Points | None:
    """The draws as chain x draw x parameter, or None if emcee did not write this group."""
    if not find_spec("h5py"):
        return None  # The NetCDF reader names the extra that brings it.
    import h5py

    with h5py.File(path, "r") as file:
        run = file.get(group or "mcmc")
        if run is None or not {"nwalkers", "iteration"} <= set(run.attrs):
            return None
        draws = run["chain"][: run.attrs["iteration"]]  # a run that was stopped leaves zeros
    return np.ascontiguousarray(draws.swapaxes(0, 1))
