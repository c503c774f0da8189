"""The int8 exports that `--precision int8` makes of checkpoints, once each."""

import logging
import shutil
from importlib.metadata import version
from pathlib import Path
from typing import Any

from filelock import FileLock
from huggingface_hub import cached_assets_path

from tdbert.identity import digest_model
from tdbert.modeling.modeling_tdbert import TargetDependentModel

from .layout import FORMAT_VERSION, MODEL_FILES
from .writing import write_export

logger = logging.getLogger(__name__)


def cached_export(model: TargetDependentModel, tokenizer: Any) -> Path:
    """Give the folder of this model's export. It goes by content, so a retrained model never gets an older one's."""
    parent = cached_assets_path("tdbert", "int8", f"{version('tdbert')}-{FORMAT_VERSION}")
    folder = parent / digest_model(model, tokenizer)
    with FileLock(folder.with_suffix(".lock")):
        if not folder.exists():
            logger.info(f"Exporting the model to int8, once. It is kept in {folder}.")
            draft = folder.with_suffix(".draft")
            shutil.rmtree(draft, ignore_errors=True)  # From a run that was killed.
            draft.mkdir()
            write_export(model, tokenizer, draft)
            (draft / MODEL_FILES["fp32"]).unlink()
            draft.rename(folder)
    return folder
