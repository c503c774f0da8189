"""The installed package's model classes. They extend those in `modeling/` with code that checkpoints do not need."""

import os
from contextlib import nullcontext
from functools import wraps
from pathlib import Path
from typing import Any, Self

from huggingface_hub import CommitInfo
from torch import Tensor
from transformers.dynamic_module_utils import custom_object_save

from tdbert.files.permissions import ordinary_permissions
from tdbert.model_cards.plain_card import refresh_card
from tdbert.modeling import modeling_tdbert, variant_qa
from tdbert.modeling.configuration_tdbert import LABELS, OPINION_LAYERS, TargetDependentConfig
from tdbert.modeling.hard_negatives import with_hard_negatives
from tdbert.modeling.network import TargetClassifierOutput

from .downloads import HUB_OPTIONS
from .encoders import load_encoder, position_limit
from .onnx.model import ExportedModel, is_export
from .publishing import Origin, is_first_process, push_model

VARIANTS: dict[str, type["TargetDependentModel"]] = {}


def variant_class(variant: str) -> type["TargetDependentModel"]:
    if variant not in VARIANTS:
        raise ValueError(f"Unknown variant {variant!r}. Choose one of: {', '.join(VARIANTS)}.")
    return VARIANTS[variant]


class TargetDependentModel(modeling_tdbert.TargetDependentModel):
    """Starts from a pretrained encoder, checks the collator's batches, and keeps the model card up to date."""

    _auto_class = None  # Or transformers would save this file, which needs tdbert.
    _origin: Origin | None = None

    def __init_subclass__(cls, **kwargs: object) -> None:
        super().__init_subclass__(**kwargs)
        if hasattr(cls, "variant"):
            VARIANTS.setdefault(cls.variant, cls)

    def __init__(self, config: TargetDependentConfig) -> None:
        if config.variant != self.variant:
            raise ValueError(
                f"The config is for the variant {config.variant!r}, but {type(self).__name__} is {self.variant!r}. "
                f"Use {variant_class(config.variant).__name__} or AutoModel, or pass variant={self.variant!r}."
            )
        if config.asks_question != self.asks_question:
            raise ValueError(f"Rename {self.variant!r}: variants that ask a question, and no others, start with qa-.")
        _check_settings(config)
        super().__init__(config)
        config.max_seq_length = min(filter(None, (config.max_seq_length, position_limit(self.encoder))), default=512)

    @wraps(modeling_tdbert.TargetDependentModel.forward)  # `Trainer` reads the signature.
    def forward(self, *args: Any, assumes_defaults: Tensor | None = None, **batch: Any) -> TargetClassifierOutput:  # type: ignore[override]
        if batch.get("target_index") is not None and getattr(self, "_is_replica", False):
            raise ValueError(
                "DataParallel has split this batch, so its labels no longer match its texts. Start a process for "
                "each GPU with `accelerate launch`, or use one GPU with CUDA_VISIBLE_DEVICES=0."
            )
        if assumes_defaults is not None:  # It comes from a collator that has no config.
            _check_defaults_suit(self.config, batch["input_ids"], batch.get("labels"))
        return super().forward(*args, **batch)

    def links_to_learn(self, links: Tensor, outputs: dict[str, Tensor], tags: Tensor, opinion_tags: Tensor) -> Tensor:
        if not self.training:
            return links
        targets, words = (outputs["tag_logits"], tags), (outputs["opinion_tag_logits"], opinion_tags)
        return with_hard_negatives(links, targets, words, self.config.has_layer("unnamed"))

    @classmethod
    def from_encoder(cls, name: str | os.PathLike[str], **options: Any) -> Self:
        """Start a model from a pretrained encoder, with new heads.

        Args:
            name: A Hub id or folder. From a tdbert checkpoint, only the encoder is taken.
            **options: Fields of `TargetDependentConfig`, such as `id2label`, `num_labels` or `question`; and
                `revision`, `token`, `cache_dir`, `local_files_only`, `subfolder` or `attn_implementation`.
        """
        loading = {key: options.pop(key) for key in HUB_OPTIONS if key in options}
        known = {*TargetDependentConfig.__dataclass_fields__, "num_labels", "attn_implementation"}
        if unknown := options.keys() - known:
            raise TypeError(f"Unknown option {', '.join(sorted(unknown))}. See TargetDependentConfig for the fields.")
        encoder, pooler, encoder_name = load_encoder(name, **loading)
        options = {"variant": cls.variant, "encoder_name": encoder_name, **options}
        model = cls(TargetDependentConfig(encoder_config=encoder.config.to_dict(), **options))
        model.encoder.load_state_dict(encoder.state_dict())
        if pooler is not None and hasattr(model, "pair_dense"):
            model.get_submodule("pair_dense").load_state_dict(pooler.state_dict())
        return model

    @classmethod
    def _class_for(cls, config: object) -> type["TargetDependentModel"]:
        """`AutoModel` knows one class for all variants, and hands it the config, so the right one is picked here."""
        variant = getattr(config, "variant", None)
        return cls if variant is None or variant == getattr(cls, "variant", None) else variant_class(variant)

    @classmethod
    def _from_config(cls, config: TargetDependentConfig, **kwargs: object) -> "TargetDependentModel":
        model_class = cls._class_for(config)
        if cls is not model_class:
            return model_class._from_config(config, **kwargs)
        return super()._from_config(config, **kwargs)

    @classmethod
    def from_pretrained(
        cls, pretrained_model_name_or_path: str | os.PathLike | None, *args: object, **kwargs: Any
    ) -> Any:
        """Load a whole checkpoint, in float32 unless `dtype` names another type. `AutoModel` also opens an export."""
        name, model_class = pretrained_model_name_or_path, cls._class_for(kwargs.get("config"))
        if cls is TargetDependentModel and is_export(kwargs.get("config")):
            hub = {key: kwargs[key] for key in HUB_OPTIONS if key in kwargs}
            return ExportedModel.load(str(name), kwargs["config"], "fp32", **hub)
        if cls is not model_class:
            return model_class.from_pretrained(name, *args, **kwargs)
        loaded = super().from_pretrained(name, *args, **kwargs)
        model = loaded[0] if kwargs.get("output_loading_info") else loaded
        model._origin = None if name is None else Origin.of(name, model.hub_options, model.config)
        return loaded

    def save_pretrained(  # type: ignore[override]
        self,
        save_directory: str | os.PathLike[str],
        is_main_process: bool = True,
        state_dict: dict[str, Tensor] | None = None,
        push_to_hub: bool = False,
        **kwargs: Any,
    ) -> None:
        """Save the weights with a card and the code that runs them, the pipeline's included.

        With `push_to_hub=True` it also takes `repo_id`, by default the folder's name, and `push_to_hub`'s options.
        """
        folder, is_writer = Path(save_directory), is_main_process and is_first_process()
        if is_writer and not folder.is_file():
            folder.mkdir(parents=True, exist_ok=True)
            # transformers copies the source file of an object's class. Give it an empty instance of the base class
            # from `modeling/`, so that it copies that file and not this one.
            portable = next(base for base in type(self).__mro__ if base.__module__ != __name__)
            stand_in: Any = object.__new__(portable)
            stand_in._auto_class = "AutoModel"
            custom_object_save(stand_in, folder, self.config)  # type: ignore[arg-type]
        with ordinary_permissions(folder) if is_writer else nullcontext():
            # `state_dict` is copied, because saving empties it.
            super().save_pretrained(folder, is_main_process, state_dict and dict(state_dict), **kwargs)
        if is_writer:
            refresh_card(folder, self.config, self.title)
        if push_to_hub and is_main_process:
            repo_id = kwargs.pop("repo_id", None) or folder.resolve().name
            options = {name: value for name, value in kwargs.items() if name not in modeling_tdbert.SAVING_OPTIONS}
            origins = [self._origin, Origin.of(folder, {}, self.config)]
            push_model(self, repo_id, list(filter(None, origins)), state_dict=state_dict, **options)

    def push_to_hub(self, repo_id: str, **options: Any) -> CommitInfo | None:  # type: ignore[override]
        """Upload weights, code, tokenizer, and a card that shows no results of other weights.

        It takes the options of transformers, and a `tokenizer`, by default that of the checkpoint that the model was
        loaded from. It gives the commit, or `None` in all but the main process.
        """
        return push_model(self, repo_id, [self._origin] if self._origin else [], **options)


