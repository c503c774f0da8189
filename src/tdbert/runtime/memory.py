"""What to say when a GPU runs out of memory."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch

from tdbert.options import OptionError


class GpuMemoryError(OptionError, torch.OutOfMemoryError):
    """Commands show it as a short message, and code that catches torch's own error still does."""


@contextmanager
def explaining_full_gpu(advise: Callable[[], tuple[str, str]]) -> Iterator[None]:
    """Add the cure to running out of memory on CUDA or MPS. `advise` gives the option to change, and the advice."""
    try:
        yield
    except RuntimeError as error:
        # MPS, and CUDA outside torch's allocator, have no class for it.
        if not (isinstance(error, torch.OutOfMemoryError) or "out of memory" in str(error)):
            raise
        name, cure = advise()
        raise GpuMemoryError(name, "The GPU ran out of memory.", cure) from error
