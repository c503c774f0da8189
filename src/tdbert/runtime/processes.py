"""This process's place among those that `accelerate launch` started."""

import os
from collections.abc import Callable
from datetime import timedelta
from typing import Any, TypeVar

import torch
from accelerate import PartialState
from accelerate.utils import broadcast_object_list

from tdbert.options import OptionError, option

# The processes meet only before and after the work, and a fast one may wait long for a slow one.
_PATIENCE = timedelta(days=7)

T = TypeVar("T")


class Processes:
    """One process or several. The one whose `index` is 0 speaks for all, and writes the output."""

    def __init__(self, device: torch.device) -> None:
        self.index, self.count = 0, 1
        self.device = device
        # Alone, a run leaves accelerate's state unset: it is global, and would bind a later `Trainer`.
        if int(os.environ.get("WORLD_SIZE", 1)) > 1:
            if self.device.index is not None:
                cause = f"{option('device', str(device))} would put every process on one device."
                raise OptionError("device", f"{cause} Leave it out.")
            # Without `cpu`, processes launched on a CPU would each take itself for the only one.
            self._state: Any = PartialState(cpu=device.type == "cpu", timeout=_PATIENCE)
            self.index, self.count = self._state.process_index, self._state.num_processes
            self.device = self._state.device

    def decide(self, decision: Callable[[], T]) -> T:
        """Call a function in the first process, and give its result, or raise its refusal, in all."""
        if self.count == 1:
            return decision()
        outcome: list[Any] = [None, None]
        if self.index == 0:
            try:
                outcome[0] = decision()
            except (ValueError, OSError) as error:
                outcome[1] = str(error)
        result, refusal = broadcast_object_list(outcome)
        if refusal is not None:
            raise ValueError(refusal)
        return result

    def wait(self) -> None:
        """Wait until every process has come this far."""
        if self.count > 1:
            self._state.wait_for_everyone()
