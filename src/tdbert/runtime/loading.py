"""From a model's name to the model, with the installed code and never with a checkpoint's own."""

import os
from dataclasses import dataclass
from typing import Any, Literal

import torch
from transformers import AutoConfig, AutoModel, AutoTokenizer, PreTrainedConfig, PreTrainedTokenizerBase
from transformers.pipelines import PIPELINE_REGISTRY

from tdbert.files.tables import PathLike
from tdbert.files.terminal import logger
from tdbert.modeling.configuration_tdbert import TargetDependentConfig
from tdbert.modeling.pipeline_tdbert import TASK

from .devices import DTYPES, check_precision, choose_device, fastest_dtype
from .downloads import HUB_OPTIONS, cached_if_unreachable, download_errors, download_failure, is_on_hub
from .identity import name_model
from .languages import LanguageWatch, knows_only_english
from .models import TargetDependentModel
from .onnx.checkpoints import to_int8
from .onnx.encoder import gains_from_int8
from .onnx.model import ExportedModel, OnnxModel, is_export
from .ready import DEFAULT_MODEL, is_ready_name, ready_checkpoint
from .tuned_pipeline import TargetSentimentPipeline

Kind = Literal["encoder", "checkpoint", "export"]


@dataclass(frozen=True)
class ModelSource:
    """A model's folder or Hub id, with the Hub's options for it. Only its config has been read."""

    location: str
    kind: Kind
    config: Any
    hub: dict[str, Any]
    ready_name: str | None = None

    @property
    def name(self) -> str:
        """A name that holds no path."""
        return self.ready_name or name_model(self.location)

    @property
    def ready_key(self) -> str | None:
        """The name of a ready model's folder, which has a hash of all that is in it."""
        return self.ready_name and os.path.basename(self.location)

    def tokenizer(self) -> PreTrainedTokenizerBase:
        """Load the tokenizer. Without its files, transformers may make one that reads every word as unknown."""
        cure = "Save the encoder's tokenizer beside the weights, with `tokenizer.save_pretrained`."
        try:
            with download_errors(self.location):
                tokenizer = AutoTokenizer.from_pretrained(self.location, trust_remote_code=False, **self.hub)
        except (ValueError, KeyError, TypeError) as error:
            raise ValueError(f"{self.location} has no tokenizer that loads. {cure}") from error
        if len(tokenizer) <= len(tokenizer.all_special_ids):
            raise ValueError(f"{self.location} has no tokenizer files. {cure}")
        return tokenizer

    def model(self, dtype: torch.dtype | str | None = None) -> TargetDependentModel:
        with download_errors(self.location):
            return AutoModel.from_pretrained(self.location, dtype=dtype, trust_remote_code=False, **self.hub)


def find_model(name: PathLike, *kinds: Kind, **hub: object) -> ModelSource:
    """Find a model by its folder, Hub id or ready name, and refuse one that is not of these kinds."""
    location = os.path.expanduser(name)
    if is_ready_name(location) and not os.path.exists(location):
        if "checkpoint" not in kinds:
            raise ValueError(
                f"{location} is a trained tdbert model. Give a plain encoder, such as FacebookAI/roberta-base."
            )
        folder = str(ready_checkpoint(location, **hub))
        return ModelSource(folder, "checkpoint", _read_config(folder, {}), {}, location.lower())
    hub = cached_if_unreachable(location, hub)
    config = _read_config(location, hub)
    is_ours = config.model_type == TargetDependentConfig.model_type
    kind: Kind = "checkpoint" if is_ours else "encoder"
    if is_export(config):
        kind = "export"
    if kind in kinds:
        return ModelSource(location, kind, config, hub)
    if kind == "encoder":
        raise ValueError(
            f"{location} is a {config.model_type} model, not a tdbert checkpoint. Train one from it: "
            f"`tdbert train --model_name_or_path {location} --dataset_name sample --output_dir my-model`"
        )
    if "checkpoint" in kinds:
        raise ValueError(f"{location} is an ONNX export, which only predicts. Give the checkpoint it was made from.")
    raise ValueError(
        f"{location} is a trained tdbert model. Give a plain encoder, such as the one that it started from "
        f"({config.encoder_name or 'a local folder'})."
    )


