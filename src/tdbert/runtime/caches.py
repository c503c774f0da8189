"""Folders that are made once and kept in the cache, and made again if their checksums show damage."""

import hashlib
import json
import os
import shutil
from collections.abc import Callable
from pathlib import Path

import xxhash
from huggingface_hub import constants

from tdbert.files.outputs import locked, write_json
from tdbert.files.tables import PathLike
from tdbert.files.terminal import logger

_CHECKSUMS_FILE = ".checksums.json"


def assets_folder(cache_dir: PathLike | None) -> Path:
    """Return the folder for all that tdbert makes and keeps. It may not exist yet."""
    assets = Path(cache_dir, "assets") if cache_dir else Path(constants.HF_ASSETS_CACHE)
    return assets.expanduser().resolve() / "tdbert"


def checksum(file: Path) -> str:
    """Hash a file about as fast as it can be read. This finds accidents, and is no proof against forgery."""
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, xxhash.xxh3_128).hexdigest()


def make_once(folder: Path, title: str, fill: Callable[[Path], None]) -> None:
    """Have `fill` write a folder's files, unless they are there and unchanged. `title` names it in messages."""
    if _damaged_files(folder) == []:  # Without the lock, so that the cache may be read-only.
        return
    lock = folder.with_name(f"{folder.name}.lock")
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        lock.touch()
    except OSError as error:
        raise OSError(
            f"{_describe_damage(folder, title) or f'{title} is not in the cache yet.'} It cannot be made in "
            f"{folder.parent} ({error.strerror}). Set HF_ASSETS_CACHE to a folder that you can write to."
        ) from error
    with locked(lock, wait=True):
        if _damaged_files(folder) == []:  # Another process has made it meanwhile.
            return
        if damage := _describe_damage(folder, title):
            logger.warning(f"{damage} Making it again.")
        try:
            if folder.exists():  # It is damaged, or from a run that was killed.
                shutil.rmtree(folder)
            folder.mkdir()
            fill(folder)
            write_json(folder / _CHECKSUMS_FILE, {file.name: checksum(file) for file in sorted(folder.iterdir())})
        except OSError as error:
            if not damage:
                raise
            raise OSError(f"{damage} It could not be made again: {error}") from error


def _damaged_files(folder: Path) -> list[str] | None:
    """Name the files that have changed or gone since the folder was finished, or give `None` if it never was."""
    if not os.path.exists(folder / _CHECKSUMS_FILE):  # That file is written last.
        return None
    try:
        recorded = json.loads((folder / _CHECKSUMS_FILE).read_bytes())
    except (OSError, ValueError):
        recorded = None
    if not (recorded and isinstance(recorded, dict)):
        return [_CHECKSUMS_FILE]
    return [name for name, expected in recorded.items() if not _is_unchanged(folder / name, expected)]


def _is_unchanged(file: Path, expected: str) -> bool:
    try:
        return checksum(file) == expected
    except OSError:
        return False


def _describe_damage(folder: Path, title: str) -> str:
    damaged = _damaged_files(folder)
    return f"The cached copy of {title} is damaged ({', '.join(damaged)} in {folder})." if damaged else ""
