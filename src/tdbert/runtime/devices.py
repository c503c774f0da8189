"""What this machine can do: choosing a device and a precision, and describing them for a run's record."""

import ctypes
import platform
from importlib.metadata import version

import torch

from tdbert.options import OptionError, option

_PACKAGES = ("tdbert", "torch", "transformers", "tokenizers", "accelerate", "datasets")
_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4  # From glibc's malloc.h.
DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16}
PRECISIONS = ("auto", *DTYPES, "int8")


def has_accelerator() -> bool:
    return torch.accelerator.is_available()


def _processor() -> dict[str, object]:
    if hasattr(torch.cpu, "get_capabilities"):
        return dict(torch.cpu.get_capabilities())
    return {"avx512_bf16": torch.cpu._is_avx512_bf16_supported()}  # torch 2.9 reports no more than this.


def has_native_bf16(on_cpu: bool) -> bool:
    """Whether the device computes in bf16 itself. Emulated, it is slower than float32."""
    if on_cpu:
        return any(_processor().get(name) for name in ("avx512_bf16", "amx_bf16"))
    return torch.cuda.is_available() and torch.cuda.is_bf16_supported(including_emulation=False)


def fastest_dtype(device: torch.device) -> torch.dtype:
    return torch.bfloat16 if has_native_bf16(device.type == "cpu") else torch.float32


def is_x86() -> bool:
    """Whether the processor is Intel's or AMD's, with AVX2 at least."""
    return torch.backends.cpu.get_cpu_capability().startswith("AVX")


def keep_freed_memory() -> None:
    """Make glibc reuse freed memory, for the rest of this process.

    By default it hands each large tensor back to the system, and every training step on a CPU then pays again to
    have its gradients' pages mapped and zeroed.
    """
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, -1)


def describe_hardware(device: torch.device, processes: int) -> dict[str, object]:
    return {
        "device": torch.cuda.get_device_name(device) if device.type == "cuda" else device.type,
        "processor": _processor().get("cpu_name") or platform.machine(),
        "native_bf16": has_native_bf16(device.type == "cpu"),
        "threads": torch.get_num_threads(),
        "processes": processes,
    }


def describe_versions(*extra: str) -> dict[str, str]:
    return {"python": platform.python_version(), **{name: version(name) for name in (*_PACKAGES, *extra)}}


def choose_device(device: str | int | torch.device | None, precision: str, is_export: bool) -> torch.device:
    """Return the device that was asked for, or else the first GPU if there is one and the model can run there."""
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
        raise OptionError("device", f"There is no device {device!r} here. Try {option('device', 'cpu')}.") from None
    raise ValueError(f"int8 and ONNX exports run on the CPU. For the device {device}, use a checkpoint in bf16.")


def check_precision(precision: str, is_export: bool) -> None:
    if precision not in PRECISIONS:
        choices = ", ".join(PRECISIONS)
        raise OptionError("precision", f"{option('precision')} cannot be {precision!r}. Choose from {choices}.")
    if precision == "bf16" and is_export:
        raise ValueError("An ONNX export holds fp32 and int8. For bf16, use the checkpoint that it was made from.")
