"""What the `correct` preset keeps of the trained model that it fine-tunes on a few texts."""

from collections.abc import Sequence

from tdbert.modeling.configuration_tdbert import TargetDependentConfig
from tdbert.modeling.schema import Record, named
from tdbert.options import option
from tdbert.runtime.loading import find_model

from .recipes import Preset

# The settings that calibration fitted. A few texts are not enough to fit them again.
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


def kept_settings(config: TargetDependentConfig, records: Sequence[Record]) -> dict[str, float]:
    """Give the starting model's calibration. `needs_opinion` is dropped if the records have targets without one."""
    polar = (target for record in records for target in named(record["targets"]) if target["label"] != "neutral")
    needs_opinion = config.needs_opinion and all(target.get("opinions") for target in polar)
    return {name: getattr(config, name) for name in _FITTED} | {"needs_opinion": needs_opinion}
