"""Timing contenders in turn, and printing the results as Markdown."""

import inspect
import io
import sys
import time
from contextlib import redirect_stdout
from dataclasses import dataclass

import numpy as np

import fewpoints as fp


def timed(function, *arguments, **options):
    start = time.perf_counter()
    return function(*arguments, **options), time.perf_counter() - start


def in_a_stream(x, size, rows_at_once, effort=1, sample_weight=None, **options):
    stream = fp.Stream(size, rng=0, effort=effort)
    for start in range(0, len(x), rows_at_once):
        span = slice(start, start + rows_at_once)
        stream.update(x[span], sample_weight=None if sample_weight is None else sample_weight[span])
    return stream.coreset(**options)


def in_the_command(*arguments):
    """In this process, so without its start-up."""
    from fewpoints.cli import run

    with redirect_stdout(io.TextIOWrapper(io.BytesIO())):
        if run(list(map(str, arguments))):
            sys.exit(f"The command failed on {arguments}.")


@dataclass
class Result:
    error: float
    seconds: float

    def against(self, peer):
        return (
            f"{self.error / peer.error:.2f}",
            f"{peer.seconds / self.seconds:,.{1 if peer.seconds < 20 * self.seconds else 0}f}",
        )

    def __str__(self):
        return f"{self.error:.2e}, {self.seconds:.3g} s"


def race(contenders, score, seeds, peers=1):
    """Mean error and time of each function of a seed. They take turns, so drift hits all alike.

    The last `peers` of them have nothing to compile.
    """
    for run in contenders[: len(contenders) - peers]:
        run(seeds)  # compiles
    runs = [[timed(run, seed) for run in contenders] for seed in range(seeds)]
    return [
        Result(np.mean([score(out) for out, _ in own]), np.mean([seconds for _, seconds in own]))
        for own in zip(*runs, strict=True)
    ]


class Table:
    def __init__(self, *header):
        self.rows = [header, ["---"] * len(header)]

    def add(self, *cells):
        self.rows.append(cells)
        print(*cells, sep=" | ", file=sys.stderr, flush=True)  # a long table shows its progress

    def __str__(self):
        return "\n".join(f"| {' | '.join(map(str, row))} |" for row in self.rows)


def main(*benchmarks):
    """Run the benchmarks named on the command line, or all of them."""
    by_name = {benchmark.__name__: benchmark for benchmark in benchmarks}
    if unknown := set(sys.argv[1:]) - set(by_name):
        sys.exit(f"No benchmark {', '.join(unknown)}; choose from {', '.join(by_name)}.")
    for name in sys.argv[1:] or by_name:
        show(by_name[name])


def show(benchmark, *arguments):
    print(f"## {benchmark.__name__}\n\n{inspect.getdoc(benchmark)}\n", flush=True)
    for table in benchmark(*arguments):
        print(table, end="\n\n", flush=True)
