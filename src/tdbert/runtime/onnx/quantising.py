"""Rewriting a graph's linear layers in int8, with no scale that depends on the other texts of a batch.

Weights have a scale for each output. A layer's inputs are rounded in one of two ways:

- A layer norm's output has much the same range for every token, so its scales are fixed, from a sample of texts.
- Any other input gets a scale for each token, when it runs. Its range differs too much between tokens to be fixed.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from onnx import NodeProto, ValueInfoProto, helper

from .drafts import Draft
from .sessions import open_session

Feed = dict[str, torch.Tensor]

_CONTRIB = "com.microsoft"
_MIN_OUTPUTS = 16  # A narrower layer is a classifier, which costs next to nothing in float32.
_HEADROOM = 1.05  # For texts whose values go beyond the sample's.
_GELU_MINIMUM = -0.17
_GELU_ZERO, _SYMMETRIC_ZERO = 16, 128  # Zero points, in uint8.
_TINY = 1e-6


class Linear(NamedTuple):
    """A linear layer of a graph: its `[inputs, outputs]` weight and its bias, and the nodes that apply them."""

    weight: np.ndarray
    bias: np.ndarray
    nodes: list[NodeProto]

    @property
    def output(self) -> str:
        return self.nodes[-1].output[0]


class Ranges(NamedTuple):
    """The least, the mean and the greatest value of each channel of a layer's input."""

    low: np.ndarray
    mean: np.ndarray
    high: np.ndarray


def quantise_graph(fp32: Draft, sample: Iterable[Feed]) -> Draft:
    """Return a float32 model's copy in int8. `sample` has typical inputs, without padding."""
    nodes = fp32.model.graph.node
    layers = _linear_layers(fp32)
    ranges = _measure_ranges(fp32, list(layers), sample)
    made_by = {node.output[0]: node.op_type for node in nodes}
    replaced = {node.output[0]: name for name, group in layers.items() for layer in group for node in layer.nodes}

    draft = Draft(fp32.copy_model(), dict(fp32.constants))
    draft.model.opset_import.append(helper.make_opsetid(_CONTRIB, 1))
    graph = draft.model.graph
    graph.name = "int8"
    graph.ClearField("node")
    for node in nodes:
        name = replaced.get(node.output[0])
        if name is None:
            graph.node.append(node)
        elif group := layers.pop(name, None):  # At the first of its layers. They share the rounded input.
            if made_by.get(name) == "LayerNormalization":
                _with_fixed_scales(draft, name, group, ranges[name])
            else:
                _with_token_scales(draft, name, group, ranges[name], is_gelu=made_by.get(name) == "Gelu")
    for name in _inputs_of(nodes) - _inputs_of(graph.node):
        draft.constants.pop(name, None)
    return draft


