"""TD-BERT and its two QA variants (Gao et al. 2019), over any encoder."""

import os
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Self

import torch
from torch import nn
from transformers import AutoModel, PreTrainedModel
from transformers.utils import ModelOutput

from .cards import refresh_card
from .configuration_tdbert import TargetDependentConfig
from .encoders import HUB_OPTIONS, load_encoder, position_limit
from .head_labels import LabelHead, pool_targets, summed_loss
from .head_opinions import OpinionHead
from .head_tags import TagHead
from .permissions import ordinary_permissions
from .pipeline_tdbert import TASK, TargetSentimentPipeline
from .publishing import Origin, ignore_pickles, is_first_process, push_model
from .schema import LABELS, NO_LABEL

VARIANTS: dict[str, type["TargetDependentModel"]] = {}
_SAVING_OPTIONS = ("variant", "safe_serialization", "save_peft_format", "save_original_format")


@dataclass
class TargetClassifierOutput(ModelOutput):
    """`logits` is `[texts, targets, classes]`. The other tensors have a row per window.

    A model that extracts gives `tag_logits`, `[rows, tokens, 3]`, and one with opinions `opinion_tag_logits` too.
    Without a `target_mask`, `last_hidden_state` comes in place of `logits`.
    """

    loss: torch.Tensor | None = None
    logits: torch.Tensor | None = None
    hidden_states: tuple[torch.Tensor, ...] | None = None
    attentions: tuple[torch.Tensor, ...] | None = None
    tag_logits: torch.Tensor | None = None
    last_hidden_state: torch.Tensor | None = None
    opinion_tag_logits: torch.Tensor | None = None


def _class_for(config: Any, asked: Any) -> Any:
    """Give the class of a config's variant, or the one that was asked for if it is of that variant."""
    variant = getattr(config, "variant", None)
    return asked if variant in (None, getattr(asked, "variant", None)) else VARIANTS.get(variant) or config.model_class


def _check_defaults_suit(config: Any, input_ids: torch.Tensor, labels: torch.Tensor | None) -> None:
    names = tuple(config.label_names)
    if labels is not None and labels.max() >= len(names) and names == LABELS[:3]:
        raise ValueError("The batch has a conflict label, which this model lacks. Start it with num_labels=4.")
    is_standard = not (config.asks_question or config.extract) and names in (LABELS, LABELS[:3])
    if not is_standard or input_ids.shape[1] > config.max_seq_length:
        raise ValueError(
            "This batch does not suit the model's variant, labels, window or extraction. Give the collator the "
            "model's config: DataCollatorForTargetClassification(tokenizer, model.config)."
        )


