"""The encoders that tdbert chooses for the user: each file is pinned by its hash, and taken from the cache first."""

import hashlib
import json
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypedDict

import torch
from huggingface_hub import constants, hf_hub_download, is_offline_mode
from huggingface_hub.errors import HfHubHTTPError
from huggingface_hub.file_download import repo_folder_name
from huggingface_hub.utils import httpx
from safetensors.torch import load_file
from transformers import MODEL_MAPPING, AutoConfig, AutoTokenizer, PreTrainedModel, PreTrainedTokenizerBase

from tdbert.files.terminal import logger

from .adapters import ENCODER_FILE
from .caches import checksum
from .downloads import download_failure
from .encoders import quietly

PINS_FILE = Path(__file__).with_name("ready_models") / "encoders" / "pins.json"


class PinnedFile(TypedDict):
    """A file's size, its SHA-256, and a checksum that is quick enough for every start."""

    bytes: int
    sha256: str
    xxh3_128: str


@dataclass(frozen=True)
class PinnedEncoder:
    """A Hub id, a commit, and all the files of it that are read."""

    name: str
    revision: str
    files: dict[str, PinnedFile]

    def load(
        self, needed_by: str, *, quick_check: bool = False, **hub: Any
    ) -> tuple[PreTrainedModel, PreTrainedTokenizerBase]:
        """Return the encoder, without its pooler, and its tokenizer. If the cache has them whole, no request is made.

        Args:
            needed_by: The subject of the message that announces a download.
            quick_check: Check cached files by their checksum, in place of their SHA-256.
            **hub: `token`, `cache_dir` and `local_files_only`.
        """
        paths = {}
        wanted = {}  # The files to download, each with whether the cache has a copy that does not match.
        for file in sorted(self.files, key=lambda file: self.files[file]["bytes"]):  # A wrong config fails early.
            copies = self._cached_copies(file, hub.get("cache_dir"))
            if whole := next((path for path in copies if self._matches(file, path, quick_check)), None):
                paths[file] = whole
            else:
                wanted[file] = bool(copies)
        damaged = ", ".join(file for file, is_cached in wanted.items() if is_cached)
        damage = f"The cached copy of {self.name} is damaged, or of another version ({damaged}). " if damaged else ""
        if wanted and (hub.get("local_files_only") or is_offline_mode()):
            setting = "HF_HUB_OFFLINE" if is_offline_mode() else "local_files_only"
            raise OSError(f"{damage}{self.name} could not be downloaded ({setting} is set).")
        if wanted:
            size = sum(self.files[file]["bytes"] for file in wanted) / 1e6
            logger.warning(f"{damage}{needed_by} needs the encoder {self.name} ({size:.0f} MB). Downloading it, once.")
        for file, is_cached in wanted.items():
            try:
                paths[file] = self._download(file, force_download=is_cached, **hub)
            except (OSError, ValueError, RuntimeError, httpx.HTTPError) as error:  # Xet raises RuntimeError.
                raise OSError(f"{damage}{self.name} could not be downloaded ({download_failure(error)}).") from error
            if not self._matches(file, paths[file], quick_check=False):
                raise OSError(
                    f"The {file} that was downloaded for {self.name} is not that of revision {self.revision}: its "
                    "SHA-256 differs. If HF_ENDPOINT names a mirror, that has another version."
                )
        return _open(paths)

    def _cached_copies(self, file: str, cache_dir: str | Path | None) -> list[Path]:
        """Return the file from every cached revision, the pinned one first. A mirror has its own commit hashes."""
        cache = Path(cache_dir or constants.HF_HUB_CACHE).expanduser()
        copies = (cache / repo_folder_name(repo_id=self.name, repo_type="model")).glob(f"snapshots/*/{file}")
        return sorted(filter(Path.is_file, copies), key=lambda path: path.parent.name != self.revision)

    def _matches(self, file: str, path: Path, quick_check: bool) -> bool:
        if quick_check:
            return checksum(path) == self.files[file]["xxh3_128"]
        with path.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest() == self.files[file]["sha256"]

    def _download(self, file: str, **options: Any) -> Path:
        try:
            return Path(hf_hub_download(self.name, file, revision=self.revision, **options))
        except (OSError, ValueError) as error:
            if not (isinstance(error, HfHubHTTPError) or isinstance(error.__cause__, HfHubHTTPError)):
                raise
        return Path(hf_hub_download(self.name, file, **options))  # A mirror may serve only `main`.


def pinned_encoders() -> dict[str, PinnedEncoder]:
    """Return the encoders of the ready models and of topics, by their Hub ids."""
    return {name: PinnedEncoder(name, **pin) for name, pin in json.loads(PINS_FILE.read_bytes()).items()}


def _open(paths: dict[str, Path]) -> tuple[PreTrainedModel, PreTrainedTokenizerBase]:
    # Given the cache's folder, transformers would also read files that were not checked, such as added_tokens.json.
    with tempfile.TemporaryDirectory() as folder:
        for file in paths.keys() - {ENCODER_FILE}:
            shutil.copyfile(paths[file], Path(folder, file))
        config = AutoConfig.from_pretrained(folder, trust_remote_code=False)
        tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
    weights = load_file(paths[ENCODER_FILE])
    model_class: Any = MODEL_MAPPING[type(config)]
    with quietly():
        encoder = model_class.from_pretrained(None, config=config, state_dict=weights, dtype=torch.float32)
    encoder.pooler = None
    return encoder, tokenizer
