"""Labelled data from users' files, built-in corpora and Hub datasets, as records."""

from .loading import Data, load_data, read_records
from .options import ReadOptions

__all__ = ["Data", "ReadOptions", "load_data", "read_records"]
