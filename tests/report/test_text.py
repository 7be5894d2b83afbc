import numpy as np
import pandas as pd

import fewpoints as fp


def test_names_are_printed_as_they_are_and_line_up():
    names = ["[bold]a[/x] :smile:", "価格"]
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 2)), columns=names)
    lines = str(fp.thin(frame, 20, rng=0).report()).splitlines()
    marked_up, wide = (next(line for line in lines if f"  {n}  " in line) for n in names)
    assert marked_up.index("before") == wide.index("before") + 2  # 価 and 格 are two cells wide.
