"""Training with LoRA, through PEFT: the encoder stays as it is, beside a small update to each of its linear layers."""

from pathlib import Path

import torch
from safetensors.torch import save_file
from transformers import TrainingArguments
from transformers.utils import cached_file

from tdbert.extras import require_extra
from tdbert.files.permissions import ordinary_permissions
from tdbert.options import OptionError, option
from tdbert.runtime.adapters import ADAPTER_FILE, DOWN, ENCODER_FILE, UP, describe_encoder, merge_adapter
from tdbert.runtime.devices import has_native_bf16, is_x86
from tdbert.runtime.loading import ModelSource
from tdbert.runtime.models import TargetDependentModel

from .lora_kernels import fuse

FACTORS = {".lora_A.default.weight": f".weight{DOWN}", ".lora_B.default.weight": f".weight{UP}"}


def add_lora(model: TargetDependentModel, rank: int, args: TrainingArguments, int8: bool = False) -> None:
    """Freeze the encoder, and give each of its linear layers an update of this rank. The heads train in full."""
    require_extra("lora", "peft")
    from peft import LoraConfig, inject_adapter_in_model
    from peft.tuners.lora import Linear

    if int8 and not (args.device.type == "cpu" and is_x86()):
        cure = f"Leave it out, or add {option('use_cpu', True)}."
        raise OptionError("lora_int8", f"{option('lora_int8')} trains on an Intel or AMD CPU with AVX2. {cure}")
    # With alpha equal to the rank, an update is the plain product of its factors.
    inject_adapter_in_model(LoraConfig(r=rank, lora_alpha=rank, target_modules="all-linear"), model.encoder)
    is_fused = args.device.type == "cpu" and args.bf16 and has_native_bf16(on_cpu=True)
    for module in model.encoder.modules():
        # A frozen encoder needs no dropout, and on a CPU it takes a fifth of the time.
        if isinstance(module, torch.nn.Dropout):
            module.p = 0.0
        if hasattr(module, "cast_input_dtype_enabled"):  # Mixed precision would only cast it back.
            module.cast_input_dtype_enabled = not (args.bf16 or args.fp16)
        if (int8 or is_fused) and isinstance(module, Linear) and isinstance(module.base_layer, torch.nn.Linear):
            fuse(module, int8)


def save_adapter(weights: dict[str, torch.Tensor], source: ModelSource, folder: Path) -> dict[str, torch.Tensor]:
    """Return an ordinary model's weights. If training began at an encoder, write the adapter that leads to them."""
    base, adapter = {}, {}
    for name, weight in weights.items():
        if ending := next(filter(name.endswith, FACTORS), None):
            adapter[name.replace(ending, FACTORS[ending])] = weight.cpu().half()
        elif name.startswith("encoder."):
            base[name.replace(".base_layer.", ".")] = weight
        else:
            adapter[name] = weight.cpu().half()
    if source.kind == "encoder":
        file = cached_file(source.location, ENCODER_FILE, _raise_exceptions_for_missing_entries=False, **source.hub)
        with ordinary_permissions(folder):
            save_file(adapter, folder / ADAPTER_FILE, describe_encoder(file) if file else None)
    return merge_adapter(base, adapter)
