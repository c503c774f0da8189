"""The methods that fine-tune an encoder under a head."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from transformers import set_seed

from tdbert.modeling.collator import DataCollatorForTargetClassification
from tdbert.modeling.configuration_tdbert import TargetDependentConfig
from tdbert.modeling.encoders import load_encoder, position_limit
from tdbert.research.baselines.first_token import FirstToken
from tdbert.research.baselines.fitting import cost_of, fit
from tdbert.research.baselines.layers import Head
from tdbert.research.baselines.method import Cost, Method, Outcome
from tdbert.research.baselines.network import Network
from tdbert.research.baselines.settings import Settings, Setup
from tdbert.research.baselines.task import Task
from tdbert.runtime.loading import find_model
from tdbert.training.recipes import get_preset


@dataclass(frozen=True)
class OnEncoder(Method):
    """A head on the encoder's last layer, with TD-BERT's own recipe, windows and batches.

    Attributes:
        head: Makes the head, given the size of a token's vector.
        question: The second segment, with `{target}` in the target's place. Without one the text goes in alone.
    """

    head: Callable[[int], Head] = FirstToken
    question: str | None = None

    def settings(self, setup: Setup) -> Settings:
        return setup.of_encoder()

    def cost(self, task: Task, setup: Setup) -> Cost:
        return fine_tuning_cost(task, setup, per_target=self.question is not None)

    def run(self, task: Task, setup: Setup, seed: int, folder: Path) -> Outcome:
        set_seed(seed)
        network, collator = self.build(setup.encoder, task.labels, get_preset(setup.preset).max_seq_length)
        return fit(network, collator, task, get_preset(setup.preset), setup.epochs, folder, seed=seed)

    def build(
        self, source: str, labels: list[str], window: int | None
    ) -> tuple[Network, DataCollatorForTargetClassification]:
        """Give the untrained network, and what makes its batches."""
        encoder, pooler, _ = load_encoder(source)
        tokenizer = find_model(source, "encoder").tokenizer()
        config = TargetDependentConfig(id2label=dict(enumerate(labels)))
        config.max_seq_length = min(filter(None, (window, position_limit(encoder))), default=512)
        if self.question is not None:
            config.variant, config.question = "qa-con", self.question  # To the collator, any QA variant is a pair.
        head = self.head(encoder.config.hidden_size)
        if isinstance(head, FirstToken) and pooler is not None:
            head.dense.load_state_dict(pooler.state_dict())
        special_ids = [token for token in tokenizer.all_special_ids if token != tokenizer.unk_token_id]
        network = Network(encoder, head, len(labels), config.classifier_dropout, special_ids)
        return network, DataCollatorForTargetClassification(tokenizer, config)


def encoder_weights(setup: Setup) -> int:
    """About how many weights a token passes through."""
    config = find_model(setup.encoder, "encoder").config
    return 12 * config.num_hidden_layers * config.hidden_size**2


def fine_tuning_cost(task: Task, setup: Setup, per_target: bool) -> Cost:
    """Estimate the work of fine-tuning the encoder, beside which a head's is small."""
    return cost_of(get_preset(setup.preset), task, setup.epochs, per_target, encoder_weights(setup))
