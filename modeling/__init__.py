"""The code that travels in every checkpoint. It imports only torch, transformers, the standard library and itself."""

from importlib import import_module
from pathlib import Path

for _file in sorted(Path(__file__).parent.glob("variant_*.py")):  # Defining a variant's class is what registers it.
    import_module(f".{_file.stem}", __name__)
