"""Loading checkpoints with the installed code, never with their own."""

import os
from typing import Any

from huggingface_hub.errors import HFValidationError
from huggingface_hub.utils import validate_repo_id
from transformers import AutoConfig, AutoModel, AutoTokenizer
from transformers.pipelines import PIPELINE_REGISTRY

from tdbert.modeling.configuration_tdbert import TargetDependentConfig
from tdbert.modeling.encoders import HUB_OPTIONS
from tdbert.modeling.modeling_tdbert import BertForTargetDependentClassification
from tdbert.modeling.pipeline_tdbert import TASK, TargetSentimentPipeline
from tdbert.runtime.devices import DTYPES, choose_device, choose_precision
from tdbert.runtime.onnx.cache import cached_int8
from tdbert.runtime.onnx.layout import is_export
from tdbert.runtime.onnx.model import OnnxModel, OnnxPipeline


def register() -> None:
    """Make `AutoConfig`, `AutoModel` and `transformers.pipeline` know tdbert's classes."""
    AutoConfig.register(TargetDependentConfig.model_type, TargetDependentConfig, exist_ok=True)
    AutoModel.register(TargetDependentConfig, BertForTargetDependentClassification, exist_ok=True)
    PIPELINE_REGISTRY.register_pipeline(TASK, TargetSentimentPipeline, pt_model=AutoModel, type="text")


def load_config(name: str, **options: Any) -> Any:
    """Read the config of an encoder or a checkpoint, or say plainly that there is none."""
    if os.path.exists(name):
        if not os.path.isfile(os.path.join(name, options.get("subfolder", ""), "config.json")):
            raise ValueError(f"{name} is not a model folder: it has no config.json. Give the folder that holds one.")
    else:
        try:
            validate_repo_id(name)
        except HFValidationError:
            raise ValueError(f"There is no folder {name}. Give a model's folder, or its Hub id.") from None
    try:
        return AutoConfig.from_pretrained(name, trust_remote_code=False, **options)
    except OSError as error:
        if os.path.exists(name):
            raise
        raise OSError(
            f"There is no folder {name}, and the Hub gave no model of that name. Check the spelling, your connection "
            f"and, for a private model, `hf auth login`. ({str(error).splitlines()[0]})"
        ) from error


def load_checkpoint_config(name: str, **options: Any) -> Any:
    """Read the config of a checkpoint or an export, and refuse a plain encoder's."""
    config = load_config(name, **options)
    if config.model_type != TargetDependentConfig.model_type:
        raise ValueError(
            f"{name} is a {config.model_type} model, not a tdbert checkpoint. "
            f"Train one from it: tdbert train --model_name_or_path {name} --dataset_name sample --output_dir my-model"
        )
    return config


def pipeline(
    model: str | os.PathLike[str], *, precision: str = "fp32", dtype: Any = None, **options: Any
) -> TargetSentimentPipeline:
    """Load the `target-sentiment` pipeline for a checkpoint or an ONNX export. No code in a checkpoint is run.

    Args:
        model: A folder or Hub id.
        precision: "fp32", "bf16", "int8", or "auto" for bf16 where the device has it natively. For int8, a checkpoint
            is exported once into a cache.
        dtype: The weights' type, in place of `precision`.
        **options: `device`, `batch_size`, `top_k`, `min_score`, `explain` and `targets` for the pipeline; `revision`,
            `token`, `cache_dir`, `local_files_only` and `subfolder` for the Hub.
    """
    name = os.path.expanduser(model)
    hub = {key: options.pop(key) for key in HUB_OPTIONS if key in options}
    config = load_checkpoint_config(name, **hub)
    exported = is_export(config)
    if dtype is not None and (exported or precision != "fp32"):
        raise ValueError("`dtype` is for a checkpoint, and in place of `precision`. Pass `precision` alone.")
    device = choose_device(options.pop("device", None), precision, exported)
    precision = choose_precision(precision, device, exported)
    loaded: Any = None
    if not exported:
        loaded = AutoModel.from_pretrained(name, dtype=dtype or DTYPES.get(precision), trust_remote_code=False, **hub)
    tokenizer = load_tokenizer(name, **hub)
    if exported:
        loaded = OnnxModel.load(name, config, precision, **hub)
    elif precision == "int8":
        loaded = cached_int8(loaded, tokenizer)
    kind = OnnxPipeline if isinstance(loaded, OnnxModel) else TargetSentimentPipeline
    return kind(model=loaded, tokenizer=tokenizer, task=TASK, device=device, **options)


def load_tokenizer(name: str, **options: Any) -> Any:
    """Load a model's tokenizer. Without its files, transformers may make one that reads every word as unknown."""
    cure = "Save the encoder's tokenizer beside the weights, with `tokenizer.save_pretrained`."
    try:
        tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False, **options)
    except (ValueError, KeyError, TypeError) as error:
        raise ValueError(f"{name} has no tokenizer that loads. {cure}") from error
    if len(tokenizer) <= len(tokenizer.all_special_ids):
        raise ValueError(f"{name} has no tokenizer files. {cure}")
    return tokenizer
