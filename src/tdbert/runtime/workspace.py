"""The folder beside the output in which a run keeps its finished blocks, so that a kill loses little."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from tdbert.commands.evaluate import write_json
from tdbert.data.reading_predictions import facts_path
from tdbert.modeling.pipeline_inputs import Prediction

_SETTING_NAMES = {
    "input_sha256": "input file",
    "model_sha256": "model",
    "block_limits": "version of tdbert",
    "format_version": "version of tdbert",
}


class Workspace:
    """Every file here gets its name only once it is whole, and the output too, so a kill leaves none half-written."""

    def __init__(self, output: Path) -> None:
        self.output = output
        self.folder = output.with_name(f"{output.name}.partial")
        self._settings = self.folder / "settings.json"
        self._blocks = self.folder / "blocks"
        self._lock_file = self.folder / "lock"
        self._lock = FileLock(self._lock_file)

    def claim(self, settings: dict[str, Any], overwrite: bool) -> set[int]:
        """Start a run or take up an unfinished one, and give the numbers of the blocks that are done."""
        self.folder.mkdir(parents=True, exist_ok=True)
        own = (self._settings, self._blocks, self._lock_file)
        if any(path not in own and path.suffix != ".draft" for path in self.folder.glob("[!.]*")):
            raise FileExistsError(
                f"{self.folder} holds other files, and a run removes that folder when it ends. Move them, or choose "
                "another --output."
            )
        try:
            self._lock.acquire(blocking=False)
        except Timeout:
            raise ValueError(
                f"Another run is writing {self.output}. Wait for it, or choose another --output."
            ) from None
        done = {int(path.stem) for path in self._blocks.glob("*.json")}
        earlier = _load(self._settings) or {}
        changed = [key for key, value in settings.items() if earlier.get(key) != value]
        if done and changed and not overwrite:
            raise ValueError(
                f"An unfinished run for {self.output} had another {_describe_changes(changed, earlier)}. Repeat its "
                "command to resume it, or pass --overwrite to start again."
            )
        if changed:
            if self._blocks.exists():
                shutil.rmtree(self._blocks)
            with self._writing(self._settings) as draft:
                write_json(draft, settings)
            done = set()
        self._blocks.mkdir(exist_ok=True)
        return {number for number in done if _load(self._block(number)) is not None}

    def release(self) -> None:
        """Let another run take over."""
        self._lock.release()

    def save_block(self, number: int, predictions: list[list[Prediction]]) -> None:
        """Keep the predictions for each row of a block."""
        with self._writing(self._block(number)) as draft:
            draft.write_text(json.dumps(predictions), encoding="utf-8")

    def load_block(self, number: int) -> list[list[Prediction]]:
        """Give what `save_block` kept."""
        if (predictions := _load(self._block(number))) is None:
            raise OSError(
                f"{self._block(number)} is missing. Repeat the command to resume, with --output on a disk that all "
                "its processes share."
            )
        return predictions

    def save_facts(self, facts: dict[str, Any]) -> None:
        """Write the file beside the output."""
        with self._writing(facts_path(self.output)) as draft:
            write_json(draft, facts)

    @contextmanager
    def finishing(self, facts: dict[str, Any]) -> Iterator[Path]:
        """Give a file to write the output in. Then put it in place beside `facts`, and remove this folder."""
        with self._writing(self.output) as draft:
            yield draft
            self.output.unlink(missing_ok=True)  # An older output must never stand beside the new facts.
            self.save_facts(facts)
        shutil.rmtree(self._blocks)
        self.release()  # Windows cannot remove a file that is open.
        shutil.rmtree(self.folder, ignore_errors=True)

    def _block(self, number: int) -> Path:
        return self._blocks / f"{number}.json"

    @contextmanager
    def _writing(self, path: Path) -> Iterator[Path]:
        draft = self.folder / f"{path.name}.draft"
        yield draft
        with draft.open("r+b") as stream:
            os.fsync(stream.fileno())
        draft.replace(path)


def _describe_changes(changed: list[str], earlier: dict[str, Any]) -> str:
    if "precision" in changed:  # The weights are hashed as they are loaded, so that changes their hash too.
        changed = [key for key in changed if key != "model_sha256"]
    was = {key: "not given" if earlier.get(key) is None else earlier[key] for key in changed}
    return ", ".join(dict.fromkeys(_SETTING_NAMES.get(key, f"--{key} (it was {was[key]})") for key in changed))


def _load(path: Path) -> Any:
    """Give a file's JSON, or `None` if it is missing or damaged."""
    with suppress(FileNotFoundError, ValueError):
        return json.loads(path.read_bytes())
    return None
