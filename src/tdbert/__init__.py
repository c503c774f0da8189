"""Target-dependent sentiment with Hugging Face models. The names in `__all__` are the public interface."""

from importlib import import_module
from importlib.metadata import version
from typing import TYPE_CHECKING

from tdbert.commands.flags import public
from tdbert.modeling.collator import DataCollatorForTargetClassification
from tdbert.modeling.configuration_tdbert import TargetDependentConfig
from tdbert.runtime import loading as _models
from tdbert.runtime.models import (
    BertForTargetDependentClassification,
    BertForTargetDependentQAConcat,
    BertForTargetDependentQAMul,
)
from tdbert.runtime.tuned_pipeline import TargetSentimentPipeline
from tdbert.scoring import load_metric

if TYPE_CHECKING:
    from tdbert.commands.adapt import adapt
    from tdbert.commands.analyze import analyze
    from tdbert.commands.compare import compare
    from tdbert.commands.datasets import datasets
    from tdbert.commands.demo import demo
    from tdbert.commands.evaluate import evaluate
    from tdbert.commands.export import export
    from tdbert.commands.pick import pick
    from tdbert.commands.predict import predict
    from tdbert.commands.read_records import read_records
    from tdbert.commands.report import report
    from tdbert.commands.reproduce import reproduce
    from tdbert.commands.train import train
    from tdbert.dataset_scripts.corpora import load_corpus

__version__ = version("tdbert")
__all__ = [
    "BertForTargetDependentClassification",
    "BertForTargetDependentQAConcat",
    "BertForTargetDependentQAMul",
    "DataCollatorForTargetClassification",
    "TargetDependentConfig",
    "TargetSentimentPipeline",
    "adapt",
    "analyze",
    "compare",
    "datasets",
    "demo",
    "evaluate",
    "export",
    "load_corpus",
    "load_metric",
    "pick",
    "pipeline",
    "predict",
    "read_records",
    "report",
    "reproduce",
    "train",
]

pipeline = public(_models.pipeline)
pipeline.__module__ = __name__  # Where `pickle` looks for it.
_models.register()

if not TYPE_CHECKING:  # Or a type checker would accept any misspelt name.

    def __getattr__(name: str) -> object:
        """Import a command on first use, so that none waits for the libraries of the others."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        module = "dataset_scripts.corpora" if name == "load_corpus" else f"commands.{name}"
        globals()[name] = getattr(import_module(f"{__name__}.{module}"), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
