"""`tdbert.read_records`, which has no command line."""

from tdbert.data import loading

from .flags import public

read_records = public(loading.read_records)
read_records.__module__ = __name__  # Where `pickle` looks for it.
