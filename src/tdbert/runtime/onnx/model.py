"""An export's files, run by ONNX Runtime behind the interface that the pipeline expects of a model."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn, Self

import torch
from torch import nn
from transformers.utils import cached_file

from tdbert.extras import require_extra
from tdbert.modeling.configuration_tdbert import TargetDependentConfig
from tdbert.modeling.network import TargetClassifierOutput
from tdbert.options import option
from tdbert.runtime.downloads import download_errors

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

FORMAT_VERSION = 2
# In an export's config.json, which it tells from a checkpoint's.
VERSION_KEY = "onnx_format_version"
MODEL_FILES = {"fp32": "model.onnx", "int8": "model_int8.onnx"}
HEAD_FILE, LINKS_FILE = "head.onnx", "links.onnx"
# So that a batch's activations fit in one core's cache.
_INT8_TOKENS = 192


def is_export(config: object) -> bool:
    """Whether this is the config of an export that can be read."""
    version = getattr(config, VERSION_KEY, None)
    if version is not None and version > FORMAT_VERSION:
        raise ValueError(
            f"This export has format {version}, and the installed tdbert reads formats up to {FORMAT_VERSION}. "
            "Upgrade tdbert."
        )
    return version is not None


def tag_outputs(config: TargetDependentConfig) -> list[str]:
    """Name what a model's graph gives besides its logits. With the last layer, the other graphs need no encoder."""
    names = ["tag_logits", "last_hidden_state"] if config.extract else []
    return [*names, "opinion_tag_logits"] if config.opinions else names


class OnnxModel(nn.Module):
    """Has the `forward`, `classify` and `link` of its checkpoint, on a CPU. `files` has its graph, then its heads'."""

    device = torch.device("cpu")
    dtype = None  # It has no weights in torch.

    def __init__(self, config: TargetDependentConfig, files: list[Path]) -> None:
        super().__init__()
        self.config = config
        self.files = files
        is_int8 = files[0].name == MODEL_FILES["int8"]
        self.batch_tokens = _INT8_TOKENS if is_int8 else None
        self._threads = torch.get_num_threads()  # So that a launcher's share of the cores is kept to.
        self._on_all_cores = [_open(file, self._threads) for file in files]
        # int8 products are so quick that cores which share a batch mostly wait for each other, and for the steps that
        # only one can do. A batch for each core is faster. It takes a second copy of the weights, not one for each.
        self._on_one_core = [_open(file, 1) for file in files] if is_int8 and self._threads > 1 else None
        self._this_thread = threading.local()

    @classmethod
    def load(cls, name: str, config: TargetDependentConfig, precision: str, **hub: Any) -> Self:
        """Open the export in a folder or on the Hub."""
        wanted = [MODEL_FILES[precision]]
        if config.extract:
            wanted.append(HEAD_FILE)
        if config.opinions:
            wanted.append(LINKS_FILE)
        if Path(name).is_dir():
            for file in wanted:
                if not Path(name, hub.get("subfolder", ""), file).is_file():
                    raise OSError(
                        f"{name} has no {file}. Export the model again, or choose another {option('precision')}."
                    )
        with download_errors(name):
            files = [Path(str(cached_file(name, file, **hub))) for file in wanted]
        return cls(config, files)

    def __reduce__(self) -> tuple[object, ...]:
        """Sessions cannot be copied, which `Dataset.map` and worker processes need. They are opened again."""
        return type(self), (self.config, self.files)

    def save_pretrained(self, *args: object, **options: object) -> NoReturn:
        raise ValueError("This model is an ONNX export. To save or push a model, load its checkpoint in fp32.")

    push_to_hub = save_pretrained

    @property
    def _sessions(self) -> list["InferenceSession"]:
        return getattr(self._this_thread, "sessions", self._on_all_cores)

    def run_batches(self, work: Callable[[list], None], batches: list[list]) -> None:
        """Do work that calls this model on each batch, several at once where that is faster."""
        if self._on_one_core is None or len(batches) < 2:
            for batch in batches:
                work(batch)
            return
        choice = (self._this_thread, "sessions", self._on_one_core)
        with ThreadPoolExecutor(self._threads, initializer=setattr, initargs=choice) as pool:
            list(pool.map(work, batches))

    def forward(self, target_mask: torch.Tensor | None = None, **inputs: torch.Tensor) -> TargetClassifierOutput:
        """Give the targets' `logits` or, without a `target_mask`, the `tag_logits` and `last_hidden_state`."""
        names = ["logits"]
        if target_mask is None:
            names = tag_outputs(self.config)
            target_mask = torch.zeros_like(inputs["input_ids"], dtype=torch.bool)[:, None]
        outputs: dict[str, Any] = _run(self._sessions[0], names, target_mask=target_mask, **inputs)
        return TargetClassifierOutput(**outputs)

    def classify(self, hidden_states: torch.Tensor, target_mask: torch.Tensor) -> torch.Tensor:
        """From the encoder's last layer, give each target's logits."""
        inputs = {"last_hidden_state": hidden_states, "target_mask": target_mask}
        return _run(self._sessions[1], ["logits"], **inputs)["logits"]

    def link(self, hidden_states: torch.Tensor, pairs: torch.Tensor) -> torch.Tensor:
        """From the encoder's last layer, give each pair's logits."""
        return _run(self._sessions[2], ["link_logits"], last_hidden_state=hidden_states, pairs=pairs)["link_logits"]


def _open(file: Path, threads: int) -> "InferenceSession":
    require_extra("onnx", "onnxruntime")
    import onnxruntime
    from onnxruntime.capi import onnxruntime_pybind11_state as errors

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    try:
        # On a CPU, that fused kernel takes three times as long as the two that it replaces.
        return onnxruntime.InferenceSession(
            file, options, providers=["CPUExecutionProvider"], disabled_optimizers=["SkipLayerNormFusion"]
        )
    except (errors.InvalidProtobuf, errors.InvalidArgument, errors.NoSuchFile, errors.Fail) as error:
        raise OSError(f"{file} cannot be read ({error}). Export the model again.") from None


def _run(session: "InferenceSession", names: Sequence[str], **inputs: torch.Tensor) -> dict[str, torch.Tensor]:
    feed = {wanted.name: inputs[wanted.name].numpy() for wanted in session.get_inputs()}
    return dict(zip(names, map(torch.from_numpy, session.run(names, feed)), strict=True))
