"""What a back end supplies. Algorithms see row numbers and weights, never features or devices."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

from fewpoints.arrays import Floats, Integers, Points
from fewpoints.formula import Formula
from fewpoints.workers import Workers

MOST_SORTED_FEATURES = 12


class Compilable(Protocol):
    """The side of a kernel that a back end sees."""

    def gram(self, x: Floats, y: Floats) -> Floats: ...

    def formula_for(self, points: Points) -> Formula | None: ...


@dataclass(frozen=True)
class Walk:
    """One stretch of the self-balancing walk, in each of a batch of blocks."""

    pairs: Integers  # blocks x pairs x 2
    steps: Floats  # the weight that moves within each pair
    uniforms: Floats  # on [-1, 1], one for each pair
    confidence: float  # 2 ln(2 / delta_i)
    lean: Floats  # each pair's alpha from earlier stretches; overwritten
    variance: Floats  # each block's sigma squared; updated
    sweeps: int = 0  # the most passes of descent to make after the walk


class KernelMatrix(Protocol):
    """A Gram matrix that need not be stored. Row numbers count from its own first row.

    Where an argument has a leading axis of blocks, each block is an independent problem.
    """

    workers: Workers

    def __len__(self) -> int: ...

    def block(self, rows: Integers, columns: Integers) -> Floats:
        """The entries in these rows and columns."""

    def diagonal(self, rows: Integers) -> Floats:
        """k(x, x), in the shape of `rows`."""

    def sums(self, targets: Integers, sources: Integers, weights: Floats | float) -> Floats:
        """``sum_j weights[b, j] k(targets[b, i], sources[b, j])`` for every block b and every i."""

    def walk(self, walk: Walk) -> Floats:
        """Each pair's step with its sign: positive when weight moves to its second row."""

    def swap(self, pools: Integers, slots: Integers, cost: Floats, room: Integers) -> int:
        """Give each slot in turn the cheapest row of its pool, and count the changes.

        `slots` holds places in the pool. A row z would cost ``cost[z] - k(z, incumbent)``, and may
        enter while ``room[z] > 0``. All three are updated.
        """

    def expect_swaps(self, start: Integers, passes: int) -> None:
        """A hint that these rows are about to be swapped, among all rows, so many times over."""

    def neighbourly_order(self) -> Integers:
        """All rows, in an order that keeps near ones together.

        It lies where the back end works. `walk` and `sums` take such arrays as well as host ones.
        """


class Residuals(NamedTuple):
    """Weighted sums of the errors e = K c + intercept - y, with a column for each output."""

    sums: Floats  # of e times each basis function, and last of e alone
    squares: Floats  # of e squared


class KernelBasis(Protocol):
    """The functions k(., centre) for a few centres, ready to meet any number of rows."""

    def gram(self, points: Points, workers: Workers) -> Floats:
        """K: each function at each row."""

    def evaluate(self, points: Points, coefficients: Floats, workers: Workers) -> Floats:
        """K c, without holding K."""

    def normal_equations(
        self, points: Points, targets: Floats, weights: Floats, workers: Workers
    ) -> Floats:
        """A'WA for the columns A = [K, 1, y], without holding K."""

    def residuals(
        self,
        points: Points,
        coefficients: Floats,
        targets: Floats | None,
        weights: Floats | None,
        workers: Workers,
    ) -> Residuals:
        """One pass over the rows. The last coefficient is the intercept, and no targets mean 0."""
