"""The flag that names a corpus. It is apart from `flags.py`, because listing the corpora imports `datasets`."""

from tdbert.dataset_scripts.corpora import CORPORA

from .flags import Flag

DATASET = Flag(more_help=f"The corpora are {', '.join(CORPORA)}.")