class TargetDependentModel(PreTrainedModel):
    """An encoder, features for each target, dropout and one linear layer. Each variant supplies the features.

    Attributes:
        variant: Its name in configs and flags. A subclass that sets one joins `VARIANTS`.
        title: Its name on cards.
        asks_question: Whether the encoder reads a (text, question) pair for each target, rather than the text once.
        vectors_per_target: How many vectors wide `features` is.
        writes_gitignore: Whether saving guards against the uploads of a plain `Trainer`.
        label_smoothing: For the loss of the targets' labels. `Trainer`'s own would drop the other heads' losses.
    """

    config_class = TargetDependentConfig
    base_model_prefix = "encoder"
    supports_gradient_checkpointing = True
    _supports_sdpa = True
    accepts_loss_kwargs = True

    variant: ClassVar[str]
    title: ClassVar[str]
    asks_question: ClassVar[bool] = False
    vectors_per_target: ClassVar[int] = 1
    writes_gitignore = True
    label_smoothing = 0.0
    _origin: Origin | None = None

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if "variant" in vars(cls):
            VARIANTS.setdefault(cls.variant, cls)

    def __init__(self, config: TargetDependentConfig) -> None:
        if config.variant != self.variant:
            raise ValueError(
                f"The config is for the variant {config.variant!r}, but {type(self).__name__} is {self.variant!r}. "
                f"Use {config.model_class.__name__} or AutoModel, or pass variant={self.variant!r}."
            )
        getattr(config, "variants_in_use", {})[self.variant] = type(self)
        super().__init__(config)
        self.encoder = AutoModel.from_config(config.encoder_config)
        if getattr(self.encoder, "pooler", None) is not None:
            self.encoder.pooler = None  # It would get no gradient, which distributed training refuses.
        limits = [limit for limit in (config.max_seq_length, position_limit(self.encoder)) if limit]
        config.max_seq_length = min(limits, default=512)

        hidden_size = config.encoder_config.hidden_size
        self.add_layers(hidden_size)
        self.dropout = nn.Dropout(config.classifier_dropout)
        self.classifier = LabelHead(self.vectors_per_target * hidden_size, len(config.label_names))
        self.tagger = TagHead(hidden_size) if config.extract else None
        self.linker = OpinionHead(config) if getattr(config, "opinions", False) else None
        self.post_init()

    def add_layers(self, hidden_size: int) -> None:
        """Create the layers that `features` needs."""

    def features(self, hidden_states: torch.Tensor, pooled: torch.Tensor) -> torch.Tensor:
        """From `[rows, tokens, hidden]` and the targets' `[rows, targets, hidden]`, give the classifier's input."""
        return pooled

    def classify(self, hidden_states: torch.Tensor, target_mask: torch.Tensor) -> torch.Tensor:
        """From the encoder's last layer, give each target's logits, shape `[rows, slots, classes]`."""
        features = self.features(hidden_states, pool_targets(hidden_states, target_mask))
        return self.classifier(self.dropout(features)).float() / self.config.temperature

    def link(self, hidden_states: torch.Tensor, pairs: torch.Tensor) -> torch.Tensor:
        """From the encoder's last layer, give each pair's logits, shape `[pairs, 1 + classes + categories]`."""
        return self.get_submodule("linker")(hidden_states, pairs)

    def forward(
        self,
        input_ids: torch.Tensor,
        target_mask: torch.Tensor | None = None,
        attention_mask: torch.Tensor | None = None,
        token_type_ids: torch.Tensor | None = None,
        target_index: torch.Tensor | None = None,
        assumes_defaults: torch.Tensor | None = None,
        labels: torch.Tensor | None = None,
        num_items_in_batch: torch.Tensor | int | None = None,
        tags: torch.Tensor | None = None,
        opinion_tags: torch.Tensor | None = None,
        links: torch.Tensor | None = None,
        **kwargs: Any,
    ) -> TargetClassifierOutput:
        """Classify every target.

        Args:
            input_ids: Shape `[rows, tokens]`, a row per window or QA pair; `attention_mask` and `token_type_ids` too.
            target_mask: True on each target's tokens, shape `[rows, slots, tokens]`. A model that extracts can do
                without, and `classify` then scores the targets that its tags show, from the same pass.
            target_index: Shape `[texts, targets]`: each target's `row * slots + slot`, or -1 for padding. Without
                it, each row counts as a text.
            assumes_defaults: Sent by a collator that has no config, so that a model it does not suit can refuse.
            labels: Shape `[texts, targets]`, padded with -100.
            num_items_in_batch: The labels in all accumulated batches and processes, which `Trainer` counts.
            tags: For a model that extracts, each token's true tag, shape `[rows, tokens]`, padded with -100.
            opinion_tags: The same for opinion words, if the model has opinions.
            links: With those, the batch's pairs and what is true of each, shape `[pairs, 9]`.
            **kwargs: For the encoder, such as `output_hidden_states`.
        """
        if target_mask is None and (self.tagger is None or labels is not None):
            raise ValueError("The batch has no `target_mask`. Make it with DataCollatorForTargetClassification.")
        if target_index is not None and getattr(self, "_is_replica", False):
            raise ValueError(
                "DataParallel has split this batch, and so parted its labels from their texts. Start a process for "
                "each GPU with `accelerate launch`, or use one GPU with CUDA_VISIBLE_DEVICES=0."
            )
        if assumes_defaults is not None:
            _check_defaults_suit(self.config, input_ids, labels)
        if token_type_ids is not None:
            kwargs["token_type_ids"] = token_type_ids
        kwargs["return_dict"] = True
        encoded = self.encoder(input_ids=input_ids, attention_mask=attention_mask, **kwargs)
        states = encoded.last_hidden_state
        tag_logits = None if self.tagger is None else self.tagger(self.dropout(states))
        word_logits = None if self.linker is None else self.linker.tagger(self.dropout(states))
        others = encoded.hidden_states, encoded.attentions, tag_logits
        if target_mask is None:
            return TargetClassifierOutput(None, None, *others, states, word_logits)
        logits = self.classify(states, target_mask)
        if target_index is not None:
            logits = logits.flatten(0, 1)[target_index]

        loss = None
        if labels is not None:
            total = summed_loss(logits, labels, self.label_smoothing)
            if tags is not None and tag_logits is not None:
                # Over the same count, the only one that `Trainer` sums across accumulated batches and processes.
                total = total + summed_loss(tag_logits, tags)
            if links is not None and self.linker is not None:
                tagged: Any = (tag_logits, tags), (word_logits, opinion_tags)
                total = total + self.linker.loss(states, links, *tagged)
            count = (labels != NO_LABEL).sum() if num_items_in_batch is None else num_items_in_batch
            loss = total / torch.as_tensor(count).clamp(min=1)
        return TargetClassifierOutput(loss, logits, *others, None, word_logits)

    @classmethod
    def from_encoder(cls, name: str | os.PathLike[str], **options: Any) -> Self:
        """Start a model from a pretrained encoder, with a new head.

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
    def from_pretrained(cls, pretrained_model_name_or_path: Any, *args: Any, **kwargs: Any) -> Any:
        """Load a whole checkpoint, in float32 unless `dtype` names another type."""
        # `AutoModel` knows one class for all variants, and hands it the config, so the right one is picked here.
        if cls is not (right := _class_for(kwargs.get("config"), cls)):
            return right.from_pretrained(pretrained_model_name_or_path, *args, **kwargs)
        if kwargs.get("dtype") in (None, "auto") and kwargs.get("torch_dtype") in (None, "auto"):
            kwargs["dtype"] = torch.float32
        wants_info = kwargs.pop("output_loading_info", False)
        loaded: Any = super().from_pretrained(pretrained_model_name_or_path, *args, output_loading_info=True, **kwargs)
        model, info = loaded
        if missing := sorted(info["missing_keys"]):
            raise ValueError(
                f"{pretrained_model_name_or_path} is not a whole tdbert checkpoint: it lacks {len(missing)} weights, "
                f"such as {missing[0]}. Copy or download it again."
            )
        model._origin = Origin.of(model, pretrained_model_name_or_path, kwargs)
        return loaded if wants_info else model

    @classmethod
    def _from_config(cls, config: Any, **kwargs: Any) -> Any:
        right = _class_for(config, cls)
        return super()._from_config(config, **kwargs) if cls is right else right._from_config(config, **kwargs)

    def save_pretrained(  # type: ignore[override]
        self,
        save_directory: Any,
        is_main_process: bool = True,
        state_dict: dict[str, Any] | None = None,
        push_to_hub: bool = False,
        **kwargs: Any,
    ) -> None:
        """Save the weights with a card and the code that runs them, the pipeline's included.

        With `push_to_hub=True` it also takes `repo_id`, by default the folder's name, and `push_to_hub`'s options.
        """
        module = TargetSentimentPipeline.__module__.rpartition(".")[2]
        self.config.custom_pipelines = {
            TASK: {"impl": f"{module}.{TargetSentimentPipeline.__name__}", "pt": ["AutoModel"]}
        }
        folder = Path(save_directory)
        if folder.is_file():  # The inherited method only logs this.
            raise FileExistsError(f"{folder} is a file. Give a folder to save the model in.")
        is_writer = is_main_process and is_first_process()
        with ordinary_permissions(folder) if is_writer else nullcontext():
            # A copy, because saving empties it.
            super().save_pretrained(folder, is_main_process, state_dict and dict(state_dict), **kwargs)
        if is_writer:
            refresh_card(folder, self.config)
            if self.writes_gitignore:
                ignore_pickles(folder)
        if push_to_hub and is_main_process:
            repo_id = kwargs.pop("repo_id", None) or folder.resolve().name
            options = {name: value for name, value in kwargs.items() if name not in _SAVING_OPTIONS}
            push_model(self, repo_id, saved_in=folder, state_dict=state_dict, **options)

    def push_to_hub(self, repo_id: str, *, tokenizer: Any = None, **options: Any) -> Any:
        """Upload a whole checkpoint: weights, code, tokenizer, and a card that shows no results of other weights.

        Args:
            repo_id: The repository, as `name` or `owner/name`.
            tokenizer: The model's tokenizer. By default, that of the checkpoint that the model was loaded from.
            **options: As in transformers: `private`, `token`, `revision`, `create_pr`, `commit_message`,
                `commit_description`, `tags` and `max_shard_size`.

        Returns:
            The commit, or `None` in all but the main process.
        """
        return push_model(self, repo_id, tokenizer=tokenizer, **options)

    def resize_token_embeddings(self, *args: Any, **kwargs: Any) -> Any:
        # The inherited method leaves the encoder's `vocab_size` as it was, and the checkpoint then fails to load.
        return self.encoder.resize_token_embeddings(*args, **kwargs)


class BertForTargetDependentClassification(TargetDependentModel):
    """TD-BERT: classifies the maximum over each target's token vectors. One encoder pass serves all targets."""

    variant = "td"
    title = "TD-BERT"


