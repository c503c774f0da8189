"""The ready models: an adapter from this package and an encoder from the Hub, merged once into the user's cache."""

import hashlib
import shutil
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from safetensors.torch import load_file

from tdbert import model_cards, modeling
from tdbert.files.quoting import did_you_mean
from tdbert.files.terminal import logger
from tdbert.model_cards.card_files import RUN_FILE, Card, fingerprint
from tdbert.modeling.configuration_tdbert import TargetDependentConfig

from .adapters import ADAPTER_FILE, merge_adapter
from .caches import assets_folder, make_once
from .models import variant_class
from .pinned import PINS_FILE, pinned_encoders

PREFIX = "tdbert:"
DEFAULT_MODEL = f"{PREFIX}fast"
# A folder for each model, with the adapter, config and record that `train --preset ready-NAME` wrote.
MODELS = Path(__file__).with_name("ready_models")
CARDS = Path(model_cards.__file__).with_name("ready")


def is_ready_name(name: object) -> bool:
    return str(name).lower().startswith(PREFIX)


def ready_names() -> list[str]:
    return [f"{PREFIX}{file.parent.name}" for file in sorted(MODELS.glob(f"*/{ADAPTER_FILE}"))]


def ready_checkpoint(name: str, **hub: Any) -> Path:
    """Return the folder of a ready model's checkpoint, making it if it is missing or damaged."""
    if (name := name.lower()) not in (names := ready_names()):
        raise ValueError(f"There is no ready model {name}.{did_you_mean(name, names)} There are: {', '.join(names)}.")
    if misplaced := hub.keys() & {"revision", "subfolder"}:
        raise ValueError(f"{name} is part of this package, and has no {misplaced.pop()}. Leave that out.")
    short_name = name.removeprefix(PREFIX)
    folder = assets_folder(hub.get("cache_dir")) / "ready" / f"{short_name}-{_digest(short_name)}"
    make_once(folder, name, partial(_merge, short_name, hub))
    return folder


def _digest(short_name: str) -> str:
    """Hash all that goes into a checkpoint, its code too, so that no release reuses another's cached copy."""
    files = [
        *sorted((MODELS / short_name).iterdir()),
        PINS_FILE,
        CARDS / f"{short_name}.md",
        *sorted(Path(modeling.__file__).parent.glob("*.py")),
    ]
    digest = hashlib.sha256(version("tdbert").encode())
    for file in files:
        digest.update(file.read_bytes())
    return digest.hexdigest()[:16]


def _merge(short_name: str, hub: dict[str, Any], folder: Path) -> None:
    name, shipped = PREFIX + short_name, MODELS / short_name
    config = TargetDependentConfig.from_pretrained(shipped)
    try:
        encoder, tokenizer = pinned_encoders()[str(config.encoder_name)].load(name, **hub)
    except OSError as error:
        raise OSError(
            f"{name} needs its encoder. {error} Connect to the Hub once or, on a machine that is connected, run "
            f"`tdbert export {name} --format checkpoint --output_dir {short_name}` and give that folder as the model."
        ) from error
    model = variant_class(config.variant)(config)
    weights = {f"encoder.{key}": weight for key, weight in encoder.state_dict().items()}
    model.load_state_dict(merge_adapter(weights, load_file(shipped / ADAPTER_FILE)))
    model.writes_gitignore = False
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    shutil.copyfile(shipped / RUN_FILE, folder / RUN_FILE)
    Card.stamped((CARDS / f"{short_name}.md").read_text(encoding="utf-8"), fingerprint(folder)).write(folder)
    logger.info(f"{name} is ready, and is kept in {folder}")
