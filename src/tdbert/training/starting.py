"""The model that a run starts from."""

from tdbert.files.terminal import summary
from tdbert.modeling.configuration_tdbert import TargetDependentConfig
from tdbert.modeling.modeling_tdbert import VARIANTS, TargetDependentModel
from tdbert.runtime.loading import ModelSource

from .recipes import Preset

_CHOSEN = ("variant", "question", "max_seq_length", "extract")
# Not the temperature, which holds only for the weights that it was fitted to.
_INHERITED = (*_CHOSEN, "classifier_dropout")


def start_model(source: ModelSource, recipe: Preset, labels: list[str]) -> TargetDependentModel:
    """Start from an encoder, or go on from a checkpoint, whose head is kept if it has this variant and these labels."""
    settings = {name: getattr(recipe, name) for name in _CHOSEN if getattr(recipe, name) is not None}
    earlier = source.config if source.kind == "checkpoint" else None
    if earlier:
        if recipe.variant and VARIANTS[recipe.variant].asks_question:
            settings.setdefault("extract", False)
        settings = {name: getattr(earlier, name) for name in _INHERITED} | settings
    model_class = TargetDependentConfig(**settings).model_class
    if recipe.question is not None and not model_class.asks_question:
        raise ValueError(f"{model_class.title} asks no question. Add --variant qa-mul, or leave out --question.")
    model = model_class.from_encoder(source.location, id2label=dict(enumerate(labels)), **settings)
    model.writes_gitignore = False  # A run uploads by itself, and no pickle.
    if earlier:
        weights = source.model().state_dict()
        if (earlier.variant, earlier.label_names) != (model.variant, labels):
            summary.info(f"{source.location} has another variant or other labels, so only its encoder is kept")
            weights = {name: weight for name, weight in weights.items() if name.startswith("tagger.")}
        model.load_state_dict(weights, strict=False)  # Either may be without a tagger.
    return model
