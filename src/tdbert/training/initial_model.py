"""The model that a run starts from."""

from collections.abc import Sequence

import torch

from tdbert.data.loading import Data
from tdbert.files.terminal import summary
from tdbert.modeling.configuration_tdbert import TargetDependentConfig
from tdbert.modeling.headings import read_heading
from tdbert.modeling.schema import OPINION_LAYERS, Record, all_targets, layers_of
from tdbert.options import OptionError, option
from tdbert.runtime.loading import ModelSource
from tdbert.runtime.models import VARIANTS, TargetDependentModel, variant_class

from .recipes import Preset

MAX_CATEGORIES = 1000
_CHOSEN = ("variant", "question", "max_seq_length", "extract", "passage_length", "names_symbols")
# Not the temperature, which holds only for the weights that it was fitted to.
_INHERITED = (*_CHOSEN, "classifier_dropout", "window_step", "complaint_threshold")


def initial_model(source: ModelSource, recipe: Preset, data: Data) -> TargetDependentModel:
    """Start from an encoder, or from a checkpoint, whose head is kept if it has this variant and these labels."""
    settings = {name: getattr(recipe, name) for name in _CHOSEN if getattr(recipe, name) is not None}
    labels = data.labels
    earlier = source.config if source.kind == "checkpoint" else None
    if earlier:
        if recipe.variant and VARIANTS[recipe.variant].asks_question:
            settings.setdefault("extract", False)
        settings = {name: getattr(earlier, name) for name in _INHERITED} | settings
    if recipe.opinions:
        settings |= _opinion_settings(recipe, data.splits["train"], earlier)
    model_class = variant_class(TargetDependentConfig(**settings).variant)
    has_headings = any(read_heading(record.get("heading")) for record in data.splits["train"])
    if not model_class.asks_question and (has_headings or (earlier and earlier.headings)):
        settings["headings"] = True
    if recipe.question is not None and not model_class.asks_question:
        cure = f"Add {option('variant', 'qa-mul')}, or leave out {option('question')}."
        raise OptionError("question", f"{model_class.title} asks no question. {cure}")
    model = model_class.from_encoder(source.location, id2label=dict(enumerate(labels)), **source.hub, **settings)
    model.writes_gitignore = False  # A run uploads by itself, and no pickle.
    if earlier:
        weights = source.model().state_dict()
        if (earlier.variant, earlier.label_names) != (model.variant, labels):
            summary.info(f"{source.name} has another variant or other labels, so only its encoder is kept")
            weights = {name: weight for name, weight in weights.items() if "tagger." in name}
        elif model.linker and earlier.opinions:
            _keep_categories(weights, model.linker.output)
        model.load_state_dict(weights, strict=False)  # Either may be without some heads.
    return model


def _opinion_settings(
    recipe: Preset, records: Sequence[Record], earlier: TargetDependentConfig | None
) -> dict[str, object]:
    """Turn on the opinion outputs that the training data annotates, and those that the checkpoint already has."""
    targets = (target for record in records for target in all_targets(record))
    opinions = [opinion for target in targets for opinion in target.get("opinions") or ()]
    layers = {layer for record in records for layer in layers_of(record)}
    categories: list[str] = []
    if earlier and earlier.opinions:
        layers.update(earlier.opinion_layers or ())
        if recipe.categories is not False:
            categories += earlier.categories or ()
    elif not opinions:
        cause = f"{option('opinions', True)} needs training data that marks opinions, and this has none."
        cure = "Give your file an `opinion` column, or choose a corpus: restaurant-aste, restaurant-acos or products."
        raise OptionError("opinions", f"{cause} {cure}")
    if recipe.categories or categories:
        categories += sorted({item["category"] for item in opinions if item.get("category")} - set(categories))
        if not categories:
            cause = f"{option('categories', True)} needs training data whose opinions have categories. This has none."
            cure = "Give your file a `category` column, or choose a corpus such as restaurant-acos."
            raise OptionError("categories", f"{cause} {cure}")
        if len(categories) > MAX_CATEGORIES:
            raise ValueError(f"The data has {len(categories):,} categories, and the limit is {MAX_CATEGORIES:,}.")
    ordered = [layer for layer in OPINION_LAYERS if layer in layers]
    return {
        "opinions": True,
        "opinion_layers": ordered,
        "categories": categories or None,
        "kinds": bool(earlier and earlier.kinds) or any(opinion.get("kind") for opinion in opinions),
        "statements": bool(earlier and earlier.statements) or any(opinion.get("statement") for opinion in opinions),
    }


def _keep_categories(weights: dict[str, torch.Tensor], layer: torch.nn.Module) -> None:
    """Fit a checkpoint's last layer to a model whose categories are more, or none. New ones come last."""
    for name, new in layer.state_dict().items():
        old = weights[f"linker.output.{name}"][: len(new)]
        weights[f"linker.output.{name}"] = torch.cat([old, new[len(old) :]])
