"""Ordinary permissions for weights. safetensors writes files that only their owner can read."""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def ordinary_permissions(folder: Path) -> Iterator[None]:
    """Give the safetensors files that the block writes into `folder` the permissions of any new file there."""
    before = _weight_files(folder)
    yield
    for file, _, _ in _weight_files(folder) - before:
        # Reading the umask would mean setting it for all threads, and would miss a folder's default ACL.
        sample = folder / f".{uuid.uuid4().hex}"
        sample.touch()
        with suppress(OSError):  # Some mounts, such as buckets and FAT drives, have no permissions to set.
            shutil.copymode(sample, file)
        sample.unlink()


def _weight_files(folder: Path) -> set[tuple[Path, int, int]]:
    """Return each file with its inode and time, which tell it from one that has replaced it."""
    return {(file, file.lstat().st_ino, file.lstat().st_mtime_ns) for file in folder.glob("*.safetensors")}
