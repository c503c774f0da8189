"""A checkpoint's card: the one without results, and the stamp that ties results to the weights that earned them."""

import hashlib
import html
import json
import re
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

from transformers.modeling_utils import load_state_dict
from transformers.utils import logging

from .configuration_tdbert import HUB_TASK, SINCE_FORMAT_2

logger = logging.get_logger("transformers")

CARD_FILE = "README.md"
RUN_FILE = "run.json"
METRICS_FILE = "metrics.json"
MIXTURE_TYPE = "mixture"
METADATA: dict[str, Any] = {
    "library_name": "transformers",
    "pipeline_tag": HUB_TASK,
    "tags": ["tdbert", "target-dependent-sentiment", "aspect-based-sentiment-analysis"],
    "inference": False,  # The Hub's widget has nowhere to type a target.
}

# Control characters but the line feed, marks that reorder or break a line, and halves of surrogate pairs.
_UNPRINTABLE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
# The Hub refuses a card whose metadata names a dataset or a base model in any other way.
_HUB_ID = re.compile(r"(?:[\w-]+/)?[\w.-]+", re.ASCII)
_JOINED_CORPORA = re.compile(r"^(      type: )[\w-]+(?:\+[\w-]+)+$", re.MULTILINE)
_STAMP = re.compile(r"^<!-- tdbert card: weights=(\w+) text=(\w+) -->$", re.MULTILINE)
_LOADING = re.compile(r'^classify = pipeline\("target-sentiment", model=.*trust_remote_code=True\).*$', re.MULTILINE)
_FIGURE = re.compile(
    r"^model-index:"
    r"|(accuracy|f1)\b.{0,80}?\d(\.\d| ?%)"  # "Accuracy: 0.91", in a table too
    r"|\d(\.\d+| ?%)\W+(accuracy|macro|f1)",  # "91% accuracy"
    re.IGNORECASE | re.MULTILINE | re.DOTALL,
)
# The same weights score differently if one of these changes.
_SCORED_SETTINGS = ("id2label", "variant", "question", "max_seq_length", "temperature")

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
{extraction}
## Model

| Property | Value |
|---|---|
{rows}
"""
_EXTRACTION = "\nGiven a text alone, as in `classify(text)`, it finds the targets itself.\n"
_OPINIONS = """
Each prediction also has `opinions`: what is said of that target, each with its `text`, offsets, `label` and `score`.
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


@dataclass(frozen=True)
class Card:
    """The text of a README, whoever wrote it."""

    text: str

    @classmethod
    def read(cls, path: str | Path) -> "Card | None":
        """Read a card, if there is one."""
        return cls(Path(path).read_text(encoding="utf-8", errors="replace")) if Path(path).is_file() else None

    @classmethod
    def stamped(cls, text: str, weights: str | None) -> "Card":
        """Mark a text as generated, and as showing the results of the weights with this fingerprint."""
        text = _STAMP.sub("", text).strip()
        return cls(f"{text}\n\n<!-- tdbert card: weights={weights or 'any'} text={_digest(text)} -->\n")

    @property
    def weights(self) -> str | None:
        """The fingerprint of the weights whose results it shows."""
        stamp = _STAMP.search(self.text)
        return stamp[1] if stamp and stamp[1] != "any" else None

    @property
    def is_users(self) -> bool:
        """Whether a person wrote or edited it."""
        if stamp := _STAMP.search(self.text):
            return stamp[2] != _digest(self.text)
        # What `tokenizer.push_to_hub` leaves in a new repository is nobody's work.
        return bool(self.text.strip()) and "This model card has been automatically generated." not in self.text

    def may_mislead(self, weights: str) -> bool:
        """Whether it shows results that are not known to be those of the weights with this fingerprint."""
        return self.weights != weights if self.weights else bool(_FIGURE.search(self.text))

    def loading_from(self, repo_id: str, revision: str | None) -> "Card":
        """Point the usage example at a repository."""
        return Card(_LOADING.sub(lambda _: _loading_line(repo_id, revision), self.text))

    def with_valid_dataset_types(self) -> "Card":
        """Rename the dataset type `a+b`, which stored cards may have and the Hub refuses."""
        metadata, divider, body = self.text.partition("\n---\n")
        text = _JOINED_CORPORA.sub(rf"\1{MIXTURE_TYPE}", metadata) + divider + body
        return Card(text) if self.is_users or text == self.text else Card.stamped(text, self.weights)

    def write(self, folder: Path) -> None:
        """Write it as a folder's README."""
        (folder / CARD_FILE).write_text(self.text, encoding="utf-8")


def printable(text: str) -> str:
    """Spell out what could move a terminal's cursor or reorder a line, as Python writes it in a string."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def escape(value: object) -> str:
    """Make a user's words plain text in Markdown, in a table's cell too."""
    text = re.sub(r"[\\`*_\[\]|~$:@#]", r"\\\g<0>", printable(" ".join(str(value).split())))
    return html.escape(text, quote=False)


def hub_id(name: str | None) -> str | None:
    """Give a name if the Hub takes it as an id in a card's metadata."""
    return name if name and _HUB_ID.fullmatch(name) else None


