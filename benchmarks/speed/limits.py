"""An upper bound on targets a second: the speed if only the encoder's matrix multiplications took any time."""

import time
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import onnxruntime
import torch
from contenders import Records, spans_of
from onnx import TensorProto, helper, numpy_helper

import tdbert

TOKENS = {"cpu": 512, "cuda": 16_384}
TRIES = 40


def operations_per_target(model: str, workloads: dict[str, Records]) -> tuple[dict[str, float], list[torch.Size]]:
    """Return each workload's FLOPs per target, at one pass per text with no padding, and the linear layers' shapes."""
    classify = tdbert.pipeline(model, device="cpu")
    config = classify.model.config.encoder_config
    shapes = [layer.weight.shape for layer in classify.model.encoder.modules() if type(layer) is torch.nn.Linear]
    linear, attention = 2 * sum(a * b for a, b in shapes), 4 * config.num_hidden_layers * config.hidden_size
    operations = {}
    for name, records in workloads.items():
        lengths = map(len, classify.tokenizer([record["text"] for record in records], truncation=True)["input_ids"])
        operations[name] = sum(linear * length + attention * length**2 for length in lengths) / len(spans_of(records))
    return operations, shapes


def product_rate(shapes: list[torch.Size], precision: str, device: str) -> float:
    """Return FLOP/s on these layers. Each shape takes its best time in any library, with its weights in cache."""
    tokens = TOKENS[torch.device(device).type]
    seconds = {
        shape: min(_best_seconds(product, device) for product in _products(tokens, *shape, precision, device))
        for shape in set(shapes)
    }
    return 2 * tokens * sum(a * b for a, b in shapes) / sum(seconds[shape] for shape in shapes)


def _products(tokens: int, outputs: int, inputs: int, precision: str, device: str) -> Iterator[Callable[[], object]]:
    rng = np.random.default_rng(0)
    x, weight = rng.uniform(0, 127, (tokens, inputs)), rng.uniform(-63, 63, (inputs, outputs))
    if precision == "int8":
        yield _onnx_product("MatMulInteger", x.astype(np.uint8), weight.astype(np.int8), TensorProto.INT32)
        return
    dtype = {"fp32": torch.float32, "bf16": torch.bfloat16}[precision]
    left, right = (torch.tensor(array, dtype=dtype, device=device).contiguous() for array in (x, weight.T))
    yield partial(torch.nn.functional.linear, left, right)
    if device == "cpu" and torch.backends.mkldnn.is_available():
        packed = torch.ops.mkldnn._reorder_linear_weight(right, tokens)
        yield partial(torch.ops.mkldnn._linear_pointwise, left, packed, None, "none", [], "")
    if device == "cpu" and precision == "fp32":
        yield _onnx_product("MatMul", x.astype(np.float32), weight.astype(np.float32), TensorProto.FLOAT)


def _onnx_product(operator: str, x: np.ndarray, weight: np.ndarray, result_type: int) -> Callable[[], object]:
    graph = helper.make_graph(
        [helper.make_node(operator, ["x", "weight"], ["y"])],
        "product",
        [helper.make_tensor_value_info("x", helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)],
        [helper.make_tensor_value_info("y", result_type, None)],
        [numpy_helper.from_array(weight, "weight")],
    )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    model = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 20)])
    return partial(onnxruntime.InferenceSession(model.SerializeToString(), options).run, None, {"x": x})


def _best_seconds(product: Callable[[], object], device: str) -> float:
    seconds = []
    for _ in range(TRIES):
        started = time.perf_counter()
        product()
        if device != "cpu":
            torch.accelerator.synchronize()
        seconds.append(time.perf_counter() - started)
    return min(seconds)
