"""The optional dependencies."""

from importlib.util import find_spec

_USES = {
    "onnx": "Writing an ONNX export, and int8 for encoders other than BERT and RoBERTa,",
    "analysis": "Analyses and plots",
    "demo": "The demo's page and API",
    "lora": "Runs with LoRA",
}


def require_extra(extra: str, *modules: str) -> None:
    """Raise an `ImportError` that names the extra to install, if any of these modules is missing."""
    if not all(map(find_spec, modules)):
        raise ImportError(
            f'{_USES[extra]} need the `{extra}` extra. In your clone of tdbert, run `pip install ".[{extra}]"`.'
        )
