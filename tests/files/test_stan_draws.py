"""Chosen draws as CmdStanPy reads them. With CMDSTAN set to an installation, as Stan does too."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from cmdstanpy import CmdStanModel, from_output_files

import fewpoints as fp
from fewpoints.cli import run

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


def write_chains():
    """Each has two rows of warm-up."""
    top = "# stan_version_major = 2\n# method = sample\n# num_warmup = 2\n# save_warmup = true\n"
    for chain, rows in enumerate(np.split(np.arange(100), 2), 1):
        draws = as_frame(STAN_NAMES).iloc[[0, 0, *rows]][["lp__", *STAN_NAMES]]
        Path(f"chain_{chain}.csv").write_text(top + draws.to_csv(index=False, lineterminator="\n"))
    return ["chain_1.csv", "chain_2.csv"]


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


def test_cmdstanpy_reads_the_commands_draws():
    assert run(["thin", *write_chains(), "-n", "7", "-qo", "chosen.stan.csv"]) == 0
    fit = from_output_files("chosen.stan.csv")
    added = {name: values[:, 0].astype(int) for name, values in fit.method_variables().items()}
    places = added["source_file__"] - 1, added["source_row__"] - 3
    assert fit.num_draws_sampling == 7
    for name, values in DRAWS.items():
        np.testing.assert_array_equal(fit.stan_variable(name), values[places])


def test_unequal_weights_are_told_of_and_count_when_thinning_again(capsys):
    assert run(["thin", *write_chains(), "--weights", "simplex", "-o", "once.stan.csv"]) == 0
    assert "Stan ignore" in capsys.readouterr().err
    assert run(["thin", "once.stan.csv", "-n", "4", "-o", "twice.stan.csv"]) == 0
    assert "'weight__'" in capsys.readouterr().err
    assert pd.read_csv("twice.stan.csv", comment="#")["weight__"].tolist() == [0.25] * 4
    core = fp.thin(DRAWS, 7, weights="simplex", rng=0)
    with pytest.warns(UserWarning, match="Stan ignore"):
        core.to_stan_csv("chosen.csv")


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


def test_the_command_writes_stan_files_only_from_stan_files(capsys):
    as_frame(STAN_NAMES).to_csv("table.csv", index=False)
    assert run(["thin", "table.csv", "-o", "chosen.stan.csv"]) > 0
    assert "CmdStan" in capsys.readouterr().err


@pytest.mark.skipif("CMDSTAN" not in os.environ, reason="needs CmdStan, named by CMDSTAN")
def test_stan_generates_quantities_from_the_chosen_draws(tmp_path):
    (tmp_path / "model.stan").write_text(PROGRAM)
    model = CmdStanModel(stan_file="model.stan", cpp_options={"O": 0})
    fit = model.sample(chains=2, iter_sampling=200, save_warmup=True, sig_figs=12, seed=1)
    for draws in fit, fit.stan_variables(), fit.draws_pd(), fit.draws_xr():
        core = fp.thin(draws, 20, columns=["mu", "z"], rng=0)
        generated = model.generate_quantities({}, core.to_stan_csv("chosen.csv"))
        expected = fit.stan_variable("echo")[core.indices]
        np.testing.assert_allclose(generated.stan_variable("echo"), expected, atol=1e-4)
    assert run(["thin", *fit.csv_files, "-n", "20", "-qo", "chosen.stan.csv"]) == 0
    generated = model.generate_quantities({}, ["chosen.stan.csv"])
    expected = generated.previous_fit.stan_variable("echo")
    np.testing.assert_allclose(generated.stan_variable("echo"), expected, atol=1e-4)
