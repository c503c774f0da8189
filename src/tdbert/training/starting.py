"""The model that a run starts from."""

from typing import Any

from tdbert.modeling.configuration_tdbert import TargetDependentConfig
from tdbert.modeling.modeling_tdbert import MODEL_CLASSES, TargetDependentModel
from tdbert.runtime.onnx.layout import is_export

_MIN_SEQ_LENGTH = 8
# Not the temperature, which holds only for the weights that it was fitted to.
_INHERITED = ("variant", "question", "max_seq_length", "classifier_dropout", "extract")


def check_window(max_seq_length: int) -> None:
    """Refuse a window with no room for a text."""
    if max_seq_length < _MIN_SEQ_LENGTH:
        raise ValueError(f"--max_seq_length is {max_seq_length}. Make it {_MIN_SEQ_LENGTH} or more.")


def start_model(source: str, earlier: Any, labels: list[str], **settings: Any) -> TargetDependentModel:
    """Start from an encoder, or go on from a checkpoint, whose head is kept if it has this variant and these labels."""
    settings = {name: value for name, value in settings.items() if value is not None}
    check_window(settings.get("max_seq_length", _MIN_SEQ_LENGTH))
    is_checkpoint = isinstance(earlier, TargetDependentConfig)
    if is_export(earlier):
        raise ValueError(f"{source} is an ONNX export, which cannot be trained. Give the checkpoint it was made from.")
    if is_checkpoint:
        if settings.get("variant", "td") != "td":
            settings.setdefault("extract", False)
        settings = {name: getattr(earlier, name) for name in _INHERITED} | settings
    model_class = MODEL_CLASSES[TargetDependentConfig(**settings).variant]
    model = model_class.from_encoder(source, id2label=dict(enumerate(labels)), **settings)
    if is_checkpoint:
        weights = MODEL_CLASSES[earlier.variant].from_pretrained(source).state_dict()
        if (earlier.variant, earlier.label_names) != (model.variant, labels):
            print(f"{source} has another variant or other labels: keeping its encoder, and starting a new head")
            weights = {name: weight for name, weight in weights.items() if name.startswith("tagger.")}
        model.load_state_dict(weights, strict=False)  # Either may be without a tagger.
    return model
