"""What an export's folder holds."""

from typing import Any

FORMAT_VERSION = 1
# In an export's config.json, which it tells from a checkpoint's.
VERSION_KEY = "onnx_format_version"
MODEL_FILES = {"fp32": "model.onnx", "int8": "model_int8.onnx"}
HEAD_FILE = "head.onnx"


def is_export(config: Any) -> bool:
    """Whether this is the config of an export that can be read."""
    version = getattr(config, VERSION_KEY, None)
    if version is not None and version > FORMAT_VERSION:
        raise ValueError(
            f"This export has format {version}, and the installed tdbert reads formats up to {FORMAT_VERSION}. "
            "Upgrade tdbert."
        )
    return version is not None