def round_weight(weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From `[inputs, outputs]`, give int8 levels and each output's scale.

    Without VNNI, an x86 processor adds each two neighbouring products in 16 bits, and clips the sum. With inputs up to
    255, that is safe while two neighbouring levels add up to 128 at most. The usual cure, 7-bit weights, loses more.
    """
    pairs = weight[:-1:2] + weight[1::2]
    scale = np.maximum(np.abs(weight).max(0), np.abs(pairs).max(0, initial=0)).clip(1e-12) / 127
    return np.rint(weight / scale).astype(np.int8), scale


def _with_fixed_scales(draft: Draft, inputs: str, layers: list[Linear], ranges: Ranges) -> None:
    """Centre each channel and give it a step of its own, both of which the weights and biases then undo.

    A trained encoder has a few outlier channels, 20 times as large as the rest. One step for all would round the rest
    away, so the excess is split evenly between the inputs and the weights, as in SmoothQuant (Xiao et al. 2023).
    """
    op = draft.add
    low, high = ranges.low - ranges.mean, ranges.high - ranges.mean
    weight_peaks = np.max([np.abs(layer.weight).max(1) for layer in layers], axis=0)
    sizes = np.sqrt(np.maximum(-low, high).clip(_TINY) / weight_peaks.clip(_TINY))
    below, above = max(-(low / sizes).min(), _TINY), max((high / sizes).max(), _TINY)
    steps = sizes * np.float32(_HEADROOM * (below + above) / 255)
    one, zero = np.float32(1), np.uint8(round(255 * below / (below + above)))
    levels = op("QuantizeLinear", op("Mul", op("Sub", inputs, ranges.mean), 1 / steps), one, zero)
    for layer in layers:
        rounded, scale = round_weight(layer.weight * steps[:, None])
        operands = (levels, rounded, one, scale, zero, "", layer.bias + ranges.mean @ layer.weight)
        op("MatMulIntegerToFloat", *operands, domain=_CONTRIB, output=layer.output)


def _with_token_scales(draft: Draft, inputs: str, layers: list[Linear], ranges: Ranges, is_gelu: bool) -> None:
    """Give each token the step that its largest value needs. GELU is hardly negative, so its steps can be finer."""
    op, last_axis = draft.add, np.array([-1])
    if is_gelu:
        zero, min_step = np.uint8(_GELU_ZERO), -_GELU_MINIMUM / _GELU_ZERO
        peaks = op("ReduceMax", inputs, last_axis)
    else:
        zero, min_step = np.uint8(_SYMMETRIC_ZERO), _TINY
        peaks = op("ReduceMax", op("Abs", inputs), last_axis)
    steps = op("Max", op("Mul", peaks, np.float32(1 / (255 - zero))), np.float32(min_step))
    zeros = op("Expand", zero, op("Shape", steps))
    levels = op("QuantizeLinear", inputs, steps, zeros, axis=-1, block_size=len(ranges.mean))
    for layer in layers:
        rounded, scale = round_weight(layer.weight)
        sums = op("MatMulIntegerToFloat", levels, rounded, np.float32(1), scale, zero, domain=_CONTRIB)
        mean_error = ranges.mean @ (layer.weight - rounded * scale)
        op("Add", op("Mul", sums, steps), layer.bias + mean_error, output=layer.output)


def _inputs_of(nodes: Iterable[NodeProto]) -> set[str]:
    return {name for node in nodes for name in node.input}


def _linear_layers(draft: Draft) -> dict[str, list[Linear]]:
    """Find the products with a constant matrix, by the name of their input."""
    readers = defaultdict(list)
    for node in draft.model.graph.node:
        for name in node.input:
            readers[name].append(node)
    layers = defaultdict(list)
    for node in draft.model.graph.node:
        weight = draft.constants.get(node.input[1]) if node.op_type == "MatMul" else None
        if weight is None or weight.ndim != 2 or weight.shape[1] < _MIN_OUTPUTS:
            continue
        layer, following = Linear(weight, np.zeros_like(weight[0]), [node]), readers[node.output[0]]
        if [reader.op_type for reader in following] == ["Add"]:
            bias = draft.constants.get(following[0].input[1])
            if bias is not None and bias.shape == layer.bias.shape:
                layer = Linear(weight, bias, [node, *following])
        layers[node.input[0]].append(layer)
    return dict(layers)


def _measure_ranges(draft: Draft, names: Sequence[str], sample: Iterable[Feed]) -> dict[str, Ranges]:
    """Run the model on the sample, and give the range of each named intermediate value."""
    model = draft.copy_model()
    model.graph.output.extend(ValueInfoProto(name=name) for name in names)
    for name, array in draft.constants.items():  # As inputs, they are not copied.
        element_type = helper.np_dtype_to_tensor_dtype(array.dtype)
        model.graph.input.append(helper.make_tensor_value_info(name, element_type, array.shape))
    session = open_session(model.SerializeToString(), torch.get_num_threads())
    seen: dict[str, Ranges] = {}
    tokens = dict.fromkeys(names, 0)
    for feed in sample:
        arrays = draft.constants | {name: tensor.numpy() for name, tensor in feed.items()}
        results = session.run(names, {wanted.name: arrays[wanted.name] for wanted in session.get_inputs()})
        for name, result in zip(names, results, strict=True):
            values = result.reshape(-1, result.shape[-1])
            low, mean, high = seen.get(name) or Ranges(values[0], values[0], values[0])
            tokens[name] += len(values)
            mean = mean + (values.mean(0) - mean) * (len(values) / tokens[name])
            seen[name] = Ranges(np.minimum(low, values.min(0)), mean, np.maximum(high, values.max(0)))
    return seen
