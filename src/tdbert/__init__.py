"""Target-dependent sentiment with Hugging Face models. The names in `__all__` are the public interface."""

from importlib.metadata import version

from tdbert import loading
from tdbert.adaptation import adapt
from tdbert.analysis import analyze
from tdbert.dataset_export import datasets
from tdbert.dataset_scripts import load_corpus
from tdbert.evaluation import evaluate, load_metric
from tdbert.loading import pipeline
from tdbert.model_export import export
from tdbert.modeling.collator import DataCollatorForTargetClassification
from tdbert.modeling.configuration_tdbert import TargetDependentConfig
from tdbert.modeling.modeling_tdbert import (
    BertForTargetDependentClassification,
    BertForTargetDependentQAConcat,
    BertForTargetDependentQAMul,
)
from tdbert.modeling.pipeline_tdbert import TargetSentimentPipeline
from tdbert.prediction import predict
from tdbert.readers import read_records
from tdbert.reporting import report
from tdbert.reproduction import reproduce
from tdbert.training import train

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
    "datasets",
    "evaluate",
    "export",
    "load_corpus",
    "load_metric",
    "pipeline",
    "predict",
    "read_records",
    "report",
    "reproduce",
    "train",
]

loading.register()
