"""Numbers that simulators write for a run that failed."""

import numpy as np
import pytest

from fewpoints.estimates import Outputs

SMALL, COUNTS = np.linspace(-2, 2, 20), np.arange(20) * 5000.0


@pytest.mark.parametrize(
    ("others", "code"),
    [(SMALL, -999), (SMALL, 9999), (SMALL, 1e30), (COUNTS, -99), (SMALL, -999.9)],
)
def test_a_code_is_not_averaged_in(others, code):
    with pytest.raises(ValueError, match="in 2 of the runs"):
        Outputs.of([*others, code, np.nan, code], None, 23)


@pytest.mark.parametrize(
    ("others", "value"), [(COUNTS - 2000, -999), (COUNTS, 99_999), (40 * SMALL, -99), (SMALL, 99)]
)
def test_such_a_number_may_be_a_value(others, value):
    assert Outputs.of([*others, value], None, 21).values[-1] == value
