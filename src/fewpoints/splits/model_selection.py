"""Balanced splits in the forms of scikit-learn."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import Any, ClassVar, Literal

import numpy as np
from scipy import sparse
from sklearn import model_selection
from sklearn.utils import _safe_indexing, check_random_state, indexable  # all three are public
from sklearn.utils.extmath import randomized_svd

from fewpoints.arrays import Integers
from fewpoints.pools import repeatable
from fewpoints.samples import Sample, as_count, as_generator
from fewpoints.samples.columns import Column, Numbers, array_column
from fewpoints.samples.conversion import plain_array
from fewpoints.samples.kinds import labelled_rows
from fewpoints.samples.rows import Rows
from fewpoints.splits.arguments import as_shares, codes_of, label_columns
from fewpoints.splits.geometry import Geometry
from fewpoints.splits.partitioning import Division
from fewpoints.workers import Workers

_FEW_VALUES = 20  # so few whole numbers are classes, however rare some are
_COMMON = 5  # and more are, if each has so many rows; the tails of a count or a price have fewer
_WIDEST_SPARSE, _COMPONENTS = 256, 32  # a wider sparse matrix is read by its leading components
_ROUNDING = 1e-5  # of the first component; one below it is noise, which scaling would blow up


class BalancedKFold(model_selection.BaseCrossValidator):
    """K-fold cross-validation in which every fold resembles the whole of X and y.

    Any `groups` that `split` is given stay whole. Near rows land in different folds, so a model
    that remembers its rows, such as nearest neighbours, scores better than it will on new ones.

    Parameters
    ----------
    n_splits
        The number of folds, at least 2. Their sizes differ by at most a row, without groups.
    stratify
        Whether y holds classes, of which every fold gets its share to within a row. "auto" says so
        of labels, and of whole numbers that take at most 20 values or each occur 5 times or more.
    random_state
        As in scikit-learn: a seed gives the same folds at each call of `split`, and None or a
        `RandomState` gives new ones. So does a `Generator`.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(100, 3))
    >>> [len(test) for _, test in BalancedKFold(4, random_state=0).split(X, X.sum(axis=1))]
    [25, 25, 25, 25]
    """

    __metadata_request__split: ClassVar[dict[str, bool]] = {"groups": True}

    def __init__(
        self,
        n_splits: int = 5,
        *,
        stratify: bool | Literal["auto"] = "auto",
        random_state: Any = None,
    ) -> None:
        if not (isinstance(stratify, bool | str) and stratify in (True, False, "auto")):
            raise ValueError('stratify says whether y holds classes; give True, False or "auto".')
        self.n_splits = as_count(n_splits, "n_splits", least=2)
        self.stratify = stratify
        self.random_state = random_state

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """The number of folds. The arguments are there for scikit-learn, and are not read."""
        return self.n_splits

    def _iter_test_masks(self, X: Any, y: Any, groups: Any) -> Iterator[Any]:
        if self.stratify is True and y is None:
            raise ValueError("stratify is True, so split needs y, the classes.")
        has_classes = _holds_classes(y) if self.stratify == "auto" else self.stratify
        shares, rng = as_shares(self.n_splits, _length(X)), _generator(self.random_state)
        folds = _parts([X, y], shares, y if has_classes else None, groups, rng)
        return (folds == fold for fold in range(self.n_splits))


def train_test_split(
    *arrays: Any,
    test_size: float | None = None,
    train_size: float | None = None,
    random_state: Any = None,
    shuffle: bool = True,
    stratify: Any = None,
    groups: Any = None,
) -> list[Any]:
    """scikit-learn's `train_test_split`, with both sets resembling the whole of all the arrays.

    Like `BalancedKFold`, it flatters a model that remembers its training rows.

    Parameters
    ----------
    arrays, test_size, train_size, random_state
        As in scikit-learn. The sizes and the types of the results are the same as there.
    shuffle
        False cuts the rows in their order, as scikit-learn does, and balances nothing.
    stratify
        A class for each row. By default the second array, if it holds classes as `BalancedKFold`
        judges them. Both sets get their share of every class, to within a row.
    groups
        A group for each row. Groups stay whole, so the sizes are then approximate.
    """
    if not arrays:
        raise ValueError("Give at least one array to split.")
    if groups is not None and not shuffle:
        raise ValueError("shuffle=False cuts the rows in order, and cannot keep groups whole.")
    arrays, n_rows = indexable(*arrays), _length(arrays[0])
    train, test = model_selection.train_test_split(  # for its sizes and its refusals
        np.arange(n_rows),
        test_size=test_size,
        train_size=train_size,
        shuffle=False if shuffle is True else shuffle,
        stratify=None if shuffle else stratify,
    )
    if shuffle:
        if stratify is None and len(arrays) > 1 and _holds_classes(arrays[1]):
            stratify = arrays[1]
        sizes, rng = (
            [len(train), len(test), n_rows - len(train) - len(test)],
            _generator(random_state),
        )
        shares = [Fraction(size, n_rows) for size in sizes if size]
        parts = _parts(arrays, shares, stratify, groups, rng)
        train, test = (rng.permutation(np.flatnonzero(parts == part)) for part in (0, 1))
    return [_safe_indexing(array, rows) for array in arrays for rows in (train, test)]


@repeatable
def _parts(
    arrays: Sequence[Any],
    shares: Sequence[Fraction],
    stratify: Any,
    groups: Any,
    rng: np.random.Generator,
) -> Integers:
    n_rows = _length(arrays[0])
    classes, members = (
        None if given is None else codes_of(label_columns(given, n_rows, name), name)
        for given, name in [(stratify, "stratify"), (groups, "groups")]
    )
    # The numbers of classes and groups have no order to balance.
    labels = id(None), id(stratify), id(groups)
    balanced = [arrays[0], *(array for array in arrays[1:] if id(array) not in labels)]
    with Workers() as workers:
        geometry = Geometry.of([Sample.of(_as_rows(array)) for array in balanced])
        return Division(geometry, classes, members).run(shares, workers, rng)


def _as_rows(array: Any) -> Any:
    """For scikit-learn the first axis is always the rows, and any array may hold NaN or text."""
    if sparse.issparse(array) and array.shape[-1] > _WIDEST_SPARSE:
        return _leading_components(array)
    if (rows := labelled_rows(array, "X")) is not None:
        return rows
    cells = plain_array(array)
    cells = cells.reshape(len(cells), -1)
    return cells if cells.dtype.kind in "biuf" and np.isfinite(cells).all() else _Cells(cells)


def _leading_components(matrix: Any) -> Any:
    left, lengths, _ = randomized_svd(matrix, min(_COMPONENTS, matrix.shape[0]), random_state=0)
    return left * (lengths > _ROUNDING * lengths[0])


class _Cells(Rows):
    """An array that is read as a table would be."""

    is_table, label = True, "X"

    def __init__(self, cells: Any) -> None:
        self.native, self.names = cells, [str(place) for place in range(cells.shape[1])]

    def __len__(self) -> int:
        return len(self.native)

    def column(self, name: str) -> Column:
        return array_column(self.native[:, int(name)], name)


def _holds_classes(y: Any) -> bool:
    if y is None or sparse.issparse(y):
        return False
    column, *others = label_columns(y, _length(y), "y")
    if others or column.kind == "time":
        return False
    if column.kind == "category":
        return not column.is_identifier
    numbers: Numbers = column.as_numbers("y")
    values, counts = np.unique(numbers.values, return_counts=True)
    is_few = len(values) <= min(_FEW_VALUES, counts.sum() // 2)
    return bool((values == values.round()).all() and (is_few or counts.min() >= _COMMON))


def _length(array: Any) -> int:
    return int(array.shape[0] if hasattr(array, "shape") else len(array))


def _generator(random_state: Any) -> np.random.Generator:
    """None means NumPy's global state, as it does in scikit-learn."""
    if isinstance(random_state, np.random.Generator):
        return random_state
    return as_generator(check_random_state(random_state).randint(2**31 - 1, size=4))
