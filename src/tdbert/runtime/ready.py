"""The ready models: an adapter from this package and an encoder from the Hub, merged once into the user's cache."""

import hashlib
import json
import shutil
from importlib.metadata import version
from pathlib import Path
from typing import Any

from huggingface_hub import cached_assets_path, constants, hf_hub_download, try_to_load_from_cache
from huggingface_hub.utils import httpx
from safetensors import safe_open
from safetensors.torch import load_file
from transformers import AutoTokenizer

from tdbert import model_cards, modeling
from tdbert.files.findings import did_you_mean
from tdbert.files.outputs import locked, write_json
from tdbert.files.terminal import logger
from tdbert.modeling.cards import RUN_FILE, Card, fingerprint
from tdbert.modeling.configuration_tdbert import TargetDependentConfig
from tdbert.modeling.encoders import load_encoder

from .adapters import ADAPTER_FILE, ENCODER_FILE, describe_encoder, merge_adapter

PREFIX = "tdbert:"
DEFAULT_MODEL = f"{PREFIX}fast"
# A folder for each model, with the adapter, config and record that `train --preset ready-NAME` wrote.
MODELS = Path(__file__).with_name("ready_models")
CARDS = Path(model_cards.__file__).with_name("ready")
_SIZES_FILE = ".sizes.json"


def is_ready_name(name: object) -> bool:
    """Whether this is written as a ready model's name."""
    return str(name).lower().startswith(PREFIX)


def ready_names() -> list[str]:
    """Name the ready models that this installation has."""
    return [f"{PREFIX}{file.parent.name}" for file in sorted(MODELS.glob(f"*/{ADAPTER_FILE}"))]


def ready_checkpoint(name: str, **hub: Any) -> Path:
    """Give the folder of a ready model's checkpoint, making it first if need be. `hub` bears on its encoder."""
    if (name := name.lower()) not in (names := ready_names()):
        raise ValueError(f"There is no ready model {name}.{did_you_mean(name, names)} There are: {', '.join(names)}.")
    if misplaced := hub.keys() & {"revision", "subfolder"}:
        raise ValueError(f"{name} is part of this package, and has no {misplaced.pop()}. Leave that out.")
    own = name.removeprefix(PREFIX)
    folder = cached_assets_path("tdbert", "ready") / f"{own}-{_digest(own)}"
    if _is_whole(folder):  # Without the lock, so that the cache may be read-only.
        return folder
    with locked(folder.with_suffix(".lock"), wait=True):
        if not _is_whole(folder):
            shutil.rmtree(folder, ignore_errors=True)  # It is damaged, or from a run that was killed.
            _merge(own, folder, hub)
            write_json(folder / _SIZES_FILE, _sizes(folder))
            logger.info(f"{name} is ready, and is kept in {folder}")
    return folder


def _digest(own: str) -> str:
    """Hash all that goes into a checkpoint, its code too, so that a new release never takes an old one's."""
    files = [
        *sorted((MODELS / own).iterdir()),
        CARDS / f"{own}.md",
        *sorted(Path(modeling.__file__).parent.glob("*.py")),
    ]
    digest = hashlib.sha256(version("tdbert").encode())
    for file in files:
        digest.update(file.read_bytes())
    return digest.hexdigest()[:16]


def _sizes(folder: Path) -> dict[str, int]:
    return {file.name: file.stat().st_size for file in folder.iterdir() if file.name != _SIZES_FILE}


def _is_whole(folder: Path) -> bool:
    try:
        return json.loads((folder / _SIZES_FILE).read_bytes()).items() <= _sizes(folder).items()
    except (OSError, ValueError):
        return False


def _merge(own: str, folder: Path, hub: dict[str, Any]) -> None:
    config = TargetDependentConfig.from_pretrained(MODELS / own)
    with safe_open(MODELS / own / ADAPTER_FILE, "pt") as stored:
        expected = stored.metadata()
    name, encoder_name = PREFIX + own, str(config.encoder_name)
    try:
        if not try_to_load_from_cache(encoder_name, ENCODER_FILE, hub.get("cache_dir")):
            size = f"{int(expected['bytes']) / 1e6:.0f} MB"
            logger.warning(f"{name} needs the encoder {encoder_name} ({size}). Downloading it, once.")
        found = describe_encoder(hf_hub_download(encoder_name, ENCODER_FILE, **hub))
        tokenizer = AutoTokenizer.from_pretrained(encoder_name, trust_remote_code=False, **hub)
        encoder = load_encoder(encoder_name, **hub)[0] if found == expected else None
    except (OSError, httpx.HTTPError) as error:
        cause = "HF_HUB_OFFLINE is set" if constants.is_offline_mode() else str(error).partition("\n")[0]
        raise OSError(
            f"{name} needs the encoder {encoder_name}, which could not be downloaded ({cause}). Connect once or, on a "
            f"machine that is connected, run `tdbert export {name} --format checkpoint --output_dir {own}` and give "
            "that folder as the model."
        ) from error
    if encoder is None:
        raise ValueError(
            f"This copy of {encoder_name} is not the one that {name} was trained on: its SHA-256 differs. Fetch it "
            f"again with `hf download {encoder_name} {ENCODER_FILE} --force-download`. If it still differs, the "
            "encoder has changed on the Hub: upgrade tdbert."
        )
    model = config.model_class(config)
    weights = {f"encoder.{key}": weight for key, weight in encoder.state_dict().items()}
    model.load_state_dict(merge_adapter(weights, load_file(MODELS / own / ADAPTER_FILE)))
    model.writes_gitignore = False
    model.save_pretrained(folder)
    shutil.copymode(folder / "config.json", folder / ENCODER_FILE)  # Else only its owner can use a shared cache.
    tokenizer.save_pretrained(folder)
    shutil.copyfile(MODELS / own / RUN_FILE, folder / RUN_FILE)
    Card.stamped((CARDS / f"{own}.md").read_text(encoding="utf-8"), fingerprint(folder)).write(folder)
