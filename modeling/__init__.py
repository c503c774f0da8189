"""The model. Every checkpoint carries `modeling_tdbert.py` and all that it imports, to run where tdbert is missing."""

from importlib import import_module
from pathlib import Path

for _file in sorted(Path(__file__).parent.glob("variant_*.py")):  # Defining a variant's class is what registers it.
    import_module(f".{_file.stem}", __name__)
