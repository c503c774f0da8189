"""Going on from a trained model with a few texts of the user's, without forgetting, and telling whether that helped."""

from collections.abc import Sequence
from typing import Any

from tdbert.modeling.collator import DataCollatorForTargetClassification as Collator
from tdbert.modeling.pipeline_tdbert import TargetSentimentPipeline
from tdbert.modeling.schema import Record, named
from tdbert.options import option
from tdbert.runtime.loading import find_model
from tdbert.scoring.comparison import compare_predictions
from tdbert.scoring.evaluation import predict_records

from .distillation import Distillation
from .recipes import Preset

# Of a model's settings, those that were fitted. Few texts cannot fit them again.
_FITTED = ("temperature", "opinion_temperature", "link_threshold")


def kept_labels(recipe: Preset, conflict: bool) -> list[str]:
    """Give the labels of the model to correct, and refuse what would need a new head."""
    config = find_model(recipe.model_name_or_path, "checkpoint").config
    if recipe.variant not in (None, config.variant) or (conflict and "conflict" not in config.label_names):
        labels = ", ".join(config.label_names)
        raise ValueError(
            f"{option('preset', 'correct')} keeps the model's variant ({config.variant}) and labels ({labels}). "
            f"Leave out {option('variant')} and {option('conflict')}, or choose another preset."
        )
    return config.label_names


def kept_settings(config: Any, records: Sequence[Record]) -> dict[str, Any]:
    """Give what a model keeps of its start's calibration. It may find targets without opinions if it is taught some."""
    judged = (target for record in records for target in named(record["targets"]) if target["label"] != "neutral")
    needs_opinion = config.needs_opinion and all(target.get("opinions") for target in judged)
    return {name: getattr(config, name) for name in _FITTED} | {"needs_opinion": needs_opinion}


def start_correcting(model: Any, start: TargetSentimentPipeline, collator: Collator) -> Distillation:
    """Prepare a model for few texts, and give what reminds it of its labels."""
    # Few texts have few of the words, and updating all their vectors would take much of each step.
    model.encoder.get_input_embeddings().requires_grad_(False)
    return Distillation(start.model, collator)


def compare_with_start(
    start: TargetSentimentPipeline, corrected: TargetSentimentPipeline, held_out: Sequence[Record]
) -> dict[str, Any]:
    """Compare the two on texts that neither was trained on."""
    find = start.extracts and corrected.extracts
    return compare_predictions(
        held_out, predict_records(start, held_out, find), predict_records(corrected, held_out, find), start.labels
    )
