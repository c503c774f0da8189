"""The model card without results, the sections that all model cards share, and updating a folder's card on a save."""

import re
from pathlib import Path
from typing import Any

from huggingface_hub import ModelCardData
from transformers.utils import logging

from tdbert.modeling.configuration_tdbert import HUB_TASK, TargetDependentConfig

from .card_files import CARD_FILE, METRICS_FILE, RUN_FILE, Card, fingerprint, loading_line, run_fingerprint
from .rendering import escape

logger = logging.get_logger("transformers")

METADATA: dict[str, Any] = {
    "library_name": "transformers",
    "pipeline_tag": HUB_TASK,
    "tags": ["tdbert", "target-dependent-sentiment", "aspect-based-sentiment-analysis"],
    "inference": False,  # The Hub's widget has nowhere to type a target.
}
# The Hub refuses a card whose metadata names a dataset or a base model in any other way.
_HUB_ID = re.compile(r"(?:[\w-]+/)?[\w.-]+", re.ASCII)

_OVERVIEW = """\
# {title}

Finds how a text feels about each target that you name: a person, a product, or a part of one. The architecture is
from Gao et al. (2019), *Target-Dependent Sentiment Classification With BERT*.

## Usage

It needs only `torch` and a recent `transformers` 5. `trust_remote_code=True` runs the Python files beside the
weights, so read them first. With the `tdbert` package, `tdbert.pipeline` loads the model without running them.

```python
from transformers import pipeline

{loading}
text = "The soup was cold but the staff were lovely."
for found in classify({{"text": text, "targets": ["soup", "staff"]}}):
    print(found["target"], found["label"], round(found["score"], 2))
```
{usage_notes}
## Model

| Property | Value |
|---|---|
{rows}
"""
_EXTRACTION = "\nGiven a text alone, as in `classify(text)`, it finds the targets itself.\n"
_OPINIONS = """
Each prediction also has `opinions`: what is said of that target, each with its `text`, offsets, `label` and `score`.
"""
_KINDS = "An opinion's `kind` is `specific`, `verdict` (it judges the whole) or `request` (it asks for a change).\n"
_STATEMENTS = """\
An opinion's `statement` has the offsets of the shortest part of the text that makes its point. Its `score` is the
probability that it is there and has this label.
"""
_HEADINGS = """
An input may have a `heading`, such as "What could we do better?": the question that its text answers.
"""
_LAYERS = {"words": "opinion words", "unnamed": "opinions that name no target", "implied": "implied opinions"}
_NO_RESULTS = """
## Data and results

None are recorded for these weights. Measure them on labelled texts of your own, with `tdbert evaluate`, before you
rely on the model.
"""
_LIMITS = """\
- It {scope}, and always picks a label, even where the text holds no opinion.
- Expect more mistakes on other domains and languages than it was trained on, and on sarcasm, comparisons and
  implied opinions. {scores}
- A text longer than the window is cut, and each target is judged from its own window alone.
- It can repeat the biases of its base model and its data. Do not use it alone for decisions about people.
"""


def hub_id(name: str | None) -> str | None:
    """Return a name if the Hub takes it as an id in a card's metadata."""
    return name if name and _HUB_ID.fullmatch(name) else None


def overview(config: TargetDependentConfig, title: str) -> str:
    """The start of every model card: what the model is, and how to run it."""
    rows = {
        "Base model": escape(config.encoder_name or f"A local {config.encoder_config.model_type} encoder"),
        "Labels": ", ".join(map(escape, config.label_names)),
        "Window": f"{config.max_seq_length} tokens",
    }
    if config.asks_question:
        rows["Question about each target"] = escape(config.question)
    if config.passage_length:
        rows["Long texts"] = f"Read as passages of up to {config.passage_length} characters"
    usage_notes = _EXTRACTION if config.extract else ""
    if config.opinions:
        usage_notes += _OPINIONS
        rows["Also finds"] = ", ".join(_LAYERS[layer] for layer in config.opinion_layers or ())
    if config.kinds:
        usage_notes += _KINDS
    if config.statements:
        usage_notes += _STATEMENTS
    if config.headings:
        usage_notes += _HEADINGS
    if config.categories:
        rows["Categories"] = ", ".join(map(escape, config.categories))
    return _OVERVIEW.format(
        title=title,
        loading=loading_line(".", None) + "  # This folder",
        usage_notes=usage_notes,
        rows="\n".join(f"| {name} | {value} |" for name, value in rows.items()),
    )


def limits(config: TargetDependentConfig) -> str:
    """The end of every model card: where the model goes wrong."""
    missed = "opinions" if config.has_layer("unnamed") else "every opinion that names none"
    return _LIMITS.format(
        scope=f"misses some targets and {missed}" if config.extract else "judges only the targets that you name",
        scores="A score is not a calibrated probability."
        if config.temperature == 1
        else "Scores are calibrated for texts like its own data, and may be too high on others.",
    )


def plain_card(config: TargetDependentConfig, title: str) -> Card:
    """Make a card without results, which is valid for any weights with this config."""
    header = ModelCardData(**METADATA, base_model=hub_id(config.encoder_name)).to_yaml()
    body = f"{overview(config, title)}{_NO_RESULTS}\n## Limits\n\n{limits(config)}"
    return Card.stamped(f"---\n{header}\n---\n\n{body}", None)


def refresh_card(folder: Path, config: TargetDependentConfig, title: str) -> None:
    """After a save, make sure that the folder has a card, and move aside any results that describe other weights."""
    card = Card.read(folder / CARD_FILE)
    run = run_fingerprint(folder)
    fingerprints = {CARD_FILE: card.weights if card else None, RUN_FILE: run, METRICS_FILE: run}
    weights = fingerprint(folder) if any(fingerprints.values()) else None
    if stale := [
        name for name, value in fingerprints.items() if value not in (None, weights) and (folder / name).exists()
    ]:
        # They are the user's, so they are not deleted. `Trainer` does not upload names that start with an underscore.
        aside = folder / f"_earlier-results-{len(list(folder.glob('_earlier-results-*'))) + 1}"
        while aside.exists():
            aside = aside.with_name(f"{aside.name}_")
        aside.mkdir()
        for name in stale:
            (folder / name).rename(aside / name)
        logger.warning("Moved %s to %s: the weights that they describe have been replaced.", ", ".join(stale), aside)
    if card is None or CARD_FILE in stale or not (card.is_users or card.weights):
        plain_card(config, title).write(folder)
