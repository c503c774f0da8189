"""Models that ONNX Runtime runs, behind the interface that the pipeline expects of a model."""

import copy
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn, Self

import torch
from torch import nn
from transformers.utils import cached_file

from tdbert.modeling.configuration_tdbert import TargetDependentConfig
from tdbert.modeling.network import TargetClassifierOutput, TargetDependentNetwork
from tdbert.options import option
from tdbert.runtime.downloads import download_errors
from tdbert.runtime.threads import run_int8_batches

from .encoder import Int8Encoder
from .sessions import Graph, rows_of_equal_length

FORMAT_VERSION = 2
# The key in config.json that marks an export. A checkpoint's config lacks it.
VERSION_KEY = "onnx_format_version"
MODEL_FILES = {"fp32": "model.onnx", "int8": "model_int8.onnx"}
HEAD_FILE, LINKS_FILE = "head.onnx", "links.onnx"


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
    """Has the `forward`, `classify` and `link` of its checkpoint, on a CPU. It only predicts."""

    device = torch.device("cpu")
    dtype = None  # No torch dtype applies. See `precision`.

    def __init__(self, config: TargetDependentConfig, precision: str, graphs: list[Graph]) -> None:
        super().__init__()
        self.config, self.precision, self.graphs = config, precision, graphs

    def save_pretrained(self, *args: object, **options: object) -> NoReturn:
        raise ValueError("This model runs in ONNX Runtime. To save or push a model, load its checkpoint in fp32.")

    push_to_hub = save_pretrained

    def run_batches(self, work: Callable[[list], None], batches: list[list]) -> None:
        """Do work that calls this model on each batch, several at once where that is faster."""
        if self.precision == "int8":
            run_int8_batches(work, batches)
        else:
            for batch in batches:
                work(batch)


class Int8Model(OnnxModel):
    """A checkpoint whose encoder is an `Int8Encoder`. Its heads are in float32, in torch."""

    def __init__(self, model: TargetDependentNetwork, folder: Path) -> None:
        encoder = Int8Encoder(model.encoder, folder)
        network = copy.deepcopy(model, {id(model.encoder): encoder}).eval()
        super().__init__(network.config, "int8", [encoder.layers])
        self.network = network

    def forward(self, **inputs: torch.Tensor) -> TargetClassifierOutput:
        return self.network(**inputs)

    def classify(self, hidden_states: torch.Tensor, target_mask: torch.Tensor) -> torch.Tensor:
        return self.network.classify(hidden_states, target_mask)

    def link(self, hidden_states: torch.Tensor, pairs: torch.Tensor) -> torch.Tensor:
        return self.network.link(hidden_states, pairs)


class ExportedModel(OnnxModel):
    """An export. `graphs` has the whole model's, and then its heads'."""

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
            graphs = [Graph(Path(str(cached_file(name, file, **hub)))) for file in wanted]
        for graph in graphs:
            graph.open()  # So that a damaged one is refused now.
        return cls(config, precision, graphs)

    def forward(self, target_mask: torch.Tensor | None = None, **inputs: torch.Tensor) -> TargetClassifierOutput:
        """Return the targets' `logits` or, without a `target_mask`, the `tag_logits` and `last_hidden_state`."""
        names = ["logits"]
        if target_mask is None:
            names = tag_outputs(self.config)
            target_mask = torch.zeros_like(inputs["input_ids"], dtype=torch.bool)[:, None]
        inputs["target_mask"] = target_mask
        outputs: dict[str, Any] = {}
        count, slots, width = target_mask.shape
        for rows, length in rows_of_equal_length(inputs["attention_mask"]):
            unpadded = {name: tensor[rows, ..., :length] for name, tensor in inputs.items()}
            for name, part in self.graphs[0].run(names, **unpadded).items():
                if name not in outputs:
                    outputs[name] = part.new_zeros(count, slots if name == "logits" else width, part.shape[2])
                outputs[name][rows, : part.shape[1]] = part
        return TargetClassifierOutput(**outputs)

    def classify(self, hidden_states: torch.Tensor, target_mask: torch.Tensor) -> torch.Tensor:
        """From the encoder's last layer, give each target's logits."""
        return self.graphs[1].run(["logits"], last_hidden_state=hidden_states, target_mask=target_mask)["logits"]

    def link(self, hidden_states: torch.Tensor, pairs: torch.Tensor) -> torch.Tensor:
        """From the encoder's last layer, give each pair's logits."""
        return self.graphs[2].run(["link_logits"], last_hidden_state=hidden_states, pairs=pairs)["link_logits"]
