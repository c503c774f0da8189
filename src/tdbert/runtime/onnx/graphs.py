"""Tracing a model into ONNX graphs."""

import io
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr
from pathlib import Path
from typing import Any

import torch
from torch import nn

from tdbert.modeling.network import TargetDependentNetwork
from tdbert.modeling.pairs import PAIR_WIDTH

from .drafts import OPSET
from .model import HEAD_FILE, LINKS_FILE, tag_outputs

_AXES = {"target_mask": ["rows", "targets", "tokens"], "pairs": ["pairs"]}


class _Whole(nn.Module):
    def __init__(self, model: TargetDependentNetwork) -> None:
        super().__init__()
        self.model = model

    def forward(
        self,
        input_ids: torch.Tensor,
        attention_mask: torch.Tensor,
        target_mask: torch.Tensor,
        token_type_ids: torch.Tensor | None = None,
    ) -> tuple[torch.Tensor, ...]:
        types = {} if token_type_ids is None else {"token_type_ids": token_type_ids}
        states = self.model.encoder(input_ids=input_ids, attention_mask=attention_mask, **types).last_hidden_state
        logits = self.model.classify(states, target_mask)
        if self.model.tagger is None:
            return (logits,)
        if self.model.linker is None:
            return logits, self.model.tagger(states), states
        opinion_tag_logits = self.model.linker.tagger(states)
        return logits, self.model.tagger(states), states, opinion_tag_logits


class _Head(_Whole):
    def forward(self, last_hidden_state: torch.Tensor, target_mask: torch.Tensor) -> torch.Tensor:  # type: ignore[override]
        return self.model.classify(last_hidden_state, target_mask)


class _Links(_Whole):
    def forward(self, last_hidden_state: torch.Tensor, pairs: torch.Tensor) -> torch.Tensor:  # type: ignore[override]
        return self.model.link(last_hidden_state, pairs)


def write_model(model: TargetDependentNetwork, batch: dict[str, torch.Tensor], path: Path) -> None:
    """Write the graph from tokens to logits. `batch` is an example, with no axis of length one."""
    _write(_Whole(model), batch, ["logits", *tag_outputs(model.config)], path)


def write_heads(model: TargetDependentNetwork, batch: dict[str, torch.Tensor], folder: Path) -> None:
    """Write the graphs that label targets and score pairs from the first graph's vectors, with no second pass."""
    states = {"last_hidden_state": torch.zeros(*batch["input_ids"].shape, model.config.encoder_config.hidden_size)}
    if model.config.extract:
        _write(_Head(model), states | {"target_mask": batch["target_mask"]}, ["logits"], folder / HEAD_FILE)
    if model.config.opinions:
        pairs = torch.zeros(5, PAIR_WIDTH, dtype=torch.long)
        _write(_Links(model), states | {"pairs": pairs}, ["link_logits"], folder / LINKS_FILE)


def _write(module: nn.Module, inputs: dict[str, torch.Tensor], outputs: list[str], path: Path) -> None:
    from onnxscript.optimizer import optimize
    from onnxscript.rewriter import rewrite

    from .attention import WholeAttention

    axes = {name: dict(enumerate(_AXES.get(name, ["rows", "tokens"]))) for name in inputs}
    options: dict[str, Any] = {"output_names": outputs, "dynamic_shapes": axes, "opset_version": OPSET}
    with _quietly():
        # The exporter's own optimising also fuses rotary embeddings, into an operator that fails on a second row.
        program: Any = torch.onnx.export(module.eval(), kwargs=inputs, optimize=False, verbose=False, **options)
        optimize(program.model)
        rewrite(program.model, [WholeAttention.rule()])
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # Stack traces, with this machine's paths.
    program.save(path, external_data=False)


@contextmanager
def _quietly() -> Iterator[None]:
    """Hold back the exporter's remarks on torchvision and axis names, and the graph that it prints on a failure."""
    logger = logging.getLogger("torch.onnx")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stderr(io.StringIO()):
            yield
    finally:
        logger.setLevel(level)
