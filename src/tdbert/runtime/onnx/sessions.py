"""Running a graph in ONNX Runtime."""

import math
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING

import torch

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

# So that the activations of one run fit in a core's cache.
_TOKENS_AT_ONCE = 256


class Graph:
    """An ONNX file. It runs on as many cores as torch may use in the calling thread."""

    def __init__(self, file: Path) -> None:
        self.file = file
        self._sessions: dict[int, InferenceSession] = {}
        self._opening = Lock()

    def __reduce__(self) -> tuple[object, ...]:
        """Sessions cannot be copied, which `Dataset.map` and worker processes need. They are opened again."""
        return type(self), (self.file,)

    def open(self) -> "InferenceSession":
        """Return the session for this thread. Threads with the same number of cores share one, and so its weights."""
        from onnxruntime.capi import onnxruntime_pybind11_state as errors

        threads = torch.get_num_threads()
        with self._opening:
            if threads not in self._sessions:
                try:
                    self._sessions[threads] = open_session(self.file, threads)
                except (errors.InvalidProtobuf, errors.InvalidArgument, errors.NoSuchFile, errors.Fail) as error:
                    raise OSError(f"{self.file} cannot be read ({error}). Export the model again.") from None
        return self._sessions[threads]

    def run(self, names: Sequence[str], **inputs: torch.Tensor) -> dict[str, torch.Tensor]:
        """Return the outputs of these names. Inputs that the graph does not take are ignored."""
        session = self.open()
        feed = {wanted.name: inputs[wanted.name].numpy(force=True) for wanted in session.get_inputs()}
        return dict(zip(names, map(torch.from_numpy, session.run(names, feed)), strict=True))


def open_session(graph: Path | bytes, threads: int) -> "InferenceSession":
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.force_spinning_stop", "1")  # Between runs, torch needs the cores.
    # On a CPU, the fused SkipLayerNorm kernel takes three times as long as the two that it replaces.
    return onnxruntime.InferenceSession(
        graph, options, providers=["CPUExecutionProvider"], disabled_optimizers=["SkipLayerNormFusion"]
    )


def rows_of_equal_length(attention_mask: torch.Tensor) -> list[tuple[list[int], int]]:
    """Split a batch that is padded on the right into groups that need no padding. Give each one's rows and length.

    Padding changes the order of attention's sums, and so their last bits. In int8 that can flip a rounding, and the
    error grows with each layer. A text's scores would then vary with its batch as much as int8's differ from float32's.
    """
    by_length = defaultdict(list)
    for row, length in enumerate(attention_mask.sum(1).tolist()):
        by_length[length].append(row)
    groups = []
    for length, rows in by_length.items():
        parts = min(len(rows), math.ceil(len(rows) * length / _TOKENS_AT_ONCE))
        groups += [(rows[part::parts], length) for part in range(parts)]
    return groups
