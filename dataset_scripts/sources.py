"""Finding a corpus's files: in `TDBERT_DATA_DIR`, in the cache, or at their pinned addresses."""

import hashlib
import json
import os
from pathlib import Path

import datasets
from huggingface_hub import get_session, is_offline_mode
from huggingface_hub.utils import httpx

from tdbert.files.outputs import replacing
from tdbert.files.terminal import logger

_PACKAGE = Path(__file__).parent
_TIMEOUT_SECONDS = 30
# The largest pinned file has 3.3 MB. A download that passes this limit is stopped, and so fails the checksum.
_MAX_DOWNLOAD_BYTES = 50_000_000

SOURCES: dict[str, dict[str, str]] = json.loads((_PACKAGE / "sources.json").read_text(encoding="utf-8"))


def locate(name: str) -> Path:
    """Return the path of a corpus file such as `twitter/train.raw`, downloading it first if need be."""
    if name.startswith(("sample/", "everyday/", "open_feedback/")):
        return _PACKAGE / name
    url, sha256 = SOURCES[name]["url"], SOURCES[name]["sha256"]
    if folder := os.environ.get("TDBERT_DATA_DIR"):
        path = Path(folder).expanduser() / name
        if not path.is_file():
            raise FileNotFoundError(
                f"TDBERT_DATA_DIR is set, but it does not hold {name}. Save {url} as {path}, "
                "or unset TDBERT_DATA_DIR to have it downloaded."
            )
        if _sha256(path.read_bytes()) != sha256:
            logger.warning("%s is not the published file, so results may not be comparable with others'.", path)
        return path
    path = Path(datasets.config.HF_DATASETS_CACHE) / "tdbert" / name
    if not (path.is_file() and _sha256(path.read_bytes()) == sha256):
        _download(name, url, sha256, path)
    return path


def _download(name: str, url: str, sha256: str, path: Path) -> None:
    advice = f"Save {url} as {path}, or as {name} in a folder that you name in TDBERT_DATA_DIR."
    if is_offline_mode():
        raise ConnectionError(f"{name} is needed, and HF_HUB_OFFLINE forbids downloading it. {advice}")
    logger.info("Downloading %s", url)
    content = b""
    try:
        # The Hub's client uses the user's proxy, and brings its own certificates, which Python on macOS may lack.
        # It sends no token.
        with get_session().stream("GET", url, timeout=_TIMEOUT_SECONDS) as response:
            for part in response.raise_for_status().iter_bytes(2**20):
                content += part
                if len(content) > _MAX_DOWNLOAD_BYTES:
                    break
    except (OSError, httpx.HTTPError) as error:
        cause = str(error).partition("\n")[0]
        raise ConnectionError(f"{name} is needed, and could not be downloaded ({cause}). {advice}") from None
    if _sha256(content) != sha256:
        raise OSError(f"The download of {name} has the wrong SHA-256: it was cut short or changed on the way. {advice}")
    with replacing(path) as draft:  # Another process of the same run must never read half a file.
        draft.write_bytes(content)


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
