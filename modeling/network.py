"""The network: one pass of the encoder, the heads that read it, and their losses."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from transformers import AutoModel, PreTrainedModel
from transformers.utils import ModelOutput

from .configuration_tdbert import NO_LABEL, TargetDependentConfig
from .heads import TAGS, OpinionHead, pool_targets, summed_loss


@dataclass
class TargetClassifierOutput(ModelOutput):
    """`logits` is `[texts, targets, classes]`. The other tensors have a row per window.

    A model that extracts gives `tag_logits`, `[rows, tokens, 3]`, and one with opinions `opinion_tag_logits` too.
    Without a `target_mask`, `last_hidden_state` comes in place of `logits`.
    """

    loss: Tensor | None = None
    logits: Tensor | None = None
    hidden_states: tuple[Tensor, ...] | None = None
    attentions: tuple[Tensor, ...] | None = None
    tag_logits: Tensor | None = None
    last_hidden_state: Tensor | None = None
    opinion_tag_logits: Tensor | None = None


class TargetDependentNetwork(PreTrainedModel):
    """An encoder and its heads: `classifier` labels targets, `tagger` finds them, and `linker` finds opinions."""

    config: TargetDependentConfig
    config_class = TargetDependentConfig
    base_model_prefix = "encoder"
    supports_gradient_checkpointing = True
    _supports_sdpa = True
    accepts_loss_kwargs = True

    vectors_per_target = 1  # How many vectors wide `features` is.
    label_smoothing = 0.0  # For the targets' labels. `Trainer`'s own would drop the other heads' losses.

    def __init__(self, config: TargetDependentConfig) -> None:
        super().__init__(config)
        self.encoder = AutoModel.from_config(config.encoder_config)
        if getattr(self.encoder, "pooler", None) is not None:
            self.encoder.pooler = None  # It would get no gradient, which distributed training refuses.

        hidden_size = config.encoder_config.hidden_size
        self.add_layers(hidden_size)
        self.dropout = nn.Dropout(config.classifier_dropout)
        self.classifier = nn.Linear(self.vectors_per_target * hidden_size, len(config.label_names))
        self.tagger = nn.Linear(hidden_size, len(TAGS)) if config.extract else None
        self.linker = OpinionHead(config) if config.opinions else None
        self.post_init()

    def add_layers(self, hidden_size: int) -> None:
        """Create the layers that `features` needs."""

    def features(self, hidden_states: Tensor, pooled: Tensor) -> Tensor:
        """From `[rows, tokens, hidden]` and the targets' `[rows, targets, hidden]`, give the classifier's input."""
        return pooled

    def classify(self, hidden_states: Tensor, target_mask: Tensor) -> Tensor:
        """From the encoder's last layer, give each target's logits, shape `[rows, slots, classes]`."""
        features = self.features(hidden_states, pool_targets(hidden_states, target_mask))
        return self.classifier(self.dropout(features)).float() / self.config.temperature

    def link(self, hidden_states: Tensor, pairs: Tensor) -> Tensor:
        """From the encoder's last layer, give each pair's logits, which `LinkLogits.split` names."""
        return self.get_submodule("linker")(hidden_states, pairs)

    def forward(
        self,
        input_ids: Tensor,
        target_mask: Tensor | None = None,
        attention_mask: Tensor | None = None,
        token_type_ids: Tensor | None = None,
        target_index: Tensor | None = None,
        labels: Tensor | None = None,
        num_items_in_batch: Tensor | int | None = None,
        tags: Tensor | None = None,
        opinion_tags: Tensor | None = None,
        links: Tensor | None = None,
        **kwargs: object,
    ) -> TargetClassifierOutput:
        """Classify every target.

        Args:
            input_ids: Shape `[rows, tokens]`, a row per window or QA pair; `attention_mask` and `token_type_ids` too.
            target_mask: True on each target's tokens, shape `[rows, slots, tokens]`. A model that extracts can do
                without, and `classify` then scores the targets that its tags show, from the same pass.
            target_index: Shape `[texts, targets]`: each target's `row * slots + slot`, or -1 for padding. Without
                it, each row counts as a text.
            labels: Shape `[texts, targets]`, padded with -100.
            num_items_in_batch: The labels in all accumulated batches and processes, which `Trainer` counts.
            tags: For a model that extracts, each token's true tag, shape `[rows, tokens]`, padded with -100.
            opinion_tags: The same for opinion words, if the model has opinions.
            links: With those, shape `[pairs, 13]`: each pair's `PairColumns`, and then its `TruthColumns`.
            **kwargs: For the encoder, such as `output_hidden_states`.
        """
        if target_mask is None and (self.tagger is None or labels is not None):
            raise ValueError("The batch has no `target_mask`. Make it with DataCollatorForTargetClassification.")
        # A collator made without a config sets this flag. Its batches have no questions and no tags.
        if kwargs.pop("assumes_defaults", None) is not None and (self.config.asks_question or self.config.extract):
            raise ValueError("Give the collator the model's config, as its second argument.")
        if token_type_ids is not None:
            kwargs["token_type_ids"] = token_type_ids
        encoded = self.encoder(input_ids=input_ids, attention_mask=attention_mask, **kwargs | {"return_dict": True})
        states = encoded.last_hidden_state
        outputs = {"hidden_states": encoded.hidden_states, "attentions": encoded.attentions}
        if self.tagger is not None:
            outputs["tag_logits"] = self.tagger(self.dropout(states))
        if self.linker is not None:
            outputs["opinion_tag_logits"] = self.linker.tagger(self.dropout(states))
        if target_mask is None:
            return TargetClassifierOutput(last_hidden_state=states, **outputs)
        logits = self.classify(states, target_mask)
        if target_index is not None:
            logits = logits.flatten(0, 1)[target_index]
        if labels is None:
            return TargetClassifierOutput(logits=logits, **outputs)

        total = summed_loss(logits, labels, self.label_smoothing)
        if self.tagger is not None and tags is not None:
            total = total + summed_loss(outputs["tag_logits"], tags)
            if self.linker is not None and opinion_tags is not None and links is not None:
                links = self.links_to_learn(links, outputs, tags, opinion_tags)
                total = total + summed_loss(outputs["opinion_tag_logits"], opinion_tags)
                total = total + self.linker.loss(states, links)
        # Every head's loss is divided by this count, the only one that `Trainer` sums across batches and processes.
        count = (labels != NO_LABEL).sum() if num_items_in_batch is None else num_items_in_batch
        return TargetClassifierOutput(loss=total / torch.as_tensor(count).clamp(min=1), logits=logits, **outputs)

    def links_to_learn(self, links: Tensor, outputs: dict[str, Tensor], tags: Tensor, opinion_tags: Tensor) -> Tensor:
        """Return the links to train on. The tdbert package overrides this to add hard negatives."""
        return links

    def resize_token_embeddings(self, *args: object, **kwargs: object) -> nn.Embedding:
        # The inherited method leaves the encoder's `vocab_size` as it was, and the checkpoint then fails to load.
        return self.encoder.resize_token_embeddings(*args, **kwargs)
