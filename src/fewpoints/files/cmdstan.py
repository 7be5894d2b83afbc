"""What the comments at the top of a CmdStan CSV file say about its rows."""

import re
from collections.abc import Sequence
from itertools import takewhile

APPROXIMATIONS = ("variational", "pathfinder", "laplace")  # whose draws are independent


def read_settings(lines: Sequence[str]) -> dict[str, str]:
    """Give the run's settings, or none if CmdStan did not write the file."""
    settings: dict[str, str] = {}
    for line in takewhile(lambda line: line.startswith("#") or not line.strip(), lines):
        if setting := re.match(r"#\s*(\w+)\s*=\s*(\w+)", line):
            # Old versions repeat save_warmup under "output"; the sampler's own comes first.
            settings.setdefault(setting[1], setting[2].lower())
    if "stan_version_major" not in settings and not {"method", "model"} <= settings.keys():
        return {}
    if settings.get("method") in ("optimize", "diagnose", "log_prob"):
        raise ValueError(
            f"CmdStan wrote this with method={settings['method']}, so its rows are not draws. "
            "Give the output of sample, variational, pathfinder or laplace."
        )
    return settings


def rows_before_draws(settings: dict[str, str]) -> tuple[int, str]:
    """Count the leading rows that are not draws, and say what they are."""
    if settings.get("method") == "variational":
        return 1, "the first row (the variational mean)"
    saved = settings.get("save_warmup") in ("1", "true")
    if not saved or settings.get("algorithm") == "fixed_param":
        return 0, ""
    iterations = int(settings.get("num_warmup", settings.get("warmup", 1000)))  # RStan: "warmup"
    rows = len(range(0, iterations, int(settings.get("thin", 1))))
    return rows, f"{rows} warm-up rows"


def unconstrained_parameters(names: Sequence[str]) -> list[str]:
    """Name the parameters of a diagnostic file, which their p_ and g_ columns follow; else none."""
    columns = [name for name in names if not name.endswith("__")]
    parameters = columns[: len(columns) // 3]
    expected = [prefix + name for prefix in ("", "p_", "g_") for name in parameters]
    return parameters if columns == expected and "lp__" in names else []
