"""Running a command as a process of its own."""

import gc
import sys
from collections.abc import Sequence

import torch
from safetensors import SafetensorError

import tdbert
from tdbert.files.quoting import printable
from tdbert.files.terminal import console
from tdbert.options import as_flag, spelling_options
from tdbert.research.reproduction import FailedRunsError
from tdbert.runtime.devices import keep_freed_memory

from .parser import parse


def run(command: str, argv: Sequence[str]) -> None:
    """Parse a command's flags and call it. Bad input ends with a short message and a non-zero status."""
    function = getattr(tdbert, command)
    keywords = parse(function, argv)
    if command in ("train", "adapt", "reproduce"):
        keep_freed_memory()  # Here and not in the function, because it changes the whole process.
    try:
        with console(always=True), spelling_options(as_flag):
            function(**keywords)
    except SafetensorError as error:
        sys.exit(f"tdbert {command}: The model's weights cannot be read or written ({error}). Check the file and disk.")
    except (ValueError, OSError, ImportError, FailedRunsError) as error:
        sys.exit(printable(f"tdbert {command}: {error}"))
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        # A process group's thread can abort this process if it outlives Python, and the launcher then kills the others.
        gc.collect()  # A finished trainer still holds the group.
        torch.distributed.destroy_process_group()