def overview(config: Any) -> str:
    """The start of every model card: what the model is, and how to run it."""
    rows = {
        "Base model": escape(config.encoder_name or f"A local {config.encoder_config.model_type} encoder"),
        "Labels": ", ".join(map(escape, config.label_names)),
        "Window": f"{config.max_seq_length} tokens",
        **({"Question about each target": escape(config.question)} if config.asks_question else {}),
    }
    if length := getattr(config, "passage_length", None):
        rows["Long texts"] = f"Read as passages of up to {length} characters"
    if has_opinions := getattr(config, "opinions", False):
        rows["Also finds"] = ", ".join(_LAYERS[layer] for layer in config.opinion_layers)
        rows |= {"Categories": ", ".join(map(escape, config.categories))} if config.categories else {}
    return _OVERVIEW.format(
        title=config.model_class.title,
        loading=_loading_line(".", None) + "  # This folder",
        extraction=_EXTRACTION * config.extract + _OPINIONS * has_opinions,
        rows="\n".join(f"| {name} | {value} |" for name, value in rows.items()),
    )


def limits(config: Any) -> str:
    """The end of every model card: where the model goes wrong."""
    missed = (
        "opinions" if "unnamed" in (getattr(config, "opinion_layers", None) or ()) else "every opinion that names none"
    )
    return _LIMITS.format(
        scope=f"misses some targets and {missed}" if config.extract else "judges only the targets that you name",
        scores="A score is not a calibrated probability."
        if config.temperature == 1
        else "Scores are calibrated for texts like its own data, and may be too high on others.",
    )


def hub_client() -> Any:
    """Give `huggingface_hub`, which is installed with transformers."""
    return import_module("huggingface_hub")


def plain_card(config: Any) -> Card:
    """A card that is true of any weights with this config."""
    header = hub_client().ModelCardData(**METADATA, base_model=hub_id(config.encoder_name)).to_yaml()
    return Card.stamped(f"---\n{header}\n---\n\n{overview(config)}{_NO_RESULTS}\n## Limits\n\n{limits(config)}", None)


def fingerprint(folder: Path) -> str:
    """Hash a saved model's weights and the settings that bear on its results, however the weights are sharded."""
    files = list(folder.glob("model.safetensors")) or folder.glob("model-*-of-*.safetensors")
    tensors = {
        # As float32, which is how they load.
        name: hashlib.sha256(tensor.float().contiguous().numpy().data).hexdigest()
        for file in files
        for name, tensor in load_state_dict(str(file)).items()
    }
    config = json.loads((folder / "config.json").read_text(encoding="utf-8"))
    # Without the names, which transformers may respell when it saves.
    parts = [*(tensors[name] for name in sorted(tensors)), *(config.get(name) for name in _SCORED_SETTINGS)]
    parts += [config[name] for name in SINCE_FORMAT_2[1:] if name in config]
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


def run_fingerprint(folder: Path) -> str | None:
    """The fingerprint of the weights that a folder's result files describe, if `tdbert train` wrote them."""
    try:
        recorded = json.loads((folder / RUN_FILE).read_text(encoding="utf-8"))["fingerprint"]
    except (OSError, ValueError, LookupError, TypeError):
        return None
    return recorded if isinstance(recorded, str) and recorded.isalnum() else None


def refresh_card(folder: Path, config: Any) -> None:
    """After a save, give the folder a card, and move the results of the weights that it held before out of the way."""
    card = Card.read(folder / CARD_FILE)
    run = run_fingerprint(folder)
    owners = {CARD_FILE: card.weights if card else None, RUN_FILE: run, METRICS_FILE: run}
    weights = fingerprint(folder) if any(owners.values()) else None
    if stale := [name for name, owner in owners.items() if owner not in (None, weights) and (folder / name).exists()]:
        # Moved, because results are the user's. `Trainer` does not upload names that start with an underscore.
        aside = folder / f"_earlier-results-{len(list(folder.glob('_earlier-results-*'))) + 1}"
        while aside.exists():
            aside = aside.with_name(f"{aside.name}_")
        aside.mkdir()
        for name in stale:
            (folder / name).rename(aside / name)
        logger.warning("Moved %s to %s: the weights that they describe have been replaced.", ", ".join(stale), aside)
    if card is None or CARD_FILE in stale or not (card.is_users or card.weights):
        plain_card(config).write(folder)


def _loading_line(name: str, revision: str | None) -> str:
    branch = f", revision={json.dumps(revision)}" if revision not in (None, "main") else ""
    return f'classify = pipeline("target-sentiment", model={json.dumps(name)}{branch}, trust_remote_code=True)'


def _digest(text: str) -> str:
    # Without the line that a push rewrites, which is no edit of the user's.
    return hashlib.sha256(_LOADING.sub("", _STAMP.sub("", text)).strip().encode()).hexdigest()[:16]
