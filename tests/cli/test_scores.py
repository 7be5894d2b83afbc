from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fewpoints as fp

# Too wide a sample of N(0, diag(1, 4)), so that scores change the choice.
DRAWS = (np.random.default_rng(0).normal(size=(400, 2)) * [1.5, 3]).round(4)
SCORES = -DRAWS / [1, 4]
LOG_DENSITY = (DRAWS * SCORES).sum(axis=1) / 2


def expected(**options):
    return fp.thin(DRAWS, scores=SCORES, rng=0, **options).indices.tolist()


@pytest.fixture(autouse=True)
def _tables():
    draws = pd.DataFrame(DRAWS, columns=["a", "b"])
    draws.assign(db=SCORES[:, 1], da=SCORES[:, 0], logp=LOG_DENSITY).to_csv("all.csv", index=False)
    draws.to_csv("draws.csv", index=False)
    pd.DataFrame({"b": SCORES[:, 1], "a": SCORES[:, 0]}).to_csv("named.csv", index=False)
    np.save("scores.npy", SCORES)
    np.save("short.npy", SCORES[1:])

    for chain, rows in enumerate(np.split(np.arange(400), 2), start=1):
        rows = np.append(range(5), rows)  # saved warm-up
        (a, b), (da, db) = DRAWS[rows].T, SCORES[rows].T
        files = {
            "chain": {"g_a": a, "sigma": np.exp(b), "y_rep": a + b},
            "diagnostic": {
                "g_a": a,
                "sigma": b,
                "p_g_a": 0,
                "p_sigma": 0,
                "g_g_a": -da,
                "g_sigma": -db,
            },
        }
        for name, columns in files.items():
            text = pd.DataFrame({"lp__": LOG_DENSITY[rows], **columns}).to_csv(index=False)
            settings = (
                "# stan_version_major = 2\n# num_warmup = 10\n# save_warmup = true\n# thin = 2\n"
            )
            Path(f"{name}_{chain}.csv").write_text(settings + text)


@pytest.mark.parametrize(
    "flags",
    [
        "all.csv --scores da,db",
        "all.csv --columns a,b --scores da --scores db",
        "draws.csv --scores-file scores.npy",
        "draws.csv --scores-file named.csv",
    ],
)
def test_scores_reach_their_columns(picks, flags):
    assert picks(*flags.split()) == expected()


def test_stein_thinning(picks):
    assert picks("all.csv", "--scores", "da,db", "--method", "stein") == expected(method="stein")


def test_diagnostics_choose_on_the_unconstrained_scale_and_write_the_constrained(thinned):
    rows = thinned("chain_1.csv", "chain_2.csv", "--diagnostics", "diagnostic_*.csv")
    np.testing.assert_allclose([float(row["sigma"]) for row in rows], np.exp(DRAWS[expected(), 1]))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("all.csv --scores da", "1 scores for 3 columns"),
        ("draws.csv --scores-file short.npy", "399 rows for 400 draws"),
        ("draws.csv --scores-file named.csv -o named.csv", "also an input"),
        ("draws.csv --scores-file draws.csv", "point away"),
        ("chain_1.csv --diagnostics diagnostic_2.csv", "lp__ differs"),
        ("chain_1.csv --diagnostics chain_2.csv", "p_ and g_"),
        ("chain_1.csv chain_2.csv --diagnostics diagnostic_1.csv", "each chain"),
        ("diagnostic_1.csv", "is a diagnostic file"),
    ],
)
def test_scores_that_do_not_belong_are_refused(refusal, flags, message):
    assert message in refusal("thin", *flags.split())


def test_a_diagnostic_file_cut_short_is_refused(refusal):
    path = Path("diagnostic_1.csv")
    path.write_text(path.read_text()[:-5])
    assert "200 and 199 draws" in refusal("thin", "chain_1.csv", "--diagnostics", path)


def test_published_chains(data, picks):
    dipper = data / "mcmc/dipper_mala_with_gradients.csv.gz"
    draws, scores = np.hsplit(np.loadtxt(dipper, delimiter=",", skiprows=1)[:, 2:-1], 2)
    assert (
        picks(dipper, "--scores", "grad*") == fp.thin(draws, scores=scores, rng=0).indices.tolist()
    )
    files = data / "mcmc/gmm_smp.csv", data / "mcmc/gmm_scr.csv"
    draws, scores = (np.loadtxt(path, delimiter=",") for path in files)
    core = fp.thin(draws, scores=scores, rng=0)
    assert picks(files[0], "--scores-file", files[1]) == core.indices.tolist()
