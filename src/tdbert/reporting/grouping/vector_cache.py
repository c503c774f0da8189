"""The vectors of the last few reports, kept so that a second report on the same statements does not embed them."""

import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

import numpy as np
import xxhash

from tdbert.files.outputs import replacing
from tdbert.runtime.caches import assets_folder, checksum

KEPT_FILES = 5


def cached_array(key: Iterable[str], compute: Callable[[], np.ndarray]) -> np.ndarray:
    """Read the array that was stored under these strings, or compute it and store it if the cache can be written.

    A file's name is the hash of its key and its own checksum, so that a damaged one is never read. It holds no text.
    """
    digest = xxhash.xxh3_128()
    for part in key:
        digest.update(f"{len(part)} {part}".encode(errors="surrogatepass"))
    folder, stem = Path(os.environ.get("TDBERT_VECTOR_CACHE") or assets_folder(None) / "vectors"), digest.hexdigest()
    with suppress(OSError):  # Another report may remove a file at any time.
        for file in folder.glob(f"{stem}-*.npy"):
            if file.stem == f"{stem}-{checksum(file)}":
                return np.load(file)
    array = compute()
    with suppress(OSError):
        _store(array, folder, stem)
    return array


def _store(array: np.ndarray, folder: Path, stem: str) -> None:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # Private, since embeddings can leak their texts.
    with replacing(folder / f"{stem}.npy") as draft:
        np.save(draft, array)
        name = f"{stem}-{checksum(draft)}.npy"
    (folder / f"{stem}.npy").replace(folder / name)
    for old in sorted(folder.glob("*.npy"), key=lambda file: file.stat().st_mtime_ns)[:-KEPT_FILES]:
        old.unlink()
