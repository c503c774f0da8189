"""What this machine can do, and what to say about it beside a result."""

import ctypes
import platform
from importlib.metadata import version
from typing import Any

import torch

_PACKAGES = ("tdbert", "torch", "transformers", "tokenizers", "accelerate", "datasets")
_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4  # From glibc's malloc.h.


def has_accelerator() -> bool:
    """Whether there is a GPU or the like to run on."""
    return torch.accelerator.is_available()


def has_native_bf16(on_cpu: bool) -> bool:
    """Whether the device computes in bf16 itself. Emulated, it is slower than float32."""
    if on_cpu:
        capabilities = torch.cpu.get_capabilities()
        return bool(capabilities.get("avx512_bf16") or capabilities.get("amx_bf16"))
    return torch.cuda.is_available() and torch.cuda.is_bf16_supported(including_emulation=False)


def keep_freed_memory() -> None:
    """Make glibc reuse freed memory, for the rest of this process.

    By default it hands each large tensor back to the system, and every training step on a CPU then pays again to
    have its gradients' pages mapped and zeroed.
    """
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, -1)


def describe_hardware(device: torch.device, processes: int) -> dict[str, Any]:
    """Name the hardware that a run used."""
    return {
        "device": torch.cuda.get_device_name(device) if device.type == "cuda" else device.type,
        "processor": torch.cpu.get_capabilities().get("cpu_name") or platform.machine(),
        "native_bf16": has_native_bf16(device.type == "cpu"),
        "threads": torch.get_num_threads(),
        "processes": processes,
    }


def describe_versions(*extra: str) -> dict[str, str]:
    """Give the versions that bear on a result."""
    return {"python": platform.python_version(), **{name: version(name) for name in (*_PACKAGES, *extra)}}
