"""The finished blocks that a prediction run keeps beside its output, so that a kill loses little."""

import json
import shutil
from pathlib import Path
from typing import Any

from tdbert.files.outputs import replacing, write_json
from tdbert.modeling.schema import Prediction
from tdbert.options import option

_SETTING_NAMES = {
    "input_sha256": "input file",
    "model_sha256": "model",
    "block_limits": "version of tdbert",
    "format_version": "version of tdbert",
}


class SavedBlocks:
    """What an unfinished run has in the `work` folder of its output."""

    def __init__(self, folder: Path) -> None:
        self._settings, self._blocks = folder / "settings.json", folder / "blocks"

    def open(self, output: Path, settings: dict[str, object], overwrite: bool) -> set[int]:
        """Start a run or take up an unfinished one, and give the numbers of the blocks that are done."""
        done = {int(path.stem) for path in self._blocks.glob("[0-9]*.json")}
        earlier = _load(self._settings) or {}
        changed = [key for key, value in settings.items() if earlier.get(key) != value]
        # If only tdbert's code has changed, the command is still the same. Its blocks are redone, with no error.
        differences = [key for key in changed if key != "code_sha256"]
        if done and differences and not overwrite:
            raise ValueError(
                f"An unfinished run for {output} had another {_describe_changes(differences, earlier)}. Repeat its "
                f"command to resume it, or pass {option('overwrite', True)} to start again."
            )
        if changed:
            self.clear()
            write_json(self._settings, settings)
        return {number for number in done if _load(self._block(number)) is not None}

    def save_block(self, number: int, predictions: list[list[Prediction]]) -> None:
        with replacing(self._block(number)) as draft:
            draft.write_text(json.dumps(predictions), encoding="utf-8")

    def load_block(self, number: int) -> list[list[Prediction]]:
        if (predictions := _load(self._block(number))) is None:
            cure = f"Repeat the command to resume, with {option('output')} on a disk that all its processes share."
            raise OSError(f"{self._block(number)} is missing. {cure}")
        return predictions

    def clear(self) -> None:
        """Remove the run's blocks and settings, and what a kill left half-written."""
        if self._blocks.exists():
            shutil.rmtree(self._blocks)
        for path in (self._settings, *self._settings.parent.glob("*.draft")):
            path.unlink(missing_ok=True)

    def _block(self, number: int) -> Path:
        return self._blocks / f"{number}.json"


def _describe_changes(changed: list[str], earlier: dict[str, object]) -> str:
    if "precision" in changed:  # The weights are hashed after loading, so the precision changes their hash too.
        changed = [key for key in changed if key != "model_sha256"]
    was = {key: "not given" if earlier.get(key) is None else earlier[key] for key in changed}
    return ", ".join(dict.fromkeys(_SETTING_NAMES.get(key, f"{option(key)} (it was {was[key]})") for key in changed))


def _load(path: Path) -> Any:
    """Return a file's JSON, or `None` if it is missing or damaged."""
    try:
        return json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):
        return None
