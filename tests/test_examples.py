import re
import subprocess
import sys
from pathlib import Path

EXAMPLES = Path(__file__).parents[1] / "examples"


def errors_printed_by(name):
    done = subprocess.run([sys.executable, EXAMPLES / name], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return map(float, re.findall(r"^Error .*: ([\d.]+)$", done.stdout, re.MULTILINE))


def test_thinned_draws_forecast_better_than_every_kth():
    thinned, every_kth = errors_printed_by("simulator.py")
    assert thinned < every_kth / 4


def test_a_thinned_background_explains_better_than_shaps_own():
    thinned, sampled, clustered = errors_printed_by("shap_background.py")
    assert thinned < min(sampled / 3, clustered)
