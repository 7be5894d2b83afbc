"""The stored format: plain state for pickles, and files that run no code when they are opened."""

from fewpoints.stored.archive import Savable, read_archive
from fewpoints.stored.labels import without_unused_labels
from fewpoints.stored.state import Storable, are_alike, restore

__all__ = ["Savable", "Storable", "are_alike", "read_archive", "restore", "without_unused_labels"]
