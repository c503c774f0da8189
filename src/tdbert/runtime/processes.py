"""This process's place among those that `accelerate launch` started."""

import os
from collections.abc import Callable
from datetime import timedelta
from typing import TypeVar

import torch
from accelerate import PartialState
from accelerate.utils import broadcast_object_list, wait_for_everyone

from tdbert.options import OptionError, option

# The processes meet only before and after the work, and a fast one may wait long for a slow one.
_TIMEOUT = timedelta(days=7)

T = TypeVar("T")


class Processes:
    """One process or several. The one whose `index` is 0 logs, and writes the output."""

    def __init__(self, device: torch.device) -> None:
        self.index, self.count, self.device = 0, 1, device
        # A single process leaves accelerate's state unset: it is global, and would fix a later `Trainer`'s device.
        if int(os.environ.get("WORLD_SIZE", 1)) > 1:
            if self.device.index is not None:
                cause = f"{option('device', str(device))} would put every process on one device."
                raise OptionError("device", f"{cause} Leave it out.")
            # Without `cpu`, processes launched on a CPU would each take itself for the only one.
            state = PartialState(cpu=device.type == "cpu", timeout=_TIMEOUT)
            self.index, self.count, self.device = state.process_index, state.num_processes, state.device

    def on_first_process(self, function: Callable[[], T]) -> T:
        """Once all processes are here, call a function in the first. All get its result, or raise its error."""
        if self.count == 1:
            return function()
        wait_for_everyone()
        result = message = None
        if self.index == 0:
            try:
                result = function()
            except (ValueError, OSError) as error:
                message = str(error)
        shared, message = broadcast_object_list([result, message])
        if message is not None:
            raise ValueError(message)
        return shared
