"""The command on files, beside the plain array call: ``python benchmarks/files.py [TABLE ...]``.

Prints Markdown tables. The command runs in this process, so imports and compilation are not timed.
"""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow.csv
import pyarrow.parquet
from harness import Table, main, race, timed

import fewpoints as fp
from fewpoints.cli import run

SIZE = 256
SAMPLER_COLUMNS = ["lp__", "accept_stat__", "stepsize__", "treedepth__", "divergent__", "energy__"]


def draws(n_rows, n_columns):
    """Normal draws with CmdStan's 8 digits."""
    values = np.random.default_rng(0).normal(size=(n_rows, n_columns)).round(7)
    return values, pl.DataFrame(values, schema=[f"theta.{i + 1}" for i in range(n_columns)])


def write_stan(frame, path):
    frame = frame.select(*(pl.lit(0.8125).alias(name) for name in SAMPLER_COLUMNS), pl.all())
    with path.open("wb") as file:
        file.write(f"# stan_version_major = 2\n{','.join(frame.columns)}\n".encode())
        file.write(b"# Adaptation terminated\n")
        file.write(frame.write_csv(include_header=False).encode())
        file.write(b"#  Elapsed Time: 1 seconds\n")


def arrow_stan(path):
    options = pyarrow.csv.ParseOptions(invalid_row_handler=lambda row: "skip")
    return pyarrow.csv.read_csv(path, pyarrow.csv.ReadOptions(skip_rows=1), options)


FORMATS = {
    "Parquet": (pl.DataFrame.write_parquet, pl.read_parquet, pyarrow.parquet.read_table),
    "Stan CSV": (write_stan, partial(pl.read_csv, comment_prefix="#"), arrow_stan),
    "Plain CSV": (pl.DataFrame.write_csv, pl.read_csv, pyarrow.csv.read_csv),
}


def command(path, seed):
    output = path.with_name("out.csv")
    if run(["thin", str(path), "-q", "-n", str(SIZE), "--seed", str(seed), "-o", str(output)]):
        sys.exit(f"The command failed on {path}.")


def routes():
    """Read, thin to 256 rows and write. Ratio: over the array call plus the faster reader."""
    table = Table("Rows x 40", "File", "Command", "Array call", "Polars", "PyArrow", "Ratio")
    for n_rows, seeds in (100_000, 5), (1_000_000, 3):
        values, frame = draws(n_rows, 40)
        for name, (write, *readers) in FORMATS.items():
            with tempfile.TemporaryDirectory() as folder:
                write(frame, path := Path(folder, "draws"))
                contenders = [
                    partial(command, path),
                    lambda seed, values=values: len(fp.thin(values, SIZE, rng=seed)),
                    *(lambda _, read=read, path=path: len(read(path)) for read in readers),
                ]
                results = race(contenders, bool, seeds, peers=0)
            ours, array, *reads = times = [result.seconds for result in results]
            cells = (f"{seconds:.2f} s" for seconds in times)
            table.add(f"{n_rows:,}", name, *cells, f"{ours / (array + min(reads)):.2f}")
    return [table]


def streamed():
    """Whole processes that thin 10 columns to 1,000 rows with --stream."""
    table = Table("File", "Rows", "Time", "Process peak")
    values, frame = draws(1_000_000, 10)
    script = """import sys, fewpoints.cli
sys.exit(fewpoints.cli.main() or print(open("/proc/self/status").read().split("VmHWM:")[1]))"""
    with tempfile.TemporaryDirectory() as folder:
        for copies in 1, 4:
            repeated = pl.concat([frame] * copies)
            repeated.write_csv(Path(folder, "draws.csv"))
            repeated.write_parquet(Path(folder, "draws.parquet"))
            np.save(Path(folder, "draws.npy"), np.tile(values, (copies, 1)))
            for name in "draws.csv", "draws.parquet", "draws.npy":
                arguments = "thin", name, "--stream", "-qn", "1000", "-o", "out.csv"
                process = [sys.executable, "-c", script, *arguments]
                status, seconds = timed(subprocess.check_output, process, cwd=folder)
                peak = int(status.split()[0]) / 1e3
                table.add(name, f"{len(repeated):,}", f"{seconds:.1f} s", f"{peak:.0f} MB")
    return [table]


if __name__ == "__main__":
    main(routes, streamed)
