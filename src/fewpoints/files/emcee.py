"""The HDF5 files of emcee's back end."""

from importlib.util import find_spec
from pathlib import Path

import numpy as np


def save_walkers(path: Path, group: str | None, copy: Path) -> bool:
    """Copy the draws to a .npy file as chain x draw x parameter, if emcee wrote them."""
    if not find_spec("h5py"):
        raise ImportError("Reading HDF5 or NetCDF needs an extra: pip install 'fewpoints[netcdf]'")
    import h5py

    with h5py.File(path, "r") as file:
        run = file.get(group or "mcmc")
        if run is None or not {"nwalkers", "iteration"} <= set(run.attrs):
            return False
        draws = run["chain"][: run.attrs["iteration"]]  # a run that was stopped leaves zeros
    np.save(copy, np.ascontiguousarray(draws.swapaxes(0, 1)))
    return True
