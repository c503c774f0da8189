"""Target-dependent sentiment with Hugging Face models. The names in `__all__` are the public interface."""

from importlib.metadata import version

from tdbert.commands.adapt import adapt
from tdbert.commands.analyze import analyze
from tdbert.commands.compare import compare
from tdbert.commands.datasets import datasets
from tdbert.commands.demo import demo
from tdbert.commands.evaluate import evaluate
from tdbert.commands.export import export
from tdbert.commands.flags import public
from tdbert.commands.pick import pick
from tdbert.commands.predict import predict
from tdbert.commands.report import report
from tdbert.commands.reproduce import reproduce
from tdbert.commands.train import train
from tdbert.data import loading as _data
from tdbert.dataset_scripts import load_corpus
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
read_records = public(_data.read_records)
pipeline.__module__ = read_records.__module__ = __name__  # Where `pickle` looks for them.
_models.register()