class QuestionModel(TargetDependentModel):
    """The base of the variants that read a question about each target."""

    asks_question = True

    def add_layers(self, hidden_size: int) -> None:
        self.pair_dense = nn.Linear(hidden_size, hidden_size)

    def pair_vector(self, hidden_states: torch.Tensor) -> torch.Tensor:
        """Dense and tanh on the first token of the (text, question) pair, shape `[rows, 1, hidden]`."""
        return torch.tanh(self.pair_dense(hidden_states[:, :1]))


class BertForTargetDependentQAMul(QuestionModel):
    """TD-BERT-QA-MUL: the normalised target vector times the pair's vector. One encoder pass per target."""

    variant = "qa-mul"
    title = "TD-BERT-QA-MUL"

    def add_layers(self, hidden_size: int) -> None:
        super().add_layers(hidden_size)
        # The authors' BatchNorm fails on a batch of one, and depends on how a batch is split across processes.
        self.target_norm = nn.LayerNorm(hidden_size)

    def features(self, hidden_states: torch.Tensor, pooled: torch.Tensor) -> torch.Tensor:
        return self.target_norm(pooled) * self.pair_vector(hidden_states)


class BertForTargetDependentQAConcat(QuestionModel):
    """TD-BERT-QA-CON: the target vector and the pair's vector, side by side. One encoder pass per target."""

    variant = "qa-con"
    title = "TD-BERT-QA-CON"
    vectors_per_target = 2

    def features(self, hidden_states: torch.Tensor, pooled: torch.Tensor) -> torch.Tensor:
        return torch.cat([pooled, self.pair_vector(hidden_states).expand_as(pooled)], dim=-1)


TargetDependentModel.register_for_auto_class("AutoModel")
