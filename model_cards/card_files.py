"""The files that describe a checkpoint, and the fingerprint that ties results to the weights that produced them."""

import hashlib
import json
import re
from dataclasses import dataclass
from pathlib import Path

from transformers.modeling_utils import load_state_dict

CARD_FILE = "README.md"
RUN_FILE = "run.json"
METRICS_FILE = "metrics.json"
MIXTURE_TYPE = "mixture"
_JOINED_CORPORA = re.compile(r"^(      type: )[\w-]+(?:\+[\w-]+)+$", re.MULTILINE)
_STAMP = re.compile(r"^<!-- tdbert card: weights=(\w+) text=(\w+) -->$", re.MULTILINE)
_LOADING = re.compile(r'^classify = pipeline\("target-sentiment", model=.*trust_remote_code=True\).*$', re.MULTILINE)
_REPORTED_METRIC = re.compile(
    r"^model-index:"
    r"|(accuracy|f1)\b.{0,80}?\d(\.\d| ?%)"  # "Accuracy: 0.91", in a table too
    r"|\d(\.\d+| ?%)\W+(accuracy|macro|f1)",  # "91% accuracy"
    re.IGNORECASE | re.MULTILINE | re.DOTALL,
)
# The same weights score differently if one of these changes.
_SCORED_SETTINGS = ("id2label", "variant", "question", "max_seq_length", "temperature")
_FORMAT_2_SETTINGS = (
    *("opinion_layers", "categories", "opinion_temperature", "link_threshold", "needs_opinion"),
    *("window_step", "passage_length", "names_symbols", "complaint_threshold"),
)
_FORMAT_3_SETTINGS = ("kinds", "statements", "headings", "presence_calibration")


@dataclass(frozen=True)
class Card:
    """The text of a README, whoever wrote it."""

    text: str

    @classmethod
    def read(cls, path: str | Path) -> "Card | None":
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
        # `tokenizer.push_to_hub` leaves a blank template in a new repository, which is safe to replace.
        return bool(self.text.strip()) and "This model card has been automatically generated." not in self.text

    def may_mislead(self, weights: str) -> bool:
        """Whether it shows results that are not known to be those of the weights with this fingerprint."""
        return self.weights != weights if self.weights else bool(_REPORTED_METRIC.search(self.text))

    def loading_from(self, repo_id: str, revision: str | None) -> "Card":
        """Point the usage example at a repository."""
        return Card(_LOADING.sub(lambda _: loading_line(repo_id, revision), self.text))

    def with_valid_dataset_types(self) -> "Card":
        """Rename the dataset type `a+b`, which stored cards may have and the Hub refuses."""
        metadata, divider, body = self.text.partition("\n---\n")
        text = _JOINED_CORPORA.sub(rf"\1{MIXTURE_TYPE}", metadata) + divider + body
        return Card(text) if self.is_users or text == self.text else Card.stamped(text, self.weights)

    def write(self, folder: Path) -> None:
        """Write it as a folder's README."""
        (folder / CARD_FILE).write_text(self.text, encoding="utf-8")


def settings_to_hash(config: dict[str, object]) -> dict[str, object]:
    """Reduce a config to the oldest format version that can express it, so that hashes in stored files stay valid."""
    if any(map(config.get, _FORMAT_3_SETTINGS)):
        return config
    config = {name: value for name, value in config.items() if name not in _FORMAT_3_SETTINGS}
    if config.get("window_step", 0.5) != 0.5 or any(map(config.get, ("opinions", "passage_length", "names_symbols"))):
        return config
    earlier = {name: value for name, value in config.items() if name not in ("opinions", *_FORMAT_2_SETTINGS)}
    return earlier | {"format_version": 1}


def fingerprint(folder: Path) -> str:
    """Hash a saved model's weights and the settings that bear on its results, however the weights are sharded."""
    files = list(folder.glob("model.safetensors")) or folder.glob("model-*-of-*.safetensors")
    tensors = {
        # As float32, which is how they load.
        name: hashlib.sha256(tensor.float().contiguous().numpy().data).hexdigest()
        for file in files
        for name, tensor in load_state_dict(str(file)).items()
    }
    config = settings_to_hash(json.loads((folder / "config.json").read_text(encoding="utf-8")))
    # The tensors' names are not hashed, because transformers may rename them when it saves.
    parts = [*(tensors[name] for name in sorted(tensors)), *(config.get(name) for name in _SCORED_SETTINGS)]
    parts += [config[name] for name in (*_FORMAT_2_SETTINGS, *_FORMAT_3_SETTINGS) if name in config]
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


def run_fingerprint(folder: Path) -> str | None:
    """The fingerprint of the weights that a folder's result files describe, if `tdbert train` wrote them."""
    try:
        recorded = json.loads((folder / RUN_FILE).read_text(encoding="utf-8"))["fingerprint"]
    except (OSError, ValueError, LookupError, TypeError):
        return None
    return recorded if isinstance(recorded, str) and recorded.isalnum() else None


def loading_line(name: str, revision: str | None) -> str:
    """The line of a card's usage example that loads the model."""
    branch = f", revision={json.dumps(revision)}" if revision not in (None, "main") else ""
    return f'classify = pipeline("target-sentiment", model={json.dumps(name)}{branch}, trust_remote_code=True)'


def _digest(text: str) -> str:
    # The loading line is left out: a push rewrites it, and that must not count as an edit by the user.
    return hashlib.sha256(_LOADING.sub("", _STAMP.sub("", text)).strip().encode()).hexdigest()[:16]