def pipeline(
    model: PathLike = DEFAULT_MODEL, *, precision: str = "fp32", dtype: torch.dtype | str | None = None, **options: Any
) -> TargetSentimentPipeline:
    """Load the `target-sentiment` pipeline for a checkpoint or an ONNX export. No code in a checkpoint is run.

    Args:
        model: A folder, a Hub id, or a ready model's name.
        precision: "fp32", "bf16", "int8" or "auto". On a CPU, "auto" is int8 for a ready model, and for a checkpoint
            that gives the same answers in it. Otherwise it is bf16 where the device has that natively, or else fp32.
            The pipeline's `precision` tells which. A model in int8 cannot be saved or trained.
        dtype: The weights' type, in place of `precision`.
        **options: `device`, `batch_size`, `top_k`, `min_score`, `explain`, `targets` and `heading` for the pipeline;
            `revision`, `token`, `cache_dir`, `local_files_only` and `subfolder` for the Hub. Ready models and int8
            graphs are kept under `cache_dir` too.
    """
    hub = {key: options.pop(key) for key in HUB_OPTIONS if key in options}
    source = find_model(model, "checkpoint", "export", **hub)
    exported = source.kind == "export"
    if dtype is not None and (exported or precision != "fp32"):
        raise ValueError("`dtype` is for a checkpoint, and in place of `precision`. Pass `precision` alone.")
    device = choose_device(options.pop("device", None), precision, exported)
    check_precision(precision, exported)
    tokenizer, cache_dir = source.tokenizer(), hub.get("cache_dir")
    loaded: OnnxModel | TargetDependentModel
    if exported:
        precision = "fp32" if precision == "auto" else precision
        loaded = ExportedModel.load(source.location, source.config, precision, **source.hub)
    elif precision == "auto":
        int8 = _int8_if_suitable(source, tokenizer, cache_dir) if device.type == "cpu" else None
        loaded = int8 or source.model(fastest_dtype(device))
    elif precision == "int8":
        loaded, agreement = to_int8(source.model(), tokenizer, cache_dir, source.ready_key)
        if agreement:
            agreement.report()
    else:
        loaded = source.model(dtype or DTYPES[precision])
    classify = TargetSentimentPipeline(model=loaded, tokenizer=tokenizer, task=TASK, device=device, **options)
    classify.watch = LanguageWatch() if knows_only_english(source.config) else None
    return classify


def _int8_if_suitable(
    source: ModelSource, tokenizer: PreTrainedTokenizerBase, cache_dir: PathLike | None
) -> OnnxModel | None:
    """Return the checkpoint in int8, if that is quick to prepare, runs faster, and keeps its answers."""
    if not gains_from_int8(source.config.encoder_config):
        return None
    fp32_model = source.model()
    try:
        int8, agreement = to_int8(fp32_model, tokenizer, cache_dir, source.ready_key)
    except OSError as error:
        logger.warning(f"Running without int8, so more slowly: {error}")
        return None
    if agreement and not agreement.passes:
        logger.info(f"{agreement} That is too few, so int8 is not chosen.")
        return None
    return int8


def register() -> None:
    """Make `AutoConfig`, `AutoModel` and `transformers.pipeline` know tdbert's classes."""
    AutoConfig.register(TargetDependentConfig.model_type, TargetDependentConfig, exist_ok=True)
    AutoModel.register(TargetDependentConfig, TargetDependentModel, exist_ok=True)
    PIPELINE_REGISTRY.register_pipeline(TASK, TargetSentimentPipeline, pt_model=AutoModel, type="text")


def _read_config(name: str, hub: dict[str, Any]) -> PreTrainedConfig:
    if os.path.exists(name):
        if not os.path.isfile(os.path.join(name, hub.get("subfolder", ""), "config.json")):
            raise ValueError(f"{name} is not a model folder: it has no config.json. Give the folder that holds one.")
        return AutoConfig.from_pretrained(name, trust_remote_code=False, **hub)
    if not is_on_hub(name):
        raise ValueError(f"There is no folder {name}. Give a model's folder, or its Hub id.")
    try:
        return AutoConfig.from_pretrained(name, trust_remote_code=False, **hub)
    except OSError as error:
        raise OSError(
            f"There is no folder {name}, and the Hub gave no model of that name. Check the spelling, your connection "
            f"and, for a private model, `hf auth login`. ({download_failure(error)})"
        ) from error
