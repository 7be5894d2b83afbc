"""Users' data in, checked once; the same kind out."""

from fewpoints.samples.checks import (
    as_count,
    as_generator,
    as_points,
    as_positive,
    as_probability,
    as_sample_weight,
    as_weights,
    check_choice,
    same_columns,
)
from fewpoints.samples.sample import Sample

__all__ = [
    "Sample",
    "as_count",
    "as_generator",
    "as_points",
    "as_positive",
    "as_probability",
    "as_sample_weight",
    "as_weights",
    "check_choice",
    "same_columns",
]
