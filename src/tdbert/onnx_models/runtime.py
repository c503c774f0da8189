"""An export, run by ONNX Runtime behind the interface that the pipeline expects of a model."""

from pathlib import Path
from typing import Any, NoReturn, Self

import torch
from torch import nn
from transformers.utils import cached_file

from tdbert.modeling.configuration_tdbert import TargetDependentConfig
from tdbert.modeling.modeling_tdbert import TargetClassifierOutput
from tdbert.modeling.pipeline_tdbert import TargetSentimentPipeline

from .layout import HEAD_FILE, MODEL_FILES, require_extra


class OnnxModel(nn.Module):
    """Has the `forward` and `classify` of the model that it was exported from, on a CPU.

    Args:
        config: The model's config.
        files: The model's graph and, if it extracts, its head's.
    """

    device = torch.device("cpu")
    dtype = None  # It has no weights in torch.

    def __init__(self, config: TargetDependentConfig, files: list[Path]) -> None:
        super().__init__()
        self.config = config
        self.files = files
        self._sessions = [_open(file) for file in files]

    @classmethod
    def load(cls, name: str, config: TargetDependentConfig, precision: str, **hub: Any) -> Self:
        """Open the export in a folder or on the Hub."""
        wanted = [MODEL_FILES[precision], *[HEAD_FILE] * config.extract]
        if Path(name).is_dir():
            for file in wanted:
                if not Path(name, hub.get("subfolder", ""), file).is_file():
                    raise OSError(f"{name} has no {file}. Export the model again, or choose another --precision.")
        return cls(config, [Path(str(cached_file(name, file, **hub))) for file in wanted])

    def __reduce__(self) -> tuple[Any, ...]:
        """Sessions cannot be copied, which `Dataset.map` and worker processes need. They are opened again."""
        return type(self), (self.config, self.files)

    def forward(self, target_mask: torch.Tensor | None = None, **inputs: torch.Tensor) -> TargetClassifierOutput:
        """Give the targets' `logits` or, without a `target_mask`, the `tag_logits` and `last_hidden_state`."""
        names = ["logits"]
        if target_mask is None:
            names = ["tag_logits", "last_hidden_state"]
            target_mask = torch.zeros_like(inputs["input_ids"], dtype=torch.bool)[:, None]
        outputs: dict[str, Any] = _run(self._sessions[0], names, target_mask=target_mask, **inputs)
        return TargetClassifierOutput(**outputs)

    def classify(self, hidden_states: torch.Tensor, target_mask: torch.Tensor) -> torch.Tensor:
        """From the encoder's last layer, give each target's logits."""
        return _run(self._sessions[1], ["logits"], last_hidden_state=hidden_states, target_mask=target_mask)["logits"]


class OnnxPipeline(TargetSentimentPipeline):
    """The pipeline over an `OnnxModel`, which has no weights to save."""

    def save_pretrained(self, *_: Any, **__: Any) -> NoReturn:
        raise ValueError("This pipeline runs an ONNX export. To save or push a model, load its checkpoint in fp32.")

    push_to_hub = save_pretrained


def _open(file: Path) -> Any:
    require_extra("onnxruntime")
    import onnxruntime
    from onnxruntime.capi import onnxruntime_pybind11_state as errors

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()  # So that a launcher's share of the cores is kept to.
    try:
        # On a CPU, that fused kernel takes three times as long as the two that it replaces.
        return onnxruntime.InferenceSession(
            file, options, providers=["CPUExecutionProvider"], disabled_optimizers=["SkipLayerNormFusion"]
        )
    except (errors.InvalidProtobuf, errors.InvalidArgument, errors.NoSuchFile, errors.Fail) as error:
        raise OSError(f"{file} cannot be read ({error}). Export the model again.") from None


def _run(session: Any, names: list[str], **inputs: torch.Tensor) -> dict[str, torch.Tensor]:
    feed = {wanted.name: inputs[wanted.name].numpy() for wanted in session.get_inputs()}
    return dict(zip(names, map(torch.from_numpy, session.run(names, feed)), strict=True))