def _check_settings(config: TargetDependentConfig) -> None:
    """Refuse an invalid config. Checkpoints do not carry this check, since their configs have already passed it."""
    if "{target}" not in config.question:
        raise ValueError(f"The question {config.question!r} names no target. Put {{target}} where it belongs.")
    if config.asks_question and config.extract:
        raise ValueError(f"{config.variant} must be told its target, so it cannot extract. Use the variant td.")
    if config.asks_question and config.headings:
        raise ValueError(f"{config.variant} reads its question in a heading's place. For headings, use the variant td.")
    if not (lowest := min(config.temperature, config.opinion_temperature)) > 0:
        raise ValueError(f"The temperature is {lowest}. Make it more than 0.")
    if config.opinions and not (config.opinion_layers and set(config.opinion_layers) <= set(OPINION_LAYERS)):
        raise ValueError(f"opinion_layers is {config.opinion_layers}. Choose from: {', '.join(OPINION_LAYERS)}.")
    for name in ("link_threshold", "complaint_threshold"):
        if (threshold := getattr(config, name)) is not None and not 0 < threshold < 1:
            raise ValueError(f"{name} is {threshold}. Make it more than 0 and less than 1.")
    if not 0 < config.window_step <= 1:
        raise ValueError(f"window_step is {config.window_step}. Make it more than 0 and at most 1.")
    if config.passage_length is not None and config.passage_length < 20:
        raise ValueError(f"passage_length is {config.passage_length}. Make it 20 or more, or None.")


