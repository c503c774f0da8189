"""A BERT-style encoder's layers as an ONNX graph, built from their weights. Tracing them would take half a minute."""

from typing import Any

from onnx import TensorProto, helper
from torch import nn

from .drafts import OPSET, Draft

_IR_VERSION = 11  # The version that goes with `OPSET`. The default is the newest, which ONNX Runtime may not read yet.


def layers_graph(encoder: Any) -> Draft:
    """Return the graph from `embeddings` to `last_hidden_state`, both `[rows, tokens, hidden]`. It takes no padding."""
    config = encoder.config
    inputs, outputs = [
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, ["rows", "tokens", config.hidden_size])]
        for name in ("embeddings", "last_hidden_state")
    ]
    opsets = [helper.make_opsetid("", OPSET)]
    graph = helper.make_graph([], "layers", inputs, outputs)
    draft = Draft(helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION))
    op = draft.add

    def linear(inputs: str, layer: nn.Linear) -> str:
        return op(
            "Add", op("MatMul", inputs, layer.weight.T.contiguous().numpy(force=True)), layer.bias.numpy(force=True)
        )

    def add_and_normalise(inputs: str, residual: str, block: Any) -> str:
        norm = block.LayerNorm
        total = op("Add", linear(inputs, block.dense), residual)
        gain, shift = norm.weight.numpy(force=True), norm.bias.numpy(force=True)
        return op("LayerNormalization", total, gain, shift, epsilon=float(norm.eps))

    states, heads = "embeddings", config.num_attention_heads
    for layer in encoder.encoder.layer:
        attention = layer.attention.self
        projections = [linear(states, part) for part in (attention.query, attention.key, attention.value)]
        context = op("Attention", *projections, q_num_heads=heads, kv_num_heads=heads)
        states = add_and_normalise(context, states, layer.attention.output)
        states = add_and_normalise(op("Gelu", linear(states, layer.intermediate.dense)), states, layer.output)
    op("Identity", states, output="last_hidden_state")
    return draft
