"""Files of draws in, files of chosen rows out."""

from .reading import read_table
from .table import Table
from .writing import check_output, write_rows

__all__ = ["Table", "check_output", "read_table", "write_rows"]
