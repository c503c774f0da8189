"""The configuration shared by TD-BERT and its QA variants."""

from typing import Any, ClassVar

from transformers import AutoConfig, PreTrainedConfig

FORMAT_VERSION = 3
LABELS = ("negative", "neutral", "positive", "conflict")
NO_LABEL = -100
# Annotation layers that a corpus may have: opinion words, opinions with no target, and opinions with no such words.
OPINION_LAYERS = ("words", "unnamed", "implied")
# A specific opinion names a part, a quality or an event. A verdict judges the whole. A request asks for a change.
KINDS = ("specific", "verdict", "request")
# The Hub knows only stock tasks. It files these models under this one, and names it in "Use this model".
HUB_TASK = "text-classification"


class _OneTask(dict[str, object]):
    """`custom_pipelines`, with `HUB_TASK` as an alias. A real second entry would make `pipeline` demand a task."""

    def __contains__(self, task: object) -> bool:
        return task == HUB_TASK or super().__contains__(task)

    def __missing__(self, task: str) -> object:
        return next(iter(self.values()))

    def __reduce__(self) -> tuple[object, ...]:
        return dict, (dict(self),)  # Copies are plain, such as that in `to_dict`.


class TargetDependentConfig(PreTrainedConfig):
    """An encoder's configuration, plus what turns it into a classifier of targets.

    Args:
        encoder_config: The encoder's own configuration, or its dictionary. BERT-base by default.
        encoder_name: The Hub id that the encoder came from. Never a local path.
        variant: The model's name, such as "td" or "qa-mul". Those that start with "qa-" ask a question.
        question: What the QA variants ask about each target, with `{target}` in its place.
        classifier_dropout: Dropout on the features of the last linear layer.
        max_seq_length: Tokens in one window. tdbert fills in the encoder's limit where this is `None`.
        extract: Whether the model also finds targets, with a tagging head on the same encoder pass.
        temperature: What the logits are divided by, so that scores are probabilities. It changes no label.
        opinions: Whether the model also finds opinions and links them to targets. It then extracts too.
        opinion_layers: The annotation layers that it was trained on: "words", "unnamed" and "implied", by default all.
        categories: The names that it chooses from for each link, if any.
        kinds: Whether it gives each opinion one of `KINDS`.
        statements: Whether it finds each opinion's statement. It then tags events as it does opinion words.
        headings: Whether it reads the heading that a text answers, as context.
        opinion_temperature: The same as `temperature`, for links and their labels.
        presence_calibration: With statements, the Platt scaling (slope, intercept) of the opinion tagger's confidence.
        link_threshold: An opinion is kept if the probability that it exists and has its label is above this.
        complaint_threshold: Without statements, an optional lower threshold for implied negative opinions.
        needs_opinion: Whether to drop an extracted target that has no linked opinion, unless it is neutral.
        window_step: How far apart a long text's windows start, as a share of a window.
        passage_length: If set, a text with more characters is cut at sentence ends, and each passage is read alone.
        names_symbols: Whether an emoji that the vocabulary lacks is read as its Unicode name.
        format_version: The checkpoint's format. It is 3 with kinds, statements or headings, and otherwise 2.
    """

    model_type = "tdbert"
    sub_configs: ClassVar[dict[str, type]] = {"encoder_config": AutoConfig}
    # `Trainer` would otherwise gather them beside the logits.
    keys_to_ignore_at_inference: ClassVar[list[str]] = ["tag_logits", "opinion_tag_logits"]

    encoder_config: Any = None
    encoder_name: str | None = None
    variant: str = "td"
    question: str = "What do you think of the {target} of it?"
    classifier_dropout: float = 0.1
    max_seq_length: int | None = None
    extract: bool = False
    temperature: float = 1.0
    opinions: bool = False
    opinion_layers: list[str] | None = None
    categories: list[str] | None = None
    kinds: bool = False
    statements: bool = False
    headings: bool = False
    opinion_temperature: float = 1.0
    presence_calibration: list[float] | None = None
    link_threshold: float = 0.5
    complaint_threshold: float | None = None
    needs_opinion: bool = False
    window_step: float = 0.5
    passage_length: int | None = None
    names_symbols: bool = False
    format_version: int = FORMAT_VERSION

    def __post_init__(self, **kwargs: Any) -> None:
        # Loaded as one of ours, a plain encoder would come out with random weights and only a warning.
        if (other := kwargs.get("model_type", "tdbert")) != "tdbert":
            raise ValueError(f"This is a {other} model, not a tdbert checkpoint. Start from it with `from_encoder`.")
        if self.format_version > FORMAT_VERSION:
            raise ValueError(
                f"This checkpoint has format {self.format_version}, and the installed tdbert reads formats up to "
                f"{FORMAT_VERSION}. Upgrade tdbert."
            )
        self.format_version = FORMAT_VERSION if self.kinds or self.statements or self.headings else 2
        self.opinions = bool(self.opinions or self.categories or self.kinds or self.statements)
        if self.opinions:
            self.extract = True
            self.opinion_layers = list(OPINION_LAYERS if self.opinion_layers is None else self.opinion_layers)
        self._number_labels(kwargs.get("num_labels", 3))
        if not isinstance(self.encoder_config, PreTrainedConfig):
            self.encoder_config = AutoConfig.for_model(**(self.encoder_config or {"model_type": "bert"}))
        self.encoder_config._name_or_path = ""  # It may be a path on the user's machine, and would be saved.
        if kwargs.get("custom_pipelines"):
            kwargs["custom_pipelines"] = _OneTask(kwargs["custom_pipelines"])
        super().__post_init__(**kwargs)

    def _number_labels(self, count: int) -> None:
        if self.id2label is None and self.label2id:
            self.id2label = {int(index): label for label, index in self.label2id.items()}
        if self.id2label is None:
            if count not in (3, 4):
                raise ValueError(f"{count} labels need names. Pass them, as in id2label={{0: 'bad', 1: 'good'}}.")
            self.id2label = dict(enumerate(LABELS[:count]))
        self.label2id = {label: int(index) for index, label in self.id2label.items()}
        if sorted(self.label2id.values()) != list(range(len(self.id2label))):
            raise ValueError(
                f"id2label is {self.id2label}. Number the labels from 0 without gaps, and give each its own name, "
                "as in {0: '-1', 1: '0', 2: '1'}."
            )

    @property
    def asks_question(self) -> bool:
        """Whether the encoder reads a (text, question) pair for each target."""
        return self.variant.startswith("qa-")

    @property
    def label_names(self) -> list[str]:
        """The labels in the order of the logits."""
        return [label for _, label in sorted((self.id2label or {}).items())]

    def has_layer(self, layer: str) -> bool:
        """Whether the model has learnt this one of `OPINION_LAYERS`."""
        return layer in (self.opinion_layers or ())


TargetDependentConfig.register_for_auto_class()
