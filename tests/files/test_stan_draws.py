"""Chosen draws as CmdStanPy reads them. With CMDSTAN set to an installation, as Stan does too."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from cmdstanpy import from_output_files

import fewpoints as fp

RNG = np.random.default_rng(0)
DRAWS = {"mu": RNG.normal(size=(2, 50)), "z": RNG.normal(size=(2, 50, 2, 3))}
FLAT = {name: values.reshape(100, *values.shape[2:]) for name, values in DRAWS.items()}
STAN_NAMES = ["mu", "z.1.1", "z.2.1", "z.1.2", "z.2.2", "z.1.3", "z.2.3"]
PROGRAM = """
parameters { real mu; matrix[2, 3] z; simplex[3] p; }
model { mu ~ std_normal(); to_vector(z) ~ std_normal(); }
generated quantities { real echo = mu + 2 * z[2, 1] + 3 * z[1, 3] + 4 * p[2]; }
"""


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def as_frame(names):
    values = np.column_stack([FLAT["mu"], FLAT["z"].transpose(0, 2, 1).reshape(100, 6)])
    return pd.DataFrame(values, columns=names).assign(lp__=-1.0)


@pytest.mark.parametrize(
    "draws",
    [
        DRAWS,
        xr.Dataset({name: (("chain", "draw", "i", "j")[: v.ndim], v) for name, v in DRAWS.items()}),
        as_frame(STAN_NAMES),
        as_frame(["mu", "z[1,1]", "z[2,1]", "z[1,2]", "z[2,2]", "z[1,3]", "z[2,3]"]),
    ],
    ids=["dict", "xarray", "CmdStan's names", "CmdStanPy's names"],
)
def test_cmdstanpy_reads_the_chosen_draws(draws):
    core = fp.thin(draws, 7, rng=0)
    fit = from_output_files(core.to_stan_csv("chosen.csv")[0])
    for name, values in FLAT.items():
        np.testing.assert_array_equal(fit.stan_variable(name), values[core.indices])
    np.testing.assert_array_equal(fit.method_variables()["weight__"][:, 0], core.weights)
    assert list(pd.read_csv("chosen.csv", comment="#"))[-7:] == STAN_NAMES


@pytest.mark.parametrize(
    ("draws", "path", "message"),
    [
        (FLAT["mu"], "chosen.csv", "an array has none"),
        ({"a b": FLAT["mu"]}, "chosen.csv", "named 'a b'"),
        (DRAWS, "chosen.txt", "only from a .csv"),
    ],
)
def test_what_stan_could_not_read_is_refused(draws, path, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        fp.thin(draws, 5).to_stan_csv(path)
    assert not any(tmp_path.iterdir())
