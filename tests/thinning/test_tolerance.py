import naive
import numpy as np
import pytest

import fewpoints as fp
from fewpoints.thinning.problem import Problem


@pytest.mark.parametrize(("d", "tolerance"), [(2, 0.003), (5, 0.01), (5, 0.1), (20, 0.03)])
def test_the_tolerance_is_met_with_few_rows_to_spare_in_few_runs(monkeypatch, d, tolerance):
    x, kernel = np.random.default_rng(d).normal(size=(1500, d)), fp.Gaussian(d**0.5)
    gram, run, lengths = naive.gaussian(d**0.5)(x, x), Problem.run, []

    def share(core):
        return np.sqrt(naive.subset_error(gram, core.indices) / (1 - gram.mean()))

    def counted(problem, *arguments):
        lengths.append(len(problem.points))
        return run(problem, *arguments)

    monkeypatch.setattr(Problem, "run", counted)
    core = fp.thin(x, tolerance=tolerance, kernel=kernel, rng=0)
    assert lengths.count(len(x)) <= 3
    assert core.report().relative_error == pytest.approx(share(core))
    assert share(core) <= tolerance < share(fp.thin(x, 2 * len(core) // 3, kernel=kernel, rng=0))


@pytest.mark.parametrize(
    "options",
    [
        lambda x: {"kernel": "smooth"},
        lambda x: {"kernel": "smooth", "sample_weight": np.exp(x[:, 0] / 2)},
        lambda x: {"kernel": "smooth", "weights": "simplex"},
        lambda x: {"scores": -x},
    ],
)
def test_the_report_confirms_the_tolerance_on_longer_samples(options):
    x = np.random.default_rng(0).normal(size=(6000, 4))
    core = fp.thin(x, tolerance=0.02, rng=0, **options(x))
    assert 0.007 < core.report().relative_error < 0.0205


def test_extreme_tolerances_keep_one_row_or_all():
    assert len(fp.thin(np.ones((50, 2)), tolerance=0.01)) == 1
    assert len(fp.thin(np.random.default_rng(0).normal(size=(30, 5)), tolerance=1e-9)) == 30


def test_bad_tolerances_are_named():
    x = np.random.default_rng(0).normal(size=(40, 2))
    with pytest.raises(ValueError, match="not both"):
        fp.thin(x, 5, tolerance=0.1)
    with pytest.raises(ValueError, match="between 0 and 1"):
        fp.thin(x, tolerance=3)
    with pytest.raises(ValueError, match="reach only"):
        fp.thin(x, tolerance=1e-6, scores=-x)
