"""The precisions that a model can predict in, and the devices that run them."""

from typing import Any

import torch

from tdbert.runtime.hardware import has_accelerator, has_native_bf16

DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16}
PRECISIONS = ("auto", *DTYPES, "int8")


class MissingDeviceError(ValueError, RuntimeError):
    """Also a `RuntimeError`, as torch's own is."""


def choose_device(device: Any, precision: str, is_export: bool) -> torch.device:
    """Give the device that was asked for, or else the first GPU if there is one and the model can run there."""
    needs_cpu = is_export or precision == "int8"
    if device is None:
        accelerator = None if needs_cpu else torch.accelerator.current_accelerator(check_available=True)
        return torch.device(accelerator or "cpu")
    if isinstance(device, int):  # As in transformers: a GPU's number if there is a GPU, and -1 for the CPU.
        device = device if device >= 0 and has_accelerator() else "cpu"
    try:
        if not needs_cpu or torch.device(device).type == "cpu":
            torch.empty(0, device=device)
            return torch.device(device)
    except (RuntimeError, AssertionError):  # A build without CUDA raises the second.
        raise MissingDeviceError(f"There is no device {device!r} here. Try --device=cpu.") from None
    raise ValueError(f"int8 and ONNX exports run on the CPU. For the device {device}, use a checkpoint in bf16.")


def choose_precision(precision: str, device: torch.device, is_export: bool) -> str:
    """Settle what "auto" means. It is never int8, which changes some labels."""
    if precision not in PRECISIONS:
        raise ValueError(f"--precision cannot be {precision!r}. Choose from {', '.join(PRECISIONS)}.")
    if precision == "bf16" and is_export:
        raise ValueError("An ONNX export holds fp32 and int8. For bf16, use the checkpoint that it was made from.")
    if precision != "auto":
        return precision
    return "bf16" if not is_export and has_native_bf16(device.type == "cpu") else "fp32"
