"""What to say when a GPU runs out of memory."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch

from tdbert.options import OptionError


class GpuMemoryError(OptionError, torch.OutOfMemoryError):
    """Commands show it as a short message, and `except torch.OutOfMemoryError` still catches it."""


@contextmanager
def explaining_full_gpu(advise: Callable[[], tuple[str, str]]) -> Iterator[None]:
    """Add advice to an out-of-memory error of CUDA or MPS. `advise` gives the option to change, and the advice."""
    try:
        yield
    except RuntimeError as error:
        # MPS, and CUDA outside torch's allocator, raise a plain RuntimeError.
        if not (isinstance(error, torch.OutOfMemoryError) or "out of memory" in str(error)):
            raise
        name, cure = advise()
        raise GpuMemoryError(name, "The GPU ran out of memory.", cure) from error
