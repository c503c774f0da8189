"""The optional dependencies."""

from importlib.util import find_spec

_USES = {"onnx": "ONNX exports and int8", "analysis": "Analyses, baselines and their plots"}


def require_extra(extra: str, *modules: str) -> None:
    """Refuse to go on without these modules, and name the extra that has them."""
    if not all(map(find_spec, modules)):
        raise ImportError(f"{_USES[extra]} need the `{extra}` extra. Run `pip install 'tdbert[{extra}]'`.")
