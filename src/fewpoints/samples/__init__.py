"""Users' data in, checked once; the same kind out."""

from fewpoints.samples.checks import (
    as_count,
    as_generator,
    as_points,
    as_positive,
    as_probability,
    as_sample_weight,
    as_size,
    as_weights,
    check_choice,
    same_columns,
)
from fewpoints.samples.encoding import Encoder
from fewpoints.samples.kinds import as_rows, concatenate, take
from fewpoints.samples.rows import Named
from fewpoints.samples.sample import Sample
from fewpoints.samples.selection import Names, Selection

__all__ = [
    "Encoder",
    "Named",
    "Names",
    "Sample",
    "Selection",
    "as_count",
    "as_generator",
    "as_points",
    "as_positive",
    "as_probability",
    "as_rows",
    "as_sample_weight",
    "as_size",
    "as_weights",
    "check_choice",
    "concatenate",
    "same_columns",
    "take",
]
