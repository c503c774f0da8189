"""A faster kernel for linear layers, for prediction on some CPUs."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import cache

import torch
from torch.overrides import TorchFunctionMode
from transformers import PreTrainedModel


def fast_linear_layers(model: PreTrainedModel) -> AbstractContextManager[object]:
    """While this is entered, the model's linear layers run in oneDNN if that is faster. It gives no gradients.

    PyTorch sends float32 products to Intel's MKL, which does not use an AMD processor's AVX-512 as oneDNN does.
    Without AVX-512, MKL is the faster. The model is left as it is, so that it can still be trained and saved.
    """
    suits = model.device.type == "cpu" and model.dtype == torch.float32 and torch.backends.mkldnn.enabled
    return _OneDnnLinear() if suits and _is_faster() else nullcontext()


@cache
def _is_faster() -> bool:
    try:
        _linear(torch.ones(1, 1), torch.ones(1, 1))
        processor = torch.cpu.get_capabilities()
        return "AMD" in processor["cpu_name"] and processor["avx512_f"]
    except (AttributeError, KeyError, RuntimeError):  # Not every build and release of torch has these.
        return False


def _linear(input: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None = None) -> torch.Tensor:
    return torch.ops.mkldnn._linear_pointwise(input, weight, bias, "none", [], "")


class _OneDnnLinear(TorchFunctionMode):
    def __torch_function__(self, func: Callable, types: tuple, args: tuple = (), kwargs: dict | None = None) -> object:
        if func is torch.nn.functional.linear and not types and not torch.is_autocast_enabled("cpu"):
            func = _linear
        return func(*args, **(kwargs or {}))