def _check_defaults_suit(config: TargetDependentConfig, input_ids: Tensor, labels: Tensor | None) -> None:
    names = tuple(config.label_names)
    if labels is not None and labels.max() >= len(names) and names == LABELS[:3]:
        raise ValueError("The batch has a conflict label, which this model lacks. Start it with num_labels=4.")
    is_standard = not (config.asks_question or config.extract) and names in (LABELS, LABELS[:3])
    if not is_standard or input_ids.shape[1] > (config.max_seq_length or 0):
        raise ValueError(
            "This batch does not suit the model's variant, labels, window or extraction. Give the collator the "
            "model's config: DataCollatorForTargetClassification(tokenizer, model.config)."
        )


class BertForTargetDependentClassification(TargetDependentModel, modeling_tdbert.BertForTargetDependentClassification):
    """TD-BERT: classifies the maximum over each target's token vectors."""


class BertForTargetDependentQAMul(TargetDependentModel, variant_qa.BertForTargetDependentQAMul):
    """TD-BERT-QA-MUL: the normalised target vector times the vector of the text and its question."""


class BertForTargetDependentQAConcat(TargetDependentModel, variant_qa.BertForTargetDependentQAConcat):
    """TD-BERT-QA-CON: the target vector and the vector of the text and its question, side by side."""


def _extend_other_variants(base: type[modeling_tdbert.TargetDependentModel]) -> None:
    """Make a subclass like the three above for each variant in any other `modeling/variant_*.py`."""
    for portable in base.__subclasses__():
        if "variant" in vars(portable) and portable.variant not in VARIANTS:
            name = portable.__name__
            globals()[name] = type(name, (TargetDependentModel, portable), {"__module__": __name__})  # For `pickle`.
        _extend_other_variants(portable)


_extend_other_variants(modeling_tdbert.TargetDependentModel)
