"""Checking what the user asked for, before any time is spent on it."""

import difflib
import os
from collections.abc import Collection, Iterable
from pathlib import Path

from tdbert.files.tables import PathLike
from tdbert.research.baselines.glove import check_glove
from tdbert.research.baselines.settings import Setup
from tdbert.training.recipes import get_preset

# The recipes that mean the same for every method.
PRESETS = ("paper", "default")

Names = str | Iterable[str]


def choose(flag: str, given: Names, known: Collection[str]) -> list[str]:
    """Give each name once. Names may also be joined by commas, and have any letter case."""
    parts = [given] if isinstance(given, str) else given
    names = [name for part in parts for name in part.lower().replace(",", " ").split()]
    for name in names or [""]:
        if name not in known:
            hint = "".join(f" Did you mean {near}?" for near in difflib.get_close_matches(name, known, n=1))
            raise ValueError(f"--{flag} cannot be {name!r}.{hint} Choose from: {', '.join(known)}.")
    return list(dict.fromkeys(names))


def make_setup(encoder: PathLike | None, preset: str, word_vectors: PathLike | None, epochs: float | None) -> Setup:
    """Check the settings that all runs share, except the encoder, which not all need."""
    if int(os.environ.get("WORLD_SIZE", 1)) > 1:
        raise ValueError("`reproduce` takes no launcher. Start it once for each device, with the same --output_dir.")
    vectors = None if word_vectors is None else Path(word_vectors).expanduser()
    if vectors is not None:
        check_glove(vectors)
    return Setup(os.path.expanduser(encoder or get_preset(preset).model_name_or_path), preset, vectors, epochs)
